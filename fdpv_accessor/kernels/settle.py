"""Step 2: each boundary is placed and tested between its neighbours, until all that remain pass."""

import math
from typing import NamedTuple

import numpy as np

from .jit import Floats, Ints, allocating, plain
from .levels import is_significant
from .locate import FIRST_REACH, Search, locate, move
from .models.interface import (
    Model,
    Side,
    Step,
    classical_noise,
    estimate,
    gain,
    join,
    joins,
    merge,
    step_test,
    traits,
)
from .moments import load, store
from .noise import Noise
from .partition import Partition, fit_segments, refit, steady_fit
from .profile import Profile, variance_over
from .rules import Rules, is_pause

# A boundary is placed again if its neighbour moved by this share of the segment between them.
LARGE_MOVE = 0.04
PLACINGS = 5  # sweeps over the boundaries before they are tested
# Of two failing neighbours the earlier goes first, unless it is this much the stronger.
# Strict order would take a round per boundary on a steady ramp.
STRONGER = 1.25
# A burst of noise can be too short for the profile. A segment whose own variance is more than
# this many times the profile's, which chance rarely makes it, is judged by its own.
OWN_SCATTER = 1.75
# A jump must gain this share of a boundary's price: it adds one parameter to the hinge's two.
JUMP_SHARE = 2 / 3

# Columns of the array that describes the boundaries.
NOTES = ("lo", "hi", "forgone", "change", "change_se", "statistic", "df_num", "df_denom", "sides")
LO, HI, FORGONE, CHANGE, CHANGE_SE, STATISTIC, DF_NUM, DF_DENOM, SIDES = range(len(NOTES))


class Judge(NamedTuple):
    """What a boundary is held to."""

    profile: Profile
    noise: Noise
    classical: bool  # test as the paper does, on the two segments' own Gaussian noise
    drifts: bool
    movable: bool
    penalty: float  # in long-run variances
    least_gain: float  # in the profile's variances
    p2: float
    min_change: float


@plain
def _test(model: Model, parts: Partition, k: int, judge: Judge) -> tuple[Step, float, float]:
    """The test of boundary k, its gain, and the variance against which that counts."""
    at, noise = parts.cuts[k], judge.noise
    left, before = steady_fit(model, parts, k - 1, judge.profile)
    right, after = steady_fit(model, parts, k, judge.profile)
    saved = gain(model, left, right, at, joins(model)[1])
    if traits(model).additive and not (judge.classical or judge.drifts):
        unit = OWN_SCATTER * noise.variance
        before, after = (
            max(before, left.rss / left.n / unit),
            max(after, right.rss / right.n / unit),
        )
    local = (before * right.n + after * left.n) / (left.n + right.n)
    if judge.classical:
        side = classical_noise(model, left, right, at)
        side = Side(max(side.variance, judge.profile.rounding), side.df)
        return step_test(model, left, right, at, side, side), saved, local

    sides = Side(before * noise.long_run, noise.df), Side(after * noise.long_run, noise.df)
    step = step_test(model, left, right, at, sides[0], sides[1])
    # Bernstein's bound again, solved for the Gaussian score. Equal sides cancel their skew.
    tails = math.sqrt(noise.kurtosis * noise.long_run / noise.variance)
    tails *= abs(1 / math.sqrt(left.n) - 1 / math.sqrt(right.n))
    widening = (1 + math.sqrt(1 + 2 / 3 * tails * math.sqrt(step.statistic))) / 2
    se, statistic = step.change_se * widening, step.statistic / widening**2
    step = Step(step.change, se, statistic, step.df_num, step.df_denom, step.sides)
    return step, saved, local * widening**2


