"""Sequences, RBMs and the less common layers, through the executable."""
