"""`Monitor`: it checks a chunk, takes its labels off, and puts them back on the changes."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ..inputs.durations import Duration
from ..inputs.options import MonitorOptions, Names, checked
from ..inputs.values import shown, to_numbers
from ..kernels.jit import Floats, Ints
from ..kernels.stream import read_row
from ..kernels.stream_state import POSITION, Records
from ..results.table import as_frame
from . import saved
from .bank import CHANGE, CHANNELS, Bank, Windows
from .clock import ROWS, Clock, read_times
from .layout import Layout


class Change(NamedTuple):
    """A row of `Monitor.changes`."""

    start: Any
    start_pos: int
    detected: Any
    detected_pos: int
    delay: Any
    level: float
    change: float
    p_adjusted: float


class Monitor:
    """Report the changes in a stream while its samples arrive.

    It learns the noise from the stream, keeps only running sums, and never takes a report back. The
    changes are the same however the stream is cut into chunks. See :doc:`/monitor`.

    Parameters
    ----------
    p1 : float, default 0.05
        If nothing changes, the chance of any alarm, however long the stream, is about `p1`.
    model : {"mean", "variance", "meanvar"}, default "mean"
        Whether to watch the level, the spread about the local mean, or both.
    A : int, duration or list of them, optional
        The time scale. No window that is much shorter is tested, so faster variation counts as
        noise. An int counts samples, and a duration is converted by the median spacing of the
        latest samples. If you give a list, its shortest entry is used.
    min_change : float, optional
        The smallest ``abs(change)`` that matters to you. Smaller changes raise no alarm.
    direction : {"both", "up", "down"}, default "both"
        Report only rises or only falls. The monitor follows the others in silence.
    time_unit : str, optional
        Declare that numeric times are in this unit, such as ``"s"``, so that `A` can be a duration.

    Examples
    --------
    >>> import fdpv_accessor
    >>> monitor = fdpv_accessor.Monitor()
    >>> hr = pd.Series(np.repeat([70, 120], 300) + np.arange(600) % 3)
    >>> len(monitor.update(hr[:250]))
    0
    >>> monitor.update(hr[250:])[["start", "detected"]]
       start  detected
    0    300       303
    """

    def __init__(self, p1: float = 0.05, **options: Unpack[MonitorOptions]) -> None:
        if (model := options.get("model", "mean")) not in tuple(CHANNELS):
            known = ", ".join(map(repr, CHANNELS))
            raise ValueError(f"model={model!r} cannot be monitored. Choose from {known}.")
        own = checked("Monitor", MonitorOptions, options, p1=p1)
        self._restore((own, None, None, Bank.empty(own.p1, own.model, own.direction or "both")))

    def update(self, chunk: pd.Series | pd.DataFrame) -> pd.DataFrame:
        """Read the next rows, and return the changes that they confirm.

        A row that is earlier than the latest time read is skipped and counted in `n_late`, so a
        growing file can be read again. A chunk that is refused leaves the monitor as it was.

        Parameters
        ----------
        chunk : Series or DataFrame
            It must be of the same kind as the first chunk, and have the same kind of times.

        Returns
        -------
        DataFrame
            The new rows of `changes`, usually none.
        """
        if not isinstance(chunk, pd.Series | pd.DataFrame):
            raise TypeError(
                f"update() takes a Series or a DataFrame, not a {type(chunk).__name__}. Wrap the "
                "values in pd.Series, or push() one at a time."
            )
        layout = self._layout
        if layout is None:
            is_frame = isinstance(chunk, pd.DataFrame)
            layout = Layout.of_frame(chunk, None, None, None) if is_frame else Layout()
        return self._table(self._read(chunk, layout))

    def push(self, value: Any, time: Any = None) -> Change | None:
        """Read one sample of a Series' stream.

        Parameters
        ----------
        value : float
            A missing one is skipped, but counts as a row.
        time : Timestamp, Timedelta or number, optional
            When it was taken. Give it for every sample or for none.

        Returns
        -------
        named tuple or None
            The change that this sample confirms, with the columns of `changes` as its fields.
        """
        if time is None and self._counts_rows and isinstance(value, _PLAIN_NUMBERS):
            bank = self._bank
            if not (needs := read_row(bank.streams, bank.octaves, float(value), POSITION, bank.p1)):
                return None
            changes = bank.serve(needs, self._windows(ROWS))
        else:
            changes = self._push_checked(value, time)
        if not len(changes):
            return None
        return Change(*next(self._table(changes).itertuples(index=False)))

    @property
    def changes(self) -> pd.DataFrame:
        """All changes so far, numbered from 0. See :ref:`monitor:the table of changes`."""
        return self._table(self._bank.all_changes())

    @property
    def n_late(self) -> int:
        """The number of rows that were skipped because they came late, or came again."""
        width = self._layout.width if self._layout else 1
        return int(self._bank.streams["n_late"][::width].sum())

    def to_dict(self) -> dict[str, Any]:
        """Save the whole state, so that a job can stop and go on.

        Returns
        -------
        dict
            It is fit for JSON, and has a format version. Later releases will open it.
        """
        return saved.as_dict(self._options, self._layout, self._clock, self._bank)

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Monitor:
        """Restore a monitor. A state that is damaged raises a `ValueError`.

        Parameters
        ----------
        state : dict
            A result of `to_dict`.

        Returns
        -------
        Monitor
            It goes on exactly as the saved one would have.
        """
        monitor = cls()
        monitor._restore(saved.from_dict(state))
        return monitor

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the saved state, so it too opens in later releases."""
        return type(self).from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        bank = self._bank
        return (
            f"<Monitor model={bank.model!r} p1={bank.p1:g} streams={len(bank.streams)} "
            f"changes={bank.count} n_late={self.n_late}>"
        )

    def _restore(self, state: saved.State) -> None:
        self._options, self._layout, self._clock, self._bank = state
        # Whether `push` may go straight to the kernel.
        self._counts_rows = self._clock == ROWS and self._layout == Layout(groups={(): 0})

    def _push_checked(self, value: Any, time: Any) -> Records:
        if self._layout is not None and self._layout.variables is not None:
            raise TypeError(
                "push() reads a Series' stream, but this is a DataFrame's. Use update()."
            )
        for name, given in (("value", value), ("time", time)):
            if pd.api.types.is_list_like(given):
                raise TypeError(f"push() takes one {name}, not {given!r}. Use update() for many.")
        # With a name, an integer is a time.
        index = None if time is None else pd.Index([time], name="time")
        number = to_numbers(pd.Series([value]), lambda _: "this push()")
        return self._read(pd.Series(number, index), self._layout or Layout())

    def _read(self, chunk: pd.Series | pd.DataFrame, layout: Layout) -> Records:
        rows, min_changes = layout.split(chunk), self._min_changes(layout)
        if layout is not self._layout:
            _check_names(layout)
        if not len(chunk):  # its index and its keys may have any dtype
            self._layout = layout
            return np.zeros(0, CHANGE)
        clock, ticks = read_times(self._clock, rows.index)
        windows = self._windows(clock)
        new = [key for key in rows.keys if key not in layout.groups]
        saved.label_as_json(tuple(new))

        # Nothing has changed so far, and from here on nothing is refused.
        if new:
            self._bank.add(np.tile(min_changes, len(new)))
            layout.groups |= {key: k for k, key in enumerate(new, len(layout.groups))}
        self._restore((self._options, layout, clock, self._bank))
        values = rows.values
        if rows.order is not None:
            values, ticks = values[:, rows.order], ticks[rows.order]
        return self._bank.read(values, ticks, layout.jobs(rows), rows.order, windows)

    def _min_changes(self, layout: Layout) -> Floats:
        """That of each variable."""
        limits = self._options.min_change
        if not isinstance(limits, dict):
            return np.full(layout.width, limits or 0.0)
        if layout.variables is None:
            raise TypeError("min_change can be a dict, by column, only on a DataFrame.")
        for name in limits.keys() - set(layout.variables):
            raise ValueError(f"min_change names {shown(name)}, which is not a column to watch.")
        return np.array([limits.get(name, 0.0) for name in layout.variables])

    def _windows(self, clock: Clock) -> Windows | None:
        """What turns `A` into samples. It raises at once if the times cannot serve."""
        sizes, unit = self._options.A, self._options.time_unit
        durations = [size for size in sizes if isinstance(size, Duration)]
        if clock == ROWS and (durations or unit):
            raise ValueError(
                "A duration or a time_unit needs times, but this stream has none. An unnamed "
                "integer index only counts rows; if it holds times, name it with rename_axis."
            )
        if not sizes:
            return None
        samples = min((size for size in sizes if isinstance(size, int)), default=np.inf)
        span = min((clock.in_ticks(size, unit) for size in durations), default=np.inf)

        def windows(ticks: Ints) -> Floats:
            return np.minimum(samples, span / clock.spacings(ticks))

        return windows

    def _table(self, changes: Records) -> pd.DataFrame:
        """That of the latest changes."""
        clock, total = self._clock or ROWS, self._bank.count
        start, detected = changes["start_tick"], changes["detected_tick"]
        timed = {
            "start": clock.labels(start),
            "detected": clock.labels(detected),
            "delay": clock.between(start, detected),
        }
        columns = (self._layout or Layout()).names(changes["stream"])
        for name in Change._fields:
            columns[name] = timed[name] if name in timed else changes[name].copy()
        return as_frame(columns, pd.RangeIndex(total - len(changes), total))


_PLAIN_NUMBERS = (float, int, np.float32, np.int64, np.int32)


def frame_monitor(
    frame: pd.DataFrame, columns: Names, on: Hashable | None, by: Names, monitor: Monitor
) -> Monitor:
    """A new `monitor`, once it has read the chosen columns and groups of its first chunk."""
    monitor._read(frame, Layout.of_frame(frame, columns, on, by))
    return monitor


def _check_names(layout: Layout) -> None:
    saved.label_as_json((layout.on, *layout.by, *(layout.variables or ())))
    for key in set(layout.by) & {"variable", *Change._fields}:
        raise ValueError(f"by={key!r} is also a column of the result. Rename it first.")
