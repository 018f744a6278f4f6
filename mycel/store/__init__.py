"""The truth: WARC shards and the catalog that names their records. Start at `store.py`."""
