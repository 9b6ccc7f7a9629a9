"""The blocks around each boundary, which its segment test compares."""

from .blocks import total_by_octets
from .jit import Floats, Ints, index, scalar_kernel


@scalar_kernel
def window_means(
    rows: Floats,
    octets: Floats,
    zeros: Ints,
    starts: Ints,
    sizes: Ints,
    counts: Ints,
    out: Floats,
    first: int,
    stop: int,
) -> None:
    """`out[k, r]` gets the means of `counts[k]` blocks of `sizes[k]` samples from `starts[k]` on,
    less the first of those samples. Octet 0 would start at sample `zeros[k]`."""
    for k in range(first, stop):
        size = sizes[k]
        for r in range(len(rows)):
            origin = rows[r, index(starts[k])]
            for b in range(counts[k]):
                lo = starts[k] + b * size
                total = total_by_octets(rows, octets, r, zeros[k], lo, lo + size, origin)
                out[k, r, b] = total / size


@scalar_kernel
def window_scores(
    z: Floats,
    x: Floats,
    starts: Ints,
    sizes: Ints,
    counts: Ints,
    intercepts: Floats,
    centres: Floats,
    slopes: Floats,
    out: Floats,
) -> None:
    """For blocks as in `window_means`, the sums of e, of each x e, of each x² and of each x.

    The regressors x count from their `centres[k]`, and e is the residual of one channel about
    `intercepts[k]` and `slopes[k]`. `out[k]` comes as zeros, with a row for each of those sums.
    """
    q = len(x)
    for k in range(len(starts)):
        for b in range(counts[k]):
            for i in range(sizes[k]):
                t = index(starts[k] + b * sizes[k] + i)
                residual = z[t] - intercepts[k]
                for j in range(q):
                    residual -= slopes[k, j] * (x[j, t] - centres[k, j])
                out[k, 0, b] += residual
                for j in range(q):
                    regressor = x[j, t] - centres[k, j]
                    out[k, 1 + j, b] += regressor * residual
                    out[k, 1 + q + j, b] += regressor * regressor
                    out[k, 1 + 2 * q + j, b] += regressor


@scalar_kernel
def row_products(
    rows: Floats, matrices: Floats, sides: Ints, out: Floats, first: int, stop: int
) -> None:
    """Add `rows[k] @ matrices[sides[k]]` to `out[k]`. That matrix is 0 past row 2 `sides[k]`.

    BLAS would round a row differently in each batch.
    """
    for k in range(first, stop):
        own = index(sides[k])
        for r in range(rows.shape[1]):
            for group in range((sides[k] + 1) // 2):
                i = 4 * group  # four rows at a time spare most of the stores
                a, b, c, d = rows[k, r, i], rows[k, r, i + 1], rows[k, r, i + 2], rows[k, r, i + 3]
                for j in range(out.shape[2]):
                    total = a * matrices[own, index(i), j] + b * matrices[own, index(i + 1), j]
                    total += c * matrices[own, index(i + 2), j] + d * matrices[own, index(i + 3), j]
                    out[k, r, j] += total
