"""A straight line between changes, on the real times of the samples."""

import math
from typing import NamedTuple

from ..jit import Floats, Ints, allocating, implements, inlined, vectorised
from ..moments import Moments, block_means, fitted_at, load, moment_table, store, weighted
from . import interface
from .interface import Side, Step, Traits

# Lines are fitted to pieces that fit the processor's cache, then merged.
PIECE = 2048
# Places for a boundary are tried in batches, which are a multiple of a vector's lanes.
BATCH, LANES = 256, 8
WORK = (5, BATCH)
# Added to divisors that are 0 when all the times of a stretch are equal.
TINY = 1e-300


class Slope(NamedTuple):
    y: Floats
    t: Floats
    continuous: bool
    work: Floats  # of the shape WORK


@vectorised
def _line_moments(y: Floats, t: Floats) -> Moments:
    n, t0, y0 = len(y), t[0], y[0]
    sum_t, sum_y, sum_tt, sum_ty = 0.0, 0.0, 0.0, 0.0
    for i in range(n):
        dt, dy = t[i] - t0, y[i] - y0
        sum_t += dt
        sum_y += dy
        sum_tt += dt * dt
        sum_ty += dt * dy
    spread = max(sum_tt - sum_t * sum_t / n, 0.0)
    slope = (sum_ty - sum_t * sum_y / n) / spread if spread > 0 else 0.0
    time, mean = t0 + sum_t / n, y0 + sum_y / n
    rss = 0.0
    for i in range(n):
        rss += ((y[i] - mean) - slope * (t[i] - time)) ** 2
    return Moments(float(n), mean, rss, time, spread, slope)


@inlined
def _common_line(left: Moments, right: Moments) -> tuple[float, float, float]:
    """The spread and slope of one line through both stretches, and the squares that it adds."""
    weight = left.n * right.n / (left.n + right.n)
    run, rise = right.time - left.time, right.mean - left.mean
    spread = left.spread + right.spread + weight * run * run
    product = left.spread * left.slope + right.spread * right.slope + weight * run * rise
    slope = product / (spread + TINY)
    added = left.spread * (left.slope - slope) ** 2 + right.spread * (right.slope - slope) ** 2
    return spread, slope, added + weight * (rise - slope * run) ** 2


@inlined
def _leverage(fit: Moments, time: float) -> float:
    """The variance of the line at `time`, under unit noise."""
    tilt = (time - fit.time) * (time - fit.time) / fit.spread
    return 1 / fit.n + (tilt if fit.spread > 0 else 0.0)


@inlined
def _hinge_loss(left: Moments, right: Moments, knot: float) -> float:
    """The squares added by making the two lines meet at `knot`."""
    jump = fitted_at(right, knot) - fitted_at(left, knot)
    return jump * jump / (_leverage(left, knot) + _leverage(right, knot))


@inlined
def _gain(left: Moments, right: Moments, knot: float, joined: bool) -> float:
    free = _common_line(left, right)[2]
    if not joined:
        return free
    hinged = free - _hinge_loss(left, right, knot)
    return hinged if hinged > 0 else 0.0


@implements(interface.traits, Slope)
def _traits(model: Slope) -> Traits:
    return Traits(2, 3, 1, True)


@implements(interface.merge, Slope)
def _merge(model: Slope, left: Moments, right: Moments) -> Moments:
    spread, slope, added = _common_line(left, right)
    n = left.n + right.n
    mean = left.mean + (right.mean - left.mean) * (right.n / n)
    time = left.time + (right.time - left.time) * (right.n / n)
    return Moments(n, mean, left.rss + right.rss + added, time, spread, slope)


