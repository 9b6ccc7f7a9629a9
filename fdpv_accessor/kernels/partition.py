"""Choosing among candidate boundaries: by merging, and by dynamic programming."""

import numpy as np

from .jit import Flags, Floats, Ints, index, scalar_kernel
from .moments import COUNT, copy_row, merge, welch_variance

# The penalty rises by this factor. It starts at FIRST_PENALTY, or at a sixteenth of a low ceiling.
RATIO, FIRST_PENALTY = 2**0.5, 0.5
# Rows of the arrays of `merge_upwards`.
STRENGTH, VARIANCE, SCORE = range(3)
PRECEDING, FOLLOWING = range(2)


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
    links: Ints,
    out: Floats,
) -> None:
    """In each run of rows, raise a penalty, and merge neighbours whose gain falls under it.

    Gains count in local variances, and fade beside a segment that is under the least size. Of the
    boundary before row k, `out[STRENGTH, k]` gets the penalty at which it went, if that is under
    its run's ceiling, and `out[VARIANCE, k]` its last local variance. Both come as infinity, and
    the SCORE as −1, which marks it as unknown. `links` comes with the row PRECEDING and FOLLOWING
    each, and two more rows for the boundaries that are due in this sweep and the next. `m` is
    overwritten.
    """
    for s in range(len(ceilings)):
        first, stop, ceiling = firsts[s], firsts[s + 1], ceilings[s]
        penalty, count, due, later = min(FIRST_PENALTY, ceiling / 16), 0, index(2), index(3)
        while penalty < ceiling:
            least, k = np.inf, links[FOLLOWING, index(first)] if count == 0 else stop
            while k < stop:
                score = np.inf if fixed[index(k)] else out[SCORE, index(k)]
                links[due, index(count)], least = k, min(least, score)
                count, k = count + (score < penalty), links[FOLLOWING, index(k)]

            i, waiting, merged = 0, 0, False
            while merged or i < count:
                k = links[FOLLOWING, index(k)] if merged else links[due, index(i)]
                i += i < count and links[due, index(i)] == k
                own, left = index(k), links[PRECEDING, index(k)]
                if k == stop or fixed[own]:
                    merged = False
                    continue
                if merged or out[SCORE, own] < 0:
                    # The edge of a much louder stretch must not drown a boundary in a quiet one.
                    variance = min(welch_variance(m, left, k, kurtosis[s]), 2 * out[VARIANCE, own])
                    shorter = min(m[index(left), COUNT], m[own, COUNT])
                    score = max(merge(m, left, k, len(m) - 1, q, c), 0.0) / variance
                    score *= (shorter / least_sizes[s]) ** 2 if shorter < least_sizes[s] else 1.0
                    out[SCORE, own], out[VARIANCE, own] = score, variance
                # A segment that has just grown waits for the next sweep, or it would run away.
                weak, again = out[SCORE, own] < penalty, k
                merged = weak and not merged
                if merged:
                    merge(m, left, k, left, q, c)
                    right, again = links[FOLLOWING, own], left
                    links[FOLLOWING, index(left)], links[PRECEDING, index(right)] = right, left
                    out[STRENGTH, own], out[SCORE, index(left)] = penalty, -1.0
                    weak = left != first and not (waiting and links[later, waiting - 1] == left)
                links[later, index(waiting)], waiting = again, waiting + weak

            least = penalty if count else least
            count, due, later = waiting, later, due
            while count == 0 and penalty <= least and penalty < ceiling:
                penalty *= RATIO


@scalar_kernel
def best_partition(
    m: Floats,
    fixed: Flags,
    penalties: Floats,
    latest: Ints,
    q: int | None,
    c: int | None,
    starts: Ints,
    totals: Floats,
    previous: Ints,
    chosen: Flags,
) -> None:
    """Choose the boundaries that minimise the RSS plus their penalties (PELT, Killick et al. 2012).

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
            if rival > rows and totals[i] > best + penalties[k]:
                rival = k
            if rival > latest[k + 1]:
                totals[kept] = totals[i] + merge(m, rows + i, k, rows + kept, q, c)
                starts[0, kept], starts[1, kept] = start, rival
                if start != previous[k] and (worst < 0 or totals[kept] > totals[worst]):
                    worst = kept
                kept += 1
        if best < np.inf:
            at, kept = (kept, kept + 1) if kept < room else (worst, kept)
            starts[0, at], starts[1, at], totals[at] = k, rows + 1, best + penalties[k]
            copy_row(m, k, rows + at)
        count, best, previous[k + 1] = kept, np.inf, anchor
        for i in range(count):
            if totals[i] * (1 + 1e-12) < best and starts[0, i] <= latest[k + 1]:
                best, previous[k + 1] = totals[i], starts[0, i]
    k = rows
    while k > 0:
        chosen[k], k = True, previous[k]
    chosen[0] = True
