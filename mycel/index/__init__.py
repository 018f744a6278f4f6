"""Everything derived from the archive for searching. Start at `indexer.py` and `engine.py`."""
