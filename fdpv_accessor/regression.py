"""statsmodels' own regression for a segment or a boundary."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from .bounds import Bounds
from .chunks import Data
from .options import Options, count
from .request import slope_ticks


def regress(
    data: Data, bounds: Bounds, k: int, boundary: bool, options: Options, name: Hashable
) -> Any:
    segments = int((bounds.segment >= 0).sum())
    if not boundary <= count("k", k, 0) < segments:
        known = "boundaries start segments 1" if boundary else "segments are 0"
        raise ValueError(f"k={k} is out of range: the table's {known} to {segments - 1}.")
    timeline, rows = data.timeline, np.arange(bounds.cuts[k - boundary], bounds.cuts[k + 1])
    values = data.values[0, timeline.original(rows)].astype(float)
    valid = timeline.valid(values, rows)
    rows, values = rows[valid], values[valid]
    after = rows >= bounds.cuts[k]
    if not after.any() or (boundary and after.all()):
        raise ValueError(f"k={k} cannot be fitted: this series has no valid sample in a segment.")

    terms = {"const": np.ones(len(rows))}
    if bounds.lines:
        clock = timeline.clock[rows]
        elapsed = terms["slope"] = (clock - clock[after][0]) / slope_ticks(timeline, options)
        if boundary and not bounds.joined[k]:
            terms["jump"] = after * 1.0
    if boundary:
        terms["change"] = after * (elapsed if bounds.lines else 1.0)
    index = timeline.labels(rows)
    return OLS(pd.Series(values, index, name=name), pd.DataFrame(terms, index)).fit()
