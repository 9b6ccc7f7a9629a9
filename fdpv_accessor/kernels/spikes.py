"""The spike guard: gross outliers are found and replaced by the median around them."""

import math
from typing import NamedTuple

import numpy as np

from .extremes import extent, from_bits, to_bits
from .jit import Floats, Ints, allocating, inlined, plain, vectorised
from .marks import mark, marked, no_marks

# Samples per estimate of the local noise: enough for 13% precision, few enough to follow it.
BLOCK = 64
# Gaussian noise passes five standard deviations far less than once in 10,000 samples.
# The last digit keeps the limit off the grid of rounded data, where the units would decide.
OUTLIER_SIGMAS = 5.001
# E min(|d1|, |d2|) for two independent differences of unit Gaussian noise.
MEAN_SMALLER_STEP = 0.661
# Spikes close together raise even that. Where there are any, it is cut at this many sigmas.
CLOSE_SPIKES = 2.0
# Neighbouring levels within this factor differ by chance, and are averaged with some caution.
ALIKE, CAUTION = 2.0, 1.1
# A median over 2 * reach + 1 samples removes bursts of up to `reach` spikes. The reach grows
# until a longer burst is this unlikely to arise by chance in the whole series.
LEAST_REACH, MOST_REACH, BURST_RISK = 2, 12, 0.003
# A spike brings on the next with at most this chance. Longer bursts may be real segments.
# Common spikes already widen the reach by chance, and widening it more would eat the signal.
MOST_FOLLOWED, COMMON_RATE = 0.25, 0.02
# This many blocks show any rate of spikes that could widen the reach.
SAMPLED_BLOCKS = 768
# With more equal neighbours than this, the sensor's resolution limits what counts as a spike.
TIED_SHARE = 0.2
# Tied data is noisy, not a clean staircase, once it has this many runs of one or two samples,
# or this many values held for less than HELD_RUN samples.
FLICKERS, HELD_VALUES, HELD_RUN = 4, 30, 8
# Values are rescaled, exactly, to about 2**200: squares then neither overflow nor vanish.
WORKING_EXPONENT = 200
BEYOND_ANY = 2.0 ** (WORKING_EXPONENT + 1)


class Units(NamedTuple):
    """Working values count from `origin`, which costs no value its precision."""

    origin: float
    scale: float  # a power of two


class Guard(NamedTuple):
    """What the guard learnt about a series, in working units."""

    units: Units
    limits: Floats  # per block: how far from its neighbours a sample may lie
    resolution: float  # the sensor's step where ties are common, else 0
    reach: int  # the longest burst that counts as spikes
    outliers: Ints
    repeats: bool  # some neighbours are equal


@inlined
def _working(value: float, units: Units) -> float:
    return (value - units.origin) * units.scale


@plain
def rescale(x: Floats, units: Units, y: Floats) -> None:
    for i in range(len(x)):
        y[i] = _working(x[i], units)


@vectorised
def _survey(y: Floats, cap: float) -> tuple[float, float, int]:
    """A stretch's noise level, its largest step and its number of ties.

    The smaller of two steps that lie two samples apart ignores both a spike and a change.
    It counts up to `cap`.
    """
    smaller, largest, ties = 0.0, 0, 0
    for i in range(len(y) - 3):
        step, later = abs(y[i + 1] - y[i]), abs(y[i + 3] - y[i + 2])
        least = step if step < later else later
        smaller += least if least < cap else cap
        largest = max(largest, to_bits(step if step > later else later))
        ties += step == 0
    return smaller / (MEAN_SMALLER_STEP * max(len(y) - 3, 1)), from_bits(largest), ties


@plain
def _insert_sorted(values: Floats, count: int, value: float) -> None:
    while count > 0 and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


