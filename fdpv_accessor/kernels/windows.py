"""The squared filtered derivative at boundaries and away from them, for windows that double."""

import math

from .blocks import OCTET, OCTET_OCTAVE, OCTETS, SAMPLES
from .jit import Floats, Ints, index, scalar, scalar_kernel

# What `derivative_energies` gives for the places away from all boundaries.
MEAN_ROOT, MEAN, MEAN_SQUARE = range(3)
# They are sampled at about this many places. No test takes more than 30 degrees of freedom from it.
NOISE_PLACES = 512
# A longer series has running sums for its octets only, which saves memory and time.
LONGEST_SUMMED = 1 << 15
# The derivative is taken at this many half windows to each side of a boundary. The outermost only
# show whether those within are peaks.
REACH = 3
# The error of a running sum, as a share of its largest value.
SUM_ROUNDING = 1e-14


@scalar
def _running_sum(z: Floats, sums: Floats, channel: int, start: int, shift: int, k: int) -> float:
    """Of the first k samples from `start` on, each less the first."""
    c, whole = index(channel), k >> shift
    total = sums[c, index(whole)]
    while k > whole << shift:
        k -= 1
        total += z[c, index(start + k)] - z[c, index(start)]
    return total


@scalar
def _energies(z: Floats, sums: Floats, start: int, shift: int, k: int, m: int, out: Floats) -> None:
    """(m D(k, m))² in each channel. The last of `out` gets their sum, if there are several."""
    total = 0.0
    for c in range(len(z)):
        contrast = 0.0
        for side in range(-1, 2):
            weight = 1.0 if side else -2.0
            contrast += weight * _running_sum(z, sums, c, start, shift, k + side * m)
        out[c] = contrast * contrast
        total += contrast * contrast
    out[len(out) - 1] = total


@scalar_kernel
def derivative_energies(
    z: Floats,
    octets: Floats,
    grid: Ints,
    cuts: Ints,
    ends: Ints,
    least_share: float,
    sums: Floats,
    near: Floats,
    shares: Floats,
    noise: Floats,
    peaks: Floats,
) -> None:
    """The energy (m D(k, m))² for m = 1, 2, 4, …, in each channel and in their sum.

    Series s runs from cut `ends[s]` to the next of those. At scale j, `shares[s, j]` gets the share
    of its places that are at least m from every cut, while that is `least_share` or more.
    `noise[:, s, j]` gets the MEAN and the MEAN_SQUARE of the energy there, and `peaks[i, j]` the
    highest local maximum within m of cut i that is nearer to it than to any other. These come as
    zeros. `sums` and `near` are working space.
    """
    rows = near.shape[1]
    for s in range(len(ends) - 1):
        first, last, start = ends[s], ends[s + 1], grid[SAMPLES, s]
        n = grid[SAMPLES, s + 1] - start
        if last - first < 2:
            continue
        source, at, shift, size = z, start, 0, 1
        if n > LONGEST_SUMMED:
            source, at, shift, size = octets, grid[OCTETS, s], OCTET_OCTAVE, OCTET
        largest = 0.0
        for c in range(len(z)):
            total = sums[c, 0] = 0.0
            for i in range(n >> shift):
                total += size * (source[c, index(at + i)] - z[c, index(start)])
                sums[c, index(i + 1)], largest = total, max(largest, abs(total))

        for j in range(shares.shape[1]):
            m, away, count = 1 << j, 0, 0
            for i in range(first, last):
                away += max(cuts[i + 1] - cuts[i] - 2 * m + 1, 0)
            if away < max(least_share * n, 1):
                break
            half, skipped = max(m // 2, 1), 0
            stride = max(half, away // NOISE_PLACES)
            for i in range(first, last):
                k, stop = cuts[i] - start + m + skipped, cuts[i + 1] - start - m + 1
                while k < stop:
                    _energies(z, sums, start, shift, k, m, near[0])
                    for r in range(rows):
                        noise[MEAN_ROOT, s, j, r] += math.sqrt(near[0, r])
                        noise[MEAN, s, j, r] += near[0, r]
                        noise[MEAN_SQUARE, s, j, r] += near[0, r] * near[0, r]
                    k, count = k + stride, count + 1
                if cuts[i + 1] - cuts[i] >= 2 * m:
                    skipped = k - stop
            shares[s, j] = away / (n - 2 * m + 1)
            for r in range(rows):
                noise[MEAN, s, j, r] = noise[MEAN, s, j, r] / count + (SUM_ROUNDING * largest) ** 2
                noise[MEAN_SQUARE, s, j, r] /= count
                noise[MEAN_ROOT, s, j, r] = (
                    noise[MEAN_ROOT, s, j, r] / count + SUM_ROUNDING * largest
                )

            for i in range(first + 1, last):
                for t in range(2 * REACH + 1):
                    k = min(max(cuts[i] - start + (t - REACH) * half, m), n - m)
                    _energies(z, sums, start, shift, k, m, near[t])
                for t in range(1, 2 * REACH):
                    offset = (t - REACH) * half
                    room = cuts[i + 1] - cuts[i] if offset > 0 else cuts[i] - cuts[i - 1]
                    own = room < m or 2 * abs(offset) < room
                    if own and abs(offset) <= m and m <= cuts[i] - start + offset <= n - m:
                        for r in range(rows):
                            if near[t, r] >= max(near[t - 1, r], near[t + 1, r], peaks[i, j, r]):
                                peaks[i, j, r] = near[t, r]
