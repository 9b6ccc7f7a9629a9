"""Least squares on segments, from centred moments that merge (Chan, Golub and LeVeque 1983).

A segment is a row of a table. With q regressors x and c channels z, the row holds: the count; the
mean local variance; the means of z; the means of x; then for each regressor its centred products
with x and z; and last the same block once more, solved for the coefficients. The last row of a
table is scratch.

Kernels take q and c as `kernel_shape` gives them. numba compiles only the branch that a None picks.
"""

import math

import numpy as np

from .blocks import BLOCK, OCTET, OCTETS, SAMPLES, step_mean, total_about, total_by_octets
from .jit import Floats, Ints, helper, index, kernel, routine, scalar, scalar_kernel

COUNT, LOCAL_VARIANCE, MEANS = 0, 1, 2
# A regressor has no coefficient where the others leave less than this share of its variance.
COLLINEAR = 1e-10
# A segment of under half a block can be a burst of noise that the block hides.
BRIEF = BLOCK // 2


def moment_table(rows: int, q: int, c: int) -> Floats:
    return np.zeros((rows, MEANS + (c + q) * (1 + 2 * q)))


def kernel_shape(q: int, c: int) -> tuple[int | None, int | None]:
    """With q as None where there is no regressor, and c as None for one line in one channel."""
    return q or None, None if q == c == 1 else c


@helper
def _product(a: Floats, a_mean: float, b: Floats, b_mean: float, lo: int, hi: int) -> float:
    total = 0.0
    for i in range(hi - lo):
        total += (a[index(lo + i)] - a_mean) * (b[index(lo + i)] - b_mean)
    return total


@routine
def solve(m: Floats, row: int, q: int, c: int) -> None:
    """Gauss-Jordan elimination. The coefficient of a collinear regressor is 0."""
    width = c + q
    given = MEANS + width
    solved = given + q * width
    for k in range(q * width):
        m[row, solved + k] = m[row, given + k]
    for j in range(q):
        own = solved + j * width
        pivot = m[row, own + c + j]
        inverse = 1 / pivot if pivot > COLLINEAR * m[row, given + j * width + c + j] else 0.0
        for k in range(width):
            m[row, own + k] *= inverse
        for i in range(q):
            factor = m[row, solved + i * width + c + j]
            if i != j:
                for k in range(width):
                    m[row, solved + i * width + k] -= factor * m[row, own + k]


@routine
def _summarise_any(z: Floats, x: Floats, lo: int, hi: int, m: Floats, row: int) -> None:
    c, q = len(z), len(x)
    for i in range(c + q):
        rows, r = (x, i) if i < q else (z, i - q)
        y = rows[r]
        own = MEANS + (c + i if i < q else i - q)
        mean = m[row, own] = y[lo] + total_about(rows, r, lo, hi, y[lo]) / (hi - lo)
        for j in range(min(i + 1, q)):
            product = _product(y, mean, x[j], m[row, MEANS + c + j], lo, hi)
            m[row, own + (j + 1) * (c + q)] = product
            if i < q:
                m[row, MEANS + (i + 1) * (c + q) + c + j] = product
    solve(m, row, q, c)


@routine
def _summarise_weighted(
    z: Floats, x: Floats, w: Floats, lo: int, hi: int, m: Floats, row: int
) -> None:
    """The count is the sum of the weights."""
    c, q = len(z), len(x)
    total = m[row, COUNT] = total_about(w[None], 0, lo, hi, 0.0)
    for i in range(c + q):
        y = x[i] if i < q else z[i - q]
        own = MEANS + (c + i if i < q else i - q)
        mean = m[row, own] = y[lo] + _product(y, y[lo], w, 0.0, lo, hi) / total
        for j in range(min(i + 1, q)):
            centre, product = m[row, MEANS + c + j], 0.0
            for t in range(lo, hi):
                product += w[index(t)] * (y[index(t)] - mean) * (x[j, index(t)] - centre)
            m[row, own + (j + 1) * (c + q)] = product
            if i < q:
                m[row, MEANS + (i + 1) * (c + q) + c + j] = product
    solve(m, row, q, c)


@helper
def _put_line(m: Floats, row: int, xz: float, xx: float) -> float:
    """For one regressor and one channel, which is common enough to be written out."""
    slope = xz / xx if xx > 0 else 0.0
    m[row, MEANS + 2], m[row, MEANS + 3] = xz, xx
    m[row, MEANS + 4], m[row, MEANS + 5] = slope, 1.0 if xx > 0 else 0.0
    return slope


