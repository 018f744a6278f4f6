"""Runs mycel beside its peers and prints the ratios. Start at `__main__.py`."""
