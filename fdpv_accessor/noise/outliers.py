"""Rare artefacts: samples that lie far from the median of their neighbours."""

from typing import NamedTuple

import numpy as np

from ..batch import ragged
from ..kernels.blocks import BLOCK
from ..kernels.jit import Flags, Floats, Ints
from ..kernels.local import GROSS_SIGMAS, LARGEST_STEP
from ..kernels.spikes import find_spikes
from .local import LocalNoise

# A median that reaches r samples to each side removes bursts of up to r. The reach grows until a
# longer burst is this unlikely anywhere in the series.
LEAST_REACH, MOST_REACH, BURST_RISK = 2, 12, 0.003
# Data rest on a bound if their median is at most this many times as far from it as from their
# 80% point: 0.75 for exponential noise, and over 2.5 for Gaussian noise.
NEAR_BOUND = 1.3
# Where large values are the way of the data, an artefact is this many standard deviations off.
BEYOND_SKEW = 100
# Somewhere in a long series, the noise of a block is underrated by this factor.
LONG_MARGIN = 1.25


class Outliers(NamedTuple):
    places: Ints
    medians: Floats  # what stands in for them during the search
    reach: Ints  # of each series: the longest burst that counts
    bound: Floats  # of each series whose large values are its way; else NaN


def no_outliers(series: int, reach: int = 0) -> Outliers:
    return Outliers(
        np.empty(0, np.int64), np.empty(0), np.full(series, reach), np.full(series, np.nan)
    )


def find_outliers(
    local: LocalNoise, longest: int = MOST_REACH, skewed: Flags | bool = False
) -> Outliers:
    """The outliers of each series, in bursts of at most `longest` samples.

    Some series may be known to be `skewed`, although these values of theirs rest on no bound.
    """
    values, blocks = local.values, local.blocks
    found = no_outliers(len(blocks.lengths), min(LEAST_REACH, longest))
    # The largest of n Gaussian values is about √(2 log n), which nears the limit in a long series.
    sigmas = np.maximum(LONG_MARGIN * np.sqrt(2 * np.log(blocks.lengths)), GROSS_SIGMAS)
    block = (
        local.steps[LARGEST_STEP] > ragged.spread(sigmas, blocks.counts) * local.robust_std
    ).nonzero()[0]
    if not longest or not len(block):
        return found
    block = ragged.union(block, block[block > 0] - 1)  # its steps reach back into the one before
    series = ragged.run_of(blocks.firsts, block)
    limits = sigmas[series] * local.robust_std[block]

    def search(reach: Ints) -> tuple[Ints, Floats]:
        fits = (2 * reach < blocks.lengths)[series]
        s = series[fits]
        spans = np.empty((len(s), 5), np.int64)
        spans.T[:] = (
            blocks.edges[block[fits]],
            blocks.edges[block[fits] + 1],
            blocks.offsets[s],
            blocks.offsets[s + 1],
            reach[s],
        )
        room = (spans[:, 1] - spans[:, 0]).sum()
        places, medians = np.empty(room, np.int64), np.empty(room)
        count = find_spikes(values, spans, limits[fits], places, medians)
        return places[:count].copy(), medians[:count].copy()

    def counts(places: Ints) -> Ints:
        return ragged.lengths_of(places.searchsorted(blocks.offsets))

    (places, medians), reach = search(found.reach), found.reach
    if longest > LEAST_REACH:
        # One dropout of three samples is an event. If there are more, they are the sensor's way.
        repeated = counts(_sharp_triples(values, *search(reach + 1))) >= 2
        if repeated.any():
            reach = reach + repeated
            places, medians = search(reach)
    if not len(places):
        return found
    if ((wider := np.clip(_reach(places, local), reach, longest)) > reach).any():
        more = search(wider)
        # If most of what a wide median removes comes in long runs, those are signal.
        reach = np.where(counts(more[0]) <= 3 * counts(places), wider, reach)
        places, medians = more if (reach == wider).all() else search(reach)

    studied = np.flatnonzero((counts(places) > 0) & (blocks.lengths >= BLOCK))
    found.bound[studied] = _bounds(values, local, studied, counts(places)[studied])
    if (skewed := skewed | ~np.isnan(found.bound)).any():
        owner = ragged.run_of(blocks.offsets, places)
        usual = np.maximum.reduceat(local.robust_std, blocks.firsts[:-1])[owner]
        kept = ~skewed[owner] | (np.abs(values[places] - medians) > BEYOND_SKEW * usual)
        places, medians, reach = places[kept], medians[kept], np.where(skewed, found.reach, reach)
    return Outliers(places, medians, reach, found.bound)


def _sharp_triples(values: Floats, places: Ints, medians: Floats) -> Ints:
    """The middles of bursts of three that begin and end at once, unlike a dip or a fading shock."""
    rows = (places[2:] - places[:-2] == 2).nonzero()[0] + 1
    around = values.take(places[rows, None] + np.arange(-2, 3), mode="clip")
    edges = np.abs(np.diff(around)[:, [0, -1]]).min(axis=1)
    depths = np.abs(around[:, 1:-1] - medians[rows, None]).max(axis=1)
    return places[rows[edges > depths / 2]]


def _reach(places: Ints, local: LocalNoise) -> Ints:
    series, n = ragged.run_of(local.blocks.offsets, places), local.blocks.lengths
    count = np.bincount(series, minlength=len(n))
    follows = (np.diff(places) == 1) & (np.diff(series) == 0)
    pairs = np.bincount(series[1:][follows], minlength=len(n))
    return reach_for(count, pairs, n)


def reach_for(count: Ints, pairs: Ints, n: Ints) -> Ints:
    """Spikes may fill most of a window by chance, or because one brings on the next."""
    # A window of 2 r + 1 gains one more spike at about four times their rate.
    chance = np.maximum(4 * count / n, np.minimum((pairs - 1) / (count + 1), 0.25)).clip(1e-9, 0.5)
    reach = np.ceil(np.log(BURST_RISK / np.maximum(count, 1)) / np.log(chance))
    return np.maximum(np.minimum(reach, n // 16), LEAST_REACH).astype(np.int64)


def _bounds(values: Floats, local: LocalNoise, series: Ints, spikes: Ints) -> Floats:
    """The extreme on which most stretches of each series rest, as rain does on 0; or NaN."""
    stride = np.minimum(local.blocks.lengths[series] // BLOCK, 4)[:, None]
    room = local.blocks.lengths[series, None] - BLOCK * stride
    starts = local.blocks.offsets[series, None] + np.arange(32) * room // 31
    sample = values[starts[..., None] + np.arange(BLOCK) * stride[..., None]]
    sample.sort(axis=2)
    noise = local.robust_std[ragged.run_of(local.blocks.edges, starts + BLOCK * stride // 2)]
    bounds = np.full(len(series), np.nan)
    for sign, ordered in ((-1, -sample[..., ::-1]), (1, sample)):
        # The second least, in case one is an artefact.
        least = np.partition(ordered[..., 0], 1, axis=1)[:, 1]
        median, high = ordered[..., BLOCK // 2], ordered[..., BLOCK * 4 // 5]
        rests = median - least[:, None] <= np.minimum(NEAR_BOUND * (high - median), 3 * noise)
        # A constant with a spike or two has no way of its own.
        varies = (spikes > 3) | (high > median).any(axis=1)
        tail = (ordered[..., -1] > median).any(axis=1)
        bounds = np.where((rests.mean(axis=1) > 0.5) & varies & tail, sign * least, bounds)
    return bounds
