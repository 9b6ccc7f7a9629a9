"""Simulated waveforms and states with known changes."""

import numpy as np
import pandas as pd

from signals import ar, white

REVERSALS = [1000, 2000]


def teeth(rng, rising):
    """A sawtooth whose phase wanders. Rising and falling teeth have the same spectrum."""
    phase = np.cumsum(1 + 0.1 * ar(0.9)(rng, len(rising))) / 29.7 % 1
    return np.where(rising, phase, 1 - phase) + 0.05 * white(rng, len(rising))


def timed(values):
    return pd.Series(values, pd.date_range("2026-03-01", periods=len(values), freq="s"), name="y")


def reversing(seed=0, length=1000, segments=3):
    """Teeth that turn over after every `length` samples."""
    return timed(teeth(np.random.default_rng(seed), np.arange(length * segments) // length % 2))


def bouts(rng, levels, length=150):
    return timed(np.repeat(levels, length) + white(rng, len(levels) * length))
