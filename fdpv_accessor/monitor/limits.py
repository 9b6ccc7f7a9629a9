"""How `p1` is spent along an endless stream, and how the noise curve gives each test's variance."""

import numpy as np

from ..kernels.curve import fit_noise
from ..kernels.jit import Floats, Ints
from ..kernels.stream_limits import set_limits
from ..kernels.stream_state import REFERENCES, WINDOWS, Records
from ..noise.curve import SHAPES

# Sample n gets the share log(h) / (x log² x) of `p1`, where x = n + h, and these shares add up to
# 1. With this h, little is wasted on the first samples, whose noise is hardly known.
HEAD_START = 256
# The tests of a block overlap each other and those of the next, Chernoff's tail is some seven times
# the true one, and they share one error in the noise. So they count as this many tries.
TRIES_PER_BLOCK = 0.05
# A test spans under 2 ** SPAN blocks.
SPAN = 7
# The noise models hold a dozen that forget, but only one each of 1/f noise and of a walk. A stream
# must guess at scales that it has not yet seen, so those two count this many times.
PINK_ODDS, WALK_ODDS = 2, 8
PRIOR_SHAPES = np.repeat(SHAPES, [1] * (SHAPES.shape[1] - 2) + [PINK_ODDS, WALK_ODDS], axis=1)


def _weights() -> Floats:
    """From V at 1, 2, 4, … blocks to the variance of each test: windows × references × SPAN.

    Let g(L) be the variance of a mean of L blocks. Then a window m and a reference r differ with
    the variance (1 + m / r) (g(m) - g(m + r)) + (1 + r / m) (g(r) - g(m + r)). From L to 2 L, g
    falls by V(L) / 2 L, which is taken as linear in log L between the scales.
    """
    windows, references = np.meshgrid(WINDOWS, REFERENCES, indexing="ij")
    total, scales = windows + references, np.arange(SPAN)
    steps = (np.arange(64) + 0.5) / 64
    weights = np.zeros((*total.shape, SPAN))
    for side, other in ((windows, references), (references, windows)):
        octaves = np.log2(total / side)
        # The fall over an octave is counted at its middle.
        places = np.log2(side)[..., None] + octaves[..., None] * steps - 0.5
        shares = np.maximum(1 - np.abs(places[..., None] - scales), 0).mean(axis=2)
        weights += (total / other * octaves)[..., None] * shares / 2.0 ** (scales + 1)
    return weights


WEIGHTS = _weights()


def tries(n: Ints, changes: Ints) -> Floats:
    """By what the p-value of a test is multiplied at the n-th sample, if a block is one sample.

    Each of the `changes` so far earns `p1` anew, as in Benjamini and Hochberg's procedure. That
    leaves the chance of a first alarm as it is, and keeps the share of false ones near `p1`.
    """
    x = n + HEAD_START
    octaves = np.log2(n / 4)  # about as many as have room for a test
    share = np.log(HEAD_START) / (x * np.log(x) ** 2)
    count: Floats = TRIES_PER_BLOCK * octaves / (share * (changes + 1))
    return count


def noise_curves(allan: Floats) -> Floats:
    """Fit `segment`'s noise models to rows × octaves × sums, and extend them by a test's span.

    White noise is not favoured, as it is in a search: here that would only raise false alarms.
    """
    count, depth, kinds = allan.shape
    scales = depth + SPAN
    sums, curves = np.zeros((count, kinds, scales)), np.zeros((2, count, scales))
    sums[..., :depth] = allan.transpose(0, 2, 1)
    zeros, work = np.zeros(count), np.empty((4, scales))
    models = np.empty((scales * PRIOR_SHAPES.shape[1], 5))
    fit_noise(sums, zeros, 1, np.ones(count), zeros, PRIOR_SHAPES, work, models, curves)
    return curves


def renew_limits(
    octaves: Records, waiting: Ints, counts: Floats, shortest: Floats, p1: float
) -> None:
    """Set the limits of the `waiting` streams. Each has its `tries` and its `shortest` window."""
    _, channels, depth = octaves.shape
    allan = octaves["allan"][waiting]
    curves = noise_curves(allan.reshape(len(waiting) * channels, depth, -1))
    work = np.empty((2, curves.shape[2]))
    set_limits(octaves, waiting, curves, WEIGHTS, counts, shortest, p1, work)
