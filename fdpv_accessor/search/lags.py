"""Steps that the series follows with a lag, as a pulse follows a workload."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import ragged
from ..blocks import Blocks, Runs
from ..inference.significance import Evidence, adjusted, weigh
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.local import LocalNoise
from .candidates import find_candidates
from .ladder import Rungs, build_ladder
from .pilot import pilot_variances
from .rules import Rules
from .signal import Form, Signal

# Block means that approach a level with a time constant of four blocks keep this share of the gap.
LAG = np.exp(-1 / 4)
# An approach is over after this many blocks, even if its lag is twice the one that was tried.
APPROACH = 24
# Lags are tried on at least this many blocks.
LEAST_BLOCKS = 32
# Several lags are tried. So a rung must pass twice the bar, by logarithms that add up to
# LAG_EVIDENCE over its boundaries, and its p-values are multiplied by LAGS_TRIED.
LAG_MARGIN, LAG_EVIDENCE, LAGS_TRIED = 2.0, 3.0, 4.0

EXPLAINS = 0.8


class Lagged(NamedTuple):
    places: Ints
    evidence: Evidence
    onsets: Ints  # where each began
    bounds: Ints  # the two ends of its 95% interval


_NONE = np.empty(0, np.int64)
NO_LAGGED = Lagged(_NONE, Evidence.none(0), _NONE, _NONE.reshape(0, 2))


def find_lagged(
    signal: Signal, noise: Rungs, tried: Flags, least_sizes: Floats, p1: float
) -> Lagged:
    """Steps in u[t] = (y[t] − λ y[t−1]) / (1 − λ), where they explain more than steps in y.

    A level that is approached with the lag λ is a sharp step in u, and noise stays noise. So u is
    searched like any series, on blocks of 2, 4, 8, … samples, from `least_sizes` on. The
    bounds of each step enclose its approach.
    """
    first = np.maximum(ragged.octaves(least_sizes), 1)
    counts = np.maximum(ragged.octaves(signal.lengths // LEAST_BLOCKS) + 1 - first, 0) * tried
    if not counts.any():
        return NO_LAGGED
    source = ragged.owners(counts)
    runs = signal.blocks.runs(first[source] + ragged.ranks(counts), source)
    inputs = _unlagged(signal, runs)
    scales = inputs.lengths.astype(float)
    candidates = find_candidates(inputs, scales, None, pilot_variances(inputs, scales))
    ladder = build_ladder(inputs, Rules.of(inputs), candidates)

    # The evidence of a rung adds up over its boundaries.
    rungs = ladder.rungs
    owner = source[rungs.series]
    evidence = rungs.boundaries * np.log(rungs.margins / LAG_MARGIN)
    passed = ((evidence > LAG_EVIDENCE) & (rungs.gains > noise.gains[owner])).nonzero()[0]
    if not len(passed):
        return NO_LAGGED
    best = _highest(passed, evidence[passed], rungs.series)
    # Too short a lag traces each approach with several boundaries, but they gain less in all.
    best = _highest(best, (rungs.boundaries * rungs.margins)[best], owner)

    rows = rungs.series.searchsorted(np.arange(len(source)), "right") - 1  # with no boundary
    rows[rungs.series[best]] = best
    cuts, chosen = ladder.cuts, rungs[rows]
    cuts = cuts[ladder.strengths > chosen.prices[ragged.run_of(inputs.offsets[:-1], cuts.at)]]
    tests = weigh(inputs, cuts)
    # No test is surer than the lag behind it.
    doubt = np.zeros(len(source))
    doubt[rungs.series[best]] = np.exp(-evidence[best]) * rungs.boundaries[best]
    doubt = doubt[ragged.run_of(inputs.offsets[:-1], cuts.at)]
    tests = replace(tests, expected=np.maximum(tests.expected * LAGS_TRIED, doubt))
    owner = ragged.run_of(inputs.offsets[:-1], cuts.at)
    significant = np.bincount(owner, adjusted(tests, owner) < p1)
    explains = significant >= EXPLAINS * np.bincount(owner, ~cuts.fixed)
    kept = (~cuts.fixed & explains[owner]).nonzero()[0]
    lag = ragged.run_of(inputs.offsets, cuts.at[kept])
    onsets = runs.starts[lag] + (cuts.at[kept] - inputs.offsets[lag] << runs.octaves[lag])
    reach = onsets[:, None] + (np.array([-1, APPROACH]) << runs.octaves[lag, None])
    tests = replace(tests[kept], windows=tests.windows[kept] * 2.0 ** runs.octaves[lag])
    return Lagged(onsets, tests, onsets, reach)


def _highest(rows: Ints, scores: Floats, owner: Ints) -> Ints:
    """Of some rows, each owner's that scores highest."""
    order = rows[np.lexsort((-scores, owner[rows]))]
    return order[ragged.distinct(owner[order])]


def _unlagged(signal: Signal, runs: Runs) -> Signal:
    """A series of u for each run."""
    means, blocks = signal.blocks.means(runs, signal.channels, signal.octets), Blocks(runs.firsts)
    inputs = np.empty_like(means)
    inputs[:, 1:] = means[:, :-1] + np.diff(means) / (1 - LAG)
    inputs[:, runs.firsts[:-1]] = inputs[:, runs.firsts[:-1] + 1]
    noises = [LocalNoise(frozen(row), blocks) for row in inputs]
    first = Signal.of(noises[0], Form())
    if len(noises) == 1:
        return first
    variance = np.mean([noise.variance for noise in noises], axis=0)
    return replace(first, channels=frozen(inputs), variance=variance)