@helper
def summarise(
    z: Floats, x: Floats, w: Floats | None, lo: int, hi: int, m: Floats, row: int, c: int | None
) -> None:
    """The moments of the samples from `lo` to `hi`, less the local variance."""
    if w is not None:
        _summarise_weighted(z, x, w, lo, hi, m, row)
        return
    n = m[row, COUNT] = hi - lo
    if c is not None:
        _summarise_any(z, x, lo, hi, m, row)
        return
    z0, x0, sum_z, sum_x, xz, xx = z[0, lo], x[0, lo], 0.0, 0.0, 0.0, 0.0
    for i in range(hi - lo):
        dz, dx = z[0, index(lo + i)] - z0, x[0, index(lo + i)] - x0
        sum_z, sum_x, xz, xx = sum_z + dz, sum_x + dx, xz + dx * dz, xx + dx * dx
    m[row, MEANS], m[row, MEANS + 1] = z0 + sum_z / n, x0 + sum_x / n
    _put_line(m, row, xz - sum_x * sum_z / n, xx - sum_x * sum_x / n)


@routine
def _merge_slopes(m: Floats, a: int, b: int, target: int, q: int, c: int) -> float:
    width, out = c + q, len(m) - 1
    weight = m[a, COUNT] * m[b, COUNT] / (m[a, COUNT] + m[b, COUNT])
    _merge_means(m, a, b, out, width)
    given = MEANS + width
    solved = given + q * width
    for j in range(q):
        apart = weight * (m[b, MEANS + c + j] - m[a, MEANS + c + j])
        for k in range(width):
            at = given + j * width + k
            m[out, at] = m[a, at] + m[b, at] + apart * (m[b, MEANS + k] - m[a, MEANS + k])
    solve(m, out, q, c)
    # The squared distance between the pooled fit and the two fits. Nothing large is subtracted.
    gain = 0.0
    for i in range(c):
        step = m[b, MEANS + i] - m[a, MEANS + i]
        for j in range(q):
            beta = solved + j * width + i
            step -= m[out, beta] * (m[b, MEANS + c + j] - m[a, MEANS + c + j])
            for k in range(q):
                other, spread = solved + k * width + i, given + j * width + c + k
                gain += (m[a, beta] - m[out, beta]) * m[a, spread] * (m[a, other] - m[out, other])
                gain += (m[b, beta] - m[out, beta]) * m[b, spread] * (m[b, other] - m[out, other])
        gain += weight * step * step
    copy_row(m, out, target)
    return gain


@scalar
def _merge_means(m: Floats, a: int, b: int, out: int, count: int) -> float:
    """Pool the counts, the local variances and `count` means. Returns the gain in the means."""
    one, other, to = index(a), index(b), index(out)
    n = m[one, COUNT]
    total = n + m[other, COUNT]
    share, gain = m[other, COUNT] / total, 0.0
    m[to, COUNT] = total
    m[to, LOCAL_VARIANCE] = (1 - share) * m[one, LOCAL_VARIANCE] + share * m[other, LOCAL_VARIANCE]
    i = MEANS
    # The gain is never negative, but a second exit keeps LLVM from unrolling a loop that mostly
    # runs once. That makes its callers several times smaller.
    while True:
        own = m[one, index(i)]
        step = m[other, index(i)] - own
        m[to, index(i)], gain, i = own + share * step, gain + step * step, i + 1
        if i == MEANS + count or gain < 0:
            return gain * n * share


@scalar
def _merge_lines(m: Floats, a: int, b: int, out: int) -> float:
    one, other = index(a), index(b)
    weight = m[one, COUNT] * m[other, COUNT] / (m[one, COUNT] + m[other, COUNT])
    dz, dx = m[other, MEANS] - m[one, MEANS], m[other, MEANS + 1] - m[one, MEANS + 1]
    xx_a, xx_b = m[one, MEANS + 3], m[other, MEANS + 3]
    slope_a, slope_b = m[one, MEANS + 4], m[other, MEANS + 4]
    xz = m[one, MEANS + 2] + m[other, MEANS + 2] + weight * dx * dz
    _merge_means(m, a, b, out, 2)
    slope = _put_line(m, out, xz, xx_a + xx_b + weight * dx * dx)
    miss, turn_a, turn_b = dz - slope * dx, slope_a - slope, slope_b - slope
    return weight * miss * miss + xx_a * turn_a * turn_a + xx_b * turn_b * turn_b


