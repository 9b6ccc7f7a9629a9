"""`DataArray.fdpv`."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from .. import rowwise
from ..bounds import require_table
from ..chunks import Data
from ..options import Options, Size, count, derivative_options, plsc_options, segment_options
from ..request import Request
from ..table import LABELS, settings_record
from .grid import Grid
from .padded import bounds_of, dtypes_of, lazy_room, padded_segments, units_of
from .series import SeriesAccessor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


@xr.register_dataarray_accessor("fdpv")  # type: ignore[no-untyped-call]
class DataArrayAccessor:
    """Change points along one dimension of a DataArray. A dask-backed one stays lazy."""

    def __init__(self, array: xr.DataArray) -> None:
        self._array = array

    def segment(
        self,
        dim: Hashable | None = None,
        *,
        max_segments: int | None = None,
        progress: bool = False,
        **options: Any,
    ) -> xr.Dataset:
        """Segment the series of each cell.

        Parameters
        ----------
        dim : hashable, optional
            The dimension to segment along. By default the only one, or else "time".
        max_segments : int, optional
            The length of the `segment` dimension; a cell with more is an error. By default, what
            is needed, or for a lazy array 32 or a hundredth of its samples if that is more.
        progress : bool, default False
            Show a progress bar for work in memory.
        **options
            Those of ``Series.fdpv.segment``.

        Returns
        -------
        Dataset
            The table's columns over the other dimensions and `segment`, padded with NaN, NaT or
            -1, and `n_segments`.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> ds = sst.fdpv.segment(dim="time")
        >>> ds.n_segments.values.tolist(), ds["mean"].attrs
        ([1, 2], {'units': 'K'})
        """
        checked = segment_options(**options)
        return _dataset(Grid(self._array, dim, progress), checked, max_segments)

    def plsc(
        self,
        dim: Hashable | None = None,
        *,
        max_segments: int | None = None,
        progress: bool = False,
        **options: Any,
    ) -> xr.Dataset:
        """Segment the series of each cell by exact penalised least squares.

        Parameters
        ----------
        dim, max_segments, progress
            As for `segment`.
        **options
            Those of ``Series.fdpv.plsc``.

        Returns
        -------
        Dataset
            The same variables as `segment`.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> sst.fdpv.plsc().start_pos.values.tolist()
        [[0, -1], [0, 80]]
        """
        checked = plsc_options(**options)
        return _dataset(Grid(self._array, dim, progress), checked, max_segments)

    def derivative(self, A: Size, dim: Hashable | None = None, **options: Any) -> xr.DataArray:
        """The filtered derivative of each cell's series.

        Parameters
        ----------
        A : int or duration
            The window.
        dim : hashable, optional
            As for `segment`.
        **options
            Those of ``Series.fdpv.derivative``.

        Returns
        -------
        DataArray
            Of the same shape: 0 where a window does not fit, NaN at missing samples.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> int(sst.fdpv.derivative(12).isel(cell=1).argmax("time"))
        80
        """
        checked, grid = derivative_options(A, **options), Grid(self._array, dim)
        _check(grid, checked)
        result = grid.per_sample(partial(rowwise.derivative, options=checked), float)
        return result.assign_attrs(_unit_attrs(grid, checked, "derivative"))

    def outliers(self, dim: Hashable | None = None) -> xr.DataArray:
        """The gross outliers of each cell's series.

        Parameters
        ----------
        dim : hashable, optional
            As for `segment`.

        Returns
        -------
        DataArray
            Boolean, of the same shape.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> bool(sst.fdpv.outliers().any())
        False
        """
        return Grid(self._array, dim).per_sample(rowwise.outliers, bool)

    def fitted(self, table: xr.Dataset, dim: Hashable | None = None) -> xr.DataArray:
        """The fit at each sample.

        Parameters
        ----------
        table : Dataset
            A result of `segment` or `plsc`. That of one series serves every cell.
        dim : hashable, optional
            As it was for that result.

        Returns
        -------
        DataArray
            Of the same shape.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> np.unique(sst.fdpv.fitted(sst.fdpv.segment())).tolist()
        [300.0, 302.0]
        """
        grid = Grid(self._array, dim)
        result = grid.per_sample(_fitted, float, *_positions(grid, table))
        return result.assign_attrs(_unit_attrs(grid, Options(), "mean"))

    def labels(self, table: xr.Dataset, dim: Hashable | None = None) -> xr.DataArray:
        """The segment of each sample.

        Parameters
        ----------
        table, dim
            As for `fitted`.

        Returns
        -------
        DataArray
            Integers of the same shape, named "segment": -1 where there is no time or no segment.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> sst.fdpv.labels(sst.fdpv.segment()).sum("time").values.tolist()
        [0, 40]
        """
        grid = Grid(self._array, dim)
        return grid.per_sample(_labels, np.int64, *_positions(grid, table)).rename("segment")

    def plot(
        self,
        table: xr.Dataset | None = None,
        *,
        ax: "Axes | None" = None,
        derivative: bool | Size = False,
    ) -> "Axes":
        """Draw a one-dimensional array with its segments.

        Parameters
        ----------
        table : Dataset, optional
            The segments of this one series. By default, those of ``segment()``.
        ax, derivative
            As for ``Series.fdpv.plot``.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> sst.isel(cell=1).fdpv.plot().get_ylabel()
        'sst [K]'
        """
        array, rows = self._array, None
        if array.ndim != 1:
            raise ValueError(
                f"plot() draws one series, but the array has the dimensions {array.dims}. "
                "Select a cell with .sel() or .isel()."
            )
        if table is not None:
            _positions(Grid(array, None), table)
            columns = {
                name: v.values for name, v in table.compute().items() if v.dims == ("segment",)
            }
            rows = pd.DataFrame(columns).query("start_pos >= 0")
        unit = array.attrs.get("units")
        name = (
            f"{'' if array.name is None else array.name} [{unit}]".strip() if unit else array.name
        )
        series = pd.Series(array.values, array.get_index(array.dims[0]), name=name)
        return SeriesAccessor(series).plot(rows, ax=ax, derivative=derivative)


def _fitted(data: Data, *positions: NDArray[Any]) -> NDArray[Any]:
    return rowwise.fitted(data, bounds_of(data, *positions))


def _labels(data: Data, *positions: NDArray[Any]) -> NDArray[Any]:
    return rowwise.labels(data, bounds_of(data, *positions))


def _positions(grid: Grid, table: xr.Dataset) -> list[xr.DataArray]:
    """The variables of a result that say where its segments lie, ready to go with the array."""
    require_table(table, xr.Dataset)
    start = table["start_pos"]
    if "segment" not in start.dims or not set(start.dims) <= {"segment", *grid.cells.coordinates}:
        raise ValueError(
            f"table has the dimensions {start.dims}, which do not fit the array's "
            f"{grid.array.dims} along {grid.dim!r}. Select the same cells in both."
        )
    parts = [start, table["stop_pos"]]
    if "slope" in table:
        parts.append(table["jump"] if "jump" in table else xr.ones_like(start))
    try:
        parts = list(xr.align(grid.array, *parts, join="exact", copy=False)[1:])
    except ValueError as error:
        raise ValueError(f"table is about other cells than the array: {error}") from error
    if not grid.cells.lazy:
        return [part.compute() for part in parts]
    sizes = {name: grid.array.variable.chunksizes.get(name, -1) for name in start.dims}
    return [part.chunk(sizes) for part in parts]


def _check(grid: Grid, options: Options) -> None:
    """Raise now what a lazy result would raise only when computed."""
    Request(Data(np.empty((0, 0)), grid.cells.timeline), options)


def _unit_attrs(grid: Grid, options: Options, name: str) -> dict[str, str]:
    along = grid.array[grid.dim].attrs.get("units")
    unit = "s" if grid.array.dtype.kind == "m" else grid.array.attrs.get("units")
    units = units_of(unit, along, grid.cells.timeline, options)
    if along and not grid.cells.timeline.unit:
        units |= dict.fromkeys(LABELS, along)
    return {"units": units[name]} if name in units else {}


def _dataset(grid: Grid, options: Options, max_segments: int | None) -> xr.Dataset:
    timeline = grid.cells.timeline
    room = None if max_segments is None else count("max_segments", max_segments, 1)
    if room is None and grid.cells.lazy:
        room = lazy_room(len(timeline.index), options)
    _check(grid, options)
    dtypes = dtypes_of(timeline, options)
    kept = {name: c for name, c in grid.array.coords.items() if grid.dim not in c.dims}
    for name in {*kept, *grid.array.dims} & {"segment", *dtypes}:
        raise ValueError(f"The array's {name!r} is also a name in the result. Rename it first.")

    arrays = grid.apply(
        partial(padded_segments, options, room),
        dtypes=list(dtypes.values()),
        dims=[[] if name == "n_segments" else ["segment"] for name in dtypes],
        sizes={"segment": room} if room else None,
    )
    variables = {
        name: (array.dims, array.data, _unit_attrs(grid, options, name))
        for name, array in zip(dtypes, arrays, strict=True)
    }
    # netCDF has no None and no booleans, and hands back a list of one as a scalar.
    record = settings_record(options, timeline).items()
    attrs = {
        name: value if isinstance(value, str | float) else str(value)
        for name, value in record
        if value is not None
    }
    result = xr.Dataset(
        variables,
        grid.array.coords.to_dataset().drop_dims([grid.dim], errors="ignore").coords,
        attrs,
    )
    if timeline.unit:  # older xarray would write a lazy one as if it were in nanoseconds
        result["duration"].encoding = {"units": UNIT_NAMES[timeline.unit], "dtype": "int64"}
    return result.assign_coords(segment=np.arange(result.sizes["segment"]))
