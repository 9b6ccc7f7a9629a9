"""From a stream's noise curve to the limits of its tests, and from a statistic to its p-value."""

import math

from .jit import Floats, Ints, scalar, scalar_kernel
from .stream_state import REFERENCES, WINDOWS, Records

# The limits allow for tails somewhat heavier than Gaussian: by Cornish and Fisher, an excess
# kurtosis of 1 raises the squared limit for a mean of m samples by about the share TAILS / m.
TAILS = 2.0
# The energy of two blocks counts as at most this many times the curve, after that is raised by its
# standard error. So a change that was missed does not hide the next.
MOST_ENERGY = 5.0
# The doubt about the curve comes mostly from models that are rarely right, so it counts as at least
# LEAST_DF degrees of freedom; but a stream earns only one for each SAMPLES_PER_DF samples.
LEAST_DF, SAMPLES_PER_DF = 12.0, 16
# A reference is chosen as if the curve lay this many standard errors higher.
CAUTION = 2.0


@scalar
def critical_square(p: float, df: float) -> float:
    """The t² that has the tail `p`, by Chernoff's bound (1 + t² / df) ** (-df / 2)."""
    return df * math.expm1(-2 * math.log(p) / df)


@scalar
def adjusted_p(p1: float, excess: float, tries: float, df: float) -> float:
    """The p-value of a statistic whose square is `excess` times its limit."""
    square = excess * critical_square(p1 / tries, df)
    return tries * math.exp(-df / 2 * math.log1p(square / df))


@scalar_kernel
def set_limits(
    octaves: Records,
    waiting: Ints,
    curves: Floats,
    weights: Floats,
    plans: Floats,
    p1: float,
    work: Floats,
) -> None:
    """Set the tests of the `waiting` streams, from a curve of `fit_noise` for each channel.

    `weights[window, reference]` turn V, from a block's own scale on, into the variance of a test.
    A row of `plans` holds a stream's samples, the tries that one sample stands for, and its
    shortest window. `work` has three rows, with room for a curve.
    """
    channels, depth = octaves.shape[1], octaves.shape[2]
    for row in range(len(waiting) * channels):
        k, c = row // channels, row % channels
        n, tries, shortest = plans[k, 0], plans[k, 1], plans[k, 2]
        for j in range(curves.shape[2]):
            error = abs(curves[1, row, j])
            work[0, j] = math.exp(curves[0, row, j])
            work[1, j] = work[0, j] * min(error, 2 / LEAST_DF)
            work[2, j] = work[0, j] * math.exp(CAUTION * math.sqrt(error))
        for j in range(depth):
            octave, size = octaves[waiting[k], c, j], 1 << j
            error = min(abs(curves[1, row, j]), 2 / LEAST_DF)
            octave["most_energy"] = MOST_ENERGY * work[0, j] * math.exp(math.sqrt(error))
            octave["tries"] = max(tries / size, 1.0)
            for w in range(len(WINDOWS)):
                window = WINDOWS[w] * size
                best, reference, limit, df = math.inf, 0, 0.0, 0.0
                for r in range(len(REFERENCES)):
                    variance, doubt, cautious = 0.0, 0.0, 0.0
                    for i in range(weights.shape[2]):
                        variance += weights[w, r, i] * work[0, j + i]
                        doubt += weights[w, r, i] * work[1, j + i]
                        cautious += weights[w, r, i] * work[2, j + i]
                    if cautious < best and window >= shortest:
                        best, reference = cautious, REFERENCES[r]
                        df = min(2 * variance / doubt, n / SAMPLES_PER_DF)
                        limit = variance / size * critical_square(p1 / octave["tries"], df)
                        limit *= 1 + TAILS / window
                    octave["references"][w, r] = reference
                    octave["limits"][w, r], octave["df"][w, r] = limit, df
