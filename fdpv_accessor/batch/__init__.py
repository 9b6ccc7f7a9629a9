"""Many series laid end to end, their blocks, and the threads that share the work."""
