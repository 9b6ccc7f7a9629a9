"""Moving boundaries to their best places, and finding their intervals."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..kernels.jit import Flags, Ints
from .boundaries import Boundaries
from .signal import beside, typical_lengths
from .survey import Survey


def placed(survey: Survey, found: Boundaries, moving: Ints) -> Boundaries:
    """With the `moving` ones at their best places. Those that were proposed stay."""
    signal, rules = survey.signal, survey.rules
    moving = moving[found.onsets[moving] < 0]
    series = ragged.run_of(signal.offsets, found.at[moving])
    # What is slower than the time scale moves both sides of a boundary alike.
    noise = np.minimum(
        survey.noise.curves.at(series, typical_lengths(found.at, moving)).variance,
        signal.form.growth * survey.candidates.fast_variance[series],
    )
    # The mean of the likelihood is the best guess at a sharp change. In wander it follows the
    # estimate of the noise, and so moves with trifles. Least squares alone does not.
    drifting = moving[survey.drifts[series]]
    settled = rules.settled(signal, found.at, drifting) if len(drifting) else found.at
    bounds = found.bounds.copy()
    at = rules.relocated(signal, settled, moving, noise, bounds)
    if len(drifting):
        at[drifting] = settled[drifting]
        bounds[drifting, 0] = bounds[drifting, 0].clip(settled[drifting - 1] + 1, at[drifting])
        bounds[drifting, 1] = bounds[drifting, 1].clip(at[drifting], settled[drifting + 1] - 1)
    return replace(found, at=at, bounds=bounds)


def without(
    survey: Survey, found: Boundaries, dropped: Flags, pinned: Flags | bool = False
) -> Boundaries:
    """The rest. The neighbours of `dropped` ones are placed again, unless they are `pinned`."""
    held = (found.fixed | pinned)[~dropped]
    return placed(survey, found[~dropped], beside(dropped, held))
