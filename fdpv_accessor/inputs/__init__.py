"""From what users pass to plain arrays and checked options."""
