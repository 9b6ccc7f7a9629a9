"""Telling changes from noise: nested segmentations, each tested against what it leaves.

Boundaries that are fitted to noise of any memory gain about ten times the V that remains within
their segments. The finest rung whose boundaries gain clearly more says what the noise is.
"""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ..batch import ragged
from ..batch.pool import BLOCK_WORK, SEGMENT_WORK
from ..kernels.allan import BOUNDARIES, INVERSE_GAINS, LOG_LENGTHS, allan_variances
from ..kernels.jit import Flags, Floats, Ints
from ..kernels.partition import SCORE, STRENGTH, VARIANCE, merge_upwards
from ..noise.curve import Curves, fit_curves
from .candidates import Candidates
from .rules import Rules
from .signal import Cuts, Signal, beside

# The lowest rung has the boundaries that gain this many times log n under white noise. That is
# under the Schwarz criterion's 2, so that it lacks no change that could be reported.
LOWEST_PENALTY = 1.5
# A candidate lies on the grid of its scale, and may need to move before it shows its strength. So
# it is kept from this share of the lowest penalty on; from less if a number of changes is asked.
KEPT_SHARE, KEPT_IF_COUNTED = 0.7, 0.05
# A rung convinces if its boundaries gain this many times V, in the harmonic mean: twice what
# boundaries in Gaussian noise do. Lines and regressions fit noise half as well again.
CONVINCING, BETTER_FIT_OF_LINES = 21.0, 1.5
# Other noise is fitted better still. So the bar would double where segments are only this many
# times as long as the memory of what they leave. Among many boundaries, which average chance out,
# it rises by MOST_MEMORY at most. A lone boundary needs no more than its own test would ask.
MEMORIES_PER_SEGMENT, MOST_MEMORY, LONE_DISCOUNT = 9.0, 0.6, 0.4
# A staircase fits a trend better again. The bar doubles if V doubles this often beyond its steps.
TREND_OCTAVES = 16.0
# The noise is measured on about this many block means in each series, and in each of its segments.
BLOCKS_PER_SERIES, BLOCKS_PER_SEGMENT = 256, 32
# Once a rung has this many, it needs them only for its own segments, and only this many for each.
BLOCKS_PER_RUNG, LEAST_BLOCKS_PER_SEGMENT = 8192, 8
# Its margin alone needs no more than this many.
BLOCKS_PER_MARGIN = 1024
# The candidates of a long series are first thinned in runs of this many, which the cores share.
CANDIDATES_PER_TILE = 512
# No penalty doubles this often within the range of floats.
STEPS = 4096
_NEIGHBOURS = np.array([[-1], [1], [0], [0]])


def chi_square_like(square: Floats | float, df: int) -> Floats:
    """The χ² on `df` degrees of freedom that is about as far out as `square` is on one."""
    level: Floats = (np.sqrt(square) + (math.sqrt(df) - 1)) ** 2
    return level


