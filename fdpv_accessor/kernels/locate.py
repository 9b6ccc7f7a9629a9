"""Moving each boundary to its best place between its neighbours."""

import math

import numpy as np

from .blocks import OCTET, total_by_octets
from .jit import Floats, Ints, helper, index, routine, scalar, scalar_kernel
from .moments import copy_row, merge, summarise
from .room import first_after

# Places that are tried at once. A wider range is tried at about half as many, and then narrowed.
PLACES = 64
# The columns of `moving`.
CUT, LEAST, END, ZERO = range(4)
# The rows of the working space.
GAINS, WEIGHTS, SUMS = range(3)
AFTER, SPARE = PLACES + 2, 2 * PLACES + 5
# Places whose gain is this many variances under the peak have under 0.3% of its likelihood.
DEPTH = 12.0


@scalar
def _step_gains(
    z: Floats,
    octets: Floats,
    zero: int,
    a: int,
    b: int,
    places: Ints,
    count: int,
    kept: int,
    work: Floats,
) -> None:
    """The CUSUM statistic at each place, summed over the channels.

    A row of `work` from SUMS on holds a channel's sums from `a` to each place, and last its total.
    If the places narrow the ones before, the first is their number `kept`; else that is -1.
    """
    for c in range(len(z)):
        row, origin = index(SUMS + c), z[c, index(a)]
        total, at = (0.0, a) if kept < 0 else (work[row, index(kept)], places[0])
        for i in range(count + (kept < 0)):
            stop = places[i] if i < count else b
            if stop == at + 1:
                total += z[c, index(at)] - origin
            else:
                total += total_by_octets(z, octets, c, zero, at, stop, origin)
            work[row, index(i if i < count else PLACES + 1)], at = total, stop
        mean = work[row, PLACES + 1] / (b - a)
        for i in range(count):
            before = float(places[i] - a)
            excess = work[row, i] - before * mean
            gain = excess * excess * (b - a) / (before * (b - a - before))
            work[GAINS, i] = gain + (work[GAINS, i] if c else 0.0)


