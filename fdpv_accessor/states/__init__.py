"""Giving segments that are alike the same state."""
