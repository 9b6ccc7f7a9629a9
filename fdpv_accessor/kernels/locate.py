"""Where exactly a boundary lies between its neighbours, and how sure that is."""

import math
from typing import NamedTuple

import numpy as np

from .extremes import largest
from .jit import Floats, inlined, plain
from .models.interface import Model, classical_noise, gain, joins, merge, split_gains, summarise
from .moments import Moments, load, store, weighted
from .partition import Partition
from .rules import Rules, is_pause, may_split, untied

# The search widens until the log-likelihood at both ends is this far under its peak.
NEGLIGIBLE = 8.0
FIRST_REACH = 24
# Up to this reach it tries every sample. A wider likelihood is read at GRID places on each side,
# so that a vague boundary costs no more than a pass over its segments.
FINE_REACH, GRID = 700, 128
# Places whose gains differ by this share of the noise variance are equal but for rounding.
TIED_GAINS = 1e-7
TAIL = 0.025  # of the location's distribution, on each side of its interval


class Search(NamedTuple):
    """How to look for one boundary. Gains are in the units of the model's cost."""

    drifts: bool
    noise: float  # the variance of the noise there
    by_scale: Floats  # multiples of it for means of 1, 2, 4, ... samples
    jump_price: float  # what a jump must gain over fits that meet, in long-run variances


class Places(NamedTuple):
    """Evenly spaced places for a boundary, its present one among them."""

    first: int
    stride: int
    size: int


class Place(NamedTuple):
    at: int
    lo: int
    hi: int
    forgone: float  # the gain at the likeliest place, less that at `at`


@plain
def _places(parts: Partition, k: int, rules: Rules, reach: int, stride: int) -> Places:
    """The places within `reach` that the neighbours leave to boundary k."""
    at, margin = parts.cuts[k], max(rules.min_count, stride)
    before = max(min(reach, at - parts.cuts[k - 1] - margin), 0) // stride
    after = max(min(reach, parts.cuts[k + 1] - margin - at), 0) // stride
    return Places(at - before * stride, stride, before + after + 1)


@inlined
def _shifted(
    model: Model, left: Moments, right: Moments, at: int, to: int
) -> tuple[Moments, Moments]:
    """The fits on both sides of a boundary after it moves. They lose some precision."""
    passed, sign = summarise(model, min(at, to), max(at, to)), 1.0 if to > at else -1.0
    return merge(model, left, weighted(passed, sign)), merge(model, right, weighted(passed, -sign))


@plain
def _grid_gains(
    model: Model,
    left: Moments,
    right: Moments,
    places: Places,
    now: int,
    joined: bool,
    gains: Floats,
) -> None:
    """`split_gains` for places that lie apart, of which the boundary is at number `now`."""
    for step in (-1, 1):
        i, before, after = now, left, right
        while True:
            at = places.first + i * places.stride
            gains[i] = gain(model, before, after, at, joined)
            i += step
            if not 0 <= i < len(gains):
                break
            before, after = _shifted(model, before, after, at, at + step * places.stride)


@plain
def _scan(
    model: Model,
    parts: Partition,
    k: int,
    rules: Rules,
    places: Places,
    joined: bool,
    gains: Floats,
) -> int:
    """Fill in the gains of boundary k at `places`; returns the index of the largest."""
    lo, at, hi = parts.cuts[k - 1], parts.cuts[k], parts.cuts[k + 1]
    first, stride, _ = places
    peak, left, right = (at - first) // stride, load(parts.fits, k - 1), load(parts.fits, k)
    if stride == 1:
        split_gains(model, left, right, at, first, joined, gains)
    else:
        _grid_gains(model, left, right, places, peak, joined, gains)
    if len(rules.clock):
        for i in range(len(gains)):
            place = untied(rules, first + i * stride) if stride > 1 else first + i
            if i != peak and not may_split(rules, lo, place, hi):
                gains[i] = -np.inf
    most = largest(gains) - TIED_GAINS * abs(classical_noise(model, left, right, at).variance)
    if most > 0 and gains[peak] < most:  # on a flat stretch, all gains may round to under 0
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
def _variance_at_own_scale(gains: Floats, peak: int, stride: int, search: Search) -> float:
    """A sharp boundary competes only with places nearby, where correlated noise has had less
    room to add up than in the long run."""
    factor = search.by_scale[-1]
    if factor == search.by_scale[0]:
        return factor * search.noise
    for _ in range(2):
        spread, cut = 1, gains[peak] - NEGLIGIBLE * factor * search.noise
        for i in range(len(gains)):
            if gains[i] > cut:
                spread = max(spread, abs(i - peak) * stride)
        factor = search.by_scale[min(math.frexp(float(spread))[1], len(search.by_scale) - 1)]
    return factor * search.noise


