"""From the tests of each boundary to its p-values."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import ndtri
lazy from statsmodels.stats.multitest import fdrcorrection

from .. import ragged
from ..kernels.jit import Flags, Floats, Ints
from ..search.signal import Cuts, Signal
from .evidence import FTest, Sites
from .segments import segment_test
from .windows import window_tests

# How often each test passes a level along a series, relative to a step in one mean: the statistic
# of a hinge varies smoothly, and one of several parameters has more ways to rise.
SEARCH_RATE_OF_HINGE, SEARCH_RATE_OF_SEVERAL = 1 / 3, 2.0


@dataclass(frozen=True)
class Evidence:
    """For each cut; NaN where it is not tested."""

    p_values: Floats  # as if it had been chosen in advance
    expected: Floats  # how many boundaries as strong the search would find in noise alone
    windows: Floats

    @classmethod
    def none(cls, count: int) -> Evidence:
        return cls(*np.full((3, count), np.nan))

    def __getitem__(self, rows: Ints | Flags) -> Evidence:
        return Evidence(self.p_values[rows], self.expected[rows], self.windows[rows])

    def or_stronger(self, other: Evidence) -> Evidence:
        stronger = other.expected < self.expected
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return Evidence(*(np.where(stronger, new, old) for new, old in pairs))


def weigh(
    signal: Signal,
    cuts: Cuts,
    knots: Floats | None = None,
    sought: Floats | None = None,
    inflations: Floats | None = None,
) -> Evidence:
    """Test each free cut at its best window.

    Each was `sought` among so many samples, by default its whole series. Lines that meet do so at
    the `knots`. The variance of each change is multiplied by its `inflations`.
    """
    sites = Sites.of(cuts, signal.offsets)
    if not len(sites.rows):
        return Evidence.none(len(cuts.at))
    sought = 1.0 * signal.lengths[sites.series] if sought is None else sought[sites.rows]
    windows = [] if len(signal.design) else window_tests(signal, sites, sought)
    alternatives = [segment_test(signal, sites, knots), *(test for test, _ in windows)]
    tests = FTest(*np.array(alternatives).swapaxes(0, 1))
    if inflations is not None:
        tests = tests._replace(statistic=tests.statistic / inflations[sites.rows])
    p = tests.p_values().reshape(len(alternatives), -1)
    places = [search_tries(p[0], signal, sites, sought), *(places for _, places in windows)]
    p *= tests.tries
    expected = p * places
    best = expected.argmin(axis=0), np.arange(len(sought))
    return placed(sites, np.minimum(p[best], 1), expected[best], tests.window[best])


def placed(sites: Sites, *columns: Floats) -> Evidence:
    table = np.full((3, len(sites.cuts.at)), np.nan)
    table[:, sites.rows] = columns
    return Evidence(*table)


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
    stretches = np.maximum(sought / np.where(sites.anchored, both, sites.shorter / 1.5), 1)
    tries: Floats = (1 + splits) * stretches
    return tries


def adjusted(evidence: Evidence, series: Ints, known: bool = False) -> Floats:
    """The p-values that control each series' false discovery rate (Benjamini and Hochberg 1995).

    A search's tries are shared among the boundaries that it found. `known` ones each have their own.
    """
    out = np.full(len(series), np.nan)
    rows = (~np.isnan(evidence.p_values)).nonzero()[0]
    firsts = np.append(ragged.distinct(series[rows]).nonzero()[0], len(rows))
    counts = ragged.lengths_of(firsts)
    shares = evidence.expected[rows] / (1 if known else counts.repeat(counts))
    p = np.minimum(np.maximum(shares, evidence.p_values[rows]), 1)
    for first, stop in itertools.pairwise(firsts.tolist()):
        if stop - first > 1:
            p[first:stop] = fdrcorrection(p[first:stop])[1]
    out[rows] = p
    return out
