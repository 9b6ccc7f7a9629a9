"""What the tests of Step 2 take and give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from statsmodels.stats.contrast import ContrastResults

from ..batch import ragged
from ..kernels.jit import Flags, Floats, Ints
from ..search.signal import Cuts


@dataclass(frozen=True)
class Sites:
    """The boundaries that are tested, and the segments on their two sides."""

    cuts: Cuts
    rows: Ints  # the number of each among the cuts
    at: Ints
    series: Ints
    before: Ints  # the length of the segment on that side
    after: Ints
    shorter: Ints
    anchored: Flags  # the far end of the shorter one was given, not searched for

    @classmethod
    def of(cls, cuts: Cuts, offsets: Ints) -> Sites:
        rows = cuts.free
        at = cuts.at[rows]
        before, after = at - cuts.at[rows - 1], cuts.at[rows + 1] - at
        anchored = np.where(before < after, cuts.fixed[rows - 1], cuts.fixed[rows + 1])
        series = ragged.run_of(offsets, at)
        return cls(cuts, rows, at, series, before, after, np.minimum(before, after), anchored)

    def __getitem__(self, part: slice) -> Sites:
        cuts, *per_site = vars(self).values()
        return Sites(cuts, *(values[part] for values in per_site))


class FTest(NamedTuple):
    """One test for each site."""

    statistic: Floats
    df_num: Floats
    df_denom: Floats
    window: Floats  # the samples that it compares on each side
    tries: Floats  # how many such tests it is the best of, even at a known time

    def p_values(self) -> Floats:
        test = ContrastResults(F=self.statistic, df_num=self.df_num, df_denom=self.df_denom)
        return np.atleast_1d(test.pvalue)


def two_sided(t: Floats, df: Floats) -> Floats:
    """The p-values of t statistics."""
    return np.atleast_1d(ContrastResults(t=t, df_denom=np.where(df > 0, df, np.nan)).pvalue)