@implements(interface.summarise, Slope)
def _summarise(model: Slope, lo: int, hi: int) -> Moments:
    fit = Moments(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for start in range(lo, hi, PIECE):
        stop = min(start + PIECE, hi)
        piece = _line_moments(model.y[start:stop], model.t[start:stop])
        fit = piece if start == lo else interface.merge(model, fit, piece)
    return fit


@implements(interface.gain, Slope)
def _boundary_gain(model: Slope, left: Moments, right: Moments, at: int, joined: bool) -> float:
    return _gain(left, right, model.t[at], joined)


@implements(interface.coarsen, Slope)
def _coarsen(model: Slope, size: int, space: Floats) -> Slope:
    n = len(model.y) // size
    y, t = space[:n], space[n : 2 * n]
    block_means(model.y, size, y)
    block_means(model.t, size, t)
    return Slope(y, t, model.continuous, model.work)


@vectorised
def _mean_square_bend(y: Floats, t: Floats, limit: float) -> float:
    """The variance of each sample about the chord through its two neighbours."""
    total, most = 0.0, limit * limit / 2
    for i in range(len(y) - 2):
        before, after = t[i + 1] - t[i] + 1e-50, t[i + 2] - t[i + 1] + 1e-50
        bend = (y[i + 1] - y[i]) * after - (y[i + 2] - y[i + 1]) * before
        square = bend * bend / (2 * (before * before + before * after + after * after))
        total += square if square < most else most
    return total / max(len(y) - 2, 1)


@implements(interface.roughness, Slope)
def _roughness(model: Slope, lo: int, hi: int, limit: float) -> float:
    return _mean_square_bend(model.y[lo:hi], model.t[lo:hi], limit)


@implements(interface.derivatives, Slope)
def _derivatives(model: Slope, first: int, out: Floats) -> None:
    y, t = model.y[first - 2 :], model.t[first - 2 :]
    for i in range(len(out)):
        before, after = t[i + 1] - t[i], t[i + 3] - t[i + 2]
        bend = (y[i + 3] - y[i + 2]) * before - (y[i + 1] - y[i]) * after
        out[i] = bend / math.sqrt(2 * (before * before + after * after) + TINY)


@implements(interface.residuals, Slope)
def _residuals(model: Slope, fit: Moments, first: int, out: Floats) -> None:
    y, t = model.y[first:], model.t[first:]
    for i in range(len(out)):
        out[i] = y[i] - fitted_at(fit, t[i])


@inlined
def _sums(fit: Moments, common: Moments, origin: float) -> tuple[float, float, float, float, float]:
    """Sums of 1, t, t², r and t r, with t counted from `origin` and r left by the common line."""
    time, excess = fit.time - origin, fit.mean - fitted_at(common, fit.time)
    product = fit.spread * (fit.slope - common.slope) + fit.n * time * excess
    return fit.n, fit.n * time, fit.spread + fit.n * time * time, fit.n * excess, product


@inlined
def _line(n: float, sum_t: float, sum_tt: float, sum_r: float, sum_tr: float) -> Moments:
    share = 1 / n
    time, mean = sum_t * share, sum_r * share
    spread = sum_tt - sum_t * time
    slope = (sum_tr - sum_t * mean) / spread
    sloped = spread > 1e-12 * sum_tt  # or it is mere rounding, and the times are equal
    return Moments(n, mean, 0.0, time, spread if sloped else 0.0, slope if sloped else 0.0)


@implements(interface.split_gains, Slope)
def _split_gains(
    model: Slope, left: Moments, right: Moments, at: int, first: int, joined: bool, out: Floats
) -> None:
    common, origin, work = interface.merge(model, left, right), model.t[at], model.work
    n1, t1, tt1, r1, tr1 = _sums(left, common, origin)
    n2, t2, tt2, r2, tr2 = _sums(right, common, origin)
    # Moving outwards from `at` keeps the sums of a short side exact beside a long one.
    for step in (-1, 1):
        k, dt, dtt, dr, dtr = at, 0.0, 0.0, 0.0, 0.0
        while first <= k < first + len(out):
            count = min(BATCH, k - first + 1 if step < 0 else first + len(out) - k)
            for i in range(count):
                here = k + step * i
                work[0, i], work[1, i], work[2, i], work[3, i] = dt, dtt, dr, dtr
                work[4, i], moved = model.t[here] - origin, here - (step < 0)
                t, r = model.t[moved] - origin, model.y[moved] - fitted_at(common, model.t[moved])
                dt, dtt, dr, dtr = (
                    dt + step * t,
                    dtt + step * t * t,
                    dr + step * r,
                    dtr + step * t * r,
                )
            # The divisions get a loop of their own, in whole vectors: the surplus is not read.
            for i in range(count + -count % LANES):
                dn, a, b, c, d = (
                    float(k - at + step * i),
                    work[0, i],
                    work[1, i],
                    work[2, i],
                    work[3, i],
                )
                before = _line(n1 + dn, t1 + a, tt1 + b, r1 + c, tr1 + d)
                after = _line(n2 - dn, t2 - a, tt2 - b, r2 - c, tr2 - d)
                work[4, i] = _gain(before, after, work[4, i], joined)
            for i in range(count):
                out[k - first + step * i] = work[4, i]
            k += step * count


@implements(interface.joins, Slope)
def _joins(model: Slope) -> tuple[bool, bool]:
    return True, model.continuous


@allocating
def join_lines(model: Slope, cuts: Ints, fits: Floats, breaks: Ints) -> Floats:
    """The least-squares lines that meet at each segment's first time, except at `breaks`.

    One sweep forward carries what the earlier segments say about the value at each knot, one
    sweep back what the later ones say. Each line is then fitted to its samples and both.
    """
    count = len(fits)
    joined = moment_table(count)
    for k in range(count):
        store(joined, k, load(fits, k))
    for backward in (False, True):
        carried = load(fits, count - 1 if backward else 0)
        for step in range(1, count):
            k = count - 1 - step if backward else step
            shared = k + 1 if backward else k
            if breaks[shared]:
                carried = load(fits, k)
                continue
            knot = model.t[cuts[shared]]
            hint = Moments(
                1 / _leverage(carried, knot), fitted_at(carried, knot), 0.0, knot, 0.0, 0.0
            )
            carried = interface.merge(model, load(fits, k), hint)
            store(joined, k, interface.merge(model, load(joined, k), hint))
    return joined


@implements(interface.join, Slope)
def _join(model: Slope, cuts: Ints, fits: Floats, breaks: Ints) -> Floats:
    return join_lines(model, cuts, fits, breaks) if model.continuous else fits


@implements(interface.step_test, Slope)
def _step_test(
    model: Slope, left: Moments, right: Moments, at: int, before: Side, after: Side
) -> Step:
    left, right = weighted(left, 1 / before.variance), weighted(right, 1 / after.variance)
    knot = model.t[at]
    variance = 1 / (left.spread + TINY) + 1 / (right.spread + TINY)
    if model.continuous and left.spread > 0 and right.spread > 0:
        lever = (knot - right.time) / right.spread + (knot - left.time) / left.spread
        variance -= lever * lever / (_leverage(left, knot) + _leverage(right, knot))
    df_num = 1.0 if model.continuous else 2.0
    statistic = _gain(left, right, knot, model.continuous) / df_num
    return Step(right.slope - left.slope, math.sqrt(variance), statistic, df_num, before.df, 1.0)


@implements(interface.classical_noise, Slope)
def _classical_noise(model: Slope, left: Moments, right: Moments, at: int) -> Side:
    rss, df = left.rss + right.rss, left.n + right.n - 4
    if model.continuous:
        rss, df = rss + _hinge_loss(left, right, model.t[at]), df + 1
    df = max(df, 1.0)
    return Side(rss / df, df)


@implements(interface.estimate, Slope)
def _estimate(model: Slope, fit: Moments) -> float:
    return fit.slope
