"""Reading the boundaries out of a result, which may have been saved, edited or made elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .chunks import Data
from .kernels.jit import Floats, Ints
from .models import model_of
from .timeline import Flags


@dataclass
class Bounds:
    """Segments that tile all series, whose arranged rows are laid end to end."""

    cuts: Ints
    segment: Ints  # the number of each within its series; -1 covers a series that has none
    joined: Flags  # whether its line meets the one before
    lines: bool


def require_table(table: Any, kind: type = pd.DataFrame, keys: tuple[Any, ...] = ()) -> None:
    if not isinstance(table, kind):
        raise TypeError(
            f"table must be the {kind.__name__} that segment() returned, "
            f"not a {type(table).__name__}."
        )
    for name in (*keys, "start_pos", "stop_pos"):
        if name not in table:  # type: ignore[operator]
            raise ValueError(f"table has no {name!r}. Pass it as segment() returned it.")


def read_bounds(data: Data, table: Mapping[str, Any] | pd.DataFrame, series: Ints) -> Bounds:
    """The bounds in `table`, whose rows belong to `series`. Refuses them unless they tile each."""
    timeline, lines = data.timeline, model_of(list(table)).needs_time
    start, stop = (_whole_numbers(table[name], name) for name in ("start_pos", "stop_pos"))
    joined = np.zeros(len(start), bool)
    if lines and "jump" in table:
        joined = _numbers(table["jump"], "jump") == 0
    sizes = np.tile(np.diff(timeline.offsets), len(data.values))
    origins = np.cumsum(sizes) - sizes

    # A series with no valid sample has no rows in a table, and needs none.
    absent = np.flatnonzero((np.bincount(series, minlength=len(sizes)) == 0) & (sizes > 0))
    if len(absent):
        _refuse_absent(data, absent, origins, sizes)
    real = np.arange(len(series) + len(absent)) < len(series)
    series, stop = np.append(series, absent), np.append(stop, sizes[absent])
    start, joined = (np.append(a, np.zeros(len(absent), a.dtype)) for a in (start, joined))
    order = np.lexsort((start, series))
    series, start, stop = series[order], start[order], stop[order]
    joined, real = joined[order], real[order]

    opens = np.diff(series, prepend=-1) != 0
    due_start, closes = np.where(opens, 0, np.roll(stop, 1)), np.roll(opens, -1)
    wrong = (start != due_start) | (stop <= start) | (closes & (stop != sizes[series]))
    if wrong.any():
        k = int(wrong.argmax())
        raise ValueError(
            f"table does not fit the {data.describe(int(series[k]))}: its segments must tile "
            f"positions 0 to {sizes[series[k]]}, but one has start_pos={start[k]} and "
            f"stop_pos={stop[k]}. Use the whole table of a series with the same rows."
        )
    count = np.arange(len(series))
    segment = count - np.maximum.accumulate(np.where(opens, count, 0))
    cuts = np.append(origins[series] + start, data.values.size)
    return Bounds(cuts, np.where(real, segment, -1), joined & ~opens, lines)


def _numbers(column: Any, name: str) -> Floats:
    try:
        return pd.Series(column).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"table's {name} must hold numbers ({error}). If it was read from CSV, check decimal=."
        ) from error


def _whole_numbers(column: Any, name: str) -> Ints:
    values = _numbers(column, name)
    if (bad := ~np.isfinite(values) | (values != np.round(values))).any():
        value = np.asarray(column)[bad][0]
        raise ValueError(f"table's {name} must hold whole numbers, but it holds {value!r}.")
    return values.astype(np.int64)


def _refuse_absent(data: Data, absent: Ints, origins: Ints, sizes: Ints) -> None:
    timeline = data.timeline
    valid = timeline.valid(data.values[:, timeline.original(np.arange(len(timeline.index)))])
    if (has_data := np.logical_or.reduceat(valid.reshape(-1), origins)[absent]).any():
        first = int(absent[has_data][0])
        raise ValueError(
            f"table does not fit the {data.describe(first)}: it has no segment for its "
            f"{sizes[first]} rows. Use the whole table, with the same `on` and `by`. If it was "
            "read from CSV, check that its keys are unchanged (dtype=, keep_default_na=)."
        )
