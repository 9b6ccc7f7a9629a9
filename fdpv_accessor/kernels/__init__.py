"""The passes over the samples, compiled by numba. Nothing here knows pandas or xarray."""
