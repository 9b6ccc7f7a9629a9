"""Candidates at the shortest window, which least squares passes over where a series wanders."""

import numpy as np
lazy from scipy.special import stdtrit

from .. import ragged
from ..inference.windows import MOST_DF
from ..kernels.jit import Flags, Ints
from .signal import Signal

# Half of a jump must remain in the mean of this many samples, or it is a shock that fades.
LASTING = 8


def find_jumps(signal: Signal, tried: Flags, p1: float) -> Ints:
    """The steps between two samples that no other step of their series would reach by chance."""
    z, lengths = signal.channels, signal.lengths
    limits = np.where(tried, stdtrit(MOST_DF, p1 / lengths / 2) ** 2 * 2 * len(z), np.inf)
    limits *= np.maximum(signal.least // 4, 1)  # a sensor that holds its values makes up for it
    squares = np.square(np.diff(z, prepend=0)).sum(axis=0)
    places = (squares > ragged.spread(limits * signal.mean_variance, lengths)).nonzero()[0]
    series = ragged.run_of(signal.offsets, places)
    inner = np.minimum(places - signal.offsets[series], signal.offsets[series + 1] - places)
    places, series = places[inner >= LASTING], series[inner >= LASTING]

    around = z[:, places[:, None] + np.arange(-LASTING, LASTING)]
    steps = np.diff(around)
    jump = steps[..., LASTING - 1]
    lasting = around[..., LASTING:].mean(axis=2) - around[..., :LASTING].mean(axis=2)
    energies = (steps**2).sum(axis=0)
    # In a steep or loud stretch, the steps beside it are large too.
    beside = (energies.sum(axis=1) - squares[places]) / (2 * LASTING - 2) / (2 * len(z))
    kept = squares[places] > limits[series] * beside / 2
    kept &= (lasting * jump).sum(axis=0) > squares[places] / 2
    if signal.form.lines:  # a line also rises across a gap in time
        spacings = np.diff(signal.design[0, places[:, None] + np.arange(-2, 1)])
        kept &= spacings[:, 1] <= 2 * spacings[:, 0]
    return places[kept]
