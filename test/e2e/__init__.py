"""Tests that run the executable named by the environment variable SINGA."""
