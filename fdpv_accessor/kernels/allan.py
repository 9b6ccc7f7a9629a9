"""The Allan variance of what a segmentation leaves, and its fit by simple kinds of noise."""

import math

import numpy as np

from .jit import Floats, Ints, helper, index, kernel
from .moments import COUNT, MEANS, copy_row, merge, welch_variance

# What `allan_variances` sums at each scale, and over the boundaries of each rung.
ENERGY, SQUARED_ENERGY, PAIRS, DF = range(4)
BOUNDARIES, INVERSE_GAINS, LOG_LENGTHS = range(3)


@helper
def _add_segment(
    work: Floats,
    energy: Floats,
    count: int,
    c: int,
    size: int,
    df: float,
    p: int,
    sums: Floats,
    r: int,
) -> None:
    """Add the scales of one segment, whose residuals and local variances are in `work`."""
    level, at, left = 0, 0, df - p
    while count >= 2 * p:
        for i in range(c):
            for t in range(count - 1):
                step = work[i, index(at + t + 1)] - work[i, index(at + t)]
                energy[t] = step * step + (energy[t] if i else 0.0)
        total, squares = 0.0, 0.0
        for t in range(count - 1):
            value = energy[t] / (work[c, index(at + t)] + work[c, index(at + t + 1)])
            total, squares = total + value, squares + value * value
        df /= 2
        sums[r, ENERGY, level] += total * size
        sums[r, SQUARED_ENERGY, level] += squares * size * size
        sums[r, PAIRS, level] += count - 1
        sums[r, DF, level] += df
        other = 0 if at else count
        level, left, size, count = level + 1, left - df, 2 * size, count // 2
        for i in range(c + 1):
            for t in range(count):
                work[i, index(other + t)] = (
                    work[i, index(at + 2 * t)] + work[i, index(at + 2 * t + 1)]
                ) / 2
        at = other
    sums[r, DF, max(level - 1, 0)] += left


@kernel
def allan_variances(
    means: Floats,
    m: Floats,
    cuts: Ints,
    strengths: Floats,
    rungs: Ints,
    prices: Floats,
    kurtosis: Floats,
    q: int,
    c: int,
    work: Floats,
    sums: Floats,
    summary: Floats,
) -> None:
    """Measure the noise within the segments of each rung: the cuts that are over its price.

    `means` has rows of block means for the channels, the regressors and the local variance. A row
    of `rungs` holds the series' first and last cut, its first block, and the size of a block. At
    scale j, the energy of two neighbouring means of 2 ** j blocks is their squared difference
    over its variance under white noise. `sums[r, :, j]` gets its sum, that of its square, the
    number of pairs, and the degrees of freedom that an orthogonal transform has at that scale.
    `summary[r]` gets the number of boundaries, and the sums of their inverse gains and of the
    logarithms of their two segments' geometric mean length.
    The last three rows of `m` are scratch.
    """
    own, before, spare = len(m) - 3, len(m) - 2, len(m) - 1
    energy = work[c + 1]
    solved = MEANS + (c + q) * (1 + q)
    for r in range(len(prices)):
        k, stop, size = rungs[r, 0], rungs[r, 1], rungs[r, 3]
        origin = cuts[k]
        while k < stop:
            opening = k
            copy_row(m, k, own)
            k += 1
            while k < stop and strengths[k] <= prices[r]:
                merge(m, own, k, spare, q, c)
                copy_row(m, spare, own)
                k += 1
            if strengths[opening] < np.inf:
                gain = merge(m, before, own, spare, q, c) / welch_variance(
                    m, before, own, kurtosis[r]
                )
                summary[r, BOUNDARIES] += 1
                summary[r, INVERSE_GAINS] += 1 / max(gain, prices[r])
                summary[r, LOG_LENGTHS] += math.log(m[before, COUNT] * m[own, COUNT]) / 2
            copy_row(m, own, before)

            lo = rungs[r, 2] + (cuts[opening] - origin + size - 1) // size
            count = max(rungs[r, 2] + (cuts[k] - origin) // size - lo, 0)
            for i in range(c + 1):
                row = i if i < c else c + q
                for t in range(count):
                    work[i, t] = means[row, index(lo + t)]
                for j in range(q if i < c else 0):
                    slope = m[own, solved + j * (c + q) + i]
                    for t in range(count):
                        work[i, t] -= slope * means[c + j, index(lo + t)]
            blocks = (cuts[k] - cuts[opening]) / size
            _add_segment(work, energy, count, c, size, blocks, 2 if q else 1, sums, r)


@kernel
def fit_noise(
    variances: Floats, df: Floats, shapes: Floats, prices: Floats, work: Floats, curves: Floats
) -> None:
    """Average over models of each row of Allan variances, by their Whittle likelihoods.

    A model leaves the first few scales free, and is proportional to one of the `shapes` from there
    on: `shapes[0]` holds their logarithms and `shapes[1]` their inverses. Its deviance is raised
    by `prices[r, 0]` for each free scale, and by `prices[r, 1]` unless it is the first of all.
    `curves[:, r]` gets the mean and the variance of the log variance at each scale.
    """
    kinds, scales = shapes.shape[1], curves.shape[2]
    scores, factors, own = work[0], work[1], work[2]
    for r in range(len(df)):
        top, free, best, total = 0, 0.0, np.inf, 0.0
        while top < scales and df[r, top] > 0:
            top += 1
        for start in range(top):
            tail = 0.0
            for j in range(start, top):
                tail += df[r, j]
            for t in range(kinds):
                fitted, logs = 0.0, prices[r, 1] if start or t else 0.0
                for j in range(start, top):
                    fitted += df[r, j] * variances[r, j] * shapes[1, t, j - start]
                    logs += df[r, j] * shapes[0, t, j - start]
                factors[start, t] = math.log(fitted / tail)
                scores[start, t] = free + logs + tail * factors[start, t]
                best = min(best, scores[start, t])
            own[start, 0], own[start, 1] = math.log(variances[r, start]), 2 / tail
            free += prices[r, 0] + df[r, start] * own[start, 0]
        for start in range(top):
            for t in range(kinds):
                if scores[start, t] < best + 16:  # the rest weigh under 0.0004 each
                    weight = math.exp((best - scores[start, t]) / 2)
                    total += weight
                    for j in range(scales):
                        if j < start:
                            value, error = own[j, 0], 2 / df[r, j]
                        else:
                            value, error = (
                                factors[start, t] + shapes[0, t, j - start],
                                own[start, 1],
                            )
                        curves[0, r, j] += weight * value
                        curves[1, r, j] += weight * (value * value + error)
        for j in range(scales):
            mean = curves[0, r, j] = curves[0, r, j] / total if top else 0.0
            curves[1, r, j] = curves[1, r, j] / total - mean * mean if top else 2.0


@kernel
def read_curves(
    table: Floats, rows: Ints, lengths: Floats, octaves: Ints, last: Ints, out: Floats
) -> None:
    """Interpolate rows whose column j is about 2 ** (octave + j) samples, up to their `last`."""
    for k in range(len(out)):
        row = rows[k]
        level = min(max(math.log2(lengths[k]) - octaves[row], 0.0), last[row])
        low = table[row, int(level)]
        out[k] = low + (table[row, min(int(level) + 1, last[row])] - low) * (level - int(level))
