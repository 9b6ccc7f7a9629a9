"""The squared filtered derivative at boundaries and away from them, for windows that double."""

import math

from .blocks import OCTET, OCTET_OCTAVE, OCTETS, SAMPLES
from .jit import Floats, Ints, helper, index, scalar, scalar_kernel

# What `derivative_energies` gives for the places away from all boundaries.
MEAN_ROOT, MEAN, MEAN_SQUARE = range(3)
# They are sampled at this many places, or up to twice as many. No test takes more than 30 degrees
# of freedom from them.
NOISE_PLACES = 512
# A longer series has running sums for its octets only, which saves memory and time. From this
# window on, the sums within an octet are then interpolated.
LONGEST_SUMMED, LEAST_INTERPOLATED = 1 << 15, 32
# The derivative is taken at this many half windows to each side of a boundary. The outermost only
# show whether those within are peaks.
REACH = 3
# The error of a running sum, as a share of its largest value.
SUM_ROUNDING = 1e-14
# The rows of working space: the energies of a channel, their total, and running sums.
OWN, TOTAL, RUNNING = range(3)


@scalar
def _running_sum(
    z: Floats, sums: Floats, channel: int, start: int, n: int, k: int, exact: bool
) -> float:
    """Of the first k of the n samples from `start` on, each less the first."""
    c, shift = index(channel), OCTET_OCTAVE * (n > LONGEST_SUMMED)
    whole = k >> shift
    rest = k - (whole << shift)
    interpolated = (rest > 0) & (k + OCTET <= n) & (not exact)
    total = sums[c, index(whole)]
    total += (sums[c, index(whole + interpolated)] - total) * (rest / OCTET)
    rest *= not interpolated
    total -= rest * z[c, index(start)]
    while rest > 0:
        total, rest = total + z[c, index(start + k - rest)], rest - 1
    return total


@scalar
def _places_away(cuts: Ints, first: int, last: int, m: int, stride: int, places: Ints) -> int:
    """Every `stride`-th of the places that are at least m from each cut. Returns their count."""
    count, skipped = 0, 0
    for i in range(first, last):
        k, stop = cuts[i] + m + skipped, cuts[i + 1] - m + 1
        while k < stop:
            places[index(count)] = k - cuts[first]
            k, count = k + stride, count + 1
        if cuts[i + 1] - cuts[i] >= 2 * m:
            skipped = k - stop
    return count


@scalar
def _contrasts(
    z: Floats,
    sums: Floats,
    c: int,
    start: int,
    n: int,
    m: int,
    places: Ints,
    count: int,
    work: Floats,
) -> None:
    """m D(k, m) at each of the places."""
    row = index(c)
    if n <= LONGEST_SUMMED:
        for p in range(count):
            k = places[index(p)]
            outer = sums[row, index(k + m)] + sums[row, index(k - m)]
            work[OWN, index(p)] = outer - 2 * sums[row, index(k)]
    elif m < LEAST_INTERPOLATED:
        for p in range(count):
            t, total = start + places[index(p)], 0.0
            for i in range(m):
                total += z[row, index(t + i)] - z[row, index(t - m + i)]
            work[OWN, index(p)] = total
    else:
        for p in range(count):
            k = places[index(p)]
            outer = _running_sum(z, sums, c, start, n, k + m, False)
            outer += _running_sum(z, sums, c, start, n, k - m, False)
            work[OWN, index(p)] = outer - 2 * _running_sum(z, sums, c, start, n, k, False)


@helper
def _powers(work: Floats, count: int) -> tuple[float, float, float]:
    """The sums of the first, second and fourth powers of the contrasts' sizes."""
    first, second, fourth = 0.0, 0.0, 0.0
    for p in range(count):
        size = abs(work[OWN, index(p)])
        first, second, fourth = first + size, second + size * size, fourth + (size * size) ** 2
    return first, second, fourth


