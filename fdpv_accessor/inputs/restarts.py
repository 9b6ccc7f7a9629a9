"""Telling a clock that starts again from rows that are merely out of order.

A run is a stretch of rows over which the time never turns back. Sorting mends shuffled rows, whose
runs are short, and misplaced blocks, which do not overlap. It would interleave runs that are long
and overlap, and those are separate recordings.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.jit import Ints

# Two runs may overlap by this many samples, as when a clock is set right.
LONGEST_GLITCH = 10
# Shuffled rows turn back at half of their steps, and recordings at fewer than this share.
MOST_TURNS = 0.25
# Runs that are too short to show in pairs count if this many lie on top of each other, and they
# have this many rows in all, which no shuffle lines up by chance.
STACKED_RUNS, STACKED_ROWS = 4, 32


class RestartError(ValueError):
    """The time starts again within a series."""


def first_restart(ticks: NDArray[Any], group: Ints) -> int | None:
    """The row at which the clock of a group starts again, if any does. Groups are contiguous."""
    within = group[1:] == group[:-1]
    size = int(group[-1]) + 1
    forward = np.bincount(group[1:][within & (ticks[1:] > ticks[:-1])], minlength=size)
    backward = np.bincount(group[1:][within & (ticks[1:] < ticks[:-1])], minlength=size)
    turns, steps = np.minimum(forward, backward), forward + backward
    for suspect in np.flatnonzero((turns > 0) & (turns < MOST_TURNS * steps)):
        start, stop = group.searchsorted([suspect, suspect + 1])
        # A file may list its newest rows first.
        direction = 1 if forward[suspect] > backward[suspect] else -1
        row = _restart(direction * ticks[start:stop])
        if row is not None:
            return int(start) + row
    return None


def _restart(ticks: NDArray[Any]) -> int | None:
    """The same for one series, which mostly goes forward."""
    turned = np.append(False, ticks[1:] < ticks[:-1])
    turns = np.flatnonzero(turned)  # turn k opens run k + 1
    order = np.argsort(ticks, kind="stable")
    if not _stacked(ticks, order):
        run = _first_interleaved(turned.cumsum()[order])
        if run is None:
            return None
        turns = turns[:run]
    # Measured a few rows apart, so that a stray stamp is not blamed.
    falls = ticks.take(turns - 3, mode="clip") - ticks.take(turns + 2, mode="clip")
    return int(turns[np.argmax(falls >= falls.max() / 2)])


def _stacked(ticks: NDArray[Any], order: Ints) -> bool:
    """Whether sorting puts several rows between most of those that follow each other."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    apart = np.diff(rank)[ticks[1:] > ticks[:-1]]
    return len(ticks) >= STACKED_ROWS and bool(np.median(apart) >= STACKED_RUNS)


def _first_interleaved(runs: Ints) -> int | None:
    """The first run that often takes turns with an earlier one, given that of each sorted row."""
    count = len(runs)
    later = runs[1:] > runs[:-1]
    pairs, switches = np.unique(runs[1:][later] * count + runs[:-1][later], return_counts=True)
    interleaved = pairs[switches > LONGEST_GLITCH] // count
    return int(interleaved[0]) if len(interleaved) else None
