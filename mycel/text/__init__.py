"""From bytes to text, links, language, terms and fingerprint, in pure functions."""
