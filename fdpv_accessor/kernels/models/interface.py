"""What the searches ask of a model.

A model is a named tuple that holds one series; its field `y` has the samples. The bodies
here are those of a change in the mean, and another model replaces the ones that differ. Only
`coarsen`, which builds a model, has none.
"""

import math
from typing import Any, NamedTuple

from ..jit import Floats, per_model, vectorised
from ..moments import Moments, level_moments

Model = Any


class Traits(NamedTuple):
    parameters: int  # fitted in each segment
    least_size: int  # the fewest samples that make a segment
    finest_block: int  # blocks of fewer samples show no change
    additive: bool  # noise adds to the signal, so that its level and tails are in the data


class Step(NamedTuple):
    """The test of a boundary: under no change, `statistic` follows F(df_num, df_denom)."""

    change: float
    change_se: float
    statistic: float
    df_num: float
    df_denom: float
    sides: float  # 2 if small values of the statistic are evidence too, else 1


class Side(NamedTuple):
    """The noise on one side of a boundary."""

    variance: float  # n times the variance of the mean of n residuals
    df: float  # degrees of freedom of that estimate


@per_model()
def traits(model: Model) -> Traits:
    return Traits(1, 1, 1, True)


@per_model()
def summarise(model: Model, lo: int, hi: int) -> Moments:
    """The fit to samples lo to hi."""
    return level_moments(model.y[lo:hi])


@per_model()
def merge(model: Model, left: Moments, right: Moments) -> Moments:
    """The fit to two stretches together."""
    n, step = left.n + right.n, right.mean - left.mean
    shift = step * right.n / n
    return Moments(
        n, left.mean + shift, left.rss + right.rss + step * shift * left.n, 0.0, 0.0, 0.0
    )


@per_model()
def cost(model: Model, fit: Moments) -> float:
    """Minus twice the log-likelihood, times the noise variance."""
    return fit.rss


@per_model()
def gain(model: Model, left: Moments, right: Moments, at: int, joined: bool) -> float:
    """How much `cost` a boundary at sample `at` saves, with the fits `joined` there or not."""
    return (right.mean - left.mean) ** 2 * left.n * right.n / (left.n + right.n)


@per_model(allocates=True)
def coarsen(model: Model, size: int, space: Floats) -> Model:
    """The model of the means of `size` samples, kept in `space` (n / size per parameter)."""
    raise NotImplementedError


@per_model()
def roughness(model: Model, lo: int, hi: int, limit: float) -> float:
    """The noise variance of samples lo to hi from their differences, each cut at `limit`."""
    return mean_square_step(model.y[lo:hi], limit) / 2


@per_model()
def derivatives(model: Model, first: int, out: Floats) -> None:
    """The filtered derivative with a window of two, at `first` and on, scaled like one sample."""
    y = model.y[first - 2 :]
    for i in range(len(out)):
        out[i] = 0.5 * ((y[i + 2] - y[i]) + (y[i + 3] - y[i + 1]))


@per_model()
def residuals(model: Model, fit: Moments, first: int, out: Floats) -> None:
    """What `fit` leaves of the samples from `first` on."""
    y = model.y[first:]
    for i in range(len(out)):
        out[i] = y[i] - fit.mean


@per_model()
def split_gains(
    model: Model, left: Moments, right: Moments, at: int, first: int, joined: bool, out: Floats
) -> None:
    """The `gain` of the boundary now at `at`, were it at `first` and each sample after."""
    n = left.n + right.n
    mean = merge(model, left, right).mean
    excess = (left.mean - right.mean) * left.n * right.n / n
    passed, y = model.y[first:at], model.y[first:]
    for i in range(len(passed)):
        excess -= passed[i] - mean
    before = left.n - (at - first)
    for i in range(len(out)):
        out[i] = excess
        excess += y[i] - mean
    for i in range(len(out)):
        out[i] = out[i] * out[i] * n / ((before + i) * (n - before - i))


@per_model()
def joins(model: Model) -> tuple[bool, bool]:
    """Whether the fits may meet at a boundary, and whether they must."""
    return False, False


@per_model(allocates=True)
def join(model: Model, cuts: Any, fits: Floats, breaks: Any) -> Floats:
    """The fits as reported: where they must meet, refitted together."""
    return fits


@per_model()
def step_test(
    model: Model, left: Moments, right: Moments, at: int, before: Side, after: Side
) -> Step:
    """Step 2 of the method."""
    change = right.mean - left.mean
    variance = before.variance / left.n + after.variance / right.n
    return Step(change, math.sqrt(variance), change * change / variance, 1.0, before.df, 1.0)


@per_model()
def classical_noise(model: Model, left: Moments, right: Moments, at: int) -> Side:
    """The noise as the classical test sees it, from the two segments alone."""
    df = max(left.n + right.n - 2, 1.0)
    return Side((left.rss + right.rss) / df, df)


@per_model()
def estimate(model: Model, fit: Moments) -> float:
    """The parameter whose changes are sought."""
    return fit.mean


@vectorised
def mean_square_step(y: Floats, limit: float) -> float:
    total, most = 0.0, limit * limit
    for i in range(len(y) - 1):
        square = (y[i + 1] - y[i]) ** 2
        total += square if square < most else most
    return total / max(len(y) - 1, 1)
