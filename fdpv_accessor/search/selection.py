"""Step 2: choosing the boundaries to report, and placing them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.special import betaincinv, ndtri

from .. import ragged
from ..inference.significance import Evidence, adjusted, weigh
from ..kernels.jit import Flags, Floats, Ints
from ..kernels.partition import best_partition
from .candidates import FAST, Candidates, find_candidates
from .jumps import find_jumps
from .ladder import Ladder, Rungs, build_ladder, chi_square_like
from .lags import NO_LAGGED, Lagged, find_lagged
from .pilot import pilot_variances
from .rules import Rules
from .signal import Cuts, Signal, beside, typical_lengths

# Segments of under this many correlation times may be no more than the pieces of an approach.
TRACING = 25.0
# A lag makes V grow at least this many times. It is sought on blocks from this share of the time
# scale on, since the approach of a shorter one is over before the fast noise is.
LAGGED_GROWTH, LEAST_LAG_BLOCK = 2.0, FAST / 10
# A boundary describes nothing unless it gains the variance of this share of a time scale's samples.
NEGLIGIBLE = 1 / 24
# Dynamic programming weighs the candidates that reach this share of their price, and follows this
# many starts of the last segment.
POOL_SHARE, BEAM = 1 / 32, 32
# A given number of changes is sought at this many falling prices, and then among all places.
PRICES_TRIED = 3
# A boundary is reported by a looser test than makes it significant: as if V had this many degrees
# of freedom at least.
REPORT_DF = 40.0
NEAR = 0.6
MAJORITY = 0.5
STEEP = 12.0


@dataclass
class Boundaries:
    """Cuts, and what is known about each."""

    at: Ints
    fixed: Flags
    bounds: Ints  # the two ends of its 95% interval
    described: Floats  # the gain at which it describes slow variation
    # Of a lagged step: the columns of its `Evidence`, and its onset. Else NaN, and -1.
    lagged: Floats
    onsets: Ints
    doubts: Floats
    knots: Floats  # where its lines meet, and the 95% interval for that, on the clock; or NaN

    @classmethod
    def of(cls, cuts: Cuts) -> Boundaries:
        count = len(cuts.at)
        bounds, unknown = cuts.at[:, None].repeat(2, axis=1), np.full(count, -1)
        return cls(
            cuts.at,
            cuts.fixed,
            bounds,
            np.zeros(count),
            np.full((count, 3), np.nan),
            unknown,
            np.zeros(count),
            np.full((count, 3), np.nan),
        )

    def __getitem__(self, kept: Flags) -> Boundaries:
        rows = kept.nonzero()[0]
        return Boundaries(*(values.take(rows, axis=0) for values in vars(self).values()))

    def copy(self) -> Boundaries:
        return self[np.ones(len(self.at), bool)]

    @property
    def cuts(self) -> Cuts:
        return Cuts(self.at, self.fixed)


class Search:
    """The noise of a signal, and the boundaries that stand out from it or describe its drift."""

    def __init__(
        self, signal: Signal, rules: Rules, windows: Ints | None, p1: float, every: bool = False
    ) -> None:
        self.signal, self.rules, self.windows, self.p1 = signal, rules, windows, p1
        n = signal.lengths
        self.time_scales: Floats = (
            signal.form.time_scale * np.cbrt(n) if windows is None else windows.astype(float)
        )
        raised = pilot_variances(signal, self.time_scales) if not every else np.ones(len(n))
        self.candidates: Candidates = find_candidates(signal, self.time_scales, windows, raised)
        # The noise is a property of the data, so the user's least size has no say in it.
        own_rules = Rules(
            rules.offsets, np.minimum(signal.least, rules.least), rules.clock, 0.0, rules.pauses
        )
        self.ladder: Ladder = build_ladder(signal, own_rules, self.candidates, every)
        self.noise: Rungs = (
            self.ladder.rungs[self.ladder.rungs.series.searchsorted(np.arange(len(n)))]
            if signal.white
            else self.ladder.noise()
        )
        self.noise = self._vouched(self.noise)
        # Series whose changes are lagged. Steps would cut each approach into several.
        self.lagged = np.zeros(len(n), bool)

    @cached_property
    def _test_level(self) -> Floats:
        """The gain, in V, that each series' noise reaches anywhere with chance p1 (Bonferroni)."""
        signal, noise = self.signal, self.noise
        places = np.maximum(signal.lengths / noise.correlation_times, 4)
        df_num = signal.df * noise.curves.independent
        df_denom = np.maximum(noise.curves.at(signal.blocks.series, noise.lengths).df, REPORT_DF)
        # The upper quantile of F, by the lower one of a beta, which keeps its precision.
        odds = 1 / betaincinv(df_denom / 2, df_num / 2, self.p1 / places) - 1
        level: Floats = signal.df * odds * df_denom / df_num
        return level

    def test_price(self, series: Ints, lengths: Floats) -> Floats:
        """The same in local variances, between segments of some `lengths`."""
        price = self._test_level[series] * self.noise.curves.at(series, lengths).variance
        return np.where(self.lagged[series], np.inf, price)

    def description_price(self) -> Floats:
        """For each series, what noise that forgets within the time scale would reach."""
        signal = self.signal
        if signal.white:
            return np.full(len(signal.lengths), np.inf)
        level = self.p1 * np.minimum(self.time_scales / signal.lengths, 1)
        price: Floats = (
            signal.form.growth
            * self.candidates.typical_variance
            * chi_square_like(ndtri(level / 2) ** 2, signal.df)
        )
        if signal.form.levels:  # a smooth trend would be cut ever more finely
            price = np.maximum(
                price, self.candidates.total_variance * self.time_scales * NEGLIGIBLE
            )
        # Noise that grows less than drift does has none to describe, however bursty it is.
        return price * np.maximum(signal.form.drift / self.growth, 1) ** 2

    @cached_property
    def growth(self) -> Floats:
        """How much each series' V grows beyond the scale of its fast noise."""
        return self.noise.curves.at(self.signal.blocks.series, self.time_scales * FAST).growth

    @cached_property
    def drifts(self) -> Flags:
        """The series whose noise does not forget within the time scale."""
        return self.growth > self.signal.form.growth

    def boundaries(self, alone: bool = False) -> Boundaries:
        signal, ladder, rows = self.signal, self.ladder, self.signal.blocks.series
        described = self.description_price()
        lagged = self._find_lagged()
        drift = vouched = NO_LAGGED
        if signal.drifting is not None and not alone:
            drift, vouched = self._drift_of(*signal.drifting), self._beside_drift()
        tested = self.test_price(rows, self.noise.lengths)
        series = ragged.run_of(signal.offsets[:-1], ladder.cuts.at)
        # A quiet stretch is described no more finely than the rest, and a loud one more coarsely.
        usual = signal.mean_variance[series]
        local = np.where(ladder.cuts.fixed, usual, ladder.variances)
        described = described[series] * np.maximum(local / usual, 1)
        prices = np.minimum(tested[series] * local, described)
        pooled = ladder.strengths * local >= POOL_SHARE * prices
        pool, prices, described = ladder.cuts[pooled], prices[pooled], described[pooled]

        jumps = np.empty(0, np.int64)
        jumping = (signal.form.levels or signal.form.lines) and not signal.form.continuous
        if jumping and self.windows is None and self.drifts.any():
            jumps = self.rules.allowed(find_jumps(signal, self.drifts, self.p1))
        kept = jumps
        cuts = pool.joined(
            np.concatenate([lagged.places, drift.places, vouched.places, kept, self._shifted(pool)])
        )
        if cuts is not pool:
            # A new place takes the prices of the cut after it, or the one before if that is fixed.
            like = pool.at.searchsorted(cuts.at)
            like -= pool.fixed[like] & ~cuts.fixed
            described, prices = described[like], prices[like]
        found = Boundaries.of(cuts)
        found.described, prices[cuts.fixed] = described, 0
        for given in (drift, vouched, lagged):
            if len(own := cuts.at.searchsorted(given.places)):
                found.lagged[own] = np.transpose([*vars(given.evidence).values()])
                found.onsets[own], found.bounds[own] = given.onsets, given.bounds
                prices[own] = -np.abs(prices[own])
        own = cuts.at.searchsorted(kept)
        found.described[own], prices[own] = 0, -np.abs(prices[own])
        own = cuts.at.searchsorted(jumps)
        found.onsets[own] = jumps
        return self._doubted(self._step_two(found[self._cheapest(cuts, prices)]))

    def _doubted(self, found: Boundaries) -> Boundaries:
        signal, rungs, free = self.signal, self.ladder.rungs, found.cuts.free
        if signal.white or not len(free):
            return found
        series = ragged.run_of(signal.offsets, found.at[free])
        gains, local, _ = signal.gains(signal.moments(found.at), free, series)
        # Complex numbers sort by their real part first.
        best = np.maximum.accumulate(rungs.series + 1j * rungs.margins).imag
        rows = (rungs.series + 1j * rungs.prices).searchsorted(series + 1j * gains / local) - 1
        margins = best[np.maximum(rows, rungs.series.searchsorted(series))]
        doubts = self.p1 * np.maximum(margins, 1) ** -STEEP
        found.doubts[free] = np.where(gains >= found.described[free], 0, doubts)
        return found

    def _vouched(self, noise: Rungs) -> Rungs:
        """Of the best rung among those that did not convince, the boundaries that are significant."""
        signal, ladder, rungs = self.signal, self.ladder, self.ladder.rungs
        chosen = (rungs.prices == noise.prices[rungs.series]).nonzero()[0]
        finer = rungs.prices < noise.prices[rungs.series]
        finer &= (
            (rungs.margins >= NEAR) & (2 * rungs.lengths >= self.time_scales[rungs.series])
        ) | (rungs.boundaries == 1)
        if signal.white or not len(rows := finer.nonzero()[0]):
            return noise
        rows = rows[np.lexsort((-rungs.margins[rows], rungs.series[rows]))]
        rows = rows[ragged.distinct(rungs.series[rows])]
        prices = np.full(len(signal.lengths), 1e300)
        prices[rungs.series[rows]] = rungs.prices[rows]
        series = ragged.run_of(signal.offsets[:-1], ladder.cuts.at)
        kept = ladder.strengths > prices[series]
        cuts, series = ladder.cuts[kept], series[kept]
        cuts.at = self.rules.relocated(signal, cuts.at, cuts.free, 1.0)
        significant = adjusted(weigh(signal, cuts), series) < self.p1
        new = ladder.strengths[kept] <= noise.prices[series]
        vouched = np.bincount(series, significant & new) >= MAJORITY * np.bincount(series, new)
        rows = rows[vouched[rungs.series[rows]]]
        chosen[rungs.series[rows]] = rows
        return rungs[chosen]

    def _beside_drift(self) -> Lagged:
        found = self.boundaries(alone=True)
        evidence = weigh(self.signal, found.cuts)
        series = ragged.run_of(self.signal.offsets[:-1], found.at)
        own = ((adjusted(evidence, series) < self.p1) & self.signal.drifting[1][series]).nonzero()[
            0
        ]
        return Lagged(found.at[own], evidence[own], found.at[own], found.bounds[own])

    def strongest(self, count: int) -> Boundaries:
        """`count` boundaries in each series, or as many as fit."""
        signal, cuts = self.signal, self.ladder.cuts
        series, n = ragged.run_of(signal.offsets[:-1], cuts.at), len(signal.lengths)
        strengths = np.where(cuts.fixed, 0, self.ladder.strengths * self.ladder.variances)
        # A price at which about twice as many remain gives a good start.
        ends = series.searchsorted(np.arange(n + 1))
        ordered = strengths[np.lexsort((-strengths, series))]
        prices = ordered[np.minimum(ends[:-1] + min(2 * count, len(ordered)), ends[1:] - 1)] / 2
        for _ in range(PRICES_TRIED):
            pool = self.ladder.cuts
            pool = pool[pool.fixed | (strengths >= POOL_SHARE * prices[series])]
            pool = pool.joined(self._shifted(pool))
            own = np.where(pool.fixed, 0, prices[ragged.run_of(signal.offsets[:-1], pool.at)])
            cuts = pool[self._cheapest(pool, own)]
            if not (short := self._counts(cuts) < count).any():
                break
            prices[short] /= 4
        else:
            spare, kept = self.rules.packed(), cuts.at[cuts.free]
            spare = spare[short[ragged.run_of(signal.offsets, spare)]]
            cuts = self.rules.frame.joined(
                np.append(spare, kept[~short[ragged.run_of(signal.offsets, kept)]])
            )

        while (excess := self._counts(cuts) - count).max() > 0:
            free = cuts.free
            series = ragged.run_of(signal.offsets, cuts.at[free])
            gains = np.full(len(cuts.at), np.inf)
            gains[free] = signal.gains(signal.moments(cuts.at), free, series)[0]
            # The weaker half of the excess goes, and then the rest are placed again.
            rank = np.empty(len(free), np.int64)
            rank[np.lexsort((gains[free], series))] = ragged.ranks(np.bincount(series, minlength=n))
            failing = np.zeros(len(cuts.at), bool)
            failing[free] = rank < (excess[series] + 1) // 2
            dropped = weakest(failing, gains)
            cuts = cuts[~dropped]
            cuts.at = self.rules.relocated(signal, cuts.at, beside(dropped, cuts.fixed), 1.0)
        found = Boundaries.of(cuts)
        self.place(found, cuts.free)
        return found

    def place(self, found: Boundaries, moving: Ints) -> None:
        """Move some boundaries to their best places, and find their intervals. Sudden ones stay."""
        moving = moving[found.onsets[moving] < 0]
        at, series = found.at, ragged.run_of(self.signal.offsets, found.at[moving])
        lengths = typical_lengths(at, moving)
        # What is slower than the time scale moves both sides of a boundary alike.
        noise = np.minimum(
            self.noise.curves.at(series, lengths).variance,
            self.signal.form.growth * self.candidates.fast_variance[series],
        )
        if not len(drifting := moving[self.drifts[series]]):
            found.at = self.rules.relocated(self.signal, at, moving, noise, found.bounds)
            return
        # The mean of the likelihood is the best guess at a sharp change. In wander it follows the
        # estimate of the noise, and so moves with trifles. Least squares alone does not.
        at = self.rules.settled(self.signal, at, drifting)
        found.at = self.rules.relocated(self.signal, at, moving, noise, found.bounds)
        own = found.at[drifting] = at[drifting]
        found.bounds[drifting, 0] = found.bounds[drifting, 0].clip(at[drifting - 1] + 1, own)
        found.bounds[drifting, 1] = found.bounds[drifting, 1].clip(own, at[drifting + 1] - 1)

    def without(
        self, found: Boundaries, dropped: Flags, pinned: Flags | bool = False
    ) -> Boundaries:
        """The rest, with the neighbours of those that are dropped placed again."""
        found, held = found[~dropped], (found.fixed | pinned)[~dropped]
        self.place(found, beside(dropped, held))
        return found

    def _step_two(self, found: Boundaries) -> Boundaries:
        """Drop, the weaker of two neighbours first, what neither passes its test nor describes."""
        signal = self.signal
        self.place(found, found.cuts.free)
        while len(free := ((found.onsets < 0) & ~found.fixed).nonzero()[0]):
            at, series = found.at, ragged.run_of(signal.offsets, found.at[free])
            gains, local, _ = signal.gains(signal.tested_moments(at), free, series)
            lengths = typical_lengths(at, free)
            # Placing moves a gain a little, and that should not undo a description.
            prices = np.minimum(local * self.test_price(series, lengths), found.described[free] / 2)
            margins = np.full(len(at), np.inf)
            margins[free] = gains / prices
            if not np.count_nonzero(failing := margins < 1):
                break
            found = self.without(found, weakest(failing, margins))
        return found

    def _drift_of(self, channel: Signal, drifts: Flags) -> Lagged:
        """The boundaries that one channel gets alone, in the series where it drifts."""
        search = Search(channel, self.rules, self.windows, self.p1)
        found = search.boundaries()
        found = found[
            ~found.fixed & (drifts & search.drifts)[ragged.run_of(channel.offsets[:-1], found.at)]
        ]
        return Lagged(found.at, Evidence(*found.lagged.T), found.at, found.bounds)

    def _find_lagged(self) -> Lagged:
        signal, noise = self.signal, self.noise
        # A lag leaves residuals far from white, or else steps so short that they only trace it.
        tracing = noise.lengths < TRACING * noise.correlation_times
        tried = (
            noise.curves.at(signal.blocks.series, np.ones(len(tracing))).growth > LAGGED_GROWTH
        ) & (tracing | (noise.boundaries == 0))
        if signal.drifting is not None:
            tried &= ~signal.drifting[1]
        if not signal.form.levels or signal.white or not np.count_nonzero(tried):
            return NO_LAGGED
        found = find_lagged(signal, noise, tried, self.time_scales * LEAST_LAG_BLOCK, self.p1)
        if not len(found.places):
            return found
        # The boundary between two levels lies later than the onset.
        placed = Boundaries.of(self.rules.frame.joined(self.rules.allowed(found.onsets)))
        free = placed.cuts.free
        own = np.maximum(found.onsets.searchsorted(placed.at[free], "right") - 1, 0)
        onsets, (first, last) = placed.at, found.bounds[own].T
        self.place(placed, free)
        # The best split between two onsets may be some other event, which this test was not of.
        if len(stray := free[(placed.at[free] < first) | (placed.at[free] > last)]):
            placed.at = self.rules.moved(placed.at, stray, onsets[stray])
            placed.bounds[stray] = placed.at[stray, None]
            placed.bounds[stray, 1] = np.clip(
                last[free.searchsorted(stray)], placed.at[stray], placed.at[stray + 1] - 1
            )
        self.lagged[ragged.run_of(signal.offsets, found.onsets)] = True
        return Lagged(placed.at[free], found.evidence[own], found.onsets[own], placed.bounds[free])

    def _shifted(self, pool: Cuts) -> Ints:
        """Places a least size from the cuts, so that a short event is widened rather than lost."""
        rules, at = self.rules, pool.at
        if not np.count_nonzero(limited := (rules.least > self.signal.least) | (rules.span > 0)):
            return np.empty(0, np.int64)
        places = rules.around(at)
        return places[limited[ragged.run_of(self.signal.offsets[:-1], places)]]

    def _counts(self, cuts: Cuts) -> Ints:
        return ragged.lengths_of(cuts.at[cuts.free].searchsorted(self.signal.offsets))

    def _cheapest(self, pool: Cuts, prices: Floats) -> Flags:
        count, chosen = len(pool.at), np.zeros(len(pool.at), bool)
        best_partition(
            self.signal.moments(pool.at, BEAM + 1),
            pool.fixed,
            prices,
            self.rules.latest(pool.at),
            *self.signal.kernel_shape,
            np.empty((2, BEAM), np.int64),
            np.empty(BEAM),
            np.zeros(count, np.int64),
            chosen,
        )
        return chosen


def weakest(failing: Flags, margins: Floats) -> Flags:
    """Failing boundaries of which no two are neighbours. Each run of them loses its weakest."""
    # Margins within a factor of two are ranked by a hash of their place in the run, or a long run
    # of steadily rising ones would go one at a time.
    place = np.arange(len(failing))
    place -= np.maximum.accumulate(np.where(failing, 0, place))
    rank = np.where(failing, np.log2(margins + 1e-300) + (place > 8) * (place * 0.618 % 1), np.inf)
    dropped = failing.copy()
    dropped[1:] &= rank[1:] < rank[:-1]
    dropped[:-1] &= rank[:-1] <= rank[1:]
    return dropped
