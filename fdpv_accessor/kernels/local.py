"""The noise of each block of samples, from the steps between them."""

import math

import numpy as np

from .blocks import BLOCK, BLOCKS, SAMPLES
from .jit import Floats, Ints, helper, index, kernel, scalar, scalar_kernel

# The rows that `survey` fills.
SMALLER_STEP, LARGEST_STEP, TIES, VARIANCE, FOURTH_MOMENT, MAGNITUDE = range(6)
# Those that `pool_blocks` fills.
ROBUST_STD, POOLED_VARIANCE = range(2)
# Neighbours count as equal if they differ by under this share of a large step nearby.
TIE = 1e-6
# Gaussian noise passes five standard deviations less than once in a million samples. The last
# digit keeps the limit off the grid of rounded data, where the units would decide.
GROSS_SIGMAS = 5.001
# The mean of the smaller of two independent steps, for unit Gaussian noise.
MEAN_SMALLER_STEP = 0.661
GROSS_STEP = GROSS_SIGMAS / MEAN_SMALLER_STEP
# E √|Z| for a unit Gaussian Z.
MEAN_ROOT = 0.822
# Pooling raises a block's variance at most this many times, or a loud stretch would spread.
MOST_RAISED = 4.0
# Differences under this share of a value are taken for the rounding of floats.
ROUNDING, LEAST_VARIANCE = 1e-11, 1e-100


@kernel
def survey(y: Floats, grid: Ints, out: Floats, first: int, stop: int) -> None:
    """Describe the steps that lead to the samples of the blocks from `first` to `stop`.

    SMALLER_STEP is the mean of the smaller of two steps that lie two samples apart, which ignores
    both a spike and a change. If the largest step is over GROSS_STEP times that, it is left out of
    the VARIANCE, and the smaller steps are capped at half as much. FOURTH_MOMENT is that of the
    heights of peaks and troughs. The first three samples of a series only count for the
    LARGEST_STEP. TIES counts equal neighbours, and MAGNITUDE is the smaller absolute value of the
    block's two ends.
    """
    s, tie = 0, 0.0
    for block in range(first, stop):
        while grid[BLOCKS, s + 1] <= block:
            s += 1
        b, opening = index(block), 0.0
        lo = grid[SAMPLES, s] + BLOCK * (block - grid[BLOCKS, s])
        hi = grid[SAMPLES, s + 1] if block + 1 == grid[BLOCKS, s + 1] else lo + BLOCK
        out[MAGNITUDE, b] = min(abs(y[index(lo)]), abs(y[index(hi - 1)]))
        if block == grid[BLOCKS, s]:
            middle = y[index(min(lo + 1, hi - 1))]
            opening = max(abs(middle - y[index(lo)]), abs(y[index(min(lo + 2, hi - 1))] - middle))
            lo, tie = lo + 3, 0.0
        count = hi - lo
        smaller, bits, ties, second, fourth = 0.0, 0, 0.0, 0.0, 0.0
        for i in range(count):
            t = lo + i
            early, before = y[index(t - 2)] - y[index(t - 3)], y[index(t - 1)] - y[index(t - 2)]
            step = y[index(t)] - y[index(t - 1)]
            size = abs(step)
            smaller += size if size < abs(early) else abs(early)
            # A maximum of floats would keep the loop from vectorising; their bits sort alike.
            own = int(np.float64(size).view(np.int64))
            bits = own if own > bits else bits
            ties += 1.0 if size <= tie else 0.0
            peak = size if size < abs(before) else abs(before)
            peak = peak * peak if before * step < 0 else 0.0
            second, fourth = second + step * step, fourth + peak * peak
        largest, share = np.int64(bits).view(np.float64), 1 / max(count, 1)
        total, tie = y[index(hi - 1)] - y[index(min(lo, hi) - 1)], max(TIE * largest, tie / 2)
        if largest * count > GROSS_STEP * smaller:
            cap, limit = GROSS_STEP / 2 * smaller * share, largest * (1 - 1e-9)
            smaller, total, second, tops = 0.0, 0.0, 0.0, -1.0
            for i in range(count):
                t = lo + i
                early, step = abs(y[index(t - 2)] - y[index(t - 3)]), y[index(t)] - y[index(t - 1)]
                least = abs(step) if abs(step) < early else early
                smaller += least if least < cap else cap
                tops += 0.0 if abs(step) < limit else 1.0
                step = step if abs(step) < limit else 0.0
                total, second = total + step, second + step * step
            second += tops * limit * limit
        elif count <= 0:  # too short to tell noise from a change
            smaller, second, opening = opening, 8 * opening * opening, 0.0
        out[SMALLER_STEP, b], out[LARGEST_STEP, b] = smaller * share, max(largest, opening)
        out[VARIANCE, b] = (second - total * total * share * (count > 2)) * share
        out[TIES, b], out[FOURTH_MOMENT, b] = ties, fourth * share


