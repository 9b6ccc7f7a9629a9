"""Choosing among candidate boundaries: by merging, and by dynamic programming."""

import numpy as np

from .jit import Flags, Floats, Ints, index, scalar_kernel
from .moments import COUNT, copy_row, merge, welch_variance

# The price rises by this factor. It starts at FIRST_PRICE, or at a sixteenth of a low ceiling.
RATIO, FIRST_PRICE = 2**0.5, 0.5


@scalar_kernel
def merge_upwards(
    m: Floats,
    firsts: Ints,
    fixed: Flags,
    q: int | None,
    c: int | None,
    ceilings: Floats,
    kurtosis: Floats,
    least_sizes: Ints,
    alive: Ints,
    scores: Floats,
    strengths: Floats,
    variances: Floats,
) -> None:
    """In each run of rows, raise a price, and merge neighbours whose gain falls under it.

    Gains count in local variances, and fade beside a segment that is under the least size.
    `strengths[k]` gets the price at which the boundary before row k went, if that is under its
    run's ceiling, and `variances[k]` its last local variance. Both come as infinity, `alive` as 0,
    1, 2, … and `scores` as −1. `m` is overwritten.
    """
    spare = len(m) - 1
    for s in range(len(ceilings)):
        ceiling, tails, least_size = ceilings[s], kurtosis[s], least_sizes[s]
        count, price = firsts[s + 1] - firsts[s], min(FIRST_PRICE, ceiling / 16)
        first = firsts[s]
        while price < ceiling and count > 1:
            kept, least, merged, left = 1, np.inf, False, first
            for i in range(1, count):
                k = alive[index(first + i)]
                own, score = index(k), scores[index(k)]
                if fixed[own]:
                    score = np.inf
                elif merged or score < 0:
                    # The edge of a much louder stretch must not drown a boundary in a quiet one.
                    variance = min(welch_variance(m, left, k, tails), 2 * variances[own])
                    shorter = min(m[index(left), COUNT], m[own, COUNT])
                    score = merge(m, left, k, spare, q, c) / variance
                    score *= (shorter / least_size) ** 2 if shorter < least_size else 1.0
                    scores[own], variances[own] = max(score, 0.0), variance
                # A segment that has just grown waits for the next sweep, or it would run away.
                merged = score < price and not merged
                if merged:
                    merge(m, left, k, left, q, c)
                    strengths[own], scores[index(left)], least = price, -1.0, 0.0
                else:
                    alive[index(first + kept)], kept, left = k, kept + 1, k
                    least = score if score < least else least
            count = kept
            while price <= least and price < ceiling:
                price *= RATIO


@scalar_kernel
def best_partition(
    m: Floats,
    fixed: Flags,
    prices: Floats,
    latest: Ints,
    q: int | None,
    c: int | None,
    starts: Ints,
    totals: Floats,
    previous: Ints,
    chosen: Flags,
) -> None:
    """Choose the boundaries that minimise the RSS plus their prices (PELT, Killick et al. 2012).

    Boundary k lies before row k of `m`. A segment that ends there starts at boundary `latest[k]`
    at the latest, unless it lies between two fixed ones. Only the best len(totals) starts are
    followed, in the rows of `m` after the segments. `starts[0]` holds
    them, and `starts[1]` the boundary that has overtaken each for good.
    """
    rows, room = len(fixed) - 1, len(totals)
    count, anchor, best = 0, 0, 0.0
    for k in range(rows):
        if fixed[k]:
            count, anchor, best = 0, k, 0.0
        kept, worst = 0, -1
        for i in range(count):
            start, rival = starts[0, i], starts[1, i]
            if rival > rows and totals[i] > best + prices[k]:
                rival = k
            if rival > latest[k + 1]:
                totals[kept] = totals[i] + merge(m, rows + i, k, rows + kept, q, c)
                starts[0, kept], starts[1, kept] = start, rival
                if start != previous[k] and (worst < 0 or totals[kept] > totals[worst]):
                    worst = kept
                kept += 1
        if best < np.inf:
            at, kept = (kept, kept + 1) if kept < room else (worst, kept)
            starts[0, at], starts[1, at], totals[at] = k, rows + 1, best + prices[k]
            copy_row(m, k, rows + at)
        count, best, previous[k + 1] = kept, np.inf, anchor
        for i in range(count):
            if totals[i] * (1 + 1e-12) < best and starts[0, i] <= latest[k + 1]:
                best, previous[k + 1] = totals[i], starts[0, i]
    k = rows
    while k > 0:
        chosen[k], k = True, previous[k]
    chosen[0] = True
