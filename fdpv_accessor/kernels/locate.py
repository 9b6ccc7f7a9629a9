"""Moving each boundary to its best place between its neighbours."""

import math

import numpy as np

from .blocks import total_about
from .jit import Floats, Ints, helper, kernel
from .moments import COUNT, MEANS, copy_row, merge, summarise
from .room import first_after

# Places that are tried at once. A wider range is tried in strides, and then narrowed.
PLACES = 64
# Places whose gain is this many variances under the peak have under 0.3% of its likelihood.
DEPTH = 12.0


@helper
def _step_gains(z: Floats, a: int, b: int, places: Ints, sums: Floats, gains: Floats) -> None:
    """The CUSUM statistic at each place, summed over the channels."""
    count = len(places)
    for i in range(count):
        gains[i] = 0.0
    for c in range(len(z)):
        y, at = z[c], a
        origin, total = y[places[0]], 0.0
        for i in range(count):
            total += (
                y[at] - origin if places[i] == at + 1 else total_about(y[at : places[i]], origin)
            )
            sums[i], at = total, places[i]
        mean = (total + total_about(y[at:b], origin)) / (b - a)
        for i in range(count):
            before = float(places[i] - a)
            gains[i] += (sums[i] - before * mean) ** 2 * (b - a) / (before * (b - a - before))


@helper
def hinge_loss(m: Floats, a: int, b: int, c: int, knot: float) -> float:
    """How much the RSS of two lines rises if they must meet at `knot`."""
    spread, slopes = MEANS + 2 * c + 1, MEANS + 2 * c + 2
    to_a, to_b = knot - m[a, MEANS + c], knot - m[b, MEANS + c]
    if m[a, spread] <= 0 or m[b, spread] <= 0:
        return 0.0
    jumps = 0.0
    for i in range(c):
        jump = m[b, MEANS + i] - m[a, MEANS + i] + m[b, slopes + i] * to_b - m[a, slopes + i] * to_a
        jumps += jump * jump
    return jumps / (
        1 / m[a, COUNT] + 1 / m[b, COUNT] + to_a**2 / m[a, spread] + to_b**2 / m[b, spread]
    )


@helper
def _fit_gains(
    z: Floats, x: Floats, a: int, b: int, places: Ints, jump_price: float, m: Floats, gains: Floats
) -> None:
    """The gain of two regressions at each place. Lines meet, unless a jump is worth its price."""
    count, q, c = len(places), len(x), len(z)
    after, spare = PLACES + 2, 2 * PLACES + 4
    for i in range(count + 1):
        summarise(z, x, places[i - 1] if i else a, places[i] if i < count else b, m, i)
    copy_row(m, count, after + count - 1)
    for i in range(count - 2, -1, -1):
        merge(m, i + 1, after + i + 1, after + i, q, c)
    for i in range(count):
        if i:
            merge(m, i - 1, i, spare, q, c)
            copy_row(m, spare, i)
        gains[i] = merge(m, i, after + i, spare, q, c)
        if jump_price > 0:
            gains[i] -= min(hinge_loss(m, i, after + i, c, x[0, places[i]]), jump_price)


@helper
def _spread_places(clock: Floats, lo: int, hi: int, stride: int, places: Ints) -> int:
    """Fill in places from `lo` to `hi` that part no equal stamps, and return their number."""
    count = 0
    for i in range((hi - lo + stride - 1) // stride + 1):
        at = min(lo + i * stride, hi)
        while len(clock) and at <= hi and clock[at] == clock[at - 1]:
            at += 1
        if at <= hi and (count == 0 or at > places[count - 1]):
            places[count], count = at, count + 1
    return count


@helper
def _summarise_likelihood(
    gains: Floats, peak: int, before: float, after: float, weights: Floats
) -> tuple[int, int, int]:
    """The 2.5% point of a likelihood, its mean or else its clear peak, and its 97.5% point."""
    total, mean, below, lo, hi = 0.0, 0.0, 0.0, peak, peak
    for i in range(len(gains)):
        drop = (gains[peak] - gains[i]) / (after if i < peak else before)
        weights[i] = math.exp(-max(drop, 0.0) / 2) if drop < 2 * DEPTH else 0.0
        total, mean = total + weights[i], mean + weights[i] * i
    for i in range(len(gains)):
        middle, below = below + weights[i] / 2, below + weights[i]
        lo = min(lo, i) if middle >= 0.025 * total else lo
        hi = max(hi, i) if middle <= 0.975 * total else hi
    centre = int(mean / total + 0.499)
    if weights[peak] >= 0.499 * total or weights[centre] < 0.2:  # or it lies between two peaks
        centre = peak
    return min(lo, centre), centre, max(hi, centre)


@kernel
def relocate(
    z: Floats,
    x: Floats,
    clock: Floats,
    cuts: Ints,
    moving: Ints,
    span: float,
    jump_price: float,
    noise: Floats,
    m: Floats,
    places: Ints,
    work: Floats,
    bounds: Ints,
) -> None:
    """Move cuts, from left to right, to where they gain the most.

    A row of `moving` holds a cut's number, the least count of samples on each side, and the sample
    whose time ends the segment after it. A segment lasts at least `span`. `noise[k]` holds the
    long-run variance on each side, in which `jump_price` counts. If there are `bounds`, they get
    the 95% interval of each likelihood, and the cut goes to its mean unless the peak is clear.
    """
    gains, sums = work[0], work[1]
    for k in range(len(moving)):
        own, variance = moving[k, 0], max(noise[k, 0], noise[k, 1])
        a, b = cuts[own - 1], cuts[own + 1]
        lo, hi = a + moving[k, 1], b - moving[k, 1]
        if span > 0:
            lo = first_after(clock, lo, b, np.nextafter(clock[a] + span, -np.inf))
            hi = first_after(clock, a, hi + 1, clock[moving[k, 2]] - span) - 1
        count, peak, stride = 0, 0, 1
        while lo <= hi:
            stride = (hi - lo) // PLACES + 1
            count = _spread_places(clock, lo, hi, stride, places)
            if count == 0:
                break
            if len(x):
                _fit_gains(z, x, a, b, places[:count], jump_price * variance, m, gains)
            else:
                _step_gains(z, a, b, places[:count], sums, gains)
            peak = 0
            for i in range(count):  # the margin keeps rounding from deciding a tie
                peak = i if gains[i] > gains[peak] + 1e-11 * abs(gains[peak]) else peak
            cuts[own] = places[peak]
            first, last, floor = 0, count - 1, gains[peak] - DEPTH * variance
            while first < peak and gains[first] < floor:
                first += 1
            while last > peak and gains[last] < floor:
                last -= 1
            new_lo = places[first - 1] if first else lo
            new_hi = places[last + 1] if last < count - 1 else hi
            if stride == 1 or 3 * (new_hi - new_lo) > 2 * (hi - lo):
                break
            lo, hi = new_lo, new_hi
        if len(bounds) and count:
            first, centre, last = _summarise_likelihood(
                gains[:count], peak, noise[k, 0], noise[k, 1], sums
            )
            cuts[own] = places[centre]
            bounds[own, 0] = max(places[first] - stride // 2, a + 1)
            bounds[own, 1] = min(places[last] + stride // 2, b - 1)
