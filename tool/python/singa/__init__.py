"""Builds neural nets in Python and trains them with the singa executable.

Start with `from singa.model import *`. docs/python.md is the manual.
"""
