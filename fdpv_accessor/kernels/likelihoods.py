"""The likelihoods of the block means around a boundary, under noises whose spectra are given.

BLAS would round a boundary differently in each batch.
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
def _eliminate(products: Floats, row: int, first: int, stop: int) -> None:
    """Take the regressors from `first` to `stop` out of a row, by Gaussian elimination."""
    for p in range(first, stop):
        for j in range(p + 1, row + 1):
            own, other, column = index(row), index(j), index(p)
            for noise in range(products.shape[2]):
                pivot = products[column, column, noise] + 1e-300
                explained = products[own, column, noise] * products[other, column, noise] / pivot
                products[own, other, noise] -= explained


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
    """`out[k, c]` gets those of channel c at site k under each noise, as shares of the largest.

    Site k has the regressors `designs[design_of[k]]`, which sites that follow each other in the
    `order` need only once. The change is that of those after the first `shared`. These and the
    noise's size are integrated out, which leaves |Σ|^(−1/2) |X'Σ⁻¹X|^(−1/2) RSS^(−df/2) (Harville
    1974). `scales` holds the first of these factors. An RSS counts as at least `floors[k]`.

    `waves` comes as zeros, with two more rows than there are regressors. `products` has one more
    on its first two axes, and the noises on its last.
    """
    last, noises, design = designs.shape[1], scales.shape[1], -1
    for k in order:
        side, df = sides[k], dfs[k]
        known, design = last * (design == design_of[k]), design_of[k]
        for r in range(known, last + means.shape[1]):
            row, c = min(r, last), index(max(r - last, 0))
            blocks = designs[design, r] if r < last else means[k, c]
            _add_row(blocks, side, cosines[side], precisions[side], waves[: row + 2], products[row])
            _eliminate(products, row, 0, min(shared, row))
            for noise in range(noises):
                products[0, last, noise] = products[index(row), index(row), noise]
            _eliminate(products, row, shared, row)
            if r < last:
                continue

            # An RSS counts from the least of them, so that no power overflows.
            least = math.inf
            for noise in range(noises):
                floor = floors[k] + SQUARES_ROUNDING * products[0, last, noise]
                products[0, last, noise] = max(products[0, last, noise], floor)
                products[last, last, noise] = max(products[last, last, noise], floor)
                least = min(least, products[last, last, noise])
            largest = 0.0
            for noise in range(noises):
                scale = scales[index(side), noise]
                for p in range(shared):
                    scale /= math.sqrt(abs(products[p, p, noise] + 1e-300))
                for fit in range(2):
                    squares = products[index(fit * last), last, noise]
                    out[k, c, fit, noise] = scale * math.sqrt(least / squares) ** df
                largest = max(largest, out[k, c, WITH_CHANGE, noise])
            for noise in range(noises):
                out[k, c, WITHOUT, noise] /= largest
                out[k, c, WITH_CHANGE, noise] /= largest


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
    space, with a row for each site of a series and one for their total.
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
