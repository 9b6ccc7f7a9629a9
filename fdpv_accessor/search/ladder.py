"""Telling changes from noise: nested segmentations, each tested against what it leaves.

Boundaries that are fitted to noise of any memory gain about ten times the V that remains within
their segments. The finest rung whose boundaries gain clearly more says what the noise is.
"""

from dataclasses import dataclass, replace

import numpy as np

from .. import ragged
from ..kernels.allan import BOUNDARIES, INVERSE_GAINS, LOG_LENGTHS, allan_variances
from ..kernels.jit import Floats, Ints
from ..kernels.partition import merge_upwards
from ..noise.curve import Curves, fit_curves
from .candidates import Candidates
from .rules import Rules
from .signal import Cuts, Signal, beside

# The lowest rung has the boundaries that gain this many times log n under white noise. That is
# under the Schwarz criterion's 2, so that it lacks no change that could be reported.
LOWEST_PRICE = 1.5
# A rung convinces if its boundaries gain this many times V, in the harmonic mean: twice what
# boundaries in Gaussian noise do. Lines and regressions fit noise half as well again.
CONVINCING = 21.0
# Other noise is fitted better still. So the bar would double where segments are only this many
# times as long as the memory of what they leave. Among many boundaries, which average chance out,
# it rises by MOST_MEMORY at most. A lone boundary needs no more than its own test would ask.
MEMORIES_PER_SEGMENT, MOST_MEMORY, LONE_DISCOUNT = 9.0, 0.6, 0.4
# A staircase fits a trend better again. The bar doubles if V doubles this often beyond its steps.
TREND_OCTAVES = 16.0
# The noise is measured on about this many block means in each series, and in each of its segments.
BLOCKS_PER_SERIES, BLOCKS_PER_SEGMENT = 256, 32


def chi_square_like(square: Floats | float, df: Floats | int) -> Floats:
    """The χ² on `df` degrees of freedom that is about as far out as `square` is on one."""
    level: Floats = (np.sqrt(df) - 1 + np.sqrt(square)) ** 2
    return level


@dataclass
class Rungs:
    """Segmentations, in order of series and then from fine to coarse."""

    series: Ints
    prices: Floats  # a rung has the cuts that are stronger than this
    boundaries: Floats
    lengths: Floats  # the geometric mean of its segments
    curves: Curves
    correlation_times: Floats
    gains: Floats  # of its boundaries, in V, as for one parameter
    trends: Floats  # how much the series' own V grows beyond the rung's lengths

    def __getitem__(self, rows: Ints) -> "Rungs":
        return Rungs(*(values[rows] for values in vars(self).values()))

    @property
    def margins(self) -> Floats:
        """How far over the bar the gains are."""
        few = 1 / np.maximum(self.boundaries, 1)
        memory = MEMORIES_PER_SEGMENT * (self.correlation_times - 1) / self.lengths
        memory = np.minimum(memory, MOST_MEMORY * (1 + 5 * few))
        return self.gains / (
            CONVINCING * (1 + memory + np.log2(self.trends) / TREND_OCTAVES - LONE_DISCOUNT * few)
        )


@dataclass
class Ladder:
    cuts: Cuts
    strengths: Floats  # the price, in local variances, at which each goes; infinite if it is fixed
    variances: Floats  # the local variance of each
    rungs: Rungs

    def noise(self) -> Rungs:
        """For each series, its finest rung that convinces, or else the one with no boundary."""
        rungs = self.rungs
        rows = ((rungs.margins >= 1) | (rungs.boundaries == 0)).nonzero()[0]
        series = rungs.series[rows]
        return rungs[rows[np.concatenate([[True], series[1:] != series[:-1]])]]


def build_ladder(
    signal: Signal, rules: Rules, candidates: Candidates, every: bool = False
) -> Ladder:
    """Merge the candidates upwards. With `every`, weak ones stay among the cuts."""
    n = signal.lengths
    lowest = chi_square_like(LOWEST_PRICE * np.log(n + 1), signal.df) * candidates.least_variance
    cuts = rules.frame.joined(rules.allowed(candidates.places))
    # A candidate lies on the grid of its scale. It may need to move before it shows its strength.
    ceilings = lowest * (0.05 if every else 0.7)
    cuts = cuts[
        _merge(signal, cuts, signal.moments(cuts.at), ceilings, np.ones_like(n))[0] == np.inf
    ]
    cuts = _placed(signal, rules, cuts)
    moments = signal.moments(cuts.at, 3)
    strengths, variances = _merge(signal, cuts, moments.copy(), np.full(len(n), 1e300), rules.least)

    # Prices double from rung to rung, and only those at which a boundary goes make a new one.
    free = cuts.free
    series = ragged.run_of(signal.offsets, cuts.at[free])
    steps = np.maximum(np.ceil(np.log2(strengths[free] / lowest[series])), 0).astype(np.int64)
    keys = np.unique(np.concatenate([np.arange(len(n)) << 12, (series << 12) + steps]))
    owner = keys >> 12
    prices = lowest[owner] * 2.0 ** (keys & 4095) * (1 + 1e-9)
    most = np.bincount(series[steps > 0], minlength=len(n))
    return Ladder(
        cuts, strengths, variances, _measure(signal, cuts, moments, strengths, owner, prices, most)
    )


