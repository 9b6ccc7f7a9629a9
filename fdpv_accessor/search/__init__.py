"""Finding boundaries: candidates, the ladder of segmentations, selection and tests."""
