"""Rungs that do not convince by their gains, but whose boundaries Step 2 finds significant.

A rung's gains need many samples to convince, and Step 2 needs few.
"""

import numpy as np

from ..batch import ragged
from ..inference.significance import adjusted, weigh
from ..kernels.jit import Flags, Floats, Ints
from .ladder import Ladder, Rungs
from .rules import Rules
from .signal import Cuts, Signal

# A rung that comes this near to convincing is put to Step 2. Those in noise mostly stay under it.
# Its segments last this share of the time scale at least, since what is faster is noise.
NEAR_MARGIN, NEAR_SCALE = 0.6, 1 / 4
# Events that recur at about the time scale inflate the fast noise, so that no boundary seems to
# describe them. Their rung is *dominant*: it takes V down this many times, as rungs in noise that
# forgets do not, with segments that last between these shares of the time scale.
DOMINANT, DOMINANT_SCALES = 3.0, (1 / 3, 2.0)
# Its bar is lowered by this many standard errors, each of which is 1 / √boundaries of it.
MARGIN_ERRORS = 2.0
# The next coarser rung is tried too while the significant boundaries and the others differ in
# number by no more than this share of all.
UNDECIDED = 1 / 3
# Events recur if this many are significant. Two could be the ends of one chance excursion.
RECURRING = 3


def vouched_for(
    signal: Signal, rules: Rules, ladder: Ladder, sure: Ints, time_scales: Floats, p1: float
) -> tuple[Ints, Flags]:
    """Each series' `sure` rung, or a finer one in which most further boundaries are significant.

    Also returns the series whose rung is dominant, and has RECURRING significant boundaries.
    """
    rungs, chosen = ladder.rungs, sure.copy()
    rows, dominated = _worth_testing(rungs, sure, time_scales, signal.form.growth)
    best_surplus, events = np.zeros((2, len(sure)))
    while len(rows):
        series = rungs.series[rows]
        added = rungs.boundaries[rows] - rungs.boundaries[sure[series]]
        passed = _significant_added(signal, rules, ladder, rows, sure, p1)
        surplus = passed - (added - passed)
        better = surplus >= best_surplus[series]
        improved = series[better]
        chosen[improved] = rows[better]
        best_surplus[improved] = surplus[better]
        events[improved] = passed[better]
        # Weak boundaries, such as those that trace a gradual change, dilute the rest. The next
        # rung has fewer of them.
        undecided = dominated[series] & (np.abs(surplus) <= UNDECIDED * added)
        rows = rows[undecided & (rows + 1 < sure[series])] + 1
    return chosen, dominated & (events >= RECURRING)


def _worth_testing(
    rungs: Rungs, sure: Ints, time_scales: Floats, most_growth: float
) -> tuple[Ints, Flags]:
    """The rung to test in each series that has one, and the series in which it is dominant.

    It has the best margin among those that have a single boundary or come near to convincing.
    """
    dominated = np.zeros(len(sure), bool)
    rows = (np.arange(len(rungs.series)) < sure[rungs.series]).nonzero()[0]
    if not len(rows):
        return rows, dominated
    series, lengths, count = rungs.series[rows], rungs.lengths[rows], rungs.boundaries[rows]
    variance_without = rungs.curves.at(sure[series], lengths).variance
    variance_within = rungs.curves.at(rows, lengths).variance
    scale = lengths / time_scales[series]
    dominant = variance_without >= DOMINANT * variance_within
    dominant &= (scale >= DOMINANT_SCALES[0]) & (scale <= DOMINANT_SCALES[1])
    dominant &= rungs.trends[rows] <= most_growth  # else it only traces slower wander
    bar = NEAR_MARGIN * (1 - dominant * MARGIN_ERRORS / np.sqrt(count))
    near = (rungs.margins[rows] >= bar) & (scale >= NEAR_SCALE)
    tried = (near | (count == 1)).nonzero()[0]
    best = ragged.highest(tried, rungs.margins[rows[tried]], series)
    best = best[_mostly_strong(rungs, rows[best], sure[series[best]])]
    dominated[series[best]] = dominant[best]
    return rows[best], dominated


def _mostly_strong(rungs: Rungs, rows: Ints, coarser: Ints) -> Flags:
    """Whether half of what some rungs add to `coarser` ones passes twice the lowest penalty.

    The rest would not be listed even under white noise, so it is not worth a test.
    """
    lowest = rungs.penalties[rungs.series.searchsorted(rungs.series[rows])]
    has_weak = rungs.penalties[rows + 1] <= 2 * lowest
    strong = np.where(has_weak, rungs.boundaries[rows + 1], rungs.boundaries[rows])
    enough: Flags = 2 * strong >= rungs.boundaries[rows] + rungs.boundaries[coarser]
    return enough


def _significant_added(
    signal: Signal, rules: Rules, ladder: Ladder, rows: Ints, sure: Ints, p1: float
) -> Floats:
    """How many of the boundaries that some rungs add to the `sure` ones are significant."""
    rungs, penalties = ladder.rungs, np.full(len(sure), 1e300)
    penalties[rungs.series[rows]] = rungs.penalties[rows]
    kept = ladder.above(penalties)
    cuts, series = ladder.cuts[kept], ladder.series[kept]
    cuts = Cuts(rules.relocated(signal, cuts.at, cuts.free, 1.0), cuts.fixed)
    significant = adjusted(weigh(signal, cuts), series) < p1
    added = ~ladder.above(rungs.penalties[sure])[kept]
    return np.bincount(series, significant & added)[rungs.series[rows]]
