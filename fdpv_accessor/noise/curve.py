"""The noise at each scale: V(m), which is m times the Allan variance of means of m samples.

It counts in local variances. It is 1 for white noise, levels off at the long-run variance where
memory is short, and grows like m for 1/f noise and like m² for a random walk.
"""

from dataclasses import dataclass

import numpy as np

from ..kernels.allan import DF, ENERGY, PAIRS, SQUARED_ENERGY, fit_noise, read_curves
from ..kernels.jit import Floats, Ints

# The prior odds against each scale that the fit leaves free, and against any noise but white, as
# deviances. They decide between a few steps in white noise and a slow wander that looks the same.
FREE_SCALE_PRICE = 4.0
# Boundaries that were fitted to noise empty the scales near their segments' length. So V may fall
# from one scale to the next only as far as a segment has more than about this many values there.
VALUES_FOR_A_FALL = 30
# V is never less than this, so that rounding cannot make changes in data that have no noise.
LEAST_RELATIVE = 0.01
# The doubt about V comes mostly from models in which it is larger, so it overstates the risk that V
# is much too small. Its degrees of freedom are at least these: within boundaries that are known,
# and within those that have passed the bar of a rung.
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


def interpolate(table: Floats, rows: Ints, lengths: Floats, octaves: Ints, last: Ints) -> Floats:
    out = np.empty(len(rows))
    read_curves(table, rows, lengths, octaves, last, out)
    return out


@dataclass
class Curves:
    """Many curves of V, each on scales that double from 2 ** octave samples."""

    log_variance: Floats
    doubt: Floats  # the variance of that
    octaves: Ints
    last: Ints  # the coarsest scale of each
    independent: Floats  # the share of the channels that vary on their own

    def __getitem__(self, rows: Ints) -> "Curves":
        return Curves(*(values[rows] for values in vars(self).values()))

    def variance(self, rows: Ints, lengths: Floats) -> Floats:
        return np.exp(interpolate(self.log_variance, rows, lengths, self.octaves, self.last))

    def df(self, rows: Ints, lengths: Floats) -> Floats:
        """The degrees of freedom of `variance`: those of a χ² whose logarithm varies as much."""
        doubt = interpolate(self.doubt, rows, lengths, self.octaves, self.last)
        return 2 / np.maximum(doubt, 1e-12)

    def growth(self, lengths: Floats) -> Floats:
        """How many times larger V gets at any scale over `lengths` than it is there."""
        rows, levels = np.arange(len(lengths)), np.arange(self.log_variance.shape[1])
        beyond = (levels >= (np.log2(lengths) - self.octaves)[:, None]) & (
            levels < self.last[:, None]
        )
        peak = np.exp(np.where(beyond, self.log_variance, -np.inf).max(axis=1))
        return np.maximum(peak / self.variance(rows, lengths), 1)

    def marginal_variance(self, lengths: Floats) -> Floats:
        """The variance of one sample about a mean of `lengths`: the sum of V(m) / 2 m."""
        scales, variances = 2.0 ** np.arange(self.log_variance.shape[1]), np.exp(self.log_variance)
        size, rows = 2.0**self.octaves, np.arange(len(lengths))
        top = np.minimum(np.log2(np.maximum(lengths / size, 1)).astype(np.int64), self.last)
        total: Floats = (variances / (2 * scales)).cumsum(axis=1)[rows, top] / size
        # Under the blocks' own scale, V is taken to rise evenly from 1.
        ratio = np.maximum(variances[:, 0], 1) ** (1 / np.maximum(self.octaves, 1)) / 2 + 1e-9
        return total + np.minimum(variances[:, 0], 1) * (1 - ratio**self.octaves) / (2 - 2 * ratio)


def fit_curves(
    sums: Floats, fitted: Floats, octaves: Ints, last: Ints, channels: int, white: bool
) -> Curves:
    """Smooth and extend the Allan variances that were summed within `fitted` boundaries."""
    pairs, df = np.maximum(sums[:, PAIRS], 1), np.maximum(sums[:, DF], 0)
    energy = sums[:, ENERGY] / pairs
    # V[j] ≥ fall[j] V[j − 1], for all j at once.
    fall = np.log(VALUES_FOR_A_FALL / (VALUES_FOR_A_FALL + df / (fitted[:, None] + 1))).cumsum(
        axis=1
    )
    variances = np.maximum(energy / channels, LEAST_RELATIVE)
    floors = np.exp(np.maximum.accumulate(np.log(variances) - fall, axis=1) + fall)
    variances = np.where(fitted[:, None] > 0, floors, variances)

    independent = np.ones(len(sums))
    if channels > 1:
        # Satterthwaite's degrees of freedom of the energy, at the coarsest scale that shows them.
        at = np.arange(len(sums)), np.maximum((pairs >= 16).sum(axis=1) - 1, 0)
        spread = np.maximum(sums[:, SQUARED_ENERGY][at] / pairs[at] - energy[at] ** 2, 1e-300)
        independent = np.clip(2 * energy[at] ** 2 / spread, 1, channels) / channels
        df = df * (independent * channels)[:, None]

    prices = np.empty((len(sums), 2))
    # Scales under the blocks' own are free too.
    prices[:, 0], prices[:, 1] = (
        FREE_SCALE_PRICE,
        1e300 if white else FREE_SCALE_PRICE * (1 + octaves),
    )
    scales = sums.shape[2]
    curves = np.zeros((2, len(sums), scales))
    fit_noise(variances, df, SHAPES, prices, np.empty((3, scales, SHAPES.shape[1])), curves)
    doubt = np.minimum(curves[1], 2 / np.where(fitted > 0, LEAST_DF_FOUND, LEAST_DF_KNOWN)[:, None])
    return Curves(curves[0], doubt, octaves, last, independent)
