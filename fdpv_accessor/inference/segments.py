"""The segment test: the longest window that fits, by a likelihood that is averaged over noises.

It compares a boundary's two sides as far as the shorter one reaches, in block means. No estimate of
the noise is taken as known, so it serves short series and small changes, and has no threshold.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..batch import ragged
from ..batch.pool import share
from ..kernels.blocks import OCTET
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.sides import row_products, window_means, window_scores
from ..search.least_squares import Regressions
from ..search.signal import Signal
from .evidence import FTest, Sites

# Each side is reduced to at most this many block means, on which any noise has a simple spectrum.
SIDE_BLOCKS = 32
# Prior weights, beside 1 for each other noise. Wander that hides under white noise looks like a
# small step, so its weight decides between missing such steps and inventing them.
WHITE_WEIGHT, HIDDEN_WEIGHT = 6.0, 0.3
# The other boundaries of a series count for the noise as this many would, since it may differ along
# the series. A share of the prior stays as it was.
MOST_NEIGHBOURS, OWN_SHARE = 4.0, 0.003
# The logarithm of the odds against a change at each of those. It falls to 0 as the margin of the
# boundary's rung rises by 1 to SURE_MARGIN, since many like steps are no accident.
CHANGE_ODDS, SURE_MARGIN = 8.0, 1.8
# Short blocks have at least this share of the local variance, or a run of equal values would make a
# change of the sensor's next step.
LEAST_NOISE = 0.5
# A block's coefficient is shrunk as if its regressor had this much more of its usual variance.
RIDGE = 0.1
# What the test of a boundary takes, in samples of a plain pass.
TEST_WORK = 2048
# The blocks of this many boundaries stay in the cache.
SITES_PER_TILE = 512


class Noises(NamedTuple):
    """Kinds of noise, for each count of blocks on a side."""

    prior: Floats
    cosines: Floats  # blocks × waves: the discrete cosine transform, less its constant
    precisions: Floats  # waves × kinds: the inverse of each spectrum
    log_determinants: Floats


@cache
def noises() -> Noises:
    """Cosines are the principal components of a random walk, and nearly those of the others."""
    counts = 2 * np.arange(SIDE_BLOCKS + 1)[:, None]
    waves, blocks = np.arange(1, 2 * SIDE_BLOCKS + 1), np.arange(2 * SIDE_BLOCKS)
    exists = waves < counts
    frequency = np.where(exists, np.pi * waves / np.maximum(counts, 1), 1)
    walk = 1 / (2 - 2 * np.cos(frequency))

    def autoregressive(phi: float) -> Floats:
        return 1 / (1 + phi * phi - 2 * phi * np.cos(frequency))

    steps = (1 / 8, 1 / 4, 1 / 2, 1)  # of a hidden walk, in standard deviations of the white noise
    weighted = [
        (np.ones_like(walk), WHITE_WEIGHT),
        *((autoregressive(phi), 1) for phi in (-0.9, -0.45, 0.25, 0.5, 0.7, 0.85)),
        *((walk**power, 1) for power in (0.45, 0.7, 1, 2)),
        *((walk * autoregressive(phi), 1) for phi in (0.3, 0.6, 0.85)),
        *((1 + (step**2 * walk) ** power, HIDDEN_WEIGHT) for power in (1, 2) for step in steps),
    ]
    spectra = np.stack([spectrum for spectrum, _ in weighted], axis=2)
    prior = np.array([weight for _, weight in weighted])
    cosines = np.cos(frequency[..., None] * (blocks + 0.5))
    cosines *= (np.sqrt(2 / np.maximum(counts, 1)) * (blocks < counts))[:, None]
    cosines = np.ascontiguousarray(cosines.mT)
    log_determinants = (np.log(spectra) * exists[..., None]).sum(axis=1)
    return Noises(prior / prior.sum(), cosines, exists[..., None] / spectra, log_determinants)


class Window(NamedTuple):
    """The blocks on both sides of each site."""

    starts: Ints
    sizes: Ints
    counts: Ints


def segment_test(signal: Signal, sites: Sites, knots: Floats | None, margins: Floats) -> FTest:
    """The likelihood ratio of the best channel, as the F statistic that it is under one noise."""
    sizes = -(-sites.shorter // SIDE_BLOCKS)
    side = sites.shorter // sizes
    window = Window(sites.at - side * sizes, sizes, 2 * side)
    floor = LEAST_NOISE * signal.local_variances(sites.cuts.at)
    floor = np.minimum(floor[sites.rows - 1], floor[sites.rows]) / sizes**2

    tiles, step = [], SITES_PER_TILE // signal.df + 1
    for tile in (slice(first, first + step) for first in range(0, len(sizes), step)):
        blocks = Window(window.starts[tile], window.sizes[tile], window.counts[tile])
        means, design, shared = _regression(signal, sites[tile], blocks, knots)
        df_num = design.shape[1] - shared
        df = np.maximum(blocks.counts - 1.0 - shared, df_num)
        tiles.append((df, *_log_likelihoods(means, design, shared, blocks, df, floor[tile])))
    df_null, without, with_change = map(np.concatenate, zip(*tiles, strict=True))

    best = with_change.max(axis=2, keepdims=True)
    without, with_change = np.exp(without - best), np.exp(with_change - best)
    odds = np.exp(-CHANGE_ODDS * np.clip(SURE_MARGIN - margins, 0, 1))[:, None, None]
    prior = _priors(without + odds * with_change, sites.series)
    ratio = (prior * with_change).sum(axis=2) / ((prior * without).sum(axis=2) + 1e-300)

    df_denom = df_null - df_num
    statistic = (ratio.max(axis=1) ** (2 / df_null) - 1) * df_denom / df_num
    count = len(statistic)
    return FTest(
        np.maximum(statistic, 0),
        np.full(count, float(df_num)),
        np.maximum(df_denom, 1),
        1.0 * side * sizes,
        np.full(count, float(means.shape[1])),
    )


def _regression(
    signal: Signal, sites: Sites, window: Window, knots: Floats | None
) -> tuple[Floats, Floats, int]:
    """The block means, their regressors, and how many of those do not belong to the change."""
    step = 1.0 * (np.arange(2 * SIDE_BLOCKS) >= window.counts[:, None] // 2)
    if len(signal.design) and not signal.form.lines:
        return _block_coefficients(signal, window), step[:, None], 0
    means = _block_means(signal, signal.channels, signal.octets, sites, window)
    if not signal.form.lines:
        return means, step[:, None], 0
    clock = signal.design
    knots = clock[0, sites.at] if knots is None else knots[sites.rows]
    time = _block_means(signal, clock, signal.design_octets, sites, window)[:, 0]
    time -= (knots - clock[0, window.starts])[:, None]
    time /= np.abs(time[:, :1]) + np.abs(time[:, 1:2] - time[:, :1]) + 1e-100
    change = [step * time] if signal.form.continuous else [step * time, step]
    return means, np.stack([time, *change], axis=1), 1


def _block_means(
    signal: Signal, rows: Floats, octets: Floats, sites: Sites, window: Window
) -> Floats:
    zeros = (signal.offsets - OCTET * signal.blocks.octets)[sites.series]
    means = np.zeros((len(zeros), len(rows), 2 * SIDE_BLOCKS))
    job = partial(window_means, rows, octets, zeros, *window, means)
    share(job, len(means), TEST_WORK * len(means) * len(rows))
    return means


def _block_coefficients(signal: Signal, window: Window) -> Floats:
    """Each block's own intercept and coefficients, about one regression for the whole window.

    Their noise is measured like any other, so it may depend on the regressors.
    """
    q, stops = len(signal.design), window.starts + window.sizes * window.counts
    sizes, channels = window.sizes[:, None, None], []
    for values in signal.channels:
        fit = Regressions.between(values, signal.design, window.starts, stops)
        sums = np.zeros((len(stops), 1 + 3 * q, 2 * SIDE_BLOCKS))
        given = frozen(fit.mean_z[:, 0]), frozen(fit.mean_x), frozen(fit.slopes[..., 0])
        window_scores(values, signal.design, *window, *given, sums)
        usual = (fit.xx.diagonal(axis1=1, axis2=2) / fit.n[:, None] + 1e-100)[..., None]
        e, xe, xx, x = np.split(sums, [1, 1 + q, 1 + 2 * q], axis=1)
        # Each side counts from its own means, so that a new intercept is no noise in a coefficient.
        x_mean, e_mean = _side_means(x, window), _side_means(e, window)
        xe = xe - x_mean * e - e_mean * x + sizes * x_mean * e_mean
        xx = xx - 2 * x_mean * x + sizes * x_mean**2
        coefficients = xe / (xx + RIDGE * sizes * usual)
        channels += [sums[:, :1] / sizes, coefficients * np.sqrt(usual)]
    return np.concatenate(channels, axis=1)


def _side_means(sums: Floats, window: Window) -> Floats:
    """From the sums of blocks, the mean of the side that each is on."""
    side = (window.counts // 2)[:, None, None]
    after = np.arange(2 * SIDE_BLOCKS) >= side
    left, right = ((sums * own).sum(axis=2, keepdims=True) for own in (~after, after))
    return np.where(after, right, left) / (side * window.sizes[:, None, None])


def _log_likelihoods(
    means: Floats, design: Floats, shared: int, window: Window, df: Floats, floor: Floats
) -> tuple[Floats, Floats]:
    """Sites × channels × noises, without a change and with one. They are restricted likelihoods:
    the shared regressors and the noise's size are integrated out."""
    kinds, sides = noises(), window.counts // 2
    # Sites × channels × noises, for each pair of the regressors and the means, which come last.
    last = design.shape[1]
    pairs = [(i, j) for i in range(last + 1) for j in range(i + 1)]
    regressors, channels = (_times(rows, kinds.cosines, sides) for rows in (design, means))
    waves = [*regressors.swapaxes(0, 1)[:, :, None], channels]
    products = [_times(waves[i] * waves[j], kinds.precisions, sides) for i, j in pairs]

    # Gaussian elimination leaves the weighted sum of squares about the regressors so far.
    left, constant = dict(zip(pairs, products, strict=True)), kinds.log_determinants[sides, None]
    for k in range(last):
        pivot = left[k, k] + 1e-300
        if k < shared:
            constant = constant + np.log(np.abs(pivot))
        elif k == shared:
            unchanged = left[last, last]
        later = [(i, j) for i, j in pairs if j > k]
        left = {(i, j): left[i, j] - left[i, k] * left[j, k] / pivot for i, j in later}
    least = (floor * df)[:, None, None] + 1e-14 * unchanged
    without, with_change = (
        -(constant + df[:, None, None] * np.log(np.maximum(squares, least))) / 2
        for squares in (unchanged, left[last, last])
    )
    return without, with_change


def _times(rows: Floats, matrices: Floats, sides: Ints) -> Floats:
    """Each site's rows times the matrix for its count of blocks."""
    out = np.zeros((*rows.shape[:2], matrices.shape[2]))
    job = partial(row_products, frozen(rows), matrices, sides, out)
    share(job, len(rows), rows.size * 2)
    return out


def _priors(likelihoods: Floats, series: Ints) -> Floats:
    """The weights of the noises at each site, given the likelihoods at its series' other sites."""
    prior = noises().prior
    firsts = np.append(ragged.distinct(series).nonzero()[0], len(series))
    counts = ragged.lengths_of(firsts)
    logs = np.log(likelihoods)
    np.maximum(logs, -700, out=logs)
    others = np.add.reduceat(logs, firsts[:-1]).repeat(counts, axis=0) - logs
    others *= np.minimum(MOST_NEIGHBOURS / (counts - 1), 1).repeat(counts)[:, None, None]
    weights = prior * np.exp(others - others.max(axis=2, keepdims=True))
    weights *= (1 - OWN_SHARE) / weights.sum(axis=2, keepdims=True)
    return weights + OWN_SHARE * prior
