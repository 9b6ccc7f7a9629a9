"""Choosing a given number of changes."""

import numpy as np

from .jit import Floats, Ints, allocating, plain
from .locate import sharpen
from .models.interface import Model, gain, joins, merge, traits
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
def _drop_weakest(model: Model, parts: Partition, count: int, rules: Rules) -> None:
    weakest, least = 0, np.inf
    for k in range(1, count):
        if not is_pause(rules, parts.cuts[k]):
            saved = gain(
                model, load(parts.fits, k - 1), load(parts.fits, k), parts.cuts[k], joins(model)[1]
            )
            if weakest == 0 or saved < least:
                weakest, least = k, saved
    fits = parts.fits
    store(fits, weakest - 1, merge(model, load(fits, weakest - 1), load(fits, weakest)))
    for k in range(weakest, count):
        parts.cuts[k] = parts.cuts[k + 1]
        if k + 1 < count:
            store(fits, k, load(fits, k + 1))


@plain
def _split_longest(cuts: Ints, count: int, rules: Rules) -> bool:
    """Add a boundary near the middle of the longest segment that has room for one."""
    index, place, longest = 0, 0, 0
    for k in range(count):
        lo, hi = cuts[k], cuts[k + 1]
        for turn in range(hi - lo if hi - lo > longest else 0):
            at = (lo + hi) // 2 + (turn + 1) // 2 * (1 if turn % 2 else -1)
            if lo < at < hi and may_split(rules, lo, at, hi):
                index, place, longest = k + 1, at, hi - lo
                break
    if longest:
        for k in range(count, index - 1, -1):
            cuts[k + 1] = cuts[k]
        cuts[index] = place
    return longest > 0


@plain
def _pack(cuts: Ints, rules: Rules, wanted: int) -> int:
    """Up to `wanted` changes, each as early as it can be; returns the number of segments."""
    count, stretch_end = 0, 0
    for at in range(1, rules.n + 1):
        while stretch_end < at or not is_pause(rules, stretch_end):
            stretch_end += 1
        fits = is_long_enough(rules, cuts[count], at) and not is_tied(rules, at)
        if at == stretch_end or (wanted and fits and is_long_enough(rules, at, stretch_end)):
            wanted -= at != stretch_end
            count += 1
            cuts[count] = at
    return count


@allocating
def _strongest(model: Model, atoms: Partition, rules: Rules, wanted: int, penalty: float) -> Ints:
    parts = fit_segments(model, _at_least(model, atoms, rules, wanted, penalty))
    count, missing = len(parts.fits), wanted - _changes(parts.cuts, rules)
    for _ in range(-missing):
        _drop_weakest(model, parts, count, rules)
        count -= 1
    cuts = np.empty(min(count + max(missing, 0), rules.n) + 1, np.int64)
    for k in range(count + 1):
        cuts[k] = parts.cuts[k]
    # Boundaries that no candidate suggests start anywhere, and are moved afterwards.
    for _ in range(missing):
        if not _split_longest(cuts, count, rules):
            return cuts[: _pack(cuts, rules, wanted) + 1]
        count += 1
    return cuts[: count + 1]


@allocating
def exactly(
    model: Model,
    atoms: Partition,
    rules: Rules,
    min_count: int,
    wanted: int | None,
    penalty: float,
    space: Floats,
) -> tuple[Ints, Rules]:
    """The `wanted` strongest changes, or as many as fit, and the rules that they keep.

    Pauses come on top. The least size falls to `min_count` if the changes need the room.
    """
    if wanted is None:  # lets numba skip this module where it is not needed
        return atoms.cuts, rules
    if (wanted + 1) * rules.min_count > rules.n:
        least = max(traits(model).least_size, min_count)
        rules = Rules(rules.n, rules.clock, least, rules.min_span, rules.max_gap)
    parts = fit_segments(model, _strongest(model, atoms, rules, wanted, penalty))
    for _ in range(SWEEPS):
        sharpen(model, parts, rules, rules.n, joins(model)[1], space)
        refit(model, parts)
    return parts.cuts, rules
