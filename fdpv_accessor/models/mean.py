"""A level that changes."""

import numpy as np

from ..batch import ragged
from ..kernels.jit import Flags
from ..kernels.published import MEAN
from ..noise.samples import Clean
from ..search.signal import Signal
from .base import DATA, Columns, Model, Pieces, Unit, levels

# The square root evens out the spread of counts, and the logarithm that of waits and of bursts of
# activity. A power between them serves both.
STABILISING_POWER = 0.4


def stabilised(clean: Clean) -> Clean:
    """Series that rest on a bound, as a root of their distance from it.

    The spread of rain, counts and waiting times follows their level, and the root evens it out.
    """
    bounds, samples = clean.outliers.bound, clean.samples
    if not clean.robust or np.isnan(bounds).all():
        return clean
    distances = samples.values - ragged.spread(bounds, samples.lengths)
    roots = np.copysign(np.abs(distances) ** STABILISING_POWER, distances)
    return clean.like(samples.with_values(np.where(np.isnan(roots), samples.values, roots)))


class Mean(Model):
    name = "mean"
    telling = ("level",)
    least_window = 1
    solves_in_linear_time = takes_weights = True
    estimate = MEAN

    @property
    def columns(self) -> dict[str, Unit]:
        return {"level": DATA}

    def signal(self, clean: Clean) -> Signal | None:
        return None if (even := stabilised(clean)) is clean else self.plain(even)

    def searches_plain(self, clean: Clean) -> Flags:
        return np.isnan(clean.outliers.bound)

    def fit(self, pieces: Pieces) -> Columns:
        return levels(pieces)
