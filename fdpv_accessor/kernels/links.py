"""Linking windows of a series to the windows that look most like them, and counting the links."""

import numpy as np

from .jit import Floats, Ints, allocating_kernel, helper, index, scalar, scalar_kernel

# A window is reduced to the means of this many equal parts.
POINTS = 8
# The lowest bits of a distance give way to the number of its landmark, so that one minimum finds
# both. A panel has at most this many landmarks.
MOST_LANDMARKS = 256
FAR_BITS = 0x7F000000  # those of a float near the largest
# The expected counts have settled after this many rounds of proportional fitting.
FITTING_ROUNDS = 3
# A block counts as having received this share of the usual number of links more than it has.
PRIOR_SHARE = 0.25


@scalar
def _describe(sums: Floats, start: float, width: int, standardised: bool, out: Floats) -> None:
    """One channel's window, from its running sums: standardised, or else as its steps."""
    first, step = int(start), width // POINTS
    fraction = start - first
    opening = sums[first] + fraction * (sums[first + 1] - sums[first])
    closing = sums[first + width] + fraction * (sums[first + width + 1] - sums[first + width])
    edge, base, squares = opening, (closing - opening) / POINTS, 1.0
    for k in range(POINTS):
        at = index(first + (k + 1) * step)
        following = sums[at] + fraction * (sums[at + index(1)] - sums[at])
        part, edge = following - edge, following
        out[k] = part - base
        squares += (part - base) ** 2
        if not standardised:
            base = part
    if standardised:
        scale = 1 / np.sqrt(squares)
        for k in range(POINTS):
            out[k] *= scale
    else:
        out[0] = 0


@scalar_kernel
def describe_windows(
    sums: Floats, channels: Ints, starts: Floats, width: int, standardised: bool, out: Floats
) -> None:
    """`out` is channels × windows × POINTS."""
    for row in range(len(channels)):
        for i in range(len(starts)):
            _describe(sums[channels[row]], starts[i], width, standardised, out[row, i])


@helper
def _add_distances(landmark: Floats, windows: Floats, distances: Floats) -> None:
    for i in range(len(distances)):
        total = distances[i]
        for k in range(POINTS):
            total += (windows[k, i] - landmark[k]) ** 2
        distances[i] = total


@allocating_kernel
def nearest_landmarks(
    points: Floats,
    starts: Floats,
    marks: Floats,
    places: Floats,
    width: int,
    salts: Ints,
    out: Ints,
) -> None:
    """Each window's nearest landmark in each panel, among those that do not overlap it.

    The windows have `points` and `starts`. The landmarks have `marks`, panel after panel, and start
    at `places`, which has a row for each panel. `out` gets such a row of their numbers within it.
    All starts are in order. A window's salt decides between equal distances.
    """
    (panels, size), channels, count = places.shape, len(points), len(starts)
    # The windows outnumber the landmarks, so the loops that vectorise run over them.
    table, salt = np.empty((channels, POINTS, count), np.float32), np.empty(count, np.int32)
    for i in range(count):
        salt[i] = salts[i]
        for channel in range(channels):
            for k in range(POINTS):
                table[channel, k, i] = points[channel, i, k]
    distances, least = np.zeros(count, np.float32), np.empty(count, np.int32)
    bits = distances.view(np.int32)  # those of positive floats are in the same order
    for panel in range(panels):
        for i in range(count):
            least[i] = 0x7FFFFFFF
        lo = hi = 0  # the windows that overlap the landmark
        for j in range(size):
            for channel in range(channels):
                _add_distances(marks[channel, panel * size + j], table[channel], distances)
            while lo < count and starts[lo] <= places[panel, j] - width:
                lo += 1
            while hi < count and starts[hi] < places[panel, j] + width:
                hi += 1
            for i in range(lo, hi):
                bits[index(i)] = FAR_BITS
            for i in range(count):
                distance = bits[i] & np.int32(-MOST_LANDMARKS)
                least[i] = min(least[i], np.int32(distance | (np.int32(j) ^ salt[i])))
                bits[i] = 0
        for i in range(count):
            out[panel, i] = (least[i] & (MOST_LANDMARKS - 1)) ^ salt[i]


