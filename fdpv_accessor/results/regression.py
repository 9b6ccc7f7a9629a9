"""statsmodels' own regression for a segment or a boundary."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS, WLS

from ..batch.chunks import Data
from ..inputs.options import Options, count
from ..models import MODELS
from ..request import axis_of
from . import rowwise
from .bounds import Bounds


def regress(
    data: Data, options: Options, bounds: Bounds, k: int, boundary: bool, name: Hashable
) -> Any:
    segments = int((bounds.segment >= 0).sum())
    if not boundary <= count("k", k, 0) < segments:
        known = "boundaries start segments 1" if boundary else "segments are 0"
        raise ValueError(f"k={k} is out of range: the table's {known} to {segments - 1}.")
    model = MODELS[options.model]
    if not model.linear:
        raise ValueError(
            "A response is not linear in its time constant, so it has no OLS fit. Use fitted()."
        )
    timeline, rows = data.timeline, np.arange(bounds.cuts[k - boundary], bounds.cuts[k + 1])
    values = data.values[0].astype(float)
    if options.period:
        values -= rowwise.fitted(data, options, bounds, cycles_only=True)[0]
    elif bounds.stated:  # this refuses a table that needs a background
        rowwise.options_as_stated(data, options, bounds)
    valid = timeline.valid(values[timeline.original(rows)], rows)
    covariates = (
        {} if data.exog is None else dict(zip(data.exog.names, data.exog.values[:, 0], strict=True))
    )
    for x in [*covariates.values(), *([] if data.weights is None else data.weights)]:
        valid &= np.isfinite(x[timeline.original(rows)])
    rows = rows[valid]
    after, original = rows >= bounds.cuts[k], timeline.original(rows)
    if not after.any() or (boundary and after.all()):
        raise ValueError(f"k={k} cannot be fitted: this series has no valid sample in a segment.")

    terms, step = {"const": np.ones(len(rows))}, after * 1.0
    if model.fits_lines:
        clock, ticks = timeline.clock[rows], axis_of(timeline, options).slope_ticks
        terms["slope"] = (clock - clock[after][0]) / ticks
        knot = bounds.knots[k] / ticks
        if boundary and np.isnan(knot):
            terms["jump"] = step
        step = after * (terms["slope"] - np.nan_to_num(knot))
    if clash := covariates.keys() & {"const", "slope", "jump", "change"}:
        raise ValueError(
            f"exog has a covariate named {clash.pop()!r}, as a term of the fit is. Rename it."
        )
    terms |= {covariate: x[original] for covariate, x in covariates.items()}
    if boundary:
        terms["change"] = step
        if model.regresses:
            terms |= {f"change_{covariate}": after * terms[covariate] for covariate in covariates}
    index = timeline.labels(rows)
    endog, exog = pd.Series(values[original], index, name=name), pd.DataFrame(terms, index)
    if data.weights is None:
        return OLS(endog, exog).fit()
    return WLS(endog, exog, data.weights[0, original]).fit()
