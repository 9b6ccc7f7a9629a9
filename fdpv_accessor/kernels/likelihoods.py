"""The likelihoods of the block means around a boundary, under noises whose spectra are given.

The products are written out, since BLAS would round a boundary differently in each batch.
"""

import math

from .jit import Floats, Ints, helper, index, scalar, scalar_kernel

# Each side is reduced to at most this many block means, on which any noise has a simple spectrum.
SIDE_BLOCKS = 32
WAVES = 2 * SIDE_BLOCKS
# A sum of squares is known to this share of the one that it was taken from.
SQUARES_ROUNDING = 1e-14
# The two rows of likelihoods that each site has for each channel.
WITHOUT, WITH_CHANGE = range(2)


@helper
def _times(matrix: Floats, rows: int, vector: Floats, count: int, out: Floats) -> None:
    """The first `rows` of a matrix times a vector. The matrix is 0 past column `count`."""
    whole = (count + 7) & ~7  # which leaves the vectorised loop no remainder
    for pair in range((rows + 1) // 2):  # two rows at a time share their loads
        i, j, one, other = index(2 * pair), index(min(2 * pair + 1, rows - 1)), 0.0, 0.0
        for k in range(whole):
            one, other = one + matrix[i, k] * vector[k], other + matrix[j, k] * vector[k]
        out[i], out[j] = one, other


@scalar
def _add_row(
    blocks: Floats, side: int, cosines: Floats, precisions: Floats, waves: Floats, products: Floats
) -> None:
    """Put the cosine transform of some blocks in the last row but one of `waves`, and its weighted
    products with the rows up to there in `products`. The last row is working space."""
    own, scratch = waves[-2], waves[-1]
    # Every other cosine is antisymmetric about the boundary, and the rest are symmetric.
    for parity in range(2):
        for b in range(side):
            scratch[b] = blocks[b] + (2 * parity - 1) * blocks[index(2 * side - 1 - b)]
        _times(cosines[parity], side, scratch, side, own[parity * SIDE_BLOCKS :])
    for j in range(len(waves) - 1):
        for w in range(len(own)):
            scratch[w] = own[w] * waves[j, w]
        _times(precisions, len(precisions), scratch, len(own), products[j])


@scalar
def _eliminate(products: Floats, row: int, shared: int, squares: Floats) -> None:
    """Take the rows before it out of a row, by Gaussian elimination. `squares` gets what is left of
    its own sum of squares after the `shared` ones, and after all."""
    own = index(row)
    for p in range(row):
        for noise in range(products.shape[2]):
            if p == shared:
                squares[WITHOUT, noise] = products[own, own, noise]
            factor = products[own, p, noise] / (products[p, p, noise] + 1e-300)
            for j in range(p + 1, row + 1):
                products[own, index(j), noise] -= factor * products[index(j), p, noise]
            squares[WITH_CHANGE, noise] = products[own, own, noise]


@scalar
def _to_likelihoods(
    squares: Floats, floor: float, df: int, scales: Floats, products: Floats, shared: int
) -> None:
    """Turn the two rows of residual sums of squares into likelihoods, as shares of the largest."""
    least, largest = math.inf, 0.0
    for noise in range(len(scales)):
        lowest = floor + SQUARES_ROUNDING * squares[WITHOUT, noise]
        squares[WITHOUT, noise] = max(squares[WITHOUT, noise], lowest)
        squares[WITH_CHANGE, noise] = max(squares[WITH_CHANGE, noise], lowest)
        least = min(least, squares[WITH_CHANGE, noise])
    for noise in range(len(scales)):
        scale = scales[noise]
        for p in range(shared):
            scale /= math.sqrt(abs(products[p, p, noise] + 1e-300))
        for fit in range(2):  # in units of the least, no power overflows
            squares[fit, noise] = scale * math.sqrt(least / squares[fit, noise]) ** df
        largest = max(largest, squares[WITH_CHANGE, noise])
    for noise in range(len(scales)):
        squares[WITHOUT, noise] /= largest
        squares[WITH_CHANGE, noise] /= largest


@scalar_kernel
def restricted_likelihoods(
    designs: Floats,
    means: Floats,
    shared: int,
    order: Ints,
    design_of: Ints,
    sides: Ints,
    dfs: Ints,
    floors: Floats,
    cosines: Floats,
    precisions: Floats,
    scales: Floats,
    waves: Floats,
    products: Floats,
    out: Floats,
) -> None:
    """`out[k, c]` gets the likelihoods of channel c at site k, as shares of the largest.

    Site k has the regressors `designs[design_of[k]]`, which sites that follow each other in the
    `order` need only once. The change is that of those after the first `shared`. These and the
    noise's size are integrated out, which leaves |Σ|^(−1/2) |X'Σ⁻¹X|^(−1/2) RSS^(−df/2) (Harville
    1974). `scales` holds the first of these factors. An RSS counts as at least `floors[k]`.

    `waves` comes as zeros, with two more rows than there are regressors. `products` has one more
    on its first two axes, and the noises on its last.
    """
    regressors, design = designs.shape[1], -1
    for k in order:
        side = sides[k]
        done = regressors if design == design_of[k] else 0
        design = design_of[k]
        # The regressors take the first rows, and each channel in turn the last.
        for r in range(done, regressors + means.shape[1]):
            row, channel = min(r, regressors), max(r - regressors, 0)
            blocks = designs[design, r] if r < regressors else means[k, channel]
            _add_row(blocks, side, cosines[side], precisions[side], waves[: row + 2], products[row])
            squares = out[k, channel]
            _eliminate(products, row, shared, squares)
            if r >= regressors:
                _to_likelihoods(squares, floors[k], dfs[k], scales[side], products, shared)


@scalar_kernel
def averaged_ratios(
    likelihoods: Floats,
    odds: Floats,
    firsts: Ints,
    prior: Floats,
    most_neighbours: float,
    own_share: float,
    votes: Floats,
    out: Floats,
) -> None:
    """Raise `out[k]` to each channel's ratio of two likelihoods that are averaged over the noises.

    Series s has the sites from `firsts[s]` on. The weights of the noises at one are the `prior`
    times the likelihoods at the others, where a change has the `odds`. Those count as
    `most_neighbours` at most, and `own_share` of the prior stays as it was. `votes` is working
    space, with a row for each site of a series and one for their total. A row holds the site's
    log-likelihoods, and then its weights.
    """
    total = len(votes) - 1
    for s in range(len(firsts) - 1):
        first, count = firsts[s], firsts[s + 1] - firsts[s]
        power = min(most_neighbours / max(count - 1, 1), 1.0)
        for c in range(likelihoods.shape[1]):
            for noise in range(len(prior)):
                votes[total, noise] = 0.0
            for i in range(count):
                k = index(first + i)
                for noise in range(len(prior)):
                    either = likelihoods[k, c, WITHOUT, noise]
                    either += odds[k] * likelihoods[k, c, WITH_CHANGE, noise]
                    votes[i, noise] = max(math.log(either), -700.0) if count > 1 else 0.0
                    votes[total, noise] += votes[i, noise]
            for i in range(count):
                k, best, weights = index(first + i), -math.inf, 0.0
                for noise in range(len(prior)):
                    best = max(best, votes[total, noise] - votes[i, noise])
                for noise in range(len(prior)):
                    others = votes[total, noise] - votes[i, noise]
                    votes[i, noise] = prior[noise] * math.exp(power * (others - best))
                    weights += votes[i, noise]
                without, with_change, unit = 1e-300, 0.0, (1 - own_share) / weights
                for noise in range(len(prior)):
                    weight = unit * votes[i, noise] + own_share * prior[noise]
                    without += weight * likelihoods[k, c, WITHOUT, noise]
                    with_change += weight * likelihoods[k, c, WITH_CHANGE, noise]
                out[k] = max(out[k], with_change / without)
