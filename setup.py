"""For `scrapyd-deploy`, which builds its egg with this file. The rest is in pyproject.toml."""

from setuptools import setup

setup()
