"""A polite web crawler, archive and search engine that federates with trusted peers."""

__version__ = "0.1.0"
