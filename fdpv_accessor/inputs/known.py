"""Known boundaries: from the labels in `at` to rows."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..batch.ragged import first_later
from ..kernels.jit import Floats, Ints, frozen
from .stamps import TICK_SECONDS, read_stamps
from .timeline import Timeline
from .values import shown


def known_rows(timeline: Timeline, at: Any, groups: Ints | None = None) -> Ints:
    """The first arranged row from each label on, in its own group or else in every group."""
    if isinstance(at, Mapping) or getattr(at, "ndim", 1) > 1:
        raise TypeError(
            f"at must be a list of times, not a {type(at).__name__} of several. To give each group "
            "its own, segment a DataFrame with `by`, and pass a table of those keys and 'start'."
        )
    labels = pd.Index(
        at
        if pd.api.types.is_list_like(at) and np.ndim(at)
        else [np.asarray(at)[()] if isinstance(at, xr.DataArray) else at]
    )
    if labels.hasnans:
        raise ValueError("at holds a missing time. Drop it first.")
    if not len(labels) or not len(timeline.index):
        return np.empty(0, np.int64)
    if groups is None:
        groups = np.arange(timeline.groups).repeat(len(labels))
        labels = labels.take(np.tile(np.arange(len(labels)), timeline.groups))
    starts, stops = timeline.offsets[groups], timeline.offsets[groups + 1]
    times, clock = _elapsed(timeline, labels, starts), frozen(timeline.clock)
    # A protocol may well start a little before the first beat.
    if (outside := ~((times > -timeline.spacings[groups]) & (times <= clock[stops - 1]))).any():
        k = int(outside.argmax())
        first, last = timeline.labels(np.array([starts[k], stops[k] - 1]))
        raise ValueError(
            f"at={shown(labels[k])} lies outside the data, which run from {shown(first)} to "
            f"{shown(last)}." + " A time of day needs its date." * _is_clock_time(labels[k])
        )
    slack = 4 * np.spacing(
        np.abs(times)
        + (
            abs(timeline.ticks[starts])
            if timeline.ticks is not None and timeline.ticks.dtype.kind == "f"
            else 0
        )
    )
    return np.unique(first_later(clock, starts, stops, times - slack))


def _is_clock_time(label: Any) -> bool:
    return isinstance(label, str) and bool(re.match(r"\s*\d{1,2}:\d\d", label))


def _elapsed(timeline: Timeline, labels: pd.Index, starts: Ints) -> Floats:
    """The ticks from rows to labels."""
    if timeline.kind in ("positions", "text"):
        index = timeline.labels(np.arange(len(timeline.index)))
        rows = pd.Series(np.arange(len(index)), index)[~index.duplicated()].reindex(labels)
        elapsed: Floats = rows.to_numpy(float) - starts
        return elapsed
    try:
        stamps = read_stamps(_like(timeline.times, labels))
    except (TypeError, ValueError) as error:
        raise ValueError(f"at must hold labels like {shown(timeline.index[0])}: {error}") from error
    if stamps.ticks is None or stamps.kind != timeline.kind:
        raise TypeError(f"at={shown(labels[0])} must be a label like {shown(timeline.index[0])}.")
    origins = timeline.index[0] if timeline.ticks is None else timeline.ticks[starts]
    if stamps.unit is None or timeline.unit is None:
        return np.asarray(stamps.ticks - origins, float)
    # In whole numbers of the finer unit, which floats could not hold.
    ratio = TICK_SECONDS[stamps.unit] / TICK_SECONDS[timeline.unit]
    return np.asarray(
        (stamps.ticks * round(max(ratio, 1)) - origins * round(max(1 / ratio, 1))) * min(ratio, 1),
        float,
    )


def _like(times: Any, labels: pd.Index) -> pd.Index:
    """Labels as the same kind of time. Those with no zone are on the index's own clock."""
    if times is None or labels.dtype.kind in "iufb":
        return labels
    if isinstance(times, pd.TimedeltaIndex):
        return pd.to_timedelta(labels.astype(str) if labels.inferred_type == "time" else labels)
    if isinstance(times, xr.CFTimeIndex):
        return pd.Index(
            [
                xr.date_range(label, periods=1, calendar=times.calendar, use_cftime=True)[0]
                if isinstance(label, str)
                else label
                for label in labels
            ]
        )
    own = read_stamps(labels).times if labels.inferred_type != "string" else None
    own = pd.to_datetime(labels, format="mixed") if own is None else own
    if not isinstance(own, pd.DatetimeIndex) or (own.tz is not None and times.tz is None):
        raise TypeError(f"{shown(labels[0])} is another kind of time, or has a zone")
    return own.tz_localize(times.tz) if own.tz is None else own
