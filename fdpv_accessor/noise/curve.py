"""The noise at each scale: V(m), which is m times the Allan variance of means of m samples.

It counts in local variances. It is 1 for white noise, levels off at the long-run variance where
memory is short, and grows like m for 1/f noise and like m² for a random walk.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.allan import ENERGY, PAIRS, SQUARED_ENERGY
from ..kernels.curve import FREE_SCALE_PENALTY, fit_noise, marginal_variances, read_curves
from ..kernels.jit import Floats, Ints

# The uncertainty of V comes mostly from models in which it is larger, so it overstates the risk
# that V is much too small. Its degrees of freedom are at least these: within boundaries that are
# known, and within those that have passed the bar of a rung.
LEAST_DF_KNOWN, LEAST_DF_FOUND = 3.0, 8.0


def _shapes(scales: int = 48) -> Floats:
    """V(m) / V(1) at m = 1, 2, 4, … for white noise, AR(1), 1/f noise and a random walk."""
    m, tau = 2.0 ** np.arange(scales), np.array([*2 ** np.arange(-1.5, 4.1, 0.5), 32, 64])
    phi = np.exp(-1 / tau)[:, None]
    autoregressive = 1 + phi - phi * (1 - phi**m) * (3 - phi**m) / (m * (1 - phi))
    shapes = np.vstack([np.ones(scales), autoregressive, m, 2 * m * m + 1])
    shapes /= shapes[:, :1]
    return np.array([np.log(shapes), 1 / shapes])


SHAPES = _shapes()


def interpolate(curves: Floats, octaves: Ints, last: Ints, rows: Ints, lengths: Floats) -> Floats:
    out = np.empty((3, len(rows)))
    read_curves(curves, octaves, last, rows, lengths, out)
    return out


class Reading(NamedTuple):
    """Some curves, each at one scale."""

    variance: Floats
    log_error: Floats  # the variance of its logarithm
    growth: Floats  # how many times larger V gets at any later scale

    @property
    def df(self) -> Floats:
        """The degrees of freedom of `variance`: those of a χ² whose logarithm varies as much."""
        return 2 / np.maximum(self.log_error, 1e-12)


@dataclass
class Curves:
    """Many curves of V, each on scales that double from 2 ** octave samples."""

    table: Floats  # log V and the variance of that × curves × scales
    octaves: Ints
    last: Ints  # the coarsest scale of each
    independent: Floats  # the share of the channels that vary on their own

    def __getitem__(self, rows: Ints) -> Curves:
        own = self.octaves[rows], self.last[rows], self.independent[rows]
        return Curves(self.table.take(rows, axis=1), *own)

    def at(self, rows: Ints, lengths: Floats) -> Reading:
        out = interpolate(self.table, self.octaves, self.last, rows, lengths)
        return Reading(out[0], out[1], out[2])

    def marginal_variance(self, lengths: Floats) -> Floats:
        """For each curve, the variance of one sample about a mean of `lengths`."""
        out = np.empty(len(lengths))
        marginal_variances(self.table, self.octaves, self.last, lengths, out)
        return out


def fit_curves(
    sums: Floats, fitted: Floats, octaves: Ints, last: Ints, channels: int, white: bool
) -> Curves:
    """Smooth and extend the Allan variances that were summed within `fitted` boundaries."""
    count, _, scales = sums.shape
    independent = np.ones(count) if channels == 1 else _independent_share(sums, channels)
    # Scales under the blocks' own are free too.
    penalties = np.full(count, 1e300) if white else FREE_SCALE_PENALTY * (1.0 + octaves)
    work, table = (
        (np.empty((4, scales)), np.empty((scales * SHAPES.shape[1], 5))),
        np.zeros((2, count, scales)),
    )
    fit_noise(sums, fitted, channels, independent, penalties, SHAPES, *work, table)
    most = np.where(fitted > 0, 2 / LEAST_DF_FOUND, 2 / LEAST_DF_KNOWN)
    np.minimum(table[1], most[:, None], out=table[1])
    return Curves(table, octaves, last, independent)


def _independent_share(sums: Floats, channels: int) -> Floats:
    """By Satterthwaite's degrees of freedom of the energy, at the coarsest scale with 16 pairs."""
    own = sums[np.arange(len(sums)), :, np.maximum((sums[:, PAIRS] >= 16).sum(axis=1) - 1, 0)].T
    pairs = np.maximum(own[PAIRS], 1)
    square = (own[ENERGY] / pairs) ** 2
    spread = np.maximum(own[SQUARED_ENERGY] / pairs - square, 1e-300)
    share: Floats = np.clip(2 * square / spread, 1, channels) / channels
    return share
