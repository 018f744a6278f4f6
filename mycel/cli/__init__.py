"""Thin commands. `main.py` lists them."""
