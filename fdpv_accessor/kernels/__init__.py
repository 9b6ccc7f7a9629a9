"""The passes over samples and segments, in numba. They compute; their callers decide."""
