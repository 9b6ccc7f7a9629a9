"""Choosing among candidate boundaries: by merging, and by dynamic programming."""

import numpy as np

from .jit import Flags, Floats, Ints, kernel
from .moments import COUNT, copy_row, merge, welch_variance


@kernel
def merge_upwards(
    m: Floats,
    firsts: Ints,
    fixed: Flags,
    q: int,
    c: int,
    ratio: float,
    ceilings: Floats,
    kurtosis: Floats,
    least_sizes: Ints,
    alive: Ints,
    scores: Floats,
    strengths: Floats,
    variances: Floats,
) -> None:
    """Raise a price by powers of `ratio`, and merge neighbours whose gain falls under it.

    Gains count in local variances, and fade beside a segment that is under the least size.
    `strengths[k]`, which comes as infinity, gets the price at which the boundary before row k went,
    if that is under its series' ceiling, and `variances[k]` its last local variance. The rows of
    `m` are overwritten, and its last is scratch.
    """
    spare = len(m) - 1
    for s in range(len(ceilings)):
        count, price = firsts[s + 1] - firsts[s], min(0.5, ceilings[s] / 16)
        for i in range(count):
            alive[i], scores[firsts[s] + i] = firsts[s] + i, -1.0
        while price < ceilings[s] and count > 1:
            kept, least, merged = 1, np.inf, False
            for i in range(1, count):
                left, k = alive[kept - 1], alive[i]
                if fixed[k]:
                    scores[k] = np.inf
                elif merged or scores[k] < 0:
                    # The edge of a much louder stretch must not drown a boundary in a quiet one.
                    variance = welch_variance(m, left, k, kurtosis[s])
                    variances[k] = (
                        variance if variances[k] == 0 else min(variance, 2 * variances[k])
                    )
                    fade = min(min(m[left, COUNT], m[k, COUNT]) / least_sizes[s], 1.0) ** 2
                    scores[k] = max(merge(m, left, k, spare, q, c) * fade / variances[k], 0.0)
                # A segment that has just grown waits for the next sweep, or it would run away.
                merged = scores[k] < price and not merged
                if merged:
                    merge(m, left, k, spare, q, c)
                    copy_row(m, spare, left)
                    strengths[k], scores[left], least = price, -1.0, 0.0
                else:
                    alive[kept], kept, least = k, kept + 1, min(least, scores[k])
            count = kept
            while price <= least and price < ceilings[s]:
                price *= ratio


@kernel
def best_partition(
    m: Floats,
    fixed: Flags,
    prices: Floats,
    latest: Ints,
    q: int,
    c: int,
    starts: Ints,
    totals: Floats,
    previous: Ints,
    chosen: Flags,
) -> None:
    """Choose the boundaries that minimise the RSS plus their prices (PELT, Killick et al. 2012).

    Boundary k lies before row k of `m`. A segment that ends there starts at boundary `latest[k]`
    at the latest, unless it lies between two fixed ones. Only the best len(totals) starts are
    followed, in the rows of `m` after the segments; its last row is scratch. `starts[0]` holds
    them, and `starts[1]` the boundary that has overtaken each for good.
    """
    rows, spare, room = len(fixed) - 1, len(m) - 1, len(totals)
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
                totals[kept] = totals[i] + merge(m, rows + i, k, spare, q, c)
                copy_row(m, spare, rows + kept)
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
