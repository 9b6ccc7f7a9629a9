"""The attributes and encodings that the CF conventions ask of a result's variables."""

import re
from typing import Any

import numpy as np
import xarray as xr

from ..inputs.durations import Duration, parse_duration
from ..inputs.options import Options
from ..inputs.timeline import Timeline
from ..models.base import DATA, Model, Unit
from ..results.table import LABELS
from .grid import Grid
from .padded import COUNTS, LARGEST_EXACT_FLOAT

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# In nanoseconds. Times are counted from the midnight before the first.
LONGEST_FLOAT_SPAN = LARGEST_EXACT_FLOAT - 86_400 * 10**9
NUMPY_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
PADDING_LEAD_SECONDS = 1000 * 366 * 86_400
# The attributes of a coordinate that name other variables.
REFERENCES = frozenset({"bounds", "climatology", "formula_terms", "ancillary_variables"})
# The columns that lie on the scale of the data. All others in its unit are differences.
ON_SCALE = ("mean", "level", "intercept")
# UDUNITS' spellings of the scales of temperature.
TEMPERATURE = re.compile(
    r"[mµ]?K|℃|℉|(?i:kelvins?|celsius|fahrenheit"
    r"|(°|deg(ree)?s?)[ _]?([CFKR]|celsius|fahrenheit|kelvin|rankine))"
)


def attributes(grid: Grid, model: Model) -> dict[str, dict[str, str]]:
    units = dict.fromkeys(LABELS, Unit(per="label")) | dict.fromkeys(("mean", "std"), DATA)
    units |= model.columns | dict.fromkeys(("change", "change_se"), model.change_unit)
    return {
        name: unit_of(unit, grid, model.options, name in ON_SCALE) for name, unit in units.items()
    }


def unit_of(unit: Unit, grid: Grid, options: Options, on_scale: bool = False) -> dict[str, str]:
    """`units` as UDUNITS reads them, and the `calendar` of times that are not decoded.

    `on_scale` says that the values are levels of the data, and not differences or spreads.
    """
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
    if not text:
        return {}
    return {"units": text} | (_temperature(grid.array.attrs, on_scale) if unit.data else {})


def _temperature(attrs: dict[Any, Any], on_scale: bool) -> dict[str, str]:
    """What keeps a change of 2 degC from being converted to 275.15 K."""
    stated = str(attrs.get("units_metadata", ""))
    is_stated = stated.startswith("temperature")
    if on_scale:  # only the data know whether they are anomalies
        return {"units_metadata": stated} if is_stated else {}
    if is_stated or TEMPERATURE.fullmatch(str(attrs.get("units", "")).strip()):
        return {"units_metadata": "temperature: difference"}
    return {}


def _slope_time(step: str, timeline: Timeline, options: Options) -> str:
    """What slopes are per."""
    per = options.slope_per
    if isinstance(per, Duration):
        return per.udunits(timeline.calendar)
    if timeline.unit or (options.time_unit and per is None):
        return "s"
    step = options.time_unit.udunits() if options.time_unit else step
    return f"{per:g} {step}".strip() if per else step


def encoding_of(name: str, variable: xr.Variable, grid: Grid) -> dict[str, Any]:
    """A `_FillValue` for the padding, and a type that classic netCDF has: it lacks int64."""
    timeline = grid.cells.timeline
    if name in COUNTS:
        return {"_FillValue": -1}
    if variable.dtype.kind == "O" and isinstance(timeline.times, xr.CFTimeIndex):
        day = timeline.times.min().strftime("%Y-%m-%d")
        return {"units": f"microseconds since {day}", "dtype": "float64"}
    if variable.dtype.kind not in "mM":
        return {}
    unit = UNIT_NAMES[np.datetime_data(variable.dtype)[0]]
    ticks = np.zeros(1, np.int64)
    if timeline.unit and timeline.ticks is not None and len(timeline.ticks):
        ticks = timeline.ticks
    if unit == "nanoseconds" and not (ticks % 1000).any():
        unit = "microseconds"  # cftime reads nothing finer
    # Floats cannot count the nanoseconds since 1970, but can those of a hundred days.
    origin = ticks.min().astype(f"M8[{timeline.unit or 's'}]").astype("M8[D]")
    units = f"{unit} since {origin}" if variable.dtype.kind == "M" else unit
    span = int(ticks.max()) - int(ticks.min())
    stored = np.dtype(grid.array[grid.dim].encoding.get("dtype", np.int64))
    if unit == "nanoseconds" and span > LONGEST_FLOAT_SPAN and stored.kind != "f":
        # Such an axis needs int64 itself.
        return {"units": units, "dtype": "int64", "_FillValue": np.iinfo(np.int64).min}
    # Readers that use cftime skip NaN, but fail on a missing integer.
    return {"units": units, "dtype": "float64", "_FillValue": np.nan}


def with_early_padding(variable: xr.Variable, grid: Grid) -> xr.Variable:
    """Undecoded times of a model's calendar, padded with a time long before the axis.

    Such a calendar has no missing date, so xarray would decode NaN as the date after "since".
    """
    step, since, _ = str(variable.attrs.get("units", "")).partition(" since ")
    calendar = str(variable.attrs.get("calendar", "standard")).lower()
    index = grid.cells.timeline.index
    if not since or calendar in NUMPY_CALENDARS or variable.dtype.kind != "f" or not len(index):
        return variable
    try:
        lead = np.ceil(PADDING_LEAD_SECONDS / parse_duration("units", step).seconds(calendar))
    except ValueError:  # no reader decodes these units as dates
        return variable
    first = np.floor(float(index.min()))
    padded = variable.copy(data=variable.fillna(first - lead).data)
    padded.attrs["valid_min"] = first - lead / 2  # so that other CF readers mask it
    return padded


def kept_coordinates(grid: Grid) -> xr.Coordinates:
    """Those of the other dimensions, without the names of variables that the result lacks."""
    kept = grid.array.coords.to_dataset().drop_dims([grid.dim], errors="ignore").copy()
    for variable in kept.variables.values():
        for record in (variable.attrs, variable.encoding):
            for key in REFERENCES & record.keys():
                names = {word for word in str(record[key]).split() if not word.endswith(":")}
                if not names <= kept.variables.keys():
                    del record[key]
    return kept.coords
