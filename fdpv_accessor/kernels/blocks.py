"""Statistics of short blocks of samples."""

import math

from .jit import Floats, Ints, helper, index, kernel

# The rows that `survey` fills.
SMALLER_STEP, LARGEST_STEP, TIES, VARIANCE, FOURTH_MOMENT, MAGNITUDE = range(6)
# Neighbours count as equal if they differ by under this share of a large step nearby.
TIE = 1e-6
BLOCK = 32


@helper
def _step_sums(
    y: Floats, lo: int, count: int, tie: float
) -> tuple[float, float, float, float, float]:
    smaller, largest, ties, second, fourth = 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        t = lo + i
        early, before = y[index(t - 2)] - y[index(t - 3)], y[index(t - 1)] - y[index(t - 2)]
        step = y[index(t)] - y[index(t - 1)]
        size = abs(step)
        smaller += size if size < abs(early) else abs(early)
        largest = size if size > largest else largest
        ties += 1.0 if size <= tie else 0.0
        peak = size if size < abs(before) else abs(before)
        peak = peak * peak if before * step < 0 else 0.0
        second, fourth = second + step * step, fourth + peak * peak
    return smaller, largest, ties, second, fourth


@helper
def _trimmed_sums(
    y: Floats, lo: int, count: int, cap: float, limit: float
) -> tuple[float, float, float]:
    smaller, first, second, over = 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        t = lo + i
        early, step = abs(y[index(t - 2)] - y[index(t - 3)]), y[index(t)] - y[index(t - 1)]
        least = abs(step) if abs(step) < early else early
        smaller += least if least < cap else cap
        over += 0.0 if abs(step) < limit else 1.0
        step = step if abs(step) < limit else 0.0
        first, second = first + step, second + step * step
    return smaller, first, second + max(over - 1, 0.0) * limit * limit


@kernel
def survey(y: Floats, edges: Ints, firsts: Ints, gross: float, out: Floats) -> None:
    """Describe the steps that lead to each block's samples, from `edges[b]` to `edges[b + 1]`.

    SMALLER_STEP is the mean of the smaller of two steps that lie two samples apart, which ignores
    both a spike and a change. If the largest step is over `gross` times that, it is left out of the
    VARIANCE, and the smaller steps are capped at half as much. FOURTH_MOMENT is that of the heights
    of peaks and troughs. `firsts[s]` is the first block of series s, whose first three samples
    only count for the LARGEST_STEP. TIES counts equal neighbours, and MAGNITUDE is the smaller
    absolute value of the block's two ends.
    """
    for s in range(len(firsts) - 1):
        tie = 0.0
        for b in range(firsts[s], firsts[s + 1]):
            lo, hi, opening = edges[b], edges[b + 1], 0.0
            out[MAGNITUDE, b] = min(abs(y[lo]), abs(y[hi - 1]))
            if b == firsts[s]:
                for t in range(lo + 1, min(lo + 3, hi)):
                    opening = max(opening, abs(y[t] - y[t - 1]))
                lo += 3
            count = hi - lo
            if count <= 0:  # too short to tell noise from a change
                out[SMALLER_STEP, b], out[VARIANCE, b] = opening, 8 * opening * opening
                continue
            if count == BLOCK:  # a loop of known length is several times faster
                smaller, largest, ties, second, fourth = _step_sums(y, lo, BLOCK, tie)
            else:
                smaller, largest, ties, second, fourth = _step_sums(y, lo, count, tie)
            first, tie = y[hi - 1] - y[lo - 1], max(TIE * largest, tie / 2)
            if largest * count > gross * smaller:
                smaller, first, second = _trimmed_sums(
                    y, lo, count, gross / 2 * smaller / count, largest * (1 - 1e-9)
                )
            share = 1 / count
            out[SMALLER_STEP, b], out[LARGEST_STEP, b], out[TIES, b] = (
                smaller * share,
                max(largest, opening),
                ties,
            )
            out[VARIANCE, b] = (second - first * first * share * (count > 2)) * share
            out[FOURTH_MOMENT, b] = fourth * share


@kernel
def bend_roots(y: Floats, edges: Ints, firsts: Ints, limits: Floats, out: Floats) -> None:
    """The square root of each sample's distance from the mean of its two neighbours, over √1.5.

    The rows of `limits` hold for each block: the largest distance that counts as 0, the largest
    that is kept, and what takes the place of a larger one. An end takes its neighbour's value.
    """
    for s in range(len(firsts) - 1):
        first, last = edges[firsts[s]], edges[firsts[s + 1]] - 1
        for b in range(firsts[s], firsts[s + 1]):
            lo, least, most, usual = (
                max(edges[b], first + 1),
                limits[0, b],
                limits[1, b],
                limits[2, b],
            )
            for i in range(min(edges[b + 1], last) - lo):
                t = lo + i
                size = abs(y[index(t)] - (y[index(t - 1)] + y[index(t + 1)]) / 2) * 1.5**-0.5
                out[index(t)] = math.sqrt(0.0 if size <= least else usual if size > most else size)
        long = last - first >= 2
        out[first], out[last] = (out[first + 1], out[last - 1]) if long else (0.0, 0.0)