@dataclass(frozen=True)
class Rungs:
    """Segmentations, in order of series and then from fine to coarse."""

    series: Ints
    penalties: Floats  # a rung has the cuts that are stronger than this
    boundaries: Floats
    lengths: Floats  # the geometric mean of its segments
    curves: Curves
    marginal_variances: Floats  # of one sample, about a mean of those lengths
    correlation_times: Floats
    gains: Floats  # of its boundaries, in V, as for one parameter
    trends: Floats  # how much the series' own V grows beyond the rung's lengths

    def __getitem__(self, rows: Ints) -> Rungs:
        return Rungs(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def margins(self) -> Floats:
        """How far over the bar the gains are."""
        few = 1 / np.maximum(self.boundaries, 1)
        memory = MEMORIES_PER_SEGMENT * (self.correlation_times - 1) / self.lengths
        memory = np.minimum(memory, MOST_MEMORY * (1 + 5 * few))
        return self.gains / (
            CONVINCING * (1 + memory + np.log2(self.trends) / TREND_OCTAVES - LONE_DISCOUNT * few)
        )


@dataclass(frozen=True)
class Ladder:
    cuts: Cuts
    series: Ints  # of each cut
    # The penalty, in local variances, at which each goes; infinite if it is fixed.
    strengths: Floats
    variances: Floats  # the local variance of each
    rungs: Rungs

    def above(self, penalties: Floats) -> Flags:
        """The cuts that are stronger than the penalty of their series. The fixed ones are."""
        return self.strengths > penalties[self.series]

    def convincing(self) -> Ints:
        """For each series, its finest rung that convinces, or else the one with no boundary."""
        rungs = self.rungs
        rows = ((rungs.margins >= 1) | (rungs.boundaries == 0)).nonzero()[0]
        return rows[ragged.distinct(rungs.series[rows])]


def build_ladder(
    signal: Signal,
    rules: Rules,
    candidates: Candidates,
    keep_weak: bool = False,
    fast_noise: bool = True,
) -> Ladder:
    """Merge the candidates upwards. With `keep_weak`, weak ones stay among the cuts.

    Unless the `fast_noise` is needed, a rung is measured only as finely as its margin needs.
    """
    n = signal.lengths
    lowest = chi_square_like(LOWEST_PENALTY * np.log(n + 1), signal.df) * candidates.least_variance
    cuts = rules.frame.joined(rules.allowed(candidates.places))
    cuts = _placed(
        signal,
        rules,
        _thinned(signal, cuts, lowest * (KEPT_IF_COUNTED if keep_weak else KEPT_SHARE)),
    )
    ends, rows = cuts.at.searchsorted(signal.offsets), signal.blocks.series
    least = rules.least * (signal.weights is None)  # weighted moments do not count samples
    strengths, variances = _merge(
        signal, signal.moments(cuts.at), cuts.fixed, ends, rows, np.full(len(n), 1e300), least
    )

    # Penalties double from rung to rung, and only those at which a boundary goes make a new one.
    free = cuts.free
    series = ragged.run_of(ends, free)
    steps = np.maximum(np.ceil(np.log2(strengths[free] / lowest[series])), 0).astype(np.int64)
    keys = np.concatenate([rows * STEPS, series * STEPS + steps])
    keys.sort()
    # A rung has the boundaries whose keys follow its own.
    last = ragged.distinct(keys[::-1])[::-1].nonzero()[0]
    owner = keys[last] // STEPS
    counts = keys.searchsorted((owner + 1) * STEPS) - last - 1
    penalties = np.ldexp(lowest[owner] * (1 + 1e-9), keys[last] % STEPS)
    octaves = _block_octaves(signal, owner, counts, fast_noise)
    rungs = _measure(signal, cuts, strengths, owner, penalties, octaves)
    return Ladder(cuts, ragged.run_of(signal.offsets[:-1], cuts.at), strengths, variances, rungs)


def _thinned(signal: Signal, cuts: Cuts, ceilings: Floats) -> Cuts:
    """What remains when each series is merged up to its ceiling."""
    tiles, series = ragged.tiled(cuts.at.searchsorted(signal.offsets), CANDIDATES_PER_TILE)
    moments, kept = signal.moments(cuts.at), cuts.fixed.copy()

    def job(first: int, stop: int) -> None:
        lo, hi, own = tiles[first], tiles[stop], series[first:stop]
        given = moments[lo : hi + 1].copy(), cuts.fixed[lo : hi + 1], tiles[first : stop + 1] - lo
        kept[lo:hi] = (
            _merge(signal, *given, own, ceilings[own], np.zeros_like(own))[0][:-1] == np.inf
        )

    signal.blocks.share(job, len(series), SEGMENT_WORK * len(moments))
    return cuts[kept]


def _placed(signal: Signal, rules: Rules, cuts: Cuts) -> Cuts:
    """Two candidates on both sides of one change may close in on it, and then become one."""
    loose = Rules(rules.offsets, np.ones_like(rules.least), rules.clock, rules.span)
    at, fixed = loose.relocated(signal, cuts.at, cuts.free, 1.0), cuts.fixed
    least = np.minimum(rules.least, 3)[ragged.run_of(signal.offsets, at[:-1])]
    if not np.count_nonzero(close := ragged.lengths_of(at) < least):
        return Cuts(at, fixed)
    dropped = ~fixed & (np.append(False, close) | np.append(close & fixed[1:], False))
    cuts = Cuts(at, fixed)[~dropped]
    return Cuts(rules.relocated(signal, cuts.at, beside(dropped, cuts.fixed), 1.0), cuts.fixed)


def noise_within(signal: Signal, cuts: Cuts, searched: bool = True) -> Rungs:
    """The noise that some boundaries leave. They were `searched` for, or else known."""
    strengths, series = np.where(cuts.fixed, np.inf, 1.0), signal.blocks.series
    counts = ragged.lengths_of(cuts.at.searchsorted(signal.offsets))
    octaves, penalties = _block_octaves(signal, series, counts), np.full(len(series), 1e-300)
    return _measure(signal, cuts, strengths, series, penalties, octaves, searched)


def _merge(
    signal: Signal,
    moments: Floats,
    fixed: Flags,
    firsts: Ints,
    series: Ints,
    ceilings: Floats,
    least: Ints,
) -> tuple[Floats, Floats]:
    """The strength and the local variance of each cut, in runs that belong to some `series`."""
    out, links = np.empty((3, len(fixed))), np.arange(len(fixed)) + _NEIGHBOURS
    out[:SCORE], out[SCORE] = np.inf, -1
    given = *signal.kernel_shape, ceilings, signal.kurtosis[series], least
    merge_upwards(moments, firsts, fixed, *given, links, out)
    return out[STRENGTH], out[VARIANCE]


def _block_octaves(signal: Signal, series: Ints, counts: Ints, fast_noise: bool = True) -> Ints:
    """The octave of the blocks on which each rung is measured, given its count of boundaries."""
    n, finest = signal.lengths[series], counts[series.searchsorted(series)]
    blocks = np.maximum(BLOCKS_PER_SEGMENT * finest, BLOCKS_PER_SERIES)
    if blocks.max() > BLOCKS_PER_MARGIN:
        # Blocks stay under the default time scale. The rung with no boundary judges all the others.
        fine = np.maximum(2 * n ** (2 / 3), BLOCKS_PER_RUNG).astype(np.int64)
        enough = fine if fast_noise else BLOCKS_PER_MARGIN
        own = np.maximum(LEAST_BLOCKS_PER_SEGMENT * np.where(counts > 0, counts, finest), enough)
        blocks = np.minimum(blocks, own)
    return ragged.octaves(n // blocks)


def _measure(
    signal: Signal,
    cuts: Cuts,
    strengths: Floats,
    series: Ints,
    penalties: Floats,
    octaves: Ints,
    searched: bool = True,
) -> Rungs:
    q, c = signal.shape
    new = ragged.distinct((series << 6) + octaves)
    runs = signal.blocks.runs(octaves[new], series[new])
    means, ends = signal.means(runs, design=True), cuts.at.searchsorted(signal.offsets)
    n, layout = signal.lengths[series], np.empty((len(series), 4), np.int64)
    layout.T[:] = ends[series], ends[series + 1], runs.firsts[new.cumsum() - 1], octaves
    blocks, moments = n >> octaves, signal.moments(cuts.at, 3)
    last, most = ragged.octaves(blocks), int(blocks.max())
    sums, summary = np.zeros((len(series), 4, most.bit_length())), np.zeros((3, len(series)))

    given = cuts.at, strengths, layout, penalties, signal.kurtosis[series], *signal.kernel_shape

    def job(first: int, stop: int) -> None:
        work = np.empty((c + 2, most * 3 // 2 + 1))
        allan_variances(means, moments.copy(), *given, work, sums, summary, first, stop)

    signal.blocks.share(job, len(series), BLOCK_WORK * c * blocks.sum())
    count, rows = summary[BOUNDARIES], np.arange(len(series))
    curves = fit_curves(sums, count * searched, octaves, last, c, signal.white)
    lengths = np.where(count > 0, np.exp(summary[LOG_LENGTHS] / count), n / 2)
    variance, marginal = curves.at(rows, lengths).variance, curves.marginal_variance(lengths)
    gains = count / np.maximum(
        summary[INVERSE_GAINS] * variance * (BETTER_FIT_OF_LINES if q else 1), 1e-300
    )
    if signal.df > 1:  # the inverse of chi_square_like
        own = curves.independent
        gains = np.maximum(np.sqrt(gains * own) + 1 - np.sqrt(signal.df * own), 0) ** 2
    trends = curves.at(series.searchsorted(series, "right") - 1, lengths).growth
    times = np.maximum(variance / marginal, 1)
    return Rungs(series, penalties, count, lengths, curves, marginal, times, gains, trends)
