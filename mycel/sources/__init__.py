"""Pages from elsewhere: archives on disk (start at `ingest.py`) and Common Crawl."""