@plain
def _drop(model: Model, parts: Partition, notes: Floats, strength: Floats, stale: Ints) -> int:
    """Drop failing boundaries, no two of them neighbours; returns how many segments are left."""
    kept, dropped, count = 1, False, len(parts.fits)
    for k in range(1, count):
        if not dropped and strength[k] < np.inf and strength[k] <= STRONGER * strength[k + 1]:
            store(
                parts.fits, kept - 1, merge(model, load(parts.fits, kept - 1), load(parts.fits, k))
            )
            stale[kept - 1] = stale[k + 1] = dropped = True
            continue
        parts.cuts[kept], stale[kept] = parts.cuts[k], stale[k]
        store(parts.fits, kept, load(parts.fits, k))
        for column in range(notes.shape[1]):
            notes[kept, column] = notes[k, column]
        kept, dropped = kept + 1, False
    parts.cuts[kept] = parts.cuts[count]
    return kept


@plain
def _place_stale(
    model: Model,
    parts: Partition,
    rules: Rules,
    judge: Judge,
    notes: Floats,
    stale: Ints,
    space: Floats,
) -> bool:
    """Place each stale boundary, and mark its neighbours if it went far. True if any moved."""
    cuts, moved = parts.cuts, False
    for k in range(1, len(parts.fits)):
        at, due, stale[k] = cuts[k], stale[k], False
        if not due or is_pause(rules, at):
            continue
        noise = variance_over(judge.profile, max(at - FIRST_REACH, 0), at + FIRST_REACH)
        jump_price = JUMP_SHARE * judge.penalty
        search = Search(judge.drifts, noise, judge.noise.by_scale, jump_price)
        place = locate(model, parts, k, rules, search, space)
        to = place.at if judge.movable else at
        notes[k, LO], notes[k, HI] = min(place.lo, to), max(place.hi, to)
        notes[k, FORGONE] = place.forgone
        move(model, parts, k, to)
        moved = moved or place.at != at
        stale[k - 1] |= abs(to - at) > LARGE_MOVE * (at - cuts[k - 1])
        stale[k + 1] |= abs(to - at) > LARGE_MOVE * (cuts[k + 1] - at)
    return moved


@plain
def _judge_all(
    model: Model,
    parts: Partition,
    reported: Floats,
    breaks: Ints,
    judge: Judge,
    notes: Floats,
    strength: Floats,
) -> None:
    """Note each boundary's test. Its `strength` is its evidence if it fails, else infinite."""
    strength[len(parts.fits)] = np.inf
    for k in range(len(parts.fits)):
        strength[k] = np.inf
        if k == 0:
            continue
        step, saved, local = _test(model, parts, k, judge)
        change = step.change
        if joins(model)[1]:
            change = estimate(model, load(reported, k)) - estimate(model, load(reported, k - 1))
        notes[k, CHANGE], notes[k, CHANGE_SE] = change, step.change_se
        if breaks[k]:
            continue
        notes[k, STATISTIC], notes[k, SIDES] = step.statistic, step.sides
        notes[k, DF_NUM], notes[k, DF_DENOM] = step.df_num, step.df_denom
        evidence = (saved + notes[k, FORGONE]) / local
        if (
            evidence < judge.least_gain
            or abs(change) < judge.min_change
            or (judge.p2 < 1 and not is_significant(step, judge.p2))
        ):
            strength[k] = evidence


@allocating
def settle(
    model: Model, cuts: Ints, rules: Rules, judge: Judge, space: Floats
) -> tuple[Partition, Floats]:
    """The final segments, and a row of NOTES about the boundary at the start of each."""
    parts = fit_segments(model, cuts)
    count = len(parts.fits)
    notes, strength = np.empty((count, len(NOTES))), np.empty(count + 1)
    stale, breaks = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    for k in range(count):
        stale[k] = True
        for column in range(len(NOTES)):
            notes[k, column] = cuts[k] if column <= HI else np.nan

    while True:
        moved = False
        for _ in range(PLACINGS):
            moved |= _place_stale(model, parts, rules, judge, notes, stale, space)
        if moved:
            refit(model, parts)
        for k in range(count):
            breaks[k] = is_pause(rules, cuts[k])
        reported = join(model, parts.cuts, parts.fits, breaks)
        _judge_all(model, parts, reported, breaks, judge, notes, strength)
        kept = _drop(model, parts, notes, strength, stale)
        if kept == count:
            return parts, notes[:count]
        count = kept
        parts = Partition(cuts[: count + 1], parts.fits[:count])
