"""Step 1 of the search: the peaks of the filtered derivative, at one or at every scale.

A window of A samples is two blocks of A / 2, and the derivative is taken at each block
boundary. Doubling the block halves the work, so all scales together cost O(n).
"""

import math

import numpy as np

from .jit import Floats, Ints, allocating, plain, vectorised
from .marks import WORD, mark, marked, no_marks, trailing_zeros
from .models.interface import Model, coarsen, derivatives, traits
from .profile import Profile, variance_at, variance_over
from .rules import Rules, is_pause, is_tied

# The threshold on the squared derivative is loose, because Step 2 decides. A change that it
# would accept leaves a peak of about log(n / A) at some scale: the threshold is PEAK_SHARE of
# that, and more for the smallest blocks, which only very sharp changes need.
PEAK_SHARE, SMALL_BLOCK_SHARE, LEAST_PEAK = 0.6, 0.8, 2.5
# Coarser scales may put a sharp change this many of the finest blocks from its place.
GRID_ERROR = 4
# Up to this block size, the threshold follows the size of the derivative one scale down.
# Correlated noise would otherwise make a candidate of every few samples.
ADAPTIVE_BLOCK = 16
# In that size, squares count up to this multiple of the last one, so changes barely raise it.
GROWTH_LIMIT = 6.0
TILE = 256
# An end of a tile sets its threshold if it is this many times quieter than the tile's average.
QUIET_END = 1.5


@vectorised
def _capped_squares(values: Floats, cap: float, height: float) -> tuple[float, int]:
    """The sum of the squares, each cut at `cap`, and how many pass `height`."""
    total, high = 0.0, 0
    for i in range(len(values)):
        square = values[i] * values[i]
        total += square if square < cap else cap
        high += square > height
    return total, high


@vectorised
def _peak_bits(values: Floats, height: float, every: bool) -> int:
    """A bit for each inner value whose square passes `height` and that is a peak or a trough."""
    bits = 0
    for i in range(len(values) - 2):
        value, square = values[i + 1], values[i + 1] * values[i + 1]
        peak = (square >= value * values[i]) & (square >= value * values[i + 2])
        bits |= np.int64((square > height) & (peak | every)) << i
    return bits


@plain
def _propose(marks: Ints, rules: Rules, at: int) -> None:
    while is_tied(rules, at):
        at += 1
    mark(marks, at)


@plain
def _mark_peaks(
    blocks: Model,
    size: int,
    profile: Profile,
    inflation: float,
    every: bool,
    rules: Rules,
    marks: Ints,
    buffer: Floats,
) -> float:
    """Mark the peaks at one scale, or `every` value that is high enough.

    Returns the variance of the derivative there, relative to that under white noise.
    """
    last = len(blocks.y) - 2
    share = 0.0 if every else PEAK_SHARE + SMALL_BLOCK_SHARE / size
    threshold = max(LEAST_PEAK, share * math.log(len(blocks.y) / 2))
    squares = 0.0
    for lo in range(2, last + 1, TILE):
        hi = min(lo + TILE, last + 1)
        first, stop = max(lo - 1, 2), min(hi + 1, last + 1)
        buffer[0] = buffer[hi - lo + 1] = 0.0
        derivatives(blocks, first, buffer[first - lo + 1 : stop - lo + 1])
        unit = variance_over(profile, lo * size, hi * size)
        # A tile can hold both quiet and noisy stretches.
        quiet = min(variance_at(profile, lo * size), variance_at(profile, hi * size))
        unit = min(unit, QUIET_END * quiet) / size
        height, cap = threshold * inflation * unit, GROWTH_LIMIT * inflation * unit
        total, high = _capped_squares(buffer[1 : hi - lo + 1], cap, height)
        squares += total / unit
        if not high:
            continue
        # No branch on the data: under noise each one would be mispredicted.
        for word in range(0, hi - lo, WORD):
            peaks = _peak_bits(buffer[word : min(word + WORD, hi - lo) + 2], height, every)
            while peaks:
                _propose(marks, rules, (lo + word + trailing_zeros(peaks)) * size)
                peaks &= peaks - 1
    return squares / max(last - 1, 1)


@allocating
def find_candidates(
    model: Model, profile: Profile, windows: Ints, rules: Rules, space: Floats
) -> Ints:
    """The ends, the pauses and every place where a change may lie. No `windows`: every scale."""
    n = rules.n
    marks, buffer = no_marks(n), np.empty(TILE + 2)
    for at in range(len(rules.clock) if rules.max_gap < np.inf else 0):
        if is_pause(rules, at):
            mark(marks, at)

    # Where a window does not fit, a few places at doubling distances stand in for it.
    edge = 1
    for k in range(len(windows)):
        edge = max(edge, 2 * windows[k])
    distance = 0
    while distance <= min(edge, n // 2):
        _propose(marks, rules, distance)
        _propose(marks, rules, n - distance)
        distance = max(2 * distance, 1)

    every = len(windows) > 0
    blocks, size, inflation, second, k = model, 1, 1.0, False, 0
    while k < len(windows) if every else len(blocks.y) >= 4:
        if every:
            blocks, size, factor = (
                model,
                1,
                max(min(windows[k], n // 2) // 2, traits(model).finest_block),
            )
        else:
            factor = 2 if k else traits(model).finest_block
        if factor > 1:
            # Successive scales alternate between two parts of the space.
            second = not every and len(blocks.y) < n and not second
            offset = second * (n // 2) * traits(model).parameters
            blocks, size = coarsen(blocks, factor, space[offset:]), size * factor
        measured = _mark_peaks(
            blocks, size, profile, inflation, every and size > ADAPTIVE_BLOCK, rules, marks, buffer
        )
        if not every and size <= ADAPTIVE_BLOCK:
            inflation = max(measured, 1.0)
        k += 1
    return marked(marks)


@plain
def grid_spacing(model: Model, windows: Ints) -> int:
    """How far from a sharp change its candidate may lie."""
    spacing = GRID_ERROR * traits(model).finest_block
    for k in range(len(windows)):
        spacing = max(spacing, windows[k] // 2)
    return spacing
