"""Exact least squares for the mean, in about linear time (Maidstone et al. 2017).

The cost of the best partition so far, as a function of the last segment's mean, is the lower
envelope of a few parabolas. A start whose parabola leaves the envelope never returns.
"""

import math
from typing import NamedTuple

import numpy as np

from .extremes import is_cheaper
from .jit import Floats, Ints, inlined, plain
from .models import Mean
from .models.interface import merge, summarise
from .moments import Moments
from .quiet import CENTRE, COUNT, LEAST, START, TILE, UPPER, cross_quietly, tile_room
from .rules import Rules, is_long_enough, is_tied


class Envelope(NamedTuple):
    pieces: Floats
    spare: Floats  # where the next pieces are written
    size: int


@inlined
def _level(n: float, mean: float, rss: float) -> Moments:
    return Moments(n, mean, rss, 0.0, 0.0, 0.0)


@inlined
def _piece(envelope: Envelope, i: int) -> Moments:
    return _level(envelope.pieces[i, COUNT], envelope.pieces[i, CENTRE], envelope.pieces[i, LEAST])


@inlined
def _put(pieces: Floats, i: int, upper: float, start: float, fit: Moments) -> None:
    pieces[i, UPPER], pieces[i, START], pieces[i, COUNT] = upper, start, fit.n
    pieces[i, CENTRE], pieces[i, LEAST] = fit.mean, fit.rss


@inlined
def _advance(model: Mean, old: Envelope, at: int, level: float, samples: Moments) -> Envelope:
    """Let a segment start at `at` for the cost `level`, then add `samples` to every piece."""
    newest = _level(samples.n, samples.mean, level + samples.rss)
    count, lower, uncovered = 0, -np.inf, old.size == 0
    for i in range(old.size):
        fit, upper = _piece(old, i), old.pieces[i, UPPER]
        radius = math.sqrt(max(level - fit.rss, 0.0) / fit.n)
        lo, hi = max(lower, fit.mean - radius), min(upper, fit.mean + radius)
        survives = (lo <= hi) & (level > fit.rss)
        # Both are written, and kept only if the count moves on: branches here would mispredict.
        _put(old.spare, count, lo, at, newest)
        count += survives & (uncovered | (lo > lower))
        _put(old.spare, count, hi, old.pieces[i, START], merge(model, fit, samples))
        count += survives
        lower, uncovered = upper, (not survives) | (hi < upper)
    _put(old.spare, count, np.inf, at, newest)
    return Envelope(old.spare, old.pieces, count + (uncovered & (level < np.inf)))


@inlined
def _cheapest(model: Mean, envelope: Envelope, tail: Moments) -> tuple[float, int]:
    """The least cost with the samples of `tail` added, and the start that has it."""
    least, start = np.inf, 0.0
    for i in range(envelope.size):
        fit = _piece(envelope, i)
        total = merge(model, fit, tail).rss if tail.n else fit.rss
        if is_cheaper(total, least):
            least, start = total, envelope.pieces[i, START]
    return least, int(start)


@plain
def _sweep(
    model: Mean,
    rules: Rules,
    price: float,
    opening: Floats,
    best: Floats,
    previous: Ints,
    stop: Ints,
    envelope: Envelope,
    tile: Floats,
    starts: Ints,
) -> bool:
    """False if the pieces need more room."""
    # The envelope trails by the least size of a segment; `tail` sums up the samples in between.
    j, entered, refreshed, tail = 0, 0, 0, _level(0.0, 0.0, 0.0)
    may_skip = opening is best and rules.min_count == 1 and len(rules.clock) == 0
    while j < rules.n and not stop[0]:
        kept = 0
        if may_skip and j % TILE == 0 and 0 < j <= rules.n - TILE:
            fits = envelope.pieces[: envelope.size]
            kept = cross_quietly(model.y, j, fits, price, best, previous, tile, starts)
        for k in range(kept):
            if 2 * envelope.size + 2 > len(envelope.spare):
                return False
            samples = summarise(model, starts[k], starts[k + 1])
            envelope = _advance(model, envelope, starts[k], best[starts[k]], samples)
        if kept:
            j = entered = j + TILE
            continue

        j, first = j + 1, entered
        while entered < j and is_long_enough(rules, entered, j):
            if 2 * envelope.size + 2 > len(envelope.spare):
                return False
            level = np.inf if is_tied(rules, entered) else opening[entered]
            envelope = _advance(model, envelope, entered, level, _level(1.0, model.y[entered], 0.0))
            entered += 1
        if entered == j:
            tail = _level(0.0, 0.0, 0.0)
        elif entered >= refreshed:  # subtracting for longer would let rounding build up
            tail, refreshed = summarise(model, entered, j), j
        else:
            tail = merge(model, tail, _level(1.0, model.y[j - 1], 0.0))
            for i in range(first, entered):
                tail = merge(model, tail, _level(-1.0, model.y[i], 0.0))
        least, previous[j] = _cheapest(model, envelope, tail)
        best[j] = least + price
    return True


def solve_means(
    model: Mean,
    rules: Rules,
    price: float,
    opening: Floats,
    best: Floats,
    previous: Ints,
    stop: Ints,
) -> None:
    """Fill best[j] = min over i of opening[i] + cost(i, j) + price, and previous[j] with the i."""
    room, (tile, starts) = 256, tile_room()
    while True:
        envelope = Envelope(np.empty((room, 5)), np.empty((room, 5)), 0)
        if _sweep(model, rules, price, opening, best, previous, stop, envelope, tile, starts):
            return
        room *= 16
