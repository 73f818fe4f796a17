"""Remove from a result everything that could reveal a private answer."""
