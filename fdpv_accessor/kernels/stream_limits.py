"""From a stream's noise curve to the limits of its tests, and from a statistic to its p-value."""

import math

from .jit import Floats, Ints, scalar, scalar_kernel
from .stream_state import REFERENCES, WINDOWS, Record, Records

# By Cornish and Fisher, an excess kurtosis of k raises the squared limit for a mean of m samples
# by about the share TAILS k / m.
TAILS = 2.0
# The energy of two blocks counts as at most this many times the curve, after that is raised by its
# standard error. So a change that was missed does not hide the next.
MOST_ENERGY = 4.0
# The doubt about the curve comes mostly from models that are rarely right, so it counts as at least
# this many degrees of freedom.
LEAST_DF = 12.0
# The rows of the working space.
_VARIANCE, _LOG_ERROR = range(2)


@scalar
def critical_square(p: float, df: float) -> float:
    """The t² that has the tail `p`, by Chernoff's bound (1 + t² / df) ** (-df / 2)."""
    return df * math.expm1(-2 * math.log(p) / df)


@scalar
def adjusted_p(p1: float, excess: float, tries: float, df: float) -> float:
    """The p-value of a statistic whose square is `excess` times its limit."""
    square = excess * critical_square(p1 / tries, df)
    return tries * math.exp(-df / 2 * math.log1p(square / df))


@scalar
def _contrast(weights: Floats, work: Floats, w: int, r: int, j: int) -> tuple[float, float]:
    """The variance of a test at octave j, and its degrees of freedom."""
    variance, doubt = 0.0, 0.0
    for i in range(weights.shape[2]):
        term = weights[w, r, i] * work[_VARIANCE, j + i]
        variance += term
        doubt += term * work[_LOG_ERROR, j + i]
    return variance / (1 << j), 2 * variance / doubt


@scalar
def _set_octave(
    octave: Record,
    j: int,
    weights: Floats,
    work: Floats,
    p: float,
    shortest: float,
    kurtosis: float,
) -> None:
    """Of the references that fit, each window uses the one that gives the lowest limit."""
    for w in range(len(WINDOWS)):
        window, best, reference, best_df = WINDOWS[w] << j, 0.0, 0, 0.0
        for r in range(len(REFERENCES)):
            if window >= shortest and REFERENCES[r] >= WINDOWS[w]:
                variance, df = _contrast(weights, work, w, r, j)
                limit = variance * critical_square(p, df) * (1 + TAILS * kurtosis / window)
                if not reference or limit < best:
                    best, reference, best_df = limit, REFERENCES[r], df
            octave["limits"][w, r], octave["df"][w, r] = best, best_df
            octave["references"][w, r] = reference


@scalar_kernel
def set_limits(
    octaves: Records,
    waiting: Ints,
    curves: Floats,
    weights: Floats,
    tries: Floats,
    shortest: Floats,
    kurtosis: Floats,
    p1: float,
    work: Floats,
) -> None:
    """Set the tests of the `waiting` streams, from a curve of `fit_noise` for each channel.

    `weights[window, reference]` turn V, from a block's own scale on, into the variance of a test.
    Each stream has the `tries` of a block of one sample, and a `shortest` window, and each of its
    channels has a `kurtosis`. `work` has two rows, with room for a curve.
    """
    channels = octaves.shape[1]
    for row in range(len(waiting) * channels):
        k, c = row // channels, row % channels
        for j in range(curves.shape[2]):
            work[_VARIANCE, j] = math.exp(curves[0, row, j])
            work[_LOG_ERROR, j] = min(abs(curves[1, row, j]), 2 / LEAST_DF)
        for j in range(octaves.shape[2]):
            octave = octaves[waiting[k], c, j]
            raised = work[_VARIANCE, j] * math.exp(math.sqrt(work[_LOG_ERROR, j]))
            octave["most_energy"] = MOST_ENERGY * raised
            octave["tries"] = max(tries[k] / (1 << j), 1.0)
            p = p1 / octave["tries"]
            _set_octave(octave, j, weights, work, p, shortest[k], kurtosis[k, c])
