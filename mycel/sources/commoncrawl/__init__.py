"""Fills a node from Common Crawl. Start at `bootstrap.py`."""
