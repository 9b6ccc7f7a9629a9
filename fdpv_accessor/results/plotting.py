"""Drawing series with their segments."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..batch.chunks import Data
from ..classic.published import profile
from ..inputs.options import CandidateOptions, Options, Size, checked, count
from ..inputs.timeline import Timeline
from ..kernels.jit import Floats, Ints
from ..models import MODELS
from ..models.base import Canvas
from . import rowwise
from .bounds import Bounds, distances

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
    from matplotlib.ticker import MaxNLocator
    from mpl_toolkits.axes_grid1 import make_axes_locatable
except ImportError as error:
    raise ImportError("plot() needs matplotlib: pip install matplotlib") from error

# A long line keeps its lowest and highest point in each of this many stretches, which is more
# than a screen has columns: every spike stays visible. Boundaries are thinned to as many.
STRETCHES = 4000
MOST_PANELS = 100
# A figure is at most this large, in inches: a notebook's width, and a page's height.
WIDTH, HEIGHT = 10.0, 10.0
DATA, FIT, BOUNDARY, OUTLIER = "0.55", "#d55e00", "#0072b2", "black"
STATES = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#999999", "#5d3a9b", "#d55e00")
MOST_LEGEND_COLUMNS = 7
# Intervals may overlap, so they take only this share of the height, and hide no data.
INTERVAL_HEIGHT = 0.04


def panels(number: int, col_wrap: int | None = None, stack: int = 1) -> NDArray[Any]:
    """Axes in reading order. Each `stack` of them lies one above the other, on one time axis."""
    if not 0 < number <= MOST_PANELS:
        raise ValueError(
            f"plot() would draw {number} panels; it draws 1 to {MOST_PANELS}. Select some "
            "columns or groups first."
        )
    stacks = number // stack
    usual = 1 if number <= 5 else math.ceil(math.sqrt(number / 2.5))
    columns = min(usual if col_wrap is None else count("col_wrap", col_wrap, 1), stacks)
    rows = math.ceil(stacks / columns) * stack
    height = 3.8 if number == 1 else max(min(0.4 + 2.0 * rows, HEIGHT), 0.8 * rows)
    figure, grid = plt.subplots(
        rows, columns, figsize=(WIDTH, height), squeeze=False, layout="constrained"
    )
    axes = grid.reshape(-1, stack, columns).transpose(0, 2, 1).reshape(-1, stack)
    for ax in axes[stacks:].flat:
        figure.delaxes(ax)
    for own in axes[:stacks]:
        for ax in own[1:]:
            ax.sharex(own[0])
    return axes[:stacks].reshape(-1)


def finish_panels(axes: NDArray[Any], stack: int) -> None:
    """One legend for the figure, and each label once."""
    figure, columns = axes[0].figure, axes[0].get_gridspec().ncols
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside upper center",
        ncols=len(entries),
        fontsize="small",
        frameon=False,
    )
    one_variable = len({ax.get_ylabel() for ax in axes}) == 1
    for k, ax in enumerate(axes):
        lowest = k % stack == stack - 1
        if not lowest:
            ax.tick_params(labelbottom=False)
            ax.xaxis.offsetText.set_visible(False)
        if not lowest or k // stack < len(axes) // stack - columns:
            ax.xaxis.label.set_visible(False)
        if one_variable and k // stack % columns:
            ax.yaxis.label.set_visible(False)
        if columns > 2:
            ax.tick_params(labelsize="x-small", length=2, pad=1)
            ax.xaxis.offsetText.set_visible(False)
            ax.yaxis.set_major_locator(MaxNLocator(3))


def plot_series(
    data: Data,
    options: Options,
    bounds: Bounds,
    table: pd.DataFrame,
    name: Hashable,
    ax: Axes | None,
    derivative: bool | Size = False,
    legend: bool = True,
) -> Axes:
    model = MODELS[options.model]
    if derivative is not False and model.estimate is None:
        raise ValueError(
            "derivative= draws that of a mean, a slope or a variance, not of "
            f"model={options.model!r}."
        )
    own_figure = ax is None or not legend
    ax = panels(1)[0] if ax is None else ax
    timeline, was_empty = data.timeline, not ax.has_data()
    arranged = slice(None) if timeline.order is None else timeline.order
    y, fit = (
        data.values[0, arranged].astype(float),
        rowwise.fitted(data, options, bounds)[0, arranged],
    )
    y[~np.isfinite(y) | np.isnan(fit)] = np.nan
    x, table = _abscissa(timeline, ax), table.sort_values("start_pos")
    spikes = rowwise.outliers(data, options, bounds)[0, arranged]
    limits = _limits(np.where(spikes, np.nan, y), y)

    # A line to each of many outliers would hide the rest.
    shown = _extremes(np.where(spikes, np.nan, y) if spikes.sum() > 20 else y)
    # Many readings at one workload are a cloud, not a path.
    repeats = timeline.kind == "numbers" and (np.diff(x) == 0).sum() > len(x) / 5
    style: dict[str, Any] = (
        {"linestyle": "none", "marker": ".", "markersize": 2} if repeats else {"linewidth": 0.6}
    )
    ax.plot(x[shown], y[shown].clip(-1e300, 1e300), color=DATA, label="data", **style)
    valid = np.flatnonzero(~np.isnan(y))
    edges = np.searchsorted(valid, bounds.cuts)
    filled = np.diff(edges) > 0
    first, last = valid[edges[:-1][filled]], valid[edges[1:][filled] - 1]
    knots = bounds.knots[filled]
    starts = (
        np.interp(timeline.clock[first] + np.nan_to_num(knots), timeline.clock, x) if len(x) else x
    )
    _draw_fit(ax, options, x, fit, valid, first, last, np.where(np.isnan(knots), np.nan, starts))
    canvas = Canvas(ax, x, y, fit, first, last, table[filled] if len(table) else table, FIT)
    if len(first):
        model.draw(canvas)
    if bounds.state is not None and len(first):
        _draw_states(canvas, bounds.state[filled])
    if len(first) > 1:
        _draw_boundaries(ax, timeline, table[filled], x, starts, first)

    # Users' names are text, not formulas.
    ax.set_ylabel("" if name is None else str(name), parse_math=False)
    if was_empty:
        ax.margins(x=0.01)
        if limits[0] < limits[1]:
            ax.set_ylim(limits)
    if len(marked := np.flatnonzero(spikes)):
        style = {"color": OUTLIER, "markersize": 3, "markeredgewidth": 0.6, "label": "outliers"}
        (marks,) = ax.plot(
            x[marked], y[marked].clip(*limits), "x", clip_on=False, in_layout=False, **style
        )
    if legend:
        _draw_legend(ax, 1 - model.strip)
    if len(marked):
        marks.set_ydata(y[marked].clip(*ax.get_ylim()))
    if model.strip:
        _make_room_below(ax, model.strip)
    if derivative is not False and len(valid) >= 4:
        # The constrained layout cannot place a divided axes.
        if own_figure:
            plt.setp(ax.figure, layout_engine="tight")
        below = make_axes_locatable(ax).append_axes("bottom", "45%", pad=0.15, sharex=ax)
        _draw_derivative(below, data, options, table, x, derivative, len(valid))
        below.set_xlabel(ax.get_xlabel(), parse_math=False)
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
    return ax


def _limits(usual: Floats, every: Floats) -> tuple[float, float]:
    """The range of the data. Outliers count only if they lie near the rest."""
    if np.isnan(usual).all():
        return 0.0, 0.0
    low, high = np.nanmin(usual), np.nanmax(usual)
    room = (high - low) / 4 or abs(high) / 10 or 1.0
    near = every[(every >= low - room) & (every <= high + room)]
    margin = (near.max() - near.min()) / 20 or room
    return float(near.min() - margin), float(near.max() + margin)


def _make_room_below(ax: Axes, share: float) -> None:
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in MaxNLocator(4).tick_values(low, high) if low <= tick <= high])
    ax.set_ylim(high - (high - low) / (1 - share), high)


def _draw_legend(ax: Axes, room: float) -> None:
    """Inside the axes and above the data, where it meets no title at any size."""
    entries, box = len(ax.get_legend_handles_labels()[1]), ax.get_window_extent()
    width, height = box.width / ax.figure.dpi, room * box.height / ax.figure.dpi
    columns = max(min(int(width / 0.95), entries, MOST_LEGEND_COLUMNS), 1)
    ax.legend(
        loc="upper center",
        ncols=columns,
        fontsize="x-small",
        framealpha=0.9,
        edgecolor="none",
        borderaxespad=0.2,
        columnspacing=1,
        handlelength=1.5,
    )
    share = min((0.08 + 0.15 * math.ceil(entries / columns)) / height, 0.4)
    low, high = ax.get_ylim()
    ax.set_ylim(low, low + (high - low) / (1 - share))


def _abscissa(timeline: Timeline, ax: Axes) -> Floats:
    """Each arranged row's place on the axis, which is set up to read as the index does."""
    index, ticks, times, note = timeline.index, timeline.ticks, timeline.times, ""
    x, order = np.arange(len(index), dtype=float), timeline.original(np.arange(len(index)))
    if not len(index) or timeline.kind in ("positions", "text"):
        note = "position"
    elif ticks is None:
        x = x * timeline.step + index[0]
    elif timeline.kind == "numbers":
        x = ticks.astype(float)
    elif (
        frequency := getattr(ax, "freq", None)
    ) is not None:  # pandas has drawn here, in units of its own
        if isinstance(times, pd.TimedeltaIndex):
            return np.asarray(
                ax.convert_xunits(pd.TimedeltaIndex(ticks.view(f"m8[{timeline.unit}]"))), float
            )
        periods = times.take(order).tz_localize(None).to_period(frequency)
        return np.where(periods.isna(), np.nan, periods.asi8)
    elif isinstance(times, pd.TimedeltaIndex):
        x, note = ticks * (timeline.tick_seconds(None) or 1.0), "seconds"
    elif hasattr(times, "calendar"):  # matplotlib knows only the usual one
        years = np.asarray(times.year + (times.dayofyear - 1) / 366, float)
        x, note = (
            np.interp(ticks, [ticks.min(), ticks.max() + 1], [years.min(), years.max() + 1e-6]),
            "year",
        )
    else:
        x = date2num(ticks.view(f"M8[{timeline.unit}]"))
        if not ax.has_data():
            most = int(np.clip(ax.get_window_extent().width / ax.figure.dpi * 1.3, 4, 10))
            locator = AutoDateLocator(times.tz, minticks=2, maxticks=most)
            ax.xaxis_date(times.tz)
            ax.xaxis.set(
                major_locator=locator, major_formatter=ConciseDateFormatter(locator, times.tz)
            )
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
    kept: list[Any] = [
        [0],
        starts + stretches.argmin(1),
        starts + stretches.argmax(1),
        range(whole - 1, len(valid)),
    ]
    return valid[np.unique(np.concatenate(kept))]


