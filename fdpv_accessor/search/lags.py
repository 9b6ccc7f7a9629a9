"""Steps that the series follows with a lag, as a pulse follows a workload."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..batch.blocks import NO_ROWS, Blocks, Runs
from ..inference.significance import Evidence, weigh
from ..kernels.jit import Flags, Floats, frozen
from .boundaries import Boundaries, Proposal
from .candidates import FAST, find_candidates
from .ladder import Rungs, build_ladder
from .pilot import pilot_variances
from .placing import placed
from .rules import Rules
from .signal import Form, Signal, signal_like
from .survey import Survey

# Block means that approach a level with a time constant of four blocks keep this share of the gap.
LAG = np.exp(-1 / 4)
# An approach is over after this many blocks, even if its lag is twice the one that was tried.
APPROACH = 24
# Lags are tried on at least this many blocks.
LEAST_BLOCKS = 32
# Several lags are tried. So a rung must pass twice the bar, by logarithms that add up to
# LAG_EVIDENCE over its boundaries, and its p-values are multiplied by LAGS_TRIED.
LAG_MARGIN, LAG_EVIDENCE, LAGS_TRIED = 2.0, 3.0, 4.0

# Segments of under this many correlation times may be no more than the pieces of an approach.
TRACING = 25.0
# A lag makes V grow at least this many times. It is sought on blocks from this share of the time
# scale on, since the approach of a shorter one is over before the fast noise is.
LAGGED_GROWTH, LEAST_LAG_BLOCK = 2.0, FAST / 10


def find_lagged(survey: Survey) -> list[Proposal]:
    signal, noise, rules = survey.signal, survey.noise, survey.rules
    if not signal.form.levels or signal.weights is not None:
        return []
    # A lag leaves residuals far from white, or else steps so short that they only trace it.
    tracing = noise.lengths < TRACING * noise.correlation_times
    growth = noise.curves.at(signal.blocks.series, np.ones(len(tracing))).growth
    tried = (growth > LAGGED_GROWTH) & (tracing | (noise.boundaries == 0))
    if signal.drifting is not None:
        tried &= ~signal.drifting[1]
    steps = _steps(signal, noise, tried, survey.time_scales * LEAST_LAG_BLOCK)
    if steps is None:
        return []

    # The boundary between two levels lies later than the onset.
    onsets = Boundaries.of(rules.frame.joined(rules.allowed(steps.onsets)))
    free = onsets.cuts.free
    step = np.maximum(steps.onsets.searchsorted(onsets.at[free], "right") - 1, 0)
    found, (first, last) = placed(survey, onsets, free), steps.bounds[step].T
    # The best split between two onsets may be some other event, which this test was not of.
    strays = (found.at[free] < first) | (found.at[free] > last)
    stray, bounds = free[strays], found.bounds
    at = rules.moved(found.at, stray, onsets.at[stray])
    bounds[stray, 0] = at[stray]
    bounds[stray, 1] = np.clip(last[strays], at[stray], at[stray + 1] - 1)
    return [Proposal(at[free], steps.onsets[step], bounds[free], steps.evidence[step], lagged=True)]


def _steps(signal: Signal, noise: Rungs, tried: Flags, least_sizes: Floats) -> Proposal | None:
    """Steps in u[t] = (y[t] − λ y[t−1]) / (1 − λ), where they explain more than steps in y.

    A level that is approached with the lag λ is a sharp step in u, and noise stays noise. So u is
    searched like any series, on blocks of 2, 4, 8, … samples, from `least_sizes` on. The
    bounds of each step enclose its approach.
    """
    if not np.count_nonzero(tried):
        return None
    first = np.maximum(ragged.octaves(least_sizes), 1)
    counts = np.maximum(ragged.octaves(signal.lengths // LEAST_BLOCKS) + 1 - first, 0) * tried
    if not counts.any():
        return None
    source = ragged.owners(counts)
    runs = signal.blocks.runs(first[source] + ragged.ranks(counts), source)
    inputs = _unlagged(signal, runs)
    scales = inputs.lengths.astype(float)
    candidates = find_candidates(inputs, scales, None, pilot_variances(inputs, scales))
    ladder = build_ladder(inputs, Rules.of(inputs), candidates, fast_noise=False)

    # The evidence of a rung adds up over its boundaries.
    rungs = ladder.rungs
    owner = source[rungs.series]
    evidence = rungs.boundaries * np.log(rungs.margins / LAG_MARGIN)
    passed = ((evidence > LAG_EVIDENCE) & (rungs.gains > noise.gains[owner])).nonzero()[0]
    if not len(passed):
        return None
    best = ragged.highest(passed, evidence[passed], rungs.series)
    # Too short a lag traces each approach with several boundaries, but they gain less in all.
    best = ragged.highest(best, (rungs.boundaries * rungs.margins)[best], owner)

    penalties, (margins, doubts) = np.full(len(source), 1e300), np.zeros((2, len(source)))
    margins[rungs.series[best]] = rungs.margins[best]
    penalties[rungs.series[best]] = rungs.penalties[best]
    doubts[rungs.series[best]] = np.exp(-evidence[best]) * rungs.boundaries[best]
    chosen = ladder.above(penalties)
    cuts, view = ladder.cuts[chosen], ladder.series[chosen]
    tests = weigh(inputs, cuts, margins=margins[view])
    # No step is surer than the lag behind it.
    expected = np.maximum(tests.expected * LAGS_TRIED, doubts[view])
    tests = Evidence.of(tests.p_values, expected, tests.windows * 2.0 ** runs.octaves[view])
    kept = ~cuts.fixed
    view, octaves = view[kept], runs.octaves[view[kept]]
    onsets = runs.starts[view] + (cuts.at[kept] - inputs.offsets[view] << octaves)
    reach = onsets[:, None] + (np.array([-1, APPROACH]) << octaves[:, None])
    return Proposal(onsets, onsets, reach, tests[kept])


def _unlagged(signal: Signal, runs: Runs) -> Signal:
    """A series of u for each run."""
    means, blocks = signal.blocks.means(runs, signal.channels, signal.octets), Blocks(runs.firsts)
    inputs = np.empty_like(means)
    inputs[:, 1:] = means[:, :-1] + np.diff(means) / (1 - LAG)
    inputs[:, runs.firsts[:-1]] = inputs[:, runs.firsts[:-1] + 1]
    return signal_like(replace(signal, form=Form()), frozen(inputs), NO_ROWS, blocks)
