"""Gives freed memory back to the system."""

import ctypes


def release_memory() -> None:
    """glibc keeps what a large page or batch took, unless it is asked to give it back."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
