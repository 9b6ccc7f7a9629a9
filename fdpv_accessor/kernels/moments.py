"""Least squares on segments, from centred moments that merge (Chan, Golub and LeVeque 1983).

A segment is a row of a table. With q regressors x and c channels z, the row holds: the count; the
mean local variance; the means of z; the means of x; then for each regressor its centred products
with x and z; and last the same block once more, solved for the coefficients.
"""

import math

import numpy as np

from .blocks import total_about
from .jit import Floats, Ints, helper, index, kernel, routine

COUNT, LOCAL_VARIANCE, MEANS = 0, 1, 2
# A regressor has no coefficient where the others leave less than this share of its variance.
COLLINEAR = 1e-10


def moment_table(rows: int, q: int, c: int) -> Floats:
    return np.zeros((rows, MEANS + (c + q) * (1 + 2 * q)))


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
        y = x[i] if i < q else z[i - q]
        own = MEANS + (c + i if i < q else i - q)
        mean = m[row, own] = y[lo] + total_about(y, lo, hi, y[lo]) / (hi - lo)
        for j in range(min(i + 1, q)):
            product = _product(y, mean, x[j], m[row, MEANS + c + j], lo, hi)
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
def summarise(z: Floats, x: Floats, lo: int, hi: int, m: Floats, row: int) -> None:
    """The moments of the samples from `lo` to `hi`, less the local variance."""
    n = m[row, COUNT] = hi - lo
    if len(x) != 1 or len(z) != 1:
        _summarise_any(z, x, lo, hi, m, row)
        return
    z0, x0, sum_z, sum_x, xz, xx = z[0, lo], x[0, lo], 0.0, 0.0, 0.0, 0.0
    for i in range(hi - lo):
        dz, dx = z[0, index(lo + i)] - z0, x[0, index(lo + i)] - x0
        sum_z, sum_x, xz, xx = sum_z + dz, sum_x + dx, xz + dx * dz, xx + dx * dx
    m[row, MEANS], m[row, MEANS + 1] = z0 + sum_z / n, x0 + sum_x / n
    _put_line(m, row, xz - sum_x * sum_z / n, xx - sum_x * sum_x / n)


@routine
def _merge_slopes(m: Floats, a: int, b: int, out: int, q: int, c: int, weight: float) -> float:
    width = c + q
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
    return gain


@helper
def merge(m: Floats, a: int, b: int, out: int, q: int, c: int) -> float:
    """Pool rows `a` and `b` into a third. Returns the gain: how much that raises the RSS."""
    count = m[a, COUNT] + m[b, COUNT]
    share, gain = m[b, COUNT] / count, 0.0
    m[out, COUNT] = count
    m[out, LOCAL_VARIANCE] = (1 - share) * m[a, LOCAL_VARIANCE] + share * m[b, LOCAL_VARIANCE]
    for i in range(MEANS, MEANS + c + q):
        step = m[b, i] - m[a, i]
        m[out, i], gain = m[a, i] + share * step, gain + step * step
    if q == 1 and c == 1:
        weight, dz, dx = (
            m[a, COUNT] * share,
            m[b, MEANS] - m[a, MEANS],
            m[b, MEANS + 1] - m[a, MEANS + 1],
        )
        xx_a, xx_b = m[a, MEANS + 3], m[b, MEANS + 3]
        slope = _put_line(
            m,
            out,
            m[a, MEANS + 2] + m[b, MEANS + 2] + weight * dx * dz,
            xx_a + xx_b + weight * dx * dx,
        )
        return (
            weight * (dz - slope * dx) ** 2
            + xx_a * (m[a, MEANS + 4] - slope) ** 2
            + xx_b * (m[b, MEANS + 4] - slope) ** 2
        )
    if q:
        return _merge_slopes(m, a, b, out, q, c, m[a, COUNT] * share)
    return gain * m[a, COUNT] * share


@helper
def welch_variance(m: Floats, a: int, b: int, kurtosis: float) -> float:
    """The local variance that counts for the difference of two segments (Welch 1947).

    A mean of few samples keeps some of their heavy tails. As in Bernstein's inequality, that
    raises the variance by √r + r, where r is the excess kurtosis over the count.
    """
    total = m[a, LOCAL_VARIANCE] * m[b, COUNT] + m[b, LOCAL_VARIANCE] * m[a, COUNT]
    tails = kurtosis / min(m[a, COUNT], m[b, COUNT])
    return (1 + math.sqrt(tails) + tails) * total / (m[a, COUNT] + m[b, COUNT])


@helper
def copy_row(m: Floats, source: int, target: int) -> None:
    for i in range(m.shape[1]):
        m[target, i] = m[source, i]


@kernel
def summarise_segments(z: Floats, x: Floats, cuts: Ints, m: Floats) -> None:
    for k in range(len(cuts) - 1):
        summarise(z, x, cuts[k], cuts[k + 1], m, k)


@kernel
def average_segments(z: Floats, cuts: Ints, m: Floats) -> None:
    """`summarise_segments` where there is no regressor."""
    for c in range(len(z)):
        y = z[c]
        for k in range(len(cuts) - 1):
            lo, hi = cuts[k], cuts[k + 1]
            m[k, COUNT], m[k, MEANS + c] = (
                hi - lo,
                y[lo] + total_about(y, lo, hi, y[lo]) / (hi - lo),
            )


@kernel
def neighbour_gains(m: Floats, rows: Ints, kurtosis: Floats, q: int, c: int, out: Floats) -> None:
    """The gain at the start of each of `rows`, and its local variance.

    The last row of `m` is scratch.
    """
    for k in range(len(rows)):
        out[0, k] = merge(m, rows[k] - 1, rows[k], len(m) - 1, q, c)
        out[1, k] = welch_variance(m, rows[k] - 1, rows[k], kurtosis[k])


@kernel
def means_and_squares(y: Floats, cuts: Ints, out: Floats) -> None:
    """The mean of each segment that is not empty, and its sum of squares about that."""
    for k in range(len(cuts) - 1):
        lo, hi = cuts[k], cuts[k + 1]
        if lo < hi:
            mean = out[0, k] = y[lo] + total_about(y, lo, hi, y[lo]) / (hi - lo)
            out[1, k] = _product(y, mean, y, mean, lo, hi)
