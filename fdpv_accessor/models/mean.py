"""A level that changes."""

import numpy as np

from ..kernels.jit import Flags
from ..kernels.published import MEAN
from ..noise.samples import Clean
from ..search.signal import Signal
from .base import DATA, Columns, Model, Pieces, Unit, levels

# The level of a series' quiet stretches is this quantile of its means of eight samples. Where those
# are all on the bound, it is this share of the series' mean.
QUIET_QUANTILE, LEAST_QUIET_LEVEL = 0.2, 0.01


def stabilised(clean: Clean) -> Clean:
    """Series that rest on a bound, as log(distance from it + the level of their quiet stretches).

    The spread of rain, activity and waiting times follows their level, and the logarithm evens it
    out. The added level keeps it from making outliers of the zeros.
    """
    bounds, samples, blocks = clean.outliers.bound, clean.samples, clean.local.blocks
    if not clean.robust or np.isnan(bounds).all():
        return clean
    values = samples.values.copy()
    for s in np.flatnonzero(~np.isnan(bounds)):
        own = values[samples.offsets[s] : samples.offsets[s + 1]]
        levels = np.abs(clean.local.octets[0, blocks.octets[s] : blocks.octets[s + 1]] - bounds[s])
        quiet = max(np.quantile(levels, QUIET_QUANTILE), LEAST_QUIET_LEVEL * levels.mean())
        own -= bounds[s]
        np.copysign(np.log1p(np.abs(own) / (quiet or 1)), own, out=own)
    return clean.like(samples.with_values(values))


class Mean(Model):
    name = "mean"
    telling = ("level",)
    least_window = 1
    exact = solves_in_linear_time = takes_weights = True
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
