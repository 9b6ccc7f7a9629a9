"""Where exactly a boundary lies between its neighbours, and how sure that is."""

import math
from typing import NamedTuple

import numpy as np

from .extremes import largest
from .jit import Floats, plain
from .models.interface import Model, joins, merge, split_gains, summarise
from .moments import load, store, weighted
from .partition import Partition
from .rules import Rules, is_pause, may_split

# The search widens until the log-likelihood at both ends is this far under its peak.
NEGLIGIBLE = 8.0
FIRST_REACH = 24
# It never passes a sixteenth of a series that is longer than this, to bound its memory.
LONG_SERIES = 1 << 22
TAIL = 0.025  # of the location's distribution, on each side of its interval


class Search(NamedTuple):
    """How to look for one boundary. Gains are in the units of the model's cost."""

    reach: int
    drifts: bool
    noise: float  # the variance of the noise there
    by_scale: Floats  # multiples of it for means of 1, 2, 4, ... samples
    jump_price: float  # what a jump must gain over fits that meet, in long-run variances


class Place(NamedTuple):
    at: int
    lo: int
    hi: int
    forgone: float  # the gain at the likeliest place, less that at `at`


@plain
def _room(parts: Partition, k: int, rules: Rules, reach: int) -> tuple[int, int]:
    """The first and last place, within `reach`, that the neighbours leave to boundary k."""
    at = parts.cuts[k]
    first = max(parts.cuts[k - 1] + rules.min_count, at - reach)
    return min(first, at), max(min(parts.cuts[k + 1] - rules.min_count, at + reach), at)


@plain
def _scan(
    model: Model, parts: Partition, k: int, rules: Rules, first: int, joined: bool, gains: Floats
) -> int:
    """Fill in the gains of boundary k from `first` on; returns the index of the largest."""
    lo, at, hi = parts.cuts[k - 1], parts.cuts[k], parts.cuts[k + 1]
    split_gains(model, load(parts.fits, k - 1), load(parts.fits, k), at, first, joined, gains)
    if len(rules.clock):
        for i in range(len(gains)):
            if first + i != at and not may_split(rules, lo, first + i, hi):
                gains[i] = -np.inf
    peak, most = at - first, largest(gains)
    if gains[peak] < most:
        peak = 0
        while gains[peak] < most:
            peak += 1
    return peak


@plain
def _outermost(gains: Floats, step: int) -> float:
    i = 0 if step > 0 else len(gains) - 1
    while gains[i] == -np.inf:
        i += step
    return gains[i]


@plain
def _variance_at_own_scale(gains: Floats, peak: int, search: Search) -> float:
    """A sharp boundary competes only with places nearby, where correlated noise has had less
    room to add up than in the long run."""
    factor = search.by_scale[-1]
    for _ in range(2 if factor > search.by_scale[0] else 0):
        spread, cut = 1, gains[peak] - NEGLIGIBLE * factor * search.noise
        for i in range(len(gains)):
            if gains[i] > cut:
                spread = max(spread, abs(i - peak))
        factor = search.by_scale[min(math.frexp(float(spread))[1], len(search.by_scale) - 1)]
    return factor * search.noise


@plain
def _summarise_likelihood(gains: Floats, peak: int, variance: float) -> tuple[int, int, int]:
    """The mean and the outer quantiles of the location, as indices into `gains`."""
    total, moment, most, unit = 0.0, 0.0, gains[peak], 0.5 / variance
    for i in range(len(gains)):
        drop = (most - gains[i]) * unit
        if drop < NEGLIGIBLE:
            weight = math.exp(-drop)
            total, moment = total + weight, moment + weight * i
    lo = hi = peak
    for step in (1, -1):
        i, passed = 0 if step > 0 else len(gains) - 1, 0.0
        while i != peak:
            drop = (most - gains[i]) * unit
            if drop < NEGLIGIBLE:
                passed += math.exp(-drop)
                if passed > TAIL * total:
                    break
            i += step
        lo, hi = min(lo, i), max(hi, i)
    return (int(moment / total + 0.5) if total > 0 else peak), lo, hi


@plain
def locate(
    model: Model, parts: Partition, k: int, rules: Rules, search: Search, space: Floats
) -> Place:
    """The place of boundary k: the mean of its likelihood if that has a clear peak, else the peak."""
    reach = search.reach
    earliest, latest = _room(parts, k, rules, rules.n)
    farthest = max(LONG_SERIES, rules.n // 16)
    may_join, joined = joins(model)
    variance = search.noise * search.by_scale[-1]
    while True:
        first, last = _room(parts, k, rules, min(reach, farthest))
        gains = space[: last + 1 - first]
        peak = _scan(model, parts, k, rules, first, joined, gains)
        low = gains[peak] - 2 * NEGLIGIBLE * variance
        open_before, open_after = _outermost(gains, 1) > low, _outermost(gains, -1) > low
        unfinished = (first > earliest and (open_before or peak == 0)) or (
            last < latest and (open_after or peak == last - first)
        )
        if not (unfinished and reach < farthest):
            break
        reach *= 3

    if may_join and not joined:
        joined_gains = space[len(gains) : 2 * len(gains)]
        joined_peak = _scan(model, parts, k, rules, first, True, joined_gains)
        if gains[peak] - joined_gains[joined_peak] <= search.jump_price * variance:
            gains, peak, joined = joined_gains, joined_peak, True

    if not joined:
        variance = _variance_at_own_scale(gains, peak, search)
    mean, lo, hi = _summarise_likelihood(gains, peak, variance)
    if (
        search.drifts
        or open_before
        or open_after
        or gains[mean] < gains[peak] - NEGLIGIBLE * variance
    ):
        mean = peak
    # A sample on the knot belongs to either line, so the segment may as well start after it.
    if joined and hi > lo and hi + 1 < len(gains) and gains[hi + 1] > -np.inf:
        hi += 1
    return Place(
        first + mean, first + min(lo, mean), first + max(hi, mean), gains[peak] - gains[mean]
    )


@plain
def move(model: Model, parts: Partition, k: int, to: int) -> None:
    """Move boundary k. The fits lose some precision, until they are summarised afresh."""
    at = parts.cuts[k]
    if to != at:
        passed, sign = summarise(model, min(at, to), max(at, to)), 1.0 if to > at else -1.0
        store(parts.fits, k - 1, merge(model, load(parts.fits, k - 1), weighted(passed, sign)))
        store(parts.fits, k, merge(model, load(parts.fits, k), weighted(passed, -sign)))
        parts.cuts[k] = to


@plain
def sharpen(model: Model, parts: Partition, rules: Rules, reach: int, gains: Floats) -> None:
    """Move boundaries that were found on a grid of blocks to the best sample within `reach`."""
    for k in range(1, len(parts.fits)):
        if not is_pause(rules, parts.cuts[k]):
            first, last = _room(parts, k, rules, reach)
            peak = _scan(model, parts, k, rules, first, False, gains[: last + 1 - first])
            move(model, parts, k, first + peak)
