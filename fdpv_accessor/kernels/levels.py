"""From the levels p1 and p2 to decisions on statistics."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from .jit import plain
from .models.interface import Step

# Of p1, this share goes to a false lone change; the rest covers false pairs of changes.
LONE_SHARE = 0.7
# The level at which the Schwarz criterion is used as it stands.
USUAL_LEVEL = 0.05
# False changes add up over the segments of a long series, which has evidence to spare. From
# about LONG_SERIES samples on, a change costs up to CROWDING more.
LONG_SERIES, CROWDING = 2000.0, 4.0


@register_jitable
def search_factor(square: Any, length: Any) -> Any:
    """How much likelier a squared z-score is at the best split of `length` samples than at one.

    A closed form of the approximation of James, James and Siegmund (1987). It takes arrays too.
    """
    return 1 + square * np.log1p(length / square)


@plain
def penalty(length: float, parameters: int, p1: float, df: float) -> float:
    """The price of a change among `length` independent samples, in noise variances.

    It is the Schwarz criterion, or what a lone change needs if that is more, raised as
    Student's t is for a noise level that has only `df` degrees of freedom.
    """
    lone = 10.0
    for _ in range(2):
        tail = math.sqrt(2 / (math.pi * lone))  # times exp(-z² / 2)
        lone = max(
            2 * math.log(tail * search_factor(lone, length) / LONE_SHARE) - 2 * math.log(p1), 1.0
        )
    lone += (parameters - 1) * math.log(4 * lone)
    schwarz = (parameters + 1) * math.log(length) + 2 * (math.log(USUAL_LEVEL) - math.log(p1))
    schwarz += min(2 * math.log1p(length / LONG_SERIES), CROWDING)
    known = max(lone, schwarz)
    return df * math.expm1(min(known / df, 50.0))


@plain
def is_significant(step: Step, level: float) -> bool:
    """Whether the p-value of `step` is surely under `level`.

    The tail of F is a hypergeometric series, and the geometric series above it is within a few
    percent of it at any level that matters.
    """
    if not step.statistic > 1:
        return False
    a, b = step.df_denom / 2, step.df_num / 2
    odds = b * step.statistic / a
    ratio = max((a + b) / (a + 1), 1.0)
    if odds == math.inf:
        return True
    if 1 + odds <= ratio:
        return False
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    first = b * math.log(odds) - (a + b) * math.log1p(odds) - math.log(a) - log_beta
    return first - math.log1p(-ratio / (1 + odds)) < math.log(level / step.sides)
