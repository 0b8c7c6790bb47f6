"""The data sets of SINGA 0.3's scripts, in the places where those had them."""
