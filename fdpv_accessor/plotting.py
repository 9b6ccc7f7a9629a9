"""Drawing one series with its segments."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import rowwise
from .bounds import Bounds
from .chunks import Data
from .kernels.jit import Floats, Ints
from .models import model_of
from .options import Size, window_options
from .published import step_one
from .stamps import TICK_SECONDS, read_stamps
from .timeline import Timeline

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
    from mpl_toolkits.axes_grid1 import make_axes_locatable
except ImportError as error:
    raise ImportError("plot() needs matplotlib: pip install matplotlib") from error

# A long line keeps its lowest and highest point in each of this many stretches, which is more
# than a screen has columns: every spike stays visible.
STRETCHES = 4000
MOST_PANELS = 60
DATA, FIT, BOUNDARY, OUTLIER = "0.6", "tab:red", "tab:blue", "tab:orange"


def panels(count: int) -> NDArray[Any]:
    """A column of axes."""
    if not 0 < count <= MOST_PANELS:
        raise ValueError(
            f"plot() would draw {count} panels; it draws 1 to {MOST_PANELS}. "
            "Select some columns or groups first."
        )
    size = (11, 4 if count == 1 else 2.3 * count)
    return plt.subplots(count, figsize=size, squeeze=False, layout="tight")[1][:, 0]


def plot_series(
    data: Data,
    bounds: Bounds,
    table: pd.DataFrame,
    name: Hashable,
    ax: Axes | None,
    derivative: bool | Size,
) -> Axes:
    ax = panels(1)[0] if ax is None else ax
    timeline = data.timeline
    arranged = slice(None) if timeline.order is None else timeline.order
    y, fit = data.values[0, arranged].astype(float), rowwise.fitted(data, bounds)[0, arranged]
    y[~np.isfinite(y) | np.isnan(fit)] = np.nan
    x = _abscissa(timeline, ax)
    table = table.sort_values("start_pos")

    shown = _extremes(y)
    ax.plot(x[shown], y[shown], color=DATA, linewidth=0.7, label="data")
    timed = np.flatnonzero(~np.isnan(y))
    # The first and last valid sample of each segment.
    edges = np.searchsorted(timed, bounds.cuts)
    filled = np.diff(edges) > 0
    first, last = timed[edges[:-1][filled]], timed[edges[1:][filled] - 1]
    ends = np.column_stack([first, last, last]).reshape(-1)
    heights = np.where(np.arange(len(ends)) % 3 == 2, np.nan, fit[ends])
    ax.plot(x[ends], heights, color=FIT, linewidth=2, label="fit")
    if "noise_std" in table:
        spread = np.repeat(2 * table["noise_std"].to_numpy(float)[filled], 3)
        band = (heights - spread, heights + spread)
        ax.fill_between(x[ends], *band, color=FIT, alpha=0.2, linewidth=0, label="± 2 noise_std")
    if len(spikes := np.flatnonzero(rowwise.outliers(data)[0, arranged])):
        ax.plot(x[spikes], y[spikes], "x", color=OUTLIER, markersize=4, label="outliers")
    _draw_boundaries(ax, x[first[1:]], _intervals(timeline, table, x))

    # Users' names are text, not formulas.
    ax.set_ylabel("" if name is None else str(name), parse_math=False)
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=6,
        fontsize="small",
        frameon=False,
        borderaxespad=0,
    )
    if derivative is not False and len(timed) >= 4:
        below = make_axes_locatable(ax).append_axes("bottom", "45%", pad=0.15, sharex=ax)
        _draw_derivative(below, data, table, x, derivative, len(timed))
        below.set_xlabel(ax.get_xlabel(), parse_math=False)
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
    return ax


def _abscissa(timeline: Timeline, ax: Axes) -> Floats:
    """Each arranged row's place on the axis, which is set up to read as the index does."""
    index, ticks, note = timeline.index, timeline.ticks, ""
    x = np.arange(len(index), dtype=float)
    if not len(index) or timeline.kind in ("positions", "text"):
        note = "position"
    elif ticks is None:
        x = x * timeline.step + index[0]
    elif timeline.kind == "numbers":
        x = ticks.astype(float)
    elif index.dtype.kind == "m" or index.inferred_type in ("timedelta", "time"):
        x, note = ticks * (timeline.tick_seconds(None) or 1.0), "seconds"
    elif hasattr(index, "calendar"):  # matplotlib knows only the usual one
        x = np.asarray(index.year + (index.dayofyear - 1) / 366, float)  # type: ignore[attr-defined]
        x, note = (
            np.interp(ticks, [ticks.min(), ticks.max() + 1], [x.min(), x.max() + 1e-6]),
            "year",
        )
    else:
        zone = getattr(index, "tz", None)
        x, locator = date2num(ticks.view(f"M8[{timeline.unit}]")), AutoDateLocator(tz=zone)
        ax.xaxis_date(zone)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, zone))
    name = "" if index.name is None else str(index.name)
    ax.set_xlabel(f"{name} ({note})" if name and note else name or note, parse_math=False)
    return x


