"""The segment table as padded arrays, a row per cell, and the way back."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..bounds import Bounds, read_bounds
from ..chunks import Data
from ..core import PER_TIME, find_segments
from ..durations import Duration
from ..options import Options
from ..table import LABELS, column_names, labelled
from ..timeline import Timeline

_COUNTS = ("n", "n_outliers", "start_pos", "stop_pos")
_IN_DATA_UNITS = ("mean", "std", "intercept", "jump", "noise_std", "change", "change_se")
# A lazy result has room for this many segments, or for one per SAMPLES_PER_SEGMENT samples if
# that is more. It then stays smaller than the data, unless the series are short.
LAZY_SEGMENTS, SAMPLES_PER_SEGMENT = 32, 100
LARGEST_EXACT_FLOAT = 2**53


def lazy_room(n: int, options: Options) -> int:
    if options.n_changes is not None and options.max_gap is None:
        return max(min(options.n_changes + 1, n), 1)
    return max(min(max(LAZY_SEGMENTS, n // SAMPLES_PER_SEGMENT) + (options.n_changes or 0), n), 1)


def storable(labels: "pd.Index[Any]", whole: "pd.Index[Any]") -> NDArray[Any]:
    """Labels from the index `whole`, in a NumPy dtype that can be padded and written to netCDF."""
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp().to_numpy()
    if isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
        return labels.tz_convert(None).to_numpy()
    # With -1 for "none", the latest of some years would be a year.
    if labels.dtype.kind in "iu" and not (
        len(whole) and max(-int(whole.min()), int(whole.max())) > LARGEST_EXACT_FLOAT
    ):
        return labels.to_numpy(float)
    return labels.to_numpy()


def dtypes_of(timeline: Timeline, options: Options) -> dict[str, Any]:
    none = np.empty(0, np.int64)
    dtypes: dict[str, Any] = dict.fromkeys(column_names(options.model), np.float64)
    dtypes |= dict.fromkeys(LABELS, storable(timeline.labels(none), timeline.index).dtype)
    if timeline.unit:
        dtypes["duration"] = timeline.between(none, none).dtype
    return dtypes | dict.fromkeys((*_COUNTS, "n_segments"), np.int64)


def padded_segments(options: Options, room: int | None, data: Data) -> tuple[NDArray[Any], ...]:
    """The arrays of `dtypes_of`, in its order."""
    segments = find_segments(data, options, warn_empty=False)
    counts = segments.per_series["segments"]
    most = int(counts.max(initial=1))
    if room is not None and most > room:
        raise ValueError(
            f"The {data.describe(int(counts.argmax()))} has {most} segments, more than "
            f"max_segments={room}. It needs at least max_segments={most}."
        )
    columns, dtypes = (
        labelled(segments, data.timeline, options.model),
        dtypes_of(data.timeline, options),
    )
    places = segments.columns["series"] * (room or most) + segments.columns["segment"]
    arrays = []
    for name, values in columns.items():
        if name in LABELS:
            values = storable(pd.Index(values, dtype=values.dtype), data.timeline.index)
        array = np.full(
            (len(counts), room or most), _padding(dtypes[name], data.timeline), dtypes[name]
        )
        array.reshape(-1)[places] = values
        arrays.append(array)
    return (*arrays, counts)


def _padding(dtype: Any, timeline: Timeline) -> Any:
    kind = np.dtype(dtype).kind
    if kind == "O" and isinstance(timeline.index, xr.CFTimeIndex):
        return timeline.index.min()  # cftime has no missing date, and NaN would not be written
    if kind == "O":
        return "" if timeline.kind == "text" else np.nan
    return "NaT" if kind in "mM" else np.nan if kind == "f" else -1


def bounds_of(
    data: Data, start: NDArray[Any], stop: NDArray[Any], jump: NDArray[Any] | None = None
) -> Bounds:
    real = start >= 0
    table = {"start_pos": start[real], "stop_pos": stop[real]}
    if jump is not None:
        table |= {"slope": jump[real], "jump": jump[real]}
    return read_bounds(data, table, np.nonzero(real)[0])


def units_of(
    unit: str | None, abscissa_unit: str | None, timeline: Timeline, options: Options
) -> dict[str, str]:
    """The `units` of each variable that has one. "derivative" stands for that method's result."""
    if not unit:
        return {}
    units = dict.fromkeys((*_IN_DATA_UNITS, "derivative"), unit)
    if options.model.needs_time:
        name = _time_name(abscissa_unit, timeline, options)
        rate = f"{unit}/{name if name.isalpha() else f'({name})'}" if name else unit
        units |= dict.fromkeys((*PER_TIME, "derivative"), rate)
    elif not options.model.traits.additive:
        units["derivative"] = f"({unit})^2"
    return units


def _time_name(abscissa_unit: str | None, timeline: Timeline, options: Options) -> str:
    """What slopes are per."""
    per = options.slope_per
    if isinstance(per, Duration):
        return re.sub(r"^1 ?(?=[A-Za-z])", "", per.text)
    if timeline.unit or (options.time_unit and per is None):
        return "s"
    name = options.time_unit.text if options.time_unit else abscissa_unit or ""
    return f"{per:g} {name}".strip() if per else name