@scalar
def _highest_peak(energies: Floats, row: int, m: int, before: int, after: int) -> float:
    """Among the places within m of a cut that are nearer to it than to the cuts beside it."""
    half, peak = max(m // 2, 1), 0.0
    for t in range(1, 2 * REACH):
        offset = (t - REACH) * half
        room = after if offset > 0 else before
        own = (abs(offset) <= m) & ((room < m) | (2 * abs(offset) < room))
        energy = energies[index(row), index(t)]
        beside = max(energies[index(row), index(t - 1)], energies[index(row), index(t + 1)])
        peak = max(peak, energy * (own & (energy >= beside)))
    return peak


@scalar_kernel
def derivative_energies(
    z: Floats,
    octets: Floats,
    grid: Ints,
    cuts: Ints,
    ends: Ints,
    least_share: float,
    sums: Floats,
    places: Ints,
    work: Floats,
    shares: Floats,
    noise: Floats,
    peaks: Floats,
) -> None:
    """The energy (m D(k, m))² for m = 1, 2, 4, …, in each channel and then, if there are several,
    in their sum.

    Series s runs from cut `ends[s]` to the next of those. At scale j, `shares[s, j]` gets the share
    of its places that are at least m from every cut, while that is `least_share` or more.
    `noise[:, s, j]` gets the moments of the energy there, and `peaks[i, j]` the highest peak at
    cut i. These come as zeros. `sums`, `places` and the three rows of `work` are working space.
    """
    channels, summed = len(z), peaks.shape[2] > len(z)
    for s in range(len(ends) - 1):
        first, last, start = ends[s], ends[s + 1], grid[SAMPLES, s]
        n = grid[SAMPLES, s + 1] - start
        if last - first < 2:
            continue
        source, at, size = (
            (z, start, 1) if n <= LONGEST_SUMMED else (octets, grid[OCTETS, s], OCTET)
        )
        largest = 0.0
        for c in range(channels):
            total, origin = 0.0, z[c, index(start)]
            sums[c, 0] = 0.0
            for i in range(n // size):
                total += size * (source[c, index(at + i)] - origin)
                sums[c, index(i + 1)], largest = total, max(largest, abs(total))
        rounding = SUM_ROUNDING * largest

        scales = 0
        while scales < shares.shape[1]:
            m, away = 1 << scales, 0
            for i in range(first, last):
                away += max(cuts[i + 1] - cuts[i] - 2 * m + 1, 0)
            if away < max(least_share * n, 1):
                break
            stride = max(m // 2, away // NOISE_PLACES, 1)
            count = _places_away(cuts, first, last, m, stride, places)
            for c in range(channels + summed):
                if c == channels:
                    for p in range(count):
                        work[OWN, index(p)] = math.sqrt(work[TOTAL, index(p)])
                else:
                    _contrasts(z, sums, c, start, n, m, places, count, work)
                roots, total, squares = _powers(work, count)
                for p in range(count * summed):
                    work[TOTAL, index(p)] = work[OWN, index(p)] ** 2 + (
                        work[TOTAL, index(p)] if c else 0.0
                    )
                noise[MEAN_ROOT, s, scales, c] = roots / count + rounding
                noise[MEAN, s, scales, c] = total / count + rounding * rounding
                noise[MEAN_SQUARE, s, scales, c] = squares / count
            shares[s, scales] = away / (n - 2 * m + 1)
            scales += 1

        for i in range(first + 1, last):
            cut, before, after = cuts[i] - start, cuts[i] - cuts[i - 1], cuts[i + 1] - cuts[i]
            for j in range(scales):
                m = 1 << j
                half, halves = max(m // 2, 1), min(m, 2)
                for c in range(channels):
                    for t in range(2 * (REACH + halves) + 1):
                        k = min(max(cut + (t - REACH - halves) * half, 0), n)
                        exact = m < LEAST_INTERPOLATED or k == cut
                        work[RUNNING, index(t)] = _running_sum(z, sums, c, start, n, k, exact)
                    for t in range(2 * REACH + 1):
                        contrast = work[RUNNING, index(t)] + work[RUNNING, index(t + 2 * halves)]
                        contrast -= 2 * work[RUNNING, index(t + halves)]
                        fits = m <= cut + (t - REACH) * half <= n - m
                        energy = work[OWN, index(t)] = contrast * contrast if fits else 0.0
                        work[TOTAL, index(t)] = energy + (work[TOTAL, index(t)] if c else 0.0)
                    peaks[i, j, c] = _highest_peak(work, OWN, m, before, after)
                if summed:
                    peaks[i, j, channels] = _highest_peak(work, TOTAL, m, before, after)
