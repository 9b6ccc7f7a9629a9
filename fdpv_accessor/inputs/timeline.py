"""Which rows make which series, in what order, and how far apart they lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..kernels.jit import Flags, Floats, Ints
from .durations import Duration
from .restarts import RestartError, first_restart
from .spacing import median_spacings
from .stamps import TICK_SECONDS, read_stamps
from .values import shown


@dataclass
class Timeline:
    """Rows arranged by group, then by time. Its arrays are in that arrangement."""

    index: pd.Index  # the labels, in the original order
    offsets: Ints  # where each group starts, and the number of rows
    order: Ints | None = None  # the original row of each arranged one; None if they are the same
    ticks: NDArray[Any] | None = None  # the abscissa; None if it is `step` times the position
    step: int = 1
    unit: str | None = None  # of the ticks of a true time index: "s", "ms", "us" or "ns"
    untimed: Flags | None = None  # rows whose label is missing
    tied: bool = False  # False if no group repeats a stamp
    # What the abscissa is: "time", "numbers", "positions", or positions for want of "text".
    kind: str = "positions"
    times: Any = None  # a time index as a DatetimeIndex, TimedeltaIndex or CFTimeIndex

    @property
    def groups(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def clock(self) -> Floats:
        """The abscissa as floats, counted from the start of each group to keep its precision."""
        ticks = self.ticks
        if ticks is None:
            if self.groups == 1:
                return np.arange(0, len(self.index) * self.step, self.step, dtype=np.float64)
            ticks = np.arange(len(self.index)) * self.step
        if not len(ticks):
            return np.empty(0)
        origin = ticks[0]
        if self.groups > 1:
            origin = np.repeat(ticks[self.offsets[:-1]], np.diff(self.offsets))
        return np.subtract(ticks, origin, out=np.empty(len(ticks)))

    @cached_property
    def spacings(self) -> Floats:
        """The median step of each group's rows."""
        return median_spacings(self.clock, self.offsets)

    @property
    def calendar(self) -> str:
        return getattr(self.times, "calendar", None) or "standard"

    @cached_property
    def clock_shifts(self) -> Floats | None:
        """How far the local clock is ahead of UTC at each row, in ticks; None if it never moves."""
        if getattr(self.times, "tz", None) is None:
            return None
        ahead = self.times.tz_localize(None) - self.times.tz_convert(None)
        shifts = pd.Series(ahead / pd.Timedelta(1, self.unit)).ffill().bfill().to_numpy()
        shifts = shifts[self.original(np.arange(len(shifts)))]
        return shifts if len(shifts) and np.ptp(shifts) > 0 else None

    def original(self, rows: Ints) -> Ints:
        """The original row of each arranged one."""
        return rows if self.order is None else self.order[rows]

    def labels(self, rows: Ints) -> pd.Index:
        return self.index.take(self.original(rows)).to_flat_index()

    def label_array(self, rows: Ints) -> Any:
        """The `labels` as a column of a table takes them."""
        if isinstance(self.index, pd.RangeIndex):  # its own take() is slow on short series
            return self.index.start + self.index.step * self.original(rows)
        labels = self.labels(rows)
        return (
            labels.to_numpy(copy=True)
            if isinstance(labels.dtype, np.dtype)
            else labels.array.copy()
        )

    def labels_beside(self, rows: Ints, ticks: Floats) -> Any:
        """The places on the abscissa that lie some ticks from rows, and may lie between two."""
        if self.times is None:
            if self.kind != "numbers":
                return self.clock[rows] + ticks
            return np.asarray(self.labels(rows), float) + ticks
        times = self.times.take(self.original(rows))
        shifts = pd.to_timedelta(np.round(ticks * TICK_SECONDS[self.unit or "s"] * 1e6), "us")
        if isinstance(times, xr.CFTimeIndex):
            return np.array(
                [
                    t + s.to_pytimedelta()
                    for t, s in zip(times, shifts.fillna(pd.Timedelta(0)), strict=True)
                ],
                object,
            )
        return (times + shifts.as_unit("us")).array.copy()

    def between(self, earlier: Ints, later: Ints) -> NDArray[Any]:
        """The distances between rows: timedeltas on a time index."""
        if self.ticks is None:
            return (later - earlier) * self.step
        distances: NDArray[Any] = self.ticks[later] - self.ticks[earlier]
        return distances.view(f"m8[{self.unit}]") if self.unit else distances

    def valid(self, arranged: NDArray[Any], rows: slice | Ints = slice(None)) -> Flags:
        """Which values, whose last axis holds these arranged rows, are finite and have a time."""
        valid: Flags = np.isfinite(arranged)
        if self.untimed is not None:
            valid[..., self.untimed[rows]] = False
        return valid

    def restore(self, arranged: NDArray[Any]) -> NDArray[Any]:
        """Put the last axis back in the original order of the rows."""
        if self.order is None:
            return arranged
        original = np.empty_like(arranged)
        original[..., self.order] = arranged
        return original

    def require_distances(self, purpose: str) -> None:
        if self.kind == "text" and len(self.index):
            raise TypeError(
                f"{purpose} needs the distances between samples, but the index holds text such as "
                f"{shown(self.index[0])}. Convert it with pd.to_datetime, or drop it with "
                "reset_index(drop=True) to count rows."
            )

    def tick_seconds(self, time_unit: Duration | None) -> float | None:
        """The length of a tick, or None if there is no time axis."""
        if self.unit:
            return TICK_SECONDS[self.unit]
        if time_unit is None:
            return None
        self.require_distances(f"time_unit={time_unit.text!r}")
        if self.kind == "positions" and len(self.index):
            raise ValueError(
                f"time_unit={time_unit.text!r} needs a numeric index of times, but this index "
                "gives only row order. If it holds times, use sort_index() or make it float."
            )
        return time_unit.seconds(self.calendar)

    def in_ticks(
        self, name: str, value: float | Duration, time_unit: Duration | None, extreme: Any = np.mean
    ) -> float:
        """A duration, or a distance in the units of a numeric index, as ticks.

        Months count at their mean length, or at their `np.min` or `np.max`.
        """
        given = f"{name}={value.text if isinstance(value, Duration) else value!r}"
        self.require_distances(given)
        if not isinstance(value, Duration):
            if self.unit:
                raise TypeError(f"{given} needs a unit on a time index, such as '{value:g}s'.")
            return value
        tick = self.tick_seconds(time_unit)
        if tick is None and len(self.index):
            raise ValueError(
                f"{given} is a duration, but there is no time axis. Index the data by time "
                "(pd.to_datetime), or declare a numeric index to be time, as with time_unit='s'."
            )
        return float(
            f"{value.seconds(self.calendar, extreme) / (tick or 1):.14g}"
        )  # so that 60 s is exactly 6e10 ns


