"""The classical test of two whole segments (Chow 1960), and the variances behind it.

It gives the standard errors, and the p-values where the noise is known to be white.
"""

from dataclasses import dataclass

import numpy as np
lazy from statsmodels.stats.contrast import ContrastResults

from ..batch import ragged
from ..kernels.jit import Floats
from ..kernels.moments import COUNT, LOCAL_VARIANCE
from ..search.ladder import Rungs
from ..search.least_squares import Regressions
from ..search.signal import Cuts, Signal, typical_lengths

# About the squared z-score that a search needs.
SEARCH_LEVEL = 20.0


@dataclass
class Tests:
    """F-tests of the boundary at the start of each segment; NaN where there is none."""

    statistic: Floats
    df_num: Floats
    df_denom: Floats
    variance: Floats  # the long-run variance that the test took
    own_variance: Floats  # that of each segment on its own
    own_df: Floats
    sides: int = 1

    @classmethod
    def blank(cls, segments: int) -> Tests:
        return cls(*np.full((6, segments), np.nan))

    def p_values(self) -> Floats:
        p, tested = np.full(len(self.statistic), np.nan), ~np.isnan(self.statistic)
        if tested.any():
            test = ContrastResults(
                F=self.statistic[tested], df_num=self.df_num[tested], df_denom=self.df_denom[tested]
            )
            p[tested] = np.minimum(test.pvalue * self.sides, 1.0)
        return p


def test_boundaries(signal: Signal, cuts: Cuts, noise: Rungs, knots: Floats | None = None) -> Tests:
    """Test every boundary but the first of each series. Lines that meet do so at the `knots`."""
    at, moments = cuts.at, signal.tested_moments(cuts.at)
    series = ragged.run_of(signal.offsets, at[:-1])
    rows = (at[:-1] != signal.offsets[series]).nonzero()[0]
    owner, n, tests = series[rows], np.diff(at), Tests.blank(len(series))
    gain, local, light = signal.gains(moments, rows, owner)
    (q, c), df = signal.shape, float(signal.df)
    if signal.white or signal.form.continuous:
        fits = Regressions(moments[:-1], q, c)
    jumps = np.zeros(len(rows))
    if signal.form.continuous:
        where = signal.design[0, at[rows]] if knots is None else knots[rows]
        jumps = (fits.jumps(rows, where) ** 2).sum(axis=1) / fits.jump_variances(rows, where)
        jumps, df = np.nan_to_num(jumps), df / 2

    if signal.white:
        rss, rank = (
            fits.residual_squares(signal.channels, signal.design, at, signal.weights),
            fits.ranks * c,
        )
        tests.own_df = n * c - rank
        tests.own_variance = rss / tests.own_df
        if q and not signal.form.lines:  # a coefficient that a side lacks cannot change
            df = np.maximum(rank[rows] + rank[rows - 1] - signal.df, 1.0)
        left = tests.own_df[rows] + tests.own_df[rows - 1] + c * signal.form.continuous
        pooled = np.maximum((rss[rows] + rss[rows - 1] + jumps) / left, 1e-18 * local)
        tests.variance[rows], tests.df_denom[rows] = (
            np.where(left > 0, pooled, local),
            np.maximum(left, 1),
        )
        tests.df_num[rows] = df
    else:
        sizes = moments[:, COUNT]
        curves, scale = noise.curves, typical_lengths(at, rows)
        across, within = curves.at(owner, scale), curves.at(series, n / 2)
        # That allows for heavy tails as far out as a search must go. Nearer in, they matter less.
        far = np.minimum(gain / (local * across.variance * SEARCH_LEVEL), 1)
        tests.variance[rows] = across.variance * (light + (local - light) * far)
        if not q:
            # Two means differ by no more than two single samples do, whatever the noise curve says.
            most = 2 * _total_variances(signal)[owner] / (1 / sizes[rows] + 1 / sizes[rows - 1])
            tests.variance[rows] = np.minimum(tests.variance[rows], most)
        tests.df_denom[rows], tests.df_num[rows] = (
            across.df,
            df * curves.independent[owner],
        )
        tests.own_variance = moments[:-1, LOCAL_VARIANCE] * within.variance
        tests.own_df = within.df
    tests.statistic[rows] = np.maximum(gain - jumps, 0) / df / tests.variance[rows]
    tests.statistic[cuts.fixed[:-1]] = np.nan
    return tests


def _total_variances(signal: Signal) -> Floats:
    """Of each series, changes and all: that of its octets, and the local variance within them."""
    octets = signal.blocks.octets
    squares = np.mean([ragged.moments(row, octets)[1] for row in signal.octets], axis=0)
    total: Floats = squares / ragged.lengths_of(octets) + signal.mean_variance
    return total
