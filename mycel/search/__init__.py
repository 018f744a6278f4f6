"""From a typed query to a page of results. Start at `searcher.py`."""
