"""Where each row lies in a cycle."""

from typing import NamedTuple

import numpy as np

from ..batch import ragged
from ..kernels.jit import Floats, Ints
from .durations import DAY, Duration
from .timeline import Timeline


class Phases(NamedTuple):
    steps: Ints  # of each row, from the start of its group: its phase is this modulo `bins`
    bins: Ints  # steps in a cycle of each group, about one per sample


def phases_of(timeline: Timeline, period: int | Duration, time_unit: Duration | None) -> Phases:
    """Refuses a period that fits less than twice, or that is too short to be sampled."""
    sizes = ragged.lengths_of(timeline.offsets)
    given = f"period={period.text if isinstance(period, Duration) else period!r}"
    if not sizes.all():
        return Phases(np.zeros(0, np.int64), np.full(len(sizes), 2))
    if isinstance(period, int):
        steps, bins = _row_steps(timeline), np.full(len(sizes), period)
    else:
        ticks = timeline.in_ticks("period", period, time_unit)
        if period.months and hasattr(timeline.times, "month"):
            cycles, bins = _calendar_cycles(timeline, period, ticks)
        else:
            shifts = timeline.clock_shifts if period.days and not period.elapsed else None
            cycles = (timeline.clock if shifts is None else timeline.clock + shifts) / ticks
            bins = np.round(ticks / timeline.spacings)
        cycles -= ragged.spread(cycles[timeline.offsets[:-1]], sizes)
        steps = np.round(cycles * ragged.spread(bins, sizes)).astype(np.int64)
    if (bins < 2).any():
        raise ValueError(f"{given} is shorter than two samples, so no cycle can be seen.")
    spans = (steps[timeline.offsets[1:] - 1] + 1) / bins
    if spans.min() < 2:
        which = "the series" if len(sizes) == 1 else "the shortest group"
        raise ValueError(
            f"{given} is too long: {which} spans {spans.min():.3g} periods, and a cycle can be "
            "told from a change only if it spans two or more."
        )
    return Phases(steps, bins.astype(np.int64))


def _row_steps(timeline: Timeline) -> Ints:
    """The position of each row, counting those that a regular abscissa shows to be absent."""
    sizes = ragged.lengths_of(timeline.offsets)
    if timeline.ticks is None:
        return ragged.ranks(sizes)
    gaps = np.diff(timeline.clock, prepend=0) / ragged.spread(timeline.spacings, sizes)
    steps = np.maximum(np.round(gaps), 1).astype(np.int64).cumsum()
    from_start: Ints = steps - ragged.spread(steps[timeline.offsets[:-1]], sizes)
    return from_start


def _calendar_cycles(timeline: Timeline, period: Duration, ticks: float) -> tuple[Floats, Floats]:
    """Cycles of whole months, in which each day of the month keeps its phase."""
    times, sizes = timeline.times, ragged.lengths_of(timeline.offsets)
    order = timeline.original(np.arange(len(times)))
    year, month, day, hour, minute = (
        np.nan_to_num(np.asarray(getattr(times, name), float))[order]
        for name in ("year", "month", "day", "hour", "minute")
    )
    days = timeline.spacings / ticks * period.seconds(timeline.calendar) / DAY
    monthly = days > 27
    within = (day - 1 + (hour + minute / 60) / 24) / 31 * ragged.spread(~monthly, sizes)
    months = 12 * year + month + within
    if timeline.untimed is not None:  # such a row is skipped, but may open or close its group
        timed = np.flatnonzero(~timeline.untimed)
        months = np.interp(np.arange(len(months)), timed, months[timed])
    months_apart = np.maximum(np.round(days / 30.4), 1)
    bins = np.where(monthly, period.months / months_apart, period.months * 31 / days)
    return months / period.months, np.round(bins).astype(float)
