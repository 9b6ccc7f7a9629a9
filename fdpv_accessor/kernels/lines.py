"""The lines between boundaries that are already known."""

from .jit import Floats, Ints, entry
from .models import Slope
from .models.slope import join_lines
from .moments import fitted_at, load
from .partition import fit_segments


@entry
def fit_lines(y: Floats, t: Floats, cuts: Ints, breaks: Ints, lines: Floats) -> None:
    """Fill in each line's first time, its value there and its slope. They meet but at `breaks`."""
    model = Slope(y, t, True, lines[:0])
    joined = join_lines(model, cuts, fit_segments(model, cuts).fits, breaks)
    for k in range(len(breaks)):
        line, knot = load(joined, k), t[cuts[k]]
        lines[k, 0], lines[k, 1], lines[k, 2] = knot, fitted_at(line, knot), line.slope
