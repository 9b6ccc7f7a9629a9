"""Generalised least squares on the block means around each boundary, under many kinds of noise."""

from .blocks import total_by_octets
from .jit import Floats, Ints, index, kernel, scalar_kernel

# The rows that `residual_squares` fills.
WITHOUT, WITH, INFORMATION = range(3)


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


@kernel
def residual_squares(
    means: Floats,
    design: Floats,
    shared: int,
    counts: Ints,
    cosines: Floats,
    precisions: Floats,
    waves: Floats,
    products: Floats,
    out: Floats,
    first: int,
    stop: int,
) -> None:
    """Regress each channel of `means[k]` on a constant and the rows of `design[k]`.

    All have `counts[k]` blocks. The rows of `cosines[counts[k] // 2]` turn those into waves, which
    are independent, and whose inverse variances under each noise are `precisions[counts[k] // 2]`.
    For each channel and noise, `out[:, k]` gets the weighted sum of squares that is left WITHOUT a
    change, when only the first `shared` regressors are fitted; that WITH all; and the determinant
    of the INFORMATION on the shared ones. `waves` and `products` are working space.
    """
    last, noises = design.shape[1], precisions.shape[2]
    for k in range(first, stop):
        count = counts[k]
        table = index(count // 2)
        for channel in range(means.shape[1]):
            # The regressors are the same for all channels.
            for i in range(last if channel else 0, last + 1):
                source, row = (design, i) if i < last else (means, channel)
                for w in range(count - 1):
                    total = 0.0
                    for b in range(count):
                        total += cosines[table, index(w), index(b)] * source[k, row, index(b)]
                    waves[i, index(w)] = total
            for i in range(last + 1):
                for j in range(i + 1):
                    for t in range(noises):
                        products[i, j, index(t)] = 0.0
                    for w in range(count - 1):
                        product = waves[i, index(w)] * waves[j, index(w)]
                        for t in range(noises):
                            products[i, j, index(t)] += (
                                product * precisions[table, index(w), index(t)]
                            )
            for t in range(noises):
                information = 1.0
                for i in range(last):  # Gaussian elimination, a regressor at a time
                    pivot = products[i, i, t]
                    if i < shared:
                        information *= pivot
                    elif i == shared:
                        out[WITHOUT, k, channel, t] = products[last, last, t]
                    for j in range(i + 1, last + 1):
                        factor = products[j, i, t] / pivot if pivot > 0 else 0.0
                        for other in range(i + 1, j + 1):
                            products[j, other, t] -= factor * products[other, i, t]
                out[WITH, k, channel, t] = products[last, last, t]
                out[INFORMATION, k, channel, t] = information