def _draw_fit(
    ax: Axes,
    options: Options,
    x: Floats,
    fit: Floats,
    valid: Ints,
    first: Ints,
    last: Ints,
    knots: Floats,
) -> None:
    """One line with a break at each boundary, but for those where it has a knot."""
    model = MODELS[options.model]
    straight = model.linear and not options.period and options.exog is None and not model.regresses
    rows = np.column_stack([first, last]).reshape(-1)
    if len(first) > STRETCHES or not straight:
        shown = valid[_extremes(fit[valid])]
        rows = shown if len(first) > STRETCHES else np.union1d(rows, shown)
    breaks = rows.searchsorted(last, "right") if len(first) <= STRETCHES else np.empty(0, np.int64)
    at = np.append(knots[1:], np.nan)[: len(breaks)]
    heights = np.full(len(breaks), np.nan)
    if straight and len(own := np.flatnonzero(~np.isnan(at))):
        lo, hi = first[own], last[own]
        heights[own] = fit[hi] + np.nan_to_num((fit[hi] - fit[lo]) / (x[hi] - x[lo] + 1e-300)) * (
            at[own] - x[hi]
        )
    elif len(own := np.flatnonzero(~np.isnan(at))):
        heights[own] = fit[first[own + 1]]
    xs = np.insert(x[rows], breaks, np.where(np.isnan(at), x[last[: len(breaks)]], at))
    ys = np.insert(fit[rows], breaks, heights)
    ax.plot(
        xs,
        ys,
        color=FIT,
        linewidth=1.6 if straight or not model.linear else 0.8,
        label="fit",
    )


