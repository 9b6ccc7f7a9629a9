"""Simulated series with known changes, for the tests and the benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

MODELS = ("mean", "slope", "variance")
RIDE = pd.read_csv(Path(__file__).parents[1] / "examples" / "data" / "ride.csv")["heart_rate"]


def white(rng, n):
    return rng.standard_normal(n)


def ar(phi):
    def draw(rng, n):
        warm_up = int(10 / (1 - abs(phi)))
        return lfilter([np.sqrt(1 - phi**2)], [1, -phi], white(rng, n + warm_up))[warm_up:]

    return draw


def shot_noise(rng, n):
    shots = (rng.random(n) < 0.02) * rng.exponential(5, n)
    return lfilter([1], [1, -0.8], shots) + 0.3 * white(rng, n)


def dropouts(rng, n):
    """A sensor that loses contact for one to three samples at a time."""
    starts, x = np.flatnonzero(rng.random(n) < 0.007), white(rng, n)
    for start, length in zip(starts, rng.integers(1, 4, len(starts)), strict=True):
        x[start : start + length] = -30
    return x


# Stationary noise, or nearly, as sensors and counters produce it. The first eight have a
# variance of about 1 or less, so that they can be laid over a signal.
NOISES = {
    "white": white,
    "ar0.5": ar(0.5),
    "ar0.9": ar(0.9),
    "wander": lambda rng, n: 0.5 * ar(0.95)(rng, n) + np.sqrt(0.75) * white(rng, n),
    "heavy": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "spiky": lambda rng, n: white(rng, n) + (rng.random(n) < 0.01) * rng.uniform(10, 30, n),
    "rounded": lambda rng, n: np.round(0.3 * white(rng, n)),
    "uneven": lambda rng, n: white(rng, n) * np.where(np.arange(n) < 0.7 * n, 0.5, 1.5),
    "rare counts": lambda rng, n: rng.poisson(0.02, n),
    "counts": lambda rng, n: rng.poisson(3, n),
    "binary": lambda rng, n: (rng.random(n) < 0.3) * 1.0,
    "lognormal": lambda rng, n: rng.lognormal(0, 1, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "held": lambda rng, n: np.repeat(white(rng, n // 5 + 1), 5)[:n],
    "moving average": lambda rng, n: np.convolve(white(rng, n + 9), np.ones(10), "valid"),
    "low-pass": lambda rng, n: lfilter([1], [1, -0.7], ar(0.7)(rng, n + 50))[50:],
    "rounded ar": lambda rng, n: np.round(0.6 * ar(0.85)(rng, n)),
    "alternating": ar(-0.6),
    "breathing": lambda rng, n: np.sin(np.arange(n) * 1.3) + 0.5 * white(rng, n),
    "shots": shot_noise,
    "dropouts": dropouts,
    "volatile": lambda rng, n: np.exp(0.5 * ar(0.9)(rng, n)) * white(rng, n),
    "rain": lambda rng, n: (rng.random(n) < 0.3) * rng.exponential(1, n),
}


def pink(rng, n):
    """Power falls as 1/f, as in resting beat intervals."""
    amplitudes = (white(rng, n + 1) + 1j * white(rng, n + 1)) / np.sqrt(np.arange(n + 1).clip(1))
    return np.fft.irfft(amplitudes)[:n]


LONG_MEMORY = {
    "ar0.98": ar(0.98),
    "pink": pink,
    "walk": lambda rng, n: white(rng, n).cumsum(),
    "smoothed": lambda rng, n: np.convolve(white(rng, n + 29), np.ones(30), "valid"),
}


def with_changes(model, levels, sizes, noise):
    """Noise around means or slopes, or scaled by standard deviations, that take `levels`."""
    parameter = np.repeat(np.asarray(levels, float), sizes)
    if model == "variance":
        return parameter * noise
    return noise + (parameter.cumsum() if model == "slope" else parameter)


CHANGES = [300, 700]
LEVELS = {"mean": (0, 3, 1), "slope": (0.05, -0.1, 0.05), "variance": (1, 4, 1.5)}


def example(model="mean", seed=0, noise=white):
    """A thousand seconds with clear changes at CHANGES."""
    values = with_changes(
        model, LEVELS[model], (300, 400, 300), noise(np.random.default_rng(seed), 1000)
    )
    return pd.Series(values, pd.date_range("2026-03-01", periods=1000, freq="s"), name="y")


def changes(table):
    return table["start_pos"].tolist()[1:]
