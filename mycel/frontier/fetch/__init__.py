"""The one way that a request leaves this machine. Start reading at `fetcher.py`."""
