"""An exact short cut through a stretch in which no new segment starts.

While the best last segment starts before the stretch, the cost of starting one at sample s is
concave in s and the running sum up to s. So only corners of the convex hull of the running sums
can ever be best, and about nine samples in ten need never enter the envelope. Every loop here
runs along the samples, which the processor does several at a time.
"""

import numpy as np

from .jit import Floats, Ints, helper

# At a large power of two, the rows of the working space would contend for the same cache lines.
TILE = 96
# A sample is ruled out as a corner by its neighbours up to this far away.
LOOK = 17
# Columns of a piece of the envelope: for means up to UPPER, the best last segment starts at
# START and costs LEAST + COUNT * (mean - CENTRE)².
UPPER, START, COUNT, CENTRE, LEAST = range(5)
# Rows of the working space.
SUM, REST, ORIGIN, LEFT_LOW, LEFT_HIGH, RIGHT_LOW, RIGHT_HIGH, INVERSE = range(8)


def tile_room() -> tuple[Floats, Ints]:
    tile = np.zeros((INVERSE + 1, TILE + 1))
    tile[INVERSE, 1:] = 1 / np.arange(1, TILE + 1)
    return tile, np.empty(TILE + 1, np.int64)


@helper
def _extend(pieces: Floats, origin: float, tile: Floats) -> None:
    """The least cost at each sample over the old pieces, less the squares about `origin`."""
    sums, rest, start = tile[SUM], tile[REST], tile[ORIGIN]
    for k in range(len(pieces)):
        n, shift, its_start = pieces[k, COUNT], pieces[k, CENTRE] - origin, pieces[k, START]
        least = pieces[k, LEAST]
        for i in range(len(sums)):
            total = sums[i]
            cost = least + (n * shift * (shift * i - 2 * total) - total * total) / (n + i)
            better = (k == 0) | (cost < rest[i])
            start[i] = its_start if better else start[i]
            rest[i] = cost if better else rest[i]


@helper
def _wins_within(tile: Floats, length: int, penalty: float) -> int:
    """How many new segments of this length would beat the old pieces."""
    sums, rest, later_sums, later_rest = (
        tile[SUM],
        tile[REST],
        tile[SUM, length:],
        tile[REST, length:],
    )
    wins, weight = 0, 1 / length
    for i in range(len(later_sums)):
        total = later_sums[i] - sums[i]
        wins += rest[i] + penalty - total * total * weight < later_rest[i]
    return wins


@helper
def _wins_from(tile: Floats, at: int, penalty: float) -> int:
    """How often a new segment from this sample would beat the old pieces."""
    sums, rest, weights = tile[SUM, at + 1 :], tile[REST, at + 1 :], tile[INVERSE, 1:]
    wins, before, opening = 0, tile[SUM, at], tile[REST, at] + penalty
    for i in range(len(sums)):
        total = sums[i] - before
        wins += opening - total * total * weights[i] < rest[i]
    return wins


@helper
def _widen(sums: Floats, length: int, low: Floats, high: Floats) -> None:
    """Let the ranges from `low` to `high` take in the mean of each run of `length` samples."""
    later, weight = sums[length:], 1 / length
    for i in range(len(later)):
        mean = (later[i] - sums[i]) * weight
        low[i] = mean if mean < low[i] else low[i]
        high[i] = mean if mean > high[i] else high[i]


@helper
def cross_quietly(
    y: Floats,
    first: int,
    pieces: Floats,
    penalty: float,
    best: Floats,
    previous: Ints,
    tile: Floats,
    starts: Ints,
) -> int:
    """Fill in `best` and `previous` for the TILE samples from `first`, if no segment starts there.

    Returns how many `starts` may matter later (the end of the tile follows them), or 0 if a
    segment may start in the tile.
    """
    y, origin, sums = y[first : first + TILE], y[first], tile[SUM]
    sums[0] = total = 0.0
    for i in range(TILE):
        total += y[i] - origin
        sums[i + 1] = total
    _extend(pieces, origin, tile)
    for length in range(1, LOOK + 1):
        if _wins_within(tile, length, penalty):
            return 0

    for i in range(TILE + 1):
        tile[LEFT_LOW, i] = tile[RIGHT_LOW, i] = 1e300
        tile[LEFT_HIGH, i] = tile[RIGHT_HIGH, i] = -1e300
    length = 1
    while length <= LOOK:
        _widen(sums, length, tile[RIGHT_LOW], tile[RIGHT_HIGH])
        _widen(sums, length, tile[LEFT_LOW, length:], tile[LEFT_HIGH, length:])
        length += 1 + length // 2
    kept = 0
    for i in range(TILE):
        starts[kept] = first + i
        rises, falls = (
            tile[LEFT_HIGH, i] < tile[RIGHT_LOW, i],
            tile[LEFT_LOW, i] > tile[RIGHT_HIGH, i],
        )
        kept += rises | falls
    starts[kept] = first + TILE
    for k in range(kept):
        if _wins_from(tile, starts[k] - first, penalty):
            return 0

    squares, costs, origins = 0.0, best[first + 1 :], previous[first + 1 :]
    for i in range(TILE):
        squares += (y[i] - origin) * (y[i] - origin)
        costs[i], origins[i] = tile[REST, i + 1] + squares + penalty, int(tile[ORIGIN, i + 1])
    return kept
