"""Summaries of a stretch of samples. They are centred, so that they merge without loss."""

from typing import NamedTuple

import numpy as np

from .jit import Floats, allocating, inlined, vectorised


class Moments(NamedTuple):
    """The least-squares fit to a stretch. The last three fields are 0 unless it is a line."""

    n: float
    mean: float
    rss: float  # residual sum of squares
    time: float  # mean time
    spread: float  # sum of squared times about their mean
    slope: float


FIELDS = len(Moments._fields)


@allocating
def moment_table(rows: int) -> Floats:
    return np.empty((rows, FIELDS))


@inlined
def load(table: Floats, i: int) -> Moments:
    return Moments(table[i, 0], table[i, 1], table[i, 2], table[i, 3], table[i, 4], table[i, 5])


@inlined
def store(table: Floats, i: int, fit: Moments) -> None:
    table[i, 0], table[i, 1], table[i, 2] = fit.n, fit.mean, fit.rss
    table[i, 3], table[i, 4], table[i, 5] = fit.time, fit.spread, fit.slope


@inlined
def weighted(fit: Moments, weight: float) -> Moments:
    """The same fit, had each sample counted `weight` times."""
    return Moments(
        fit.n * weight, fit.mean, fit.rss * weight, fit.time, fit.spread * weight, fit.slope
    )


@inlined
def fitted_at(fit: Moments, time: float) -> float:
    return fit.mean + fit.slope * (time - fit.time)


@vectorised
def level_moments(y: Floats) -> Moments:
    """The fit of a constant, summed about the first value to survive a large offset."""
    origin, total, squares = y[0], 0.0, 0.0
    for i in range(len(y)):
        deviation = y[i] - origin
        total += deviation
        squares += deviation * deviation
    shift = total / len(y)
    return Moments(float(len(y)), origin + shift, max(squares - total * shift, 0.0), 0.0, 0.0, 0.0)


@vectorised
def block_means(values: Floats, size: int, out: Floats) -> None:
    if size == 2:  # the pyramid's usual step, which vectorises only across blocks
        for i in range(len(out)):
            out[i] = 0.5 * (values[2 * i] + values[2 * i + 1])
        return
    for i in range(len(out)):
        block, total = values[i * size : (i + 1) * size], 0.0
        for j in range(len(block)):
            total += block[j]
        out[i] = total / size
