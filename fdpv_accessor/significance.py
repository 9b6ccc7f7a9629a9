"""From the kernels' statistics to p-values."""

import numpy as np

from .kernels.jit import Floats
from .kernels.levels import search_factor

# How often each test passes a level along a series, relative to a step in the mean: two free
# lines have one more way to differ, and the statistic of a hinge varies smoothly.
SEARCH_RATE_OF_LINES, SEARCH_RATE_OF_HINGE = 2.0, 1 / 3
SMALLEST_P = 1e-300


def p_values(statistic: Floats, df_num: Floats, df_denom: Floats, sides: Floats) -> Floats:
    """The p-values of F statistics, from statsmodels. NaN where there is no test."""
    from statsmodels.stats.contrast import ContrastResults

    p, tested = np.full(len(statistic), np.nan), ~np.isnan(statistic)
    if tested.any():
        test = ContrastResults(
            F=statistic[tested], df_num=df_num[tested], df_denom=df_denom[tested]
        )
        p[tested] = np.minimum(test.pvalue * sides[tested], 1.0)
    return p


def adjusted(p: Floats, length: Floats, tries: Floats) -> Floats:
    """The chance of so small a p-value at the best split of `length` samples, in `tries` tries."""
    from scipy.special import ndtri

    square = np.maximum(ndtri(np.maximum(p, SMALLEST_P) / 2) ** 2, 1.0)
    chance: Floats = -np.expm1(-p * search_factor(square, length) * tries)
    return np.maximum(chance, p)
