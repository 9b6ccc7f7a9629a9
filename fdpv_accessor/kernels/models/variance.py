"""A variance that is constant between changes. The samples are residuals about the local mean."""

import math
from typing import NamedTuple

from ..jit import Floats, implements, inlined, vectorised
from ..moments import Moments
from . import interface
from .interface import Side, Step, Traits

# The variance of a squared unit Gaussian. Costs are scaled so that it is their noise level.
GAUSSIAN_NOISE = 2.0


class Variance(NamedTuple):
    y: Floats
    floor: float  # added to every variance: tied values would give the logarithm of 0


@inlined
def _power(model: Variance, fit: Moments) -> float:
    return max(fit.rss, 0.0) / fit.n + fit.mean * fit.mean + model.floor


@inlined
def _sample_variance(fit: Moments) -> float:
    return fit.rss / max(fit.n - 1, 1.0)


@implements(interface.traits, Variance)
def _traits(model: Variance) -> Traits:
    return Traits(1, 5, 4, False)


@implements(interface.cost, Variance)
def _cost(model: Variance, fit: Moments) -> float:
    return GAUSSIAN_NOISE * fit.n * math.log(_power(model, fit))


@inlined
def _gain(n_left: float, left: float, n_right: float, right: float) -> float:
    common = (n_left * left + n_right * right) / (n_left + n_right)
    return GAUSSIAN_NOISE * (n_left * math.log(common / left) + n_right * math.log(common / right))


@implements(interface.gain, Variance)
def _boundary_gain(model: Variance, left: Moments, right: Moments, at: int, joined: bool) -> float:
    return _gain(left.n, _power(model, left), right.n, _power(model, right))


@vectorised
def _sum_of_squares(y: Floats) -> float:
    total = 0.0
    for i in range(len(y)):
        total += y[i] * y[i]
    return total


@implements(interface.coarsen, Variance)
def _coarsen(model: Variance, size: int, space: Floats) -> Variance:
    fine, y = model.y, space[: len(model.y) // size]
    if size == 2:
        for i in range(len(y)):
            y[i] = math.sqrt(0.5 * (fine[2 * i] ** 2 + fine[2 * i + 1] ** 2))
    else:
        for i in range(len(y)):
            y[i] = math.sqrt(_sum_of_squares(fine[i * size : (i + 1) * size]) / size)
    return Variance(y, model.floor)


@implements(interface.derivatives, Variance)
def _derivatives(model: Variance, first: int, out: Floats) -> None:
    y = model.y[first - 2 :]
    for i in range(len(out)):
        before = y[i] ** 2 + y[i + 1] ** 2 + 2 * model.floor
        after = y[i + 2] ** 2 + y[i + 3] ** 2 + 2 * model.floor
        contrast = (after - before) / (after + before)
        # Like the root of the likelihood ratio, it outgrows the contrast as that nears 1.
        out[i] = 2 * contrast * (1 + (contrast * contrast) ** 2 / 2)


@implements(interface.residuals, Variance)
def _residuals(model: Variance, fit: Moments, first: int, out: Floats) -> None:
    y, unit = model.y[first:], 1 / _power(model, fit)
    for i in range(len(out)):
        out[i] = (y[i] * y[i] + model.floor) * unit - 1


@implements(interface.split_gains, Variance)
def _split_gains(
    model: Variance, left: Moments, right: Moments, at: int, first: int, joined: bool, out: Floats
) -> None:
    # Moving outwards from `at` keeps the sum of a quiet side exact beside a loud one.
    for direction in (-1, 1):
        before, after = left.n * _power(model, left), right.n * _power(model, right)
        k = at
        while first <= k < first + len(out):
            n_left, n_right = left.n + (k - at), right.n - (k - at)
            out[k - first] = _gain(
                n_left,
                max(before / n_left, model.floor),
                n_right,
                max(after / n_right, model.floor),
            )
            moved = direction * (model.y[k if direction > 0 else k - 1] ** 2 + model.floor)
            before, after, k = before + moved, after - moved, k + direction


@implements(interface.step_test, Variance)
def _step_test(
    model: Variance, left: Moments, right: Moments, at: int, before: Side, after: Side
) -> Step:
    # Heavy tails and correlation make each sample worth less than one degree of freedom.
    df_left = max(left.n - 1, 1.0) * GAUSSIAN_NOISE / before.variance
    df_right = max(right.n - 1, 1.0) * GAUSSIAN_NOISE / after.variance
    old, new = _sample_variance(left), _sample_variance(right)
    change = math.sqrt(new) - math.sqrt(old)
    se = math.sqrt(old / (2 * df_left) + new / (2 * df_right))
    old, new = max(old, model.floor), max(new, model.floor)
    if new >= old:
        return Step(change, se, new / old, df_right, df_left, 2.0)
    return Step(change, se, old / new, df_left, df_right, 2.0)


@implements(interface.classical_noise, Variance)
def _classical_noise(model: Variance, left: Moments, right: Moments, at: int) -> Side:
    return Side(GAUSSIAN_NOISE, left.n + right.n)


@implements(interface.estimate, Variance)
def _estimate(model: Variance, fit: Moments) -> float:
    return _sample_variance(fit)
