"""Reading the boundaries out of a result, which may have been saved, edited or made elsewhere."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..batch.chunks import Data
from ..inputs.options import FitOptions, Options, checked
from ..inputs.stamps import TICK_SECONDS, read_stamps
from ..inputs.timeline import Timeline
from ..inputs.values import shown
from ..kernels.jit import Flags, Floats, Ints
from ..models import model_of

type Table = Mapping[str, Any] | pd.DataFrame


class Stated(NamedTuple):
    column: str  # the model's own, such as "level" or "intercept"
    numbers: Floats  # that column, `mean`, `std` and `n_outliers` × segments
    # Whether the same outliers must be found. Another release may have counted others.
    strict: bool = True


@dataclass
class Bounds:
    """Segments that tile all series, whose arranged rows are laid end to end."""

    cuts: Ints
    segment: Ints  # the number of each within its series; -1 covers a series that has none
    knots: Floats  # the ticks from its start to where its line meets the one before; else NaN
    # What a table that has lost its `attrs` says of each, which may betray how it was made.
    stated: Stated | None = None
    state: Ints | None = None
    # Which ones have a `tau`, in a table of responses with no `drift`. Other rules made that.
    curved: Flags | None = None


def covariates_of(table: Any) -> list[str]:
    """The names of the covariates that a table is known to have been made with."""
    names = [str(name) for name in table]
    if model_of(table).regresses:
        return [
            name.removeprefix("coef_")
            for name in names
            if name.startswith("coef_") and f"{name}_se" in names
        ]
    recorded = table.attrs.get("exog", [])
    return list(json.loads(recorded) if isinstance(recorded, str) else recorded)


def fit_options(method: str, table: Any, given: Mapping[str, Any], data: Data) -> Options:
    """The options that fit a table's segments as they were fitted: the user's, else its own."""
    record, names = table.attrs, list(table)
    own: dict[str, Any] = {"model": model_of(table).name, "noise": record.get("noise", "auto")}
    if "significant" not in names:  # one of format 1, or made by hand: it describes raw samples
        own["noise"] = "iid"
    own |= {name: record[name] for name in ("period", "time_unit") if name in record}
    if isinstance(own.get("period"), str):  # a Dataset holds its lists as text
        own["period"] = json.loads(own["period"])
    # These two bear on what is an outlier.
    own |= {
        name: int(record[name])
        for name in ("min_size", "n_changes")
        if str(record.get(name)).isdigit()
    }
    needed, offered = covariates_of(table), [] if data.exog is None else list(data.exog.names)
    if needed and (
        len(needed) != len(offered) or (len(needed) > 1 and set(needed) != set(offered))
    ):
        raise ValueError(
            f"table was made with the covariates {needed}. Pass those to {method}() as exog."
        )
    own = {name: value for name, value in own.items() if given.get(name) is None}
    if "weights" in record and data.weights is None:
        raise ValueError(f"table was made with weights. Pass the same weights to {method}().")
    return replace(checked(method, FitOptions, given, **own), creeps="drift" in names)


def distances(table: Table, name: str, timeline: Timeline) -> Floats | None:
    """The ticks from each `start` to the label in another column, or None if they cannot be read.

    They do not depend on the zone, or the type, in which a saved table was read back.
    """
    if name not in table or "start" not in table:
        return None
    ticks = []
    for column in (table[name], table["start"]):
        labels = pd.Index(column)
        if timeline.kind == "time" and labels.inferred_type == "string":
            elapsed = isinstance(timeline.times, pd.TimedeltaIndex)
            labels = (
                pd.to_timedelta(labels, errors="coerce")
                if elapsed
                else pd.to_datetime(labels, utc=True, format="mixed", errors="coerce")
            )
        stamps = read_stamps(labels)
        if stamps.ticks is None or stamps.kind != timeline.kind or stamps.missing is not None:
            return None
        ticks.append(
            (stamps.ticks, TICK_SECONDS[stamps.unit or "s"] / TICK_SECONDS[timeline.unit or "s"])
        )
    (to, to_unit), (start, start_unit) = ticks
    if to_unit > start_unit:
        to, to_unit = to * round(to_unit / start_unit), start_unit
    return np.asarray(to - start * round(start_unit / to_unit), float) * to_unit


def _knots(table: Table, timeline: Timeline) -> Floats:
    joined = np.zeros(len(table["start_pos"]), bool)
    if "jump" in table and model_of(table).fits_lines:
        joined = _numbers(table["jump"], "jump") == 0
    apart = distances(table, "knot", timeline)
    if apart is None and "knot" in table and timeline.kind in ("positions", "text"):
        apart = _numbers(table["knot"], "knot") - _numbers(table["start_pos"], "start_pos")
    return np.where(joined, 0 if apart is None else apart, np.nan)


def require_table(table: Any, kind: type = pd.DataFrame, keys: tuple[Any, ...] = ()) -> None:
    if not isinstance(table, kind):
        raise TypeError(
            f"table must be the {kind.__name__} that segment() returned, "
            f"not a {type(table).__name__}."
        )
    for name in (*keys, "start_pos", "stop_pos"):
        if name not in table:  # type: ignore[operator]
            raise ValueError(f"table has no {name!r}. Pass it as segment() returned it.")


def skips_samples(table: Table) -> bool:
    """Whether it was made with weights or covariates, which may have left a series no sample."""
    return bool({"weights", "exog"} & getattr(table, "attrs", {}).keys())


def read_bounds(data: Data, table: Table, series: Ints, may_lack: bool = False) -> Bounds:
    """The bounds in `table`, whose rows belong to `series`. Refuses them unless they tile each.

    With `may_lack`, a series needs no rows even if it has values.
    """
    timeline = data.timeline
    start, stop = (_whole_numbers(table[name], name) for name in ("start_pos", "stop_pos"))
    knots = _knots(table, timeline)
    sizes = np.tile(np.diff(timeline.offsets), len(data.values))
    origins = np.cumsum(sizes) - sizes

    # A series with no valid sample has no rows in a table, and needs none.
    absent = np.flatnonzero((np.bincount(series, minlength=len(sizes)) == 0) & (sizes > 0))
    if len(absent) and not may_lack:
        _refuse_absent(data, absent, origins, sizes)
    real = np.arange(len(series) + len(absent)) < len(series)
    series, stop = np.append(series, absent), np.append(stop, sizes[absent])
    start, knots = np.append(start, 0 * absent), np.append(knots, np.full(len(absent), np.nan))
    order = np.lexsort((start, series))
    series, start, stop = series[order], start[order], stop[order]
    knots, real = knots[order], real[order]

    opens = np.diff(series, prepend=-1) != 0
    due_start, closes = np.where(opens, 0, np.roll(stop, 1)), np.roll(opens, -1)
    wrong = (start != due_start) | (stop <= start) | (closes & (stop != sizes[series]))
    if wrong.any():
        k = int(wrong.argmax())
        raise ValueError(
            f"table does not fit the {data.describe(int(series[k]))}: its segments must tile "
            f"positions 0 to {sizes[series[k]]}, but one has start_pos={start[k]} and "
            f"stop_pos={stop[k]}. Use the whole table of a series with the same rows. For "
            "fewer segments, do not drop rows, but segment with p2, min_change or n_changes."
        )
    count = np.arange(len(series))
    segment = count - np.maximum.accumulate(np.where(opens, count, 0))
    cuts = np.append(origins[series] + start, data.values.size)
    stated = _stated(table, np.where(real, order, -1))
    state = None
    if "state" in table and pd.api.types.is_numeric_dtype(table["state"]):
        state = np.append(
            np.nan_to_num(_numbers(table["state"], "state"), nan=-1), np.full(len(absent), -1)
        )
        state = state[order].astype(np.int64)
    curved = None
    if "tau" in table and "tau_se" in table and "drift" not in table:
        curved = np.append(np.isfinite(_numbers(table["tau"], "tau")), np.zeros(len(absent), bool))
        curved = curved[order]
    segment, knots = np.where(real, segment, -1), np.where(opens, np.nan, knots)
    return Bounds(cuts, segment, knots, stated, state, curved)


def _stated(table: Table, rows: Ints) -> Stated | None:
    """For the table's `rows`, of which -1 is none. Format 1 had no background to lose."""
    if not isinstance(table, pd.DataFrame) or "model" in table.attrs or not len(table):
        return None
    model = model_of(table)
    if not model.telling:
        return None
    column = "intercept" if "intercept" in model.telling else "level"
    if model.fits_level_only:  # a level may be absent, and this leaves out the same outliers
        column = model.telling[-1]
    names = [column, "mean", "std", "n_outliers"]
    if not {"significant", *names} <= set(table):
        return None
    numbers = table[names].apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    return Stated(column, np.where(rows < 0, np.nan, numbers[rows].T))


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
    rows = timeline.original(np.arange(len(timeline.index)))
    valid = timeline.valid(data.values[:, rows])
    for x in [
        *(data.exog.values if data.exog else ()),
        *([] if data.weights is None else [data.weights]),
    ]:
        valid = valid & np.isfinite(x[:, rows])
    if (has_data := np.logical_or.reduceat(valid.reshape(-1), origins)[absent]).any():
        first = int(absent[has_data][0])
        raise ValueError(
            f"table does not fit the {data.describe(first)}: it has no segment for its "
            f"{sizes[first]} rows. Use the whole table, with the same `on` and `by`. If it was "
            "read from CSV, check that its keys are unchanged (dtype=, keep_default_na=)."
        )


def refuse_other_order(table: pd.DataFrame, timeline: Timeline) -> None:
    """Refuse a table that starts its segments at this series' labels, but at other positions."""
    if "start" not in table or not len(table):
        return
    rows = table["start_pos"].to_numpy(np.int64)
    starts, own = pd.Index(table["start"]), timeline.labels(rows)
    inner = (table["start_pos"] > 0).to_numpy()  # missing values may precede the first start
    if starts.dtype != own.dtype or not (wrong := inner & (starts != own)).any():
        return
    if starts.isin(timeline.index).all() and table["end"].isin(timeline.index).all():
        k = int(wrong.argmax())
        raise ValueError(
            f"table does not belong to these rows: it starts a segment at {shown(starts[k])}, "
            f"but the row at its start_pos is {shown(own[k])}. Use the data, and the `on`, that "
            "it was made from."
        )
