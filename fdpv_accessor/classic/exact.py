"""`plsc`: the exact minimum of a penalised cost, series by series."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy from scipy.special import chdtri

from ..batch import ragged
from ..batch.chunks import Chunk
from ..features import extract
from ..kernels.envelope import solve_means
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.moments import kernel_shape, moment_table
from ..kernels.pelt import solve_any
from ..kernels.quiet import tile_room
from ..models.base import Cost
from ..noise.samples import NO_CLOCK
from ..noise.weights import unit_noise
from ..pipeline import tabulate
from ..prepare import Prepared, prepare
from ..request import Request
from ..results.report import Segments
from ..search.detection import Detection
from ..search.survey import survey

LONGEST_SECONDS = 600
# With a known number of changes, the search stores an integer for each change and sample.
MOST_STORED = 250_000_000
# What it takes to compare two samples under a plain line, and to handle a piece of the envelope.
SECONDS_PER_PAIR, SECONDS_PER_PIECE = 1e-9, 5e-9
# The default penalty is what white noise gains anywhere with this chance.
USUAL_LEVEL = 0.05
# Series up to this length need no estimate of their work.
SHORT = 20_000


@dataclass
class Problem:
    """One series."""

    cost: Cost
    clock: Floats
    least: int
    span: float
    floor: float  # under the variance in a logarithmic cost
    stop: Ints  # stop[0] is set when the wait is cut short
    work: int = 0

    def layer(self, penalty: float, opening: Floats, best: Floats) -> Ints:
        """Fill best[j] = min over i of opening[i] + cost(i, j) + penalty. Returns each j's i."""
        (values, design, logarithmic, centred, weights), room = self.cost, 2048
        q, c = kernel_shape(len(design), 1)
        previous, rules = (
            np.zeros(len(best), np.int64),
            (self.clock, self.least, self.span, penalty),
        )
        while not self.stop[0]:
            if not self.cost.is_plain_mean:
                rule = np.array([self.floor * logarithmic, centred])
                table, starts = moment_table(room, len(design), 1), np.empty((2, room), np.int64)
                work = solve_any(
                    values[None],
                    design,
                    weights,
                    q,
                    c,
                    *rules,
                    rule,
                    opening,
                    best,
                    previous,
                    table,
                    starts,
                    np.empty(room),
                    self.stop,
                )
            else:
                work = solve_means(
                    values,
                    *rules,
                    opening,
                    best,
                    previous,
                    np.empty((room, 5)),
                    *tile_room(),
                    self.stop,
                )
            if work >= 0:
                self.work += work
                break
            room *= 8
        return previous

    def penalised(self, penalty: float) -> list[int]:
        best = self._opening()
        previous, cuts = self.layer(penalty, best, best), [len(best) - 1]
        while cuts[-1]:
            cuts.append(int(previous[cuts[-1]]))
        return cuts

    def counted(self, changes: int) -> list[int]:
        """With that many changes, or as many as fit."""
        n, opening, layers = len(self.cost.values), self._opening(), []
        for _ in range(min(changes, n // self.least)):
            best = np.full(n + 1, np.inf)
            previous = self.layer(0.0, opening, best)
            if not (best + self._last_costs).min() < np.inf:
                break
            opening = best
            layers.append(previous)
        if not layers:
            return [0, n]
        totals = opening + self._last_costs
        least = totals.min()
        cuts = [n, int((totals <= least + 1e-12 * abs(least)).argmax())]
        for previous in reversed(layers):
            cuts.append(int(previous[cuts[-1]]))
        return cuts

    def _opening(self) -> Floats:
        opening = np.full(len(self.cost.values) + 1, np.inf)
        opening[0] = 0
        return opening

    @cached_property
    def _last_costs(self) -> Floats:
        """The cost of a last segment from each sample on, by one pass over the reversed series."""
        cost, clock = self.cost, self.clock
        backward = cost.part(slice(None, None, -1))
        costs = np.full(len(cost.values) + 1, np.inf)
        replace(self, cost=backward, clock=NO_CLOCK, span=0.0).layer(0.0, self._opening(), costs)
        costs = costs[::-1]
        if len(clock):
            costs[1:-1][(np.diff(clock) == 0) | (clock[-1] - clock[1:] < self.span)] = np.inf
        return costs


class ExactSearch:
    """Of the series of a chunk."""

    def __init__(self, prepared: Prepared, stop: Ints) -> None:
        self._prepared, self._stop = prepared, stop
        clean, options = prepared.clean, prepared.request.options
        self._cost, self._offsets, local = (
            prepared.request.model.cost(clean),
            clean.samples.offsets,
            clean.local,
        )
        variances, n = local.mean_variance, clean.samples.lengths
        if clean.samples.weights is not None:
            variances = unit_noise(local.values, clean.samples.weights, local.blocks).mean_variance
        self._floors = np.maximum(local.resolution**2 / 12, 1e-12 * variances)
        df = len(self._cost.design) + 1 + (self._cost.logarithmic and not self._cost.centred)
        # In the units of the cost: that of white noise, and that of the user.
        self._unit = np.ones(len(n)) if self._cost.logarithmic else variances
        self._scale = np.ones(len(n)) if self._cost.logarithmic else clean.samples.scales
        self._penalties = self._unit * chdtri(df, USUAL_LEVEL / n)
        if (weights := prepared.layout.chunk.row_weights) is not None:
            given = prepared.layout.chunk.per_sample(weights)
            self._scale = self._scale / np.sqrt(ragged.means(given, self._offsets))
        if options.penalty is not None:
            self._penalties = np.minimum(options.penalty * self._scale * self._scale, 1e290)

    @property
    def penalties(self) -> Floats:
        known = self._prepared.request.options.n_changes is None
        return (
            self._penalties / self._scale / self._scale
            if known
            else np.full(len(self._penalties), np.nan)
        )

    def _problem(self, series: int, step: int = 1) -> Problem:
        request, cost = self._prepared.request, self._cost
        own = slice(self._offsets[series], self._offsets[series + 1], step)
        cost = cost.part(own)
        if not cost.centred:  # an offset would let rounding decide ties
            origin = np.median(cost.values[[0, len(cost.values) // 2, -1]])
            cost = cost._replace(values=frozen(cost.values - origin))
        clock = frozen(self._prepared.raw.clock[own]) if request.ruled and step == 1 else NO_CLOCK
        return Problem(
            cost,
            clock,
            -(-request.least // step),
            request.span * (step == 1),
            self._floors[series],
            self._stop,
        )

    def cuts(self) -> Ints:
        count, cuts = self._prepared.request.options.n_changes, []
        for series, start in enumerate(self._offsets[:-1]):
            problem = self._problem(series)
            own = (
                problem.penalised(float(self._penalties[series]))
                if count is None
                else problem.counted(count)
            )
            cuts.append(start + np.array(own))
        return np.concatenate(cuts)

    def seconds(self) -> Floats:
        """About how long each series will take."""
        prepared, n = self._prepared, ragged.lengths_of(self._offsets)
        count, cost = prepared.request.options.n_changes, self._cost
        # The first and the last segment take one pass; each one between may compare all pairs.
        inner = np.maximum(np.minimum(count or 0, n // prepared.request.least) - 1, 0)
        if cost.is_plain_mean:
            pieces = 1.0 * n
            for series in np.flatnonzero((n > SHORT) & (inner > 0)).tolist():
                pieces[series] = self._pieces(series, n[series])
            return inner * pieces * SECONDS_PER_PIECE
        pairs = inner * (1.0 * n) ** 2 / 2
        if count is None:
            cuts = self._offsets
            if n.max() > SHORT:  # a start stays in play until the next change
                features = extract(prepared)
                ladder = survey(features.signal, features.rules).ladder
                cuts = ladder.cuts.at[ladder.above(self._penalties / self._unit)]
            pairs = ragged.sums(np.diff(cuts) ** 2.0 / 2, cuts.searchsorted(self._offsets))
        return pairs * SECONDS_PER_PAIR * max(len(cost.design), 1) ** 2

    def _pieces(self, series: int, n: int) -> float:
        """The work of one layer, from two thinned copies. A trend makes it quadratic."""
        works = []
        for step in (n // 2048, n // 8192):
            problem = self._problem(series, step)
            problem.counted(2)
            works.append((len(problem.cost.values), max(problem.work, 1)))
        (few, less), (many, more) = works
        return float(more * (n / many) ** np.clip(np.log(more / less) / np.log(many / few), 1, 2))


def segment(chunk: Chunk, request: Request, stop: Ints) -> Segments:
    """What `plsc` does to the series of one chunk."""
    prepared = prepare(chunk, request)
    search = ExactSearch(prepared, stop)
    places, features = search.cuts(), extract(prepared)
    cuts = features.rules.frame.joined(places[:0] if stop[0] else places)
    segments = tabulate(prepared, features, Detection.given(features.signal, cuts))
    if not request.lone:
        return segments
    return replace(segments, per_series=segments.per_series | {"penalty": search.penalties})


def refuse_excess(seconds: float, stored: int, model: str, worst: str) -> None:
    way_out = f"segment(model={model!r}) takes linear time and memory, and accepts n_changes too."
    if stored > MOST_STORED:
        raise ValueError(
            f"plsc would need about {stored * 8e-9:,.0f} GB for so many changes and samples; "
            f"the limit is {MOST_STORED * 8e-9:.0f}. {way_out}"
        )
    if seconds > LONGEST_SECONDS:
        raise ValueError(
            f"plsc would run for about {seconds / 60:,.0f} minutes{worst}; the limit is "
            f"{LONGEST_SECONDS // 60}. {way_out}"
        )