@scalar
def _five(
    rows: Floats, r: int, b: int, first: int, last: int
) -> tuple[float, float, float, float, float]:
    """A value and its two neighbours on each side. The ends are repeated."""
    return (
        rows[r, index(b - 2 if b - 2 > first else first)],
        rows[r, index(b - 1 if b - 1 > first else first)],
        rows[r, index(b)],
        rows[r, index(b + 1 if b + 1 < last else last)],
        rows[r, index(b + 2 if b + 2 < last else last)],
    )


@scalar
def _louder_side(rows: Floats, r: int, b: int, first: int, last: int) -> float:
    """The largest of a value and its means with the two on either side of it, so that a rise in
    the noise is never underrated on its loud side."""
    far_before, before, own, after, far_after = _five(rows, r, b, first, last)
    return max(own, (own + max(far_before + before, after + far_after)) / 3)


@scalar_kernel
def pool_blocks(
    steps: Floats,
    firsts: Ints,
    resolution: Floats,
    work: Floats,
    out: Floats,
    sums: Floats,
    first: int,
    stop: int,
) -> None:
    """From the `steps` of some blocks and their neighbours, as `survey` has them, to their noise.

    ROBUST_STD comes from the smaller steps, and POOLED_VARIANCE is half the variance of the steps.
    A sensor's `resolution` q sets floors of q / 2 and q² / 12 (Sheppard). For each series, `sums`
    gets that of the variance, and that of the variance of its steps in that unit.
    `work` has two rows, with room for these blocks and four more on each side.
    """
    zero = first - 4
    for s in range(len(resolution)):
        start, last = firsts[s] - zero, firsts[s + 1] - 1 - zero
        lo, hi = max(start, 4), min(last + 1, stop - zero)
        total, second, floor = 0.0, 0.0, max(resolution[s] ** 2 / 12, LEAST_VARIANCE)
        for b in range(max(lo - 4, start), min(hi + 4, last + 1) if lo < hi else 0):
            # A burst of spikes raises a block or two. A morphological opening takes such peaks off.
            far_before, before, own, after, far_after = _five(
                steps, SMALLER_STEP, b + zero, start + zero, last + zero
            )
            beside = max(min(before, max(far_before, after)), min(after, far_after))
            work[0, index(b)] = min(own, 2 * beside) / MEAN_SMALLER_STEP
        for b in range(max(lo - 2, start), min(hi + 2, last + 1) if lo < hi else 0):
            std = max(_louder_side(work, 0, b, start, last), resolution[s] / 2)
            work[1, index(b)] = min(steps[VARIANCE, index(b + zero)] / 2, (GROSS_SIGMAS * std) ** 2)
            if lo <= b < hi:
                out[ROBUST_STD, index(b + zero)] = std
        for b in range(lo, hi):
            block = index(b + zero)
            variance = min(_louder_side(work, 1, b, start, last), MOST_RAISED * work[1, index(b)])
            rounding = ROUNDING * (steps[MAGNITUDE, block] + BLOCK * steps[SMALLER_STEP, block])
            variance = out[POOLED_VARIANCE, block] = max(max(variance, floor), rounding * rounding)
            total, second = total + variance, second + steps[VARIANCE, block] / (2 * variance)
        sums[0, s], sums[1, s] = total, second


@helper
def bend_root(
    before: float, value: float, after: float, least: float, most: float, usual: float
) -> float:
    """One of the `bend_roots`."""
    size = abs(value - (before + after) / 2) * 1.5**-0.5
    return math.sqrt(0.0 if size <= least else usual if size > most else size)


@kernel
def bend_roots(y: Floats, grid: Ints, limits: Floats, out: Floats, first: int, stop: int) -> None:
    """The square root of each sample's distance from the mean of its two neighbours, over √1.5.

    The rows of `limits` hold for each block: the largest distance that counts as 0, the largest
    that is kept, and what takes the place of a larger one. An end takes its neighbour's value.
    """
    s = 0
    for b in range(first, stop):
        while grid[BLOCKS, s + 1] <= b:
            s += 1
        start, last = grid[SAMPLES, s], grid[SAMPLES, s + 1] - 1
        lo, closes = start + BLOCK * (b - grid[BLOCKS, s]), b + 1 == grid[BLOCKS, s + 1]
        inner, least, most, usual = max(lo, start + 1), limits[0, b], limits[1, b], limits[2, b]
        for i in range((last if closes else lo + BLOCK) - inner):
            t = inner + i
            before, after = y[index(t - 1)], y[index(t + 1)]
            out[index(t)] = bend_root(before, y[index(t)], after, least, most, usual)
        if lo == start:
            out[start] = out[start + 1] if last - start >= 2 else 0.0
        if closes:
            out[last] = out[last - 1] if last - start >= 2 else 0.0


@kernel
def fourth_powers(y: Floats, cuts: Ints, out: Floats, first: int, stop: int) -> None:
    """The sum of each segment's fourth powers."""
    for k in range(first, stop):
        lo, total = cuts[k], 0.0
        for i in range(cuts[k + 1] - lo):
            total += (y[index(lo + i)] * y[index(lo + i)]) ** 2
        out[k] = total
