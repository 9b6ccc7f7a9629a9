"""The local mean, about which the variance model measures the spread."""

import math

import numpy as np

from .jit import Floats, Ints, allocating, plain, vectorised
from .levels import USUAL_LEVEL, penalty
from .models import Mean
from .partition import steady_fit
from .profile import Profile
from .rules import Rules
from .scan import find_candidates
from .select import sift
from .spikes import BLOCK, Guard

# The local mean takes a step at this multiple of the white-noise price: high enough that noise
# rarely buys one, too low for a step that it misses to pass for a burst of variance.
STEP_PRICE = 1.25
# Between steps it follows a trend whose squared t-score passes this.
LOCAL_TREND = 10.0
# Steps that are closer than this, on average, trace a mean that never rests. What they leave is
# uneven, so a sample's two neighbours then serve as its mean.
RESTLESS = 40
# White noise about the mean of two neighbours has 1.5 times its own variance.
BEND_SCALE = 1 / math.sqrt(1.5)


@vectorised
def _remove_level(y: Floats, mean: float) -> None:
    """Subtract the mean, and the trend too if it is clear."""
    n, middle, product, squares = len(y), (len(y) - 1) / 2, 0.0, 0.0
    for i in range(n):
        y[i] -= mean
        product += y[i] * (i - middle)
        squares += y[i] * y[i]
    spread = n * middle * (middle + 1) / 3
    if n > 2 and product * product * (n - 2 + LOCAL_TREND) > LOCAL_TREND * squares * spread:
        # On a steep ramp the pieces are short, and their lines would take much of the noise.
        slope, restored = product / spread, math.sqrt(n / (n - 2))
        for i in range(n):
            y[i] = (y[i] - slope * (i - middle)) * restored


@plain
def _bends(y: Floats, out: Floats) -> None:
    for i in range(len(y) - 2):
        out[i + 1] = BEND_SCALE * (y[i + 1] - (y[i] + y[i + 2]) / 2)
    out[0], out[len(y) - 1] = out[1], out[len(y) - 2]


@plain
def _adopt_bends(y: Floats, bends: Floats, cuts: Ints, guard: Guard) -> None:
    """Replace the residuals in `y` by the bends, except where a true step makes those gross."""
    for k in range(1, len(cuts) - 1):
        at, limit = cuts[k], guard.limits[min(cuts[k] // BLOCK, len(guard.limits) - 1)]
        if abs(bends[at] - bends[at - 1]) > limit:
            bends[at - 1], bends[at] = y[at - 1], y[at]
    for i in range(len(y)):
        y[i] = bends[i]


@allocating
def remove_local_mean(
    level: Mean, profile: Profile, guard: Guard, robust: bool, windows: Ints, space: Floats
) -> None:
    """Turn the samples of `level` into residuals. Only a `robust` test may get correlated ones."""
    y, n = level.y, len(level.y)
    rules = Rules(n, y[:0], guard.reach + 1, 0.0, np.inf)
    candidates = find_candidates(level, profile, windows, rules, space)
    price = STEP_PRICE * penalty(float(n), 1, USUAL_LEVEL, max(n - 1.0, 1.0))
    parts = sift(level, candidates, profile, rules, price, windows)
    restless = robust and n < RESTLESS * (len(parts.fits) - 2)
    if restless:
        _bends(y, space)
    for k in range(len(parts.fits)):
        mean = steady_fit(level, parts, k, profile)[0].mean
        _remove_level(y[parts.cuts[k] : parts.cuts[k + 1]], mean)
    if restless:
        _adopt_bends(y, space, parts.cuts, guard)
