"""Step 1: the candidates of a signal, and the noise that lies between its changes."""

from dataclasses import dataclass, replace

import numpy as np

from ..inputs.options import Options
from ..kernels.jit import Flags, Floats, Ints
from .candidates import FAST, Candidates, find_candidates
from .ladder import Ladder, Rungs, build_ladder
from .pilot import pilot_variances
from .rules import Rules
from .signal import Signal
from .vouching import vouched_for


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
    recurring: Flags  # the series whose rung is kept whole, since Step 2 has found events in it
    growth: Floats  # how much each series' V grows beyond the scale of its fast noise

    @property
    def drifts(self) -> Flags:
        """The series whose noise does not forget within the time scale."""
        return self.growth > self.signal.form.growth

    @property
    def changes(self) -> Ints:
        """The boundaries within which the noise was measured."""
        return self.ladder.cuts.at[self.ladder.above(self.noise.penalties)]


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
        recurring = np.zeros(len(n), bool)
    else:
        sure = ladder.convincing()
        rows, recurring = vouched_for(signal, rules, ladder, sure, time_scales, p1)
    noise = ladder.rungs[rows]
    # A rung that is only vouched for adds boundaries, and takes no description away.
    growth = ladder.rungs.curves.at(sure, time_scales * FAST).growth
    return Survey(
        signal, rules, windows, p1, time_scales, candidates, ladder, noise, recurring, growth
    )