def timeline_of(
    index: pd.Index, codes: NDArray[Any] | None = None, chosen: bool = False
) -> Timeline:
    """The timeline of rows with these labels and group `codes` (0, 1, ...).

    `chosen` says that the user gave the labels as the time. Integers are sorted if so, or if they
    have a name; otherwise they may well be the row numbers of a shuffled table.
    """
    timeline = Timeline(index, np.array([0, len(index)]))
    if codes is not None:
        sizes = np.bincount(codes)
        timeline.offsets = np.concatenate([[0], np.cumsum(sizes)])
        if (codes[1:] < codes[:-1]).any():  # NumPy sorts small integers in linear time
            timeline.order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    elif isinstance(index, pd.RangeIndex) and index.step > 0:
        timeline.step, timeline.kind = index.step, "numbers"
        return timeline

    stamps = read_stamps(index)
    timeline.kind, timeline.unit, timeline.times = stamps.kind, stamps.unit, stamps.times
    if stamps.ticks is None:
        if chosen and len(index):
            raise TypeError(
                f"on={index.name!r} must hold times or numbers, but it holds {shown(index[0])} "
                f"(dtype {index.dtype}). Convert it with pd.to_datetime or pd.to_numeric."
            )
        return timeline
    timeline.ticks, timeline.untimed = stamps.ticks, stamps.missing
    if timeline.order is not None:
        timeline.ticks = stamps.ticks[timeline.order]
        timeline.untimed = None if stamps.missing is None else stamps.missing[timeline.order]
    _put_in_order(timeline, sort=chosen or index.name is not None or not stamps.whole)
    return timeline


