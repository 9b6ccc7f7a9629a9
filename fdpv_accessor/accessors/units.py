"""The attributes and encodings that the CF conventions ask of a result's variables."""

from typing import Any

import numpy as np
import xarray as xr

from ..inputs.durations import Duration
from ..inputs.options import Options
from ..inputs.timeline import Timeline
from ..models.base import DATA, Model, Unit
from ..results.table import LABELS
from .grid import Grid

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def attributes(grid: Grid, model: Model) -> dict[str, dict[str, str]]:
    units = dict.fromkeys(LABELS, Unit(per="label")) | dict.fromkeys(("mean", "std"), DATA)
    units |= model.columns | dict.fromkeys(("change", "change_se"), model.change_unit)
    return {name: unit_of(unit, grid, model.options) for name, unit in units.items()}


def unit_of(unit: Unit, grid: Grid, options: Options) -> dict[str, str]:
    """`units` as UDUNITS reads them, and the `calendar` of times that are not decoded."""
    timeline, along = grid.cells.timeline, grid.array[grid.dim].attrs
    if unit.per == "label":
        return (
            {}
            if timeline.unit
            else {name: along[name] for name in ("units", "calendar") if name in along}
        )
    timed = bool(timeline.unit or options.time_unit)
    step = str(along.get("units", "")).split(" since ")[0]
    own = {
        "dB": "dB",
        "time": "s" if timed else step,
        "frequency": "Hz" if timed else "",
        "covariate": "",
    }
    data = "s" if grid.array.dtype.kind == "m" else grid.array.attrs.get("units")
    if unit.per in own:
        text = own[unit.per]
    elif not data or not unit.data:
        text = ""
    elif unit.per == "slope":
        per = _slope_time(step, timeline, options)
        text = f"{data}/{per if per.isalpha() else f'({per})'}" if per else data
    else:
        text = data if unit.data == 1 else f"({data})^{unit.data}"
    return {"units": text} if text else {}


def _slope_time(step: str, timeline: Timeline, options: Options) -> str:
    """What slopes are per."""
    per = options.slope_per
    if isinstance(per, Duration):
        return per.udunits(timeline.calendar)
    if timeline.unit or (options.time_unit and per is None):
        return "s"
    step = options.time_unit.udunits() if options.time_unit else step
    return f"{per:g} {step}".strip() if per else step


def time_encoding(name: str, variable: xr.Variable, timeline: Timeline) -> dict[str, Any]:
    """Whole ticks, and a `_FillValue` for the padding, without which other readers fail."""
    if variable.dtype.kind not in "mM":
        return {}
    unit = UNIT_NAMES[np.datetime_data(variable.dtype)[0]]
    if variable.dtype.kind == "M":
        # cftime reads nothing finer than microseconds.
        whole = unit != "nanoseconds" or (
            name in LABELS and timeline.ticks is not None and not (timeline.ticks % 1000).any()
        )
        unit = f"{'microseconds' if whole and unit == 'nanoseconds' else unit} since 1970-01-01"
        # Readers that use cftime skip NaN, but fail on a missing integer.
        if not unit.startswith("nano"):
            return {"units": unit, "dtype": "float64", "_FillValue": np.nan}
    return {"units": unit, "dtype": "int64", "_FillValue": np.iinfo(np.int64).min}