@helper
def _line_gains(
    z: Floats,
    x: Floats,
    a: int,
    b: int,
    places: Ints,
    count: int,
    kept: int,
    jump_penalty: float,
    sums: Floats,
    gains: Floats,
) -> None:
    """The gain of two lines in one regressor. They meet, unless a jump is worth its penalty.

    `sums` is as for `_step_gains`, with rows for Σt and Σt², and Σy and Σty of each channel. They
    count from sample `a` and from the chord to sample b − 1, so a steep line costs no precision.
    """
    t0, n, end, jumps = x[0, a], float(b - a), PLACES + 1, sums[len(sums) - 1]
    for i in range(count):
        gains[i] = jumps[i] = 0.0
    for c in range(len(z)):
        y0, row = z[c, a], 4 * c
        chord = (
            (z[c, b - 1] - y0) / (x[0, b - 1] - t0)
            if jump_penalty > 0 and x[0, b - 1] > t0
            else 0.0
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
        gains[i] -= min(jumps[i], jump_penalty)


@routine
def _fit_gains(
    z: Floats,
    x: Floats,
    w: Floats | None,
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
            w,
            places[i - 1] if i else a,
            places[i] if i < count else b,
            m,
            i if i < count else AFTER + count - 1,
            c,
        )
    for i in range(count - 2, -1, -1):
        merge(m, i + 1, AFTER + i + 1, AFTER + i, q, c)
    for i in range(count):
        if i:
            merge(m, i - 1, i, i, q, c)
        gains[i] = merge(m, i, AFTER + i, SPARE, q, c)


@scalar
def _spread_places(
    clock: Floats | None, lo: int, hi: int, second: int, stride: int, extra: int, places: Ints
) -> int:
    """Fill in `lo`, `second`, more at that stride, `hi` and any `extra`, and return their number.

    A place that would part equal stamps gives way to the next that does not.
    """
    count = 0
    if clock is not None:
        while hi > lo and clock[hi] == clock[hi - 1]:
            hi -= 1
    at, due = lo, second
    while at <= hi:
        if clock is None or clock[at] != clock[at - 1]:
            places[index(count)], count = at, count + 1
            if at < extra < min(due, hi):
                at = extra
            else:
                at, due = max(min(due, hi), at + 1), due + stride
        else:
            at += 1
    return count


@scalar
def _summarise_likelihood(
    work: Floats, places: Ints, count: int, peak: int, before: float, after: float
) -> tuple[int, int, int]:
    """The 2.5% point of a likelihood, its mean or else its clear peak, and its 97.5% point."""
    total, mean, below, top = 0.0, 0.0, 0.0, work[GAINS, index(peak)]
    lo = hi = centre = places[index(peak)]
    for i in range(count):
        drop, variance = top - work[GAINS, i], after if i < peak else before
        weight = math.exp(-max(drop, 0.0) / variance / 2) if drop < 2 * DEPTH * variance else 0.0
        work[WEIGHTS, i], total, mean = weight, total + weight, mean + weight * (places[i] - centre)
    target, nearest = centre + math.floor(mean / total + 0.499), 0
    for i in range(count):
        middle, below = below + work[WEIGHTS, i] / 2, below + work[WEIGHTS, i]
        lo = places[i] if middle >= 0.025 * total and places[i] < lo else lo
        hi = places[i] if middle <= 0.975 * total and places[i] > hi else hi
        nearest = i if places[i] <= target else nearest
    # The mean is no good between two peaks, or far out on a side that is much louder.
    if 0.499 * total > 1 and top - work[GAINS, index(nearest)] <= 3 * min(before, after):
        centre = target
    return min(lo, centre), centre, max(hi, centre)


@scalar_kernel
def relocate(
    z: Floats,
    octets: Floats,
    x: Floats | None,
    w: Floats | None,
    clock: Floats | None,
    cuts: Ints,
    moving: Ints,
    span: float,
    jump_penalty: float,
    noise: Floats,
    m: Floats | None,
    places: Ints,
    work: Floats,
    bounds: Ints,
) -> None:
    """Move cuts, from left to right, to where they gain the most.

    Where the likelihood is flat over more than PLACES samples, it is taken on a grid.

    `x` is None for plain levels, the scratch table `m` unless there are weights `w` or several
    regressors, and the `clock` unless it rules places out. numba then compiles only what is needed.

    A row of `moving` holds a cut's number, the least count of samples on each side, the sample
    whose time ends the segment after it, and that at which octet 0 would start in its series. A
    segment lasts at least `span`. `noise[k]` holds the long-run variance on each side, in which
    `jump_penalty` counts. If there are `bounds`, they get the 95% interval of each likelihood, and
    the cut goes to its mean unless the peak is clear.
    """
    for k in range(len(moving)):
        own, zero, variance = index(moving[k, CUT]), moving[k, ZERO], max(noise[k, 0], noise[k, 1])
        a, b = cuts[index(moving[k, CUT] - 1)], cuts[index(moving[k, CUT] + 1)]
        lo, hi = a + moving[k, LEAST], b - moving[k, LEAST]
        if clock is not None and span > 0:
            lo = first_after(clock, lo, b, np.nextafter(clock[a] + span, -np.inf))
            hi = first_after(clock, a, hi + 1, clock[moving[k, END]] - span) - 1
        count, peak, stride, kept, kept_last, fine = 0, 0, 1, -1, -1, False
        while lo <= hi:
            fine |= hi - lo < PLACES
            stride = (hi - lo) // PLACES + 1
            second, extra = lo + stride, 0
            if not fine:
                # Whole octets are the quickest to sum. The present place is tried too, since the
                # edge of a short event is a peak that the strides could miss.
                stride = OCTET * ((hi - lo) // (OCTET * PLACES // 2) + 1)
                second, extra = lo + stride - (lo - zero) % OCTET, cuts[own]
            count = _spread_places(clock, lo, hi, second, stride, extra, places)
            if count == 0:
                break
            if x is None:
                _step_gains(z, octets, zero, a, b, places, count, kept, work)
            elif m is None:
                penalty = jump_penalty * variance
                _line_gains(z, x, a, b, places, count, kept, penalty, work[SUMS:], work[GAINS])
            else:
                _fit_gains(z, x, w, a, b, places, count, kept, kept_last, m, work[GAINS])
            peak, bar = 0, -1e308
            for i in range(count):
                if work[GAINS, i] > bar:  # the margin keeps rounding from deciding a tie
                    peak, bar = i, work[GAINS, i] + 1e-11 * abs(work[GAINS, i])
            cuts[own] = places[index(peak)]
            if stride == 1:
                break
            floor, kept, kept_last = work[GAINS, index(peak)] - DEPTH * variance, 0, count - 1
            while kept < peak and work[GAINS, index(kept + 1)] < floor:
                kept += 1
            while kept_last > peak and work[GAINS, index(kept_last - 1)] < floor:
                kept_last -= 1
            flat = 3 * (places[index(kept_last)] - places[index(kept)]) > 2 * (hi - lo)
            if flat and fine:
                break
            lo, hi, fine = places[index(kept)], places[index(kept_last)], fine or flat
        if len(bounds) and count:
            lo, at, hi = _summarise_likelihood(work, places, count, peak, noise[k, 0], noise[k, 1])
            if clock is not None:  # the first of equal stamps
                at = first_after(clock, places[0], at, np.nextafter(clock[at], -np.inf))
            cuts[own], bounds[own, 0] = at, max(min(lo, at) - stride // 2, a + 1)
            bounds[own, 1] = min(hi + stride // 2, b - 1)