@plain
def _resolution(y: Floats, buffer: Floats) -> float:
    """The median step after a short run of equal values; 0 for a clean staircase."""
    flickers, short, run, i = 0, 0, HELD_RUN, 1
    while i < len(y) and short < len(buffer):
        if y[i] == y[i - 1]:
            run, i = run + 1, i + 1
            continue
        if run < HELD_RUN:
            _insert_sorted(buffer, short, abs(y[i] - y[i - 1]))
            short += 1
            flickers += run <= LEAST_REACH
        # The steps are taken from all along the series, whose start may be untypical.
        due = (short - FLICKERS) * len(y) // len(buffer)
        run, i = (HELD_RUN, due) if due > i + 1 else (1, i + 1)
    return buffer[short // 2] if flickers >= FLICKERS or short >= HELD_VALUES else 0.0


@plain
def _replace_spikes(
    x: Floats,
    y: Floats,
    units: Units,
    limits: Floats,
    largest: Floats,
    reach: int,
    stride: int,
    marks: Ints,
    buffer: Floats,
) -> None:
    """Replace each sample far from both the last good one and the local median."""
    n, last = len(y), -2
    width = 2 * reach + 1
    if n < width:
        return
    for block in range(0, len(largest), stride):
        lo, hi = block_span(block, n)
        limit = limits[block]
        if largest[block] <= limit and last != lo - 1:
            continue
        for i in range(lo, hi):
            # A burst at the very start has no good sample before it.
            if i >= reach and abs(y[i] - y[i - 1]) <= limit:
                continue
            # At an end the median lags, so a sample that carries on a trend is let be.
            inward = 1 if i < reach else -1 if i >= n - reach else 0
            if inward and abs(y[i] - 2 * y[i + inward] + y[i + 2 * inward]) <= limit:
                continue
            first = min(max(i - reach, 0), n - width)
            for j in range(width):
                _insert_sorted(buffer, j, _working(x[first + j], units))
            median = buffer[width // 2]
            if abs(y[i] - median) > limit:
                y[i], last = median, i
                mark(marks, i)


@plain
def _set_limits(sigmas: Floats, resolution: float) -> None:
    """Turn each block's noise level into its limit, with the help of its neighbours."""
    before = sigmas[0]
    for block in range(len(sigmas)):
        own, after = sigmas[block], sigmas[min(block + 1, len(sigmas) - 1)]
        sigma = max(before, own, after)  # or a rise in variance would look like spikes
        if sigma < ALIKE * min(before, own, after):
            sigma = min(sigma, CAUTION * (before + own + after) / 3)
        sigmas[block], before = OUTLIER_SIGMAS * max(sigma, resolution / 2), own


@plain
def _reach_for(spikes: Ints, stride: int, n: int) -> int:
    """The least reach at which spikes are unlikely to fill most of a window.

    They may do so by chance, or because one brings on the next, as when a sensor loses contact.
    """
    rate, pairs = len(spikes) * stride / n, -1  # one pair shows no habit
    for k in range(1, len(spikes)):
        pairs += spikes[k] == spikes[k - 1] + 1
    followed = min(pairs / (len(spikes) + 1), MOST_FOLLOWED) if rate < COMMON_RATE else 0.0
    reach, bursts = 0, rate * n
    while reach < LEAST_REACH or (bursts > BURST_RISK and reach < min(MOST_REACH, n // 16)):
        reach += 1
        bursts *= max(rate * 2 * (2 * reach + 1) / (reach + 1), followed)
    return reach


@plain
def block_count(n: int) -> int:
    return max(n // BLOCK, 1)


@plain
def block_span(block: int, n: int) -> tuple[int, int]:
    """The samples of a block. The last block takes the remainder."""
    return block * BLOCK, (block + 1) * BLOCK if block + 1 < block_count(n) else n


@plain
def restore_spikes(x: Floats, y: Floats, guard: Guard) -> None:
    for k in range(len(guard.outliers)):
        y[guard.outliers[k]] = _working(x[guard.outliers[k]], guard.units)


@allocating
def guard_spikes(x: Floats, y: Floats) -> Guard:
    """Fill `y` with `x` in working units, its spikes replaced."""
    n, blocks = len(x), block_count(len(x))
    origin, size = extent(x)
    units = Units(origin, math.ldexp(1.0, min(WORKING_EXPONENT - math.frexp(size)[1], 1000)))
    limits, largest, buffer = np.empty(blocks), np.empty(blocks), np.empty(BLOCK)
    ties = 0
    for block in range(blocks):
        lo, hi = block_span(block, n)
        rescale(x[lo:hi], units, y[lo:hi])
        stretch = y[max(lo - 3, 0) : hi]
        limits[block], largest[block], tied = _survey(stretch, BEYOND_ANY)
        if largest[block] > OUTLIER_SIGMAS * limits[block]:
            limits[block] = _survey(stretch, CLOSE_SPIKES * limits[block])[0]
        ties += tied
    resolution = _resolution(y, buffer) if ties > TIED_SHARE * n else 0.0

    _set_limits(limits, resolution)
    if n <= 2 * LEAST_REACH:  # too short to tell a spike from the rest
        limits[0] = BEYOND_ANY

    # A first pass, over a sample of the blocks if there are many, shows how common spikes are.
    reach, stride, rate_known = LEAST_REACH, max(blocks // SAMPLED_BLOCKS, 1), False
    while True:
        marks = no_marks(n)
        _replace_spikes(x, y, units, limits, largest, reach, stride, marks, buffer)
        guard = Guard(units, limits, resolution, reach, marked(marks), ties > 0)
        needed = _reach_for(guard.outliers, stride, n)
        if rate_known or (stride == 1 and needed == reach):
            return guard
        restore_spikes(x, y, guard)
        reach, stride, rate_known = needed, 1, True
