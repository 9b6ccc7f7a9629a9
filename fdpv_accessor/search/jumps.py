"""Candidates at the shortest window, which least squares passes over where a series wanders."""

from functools import partial

import numpy as np
lazy from scipy.special import stdtrit

from ..batch import ragged
from ..batch.pool import share
from ..inference.significance import Evidence
from ..inference.windows import MOST_DF
from ..kernels.jit import Floats, Ints
from ..kernels.spikes import mark_jumps
from .boundaries import Proposal
from .survey import Survey

# Half of a jump must remain in the mean of this many samples, or it is a shock that fades. The last
# digits keep that share off the grid of rounded data, where the units would decide.
LASTING, HALF = 8, 0.5001


def find_jumps(survey: Survey) -> list[Proposal]:
    """The steps between two samples that no other step of their series would reach by chance."""
    signal, form, tried, p1 = survey.signal, survey.signal.form, survey.drifts, survey.p1
    can_jump = form.levels or (form.lines and not form.continuous)
    if not can_jump or signal.weights is not None or survey.windows is not None or not tried.any():
        return []
    z, lengths = signal.channels, signal.lengths
    limits = np.where(tried, stdtrit(MOST_DF, p1 / lengths / 2) ** 2 * 2 * len(z), np.inf)
    limits *= np.maximum(signal.least // 2, 1)  # a sensor that holds its values makes up for it
    places = _large_steps(z, signal.offsets, limits * signal.mean_variance)
    series = ragged.run_of(signal.offsets, places)
    inner = np.minimum(places - signal.offsets[series], signal.offsets[series + 1] - places)
    places, series = places[inner >= LASTING], series[inner >= LASTING]

    around = z[:, places[:, None] + np.arange(-LASTING, LASTING)]
    steps = np.diff(around)
    jump = steps[..., LASTING - 1]
    lasting = around[..., LASTING:].mean(axis=2) - around[..., :LASTING].mean(axis=2)
    energies = (steps**2).sum(axis=0)
    squares = energies[:, LASTING - 1]
    # In a steep or loud stretch, the steps beside it are large too.
    beside = (energies.sum(axis=1) - squares) / (2 * LASTING - 2) / (2 * len(z))
    kept = squares > limits[series] * beside / 2
    kept &= (lasting * jump).sum(axis=0) > HALF * squares
    if signal.form.lines:  # a line also rises across a gap in time
        spacings = np.diff(signal.design[0, places[:, None] + np.arange(-2, 1)])
        kept &= spacings[:, 1] <= 2 * spacings[:, 0]
    places = survey.rules.allowed(places[kept])
    return [Proposal(places, places, places[:, None].repeat(2, axis=1), Evidence.none(len(places)))]


def _large_steps(z: Floats, offsets: Ints, limits: Floats) -> Ints:
    marks = np.zeros(z.shape[1], bool)
    share(partial(mark_jumps, z, offsets, limits, HALF, marks), len(marks), z.size)
    return marks.nonzero()[0]
