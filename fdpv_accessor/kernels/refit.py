"""The fit at each sample, for boundaries that are already known."""

import numpy as np

from .jit import Floats, Ints, entry
from .models import Slope
from .models.slope import join_lines
from .moments import fitted_at, load
from .partition import fit_segments


@entry
def fit_lines(y: Floats, t: Floats, cuts: Ints, breaks: Ints, lines: Floats) -> None:
    """Fill in each segment's first time, its value there and slope. Lines meet except at `breaks`."""
    knots = np.empty(len(breaks))
    for k in range(len(knots)):
        knots[k] = t[cuts[k]]
    joined = join_lines(knots, fit_segments(Slope(y, t, True), cuts).fits, breaks)
    for k in range(len(knots)):
        line = load(joined, k)
        lines[k, 0], lines[k, 1], lines[k, 2] = knots[k], fitted_at(line, knots[k]), line.slope
