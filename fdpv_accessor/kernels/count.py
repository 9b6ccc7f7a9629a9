"""Choosing a given number of changes."""

import numpy as np

from .extremes import from_bits, to_bits
from .jit import Floats, Ints, allocating, plain
from .locate import sharpen
from .marks import mark, marked, no_marks
from .models.interface import Model, gain, joins, merge
from .moments import load, store
from .partition import Partition, Price, best_partition, fit_segments, refit
from .rules import Rules, is_long_enough, is_pause, is_tied, may_split

# The penalty is bracketed in steps of this factor, then bisected.
BRACKET, MOST_TRIES = 16.0, 24
# Then each boundary moves to its best place between its neighbours, this many times over.
SWEEPS = 2


@plain
def _changes(cuts: Ints, rules: Rules) -> int:
    count = 0
    for k in range(len(cuts)):
        count += not is_pause(rules, cuts[k])
    return count


@allocating
def _at_least(model: Model, atoms: Partition, rules: Rules, wanted: int, penalty: float) -> Ints:
    """The best partition at the highest penalty that leaves `wanted` changes, if there is one."""
    low, high, cuts = 0.0, np.inf, atoms.cuts
    for _ in range(MOST_TRIES):
        tried = best_partition(model, atoms, rules, Price(penalty, 0.0)).cuts
        found = _changes(tried, rules)
        if found >= wanted or low == 0:
            cuts = tried
        if found == wanted:
            break
        low, high = (penalty, high) if found > wanted else (low, penalty)
        penalty = high / BRACKET if low == 0 else min(low * BRACKET, np.sqrt(low) * np.sqrt(high))
    return cuts


@plain
def _kth_smallest(values: Floats, k: int) -> float:
    """By bisection on the bits of values that are not negative."""
    low, high = 0, to_bits(np.inf)
    while low < high:
        middle, count = low + (high - low) // 2, 0
        for i in range(len(values)):
            count += to_bits(values[i]) <= middle
        low, high = (low, middle) if count >= k else (middle + 1, high)
    return from_bits(low)


@allocating
def _without_weakest(model: Model, parts: Partition, rules: Rules, most: int) -> Partition:
    """Drop up to `most` of the weakest changes, no two of them neighbours, and at least one."""
    cuts, fits, strength = parts.cuts, parts.fits, np.empty(len(parts.fits))
    for k in range(len(fits)):
        strength[k] = np.inf
        if not is_pause(rules, cuts[k]):
            saved = gain(model, load(fits, k - 1), load(fits, k), cuts[k], joins(model)[1])
            strength[k] = saved if 0 < saved < np.inf else 0.0
    bar, kept, dropped = _kth_smallest(strength, most), 1, False
    for k in range(1, len(fits)):
        dropped = most > 0 and not dropped and strength[k] <= bar
        if dropped:
            store(fits, kept - 1, merge(model, load(fits, kept - 1), load(fits, k)))
            most -= 1
        else:
            store(fits, kept, load(fits, k))
            cuts[kept], kept = cuts[k], kept + 1
    cuts[kept] = rules.n
    return Partition(cuts[: kept + 1], fits[:kept])


@plain
def _middle(rules: Rules, lo: int, hi: int) -> int:
    """The place nearest to the middle of a segment at which it may be split, or 0."""
    for turn in range(hi - lo):
        at = (lo + hi) // 2 + (turn + 1) // 2 * (1 if turn % 2 else -1)
        if lo < at < hi and may_split(rules, lo, at, hi):
            return at
    return 0


@allocating
def _with_longest_split(cuts: Ints, rules: Rules, most: int) -> Ints:
    """Split up to `most` of the longer segments among those that have room."""
    middles, marks, longest = np.empty(len(cuts) - 1, np.int64), no_marks(rules.n), 0
    for k in range(len(middles)):
        middles[k] = _middle(rules, cuts[k], cuts[k + 1])
        longest = max(longest, cuts[k + 1] - cuts[k] if middles[k] else 0)
    mark(marks, rules.n)
    for k in range(len(middles)):
        mark(marks, cuts[k])
        if most and middles[k] and 2 * (cuts[k + 1] - cuts[k]) > longest:
            mark(marks, middles[k])
            most -= 1
    return marked(marks)


@allocating
def _packed(rules: Rules, wanted: int) -> Ints:
    """Up to `wanted` changes, each as early as it can be."""
    marks, last, stretch_end = no_marks(rules.n), 0, 0
    for at in range(rules.n + 1):
        while stretch_end < at or not is_pause(rules, stretch_end):
            stretch_end += 1
        fits = is_long_enough(rules, last, at) and not is_tied(rules, at)
        if at == stretch_end or (wanted and fits and is_long_enough(rules, at, stretch_end)):
            wanted -= at != stretch_end
            mark(marks, at)
            last = at
    return marked(marks)


@allocating
def _strongest(model: Model, atoms: Partition, rules: Rules, wanted: int, penalty: float) -> Ints:
    parts = fit_segments(model, _at_least(model, atoms, rules, wanted, penalty))
    while _changes(parts.cuts, rules) > wanted:
        excess = _changes(parts.cuts, rules) - wanted
        parts = _without_weakest(model, parts, rules, (excess + 1) // 2)
    # Boundaries that no candidate suggests start anywhere, and are moved afterwards.
    cuts = parts.cuts
    while _changes(cuts, rules) < wanted:
        missing = wanted - _changes(cuts, rules)
        before, cuts = len(cuts), _with_longest_split(cuts, rules, missing)
        if len(cuts) == before:
            return _packed(rules, wanted)
    return cuts


@allocating
def exactly(
    model: Model,
    atoms: Partition,
    rules: Rules,
    least_count: int,
    wanted: int | None,
    penalty: float,
    space: Floats,
) -> tuple[Ints, Rules]:
    """The `wanted` strongest changes, or as many as fit, and the rules that they keep.

    Pauses come on top. The least size falls to `least_count` if the changes need the room.
    """
    if wanted is None:  # lets numba skip this module where it is not needed
        return atoms.cuts, rules
    cuts = _strongest(model, atoms, rules, wanted, penalty)
    if _changes(cuts, rules) < wanted and least_count < rules.min_count:
        rules = Rules(rules.n, rules.clock, least_count, rules.min_span, rules.max_gap)
        cuts = _strongest(model, atoms, rules, wanted, penalty)
    parts = fit_segments(model, cuts)
    for _ in range(SWEEPS):
        sharpen(model, parts, rules, rules.n, joins(model)[1], False, space)
        refit(model, parts)
    return parts.cuts, rules
