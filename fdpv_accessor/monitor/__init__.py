"""Changes in live streams, reported while the samples arrive."""
