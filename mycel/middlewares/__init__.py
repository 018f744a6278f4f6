"""The Scrapy components that put every spider behind the gate and in front of the archive."""
