"""The `web` spider. Put your own beside it: see docs/scrapy.md."""
