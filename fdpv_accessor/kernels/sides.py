"""The blocks around each boundary, which its segment test compares."""

from .blocks import total_by_octets
from .jit import Floats, Ints, index, kernel, scalar_kernel


@scalar_kernel
def window_means(
    rows: Floats,
    octets: Floats,
    zeros: Ints,
    starts: Ints,
    sizes: Ints,
    counts: Ints,
    out: Floats,
) -> None:
    """`out[k, r]` gets the means of `counts[k]` blocks of `sizes[k]` samples from `starts[k]` on,
    less the first of those samples. Octet 0 would start at sample `zeros[k]`."""
    for k in range(len(starts)):
        size = sizes[k]
        for r in range(len(rows)):
            origin = rows[r, index(starts[k])]
            for b in range(counts[k]):
                lo = starts[k] + b * size
                total = total_by_octets(rows, octets, r, zeros[k], lo, lo + size, origin)
                out[k, r, b] = total / size


@kernel
def window_scores(
    z: Floats,
    x: Floats,
    starts: Ints,
    sizes: Ints,
    counts: Ints,
    intercepts: Floats,
    centres: Floats,
    slopes: Floats,
    residuals: Floats,
    out: Floats,
) -> None:
    """For blocks as in `window_means`, the sums of e, of each x e, of each x² and of each x.

    The regressors x count from their `centres[k]`, and e is the residual of one channel about
    `intercepts[k]` and `slopes[k]`. `out[k]` has a row for each of those sums. `residuals` is
    working space for one block.
    """
    q = len(x)
    for k in range(len(starts)):
        size, intercept = sizes[k], intercepts[k]
        for b in range(counts[k]):
            lo = starts[k] + b * size
            for i in range(size):
                residuals[i] = z[index(lo + i)] - intercept
            for j in range(q):
                slope, centre = slopes[k, j], centres[k, j]
                for i in range(size):
                    residuals[i] -= slope * (x[j, index(lo + i)] - centre)
            for j in range(q):
                e, xe, xx, total, centre = 0.0, 0.0, 0.0, 0.0, centres[k, j]
                for i in range(size):
                    regressor = x[j, index(lo + i)] - centre
                    e, xe = e + residuals[i], xe + regressor * residuals[i]
                    xx, total = xx + regressor * regressor, total + regressor
                out[k, 0, b], out[k, 1 + j, b] = e, xe
                out[k, 1 + q + j, b], out[k, 1 + 2 * q + j, b] = xx, total
