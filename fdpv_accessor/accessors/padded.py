"""The segment table as padded arrays, a row per cell, and the way back."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..batch.chunks import Data
from ..core import find_segments
from ..inputs.options import Options
from ..inputs.stamps import as_times
from ..inputs.timeline import Timeline
from ..models.base import KNOTS, Model
from ..request import Request
from ..results.bounds import Bounds, read_bounds
from ..results.table import LABELS, column_names, labelled

# The variables that say where segments lie, where their lines meet, and which have a curve.
POSITIONS = (
    "start_pos",
    "stop_pos",
    "slope",
    "jump",
    "start",
    "knot",
    "state",
    "tau",
    "tau_se",
    "drift",
)
COUNTS = ("n", "n_outliers", "start_pos", "stop_pos")
# A lazy result has room for this many segments, or for one per SAMPLES_PER_SEGMENT samples if
# that is more. It then stays smaller than the data, unless the series are short.
LAZY_SEGMENTS, SAMPLES_PER_SEGMENT = 32, 100
LARGEST_EXACT_FLOAT = 2**53


def lazy_room(request: Request) -> int:
    n, options = len(request.timeline.index), request.options
    given = options.n_changes if request.known is None else len(request.known)
    if given is not None and options.max_gap is None:
        return max(min(given + 1, n), 1)
    return max(min(max(LAZY_SEGMENTS, n // SAMPLES_PER_SEGMENT) + (given or 0), n), 1)


def storable(values: Any, whole: pd.Index) -> NDArray[Any]:
    """Labels like those of the index `whole`, in a NumPy dtype that can be padded and written."""
    labels = pd.Index(values, dtype=values.dtype, tupleize_cols=False)
    if isinstance(labels, pd.PeriodIndex):
        labels = as_times(labels)
    if isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
        return labels.tz_convert(None).to_numpy()
    # With -1 for "none", the latest of some years would be a year.
    if labels.dtype.kind in "iu" and not (
        len(whole) and max(-int(whole.min()), int(whole.max())) > LARGEST_EXACT_FLOAT
    ):
        return labels.to_numpy(float)
    return labels.to_numpy()


def dtypes_of(timeline: Timeline, model: Model, joint: bool) -> dict[str, Any]:
    none = np.empty(0, np.int64)
    dtypes: dict[str, Any] = dict.fromkeys(column_names(model, joint), np.float64)
    dtypes |= dict.fromkeys(LABELS, storable(timeline.labels(none), timeline.index).dtype)
    if KNOTS[0] in dtypes:
        dtypes |= dict.fromkeys(
            KNOTS, storable(timeline.labels_beside(none, np.empty(0)), timeline.index).dtype
        )
    if timeline.unit:
        dtypes["duration"] = timeline.between(none, none).dtype
    if "state" in dtypes:
        dtypes["state"] = np.int64
    return dtypes | {"significant": bool} | dict.fromkeys((*COUNTS, "n_segments"), np.int64)


def padded_segments(options: Options, room: int | None, data: Data) -> tuple[NDArray[Any], ...]:
    """The arrays of `dtypes_of`, in its order."""
    request = Request(data, options)
    segments = find_segments(data, request, warn_empty=False)
    counts = np.bincount(segments.columns["series"], minlength=data.series)
    most = int(counts.max(initial=1))
    if room is not None and most > room:
        raise ValueError(
            f"The {data.describe(int(counts.argmax()))} has {most} segments, more than "
            f"max_segments={room}. It needs at least max_segments={most}."
        )
    columns = labelled(segments, data.timeline, request.model)
    dtypes = dtypes_of(data.timeline, request.model, bool(data.joint))
    places, arrays = segments.columns["series"] * (room or most) + segments.columns["segment"], []
    for name, values in columns.items():
        array = np.full(
            (len(counts), room or most), padding(dtypes[name], data.timeline), dtypes[name]
        )
        array.reshape(-1)[places] = (
            storable(values, data.timeline.index) if name in (*LABELS, *KNOTS) else values
        )
        arrays.append(array)
    return (*arrays, counts)


def padding(dtype: Any, timeline: Timeline) -> Any:
    kind = np.dtype(dtype).kind
    if kind == "O" and isinstance(timeline.times, xr.CFTimeIndex):
        # cftime has no missing date, and NaN could not be written. This one is far before the axis.
        first = timeline.times.min()
        return first.replace(
            year=1 if first.year > 500 else first.year - 2000,
            month=1,
            day=1,
            hour=0,
            minute=0,
            second=0,
            microsecond=0,
        )
    if kind == "O":
        return "" if timeline.kind == "text" else np.nan
    return "NaT" if kind in "mM" else np.nan if kind == "f" else False if kind == "b" else -1


def bounds_of(data: Data, parts: dict[str, NDArray[Any]], may_lack: bool = False) -> Bounds:
    real = parts["start_pos"] >= 0
    return read_bounds(
        data, {name: part[real] for name, part in parts.items()}, np.nonzero(real)[0], may_lack
    )
