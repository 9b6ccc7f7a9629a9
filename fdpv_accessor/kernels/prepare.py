"""From the raw samples of one series in a batch to its model."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .extremes import least_step
from .jit import Floats, Ints, allocating, entry, implements, per_model, plain, vectorised
from .levels import USUAL_LEVEL, penalty
from .models import Mean, Slope, Variance
from .models.interface import Model
from .moments import load
from .partition import Partition, Price, best_partition, refit, weigh
from .profile import Profile, noise_profile, variance_over
from .rules import Rules
from .scan import find_candidates, grid_spacing
from .select import sift
from .spikes import Guard, guard_spikes, restore_spikes

# The local mean takes a step at this multiple of the white-noise price: high enough that noise
# rarely buys one, too low for a step that it misses to pass for a burst of variance.
LOCAL_MEAN_PRICE = 1.25
# Following correlated noise here and there would make its spread uneven. So the price rises, in a
# few rounds, to this share of the long-run variance; but not so far that drift counts as spread.
CORRELATION_ROUNDS, LONG_RUN_SHARE, HIGHEST_FACTOR = 3, 0.6, 100.0
# Between steps it follows a trend whose squared t-score passes this.
LOCAL_TREND = 10.0
# Rounding to a grid of width q adds the variance q² / 12.
ROUNDING_VARIANCE = 1 / 12


class Batch(NamedTuple):
    """Series of finite values, laid end to end."""

    values: Floats  # read-only
    offsets: Ints
    clock: Floats  # the times, where a model or a rule needs them; series may share theirs
    clock_offsets: Ints
    timed: bool  # whether the rules for boundaries need the clock


@per_model(allocates=True)
def bind(blank: Model, y: Floats, t: Floats, guard: Guard, windows: Ints, space: Floats) -> Model:
    """A model of the same kind as `blank`, on the samples `y` at times `t`."""
    return Mean(y)


@implements(bind, Slope)
def _bind_slope(
    blank: Slope, y: Floats, t: Floats, guard: Guard, windows: Ints, space: Floats
) -> Slope:
    return Slope(y, t, blank.continuous, blank.work)


@vectorised
def _remove_level(y: Floats, mean: float) -> None:
    """Subtract the mean, and the trend too if it is clear."""
    n, middle, product, squares = len(y), (len(y) - 1) / 2, 0.0, 0.0
    for i in range(n):
        y[i] -= mean
        product += y[i] * (i - middle)
        squares += y[i] * y[i]
    spread = n * middle * (middle + 1) / 3
    if n > 2 and product * product * (n - 2 + LOCAL_TREND) > LOCAL_TREND * squares * spread:
        # On a steep ramp the pieces are short, and their lines would take much of the noise.
        slope, restored = product / spread, math.sqrt(n / (n - 2))
        for i in range(n):
            y[i] = (y[i] - slope * (i - middle)) * restored


@plain
def _correlation_factor(parts: Partition, profile: Profile) -> float:
    """By how much the price of a step rises, were the residuals of `parts` autoregressive."""
    ratio = 0.0  # of their variance to that of their differences, which is 1 / (1 - correlation)
    for k in range(len(parts.fits)):
        variance = variance_over(profile, parts.cuts[k], parts.cuts[k + 1])
        ratio += load(parts.fits, k).rss / variance / parts.cuts[-1]
    return min(LONG_RUN_SHARE * ratio * (2 * ratio - 1), HIGHEST_FACTOR)


@implements(bind, Variance)
def _bind_variance(
    blank: Variance, y: Floats, t: Floats, guard: Guard, windows: Ints, space: Floats
) -> Variance:
    n, level = len(y), Mean(y)
    floor = ROUNDING_VARIANCE * least_step(y) ** 2 if guard.tied else 0.0
    profile = noise_profile(level, guard, True)
    rules = Rules(n, t[:0], guard.reach + 1, 0.0, np.inf)
    candidates = find_candidates(level, profile, windows, rules, space)
    price = LOCAL_MEAN_PRICE * penalty(float(n), 1, USUAL_LEVEL, max(n - 1.0, 1.0))
    parts = sift(level, candidates, profile, rules, price, grid_spacing(level, windows))
    for _ in range(CORRELATION_ROUNDS):
        factor = _correlation_factor(parts, profile)
        if factor <= 1:
            break
        weigh(level, parts, profile)
        parts = best_partition(level, parts, rules, Price(price * factor, 0.0))
        refit(level, parts)
    for k in range(len(parts.fits)):
        lo, hi = parts.cuts[k], parts.cuts[k + 1]
        _remove_level(y[lo:hi], load(parts.fits, k).mean)
    return Variance(y, max(floor, profile.rounding))


@allocating
def prepare(
    blank: Model, batch: Batch, i: int, robust: bool, windows: Ints, space: Floats
) -> tuple[Model, Guard, Floats, Floats]:
    """Series i: its model, kept in `blank.y`, its guard, its raw samples and its rules' clock."""
    x = batch.values[batch.offsets[i] : batch.offsets[i + 1]]
    y, t = blank.y[: len(x)], batch.clock[batch.clock_offsets[i] :][: len(x)]
    guard = guard_spikes(x, y)
    if not robust:
        restore_spikes(x, y, guard)
    return bind(blank, y, t, guard, windows, space), guard, x, t[: len(t) * batch.timed]


@entry
def flag_outliers(batch: Batch, space: Floats, flags: NDArray[np.bool_]) -> None:
    """Set the flag of each sample that the spike guard would replace."""
    for i in range(len(batch.offsets) - 1):
        lo, hi = batch.offsets[i], batch.offsets[i + 1]
        if hi > lo:
            for position in guard_spikes(batch.values[lo:hi], space[: hi - lo]).outliers:
                flags[lo + position] = True
