"""Scripts that train with the Python package."""
