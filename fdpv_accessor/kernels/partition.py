"""The best subset of candidate boundaries under a penalty, by dynamic programming."""

import math
from typing import NamedTuple

import numpy as np

from .extremes import is_cheaper
from .jit import Floats, Ints, allocating, inlined, plain
from .models.interface import Model, cost, merge, summarise, traits
from .moments import Moments, load, moment_table, store, weighted
from .profile import Profile, variance_at, variance_over
from .rules import Rules, is_long_enough, is_pause
from .spikes import BLOCK

# Where nothing changes, no start of the last segment can be ruled out, and the exact search is
# quadratic. The fast one keeps the better of two starts that are closer than this share of
# their age, once there are more than FEW_STARTS: about log n starts stay open.
SIMILAR_AGE, FEW_STARTS = 0.5, 6
# The same, more gently, for the starts whose segment is still under the least size.
SIMILAR_YOUTH, FEW_YOUNG = 0.05, 64
# A stretch with this many times the variance would drown the rest of its segment.
FAR_LOUDER = 50.0


class Partition(NamedTuple):
    cuts: Ints  # 0, the boundaries, n
    fits: Floats  # a row of moments for each segment


class Price(NamedTuple):
    """What a segment costs."""

    penalty: float
    tails: float  # short segments cost more under noise with heavy tails: see `_surcharge`


class Starts(NamedTuple):
    """Room for the cuts at which the last segment may still start."""

    cut: Ints
    beaten_by: Ints  # a later cut that will always do better, or -1
    total: Floats
    fits: Floats


@inlined
def _surcharge(price: Price, length: int) -> float:
    """Bernstein's bound: how much further than a Gaussian's the mean of few samples strays."""
    if price.tails == 0:
        return 0.0
    excess = price.tails / math.sqrt(length)
    return price.penalty * excess * (2 + excess)


@plain
def refit(model: Model, parts: Partition) -> None:
    for k in range(len(parts.fits)):
        store(parts.fits, k, summarise(model, parts.cuts[k], parts.cuts[k + 1]))


@allocating
def fit_segments(model: Model, cuts: Ints) -> Partition:
    parts = Partition(cuts, moment_table(len(cuts) - 1))
    refit(model, parts)
    return parts


@plain
def steady_fit(model: Model, parts: Partition, k: int, profile: Profile) -> tuple[Moments, float]:
    """The fit to segment k and its noise variance. A far louder stretch in it counts for less."""
    lo, hi, quietest, loudest = parts.cuts[k], parts.cuts[k + 1], np.inf, 0.0
    for at in range(lo - lo % BLOCK, hi, BLOCK):
        variance = variance_at(profile, at)
        quietest, loudest = min(quietest, variance), max(loudest, variance)
    fit = load(parts.fits, k)
    if loudest <= FAR_LOUDER * quietest:
        return fit, variance_over(profile, lo, hi)
    for at in range(lo - lo % BLOCK, hi, BLOCK):
        block = summarise(model, max(at, lo), min(at + BLOCK, hi))
        block = weighted(block, quietest / variance_at(profile, at))
        fit = block if at <= lo else merge(model, fit, block)
    return fit, quietest


@plain
def weigh(model: Model, parts: Partition, profile: Profile) -> None:
    """Make atoms of the segments: each counts in inverse proportion to its noise variance."""
    for k in range(len(parts.fits)):
        fit, variance = steady_fit(model, parts, k, profile)
        fit = weighted(fit, 1 / variance)
        # Squares within an atom add the same to every partition, and could drown the penalty.
        rss = 0.0 if traits(model).additive else fit.rss
        store(parts.fits, k, Moments(fit.n, fit.mean, rss, fit.time, fit.spread, fit.slope))


@allocating
def room_for_starts(count: int) -> Starts:
    return Starts(
        np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count), moment_table(count)
    )