@scalar
def merge(m: Floats, a: int, b: int, out: int, q: int | None, c: int | None) -> float:
    """Pool rows `a` and `b` into any row. Returns the gain: how much that raises the RSS."""
    if q is None:
        return _merge_means(m, a, b, out, m.shape[1] - MEANS)
    if c is None:
        return _merge_lines(m, a, b, out)
    return _merge_slopes(m, a, b, out, q, c)


@scalar
def welch_variance(m: Floats, a: int, b: int, kurtosis: float) -> float:
    """The local variance that counts for the difference of two segments (Welch 1947).

    A mean of few samples keeps some of their heavy tails. As in Bernstein's inequality, that
    raises the variance by √r + r, where r is the excess kurtosis over the count.
    """
    n_a, n_b = m[index(a), COUNT], m[index(b), COUNT]
    total = m[index(a), LOCAL_VARIANCE] * n_b + m[index(b), LOCAL_VARIANCE] * n_a
    if kurtosis > 0:
        tails = kurtosis / (n_a if n_a < n_b else n_b)
        total *= 1 + math.sqrt(tails) + tails
    return total / (n_a + n_b)


@scalar
def copy_row(m: Floats, source: int, target: int) -> None:
    for i in range(m.shape[1]):
        m[index(target), i] = m[index(source), i]


@kernel
def summarise_segments(
    z: Floats,
    x: Floats,
    w: Floats | None,
    starts: Ints,
    stops: Ints,
    m: Floats,
    c: int | None,
    first: int,
    stop: int,
) -> None:
    for k in range(first, stop):
        summarise(z, x, w, starts[k], stops[k], m, k, c)


@scalar_kernel
def average_segments(
    z: Floats,
    octets: Floats,
    variance: Floats,
    grid: Ints,
    cuts: Ints,
    m: Floats,
    first: int,
    stop: int,
) -> None:
    """The count and the local variance of each segment, and the means of `z` if it has rows."""
    s = 0
    for k in range(first, stop):
        row, lo, hi = index(k), cuts[index(k)], cuts[index(k + 1)]
        while grid[SAMPLES, s + 1] <= lo:
            s += 1
        m[row, COUNT], m[row, LOCAL_VARIANCE] = hi - lo, step_mean(variance, grid, s, lo, hi)
        zero = grid[SAMPLES, s] - OCTET * grid[OCTETS, s]
        for c in range(len(z)):
            origin = z[c, index(lo)]
            total = total_by_octets(z, octets, c, zero, lo, hi, origin)
            m[row, MEANS + c] = origin + total / (hi - lo)


@scalar_kernel
def raise_short_variances(z: Floats, cuts: Ints, m: Floats) -> None:
    """Give each segment of 3 to 15 samples at least the variance of its own samples."""
    for k in range(len(cuts) - 1):
        lo, n, total = cuts[k], cuts[k + 1] - cuts[k], 0.0
        if 2 < n < BRIEF:
            for c in range(len(z)):
                for i in range(n):
                    deviation = z[c, index(lo + i)] - m[k, MEANS + c]
                    total += deviation * deviation
            m[k, LOCAL_VARIANCE] = max(m[k, LOCAL_VARIANCE], total / (len(z) * (n - 1)))


@scalar_kernel
def neighbour_gains(
    m: Floats, rows: Ints, kurtosis: Floats, q: int | None, c: int | None, out: Floats
) -> None:
    """The gain at the start of each of `rows`, and its local variance with and without tails."""
    for k in range(len(rows)):
        out[0, k] = merge(m, rows[k] - 1, rows[k], len(m) - 1, q, c)
        out[1, k] = welch_variance(m, rows[k] - 1, rows[k], kurtosis[k])
        out[2, k] = welch_variance(m, rows[k] - 1, rows[k], 0.0)


@kernel
def means_and_squares(y: Floats, cuts: Ints, out: Floats, first: int, stop: int) -> None:
    """The mean of each segment, and its sum of squares about that; NaN if it is empty."""
    for k in range(first, stop):
        lo, n = cuts[k], cuts[k + 1] - cuts[k]
        out[0, k] = out[1, k] = math.nan
        if n > 0:
            # One pass loses no precision about a median of three, which a spike does not move.
            a, b, c = y[index(lo)], y[index(lo + n // 2)], y[index(lo + n - 1)]
            origin, total, squares = max(min(a, b), min(max(a, b), c)), 0.0, 0.0
            for i in range(n):
                value = y[index(lo + i)] - origin
                total, squares = total + value, squares + value * value
            out[0, k], out[1, k] = origin + total / n, max(squares - total * total / n, 0.0)
