"""Step 1 of the search: the peaks of the filtered derivative, at one or at every scale.

A window of A samples is two blocks of A / 2, and the derivative is taken at each block
boundary. Doubling the block halves the work, so all scales together cost O(n).
"""

import math

import numpy as np

from .jit import Floats, Ints, allocating, plain, vectorised
from .marks import WORD, mark, marked, no_marks, trailing_zeros
from .models.interface import Model, coarsen, derivatives, joins, traits
from .profile import Profile, variance_at, variance_over
from .rules import Rules, is_pause, untied

# The threshold on the squared derivative is loose, because Step 2 decides. A change that it
# would accept leaves a peak of about log(n / A) at some scale: the threshold is PEAK_SHARE of
# that, and more for the smallest blocks, which only very sharp changes need.
PEAK_SHARE, SMALL_BLOCK_SHARE, LEAST_PEAK = 0.6, 0.8, 2.5
# Coarser scales may put a sharp change this many of the finest blocks from its place.
GRID_ERROR = 4
# Up to this block size, the threshold follows the size of the derivative one scale down.
# Correlated noise would otherwise make a candidate of every few samples.
ADAPTIVE_BLOCK = 16
# With more blocks than this they would cost too much, and its growth is extrapolated as well.
FEW_BLOCKS = 4096
# That size is read from the share of values under the median that was expected, which changes
# hardly move. It is at most GROWTH_LIMIT times what was expected.
MEDIAN_SQUARE, GROWTH_LIMIT = 0.455, 8.0
# Neighbours that are equal but for rounding are both peaks, or the units would decide.
LEEWAY = 1.00001
TILE = 256
# An end of a tile sets its threshold if it is this many times quieter than the tile's average.
QUIET_END = 1.5


@vectorised
def _count_outside(values: Floats, low: float, high: float) -> tuple[int, int]:
    """How many squares lie under `low`, and how many over `high`."""
    under, over = 0, 0
    for i in range(len(values)):
        under += values[i] * values[i] < low
        over += values[i] * values[i] > high
    return under, over


@vectorised
def _peak_bits(values: Floats, height: float, every: bool, jumps: bool) -> int:
    """A bit for each inner value whose square passes `height` and that is a peak or a trough.

    With `jumps`, also for each that lies between a peak and a trough, as a jump between lines does.
    """
    bits = 0
    for i in range(len(values) - 2):
        before, value, after = values[i], values[i + 1], values[i + 2]
        square = value * value * LEEWAY
        peak = (square >= value * before) & (square >= value * after)
        bits |= int((square > height) & (peak | every) | jumps & (-before * after > height)) << i
    return bits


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
    small, jumps = 0, joins(blocks)[0]
    for lo in range(2, last + 1, TILE):
        hi = min(lo + TILE, last + 1)
        first, stop = max(lo - 1, 2), min(hi + 1, last + 1)
        buffer[0] = buffer[hi - lo + 1] = 0.0
        derivatives(blocks, first, buffer[first - lo + 1 : stop - lo + 1])
        unit = variance_over(profile, lo * size, hi * size)
        # A tile can hold both quiet and noisy stretches.
        quiet = min(variance_at(profile, lo * size), variance_at(profile, hi * size))
        unit = min(unit, QUIET_END * quiet) / size
        height, median = threshold * inflation * unit, MEDIAN_SQUARE * inflation * unit
        under, over = _count_outside(buffer[1 : hi - lo + 1], median, height)
        small += under
        if not over and not (jumps and max(buffer[0] ** 2, buffer[hi - lo + 1] ** 2) > height):
            continue
        # No branch on the data: under noise each one would be mispredicted.
        for word in range(0, hi - lo, WORD):
            peaks = _peak_bits(buffer[word : min(word + WORD, hi - lo) + 2], height, every, jumps)
            while peaks:
                mark(marks, untied(rules, (lo + word + trailing_zeros(peaks)) * size))
                peaks &= peaks - 1
    # The Gaussian density is nearly flat there, so the share falls as one over the spread.
    return inflation * min((0.5 * (last - 1) / max(small, 1)) ** 2, GROWTH_LIMIT)


@plain
def _mark_ends(windows: Ints, rules: Rules, marks: Ints) -> None:
    """Mark the pauses and the ends; and where no window fits, places at doubling distances."""
    if rules.max_gap < np.inf:
        for at in range(rules.n):
            if is_pause(rules, at):
                mark(marks, at)
    farthest, distance = 1, 0
    for k in range(len(windows)):
        farthest = max(farthest, 2 * windows[k])
    while distance <= min(farthest, rules.n // 2):
        mark(marks, untied(rules, distance))
        mark(marks, untied(rules, rules.n - distance))
        distance = max(2 * distance, 1)


@plain
def _next_inflation(measured: float, before: float, size: int, blocks: int) -> float:
    extrapolated = size < ADAPTIVE_BLOCK and blocks > FEW_BLOCKS
    return measured * max(measured / before, 1.0) if extrapolated else measured


@allocating
def find_candidates(
    model: Model, profile: Profile, windows: Ints, rules: Rules, space: Floats
) -> Ints:
    """The ends, the pauses and every place where a change may lie. No `windows`: every scale."""
    marks, buffer, finest = no_marks(rules.n), np.empty(TILE + 2), traits(model).finest_block
    _mark_ends(windows, rules, marks)
    coarsest = 0 if len(windows) else rules.n
    for k in range(len(windows)):
        size = max(min(windows[k], rules.n // 2) // 2, finest)
        if size > 1:
            blocks = coarsen(model, size, space)
            _mark_peaks(blocks, size, profile, 1.0, size > ADAPTIVE_BLOCK, rules, marks, buffer)
        # Where only peaks are marked, it takes the finer scales to place a sharp change.
        if size <= ADAPTIVE_BLOCK:
            coarsest = max(coarsest, size // 2, 1)

    # Successive scales alternate between two parts of the space.
    spare, other = space, space[rules.n // 2 * traits(model).parameters :]
    blocks, size, inflation, before = model, 1, 1.0, 1.0
    while len(blocks.y) >= 4 and size <= coarsest:
        if size >= finest:
            measured = max(
                _mark_peaks(blocks, size, profile, inflation, False, rules, marks, buffer), 1.0
            )
            if size <= ADAPTIVE_BLOCK:
                inflation, before = _next_inflation(measured, before, size, len(blocks.y)), measured
        blocks, size, spare, other = coarsen(blocks, 2, spare), 2 * size, other, spare
    return marked(marks)


@plain
def grid_spacing(model: Model, windows: Ints) -> int:
    """How far from a sharp change its candidate may lie."""
    spacing = GRID_ERROR * traits(model).finest_block
    for k in range(len(windows)):
        spacing = max(spacing, windows[k] // 2)
    return spacing
