"""A stream's times as integer ticks, which keep one meaning from chunk to chunk."""

from copy import replace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..inputs.durations import Duration
from ..inputs.spacing import median_spacings
from ..inputs.stamps import TICK_SECONDS, Stamps, read_stamps
from ..inputs.timeline import Timeline
from ..inputs.values import shown
from ..kernels.jit import Floats, Ints
from ..kernels.stream_state import NO_TIME, POSITION

KINDS = frozendict(
    rows="no times (an unnamed integer index only counts rows)",
    numbers="numbers for times",
    dates="dates with no time zone",
    zoned="dates with a time zone",
    spans="timedeltas",
)
# Floats hold every integer up to here.
EXACT_FLOATS = 2**53


@dataclass(frozen=True)
class Clock:
    """The first chunk that has rows sets the kind and the ticks."""

    kind: str  # one of KINDS
    tick: str = "int"  # "int", "float", or a unit of time
    unit: str = "int"  # the same for the labels: the finest that has come
    zone: str | None = None
    freq: str | None = None  # of periods

    def encode(self, index: pd.Index, stamps: Stamps) -> Ints:
        if self.kind == "rows":
            return np.full(len(index), POSITION)
        assert stamps.ticks is not None
        if stamps.times is not None:
            return np.array(stamps.times.as_unit(self.tick).asi8)
        numbers = stamps.ticks
        if stamps.missing is not None:
            numbers = np.where(stamps.missing, 0, numbers)
        # Adding 0.0 makes one time of -0.0 and 0.0.
        ticks = (
            _mirrored((numbers + 0.0).view(np.int64))
            if self.tick == "float"
            else numbers.astype(np.int64)
        )
        return ticks if stamps.missing is None else np.where(stamps.missing, NO_TIME, ticks)

    def labels(self, ticks: Ints) -> Any:
        if self.kind in ("rows", "numbers"):
            numbers = self._numbers(ticks)
            return numbers.astype(np.int64) if self.unit == "int" else numbers
        times = self._times(ticks)
        if self.zone:
            times = times.tz_localize("UTC").tz_convert(self.zone)
        return times.to_period(self.freq) if self.freq else times

    def between(self, earlier: Ints, later: Ints) -> Any:
        if self.kind in ("rows", "numbers"):
            return self.labels(later) - self.labels(earlier)
        return self._times(later) - self._times(earlier)

    def spacings(self, ticks: Ints) -> Floats:
        """The median step in each row of ticks."""
        numbers = self._numbers(ticks)
        clock = (numbers - numbers[:, :1]).astype(np.float64)
        return median_spacings(clock.ravel(), np.arange(len(ticks) + 1) * ticks.shape[1])

    def in_ticks(self, window: Duration, time_unit: Duration | None) -> float:
        """A duration on the scale of `spacings`."""
        unit = self.tick if self.tick in TICK_SECONDS else None
        timeline = Timeline(pd.RangeIndex(1), np.array([0, 1]), unit=unit, kind="numbers")
        return timeline.in_ticks("A", window, time_unit)

    def _numbers(self, ticks: Ints) -> NDArray[Any]:
        return _mirrored(ticks).view(np.float64) if self.tick == "float" else ticks.copy()

    def _times(self, ticks: Ints) -> Any:
        code = "m" if self.kind == "spans" else "M"
        return pd.Index(ticks.astype(f"{code}8[{self.tick}]")).as_unit(self.unit)


ROWS = Clock("rows")


def read_times(clock: Clock | None, index: pd.Index) -> tuple[Clock, Ints]:
    """The ticks of a chunk's rows, and the clock once it has read them."""
    counts_rows = index.name is None and index.dtype.kind in "iu"
    stamps = Stamps("positions") if counts_rows else read_stamps(index)
    own = _clock_of(index, stamps)
    if clock is None:
        clock = own
    if own.kind != clock.kind:
        raise TypeError(
            f"This stream has had {KINDS[clock.kind]}, but now gets {KINDS[own.kind]}, such as "
            f"{shown(index[0])}. Give every sample the same kind of time."
        )
    fineness = ("int", "float", *TICK_SECONDS).index
    clock = replace(clock, unit=max(clock.unit, own.unit, key=fineness))
    if fineness(clock.unit) > fineness(clock.tick):
        raise ValueError(
            f"This stream's times are too far from 0 for a finer unit than {clock.tick!r}, but now "
            f"have the dtype {index.dtype}. Convert them to the dtype of the first ones."
        )
    return clock, clock.encode(index, stamps)


def _clock_of(index: pd.Index, stamps: Stamps) -> Clock:
    if stamps.kind == "text":
        raise TypeError(
            f"The times must be dates or numbers, but they are text such as {shown(index[0])}. "
            "Convert them with pd.to_datetime, or count rows with reset_index(drop=True)."
        )
    if isinstance(stamps.times, xr.CFTimeIndex):
        raise TypeError("A monitor cannot keep cftime dates. Convert them to numbers or datetimes.")
    if stamps.ticks is None:
        return ROWS
    if stamps.times is None:
        # A CSV's first rows may hold only whole numbers, so later ones must be free to have more.
        huge = stamps.whole and np.abs(stamps.ticks).max() > EXACT_FLOATS
        return Clock("numbers", "int" if huge else "float", "int" if stamps.whole else "float")
    times = stamps.times
    try:
        tick = times.as_unit("ns").unit
    except ValueError:  # nanoseconds reach only from 1677 to 2262
        tick = "us"
    if isinstance(times, pd.TimedeltaIndex):
        return Clock("spans", tick, times.unit)
    if times.tz is None:
        freq = index.freqstr if isinstance(index, pd.PeriodIndex) else None
        return Clock("dates", tick, times.unit, freq=freq)
    return Clock("zoned", tick, times.unit, _zone_name(times.tz))


def _zone_name(zone: Any) -> str:
    """A name that can be saved. A zone that has none is shown as UTC."""
    try:
        pd.Timestamp(0, tz=str(zone))
    except KeyError, ValueError:
        return "UTC"
    return str(zone)


def _mirrored(bits: Ints) -> Ints:
    """The bits of floats as integers in the same order, and back."""
    return np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