@plain
def extend_paths(
    model: Model,
    atoms: Partition,
    rules: Rules,
    price: Price,
    opening: Floats,
    best: Floats,
    previous: Ints,
    starts: Starts,
    exact: bool,
    stop: Ints,
) -> None:
    """Fill best[j] = min over i of opening[i] + the cost and price of a segment from cut i to j.

    `previous[j]` gets that i. With `opening` the same array as `best`, this is optimal
    partitioning with PELT's pruning. The `exact` search gives up once another thread sets stop[0].
    """
    cuts, slack = atoms.cuts, _surcharge(price, rules.min_count)
    cut, beaten_by, total, fits = starts
    count, stretch = 0, 0
    for j in range(1, len(cuts)):
        if exact and stop[0]:
            return
        atom, now = load(atoms.fits, j - 1), cuts[j]
        for s in range(count):
            fit = merge(model, load(fits, s), atom)
            store(fits, s, fit)
            total[s] = opening[cut[s]] + cost(model, fit)
        if opening[j - 1] < np.inf:
            cut[count], beaten_by[count] = j - 1, -1
            total[count] = opening[j - 1] + cost(model, atom)
            store(fits, count, atom)
            count += 1

        ready = count
        while ready > 0 and not is_long_enough(rules, cuts[cut[ready - 1]], now):
            ready -= 1
        least, previous[j] = np.inf, stretch
        for s in range(ready):
            if total[s] < least:
                charged = total[s] + _surcharge(price, now - cuts[cut[s]])
                if is_cheaper(charged, least):
                    least, previous[j] = charged, cut[s]
        best[j] = least + price.penalty
        if is_pause(rules, now):
            if now < rules.n:  # what follows a pause does not depend on what came before
                best[j] = 0.0
            count, stretch = 0, j
            continue

        kept, bound = 0, opening[j] + slack
        # The share of their age within which starts are alike; 0 keeps them all.
        old = SIMILAR_AGE if not exact and ready > FEW_STARTS else 0.0
        young = SIMILAR_YOUTH if not exact and count - ready > FEW_YOUNG else 0.0
        for s in range(count):
            # A start that j beats stays open until a segment from j is long enough.
            if beaten_by[s] >= 0:
                if is_long_enough(rules, cuts[beaten_by[s]], now):
                    continue
            elif is_cheaper(bound, total[s]):
                beaten_by[s] = j
            if kept > 0 and s != ready:
                here = cuts[cut[s]]
                if here - cuts[cut[kept - 1]] < (old if s < ready else young) * (now - here):
                    if not is_cheaper(total[s], total[kept - 1]):
                        continue
                    kept -= 1
            if kept < s:
                cut[kept], beaten_by[kept], total[kept] = cut[s], beaten_by[s], total[s]
                store(fits, kept, load(fits, s))
            kept += 1
        count = kept


@plain
def _merge_path(model: Model, atoms: Partition, previous: Ints, parts: Partition) -> None:
    parts.cuts[0], j = 0, len(atoms.fits)
    for k in range(len(parts.fits) - 1, -1, -1):
        fit = load(atoms.fits, previous[j])
        for i in range(previous[j] + 1, j):
            fit = merge(model, fit, load(atoms.fits, i))
        parts.cuts[k + 1] = atoms.cuts[j]
        store(parts.fits, k, fit)
        j = previous[j]


@allocating
def best_partition(model: Model, atoms: Partition, rules: Rules, price: Price) -> Partition:
    """The cheapest way to merge neighbouring `atoms` into segments."""
    size = len(atoms.cuts)
    best, previous = np.empty(size), np.empty(size, np.int64)
    best[0] = 0.0
    starts = room_for_starts(size)
    extend_paths(model, atoms, rules, price, best, best, previous, starts, False, previous[:0])
    count, j = 0, size - 1
    while j > 0:
        count, j = count + 1, previous[j]
    parts = Partition(np.empty(count + 1, np.int64), moment_table(count))
    _merge_path(model, atoms, previous, parts)
    return parts
