"""The Allan variance of what a segmentation leaves."""

import math

import numpy as np

from .derivative import halve
from .jit import Floats, Ints, helper, index, kernel
from .moments import MEANS, copy_row, merge, welch_variance

# What `allan_variances` sums at each scale, and over the boundaries of each rung.
ENERGY, SQUARED_ENERGY, PAIRS, DF = range(4)
BOUNDARIES, INVERSE_GAINS, LOG_LENGTHS = range(3)
# The columns of `rungs`.
FIRST_CUT, LAST_CUT, FIRST_BLOCK, OCTAVE = range(4)


@helper
def _add_segment(
    work: Floats, count: int, size: int, df: float, p: int, sums: Floats, r: int
) -> None:
    """Add the scales of a segment that has `p` parameters, and `df` blocks of `size` samples.

    The rows of `work` hold the residuals of its whole blocks, their local variances, and scratch.
    """
    level, at, left = 0, 0, df - p
    last, local, energy = index(len(work) - 3), index(len(work) - 2), index(len(work) - 1)
    while count >= 2 * p:
        total, squares = 0.0, 0.0
        for c in range(len(work) - 3):
            for t in range(count - 1):
                step = work[c, index(at + t + 1)] - work[c, index(at + t)]
                work[energy, t] = step * step + (work[energy, t] if c else 0.0)
        for t in range(count - 1):
            step = work[last, index(at + t + 1)] - work[last, index(at + t)]
            value = step * step + (work[energy, t] if last else 0.0)
            value /= work[local, index(at + t)] + work[local, index(at + t + 1)]
            total, squares = total + value, squares + value * value
        df /= 2
        sums[r, ENERGY, index(level)] += total * size
        sums[r, SQUARED_ENERGY, index(level)] += squares * size * size
        sums[r, PAIRS, index(level)] += count - 1
        sums[r, DF, index(level)] += df
        other = 0 if at else count
        level, left, size, count = level + 1, left - df, 2 * size, count // 2
        halve(work, len(work) - 1, at, other, count)
        at = other
    sums[r, DF, index(level - (level > 0))] += left


@kernel
def allan_variances(
    means: Floats,
    m: Floats,
    cuts: Ints,
    strengths: Floats,
    rungs: Ints,
    penalties: Floats,
    kurtosis: Floats,
    q: int | None,
    c: int | None,
    work: Floats,
    sums: Floats,
    summary: Floats,
    first: int,
    stop: int,
) -> None:
    """Measure the noise within the segments of each rung: the cuts that are over its penalty.

    `means` has rows of block means for the channels, the regressors and the local variance. A row
    of `rungs` holds the series' first and last cut, its first block, and the octave of a block. At
    scale j, the energy of two neighbouring means of 2 ** j blocks is their squared difference
    over its variance under white noise. `sums[r, :, j]` gets its sum, that of its square, the
    number of pairs, and the degrees of freedom that an orthogonal transform has at that scale.
    `summary[:, r]` gets the number of boundaries, and the sums of their inverse gains and of the
    logarithms of their two segments' geometric mean length.
    The last three rows of `m` are scratch, and `work` has two more rows than there are channels.
    """
    own, before, channels, width = len(m) - 3, len(m) - 2, len(work) - 2, len(means) - 1
    for rung in range(first, stop):
        r = index(rung)
        k, end, octave, penalty = (
            rungs[r, FIRST_CUT],
            rungs[r, LAST_CUT],
            rungs[r, OCTAVE],
            penalties[r],
        )
        origin, n = cuts[index(k)], 0.0
        while k < end:
            opening, k, own, before = index(k), k + 1, before, own
            copy_row(m, k - 1, own)
            while k < end and strengths[index(k)] <= penalty:
                merge(m, own, k, own, q, c)
                k += 1
            n_before, n = n, float(cuts[index(k)] - cuts[opening])
            if strengths[opening] < np.inf:
                gain = merge(m, before, own, len(m) - 1, q, c)
                gain /= welch_variance(m, before, own, kurtosis[r])
                summary[BOUNDARIES, r] += 1
                summary[INVERSE_GAINS, r] += 1 / max(gain, penalty)
                summary[LOG_LENGTHS, r] += math.log(n_before * n) / 2

            lo = rungs[r, FIRST_BLOCK] - (origin - cuts[opening] >> octave)
            count, p = rungs[r, FIRST_BLOCK] + (cuts[index(k)] - origin >> octave) - lo, 1
            for i in range(channels + 1):
                row = index(i if i < channels else width)
                for t in range(count):
                    work[i, t] = means[row, index(lo + t)]
            if q is not None:
                p = 2
                for i in range(channels):
                    for j in range(q):
                        slope = m[own, MEANS + width * (1 + q + j) + i]
                        for t in range(count):
                            work[i, t] -= slope * means[index(channels + j), index(lo + t)]
            _add_segment(work, count, 1 << octave, n / (1 << octave), p, sums, r)
