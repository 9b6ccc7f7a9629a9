"""The segment test: the longest window that fits, by a likelihood that is averaged over noises.

It compares a boundary's two sides as far as the shorter one reaches, in block means. No estimate of
the noise is taken as known, so it serves short series and small changes, and has no threshold.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..batch import ragged
from ..batch.pool import share
from ..kernels.blocks import OCTET
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.likelihoods import SIDE_BLOCKS, WAVES, averaged_ratios, restricted_likelihoods
from ..kernels.sides import window_means, window_scores
from ..search.least_squares import Regressions
from ..search.signal import Signal
from .evidence import FTest, Sites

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
# The regressor of a step, for each count of blocks on a side.
_STEPS = 1.0 * (np.arange(2 * SIDE_BLOCKS) >= np.arange(SIDE_BLOCKS + 1)[:, None, None])


class Noises(NamedTuple):
    """Kinds of noise, for each count of blocks on a side."""

    prior: Floats
    cosines: Floats  # odd and even × waves × the blocks of one side: the cosine transform
    precisions: Floats  # kinds × waves: the inverse of each spectrum
    scales: Floats  # the determinant of each one's covariance, to the power −1/2


@cache
def noises() -> Noises:
    """Cosines are the principal components of a random walk, and nearly those of the others."""
    counts = 2 * np.arange(SIDE_BLOCKS + 1)[:, None]
    waves, blocks = np.r_[1:WAVES:2, 2 : WAVES + 1 : 2], np.arange(SIDE_BLOCKS)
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
    spectra = np.stack([spectrum for spectrum, _ in weighted], axis=1)
    prior = np.array([weight for _, weight in weighted])
    cosines = np.cos(frequency[..., None] * (blocks + 0.5))
    cosines *= (np.sqrt(2 / np.maximum(counts, 1)) * (2 * blocks < counts))[:, None]
    cosines = cosines.reshape(-1, 2, SIDE_BLOCKS, SIDE_BLOCKS)
    scales = np.exp(-(np.log(spectra) * exists[:, None]).sum(axis=2) / 2)
    return Noises(prior / prior.sum(), cosines, exists[:, None] / spectra, scales)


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

    # A line's slope is common to both sides, and its change may bring a jump with it.
    shared = int(signal.form.lines)
    df_num = 1 + (signal.form.lines and not signal.form.continuous)
    df_null = np.maximum(window.counts - 1 - shared, df_num)
    channels = len(signal.channels) if signal.form.lines else signal.df
    kinds = noises()
    likelihoods = np.empty((len(sizes), channels, 2, len(kinds.prior)))

    def job(first: int, stop: int) -> None:
        step = SITES_PER_TILE // signal.df + 1
        for lo in range(first, stop, step):
            tile = slice(lo, min(lo + step, stop))
            blocks = Window(window.starts[tile], sizes[tile], window.counts[tile])
            means, designs, design_of = _regression(signal, sites[tile], blocks, knots)
            rows, order = designs.shape[1] + 1, side[tile].argsort()
            work = np.zeros((rows + 1, WAVES)), np.empty((rows, rows, len(kinds.prior)))
            per_site = order, design_of, side[tile], df_null[tile], floor[tile] * df_null[tile]
            tables = kinds.cosines, kinds.precisions, kinds.scales
            restricted_likelihoods(
                designs, means, shared, *per_site, *tables, *work, likelihoods[tile]
            )

    share(job, len(sizes), TEST_WORK * len(sizes) * signal.df)
    odds = np.exp(-CHANGE_ODDS * np.minimum(np.maximum(SURE_MARGIN - margins, 0), 1))
    ratio = _averaged_ratios(likelihoods, odds, sites.series)

    df_denom = df_null - df_num
    statistic = (ratio ** (2 / df_null) - 1) * df_denom / df_num
    count = len(statistic)
    return FTest(
        np.maximum(statistic, 0),
        np.full(count, float(df_num)),
        np.maximum(df_denom, 1.0),
        1.0 * side * sizes,
        np.full(count, float(channels)),
    )


def _regression(
    signal: Signal, sites: Sites, window: Window, knots: Floats | None
) -> tuple[Floats, Floats, Ints]:
    """The block means, some designs, and the number of each site's. The change comes last."""
    side = window.counts // 2
    if len(signal.design) and not signal.form.lines:
        return _block_coefficients(signal, window), _STEPS, side
    means = _block_means(signal, signal.channels, signal.octets, sites, window)
    if not signal.form.lines:
        return means, _STEPS, side
    clock = signal.design
    knots = clock[0, sites.at] if knots is None else knots[sites.rows]
    time = _block_means(signal, clock, signal.design_octets, sites, window)
    time -= (knots - clock[0, window.starts])[:, None, None]
    time /= np.abs(time[..., :1]) + np.abs(time[..., 1:2] - time[..., :1]) + 1e-100
    step = _STEPS[side]
    change = [step * time] if signal.form.continuous else [step * time, step]
    return means, np.concatenate([time, *change], axis=1), np.arange(len(side))


def _block_means(
    signal: Signal, rows: Floats, octets: Floats, sites: Sites, window: Window
) -> Floats:
    zeros = (signal.offsets - OCTET * signal.blocks.octets)[sites.series]
    means = np.zeros((len(zeros), len(rows), 2 * SIDE_BLOCKS))
    window_means(rows, octets, zeros, *window, means)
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
        window_scores(values, signal.design, *window, *given, np.empty(window.sizes.max()), sums)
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


def _averaged_ratios(likelihoods: Floats, odds: Floats, series: Ints) -> Floats:
    """For each site, the likelihood ratio of its best channel."""
    firsts = ragged.offsets_where_new(series)
    prior, ratios = noises().prior, np.zeros(len(series))
    work = np.empty((ragged.lengths_of(firsts).max() + 1, len(prior)))
    averaged_ratios(likelihoods, odds, firsts, prior, MOST_NEIGHBOURS, OWN_SHARE, work, ratios)
    return ratios