@scalar
def _fit_margin(totals: Floats, others: Floats, band: int, out: Floats) -> None:
    """The factors that give these totals, when multiplied by the `others` outside the band."""
    count, whole = len(totals), 0.0
    for j in range(count):
        whole += others[j]
    for i in range(count):
        outside = whole
        for j in range(max(i - band, 0), min(i + band + 1, count)):
            outside -= others[j]
        out[i] = totals[i] / outside if outside > 1e-9 * whole else 0.0


@allocating_kernel
def excess_links(centres: Floats, targets: Ints, edges: Floats, band: int, out: Floats) -> None:
    """The links between each two blocks, less those that their totals would give by chance.

    Blocks up to `band` apart do not count.
    """
    count, blocks, block = len(out), np.empty(len(centres), np.int64), 0
    for window in range(len(centres)):
        while block < count - 1 and centres[window] >= edges[block + 1]:
            block += 1
        blocks[window] = block
    counts, sent, received = np.zeros((count, count), np.float32), np.zeros(count), np.zeros(count)
    for panel in range(len(targets)):
        for window in range(len(centres)):
            source, target = blocks[window], blocks[index(targets[panel, window])]
            if abs(source - target) > band:
                counts[index(source), index(target)] += 1
                sent[index(source)] += 1
                received[index(target)] += 1
    sending, receiving = sent.copy(), received.copy()
    for _ in range(FITTING_ROUNDS):
        _fit_margin(sent, receiving, band, sending)
        _fit_margin(received, sending, band, receiving)
    # The counts of a popular landmark vary more, so they weigh less.
    weights = 1 / np.sqrt(received + PRIOR_SHARE * received.mean() + 1e-9)
    for i in range(count):
        for j in range(count):
            counts[i, j] = (counts[i, j] - sending[i] * receiving[j]) * weights[j]
    for i in range(count):
        for j in range(count):
            out[i, j] = counts[i, j] + counts[j, i]
        for j in range(max(i - band, 0), min(i + band + 1, count)):
            out[i, j] = 0


@allocating_kernel
def chequer_noise(matrix: Floats, band: int, square: int) -> float:
    """The noise of one element, from the mean size of chequerboards of four squares.

    They lie beyond the band, half a square apart, and few of them are touched by a change. The
    result is 0 if none fits.
    """
    count, hop = len(matrix), max(square // 2, 1)
    contrast, total, boards = np.empty(count, np.float32), 0.0, 0
    for top in range(0, count - 4 * square - band + 1, hop):
        for j in range(count):
            contrast[j] = 0
        for i in range(top, top + square):
            upper, lower = matrix[i], matrix[i + square]
            for j in range(count):
                contrast[j] += upper[j] - lower[j]
        for left in range(top + 2 * square + band, count - 2 * square + 1, hop):
            total += abs(_halves(contrast, left, square))
            boards += 1
    return float(np.sqrt(np.pi / 2) * total / (2 * square * max(boards, 1)))


@scalar
def _halves(values: Floats, first: int, half: int) -> float:
    difference = 0.0
    for j in range(first, first + half):
        difference += values[index(j)] - values[index(j + half)]
    return difference


@allocating_kernel
def best_blocks(similarity: Floats, penalty: float, least: int, previous: Ints) -> None:
    """The partition with the most similarity within its segments, per block, less the penalties.

    `previous` gets the start of the last segment of the best partition up to each block.
    """
    count = len(similarity)
    best, within = np.full(count + 1, -np.inf), np.zeros(count)
    best[0] = 0
    for stop in range(1, count + 1):
        added = -similarity[stop - 1, stop - 1] / 2.0
        for start in range(stop - 1, -1, -1):
            added += similarity[stop - 1, start]
            within[start] += 2 * added
            score = best[start] + within[start] / (stop - start) - penalty
            if stop - start >= least and score > best[stop]:
                best[stop], previous[stop] = score, start
