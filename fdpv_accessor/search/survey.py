"""Step 1: the candidates of a signal, and the noise that lies between its changes."""

from dataclasses import dataclass, replace

import numpy as np

from ..batch import ragged
from ..inference.significance import adjusted, weigh
from ..inputs.options import Options
from ..kernels.jit import Flags, Floats, Ints
from .candidates import FAST, Candidates, find_candidates
from .ladder import Ladder, Rungs, build_ladder
from .pilot import pilot_variances
from .rules import Rules
from .signal import Cuts, Signal

# A rung that comes this near to convincing is put to Step 2. Those in noise mostly stay under it.
NEAR_MARGIN = 0.6


@dataclass(frozen=True)
class Survey:
    signal: Signal
    rules: Rules
    windows: Ints | None  # the user's `A` for each series
    p1: float
    time_scales: Floats
    candidates: Candidates
    ladder: Ladder
    noise: Rungs  # one for each series
    growth: Floats  # how much each series' V grows beyond the scale of its fast noise

    @property
    def drifts(self) -> Flags:
        """The series whose noise does not forget within the time scale."""
        return self.growth > self.signal.form.growth

    @property
    def changes(self) -> Ints:
        """The boundaries within which the noise was measured."""
        ladder = self.ladder
        return ladder.cuts.at[ladder.strengths > self.noise.penalties[ladder.series]]


def survey(
    signal: Signal,
    rules: Rules,
    windows: Ints | None = None,
    p1: float = Options.p1,
    keep_weak: bool = False,
) -> Survey:
    """With `keep_weak`, there are candidates enough for any number of changes."""
    n = signal.lengths
    time_scales = signal.form.time_scale * np.cbrt(n) if windows is None else 1.0 * windows
    least_variances = np.ones(len(n)) if keep_weak else pilot_variances(signal, time_scales)
    candidates = find_candidates(signal, time_scales, windows, least_variances)
    # The noise is a property of the data, so the user's least size has no say in it.
    own_rules = replace(rules, least=np.minimum(signal.least, rules.least), span=0.0)
    ladder = build_ladder(signal, own_rules, candidates, keep_weak)
    if signal.white:
        rows = sure = ladder.rungs.series.searchsorted(signal.blocks.series)
    else:
        sure = ladder.convincing()
        rows = _vouched_for(signal, rules, ladder, sure, time_scales, p1)
    noise = ladder.rungs[rows]
    # A rung that is only vouched for adds boundaries, and takes no description away.
    growth = ladder.rungs.curves.at(sure, time_scales * FAST).growth
    return Survey(signal, rules, windows, p1, time_scales, candidates, ladder, noise, growth)


def _vouched_for(
    signal: Signal, rules: Rules, ladder: Ladder, sure: Ints, time_scales: Floats, p1: float
) -> Ints:
    """Each series' finest rung that convinces, or a finer one whose boundaries are significant.

    A rung's gains need many samples to convince, and Step 2 needs few. It gets the best rung that
    came near, unless that is much finer than the time scale, or one with a single boundary.
    """
    rungs, chosen = ladder.rungs, sure.copy()
    margins = rungs.margins
    near = (margins >= NEAR_MARGIN) & (4 * rungs.lengths >= time_scales[rungs.series])
    finer = np.arange(len(margins)) < chosen[rungs.series]
    rows = (finer & (near | (rungs.boundaries == 1))).nonzero()[0]
    if len(rows):
        rows = ragged.highest(rows, margins[rows], rungs.series)
        rows = rows[_mostly_strong(rungs, rows, chosen[rungs.series[rows]])]
    if not len(rows):
        return chosen
    penalties = np.full(len(chosen), 1e300)
    penalties[rungs.series[rows]] = rungs.penalties[rows]

    kept = ladder.strengths > penalties[ladder.series]
    cuts, series = ladder.cuts[kept], ladder.series[kept]
    cuts = Cuts(rules.relocated(signal, cuts.at, cuts.free, 1.0), cuts.fixed)
    significant = adjusted(weigh(signal, cuts), series) < p1
    added = ladder.strengths[kept] <= rungs.penalties[chosen][series]
    most = 2 * np.bincount(series, significant & added) >= np.bincount(series, added)
    rows = rows[most[rungs.series[rows]]]
    chosen[rungs.series[rows]] = rows
    return chosen


def _mostly_strong(rungs: Rungs, rows: Ints, coarser: Ints) -> Flags:
    """Whether half of what some rungs add to `coarser` ones passes twice the lowest penalty.

    The rest would not be listed even under white noise, so it is not worth a test.
    """
    lowest = rungs.penalties[rungs.series.searchsorted(rungs.series[rows])]
    strong = rungs.boundaries[rows + (rungs.penalties[rows + 1] <= 2 * lowest)]
    enough: Flags = 2 * strong >= rungs.boundaries[rows] + rungs.boundaries[coarser]
    return enough
