"""How `p1` is spent along an endless stream, and how the noise curve gives each test's variance."""

import numpy as np

from ..kernels.curve import fit_noise
from ..kernels.jit import Floats, Ints
from ..kernels.local import GROSS_SIGMAS
from ..kernels.stream_limits import set_limits
from ..kernels.stream_samples import LONG_MEMORY
from ..kernels.stream_state import REFERENCES, WINDOWS, Records
from ..noise.curve import SHAPES
from ..noise.local import GAUSSIAN_PEAKS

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
# A slow drift under white noise looks white at first. So two more models add such a drift, of the
# same variance, with these memories in samples. A faster one shows within the warm-up.
DRIFT_MEMORIES = (16, 64)
DRIFT_SHAPES = [-5, -3]  # where SHAPES has AR(1) noise with those memories


def _prior_shapes() -> Floats:
    """The noise models of `segment`, each as often as its odds say, and those with a drift."""
    odds = [1] * (SHAPES.shape[1] - 2) + [PINK_ODDS, WALK_ODDS]
    memories = np.array(DRIFT_MEMORIES)
    # The shapes start at 1, but AR(1) noise of variance 1 starts at 1 - φ.
    starts = 1 - np.exp(-1 / memories)
    drifting = 1 + starts[:, None] * np.exp(SHAPES[0, DRIFT_SHAPES])
    drifting /= drifting[:, :1]
    return np.concatenate([SHAPES.repeat(odds, axis=1), [np.log(drifting), 1 / drifting]], axis=1)


PRIOR_SHAPES = _prior_shapes()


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


def _kurtosis(peaks: Floats, assumed: Floats, n: Ints) -> Floats:
    """The excess kurtosis to allow for after `n` samples, as streams × channels.

    The `peaks` count against the variance that the tests have `assumed`. That is too small where
    noise comes in bursts.
    """
    measured = np.maximum(peaks / assumed**2 - GAUSSIAN_PEAKS, 0)
    # Tails show only slowly, so count one gross peak that has not come yet.
    unseen = GROSS_SIGMAS**4 / np.minimum(n, LONG_MEMORY)
    kurtosis: Floats = measured + unseen[:, None]
    return kurtosis


def renew_limits(
    octaves: Records,
    waiting: Ints,
    n: Ints,
    counts: Floats,
    shortest: Floats,
    peaks: Floats,
    p1: float,
) -> None:
    """Set the limits of the `waiting` streams.

    Each has its `n` samples, its `tries`, its `shortest` window, and `peaks` for each channel.
    """
    _, channels, depth = octaves.shape
    allan = octaves["allan"][waiting]
    curves = noise_curves(allan.reshape(len(waiting) * channels, depth, -1))
    kurtosis = _kurtosis(peaks, np.exp(curves[0, :, 0]).reshape(peaks.shape), n)
    work = np.empty((2, curves.shape[2]))
    set_limits(octaves, waiting, curves, WEIGHTS, counts, shortest, kurtosis, p1, work)