@plain
def _summarise_likelihood(gains: Floats, peak: int, variance: float) -> tuple[int, int, int]:
    """The mean and the outer quantiles of the location, as indices into `gains`.

    Half of a place's weight lies on each side of it (mid-p), or short intervals would be too wide.
    """
    total, moment, most, unit = 0.0, 0.0, gains[peak], 0.5 / variance
    for i in range(len(gains)):
        drop = (most - gains[i]) * unit
        if drop < NEGLIGIBLE:
            weight = math.exp(-max(drop, 0.0))  # a tied place may beat the peak
            total, moment = total + weight, moment + weight * i
    lo = hi = peak
    for step in (1, -1):
        i, passed = 0 if step > 0 else len(gains) - 1, 0.0
        while i != peak:
            drop = (most - gains[i]) * unit
            if drop < NEGLIGIBLE:
                weight = math.exp(-max(drop, 0.0))
                passed += weight
                if passed - weight / 2 > TAIL * total:
                    break
            i += step
        lo, hi = min(lo, i), max(hi, i)
    return (int(moment / total + 0.5 + TIED_GAINS) if total > 0 else peak), lo, hi


@plain
def locate(
    model: Model, parts: Partition, k: int, rules: Rules, search: Search, space: Floats
) -> Place:
    """Place boundary k at the mean of its likelihood if that has a clear peak, else at the peak."""
    room = max(parts.cuts[k] - parts.cuts[k - 1], parts.cuts[k + 1] - parts.cuts[k])
    may_join, joined = joins(model)
    reach, variance = FIRST_REACH, search.noise * search.by_scale[-1]
    while True:
        places = _places(parts, k, rules, reach, 1 if reach <= FINE_REACH else reach // GRID)
        gains = space[: places.size]
        peak = _scan(model, parts, k, rules, places, joined, gains)
        drop = gains[peak] - max(_outermost(gains, 1), _outermost(gains, -1))
        clear = drop > 2 * NEGLIGIBLE * variance
        if clear or reach >= room:
            break
        # A likelihood that has hardly begun to fall is many times wider than the reach.
        reach = min(reach * (3 if drop > variance else 9), room)

    if may_join and not joined:
        joined_gains = space[len(gains) : 2 * len(gains)]
        joined_peak = _scan(model, parts, k, rules, places, True, joined_gains)
        if gains[peak] - joined_gains[joined_peak] <= search.jump_price * variance:
            gains, peak, joined = joined_gains, joined_peak, True

    first, stride, _ = places
    if not joined:
        variance = _variance_at_own_scale(gains, peak, stride, search)
    chosen, lo, hi = _summarise_likelihood(gains, peak, variance)
    if search.drifts or not clear or gains[chosen] < gains[peak] - NEGLIGIBLE * variance:
        chosen = peak
    # A sample on the knot belongs to either line, so the segment may as well start after it.
    if joined and hi > lo and hi + 1 < len(gains) and gains[hi + 1] > -np.inf:
        hi += 1
    at, forgone = untied(rules, first + chosen * stride), gains[peak] - gains[chosen]
    if stride > 1 and chosen == peak:
        move(model, parts, k, at)
        at = best_within(model, parts, k, rules, stride, joined, space)
    lo, hi = untied(rules, first + lo * stride), untied(rules, first + hi * stride)
    return Place(at, min(lo, at), max(hi, at), forgone)


@plain
def best_within(
    model: Model, parts: Partition, k: int, rules: Rules, reach: int, joined: bool, space: Floats
) -> int:
    """The best sample for boundary k within `reach`."""
    places = _places(parts, k, rules, reach, 1)
    return places.first + _scan(model, parts, k, rules, places, joined, space[: places.size])


@plain
def move(model: Model, parts: Partition, k: int, to: int) -> None:
    fits = parts.fits
    if to != parts.cuts[k]:
        left, right = _shifted(model, load(fits, k - 1), load(fits, k), parts.cuts[k], to)
        store(fits, k - 1, left)
        store(fits, k, right)
        parts.cuts[k] = to


@plain
def sharpen(
    model: Model,
    parts: Partition,
    rules: Rules,
    reach: int,
    joined: bool,
    leave_room: bool,
    space: Floats,
) -> None:
    """Move each boundary to the best sample within `reach`.

    With `leave_room`, none moves right up to the next: of two candidates astride a sharp change,
    the first would shut the second out.
    """
    for k in range(1, len(parts.fits)):
        if is_pause(rules, parts.cuts[k]):
            continue
        to, following = best_within(model, parts, k, rules, reach, joined, space), parts.cuts[k + 1]
        if not leave_room or to + rules.min_count < following or is_pause(rules, following):
            move(model, parts, k, to)
