"""The noise that a segmentation leaves: its long-run variance, its memory and its tails."""

import math
from typing import NamedTuple

import numpy as np

from .jit import Floats, allocating, plain, vectorised
from .models.interface import Model, residuals, traits
from .moments import block_means, load
from .partition import Partition
from .profile import Profile, variance_at
from .spikes import BLOCK

# Scales under BLOCK samples are read from evenly spread pieces of the series, the longer ones
# from all its block means. FINE_SAMPLES pin a variance to 1%; at least every SPARSEST piece is
# read, for the sake of rare events.
FINE_SCALES, FINE_SAMPLES, PIECE, SPARSEST = 6, 16384, 1024, 61
# A scale counts if it has this many degrees of freedom, and its blocks fill this share of the
# samples: the few long segments among many short ones are no fair sample of the noise.
LEAST_BLOCKS, LEAST_COVER = 20, 0.5
# A longer scale overrules the shorter ones if it shows this many standard errors more noise.
# The bar is low because underrating the noise is the worse mistake.
OVERRULE = 1.2
# That caution is for choosing changes. P-values and intervals allow for correlation only if some
# scale shows it by this many standard errors, so that on white noise they are the usual ones.
EVIDENT = 2.5
# Changes that were found hint at others too weak to find, which look like correlation at scales
# from a NEAR-th of a segment up. There, white noise stands against up to MOST_DOUBT more
# standard errors, in full once MANY_CHANGES were found.
MOST_DOUBT, MANY_CHANGES, NEAR = 4.0, 6, 13.0
# Extrapolating from a higher correlation of neighbouring blocks overrates smooth noise, and is
# left to the next scale. The longest scale has no next one.
HIGH_CORRELATION, HIGHEST_CORRELATION = 0.6, 0.95
# The formula for the error of the extrapolation fails as the correlation nears 1.
LEAST_DF = 3.0
# Drift is smooth as well as slow. Smoothness is read from about this many blocks, and counts
# up to this factor, so that noise behind a low-pass filter stays noise.
SMOOTHNESS_BLOCKS, SMOOTHEST = 2048, 2.5
# Tails count as heavy by as much as the kurtosis passes a Gaussian's by this many standard errors.
KURTOSIS_MARGIN = 2.0
# They are read from means of 2**BURST_SCALE samples too, which shows loud samples that cluster.
BURST_SCALE = 2
# Changes inflate the differences behind the profile, but not more than fivefold.
LEAST_LEVEL = 0.2

# Columns of the sums that are kept for each scale.
SQUARES, DF, STEPS, PAIRS, COVER, FOURTH = range(6)


class Noise(NamedTuple):
    """Variances are multiples of the profile's."""

    variance: float  # of one sample
    long_run: float  # n times the variance of the mean of n samples, for large n
    df: float  # degrees of freedom of `long_run`
    memory: float  # correlation time in samples, longer for smooth noise; 0 for white noise
    entropy: float  # per sample: the logarithm of the variance that no earlier sample predicts
    evident: bool  # whether the correlation is beyond doubt
    kurtosis: float  # excess kurtosis, 0 unless it is clear
    by_scale: Floats  # n times the variance of the mean of n = 1, 2, 4, ... samples


@vectorised
def _power_sums(r: Floats) -> tuple[float, float, float]:
    """The sums of the squares, of the squared steps, and of the fourth powers."""
    squares = r[0] * r[0]
    steps, fourth = 0.0, squares * squares
    for i in range(len(r) - 1):
        square, step = r[i + 1] * r[i + 1], r[i + 1] - r[i]
        squares += square
        fourth += square * square
        steps += step * step
    return squares, steps, fourth


