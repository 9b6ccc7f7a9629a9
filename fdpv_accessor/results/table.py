"""Putting the labels back on segments."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.timeline import Timeline
from ..kernels.jit import Ints
from ..models.base import KNOTS, Model
from ..request import Request
from .report import Segments

LABELS = ("start", "end", "start_lo", "start_hi")


def column_names(model: Model, joint: bool = False) -> tuple[str, ...]:
    return (
        *(
            "start",
            "end",
            "duration",
            "n",
            "mean",
            "std",
            *["state"] * bool(model.options.states),
            *model.columns,
            "change",
            "change_se",
        ),
        *(
            "p_value",
            "p_adjusted",
            "significant",
            "window",
            *["share"] * joint,
            "start_lo",
            "start_hi",
        ),
        *("n_outliers", "start_pos", "stop_pos"),
    )


def labelled(segments: Segments, timeline: Timeline, model: Model) -> dict[str, Any]:
    """The table's columns, in order."""
    found = segments.columns
    rows = np.array([found["first"], found["last"], found["lo"], found["hi"]])
    if timeline.groups > 1:
        rows += timeline.offsets[found["series"] % timeline.groups]
    until, count = rows[1].copy(), rows.shape[1]
    np.copyto(until[:-1], rows[0, 1:], where=found["segment"][1:] > 0)

    labels = timeline.label_array(rows.reshape(-1))
    columns: dict[str, Any] = {
        name: labels[k * count : (k + 1) * count] for k, name in enumerate(LABELS)
    }
    columns["duration"] = timeline.between(rows[0], until)
    columns |= {
        name: timeline.labels_beside(rows[0], found[name]) for name in KNOTS if name in found
    }
    return {
        name: columns[name] if name in columns else found[name]
        for name in column_names(model, "share" in found)
    }


@functools.cache
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def as_frame(columns: dict[Any, Any], index: pd.Index) -> pd.DataFrame:
    """On a short series, building the header anew would take as long as the search."""
    table = pd.DataFrame(dict(enumerate(columns.values())), index, copy=False)
    table.columns = _header(tuple(columns)).view()
    return table


def settings_record(request: Request) -> dict[str, Any]:
    """The settings for `attrs`, in JSON types."""
    kind, covariates = request.timeline.kind, request.model.covariates
    record = request.options.as_json() | {"abscissa": "positions" if kind == "text" else kind}
    record |= {"weights": "given"} if request.weighted else {}
    return record | {"exog": list(covariates)} if covariates else record


def estimates_record(segments: Segments) -> dict[str, Any]:
    """What was worked out for a lone series, in JSON types."""
    own = segments.per_series
    record: dict[str, Any] = {"windows": own["windows"][0].tolist() or None}
    for name in ("noise_level", "correlation_time", "drift", "penalty"):
        if name in own and math.isfinite(value := own[name][0]):
            record[name] = float(value)
    return record


def nullable_labels(labels: Ints) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(labels, labels < 0)
