"""Moving each boundary to its best place between its neighbours."""

import math

import numpy as np

from .blocks import total_about
from .jit import Floats, Ints, helper, index, kernel, routine
from .moments import copy_row, merge, summarise
from .room import first_after

# Places that are tried at once. A wider range is tried in strides, and then narrowed.
PLACES = 64
AFTER, SPARE = PLACES + 2, 2 * PLACES + 4
# Places whose gain is this many variances under the peak have under 0.3% of its likelihood.
DEPTH = 12.0


@helper
def _step_gains(
    z: Floats, a: int, b: int, places: Ints, count: int, kept: int, sums: Floats, gains: Floats
) -> None:
    """The CUSUM statistic at each place, summed over the channels.

    A row of `sums` holds a channel's sums from `a` to each place, and last its total. If the places
    narrow the ones before, the first is their number `kept`; else that is -1.
    """
    for i in range(count):
        gains[i] = 0.0
    for c in range(len(z)):
        y = z[c]
        origin, at = y[a], places[0]
        total = sums[c, 0] = total_about(y, a, at, origin) if kept < 0 else sums[c, kept]
        for i in range(1, count):
            stop = places[i]
            total += y[index(at)] - origin if stop == at + 1 else total_about(y, at, stop, origin)
            sums[c, i], at = total, stop
        if kept < 0:
            sums[c, PLACES + 1] = total + total_about(y, at, b, origin)
        mean = sums[c, PLACES + 1] / (b - a)
        for i in range(count):
            before = float(places[i] - a)
            gains[i] += (sums[c, i] - before * mean) ** 2 * (b - a) / (before * (b - a - before))


@helper
def _line_gains(
    z: Floats,
    x: Floats,
    a: int,
    b: int,
    places: Ints,
    count: int,
    kept: int,
    jump_price: float,
    sums: Floats,
    gains: Floats,
) -> None:
    """The gain of two lines in one regressor. They meet, unless a jump is worth its price.

    `sums` is as for `_step_gains`, with rows for Σt and Σt², and Σy and Σty of each channel. They
    count from sample `a` and from the chord to sample b − 1, so a steep line costs no precision.
    """
    t0, n, end, jumps = x[0, a], float(b - a), PLACES + 1, sums[len(sums) - 1]
    for i in range(count):
        gains[i] = jumps[i] = 0.0
    for c in range(len(z)):
        y0, row = z[c, a], 4 * c
        chord = (
            (z[c, b - 1] - y0) / (x[0, b - 1] - t0) if jump_price > 0 and x[0, b - 1] > t0 else 0.0
        )
        st, stt, sy, sty, at = 0.0, 0.0, 0.0, 0.0, a
        if kept >= 0:
            st, stt, sy, sty, at = (
                sums[row, kept],
                sums[row + 1, kept],
                sums[row + 2, kept],
                sums[row + 3, kept],
                places[0],
            )
        for i in range(count + (kept < 0)):
            stop, slot = (places[i], i) if i < count else (b, end)
            for j in range(stop - at):
                t = x[0, index(at + j)] - t0
                y = z[c, index(at + j)] - y0 - chord * t
                st, stt, sy, sty = st + t, stt + t * t, sy + y, sty + t * y
            sums[row, slot], sums[row + 1, slot], sums[row + 2, slot], sums[row + 3, slot], at = (
                st,
                stt,
                sy,
                sty,
                stop,
            )
        st, stt, sy, sty = (
            sums[row, end],
            sums[row + 1, end],
            sums[row + 2, end],
            sums[row + 3, end],
        )
        tiny = 1e-13 * stt + 1e-300  # what rounding leaves of the spread of equal times
        slope = (sty - st * sy / n) / max(stt - st * st / n, tiny)
        for i in range(count):
            n1 = float(places[i] - a)
            t1, t2 = sums[row, i] / n1, (st - sums[row, i]) / (n - n1)
            y1, y2 = sums[row + 2, i] / n1, (sy - sums[row + 2, i]) / (n - n1)
            tt1, tt2 = sums[row + 1, i] - n1 * t1 * t1, stt - sums[row + 1, i] - (n - n1) * t2 * t2
            w1, w2 = 1 / tt1 if tt1 > tiny else 0.0, 1 / tt2 if tt2 > tiny else 0.0
            b1, b2 = (
                (sums[row + 3, i] - n1 * t1 * y1) * w1,
                (sty - sums[row + 3, i] - (n - n1) * t2 * y2) * w2,
            )
            weight = n1 * (n - n1) / n
            gains[i] += (
                weight * (y2 - y1 - slope * (t2 - t1)) ** 2
                + tt1 * (b1 - slope) ** 2
                + tt2 * (b2 - slope) ** 2
            )
            knot = x[0, index(places[i])] - t0
            jump = y2 + b2 * (knot - t2) - y1 - b1 * (knot - t1)
            jumps[i] += (
                jump * jump / (1 / weight + w1 * (knot - t1) ** 2 + w2 * (knot - t2) ** 2)
                if w1 * w2 > 0
                else 0.0
            )
    for i in range(count):
        gains[i] -= min(jumps[i], jump_price)


