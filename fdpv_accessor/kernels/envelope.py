"""Exact least squares for the mean, in about linear time.

The cost of the best partition so far, as a function of the last segment's mean, is the lower
envelope of a few parabolas. A start whose parabola leaves the envelope never returns.
"""

import math

import numpy as np

from .jit import Floats, Ints, inlined, plain
from .models import Mean
from .models.interface import merge, summarise
from .moments import Moments
from .rules import Rules, is_long_enough, is_tied

# Columns of a piece of the lower envelope: for means up to UPPER, the best last segment starts
# at START and costs LEAST + COUNT * (mean - CENTRE)².
UPPER, START, COUNT, CENTRE, LEAST = range(5)


@inlined
def _put(
    pieces: Floats, i: int, upper: float, start: float, count: float, centre: float, least: float
) -> None:
    pieces[i, UPPER], pieces[i, START], pieces[i, COUNT] = upper, start, count
    pieces[i, CENTRE], pieces[i, LEAST] = centre, least


@inlined
def _advance(
    old: Floats, size: int, new: Floats, at: int, level: float, value: float
) -> tuple[int, float, float]:
    """Let a segment start at `at` for the cost `level`, then add `value` to every piece.

    Returns the number of pieces, and the least cost among them with its start.
    """
    count, lower, fresh = 0, -np.inf, False
    cheapest, its_start = level, float(at)
    for i in range(size):
        upper, n, centre, least = old[i, UPPER], old[i, COUNT], old[i, CENTRE], old[i, LEAST]
        room, lo, hi = level - least, lower, upper
        if max((lo - centre) ** 2, (hi - centre) ** 2) * n > room:
            radius = math.sqrt(max(room, 0.0) / n)
            lo, hi = max(lo, centre - radius), min(hi, centre + radius)
        if lo <= hi and room > 0:
            if fresh or lo > lower:
                _put(new, count, lo, at, 1.0, value, level)
                count += 1
            step = value - centre
            shift = step / (n + 1)
            least += step * shift * n
            _put(new, count, hi, old[i, START], n + 1, centre + shift, least)
            if least <= cheapest:
                cheapest, its_start = least, old[i, START]
            count, fresh = count + 1, hi < upper
        else:
            fresh = True
        lower = upper
    if fresh or size == 0:
        _put(new, count, np.inf, at, 1.0, value, level)
        count += 1
    return count, cheapest, its_start


@plain
def sweep(
    model: Mean,
    rules: Rules,
    price: float,
    opening: Floats,
    best: Floats,
    previous: Ints,
    stop: Ints,
    old: Floats,
    new: Floats,
) -> bool:
    """Functional pruning (Maidstone et al. 2017). False if the pieces need more room."""
    # The envelope trails by the least size of a segment; `tail` sums up the samples in between.
    size, entered, refreshed = 0, 0, 0
    tail = Moments(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for j in range(1, rules.n + 1):
        if stop[0]:
            break
        least, start, first = np.inf, 0.0, entered
        while entered < j and is_long_enough(rules, entered, j):
            if 2 * size + 1 > len(new):
                return False
            level = np.inf if is_tied(rules, entered) else opening[entered]
            if size or level < np.inf:
                size, least, start = _advance(old, size, new, entered, level, model.y[entered])
                old, new = new, old
            entered += 1
        if entered < j:
            if entered >= refreshed:
                tail, refreshed = summarise(model, entered, j), j
            else:
                tail = merge(model, tail, Moments(1.0, model.y[j - 1], 0.0, 0.0, 0.0, 0.0))
                for i in range(first, entered):
                    tail = merge(model, tail, Moments(-1.0, model.y[i], 0.0, 0.0, 0.0, 0.0))
            least = np.inf
            for i in range(size):
                piece = Moments(old[i, COUNT], old[i, CENTRE], old[i, LEAST], 0.0, 0.0, 0.0)
                total = merge(model, piece, tail).rss
                if total < least:
                    least, start = total, old[i, START]
        best[j], previous[j] = least + price, int(start)
    return True