def _filled(ticks: NDArray[Any], untimed: Flags | None, offsets: Ints) -> NDArray[Any]:
    """The ticks, each missing one replaced by a neighbour's in its group."""
    if untimed is None:
        return ticks
    timed = np.flatnonzero(~untimed)
    if not len(timed):
        return np.zeros_like(ticks)
    rows, filled = np.flatnonzero(untimed), ticks.copy()
    after = np.searchsorted(timed, rows)
    before = timed[np.maximum(after - 1, 0)]
    in_group = before >= offsets[np.searchsorted(offsets, rows, "right") - 1]
    filled[rows] = ticks[np.where(in_group, before, timed[np.minimum(after, len(timed) - 1)])]
    return filled


def _put_in_order(timeline: Timeline, sort: bool) -> None:
    """Sort the groups whose ticks go back, or else let their positions be their abscissa."""
    assert timeline.ticks is not None
    offsets, untimed = timeline.offsets, timeline.untimed
    ticks = timeline.ticks = _filled(timeline.ticks, untimed, offsets)
    stalls = ticks[1:] <= ticks[:-1]
    stalls[offsets[1:-1] - 1] = False
    if not stalls.any():
        return
    rows = np.flatnonzero(stalls) + 1
    backward = rows[ticks[rows] < ticks[rows - 1]]
    timeline.tied = True
    if not len(backward):
        return

    disordered = np.zeros(timeline.groups, bool)
    disordered[np.searchsorted(offsets, backward, "right") - 1] = True
    group = np.repeat(np.arange(timeline.groups), np.diff(offsets))
    if not sort:
        timeline.ticks = np.where(disordered[group], np.arange(len(ticks)), ticks)
        timeline.kind = "positions"
        return
    _refuse_restart(timeline, ticks, group)
    keys = [ticks]
    if untimed is not None:  # as in sort_index, rows with no time go last
        last = untimed & disordered[group]
        keys = [np.where(last, 0, ticks), last]
    if timeline.groups > 1:
        keys.append(group)
    order = np.lexsort(keys)
    timeline.order = order if timeline.order is None else timeline.order[order]
    timeline.untimed = None if untimed is None else untimed[order]
    timeline.ticks = _filled(ticks[order], timeline.untimed, offsets)


def _refuse_restart(timeline: Timeline, ticks: NDArray[Any], group: Ints) -> None:
    """Refuse runs that cover the same times, since sorting would mix them into one."""
    rows = np.arange(len(ticks)) if timeline.untimed is None else np.flatnonzero(~timeline.untimed)
    found = first_restart(ticks[rows], group[rows])
    if found is None:
        return
    pair = rows[found - 1 : found + 1]
    before, after = timeline.labels(pair)
    local = isinstance(timeline.times, pd.DatetimeIndex) and timeline.times.tz is None
    zone = (
        "If these are local times across a change of the clocks, give their zone, as with "
        "tz_localize('Europe/Paris', ambiguous='infer'). "
    )
    raise RestartError(
        f"The time starts again at row {timeline.original(pair)[1]}, where {shown(after)} follows "
        f"{shown(before)}, so several runs of rows cover the same times. If they are separate "
        "recordings, pass the columns of a DataFrame that tell them apart as `by`. "
        f"{zone if local else ''}If they do belong together, sort the rows by time first."
    )