@routine
def _fit_gains(
    z: Floats,
    x: Floats,
    a: int,
    b: int,
    places: Ints,
    count: int,
    kept: int,
    kept_last: int,
    m: Floats,
    gains: Floats,
) -> None:
    """The gain of two regressions on several regressors at each place.

    Row i of `m` gets the moments before place i, and row AFTER + i those from there on. If the
    places narrow the ones before, they run from their number `kept` to `kept_last`.
    """
    q, c = len(x), len(z)
    if kept >= 0:
        copy_row(m, kept, 0)
        copy_row(m, AFTER + kept_last, AFTER + count - 1)
    for i in range(0 if kept < 0 else 1, count + (kept < 0)):
        summarise(
            z,
            x,
            places[i - 1] if i else a,
            places[i] if i < count else b,
            m,
            i if i < count else AFTER + count - 1,
        )
    for i in range(count - 2, -1, -1):
        merge(m, i + 1, AFTER + i + 1, AFTER + i, q, c)
    for i in range(count):
        if i:
            merge(m, i - 1, i, SPARE, q, c)
            copy_row(m, SPARE, i)
        gains[i] = merge(m, i, AFTER + i, SPARE, q, c)


@helper
def _spread_places(clock: Floats, lo: int, hi: int, stride: int, places: Ints) -> int:
    """Fill in places from `lo` to `hi` that part no equal stamps, and return their number."""
    count = 0
    while len(clock) and hi > lo and clock[hi] == clock[hi - 1]:
        hi -= 1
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
    # The mean is no good between two peaks, or far out on a side that is much louder.
    if weights[peak] >= 0.499 * total or gains[peak] - gains[centre] > 3 * min(before, after):
        centre = peak
    return min(lo, centre), centre, max(hi, centre)


@kernel
def relocate(
    z: Floats,
    x: Floats | None,
    clock: Floats,
    cuts: Ints,
    moving: Ints,
    span: float,
    jump_price: float,
    noise: Floats,
    m: Floats | None,
    places: Ints,
    work: Floats,
    bounds: Ints,
) -> None:
    """Move cuts, from left to right, to where they gain the most.

    Where the likelihood is flat over more than PLACES samples, that is the best of a grid.

    `x` is None if there is no regressor, and the scratch table `m` unless there are several. numba
    then compiles only the part that is needed.

    A row of `moving` holds a cut's number, the least count of samples on each side, and the sample
    whose time ends the segment after it. A segment lasts at least `span`. `noise[k]` holds the
    long-run variance on each side, in which `jump_price` counts. If there are `bounds`, they get
    the 95% interval of each likelihood, and the cut goes to its mean unless the peak is clear.
    """
    gains, weights, sums = work[0], work[1], work[2:]
    for k in range(len(moving)):
        own, variance = moving[k, 0], max(noise[k, 0], noise[k, 1])
        a, b = cuts[own - 1], cuts[own + 1]
        lo, hi = a + moving[k, 1], b - moving[k, 1]
        if span > 0:
            lo = first_after(clock, lo, b, np.nextafter(clock[a] + span, -np.inf))
            hi = first_after(clock, a, hi + 1, clock[moving[k, 2]] - span) - 1
        count, peak, stride, kept, kept_last = 0, 0, 1, -1, -1
        while lo <= hi:
            # A wide range needs only to be narrowed, so it gets fewer places.
            stride = (hi - lo) // (PLACES // 4 if kept < 0 and hi - lo > 4 * PLACES else PLACES) + 1
            count = _spread_places(clock, lo, hi, stride, places)
            if count == 0:
                break
            if x is None:
                _step_gains(z, a, b, places, count, kept, sums, gains)
            elif m is None:
                _line_gains(z, x, a, b, places, count, kept, jump_price * variance, sums, gains)
            else:
                _fit_gains(z, x, a, b, places, count, kept, kept_last, m, gains)
            peak = 0
            for i in range(count):  # the margin keeps rounding from deciding a tie
                peak = i if gains[i] > gains[peak] + 1e-11 * abs(gains[peak]) else peak
            cuts[own] = places[peak]
            first, last, floor = 0, count - 1, gains[peak] - DEPTH * variance
            while first < peak and gains[first] < floor:
                first += 1
            while last > peak and gains[last] < floor:
                last -= 1
            narrowed = kept >= 0
            kept, kept_last = max(first - 1, 0), min(last + 1, count - 1)
            if stride == 1 or (narrowed and 3 * (places[kept_last] - places[kept]) > 2 * (hi - lo)):
                break
            lo, hi = places[kept], places[kept_last]
        if len(bounds) and count:
            first, centre, last = _summarise_likelihood(
                gains[:count], peak, noise[k, 0], noise[k, 1], weights
            )
            cuts[own] = places[centre]
            bounds[own, 0] = max(places[first] - stride // 2, a + 1)
            bounds[own, 1] = min(places[last] + stride // 2, b - 1)