def _draw_states(canvas: Canvas, states: Ints) -> None:
    """A tint behind each bout. The legend names as many states as there are colours."""
    edges = canvas.x[np.append(canvas.first, canvas.last[-1])]
    for state in np.unique(states[states >= 0]).tolist():
        own = np.flatnonzero(states == state)
        canvas.ax.broken_barh(
            np.column_stack([edges[own], np.diff(edges)[own]]),
            (0, 1),
            transform=canvas.ax.get_xaxis_transform(),
            facecolor=STATES[state % len(STATES)],
            alpha=0.25,
            zorder=0,
            label=f"state {state}" if state < len(STATES) else None,
        )


def _draw_boundaries(
    ax: Axes, timeline: Timeline, table: pd.DataFrame, x: Floats, starts: Floats, first: Ints
) -> None:
    columns = np.floor((starts - starts[0]) / (starts[-1] - starts[0] + 1e-300) * STRETCHES)
    rows = (
        np.unique(columns[1:], return_index=True)[1] + 1
        if len(starts) > STRETCHES
        else np.arange(1, len(starts))
    )
    table, starts, full_height = table.iloc[rows], starts[rows], ax.get_xaxis_transform()
    doubtful = np.zeros(len(rows), bool)
    if "significant" in table and "p_value" in table:
        doubtful = (table["p_value"].notna() & ~table["significant"].astype(bool)).to_numpy()
    for own, style, label in (
        (~doubtful, "-", "boundary"),
        (doubtful, (0, (4, 3)), "not significant"),
    ):
        if own.any():
            lines = np.repeat(starts[own], 3), np.tile([0, 1, np.nan], own.sum())
            ax.plot(
                *lines,
                transform=full_height,
                color=BOUNDARY,
                linewidth=0.8,
                linestyle=style,
                label=label,
            )

    ends = [distances(table, name, timeline) for name in ("start_lo", "start_hi")]
    if ends[0] is not None and ends[1] is not None:
        times = timeline.clock[first[rows], None] + np.column_stack(
            [ends[0], ends[0], ends[1], ends[1]]
        )
        corners = np.stack(
            [
                np.interp(times, timeline.clock, x),
                np.broadcast_to([0, INTERVAL_HEIGHT, INTERVAL_HEIGHT, 0], times.shape),
            ],
            axis=2,
        )
        bands = PolyCollection(
            list(corners),
            transform=full_height,
            facecolor=BOUNDARY,
            alpha=0.4,
            label="95% interval",
        )  # type: ignore[arg-type]
        ax.add_collection(bands, autolim=False)


def _draw_derivative(
    ax: Axes, data: Data, fit: Options, table: pd.DataFrame, x: Floats, window: bool | Size, n: int
) -> None:
    record = table.attrs
    if window is True:
        typical = (
            (table["stop_pos"] - table["start_pos"]).median() / 2 if len(table) > 1 else n / 10
        )
        window = int(np.clip((record.get("windows") or [typical])[0], 2, n // 2))
    shared = {name: record[name] for name in ("noise", "time_unit", "slope_per") if name in record}
    options = checked(
        "derivative", CandidateOptions, shared, A=window, p1=record.get("p1", 0.05), model=fit.model
    )
    rows, found = profile(
        replace(data, name=None, weights=None),
        replace(options, period=fit.period, time_unit=fit.time_unit),
    )
    shown, limit = _extremes(found.derivative), _extremes(found.threshold)
    ax.plot(
        x[rows[shown]],
        found.derivative[shown],
        color="0.2",
        linewidth=0.8,
        label="derivative",
    )
    for sign in (1, -1):
        ax.plot(
            x[rows[limit]],
            sign * found.threshold[limit],
            "--",
            color=FIT,
            linewidth=0.8,
            label="threshold",
        )
    ax.set_ylabel(f"D(k, A={window})", parse_math=False)