def _extremes(y: Floats) -> Ints:
    """The rows to draw: the valid ones, less those that no screen could show."""
    valid = np.flatnonzero(~np.isnan(y))
    if len(valid) <= 4 * STRETCHES:
        return valid
    width = len(valid) // STRETCHES
    whole = len(valid) // width * width
    stretches, starts = y[valid[:whole]].reshape(-1, width), np.arange(0, whole, width)
    kept = [
        [0],
        starts + stretches.argmin(1),
        starts + stretches.argmax(1),
        range(whole - 1, len(valid)),
    ]
    return valid[np.unique(np.concatenate(kept))]


def _intervals(timeline: Timeline, table: pd.DataFrame, x: Floats) -> Floats:
    """The two ends of each boundary's interval on the axis, as far as the table tells them."""
    names = ["start", "start_lo", "start_hi"]
    if (
        len(table) < 2
        or not set(names) <= set(table.columns)
        or timeline.kind not in ("time", "numbers")
    ):
        return np.empty((0, 2))
    labels = pd.Index(pd.concat([table[name].iloc[1:] for name in names]))
    if labels.inferred_type == "string" and timeline.kind == "time":  # read back from CSV
        if timeline.index.dtype.kind == "m":
            labels = pd.to_timedelta(labels, errors="coerce")
        else:
            labels = pd.to_datetime(labels, utc=True, format="mixed", errors="coerce")
    stamps = read_stamps(labels)
    if stamps.ticks is None or stamps.kind != timeline.kind or stamps.missing is not None:
        return np.empty((0, 2))
    start, lo, hi = stamps.ticks.reshape(3, -1)
    scale = (
        TICK_SECONDS[stamps.unit] / TICK_SECONDS[timeline.unit]
        if stamps.unit and timeline.unit
        else 1
    )
    # Distances from `start` do not depend on the zone in which the labels were read.
    at = timeline.clock[table["start_pos"].to_numpy(int)[1:]]
    return np.interp(
        at[:, None] + np.column_stack([lo - start, hi - start]) * scale, timeline.clock, x
    )


def _draw_boundaries(ax: Axes, starts: Floats, intervals: Floats) -> None:
    full_height = ax.get_xaxis_transform()
    if len(starts):
        lines = np.repeat(starts, 3), np.tile([0, 1, np.nan], len(starts))
        ax.plot(*lines, transform=full_height, color=BOUNDARY, linewidth=0.8, label="boundary")
    if len(intervals):
        heights = np.broadcast_to([0, 1, 1, 0], (len(intervals), 4))
        corners = np.stack([np.repeat(intervals, 2, axis=1), heights], axis=2)
        bands = PolyCollection(
            list(corners),
            transform=full_height,
            facecolor=BOUNDARY,
            alpha=0.15,
            label="95% interval",
        )
        ax.add_collection(bands, autolim=False)


def _draw_derivative(
    ax: Axes, data: Data, table: pd.DataFrame, x: Floats, window: bool | Size, n: int
) -> None:
    record, model = table.attrs, model_of(table.columns)
    if window is True:
        typical = (
            (table["stop_pos"] - table["start_pos"]).median() / 2 if len(table) > 1 else n / 10
        )
        window = int(np.clip((record.get("windows") or [typical])[0], model.least_window, n // 2))
    shared = {
        name: record[name] for name in ("p1", "noise", "time_unit", "slope_per") if name in record
    }
    options = window_options(window, model=model.name, **shared)
    found = step_one(replace(data, name=None), options)
    shown, limit = _extremes(found.derivative), _extremes(found.threshold)
    ax.plot(
        x[found.rows[shown]],
        found.derivative[shown],
        color="0.2",
        linewidth=0.8,
        label="derivative",
    )
    for sign in (1, -1):
        ax.plot(
            x[found.rows[limit]],
            sign * found.threshold[limit],
            "--",
            color=FIT,
            linewidth=0.8,
            label="threshold",
        )
    ax.set_ylabel(f"D(k, A={window})", parse_math=False)
