"""The least-squares place of a knot between two lines (Hudson 1966).

For a given split of the samples, the best knot is where the two free lines cross, if that lies
between the two samples at the split. Otherwise it lies on the nearer of those.
"""

import numpy as np

from ..batch import ragged
from ..kernels.jit import Floats, Ints
from ..search.least_squares import Regressions
from ..search.rules import Rules
from ..search.signal import Cuts, Signal

# The search has put each knot on a sample near its best place. This many splits to each side of
# that are tried, which are all there are in a short series.
REACH = 64
# Knots that are placed at once.
BATCH = 1024


def best_knots(signal: Signal, cuts: Cuts, rules: Rules) -> Ints:
    """The cuts, with each free one at the split that has the best knot."""
    lines, at, free = Regressions(signal.moments(cuts.at, 0), *signal.shape), cuts.at, cuts.free
    least = rules.least[ragged.run_of(signal.offsets, at[free])]
    # Two knots share the room between them.
    lowest = at[free] - (at[free] - at[free - 1] - least) // np.where(cuts.fixed[free - 1], 1, 2)
    highest = at[free] + (at[free + 1] - at[free] - least) // np.where(cuts.fixed[free + 1], 1, 2)
    best = [
        _best_splits(signal, lines, at, free[part], lowest[part], highest[part])
        for part in map(
            slice, range(0, len(free), BATCH), range(BATCH, len(free) + BATCH, BATCH), strict=True
        )
    ]
    return rules.moved(at, free, np.concatenate(best))


def _best_splits(
    signal: Signal, lines: Regressions, at: Ints, rows: Ints, lowest: Ints, highest: Ints
) -> Ints:
    clock, now = signal.design[0], at[rows]
    splits = now[:, None] + np.arange(-REACH, REACH + 1)
    allowed = (splits >= lowest[:, None]) & (splits <= highest[:, None])
    samples = splits.clip(at[rows - 1, None], at[rows + 1, None] - 1)
    times = clock[samples] - clock[now, None]
    earlier = clock[np.maximum(samples - 1, 0)] - clock[now, None]
    allowed &= earlier < times
    allowed[:, REACH] = True

    # Values count from the line before, so that a steep one costs no precision. The arrays are
    # channels × knots × splits.
    origin, tilt = lines.line_at(rows - 1, clock[now]).T, lines.slopes[rows - 1, 0].T
    values = signal.channels[:, samples] - origin[..., None] - tilt[..., None] * times
    weights = np.ones(samples.shape) if signal.weights is None else signal.weights[samples]
    terms = weights * np.array(np.broadcast_arrays(1, times, times**2, values, times * values))
    moved = terms.cumsum(axis=-1) - terms
    moved -= moved[..., REACH, None]

    def sums(segment: Ints) -> Floats:
        n, centre = lines.n[segment], lines.mean_x[segment, 0] - clock[now]
        level = lines.mean_z[segment].T - origin - tilt * centre
        spread = lines.xx[segment, 0, 0]
        product = lines.xz[segment, 0].T - tilt * spread + n * centre * level
        own = np.broadcast_arrays(n, n * centre, spread + n * centre**2, n * level, product)
        return np.array(own)[..., None]

    sides = [_Lines(sums(rows - 1) + moved), _Lines(sums(rows) - moved)]
    turn, gap = sides[1].slope - sides[0].slope, sides[1].at(0) - sides[0].at(0)
    crossing = np.nan_to_num(-(gap * turn).sum(axis=0) / (turn**2).sum(axis=0))
    knot = np.clip(crossing, earlier, times)
    misfit = (gap + turn * knot) ** 2 / (sides[0].variance(knot) + sides[1].variance(knot))
    gains = (sides[0].explained + sides[1].explained - misfit).sum(axis=0)
    gains = np.where(allowed & np.isfinite(gains), gains, -np.inf)
    # A knot on a sample belongs to two splits. It takes the one that starts there.
    top = gains.max(axis=1, keepdims=True)
    best = (gains >= top - 1e-10 * np.abs(top)).argmax(axis=1)
    return np.where(np.isfinite(top[:, 0]), now + best - REACH, now)


class _Lines:
    """From the sums of 1, t, t², y and t y."""

    def __init__(self, sums: Floats) -> None:
        self.n, t, tt, y, ty = sums
        self.centre, self.level = t / self.n, y / self.n
        self.spread = tt - t * self.centre
        self.spread[self.spread <= 1e-10 * tt] = np.nan
        self.slope = (ty - y * self.centre) / self.spread
        self.explained = y * self.level + self.slope**2 * self.spread

    def at(self, time: float) -> Floats:
        value: Floats = self.level + self.slope * (time - self.centre)
        return value

    def variance(self, time: Floats) -> Floats:
        variance: Floats = 1 / self.n + (time - self.centre) ** 2 / self.spread
        return variance
