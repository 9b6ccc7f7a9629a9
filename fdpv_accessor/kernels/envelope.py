"""Exact least squares for the mean, in about linear time (Maidstone et al. 2017).

The cost of the best partition so far, as a function of the last segment's mean, is the lower
envelope of a few parabolas. A start whose parabola leaves the envelope never returns.
"""

import math

import numpy as np

from .jit import Floats, Ints, helper, kernel
from .quiet import CENTRE, COUNT, LEAST, START, TILE, UPPER, cross_quietly
from .room import is_cheaper, is_long_enough


@helper
def _run(y: Floats, lo: int, hi: int) -> tuple[float, float, float]:
    """The count, mean and RSS of some samples."""
    total, squares = 0.0, 0.0
    for i in range(lo + 1, hi):
        total, squares = total + (y[i] - y[lo]), squares + (y[i] - y[lo]) ** 2
    return float(hi - lo), y[lo] + total / (hi - lo), squares - total * total / (hi - lo)


@helper
def _put(
    pieces: Floats, i: int, upper: float, start: float, n: float, mean: float, least: float
) -> None:
    pieces[i, UPPER], pieces[i, START], pieces[i, COUNT] = upper, start, n
    pieces[i, CENTRE], pieces[i, LEAST] = mean, least


@helper
def _advance(
    pieces: Floats, old: int, size: int, at: int, level: float, n: float, mean: float, rss: float
) -> int:
    """Let a segment start at `at` for the cost `level`, then add a run of samples to every piece.

    The pieces are the `size` rows from `old` on, and the new ones go to the table's other half.
    """
    first = len(pieces) // 2 - old
    count, lower, uncovered = first, -np.inf, size == 0
    for i in range(old, old + size):
        own, centre, least, upper = (
            pieces[i, COUNT],
            pieces[i, CENTRE],
            pieces[i, LEAST],
            pieces[i, UPPER],
        )
        radius = math.sqrt(max(level - least, 0.0) / own)
        lo, hi = max(lower, centre - radius), min(upper, centre + radius)
        survives = (lo <= hi) & (level > least)
        # Both are written, and kept only if the count moves on: branches here would mispredict.
        _put(pieces, count, lo, float(at), n, mean, level + rss)
        count += survives & (uncovered | (lo > lower))
        shift = (mean - centre) * n / (own + n)
        _put(
            pieces,
            count,
            hi,
            pieces[i, START],
            own + n,
            centre + shift,
            least + rss + own * shift * (mean - centre),
        )
        count += survives
        lower, uncovered = upper, (not survives) | (hi < upper)
    _put(pieces, count, np.inf, float(at), n, mean, level + rss)
    return count - first + (uncovered & (level < np.inf))


@kernel
def solve_means(
    y: Floats,
    clock: Floats,
    least_size: int,
    span: float,
    penalty: float,
    opening: Floats,
    best: Floats,
    previous: Ints,
    pieces: Floats,
    tile: Floats,
    starts: Ints,
    stop: Ints,
) -> int:
    """Fill best[j] = min over i of opening[i] + RSS(i, j) + penalty, and previous[j] with the i.

    With a penalty, `opening` is `best` itself. Returns how many pieces were handled, or -1 if they
    need more room.
    """
    n, half = len(y), len(pieces) // 2
    # The envelope trails by the least size of a segment; the tail is the samples in between.
    j, entered, refreshed, old, size, work = 0, 0, 0, 0, 0, 0
    tail, tail_mean, tail_rss = 0.0, 0.0, 0.0
    may_skip = penalty > 0 and least_size == 1 and len(clock) == 0
    while j < n and not stop[0]:
        kept = 0
        if may_skip and j % TILE == 0 and 0 < j <= n - TILE:
            kept = cross_quietly(
                y, j, pieces[old : old + size], penalty, best, previous, tile, starts
            )
        j, first, k = j + (TILE if kept else 1), entered, 0
        while k < kept or (entered < j and is_long_enough(clock, n, least_size, span, entered, j)):
            if 2 * size + 2 > half:
                return -1
            at, entered = (starts[k], starts[k + 1]) if kept else (entered, entered + 1)
            tied = len(clock) > 0 and at > 0 and clock[at] == clock[at - 1]
            count, mean, rss = _run(y, at, entered)
            size = _advance(
                pieces, old, size, at, np.inf if tied else opening[at], count, mean, rss
            )
            old, k, work = half - old, k + 1, work + size
        if kept:
            entered = j
            continue

        if entered == j:
            tail, tail_rss = 0.0, 0.0
        elif entered >= refreshed:  # subtracting for longer would let rounding build up
            (tail, tail_mean, tail_rss), refreshed = _run(y, entered, j), j
        else:
            for i in range(first - 1, entered):
                sign, step = (1.0, y[j - 1] - tail_mean) if i < first else (-1.0, y[i] - tail_mean)
                tail_rss += sign * tail * step * step / (tail + sign)
                tail, tail_mean = tail + sign, tail_mean + sign * step / (tail + sign)
        cheapest, previous[j] = np.inf, 0
        for i in range(old, old + size):
            own = pieces[i, COUNT]
            total = (
                pieces[i, LEAST]
                + tail_rss
                + own * tail / (own + tail) * (tail_mean - pieces[i, CENTRE]) ** 2
            )
            if is_cheaper(total, cheapest):
                cheapest, previous[j] = total, int(pieces[i, START])
        best[j] = cheapest + penalty
    return work
