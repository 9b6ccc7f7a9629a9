"""Penalised least squares: the exact minimum over all partitions, without an n × n matrix."""

import math

import numpy as np

from .envelope import solve_means
from .extremes import is_cheaper
from .jit import Floats, Ints, allocating, entry, implements, per_model, plain
from .levels import USUAL_LEVEL, penalty
from .models import Mean
from .models.interface import Model, cost, merge, summarise, traits
from .models.variance import GAUSSIAN_NOISE
from .partition import Price, extend_paths, fit_segments, room_for_starts
from .prepare import Batch, prepare
from .profile import noise_profile, variance_over
from .rules import Rules, is_tied, may_split
from .scan import find_candidates
from .select import sift

# Penalties are cut here, in working units, so that sums of them stay finite.
HIGHEST_PENALTY = 1e290


@per_model(allocates=True)
def _solve(
    model: Model,
    rules: Rules,
    price: float,
    opening: Floats,
    best: Floats,
    previous: Ints,
    stop: Ints,
) -> None:
    """Fill best[j] = min over i of opening[i] + cost(i, j) + price, and previous[j] with the i."""
    cuts, count = np.empty(rules.n + 1, np.int64), 0
    for at in range(rules.n + 1):
        if not is_tied(rules, at):
            cuts[count], count = at, count + 1
    before, after, steps = np.empty(count), np.empty(count), np.empty(count, np.int64)
    for j in range(count):
        before[j] = after[j] = opening[cuts[j]]
    atoms, starts = fit_segments(model, cuts[:count]), room_for_starts(count)
    before = after if opening is best else before
    extend_paths(model, atoms, rules, Price(price, 0.0), before, after, steps, starts, True, stop)
    if stop[0]:
        return
    for j in range(1, count):
        best[cuts[j]], previous[cuts[j]] = after[j], cuts[steps[j]]


implements(_solve, Mean)(solve_means)


@plain
def _best_last_start(model: Model, rules: Rules, opening: Floats) -> tuple[float, int]:
    """`_solve` for the end of the series alone, which takes one pass."""
    least, start, fit = np.inf, 0, summarise(model, rules.n - 1, rules.n)
    for at in range(rules.n - 1, 0, -1):
        total = opening[at] + cost(model, fit)
        if is_cheaper(total, least) and may_split(rules, 0, at, rules.n):
            least, start = total, at
        fit = merge(model, summarise(model, at - 1, at), fit)
    return least, start


@allocating
def _minimise(model: Model, rules: Rules, price: float, n_changes: int, stop: Ints) -> Ints:
    """The best cuts at `price`, or with `n_changes` if that is not negative (or as many as fit)."""
    n, layers = rules.n, max(min(n_changes + 1, rules.n // rules.min_count), 1)
    previous, opening, feasible = np.empty((layers, n + 1), np.int64), np.empty(n + 1), 0
    for j in range(n + 1):
        opening[j] = np.inf if j else 0.0
    for layer in range(layers):
        best = opening
        if n_changes >= 0:
            best = np.empty(n + 1)
            for j in range(n + 1):
                best[j] = np.inf
        if 0 < layer == n_changes:
            best[n], previous[layer, n] = _best_last_start(model, rules, opening)
        else:
            _solve(model, rules, price, opening, best, previous[layer], stop)
        if stop[0] or best[n] == np.inf:
            break
        opening, feasible = best, layer + 1

    cuts, count = np.empty(n + 1, np.int64), 1
    cuts[n] = n
    while cuts[n + 1 - count] > 0:
        layer = feasible - count if n_changes >= 0 else feasible - 1
        cuts[n - count] = previous[layer, cuts[n + 1 - count]] if layer >= 0 else 0
        count += 1
    return cuts[n + 1 - count :]


@entry
def plan_each(
    blank: Model, batch: Batch, price: float, quadratic: bool, space: Floats, plans: Floats
) -> None:
    """Fill in a row per series: its penalty in working units, the same in the criterion's, and,
    if the search is `quadratic`, how many pairs of samples it will compare. NaN: default price."""
    none = np.empty(0, np.int64)
    for i in range(len(plans)):
        if batch.offsets[i] == batch.offsets[i + 1]:
            continue
        model, guard, x, clock = prepare(blank, batch, i, False, none, space)
        n, kind, profile = len(x), traits(model), noise_profile(model, guard, False)
        unit = guard.units.scale if kind.additive else math.sqrt(GAUSSIAN_NOISE)
        variance = variance_over(profile, 0, n)
        working = min(price * unit * unit, HIGHEST_PENALTY)
        if math.isnan(price):
            working = variance * penalty(float(n), kind.parameters, USUAL_LEVEL, max(n - 1.0, 1.0))
        plans[i, 0], plans[i, 1] = working, working / unit / unit
        if quadratic:
            rules = Rules(n, clock, kind.least_size, 0.0, np.inf)
            cuts = find_candidates(model, profile, none, rules, space)
            cuts = sift(
                model, cuts, profile, rules, min(working / variance, HIGHEST_PENALTY), none
            ).cuts
            for k in range(len(cuts) - 1):
                plans[i, 2] += float(cuts[k + 1] - cuts[k]) ** 2 / 2


@entry
def minimise_each(
    blank: Model,
    batch: Batch,
    min_count: int,
    min_span: float,
    prices: Floats,
    n_changes: int,
    space: Floats,
    stop: Ints,
    cuts: Ints,
    cut_offsets: Ints,
) -> None:
    """Fill in the best cuts of each series, laid end to end."""
    cut_offsets[0] = used = 0
    for i in range(len(prices)):
        if batch.offsets[i] < batch.offsets[i + 1]:
            model, _, x, clock = prepare(blank, batch, i, False, cuts[:0], space)
            rules = Rules(len(x), clock, min_count, min_span, np.inf)
            for cut in _minimise(
                model, rules, prices[i] if n_changes < 0 else 0.0, n_changes, stop
            ):
                cuts[used], used = cut, used + 1
        cut_offsets[i + 1] = used
