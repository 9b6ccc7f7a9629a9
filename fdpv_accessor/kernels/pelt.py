"""The exact minimum over all partitions, for any segment's regression (Killick et al. 2012).

Splitting a segment never raises its cost. So a start's cost up to the last whole block, plus that
of the samples since, bounds its true cost from below. Most starts need one merge a block.
"""

import math

import numpy as np

from .jit import Floats, Ints, helper, kernel
from .moments import COUNT, LOCAL_VARIANCE, MEANS, copy_row, merge, summarise
from .room import is_cheaper, is_long_enough

BLOCK = 32
RSS = LOCAL_VARIANCE  # the column is free here
SAMPLE, RECENT, SPARE, FIRST_START = range(4)
FLOOR, CENTRED = range(2)


@helper
def _extend(m: Floats, a: int, b: int, q: int | None, c: int | None, rule: Floats) -> float:
    """Pool two rows into the spare one, and return its cost."""
    m[SPARE, RSS] = merge(m, a, b, SPARE, q, c) + m[a, RSS] + m[b, RSS]
    return _cost(m, SPARE, rule)


@helper
def _cost(m: Floats, row: int, rule: Floats) -> float:
    if rule[FLOOR] == 0:
        return m[row, RSS]
    return m[row, COUNT] * math.log(
        m[row, RSS] / m[row, COUNT] + rule[CENTRED] * m[row, MEANS] ** 2 + rule[FLOOR]
    )


@kernel
def solve_any(
    z: Floats,
    x: Floats,
    w: Floats | None,
    q: int | None,
    c: int | None,
    clock: Floats,
    least_size: int,
    span: float,
    penalty: float,
    rule: Floats,
    opening: Floats,
    best: Floats,
    previous: Ints,
    m: Floats,
    starts: Ints,
    totals: Floats,
    stop: Ints,
) -> int:
    """Fill best[j] = min over i of opening[i] + cost(i, j) + penalty, and previous[j] with the i.

    The cost is the RSS if rule[FLOOR] is 0, and else n log(RSS / n + rule[CENTRED] mean² +
    rule[FLOOR]). `starts[0]` holds the starts in play, and `starts[1]` the one that has overtaken
    each for good. Returns 0, or -1 if they need more room.
    """
    n = z.shape[1]
    # Rows from FIRST_START up to `old` end at the last whole block, and the rest at the present.
    old, count, winner = FIRST_START, FIRST_START, -1
    for j in range(1, n + 1):
        summarise(z, x, w, j - 1, j, m, SAMPLE, c)
        for i in range(old, count):
            totals[i] = opening[starts[0, i]] + _extend(m, i, SAMPLE, q, c, rule)
            copy_row(m, SPARE, i)
        if (j - 1) % BLOCK:
            recent = _extend(m, RECENT, SAMPLE, q, c, rule)
            copy_row(m, SPARE, RECENT)
        else:
            recent = _cost(m, SAMPLE, rule)
            copy_row(m, SAMPLE, RECENT)
        if opening[j - 1] < np.inf and not (len(clock) and j > 1 and clock[j - 1] == clock[j - 2]):
            if count == len(m) - 1 or stop[0]:
                return -1
            copy_row(m, SAMPLE, count)
            starts[0, count], starts[1, count] = j - 1, n + 1
            totals[count], count = opening[j - 1] + _cost(m, SAMPLE, rule), count + 1

        bound = np.inf
        if FIRST_START <= winner < old:
            bound = opening[starts[0, winner]] + _extend(m, winner, RECENT, q, c, rule)
            bound += 1e-9 * abs(bound) + 1e-300
        cheapest, winner, limit = np.inf, -1, bound - recent
        for i in range(FIRST_START, count):
            if (totals[i] <= limit or i >= old) and is_long_enough(
                clock, n, least_size, span, starts[0, i], j
            ):
                total = (
                    totals[i]
                    if i >= old
                    else opening[starts[0, i]] + _extend(m, i, RECENT, q, c, rule)
                )
                if is_cheaper(total, cheapest):
                    cheapest, winner = total, i
        best[j], previous[j] = cheapest + penalty, starts[0, winner] if winner >= 0 else 0

        if j % BLOCK == 0:
            kept, usable = FIRST_START, j < n and not (len(clock) and clock[j] == clock[j - 1])
            for i in range(FIRST_START, count):
                start, rival, total = starts[0, i], starts[1, i], totals[i]
                if rival < j and is_long_enough(clock, n, least_size, span, rival, j):
                    winner = -1 if winner == i else winner
                    continue
                if i < old:
                    total = opening[start] + _extend(m, i, RECENT, q, c, rule)
                copy_row(m, SPARE if i < old else i, kept)
                if rival > n and usable and is_cheaper(opening[j], total):
                    rival = j
                starts[0, kept], starts[1, kept], totals[kept] = start, rival, total
                winner, kept = kept if winner == i else winner, kept + 1
            old = count = kept
    return 0
