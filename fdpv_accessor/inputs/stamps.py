"""What the labels of an index say about time."""

import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from .values import holds_numbers, to_numbers

TICK_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class Stamps(NamedTuple):
    kind: str  # see `Timeline.kind`
    ticks: NDArray[Any] | None = None  # int64 or float64
    missing: NDArray[np.bool_] | None = None
    unit: str | None = None
    whole: bool = False  # integers, which may well be row numbers
    times: Any = None  # the labels as a DatetimeIndex, TimedeltaIndex or CFTimeIndex


def read_stamps(index: pd.Index) -> Stamps:
    if isinstance(index, pd.MultiIndex):
        return Stamps("positions")
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if index.dtype == object and len(index) and hasattr(index[0], "calendar"):
        times = xr.CFTimeIndex(index)
        return Stamps("time", times.asi8, None, "us", times=times)
    if (times := as_times(index)) is not None:
        ticks, unit = np.asarray(times.asi8), times.unit
        earliest, missing = int(ticks.min(initial=0)), None
        if earliest == pd.NaT.value:
            missing = ticks == pd.NaT.value
            earliest = int(ticks[~missing].min(initial=0))
        # Nanoseconds count only 292 years, so the distances of a longer span would overflow.
        if unit == "ns" and earliest < 0 and int(ticks.max()) - earliest > np.iinfo(np.int64).max:
            ticks, unit = ticks // 1000, "us"
        return Stamps("time", ticks, missing, unit, times=times)

    labels = pd.Series(index, copy=False)
    if index.dtype.kind in "bc" or not holds_numbers(labels):
        return Stamps(
            "text" if index.dropna().inferred_type in ("string", "mixed") else "positions"
        )
    if index.dtype.kind in "iu" or index.inferred_type == "integer":
        missing = _if_any(np.asarray(index.isna())) if index.hasnans else None
        whole = index if missing is None else index.fillna(0)
        return Stamps("numbers", np.asarray(whole, np.int64), missing, whole=True)
    ticks = to_numbers(labels).astype(np.float64, copy=False)
    return Stamps("numbers", ticks, _if_any(~np.isfinite(ticks)))


def as_times(index: pd.Index) -> Any:
    """The index as a DatetimeIndex or TimedeltaIndex, or None if it holds no times."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index
    if isinstance(index, pd.PeriodIndex):
        starts = index.asfreq("s", "start")  # nanoseconds would reach only from 1677 to 2262
        fine = index.freq in ("ms", "us", "ns")
        return index.to_timestamp() if fine else pd.DatetimeIndex(starts.asi8.view("M8[s]"))
    if isinstance(index.dtype, pd.ArrowDtype):
        zone = getattr(index.dtype.pyarrow_dtype, "tz", None)
        if zone is not None:
            return pd.DatetimeIndex(pd.to_datetime(index, utc=True)).tz_convert(zone)
        if index.dtype.type in (datetime.time, datetime.date):
            index = pd.Index(index.to_numpy(object, na_value=None), dtype=object)
    held = pd.api.types.infer_dtype(index, skipna=True) if index.dtype == object else None
    if held == "date" or (held == "datetime" and not any(t.tzinfo for t in index.dropna())):
        return pd.DatetimeIndex(np.array(np.where(index.isna(), None, index), "M8[us]"))
    if held in ("datetime", "datetime64"):
        return pd.DatetimeIndex(pd.to_datetime(index, utc=True))
    if index.dtype.kind == "M":
        return pd.DatetimeIndex(index)
    if index.dtype.kind == "m" or held in ("timedelta", "timedelta64"):
        return pd.TimedeltaIndex(index)
    if held == "time":
        return pd.to_timedelta(index.astype(str), errors="coerce")
    return None


def _if_any(flags: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return flags if flags.any() else None
