"""What is noise: outliers, its variance along the series, and its variance at each scale."""
