"""From the raw samples of one series in a batch to its model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .extremes import least_step
from .jit import Floats, Ints, allocating, entry, implements, per_model
from .local_mean import remove_local_mean
from .models import Mean, Slope, Variance
from .models.interface import Model
from .profile import noise_profile
from .spikes import Guard, guard_spikes, restore_spikes

# Rounding to a grid of width q adds the variance q² / 12.
ROUNDING_VARIANCE = 1 / 12


class Batch(NamedTuple):
    """Series of finite values, laid end to end."""

    values: Floats  # read-only
    offsets: Ints
    clock: Floats  # the times, where a model or a rule needs them; series may share theirs
    clock_offsets: Ints
    ruled: bool  # whether the rules for boundaries need the clock


@per_model(allocates=True)
def bind(
    blank: Model, y: Floats, t: Floats, guard: Guard, robust: bool, windows: Ints, space: Floats
) -> Model:
    """A model of the same kind as `blank`, on the samples `y` at times `t`."""
    return Mean(y)


@implements(bind, Slope)
def _bind_slope(
    blank: Slope, y: Floats, t: Floats, guard: Guard, robust: bool, windows: Ints, space: Floats
) -> Slope:
    return Slope(y, t, blank.continuous, blank.work)


@implements(bind, Variance)
def _bind_variance(
    blank: Variance, y: Floats, t: Floats, guard: Guard, robust: bool, windows: Ints, space: Floats
) -> Variance:
    floor = ROUNDING_VARIANCE * least_step(y) ** 2 if guard.repeats else 0.0
    profile = noise_profile(Mean(y), guard, True)
    remove_local_mean(Mean(y), profile, guard, robust, windows, space)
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
    return bind(blank, y, t, guard, robust, windows, space), guard, x, t[: len(t) * batch.ruled]


@entry
def flag_outliers(batch: Batch, space: Floats, flags: NDArray[np.bool_]) -> None:
    """Set the flag of each sample that the spike guard would replace."""
    for i in range(len(batch.offsets) - 1):
        lo, hi = batch.offsets[i], batch.offsets[i + 1]
        if hi > lo:
            for position in guard_spikes(batch.values[lo:hi], space[: hi - lo]).outliers:
                flags[lo + position] = True
