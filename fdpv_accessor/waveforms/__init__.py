"""Changes of waveform, from a graph that links each window to those that look most like it."""
