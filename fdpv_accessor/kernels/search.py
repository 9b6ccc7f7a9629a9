"""The whole search on one series."""

from typing import NamedTuple

import numpy as np

from .count import exactly
from .jit import Floats, Ints, allocating
from .marks import mark, marked, no_marks
from .models.interface import Model, traits
from .noise import as_reported
from .partition import Partition, best_partition, fit_segments, weigh
from .profile import noise_profile
from .rules import Rules, nearest_allowed
from .scan import find_candidates
from .select import Choice, choose
from .settle import Judge, settle
from .spikes import Guard


class Settings(NamedTuple):
    """The user's options, with durations in ticks of the clock."""

    robust: bool  # noise="auto"
    p1: float
    p2: float  # 1: no cut
    min_change: float
    min_count: int
    min_span: float
    max_gap: float


class Found(NamedTuple):
    parts: Partition
    notes: Floats  # a row per segment, as `settle` gives them
    judge: Judge
    drift: float


@allocating
def _within_least_size(model: Model, choice: Choice, rules: Rules) -> Ints:
    """Choose again, from the pool and the places that lie the least size from a chosen cut."""
    marks = no_marks(rules.n)
    for at in choice.pool.cuts:
        mark(marks, at)
    for at in choice.chosen.cuts:
        mark(marks, nearest_allowed(rules, at, 0))
        mark(marks, nearest_allowed(rules, at, rules.n))
    atoms = fit_segments(model, marked(marks))
    weigh(model, atoms, choice.profile)
    return best_partition(model, atoms, rules, choice.price).cuts


@allocating
def search(
    model: Model,
    guard: Guard,
    clock: Floats,
    windows: Ints,
    given: Ints,
    settings: Settings,
    n_changes: int | None,
    space: Floats,
) -> Found:
    """Find and test the boundaries, or only test the `given` cuts if there are any."""
    n, least_size, searching = len(model.y), traits(model).least_size, len(given) == 0
    # What the guard would call a burst of spikes is no segment.
    least = max(least_size, guard.reach + 1 if settings.robust else 1)
    rules = Rules(n, clock, least, 0.0, settings.max_gap)
    profile = noise_profile(model, guard, settings.robust)
    cuts = find_candidates(model, profile, windows, rules, space) if searching else given
    spikes = len(guard.outliers) * settings.robust
    choice = choose(model, cuts, profile, rules, settings.p1, settings.robust, spikes, windows)
    noise, price, cuts = choice.noise, choice.price, choice.chosen.cuts

    # The user's least size comes last: the segments that it forbids are not noise.
    rules = Rules(n, clock, max(least, settings.min_count), settings.min_span, settings.max_gap)
    least_gain, p2, min_change = -np.inf, 1.0, 0.0
    if n_changes is not None:
        cuts, rules = exactly(
            model,
            choice.pool,
            rules,
            max(least_size, settings.min_count),
            n_changes,
            price.penalty,
            space,
        )
    elif searching:
        least_gain, p2, min_change = (
            price.penalty,
            settings.p2,
            settings.min_change * guard.units.scale,
        )
        if rules.min_count > least or rules.min_span > 0:
            cuts = _within_least_size(model, choice, rules)
    else:
        cuts = given

    penalty, classical = price.penalty / noise.long_run, not settings.robust
    noise = as_reported(noise, n)
    judge = Judge(
        choice.profile,
        noise,
        classical,
        choice.drift > 0,
        searching,
        penalty,
        least_gain,
        p2,
        min_change,
    )
    parts, notes = settle(model, cuts, rules, judge, space)
    return Found(parts, notes, judge, choice.drift)
