"""From the tests of each boundary to its p-values."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import ndtri
lazy from statsmodels.stats.multitest import fdrcorrection

from ..batch import ragged
from ..kernels.jit import Flags, Floats, Ints
from ..search.signal import Cuts, Signal
from .evidence import FTest, Sites
from .segments import segment_test
from .weighted import by_weight, unweighted
from .windows import window_tests

# How often each test passes a level along a series, relative to a step in one mean: the statistic
# of a hinge varies smoothly, and one of several parameters has more ways to rise.
SEARCH_RATE_OF_HINGE, SEARCH_RATE_OF_SEVERAL = 1 / 3, 2.0
# A window whose far end was searched for too can stop where the noise suits it best.
SEARCH_RATE_OF_FREE_END = 1.5


@dataclass(frozen=True)
class Evidence:
    """A row for each cut; NaN where it is not tested."""

    table: Floats

    @classmethod
    def of(cls, p_values: Floats, expected: Floats, windows: Floats) -> Evidence:
        return cls(np.column_stack([p_values, expected, windows]))

    @classmethod
    def none(cls, count: int) -> Evidence:
        return cls(np.full((count, 3), np.nan))

    @property
    def p_values(self) -> Floats:
        """As if the boundary had been chosen in advance."""
        return self.table[:, 0]

    @property
    def expected(self) -> Floats:
        """How many boundaries as strong the search would find in noise alone."""
        return self.table[:, 1]

    @property
    def windows(self) -> Floats:
        return self.table[:, 2]

    def __getitem__(self, rows: Ints | Flags) -> Evidence:
        return Evidence(self.table[rows])

    def or_stronger(self, other: Evidence) -> Evidence:
        return Evidence(
            np.where((other.expected < self.expected)[:, None], other.table, self.table)
        )


def weigh(
    signal: Signal,
    cuts: Cuts,
    knots: Floats | None = None,
    sought: Floats | None = None,
    inflations: Floats | None = None,
    margins: Floats | None = None,
) -> Evidence:
    """Test each free cut at its best window.

    Each was `sought` among so many samples, by default its whole series. Lines that meet do so at
    the `knots`. The variance of each change is multiplied by its `inflations`. The `margins` are
    those of the best rung that has each.
    """
    sites = Sites.of(cuts, signal.offsets)
    if not len(sites.rows):
        return Evidence.none(len(cuts.at))
    if signal.weights is not None:
        return _weigh_weighted(signal, cuts, knots, sought, inflations)
    sought = 1.0 * signal.lengths[sites.series] if sought is None else sought[sites.rows]
    margins = np.zeros(len(sites.rows)) if margins is None else margins[sites.rows]
    windows = [] if len(signal.design) else window_tests(signal, sites, sought)
    alternatives = [segment_test(signal, sites, knots, margins), *(test for test, _ in windows)]
    tests = FTest(*np.array(alternatives).swapaxes(0, 1))
    if inflations is not None:
        tests = tests._replace(statistic=tests.statistic / inflations[sites.rows])
    p = tests.p_values().reshape(len(alternatives), -1)
    places = [search_tries(p[0], signal, sites, sought), *(places for _, places in windows)]
    p *= tests.tries
    expected = p * places
    best = expected.argmin(axis=0), np.arange(len(sought))
    evidence = Evidence.none(len(cuts.at))
    own = Evidence.of(np.minimum(p.min(axis=0), 1), expected[best], tests.window[best])
    evidence.table[sites.rows] = own.table
    return evidence


def _weigh_weighted(
    signal: Signal,
    cuts: Cuts,
    knots: Floats | None,
    sought: Floats | None,
    inflations: Floats | None,
) -> Evidence:
    """The stronger of two views, whose tests are alike enough to count as one and a half."""
    cells, cell_cuts = by_weight(signal, cuts)
    weighted = weigh(cells, cell_cuts, knots, sought, inflations)
    samples, counts = np.diff(cuts.at), np.diff(cell_cuts.at)
    weighted.windows[1:-1] *= (samples[:-1] + samples[1:]) / (counts[:-1] + counts[1:])
    best = weighted.or_stronger(weigh(unweighted(signal), cuts, knots, sought, inflations))
    windows = np.round(best.windows)
    return Evidence.of(np.minimum(1.5 * best.p_values, 1), 1.5 * best.expected, windows)


def search_tries(p: Floats, signal: Signal, sites: Sites, sought: Floats) -> Floats:
    """How many times as likely so small a p-value is anywhere among `sought` samples as at one.

    At the best split of m independent samples, a squared z-score is 1 + z² log(1 + m / z²) times
    as likely as at a given one: a closed form of James, James and Siegmund (1987).
    """
    both = sites.before + sites.after
    square = np.maximum(ndtri(np.maximum(p, 1e-300) / 2) ** 2, 1.0)
    splits = square * np.log1p((np.minimum(both, sought) - 1) / square)
    if len(signal.design):
        splits *= SEARCH_RATE_OF_HINGE if signal.form.continuous else SEARCH_RATE_OF_SEVERAL
    # If the far end of the shorter side was searched for too, that side could have been anywhere.
    room = np.where(sites.anchored, both, sites.shorter / SEARCH_RATE_OF_FREE_END)
    stretches = np.maximum(sought / room, 1)
    tries: Floats = (1 + splits) * stretches
    return tries


def adjusted(evidence: Evidence, series: Ints, known: bool = False) -> Floats:
    """The p-values that control each series' false discovery rate (Benjamini and Hochberg 1995).

    The boundaries of a search share its tries. Each `known` one has its own.
    """
    out = np.full(len(series), np.nan)
    rows = (~np.isnan(evidence.p_values)).nonzero()[0]
    firsts = ragged.offsets_where_new(series[rows])
    counts = ragged.lengths_of(firsts)
    shares = evidence.expected[rows] / (1 if known else counts.repeat(counts))
    p = np.minimum(np.maximum(shares, evidence.p_values[rows]), 1)
    order = ragged.order_within(p, series[rows])
    p, several = p[order], counts > 1
    for first, stop in zip(firsts[:-1][several], firsts[1:][several], strict=True):
        p[first:stop] = fdrcorrection(p[first:stop], is_sorted=True)[1]
    out[rows[order]] = p
    return out
