"""The passes over samples and segments, in numba."""
