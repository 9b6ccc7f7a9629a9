"""Telling, from a table that has lost its `attrs`, which column it took for the time."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.options import Names
from ..inputs.restarts import RestartError
from ..inputs.values import shown
from ..kernels.jit import Ints
from .study import Study


def refuse_other_clock(
    frame: pd.DataFrame,
    study: Study,
    table: pd.DataFrame,
    series: Ints,
    on: Hashable | None,
    by: Names,
) -> None:
    """Refuse a table whose times are those of a column that arranges the rows otherwise."""
    if not {"start", "end"} <= set(table.columns) or not len(table):
        return
    timeline = study.data.timeline
    group = series % timeline.groups
    starts, stops = (
        timeline.offsets[group] + table[name].to_numpy(np.int64)
        for name in ("start_pos", "stop_pos")
    )
    for name in frame.columns[~frame.columns.duplicated(keep=False)]:
        column = frame[name]
        if (
            name == on
            or name in study.keys
            or name in study.variables
            or column.dtype.kind not in "iufmM"
        ):
            continue
        ends = [_read_as(table[end], column) for end in ("start", "end")]
        if not all(np.isin(end, column.to_numpy()).all() for end in ends):
            continue
        try:
            other = Study(frame, list(study.variables[:1]), name, by).data.timeline
        except RestartError:  # so this column cannot have been the time
            continue
        firsts, lasts = (other.labels(rows).to_numpy() for rows in (starts, stops - 1))
        explains = ((firsts <= ends[0]) & ((ends[1] <= lasts) | pd.isna(lasts))).all()
        same = np.array_equal(
            other.original(np.arange(len(frame))), timeline.original(np.arange(len(frame)))
        )
        if explains and not (
            same
            and (
                ("slope" not in table and "tau" not in table)
                or np.array_equal(other.clock, timeline.clock)
            )
        ):
            raise ValueError(
                f"table's start and end are values of the column {shown(name)}, which arranges the "
                f"rows otherwise. Pass on={name!r}, as when the table was made."
            )


def _read_as(labels: pd.Series, column: pd.Series) -> NDArray[Any]:
    """A table's labels in the type of a column, or missing if they have another meaning."""
    if column.dtype.kind == "M" and labels.dtype.kind not in "iuf":
        times = pd.to_datetime(labels, utc=True, format="mixed", errors="coerce")
        return np.asarray(times.dt.tz_convert(column.dt.tz))
    if column.dtype.kind == "m" and labels.dtype.kind not in "iufM":
        return np.asarray(pd.to_timedelta(labels, errors="coerce"))
    numeric = column.dtype.kind in "iuf" and labels.dtype.kind in "iuf"
    return labels.to_numpy(float) if numeric else np.full(1, None)