def _placed(signal: Signal, rules: Rules, cuts: Cuts) -> Cuts:
    """Two candidates on both sides of one change may close in on it, and then become one."""
    loose = replace(rules, least=np.ones_like(rules.least))
    at, fixed = loose.relocated(signal, cuts.at, cuts.free, 1.0), cuts.fixed
    least = np.minimum(rules.least, 3)[ragged.run_of(signal.offsets, at[:-1])]
    if not (close := ragged.lengths_of(at) < least).any():
        return Cuts(at, fixed)
    dropped = ~fixed & (np.append(False, close) | np.append(close & fixed[1:], False))
    cuts = Cuts(at, fixed)[~dropped]
    cuts.at = rules.relocated(signal, cuts.at, beside(dropped, cuts.fixed), 1.0)
    return cuts


def noise_within(signal: Signal, cuts: Cuts, searched: bool = True) -> Rungs:
    """The noise that some boundaries leave. They were `searched` for, or else known."""
    count = len(signal.lengths)
    strengths = np.where(cuts.fixed, np.inf, 1.0)
    most = ragged.lengths_of(cuts.at.searchsorted(signal.offsets))
    prices = np.full(count, 1e-300)
    return _measure(
        signal,
        cuts,
        signal.moments(cuts.at, 3),
        strengths,
        np.arange(count),
        prices,
        most,
        searched,
    )


def _merge(
    signal: Signal, cuts: Cuts, moments: Floats, ceilings: Floats, least: Ints
) -> tuple[Floats, Floats]:
    count = len(cuts.at)
    strengths, variances = np.full(count, np.inf), np.zeros(count)
    merge_upwards(
        moments,
        cuts.at.searchsorted(signal.offsets),
        cuts.fixed,
        *signal.shape,
        2**0.5,
        ceilings,
        signal.kurtosis,
        least,
        np.empty(count, np.int64),
        np.empty(count),
        strengths,
        variances,
    )
    return strengths, variances


def _measure(
    signal: Signal,
    cuts: Cuts,
    moments: Floats,
    strengths: Floats,
    series: Ints,
    prices: Floats,
    most: Ints,
    searched: bool = True,
) -> Rungs:
    n, (q, c) = signal.lengths, signal.shape
    octaves = ragged.octaves(n // np.maximum(BLOCKS_PER_SERIES, BLOCKS_PER_SEGMENT * most))
    means, firsts = signal.coarsened([signal.channels, signal.design], octaves)
    blocks, ends = ragged.lengths_of(firsts), cuts.at.searchsorted(signal.offsets)
    last, octaves = ragged.octaves(blocks)[series], octaves[series]
    layout = np.empty((len(series), 4), np.int64)
    layout.T[:] = ends[series], ends[series + 1], firsts[series], 1 << octaves
    sums, summary = np.zeros((len(series), 4, last.max() + 1)), np.zeros((len(series), 3))
    work = np.empty((c + 2, blocks.max() * 3 // 2 + 1))
    allan_variances(
        means,
        moments,
        cuts.at,
        strengths,
        layout,
        prices,
        signal.kurtosis[series],
        q,
        c,
        work,
        sums,
        summary,
    )

    count = summary[:, BOUNDARIES]
    curves = fit_curves(sums, count * searched, octaves, last, c, signal.white)
    lengths = np.where(
        count > 0, np.exp(summary[:, LOG_LENGTHS] / np.maximum(count, 1)), n[series] / 2
    )
    variance = curves.variance(np.arange(len(series)), lengths)
    gains = count / np.maximum(summary[:, INVERSE_GAINS] * variance, 1e-300) / (1.5 if q else 1)
    if signal.df > 1:  # the inverse of chi_square_like
        share = curves.independent
        gains = np.maximum(np.sqrt(gains * share) + 1 - np.sqrt(signal.df * share), 0) ** 2
    trends = curves[series.searchsorted(series, "right") - 1].growth(lengths)
    correlation_times = np.maximum(variance / curves.marginal_variance(lengths), 1)
    return Rungs(series, prices, count, lengths, curves, correlation_times, gains, trends)
