"""Statistics of short blocks of samples."""

import numpy as np

from .jit import Floats, Ints, helper, kernel

# The columns that `survey` fills.
SMALLER_STEP, LARGEST_STEP, TIES, VARIANCE, FOURTH_MOMENT, MAGNITUDE = range(6)
# Neighbours count as equal if they differ by under this share of a large step nearby.
TIE = 1e-6


@helper
def _step_sizes(y: Floats, cap: float) -> tuple[float, float]:
    smaller, largest = 0.0, 0.0
    for i in range(len(y) - 3):
        step, later = abs(y[i + 1] - y[i]), abs(y[i + 3] - y[i + 2])
        least, most = (step, later) if step < later else (later, step)
        smaller += least if least < cap else cap
        largest = most if most > largest else largest
    return smaller / (len(y) - 3), largest


@helper
def _step_moments(y: Floats, limit: float, tie: float) -> tuple[float, float, float]:
    first, second, fourth, over, ties, count = 0.0, 0.0, 0.0, 0.0, 0.0, len(y) - 2
    for i in range(count):
        before, step = y[i + 1] - y[i], y[i + 2] - y[i + 1]
        peak = min(abs(before), abs(step)) if before * step < 0 else 0.0
        ties += 1.0 if abs(step) <= tie else 0.0
        over += 0.0 if abs(step) < limit else 1.0
        step = step if abs(step) < limit else 0.0
        first, second, fourth = first + step, second + step * step, fourth + (peak * peak) ** 2
    if over > 1:
        second += (over - 1) * limit * limit
    return second / count - (first / count) ** 2, fourth / count, ties


@kernel
def survey(y: Floats, edges: Ints, firsts: Ints, gross: float, out: Floats) -> None:
    """Describe the steps between neighbours in each block, from `edges[b]` to `edges[b + 1]`.

    SMALLER_STEP is the mean of the smaller of two steps that lie two samples apart, which ignores
    both a spike and a change. A step over `gross` times that is capped there, and if it is the
    block's largest it is left out of the moments. `firsts[s]` is the first block of series s.
    """
    for s in range(len(firsts) - 1):
        for b in range(firsts[s], firsts[s + 1]):
            block = y[edges[b] - (3 if b > firsts[s] else 0) : edges[b + 1]]
            if len(block) < 4:  # too short to tell noise from a change
                step = max(abs(block[-1] - block[0]), abs(block[len(block) // 2] - block[0]))
                out[SMALLER_STEP, b], out[VARIANCE, b] = step, 2 * step * step
                continue
            smaller, largest = _step_sizes(block, np.inf)
            limit = np.inf
            if largest > gross * smaller:
                smaller, limit = _step_sizes(block, gross / 2 * smaller)[0], largest * (1 - 1e-9)
            out[SMALLER_STEP, b], out[LARGEST_STEP, b] = smaller, largest
            out[VARIANCE, b], out[FOURTH_MOMENT, b], out[TIES, b] = _step_moments(
                block[1:], limit, TIE * largest
            )
            out[MAGNITUDE, b] = min(abs(block[0]), abs(block[-1]))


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
        while edges[b + 1] <= starts[k]:
            b += 1
        whole, count, total, weight = 0.0, 0, 0.0, 0
        while True:
            overlap = min(edges[b + 1], stops[k]) - max(edges[b], starts[k])
            total, weight = total + values[b] * overlap, weight + overlap
            if overlap == edges[b + 1] - edges[b]:
                whole, count = whole + values[b], count + 1
            if edges[b + 1] >= stops[k]:
                break
            b += 1
        out[k] = whole / count if count > 1 else total / weight


@helper
def total_about(y: Floats, origin: float) -> float:
    """The sum of y − origin. With an origin among the values, an offset costs no precision."""
    total = 0.0
    for i in range(len(y)):
        total += y[i] - origin
    return total


@helper
def halve(y: Floats, out: Floats) -> None:
    """The means of pairs. `out` may not overlap `y`."""
    for i in range(len(out)):
        out[i] = (y[2 * i] + y[2 * i + 1]) / 2


@kernel
def block_means(rows: Floats, offsets: Ints, sizes: Ints, firsts: Ints, out: Floats) -> None:
    """Each row's means over whole blocks of `sizes[s]` samples, from column `firsts[s]` on."""
    for r in range(len(rows)):
        for s in range(len(sizes)):
            y, means, size = rows[r, offsets[s] :], out[r, firsts[s] : firsts[s + 1]], sizes[s]
            if size == 1:
                for i in range(len(means)):
                    means[i] = y[i]
            elif size % 4:
                for i in range(len(means)):
                    means[i] = (y[2 * i] + y[2 * i + 1]) / 2
            elif size == 4:
                for i in range(len(means)):
                    means[i] = (y[4 * i] + y[4 * i + 1] + y[4 * i + 2] + y[4 * i + 3]) / 4
            else:
                for i in range(len(means)):
                    origin = y[i * size]
                    means[i] = origin + total_about(y[i * size : (i + 1) * size], origin) / size


@kernel
def regrid(values: Floats, firsts: Ints, octaves: Ints, new_firsts: Ints, out: Floats) -> None:
    """Values for blocks that are 2 ** octaves[s] times as long: repeated, or averaged."""
    for s in range(len(octaves)):
        old, new = values[firsts[s] : firsts[s + 1]], out[new_firsts[s] : new_firsts[s + 1]]
        octave, last = octaves[s], len(old) - 1
        if octave <= 0:
            for i in range(len(new)):
                new[i] = old[min(i >> -octave, last)]
        else:
            for i in range(len(new)):
                new[i] = total_about(old[i << octave : (i + 1) << octave], 0.0) / (1 << octave)