@plain
def _add_scales(
    r: Floats, at: int, spare: Floats, first: int, stop: int, fitted: float, sums: Floats
) -> None:
    """Add a run of residuals to the sums of scales `first` to `stop`.

    `fitted` is how many degrees of freedom the fit took from the run, which starts at block `at`.
    Blocks lie alike whatever the segments, so that two partitions can be compared.
    """
    for scale in range(first, min(stop, len(sums))):
        if len(r) < fitted + 1:
            break
        squares, steps, fourth = _power_sums(r)
        size = float(1 << scale)
        sums[scale, SQUARES] += squares * size
        sums[scale, DF] += len(r) - fitted
        sums[scale, STEPS] += steps * size / 2
        sums[scale, PAIRS] += len(r) - 1
        sums[scale, COVER] += len(r) * size
        sums[scale, FOURTH] += fourth * size * size
        means = spare[: (len(r) - at % 2) // 2]
        block_means(r[at % 2 :], 2, means)
        r, spare, at = means, r, (at + 1) // 2


@plain
def _standardise(r: Floats, first: int, profile: Profile) -> None:
    for lo in range(-(first % BLOCK), len(r), BLOCK):
        part, weight = r[max(lo, 0) : lo + BLOCK], 1 / math.sqrt(variance_at(profile, first + lo))
        for i in range(len(part)):
            part[i] *= weight


@plain
def sparseness(n: int) -> int:
    """One in how many samples is read for the fine scales."""
    return min(max(n // FINE_SAMPLES, 1), SPARSEST)


@plain
def _gather(
    model: Model, coarse: Model, parts: Partition, profile: Profile, room: Floats, sums: Floats
) -> None:
    """Fill in the sums of every scale."""
    for scale in range(len(sums)):
        for column in range(sums.shape[1]):
            sums[scale, column] = 0.0
    buffer, spare = room[: len(room) * 2 // 3], room[len(room) * 2 // 3 :]
    parameters = float(traits(model).parameters)
    period = PIECE * sparseness(len(model.y))
    for k in range(len(parts.fits)):
        lo, hi, fit = parts.cuts[k], parts.cuts[k + 1], load(parts.fits, k)
        for piece in range(lo - lo % period, hi, period):
            start, stop = max(piece, lo), min(piece + PIECE, hi)
            if start < stop:
                r, fitted = buffer[: stop - start], parameters * (stop - start) / (hi - lo)
                residuals(model, fit, start, r)
                _standardise(r, start, profile)
                _add_scales(r, start, spare, 0, FINE_SCALES, fitted, sums)
        first = (lo + BLOCK - 1) // BLOCK
        if len(sums) > FINE_SCALES and hi // BLOCK > first:
            r = buffer[: hi // BLOCK - first]
            residuals(coarse, fit, first, r)
            variances = profile.variances[first:]
            for i in range(len(r)):
                r[i] /= math.sqrt(variances[i])
            _add_scales(r, first, spare, FINE_SCALES, len(sums), parameters, sums)


@plain
def _extrapolate(sums: Floats, scale: int, highest: float) -> tuple[float, float]:
    """The long-run variance, were the block means at `scale` autoregressive, and its df.

    Their variance v and their correlation r, taken as at most `highest`, give v (1 + r) / (1 - r).
    """
    if sums[scale, SQUARES] == 0 or sums[scale, PAIRS] == 0:
        return 0.0, 1.0
    variance = sums[scale, SQUARES] / sums[scale, DF]
    r = min(max(1 - sums[scale, STEPS] / sums[scale, PAIRS] / variance, 0.0), highest)
    memory = (1 + r) / (1 - r)
    return variance * memory, sums[scale, DF] / (
        1 + 2 * memory * min(highest / HIGH_CORRELATION, 1.0)
    )


@plain
def _usable_scales(sums: Floats, n: int) -> int:
    for scale in range(1, len(sums)):
        samples = sums[0, COVER] if scale < FINE_SCALES else n
        if sums[scale, DF] < LEAST_BLOCKS or sums[scale, COVER] < LEAST_COVER * samples:
            return scale
    return len(sums)


@plain
def _excess_kurtosis(sums: Floats, scale: int, floor: float) -> float:
    count = max(sums[scale, COVER] / (1 << scale), 1.0)
    squares = max(sums[scale, SQUARES], floor * count)
    margin = KURTOSIS_MARGIN * math.sqrt(24 / count)
    return max(sums[scale, FOURTH] / squares * count / squares - 3 - margin, 0.0)


@plain
def _entropy(sums: Floats, usable: int, floor: float) -> float:
    """Whittle's likelihood in the Haar basis: half the terms lie at scale 0, a quarter at 1, ..."""
    entropy, share = 0.0, 1.0
    for scale in range(usable):
        weight = share if scale == usable - 1 else share / 2
        entropy += weight * math.log(max(sums[scale, STEPS] / max(sums[scale, PAIRS], 1.0), floor))
        share -= weight
    return entropy


@plain
def _doubt(n: int, segments: int, size: float) -> float:
    """From 0 to 1: how far missed changes may explain what shows in means of `size` samples."""
    near = min(size * NEAR * segments / n, 1.0)
    return min((segments - 1) / MANY_CHANGES, 1.0) * near * near


@plain
def _long_run(
    sums: Floats, usable: int, n: int, segments: int, floor: float, drift: float
) -> tuple[float, float, float, bool]:
    """The variance, the long-run variance, its degrees of freedom, and whether it is evident."""
    df, evident = max(sums[0, DF], 1.0), False
    variance = long_run = sums[0, SQUARES] / df
    for scale in range(usable):
        highest = HIGHEST_CORRELATION if scale == usable - 1 else HIGH_CORRELATION
        estimate, its_df = _extrapolate(sums, scale, highest * (1 - drift))
        if estimate <= variance:
            continue
        error = math.sqrt((6 if scale else 4) / sums[scale, DF])  # of its logarithm, if white
        # Changes that were missed are no larger than the noise, which bounds what they explain.
        size = float(1 << scale)
        missed = min(max(math.exp(MOST_DOUBT * error), 1 + size / 2), 1 + size)
        white = variance * missed ** _doubt(n, segments, size)
        if estimate > max(max(long_run, floor), white) * math.exp(OVERRULE * error):
            long_run, df = estimate, max(its_df, LEAST_DF)
        evident = evident or estimate > variance * math.exp(EVIDENT * error)
    if usable and long_run == variance and sums[0, PAIRS] > 0:
        # Missed changes also inflate the variance, but hardly the steps between neighbours.
        variance -= _doubt(n, segments, 1.0) * max(variance - sums[0, STEPS] / sums[0, PAIRS], 0.0)
        long_run = variance
    return variance, long_run, df, evident


@allocating
def measure_noise(
    model: Model, coarse: Model, parts: Partition, profile: Profile, correlated: bool, drift: float
) -> Noise:
    """The noise about the fits of `parts`. `coarse` is the model of the means of each BLOCK.

    As far as the series is taken to `drift`, what is slower than the segments can show is
    signal, and the noise is not extrapolated to it.
    """
    n, additive = len(model.y), traits(model).additive
    scales = max(math.frexp(n / LEAST_BLOCKS)[1], 1) if correlated else 1
    sums, by_scale = np.empty((scales, FOURTH + 1)), np.empty(scales + 1)
    room = np.empty(3 * max(PIECE // 2, len(coarse.y) // 2 + 1))
    _gather(model, coarse, parts, profile, room, sums)
    usable = _usable_scales(sums, n) if correlated else 0
    # Under the floor lies mere rounding, whose correlation and tails mean nothing. For the
    # variance model, squares of Gaussian noise are the steadiest that it will believe in.
    least = LEAST_LEVEL if additive else 1.0
    variance, long_run, df, evident = _long_run(
        sums, usable, n, len(parts.fits), least * profile.fill, drift
    )
    variance, long_run = max(variance / profile.fill, least), max(long_run / profile.fill, least)

    memory = kurtosis = 0.0
    if long_run > variance:
        scale = min(max(math.frexp(n / SMOOTHNESS_BLOCKS)[1] - 1, 0), usable - 1)
        smoothness = _extrapolate(sums, scale, 1 - 1 / n)[0] / profile.fill / long_run
        memory = long_run / variance * math.sqrt(min(max(smoothness, 1.0), SMOOTHEST))
    if correlated and additive:
        for scale in range(0, min(usable, BURST_SCALE + 1), BURST_SCALE):
            size = float(1 << scale)
            # Averaging independent samples divides the excess by their number.
            seen = _excess_kurtosis(sums, scale, least * profile.fill) * max(
                size * variance / long_run, 1.0
            )
            kurtosis = max(kurtosis, seen * (1 - drift) * (1 - _doubt(n, len(parts.fits), size)))

    entropy = _entropy(sums, usable, least * profile.fill) - math.log(profile.fill)
    by_scale[0] = variance
    for scale in range(1, len(by_scale)):
        seen = sums[scale, SQUARES] / sums[scale, DF] / profile.fill if scale < usable else long_run
        by_scale[scale] = min(max(seen, variance), long_run)
    return Noise(variance, long_run, df, memory, entropy, evident, kurtosis, by_scale)


@allocating
def as_reported(noise: Noise, n: int) -> Noise:
    """The noise behind p-values and intervals: white, unless its correlation is evident."""
    if noise.evident or noise.long_run == noise.variance:
        return noise
    return Noise(
        noise.variance,
        noise.variance,
        n - 1.0,
        0.0,
        noise.entropy,
        False,
        noise.kurtosis,
        noise.by_scale[:1],
    )
