"""Finding boundaries: the default search, exact least squares, and the published steps."""
