"""The search page, JSON API and owner's console. Start at `app.py`; `access.py` guards them all."""