@kernel
def magnitudes(bits: Ints, offsets: Ints, out: Ints) -> None:
    """The largest absolute value of each series, on the floats' bits, where NaN is the largest."""
    for s in range(len(out)):
        own, largest = bits[offsets[s] : offsets[s + 1]], 0
        for i in range(len(own)):
            largest = max(largest, own[i] & 0x7FFFFFFFFFFFFFFF)
        out[s] = largest


@kernel
def louder_side(values: Floats, firsts: Ints, out: Floats) -> None:
    """The largest of each value, its mean with the two before, and its mean with the two after."""
    for s in range(len(firsts) - 1):
        first, last = firsts[s], firsts[s + 1] - 1
        for b in range(first, last + 1):
            before = values[b] + values[max(b - 1, first)] + values[max(b - 2, first)]
            after = values[b] + values[min(b + 1, last)] + values[min(b + 2, last)]
            out[b] = max(values[b], max(before, after) / 3)


@kernel
def opening(values: Floats, firsts: Ints, out: Floats) -> None:
    """The highest level that three values in a row reach at each place: peaks of one or two go."""
    for s in range(len(firsts) - 1):
        first, last = firsts[s], firsts[s + 1] - 1
        for b in range(first, last + 1):
            before, after = values[max(b - 1, first)], values[min(b + 1, last)]
            far_before, far_after = values[max(b - 2, first)], values[min(b + 2, last)]
            beside = max(min(before, max(far_before, after)), min(after, far_after))
            out[b] = min(values[b], beside)


@kernel
def step_means(values: Floats, edges: Ints, starts: Ints, stops: Ints, out: Floats) -> None:
    """The mean, over each run of samples, of what is `values[b]` from `edges[b]` on.

    The runs must be in order. A run of two whole blocks or more counts only its whole blocks,
    since the others belong in part to its neighbours.
    """
    b = 0
    for k in range(len(starts)):
        while edges[index(b + 1)] <= starts[k]:
            b += 1
        last = b + max((stops[k] - edges[b]) // BLOCK - 2, 0)  # the last block may be twice as long
        while edges[last + 1] < stops[k]:
            last += 1
        lo, hi = b + (edges[b] < starts[k]), last + (edges[last + 1] == stops[k])
        if hi - lo > 1:
            out[k] = total_about(values, lo, hi, 0.0) / (hi - lo)
        else:
            total = 0.0
            for i in range(b, last + 1):
                total += values[i] * (min(edges[i + 1], stops[k]) - max(edges[i], starts[k]))
            out[k] = total / (stops[k] - starts[k])
        b = last


@helper
def total_about(y: Floats, lo: int, hi: int, origin: float) -> float:
    """The sum of y − origin. With an origin among the values, an offset costs no precision."""
    total = 0.0
    for i in range(hi - lo):
        total += y[index(lo + i)] - origin
    return total


@helper
def halve(y: Floats, out: Floats) -> None:
    """The means of pairs. `out` may not overlap `y`."""
    for i in range(len(out)):
        out[i] = (y[2 * i] + y[2 * i + 1]) / 2


@kernel
def block_means(rows: Floats, starts: Ints, sizes: Ints, firsts: Ints, out: Floats) -> None:
    """Fill columns from `firsts[s]` on with means of `sizes[s]` samples from `starts[s]` on."""
    for r in range(len(rows)):
        for s in range(len(sizes)):
            y, means, size = rows[r, starts[s] :], out[r, firsts[s] : firsts[s + 1]], sizes[s]
            if size == 1:
                for i in range(len(means)):
                    means[i] = y[i]
            elif size == 2:
                halve(y, means)
            elif size == 4:
                for i in range(len(means)):
                    means[i] = (y[4 * i] + y[4 * i + 1] + y[4 * i + 2] + y[4 * i + 3]) / 4
            elif size == 8:
                for i in range(len(means)):
                    means[i] = total_about(y, 8 * i, 8 * i + 8, 0.0) / 8
            else:
                for i in range(len(means)):
                    origin = y[index(i * size)]
                    means[i] = origin + total_about(y, i * size, (i + 1) * size, origin) / size


@kernel
def regrid(values: Floats, firsts: Ints, octaves: Ints, new_firsts: Ints, out: Floats) -> None:
    """Values for blocks that are 2 ** octaves[s] times as long: repeated, or averaged."""
    for s in range(len(octaves)):
        old, new = values[firsts[s] : firsts[s + 1]], out[new_firsts[s] : new_firsts[s + 1]]
        octave, last = octaves[s], len(old) - 1
        if octave <= 0:
            for i in range(len(new)):
                new[i] = old[index(min(i >> -octave, last))]
        else:
            for i in range(len(new)):
                new[i] = total_about(old, i << octave, (i + 1) << octave, 0.0) / (1 << octave)


@kernel
def fourth_powers(y: Floats, cuts: Ints, out: Floats) -> None:
    """The sum of each segment's fourth powers."""
    for k in range(len(out)):
        own, total = y[cuts[k] : cuts[k + 1]], 0.0
        for i in range(len(own)):
            total += (own[i] * own[i]) ** 2
        out[k] = total
