"""Changes that stand out from wander by their shape: jumps, and steps that are followed with a lag.

Each gets a test of its own, so it can be significant where the levels on its two sides are not.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.special import fdtrc

from .. import ragged
from ..blocks import Blocks, Runs
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.local import LocalNoise
from .candidates import find_candidates
from .ladder import Rungs, build_ladder
from .pilot import pilot_variances
from .rules import Rules
from .signal import Form, Signal
from .significance import adjusted, test_boundaries

# The steps of real wander have heavy tails, so a jump is referred to Student's t on this many
# degrees of freedom. It then takes about nine standard deviations.
JUMP_DF = 10.0
# Block means that approach a level with a time constant of four blocks keep this share of the gap.
LAG = np.exp(-1 / 4)
# An approach is over after this many blocks, even if its lag is twice the one that was tried.
APPROACH = 24
# Lags are tried on at least this many blocks.
LEAST_BLOCKS = 32
# Several lags are tried. So a rung must pass twice the bar, by logarithms that add up to
# LAG_EVIDENCE over its boundaries, and its p-values are multiplied by LAGS_TRIED.
LAG_MARGIN, LAG_EVIDENCE, LAGS_TRIED = 2.0, 3.0, 4.0


class Sudden(NamedTuple):
    places: Ints
    p_values: Floats
    p_adjusted: Floats
    onsets: Ints  # where each began: at its place if it is a jump
    bounds: Ints  # the two ends of its 95% interval

    @classmethod
    def at(cls, places: Ints, p_values: Floats, p_adjusted: Floats) -> Sudden:
        return cls(places, p_values, p_adjusted, places, places[:, None].repeat(2, axis=1))


NO_SUDDEN = Sudden.at(np.empty(0, np.int64), np.empty(0), np.empty(0))


def find_jumps(signal: Signal, places: Ints, time_scales: Floats, p1: float) -> Sudden:
    """The `places` where the step between two samples is far beyond its usual spread.

    Half of a jump must last a quarter of the time scale, as noise may come in shocks that fade.
    """
    series = ragged.run_of(signal.offsets, places)
    inner = (places - signal.offsets[series] >= 2) & (signal.offsets[series + 1] - places >= 2)
    places, series, z = places[inner], series[inner], signal.channels
    # The step beyond those on both sides has 3 local variances on a walk, and 5 in white noise.
    jumps = 1.5 * (z[:, places] - z[:, places - 1]) - (z[:, places + 1] - z[:, places - 2]) / 2
    energy, n = (jumps**2).mean(axis=0), signal.lengths[series]
    tails = 1 + np.sqrt(signal.kurtosis[series])
    # A sensor that holds its values makes up for it when it moves.
    variance = (
        4
        * signal.variance[ragged.run_of(signal.blocks.edges, places)]
        * tails
        * np.maximum(signal.least[series] // 2, 1)
    )
    p = fdtrc(1, JUMP_DF, energy / variance)
    kept = np.flatnonzero(p * n < p1)

    own, at = series[kept, None], places[kept, None]
    reach = (time_scales[own] * np.arange(1, 9) / 32).astype(np.int64)
    after, before = (
        np.minimum(at + reach, signal.offsets[own + 1] - 1),
        np.maximum(at - 1 - reach, signal.offsets[own]),
    )
    lasting = (z[:, after] - z[:, before]).mean(axis=2)
    kept = kept[(lasting * jumps[:, kept]).mean(axis=0) > energy[kept] / 2]
    return Sudden.at(places[kept], p[kept], (p * n)[kept])


def find_lagged(
    signal: Signal, noise: Rungs, tried: Flags, least_sizes: Floats, p1: float
) -> Sudden:
    """Steps in u[t] = (y[t] − λ y[t−1]) / (1 − λ), where they explain more than steps in y.

    A level that is approached with the lag λ is a sharp step in u, and noise stays noise. So u is
    searched like any series, on blocks of 2, 4, 8, … samples, from `least_sizes` on. The
    bounds of each step enclose its approach.
    """
    first = np.maximum(ragged.octaves(least_sizes), 1)
    counts = np.maximum(ragged.octaves(signal.lengths // LEAST_BLOCKS) + 1 - first, 0) * tried
    if not counts.any():
        return NO_SUDDEN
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
        return NO_SUDDEN
    best, counts = _highest(passed, evidence[passed], rungs.series), np.zeros(len(tried))
    # Too short a lag traces each approach with several boundaries, but they gain less in all.
    best = _highest(best, (rungs.boundaries * rungs.margins)[best], owner)
    counts[owner[best]] = rungs.boundaries[best]
    # Other lags may show the same boundaries against noise that is better known. An F on few
    # degrees of freedom is worth a χ² of only about df log(1 + F / df).
    alike = passed[rungs.boundaries[passed] == counts[owner[passed]]]
    df = rungs.curves.at(alike, rungs.lengths[alike]).df
    best = _highest(alike, df * np.log1p(rungs.gains[alike] / df), owner)

    rows = rungs.series.searchsorted(np.arange(len(source)), "right") - 1  # with no boundary
    rows[rungs.series[best]] = best
    cuts, chosen = ladder.cuts, rungs[rows]
    cuts = cuts[ladder.strengths > chosen.prices[ragged.run_of(inputs.offsets[:-1], cuts.at)]]
    p = test_boundaries(inputs, cuts, chosen).p_values() * LAGS_TRIED
    p_adjusted = adjusted(np.minimum(p, 1), inputs, cuts, chosen)
    kept = np.flatnonzero(p_adjusted < p1)
    lag = ragged.run_of(inputs.offsets, cuts.at[kept])
    onsets = runs.starts[lag] + (cuts.at[kept] - inputs.offsets[lag] << runs.octaves[lag])
    reach = onsets[:, None] + (np.array([-1, APPROACH]) << runs.octaves[lag, None])
    return Sudden(onsets, p[kept], p_adjusted[kept], onsets, reach)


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
