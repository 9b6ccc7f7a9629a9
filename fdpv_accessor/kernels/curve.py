"""Fitting Allan variances by simple kinds of noise, and reading the fit at any scale."""

import math

from .allan import DF, ENERGY, PAIRS
from .derivative import LEAST_RELATIVE
from .jit import Floats, Ints, index, scalar_kernel

# The prior odds against each scale that the fit leaves free, and against any noise but white, as
# deviances. They decide between a few steps in white noise and a slow wander that looks the same.
FREE_SCALE_PENALTY = 4.0
# Boundaries that were fitted to noise empty the scales near their segments' length. So V may fall
# from one scale to the next only as far as a segment has more than about this many values there.
VALUES_FOR_A_FALL = 30
# Models whose deviance is this much over the best weigh under 0.0004 each, and are left out.
DEVIANCE_CUTOFF = 16.0
# A scale counts if the segments that are long enough for it hold this share of the samples. The
# few long ones among many short are those in which a change was missed.
LEAST_COVERAGE = 0.1
# No real noise follows a model to within a few percent, so a scale has at most these degrees of
# freedom.
MOST_SCALE_DF = 1000.0
# The rows of the working space that hold one value for each scale.
_DF, _WEIGHTED, _LOG, _STARTING = range(4)
# The columns of the table of models.
_DEVIANCE, _FACTOR, _ERROR, _FREE, _KIND = range(5)


@scalar_kernel
def fit_noise(
    sums: Floats,
    fitted: Floats,
    channels: int,
    independent: Floats,
    penalties: Floats,
    shapes: Floats,
    work: Floats,
    models: Floats,
    curves: Floats,
) -> None:
    """Average over models of each row of Allan variances, by their Whittle likelihoods.

    `sums[r]` is from within `fitted[r]` boundaries, and over `channels`, of which the share
    `independent[r]` vary on their own. A model leaves the first few scales free, and is
    proportional to one of the `shapes` from there on: `shapes[0]` holds their logarithms and
    `shapes[1]` their inverses. Its deviance is raised by FREE_SCALE_PENALTY for each free scale,
    and by `penalties[r]` unless it is the first of all. `curves[:, r]`, which comes as zeros, gets
    the mean and the variance of the log variance at each scale.
    """
    kinds, scales = shapes.shape[1], curves.shape[2]
    for r in range(len(sums)):
        top, variance, tail, saturated = 0, 0.0, 0.0, 0.0
        while (
            top < scales and sums[r, DF, index(top)] * (1 << top) > LEAST_COVERAGE * sums[r, DF, 0]
        ):
            j, top = index(top), top + 1
            fall = VALUES_FOR_A_FALL / (VALUES_FOR_A_FALL + sums[r, DF, j] / (fitted[r] + 1))
            floor = max(variance * fall * (fitted[r] > 0), LEAST_RELATIVE)
            variance = max(sums[r, ENERGY, j] / max(sums[r, PAIRS, j], 1.0) / channels, floor)
            df = sums[r, DF, j] * independent[r] * channels
            df = work[_DF, j] = df / (1 + df / MOST_SCALE_DF)
            work[_WEIGHTED, j], work[_LOG, j] = df * variance, math.log(variance)
            work[_STARTING, j] = 0.0
            tail, saturated = tail + df, saturated + df * work[_LOG, j]

        # No model fits better than the saturated one, so few need free scales to be tried.
        count, free, best, total = 0, 0.0, math.inf, 0.0
        for start in range(top):
            for t in range(kinds):
                penalty = penalties[r] if start or t else 0.0
                if saturated + FREE_SCALE_PENALTY * start + penalty > best + DEVIANCE_CUTOFF:
                    break
                weighted, score = 0.0, free + penalty
                for i in range(top - start):
                    weighted += work[_WEIGHTED, index(start + i)] * shapes[1, t, i]
                    score += work[_DF, index(start + i)] * shapes[0, t, i]
                factor = math.log(weighted / tail)
                score += tail * factor
                n, best = index(count), min(best, score)
                models[n, _DEVIANCE], models[n, _FACTOR], models[n, _ERROR] = (
                    score,
                    factor,
                    2 / tail,
                )
                models[n, _FREE], models[n, _KIND] = start, t
                count += score < best + DEVIANCE_CUTOFF
            free += FREE_SCALE_PENALTY + work[_DF, start] * work[_LOG, start]
            tail -= work[_DF, start]
        for k in range(count):
            if models[k, _DEVIANCE] < best + DEVIANCE_CUTOFF:
                weight, start = math.exp((best - models[k, _DEVIANCE]) / 2), int(models[k, _FREE])
                factor, error, kind = models[k, _FACTOR], models[k, _ERROR], index(models[k, _KIND])
                total, work[_STARTING, start] = total + weight, work[_STARTING, start] + weight
                for i in range(scales - start):
                    value = factor + shapes[0, kind, i]
                    curves[0, r, index(start + i)] += weight * value
                    curves[1, r, index(start + i)] += weight * (value * value + error)
        left = total
        for i in range(scales):
            mean, square = curves[0, r, i], curves[1, r, i]
            if i < top:  # the models that leave this scale free
                left -= work[_STARTING, i]
                mean += left * work[_LOG, i]
                square += left * (work[_LOG, i] * work[_LOG, i] + 2 / work[_DF, i])
            mean = curves[0, r, i] = mean / total if top else 0.0
            curves[1, r, i] = square / total - mean * mean if top else 2.0


@scalar_kernel
def read_curves(
    curves: Floats, octaves: Ints, last: Ints, rows: Ints, lengths: Floats, out: Floats
) -> None:
    """Interpolate pairs of curves whose column j is about 2 ** (octave + j) samples, up to `last`.

    The first is a logarithm. `out` gets three rows: its exponential, the second curve, and how many
    times larger that exponential gets at any later scale but the last.
    """
    for k in range(len(rows)):
        row = index(rows[k])
        exact, top = math.log2(lengths[k]) - octaves[row], last[row]
        level = min(max(exact, 0.0), float(top))
        low = int(level)
        below, above, part = index(low), index(low + (low < top)), level - low
        peak = value = curves[0, row, below] * (1 - part) + curves[0, row, above] * part
        out[1, k] = curves[1, row, below] * (1 - part) + curves[1, row, above] * part
        while low < top:
            peak = max(peak, curves[0, row, index(low)]) if low >= exact else peak
            low += 1
        out[0, k], out[2, k] = math.exp(value), math.exp(peak - value)


@scalar_kernel
def marginal_variances(
    curves: Floats, octaves: Ints, last: Ints, lengths: Floats, out: Floats
) -> None:
    """The variance of one sample about a mean of `lengths`: the sum of V(m) / 2 m up to there."""
    for r in range(len(out)):
        # Under the blocks' own scale, V is taken to rise evenly from 1.
        rise = math.exp(max(curves[0, r, 0], 0.0) / (octaves[r] + (octaves[r] == 0)))
        total, variance, j, m = 0.0, math.exp(min(curves[0, r, 0], 0.0)), -octaves[r], 1.0
        while j <= 0 or (j <= last[r] and m <= lengths[r]):
            total += (variance if j < 0 else math.exp(curves[0, r, index(j)])) / (2 * m)
            variance, j, m = variance * rise, j + 1, 2 * m
        out[r] = total
