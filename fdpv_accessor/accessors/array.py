"""`DataArray.fdpv`."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from ..batch.chunks import Data
from ..classic import published
from ..inputs.options import (
    DerivativeOptions,
    FitOptions,
    Numbering,
    Options,
    PlscOptions,
    SegmentOptions,
    Size,
    checked,
    count,
)
from ..kernels.published import VARIANCE
from ..models.base import Unit
from ..request import Request
from ..results import rowwise
from ..results.bounds import fit_options, require_table, skips_samples
from ..results.table import settings_record
from .grid import Grid
from .padded import COUNTS, POSITIONS, bounds_of, dtypes_of, lazy_room, padded_segments
from .series import SeriesAccessor
from .units import attributes, encoding_of, kept_coordinates, unit_of, with_early_padding


@xr.register_dataarray_accessor("fdpv")  # type: ignore[no-untyped-call]
class DataArrayAccessor:
    """Change points along one dimension of a DataArray. A dask-backed one stays lazy."""

    def __init__(self, array: xr.DataArray) -> None:
        self._array = array

    def segment(
        self,
        dim: Hashable | None = None,
        *,
        joint: Hashable | None = None,
        max_segments: int | None = None,
        progress: bool = False,
        **options: Unpack[SegmentOptions],
    ) -> xr.Dataset:
        """Segment the series in each cell of the array, along one dimension.

        If the array is backed by dask, the result is lazy too.

        Parameters
        ----------
        dim : hashable, optional
            The dimension to segment along. By default it is the only dimension, or ``"time"`` if
            there are several.
        joint : hashable, optional
            A dimension of up to 2000 channels, which then share one set of boundaries and p-values.
        max_segments : int, optional
            The length of the result's `segment` dimension. A cell with more segments raises an
            error. In memory, the default is as many as are needed. For a lazy array it is 32, or a
            hundredth of the length of `dim` if that is more.
        progress : bool, default False
            Show a progress bar, if the array is in memory.
        **options
            Any option of :meth:`.Series.fdpv.segment`. Here `exog` is a DataArray that has the
            dimension `dim`. Pass several covariates as a Dataset, or along a dimension of their
            own.

        Returns
        -------
        Dataset
            A variable for each column of the segment table, over the other dimensions and
            `segment`, and the count `n_segments`. Cells with fewer segments are padded; see
            :ref:`reference:the result for a DataArray`.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> ds = sst.fdpv.segment(dim="time")
        >>> ds.n_segments.values.tolist(), ds["mean"].attrs
        ([1, 2], {'units': 'K'})
        """
        own = checked("segment", SegmentOptions, options)
        return _dataset(
            Grid(
                self._array, dim, progress, own.exog, None if joint is False else joint, own.weights
            ),
            own,
            max_segments,
        )

    def plsc(
        self,
        dim: Hashable | None = None,
        *,
        max_segments: int | None = None,
        progress: bool = False,
        **options: Unpack[PlscOptions],
    ) -> xr.Dataset:
        """Segment the series in each cell by exact penalised least squares.

        Parameters
        ----------
        dim, max_segments, progress
            See :meth:`.DataArray.fdpv.segment`.
        **options
            Any option of :meth:`.Series.fdpv.plsc`.

        Returns
        -------
        Dataset
            The same variables as :meth:`.DataArray.fdpv.segment` returns.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> sst.fdpv.plsc().start_pos.values.tolist()
        [[0, -1], [0, 80]]
        """
        own = checked("plsc", PlscOptions, options)
        return _dataset(
            Grid(self._array, dim, progress, own.exog, weights=own.weights), own, max_segments
        )

    def derivative(
        self, A: Size, dim: Hashable | None = None, **options: Unpack[DerivativeOptions]
    ) -> xr.DataArray:
        """Compute the filtered derivative of the series in each cell.

        Parameters
        ----------
        A : int or duration
            The window on each side of a sample.
        dim : hashable, optional
            See :meth:`.DataArray.fdpv.segment`.
        **options
            Any option of :meth:`.Series.fdpv.derivative`.

        Returns
        -------
        DataArray
            The derivative, in the shape of the array. It is 0 near the ends, where a window does
            not fit, and NaN at missing samples.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> int(sst.fdpv.derivative(12).isel(cell=1).argmax("time"))
        80
        """
        own, grid = checked("derivative", DerivativeOptions, options, A=A), Grid(self._array, dim)
        request = published.published_request(grid.blank(), own)
        result = grid.per_sample(partial(published.derivative, options=own), float)
        unit = Unit(2) if request.model.estimate == VARIANCE else request.model.change_unit
        return result.assign_attrs(unit_of(unit, grid, own))

    def outliers(self, dim: Hashable | None = None) -> xr.DataArray:
        """Mark the rare artefacts of the series in each cell.

        The rule is that of :meth:`.Series.fdpv.outliers`.

        Parameters
        ----------
        dim : hashable, optional
            See :meth:`.DataArray.fdpv.segment`.

        Returns
        -------
        DataArray
            True at each outlier, in the shape of the array.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> bool(sst.fdpv.outliers().any())
        False
        """
        return Grid(self._array, dim).per_sample(rowwise.outliers, bool)

    def fitted(
        self, table: xr.Dataset, dim: Hashable | None = None, **options: Unpack[FitOptions]
    ) -> xr.DataArray:
        """Compute the fitted value at each sample.

        Parameters
        ----------
        table : Dataset
            A result of :meth:`.DataArray.fdpv.segment` or :meth:`.DataArray.fdpv.plsc`. If it
            describes a single series, its boundaries are used in every cell.
        dim : hashable, optional
            The dimension that was segmented.
        period, exog, weights, time_unit
            See :meth:`.Series.fdpv.fitted`.

        Returns
        -------
        DataArray
            The fitted values, in the shape of the array.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> np.unique(sst.fdpv.fitted(sst.fdpv.segment())).tolist()
        [300.0, 302.0]
        """
        grid = Grid(self._array, dim, exog=options.get("exog"), weights=options.get("weights"))
        parts = _positions(grid, table)
        own = replace(fit_options("fitted", table, options, grid.blank()), exog=None, weights=None)
        Request(grid.blank(), own)
        result = grid.per_sample(partial(_fitted, own, tuple(parts)), float, *parts.values())
        return result.assign_attrs(unit_of(Unit(1), grid, own, on_scale=True))

    def labels(
        self, table: xr.Dataset, dim: Hashable | None = None, *, of: Numbering = "segment"
    ) -> xr.DataArray:
        """Give each sample the number of its segment.

        Parameters
        ----------
        table, dim
            See :meth:`.DataArray.fdpv.fitted`.
        of
            See :meth:`.Series.fdpv.labels`.

        Returns
        -------
        DataArray
            The segment numbers, in the shape of the array and with `of` as its name. A sample
            gets -1 if its time is missing or its cell has no segment.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> sst.fdpv.labels(sst.fdpv.segment()).sum("time").values.tolist()
        [0, 40]
        """
        grid = Grid(self._array, dim)
        parts = _positions(grid, table)
        rowwise.check_numbering(of, "state" in parts)
        return grid.per_sample(
            partial(_labels, of, skips_samples(table), tuple(parts)), np.int64, *parts.values()
        ).rename(of)

    def plot(
        self,
        table: xr.Dataset | None = None,
        *,
        ax: Axes | None = None,
        derivative: bool | Size = False,
        **options: Unpack[FitOptions],
    ) -> Axes | NDArray[Any]:
        """Draw one series with its segments, or the channels of a joint result.

        To draw one cell of a grid, first select it from both the array and the result.

        Parameters
        ----------
        table : Dataset, optional
            The segments of this array. By default, the array is segmented first.
        ax, derivative, period, exog, weights, time_unit
            See :meth:`.Series.fdpv.plot`. `ax` cannot be used with joint channels.

        Returns
        -------
        matplotlib.axes.Axes or ndarray
            The axes that show the data, or an array of axes for joint channels.

        Examples
        --------
        >>> values = [[300] * 120, [300] * 80 + [302] * 40]
        >>> sst = xr.DataArray(values, dims=("cell", "time"), name="sst", attrs={"units": "K"})
        >>> sst.isel(cell=1).fdpv.plot().get_ylabel()
        'sst [K]'
        """
        array, own = self._array, options.copy()
        joint = (
            table.attrs.get("joint") if isinstance(table, xr.Dataset) and array.ndim == 2 else None
        )
        if array.ndim != 1 and (joint not in array.dims or ax is not None):
            raise ValueError(
                "plot() draws one series, or joint channels, but the array has the dimensions "
                f"{array.dims}. Select a cell with .sel() or .isel()."
            )
        grid = Grid(
            array,
            next(name for name in array.dims if name != joint),
            exog=options.get("exog"),
            weights=options.get("weights"),
        )
        index, unit = array.get_index(grid.dim), array.attrs.get("units")
        if grid.covariates:
            own["exog"] = pd.DataFrame(
                {name: x.values for name, x in grid.covariates.items()}, index
            )
        if grid.weights:
            own["weights"] = pd.Series(grid.weights[0].values, index)
        rows = None
        if table is not None:
            _positions(grid, table)
            flat = table.drop_vars("n_segments", errors="ignore").reset_coords(drop=True)
            rows = (
                flat.to_dataframe([*([joint] if joint else []), "segment"])
                .query("start_pos >= 0")
                .reset_index()
            )
            # A file's `_FillValue` has made floats of them.
            rows = rows.astype({name: np.int64 for name in COUNTS if name in rows})
            rows.attrs = {
                name: value for name, value in table.attrs.items() if name not in ("A", "windows")
            }
        if joint is not None and rows is not None:
            frame = pd.DataFrame(
                array.transpose(grid.dim, joint).values, index, array.get_index(joint)
            )
            return frame.fdpv.plot(
                rows.rename(columns={joint: "variable"}), derivative=derivative, **own
            )
        name = (
            f"{'' if array.name is None else array.name} [{unit}]".strip() if unit else array.name
        )
        return SeriesAccessor(pd.Series(array.values, index, name=name)).plot(
            rows, ax=ax, derivative=derivative, **own
        )  # type: ignore[arg-type]


def _fitted(
    options: Options, names: tuple[str, ...], data: Data, *parts: NDArray[Any]
) -> NDArray[Any]:
    return rowwise.fitted(data, options, bounds_of(data, dict(zip(names, parts, strict=True))))


def _labels(
    of: str, may_lack: bool, names: tuple[str, ...], data: Data, *parts: NDArray[Any]
) -> NDArray[Any]:
    return rowwise.labels(data, bounds_of(data, dict(zip(names, parts, strict=True)), may_lack), of)


def _positions(grid: Grid, table: xr.Dataset) -> dict[str, xr.Variable]:
    """The variables of a result that say where its segments lie, ready to go with the array."""
    require_table(table, xr.Dataset)
    start = table["start_pos"]
    if "segment" not in start.dims or not set(start.dims) <= {"segment", *grid.cells.coordinates}:
        raise ValueError(
            f"table has the dimensions {start.dims}, which do not fit the array's "
            f"{grid.array.dims} along {grid.dim!r}. Select the same cells in both."
        )
    names = [
        name
        for name in POSITIONS
        if name in table.data_vars and (name != "start" or "knot" in table)
    ]
    try:
        parts = xr.align(grid.array, *(table[name] for name in names), join="exact", copy=False)[1:]
    except ValueError as error:
        raise ValueError(f"table is about other cells than the array: {error}") from error
    return {name: grid.alike(part.variable) for name, part in zip(names, parts, strict=True)}


def _shared_times(grid: Grid, at: Any) -> Any:
    """The times in `at`, which all cells share. Refuses times that are meant for some cells."""
    if isinstance(at, pd.DataFrame):
        names = [*at.columns, *at.index.names]
    elif isinstance(at, pd.Series):
        names = list(at.index.names)
    else:
        names = list(getattr(at, "dims", ()))
    cells = {*grid.array.dims, *grid.array.coords} - {grid.dim}
    for_cells = any(name in cells for name in names)
    if isinstance(at, pd.DataFrame | xr.Dataset) and "start" in at and not for_cells:
        at = at["start"]
    if for_cells or isinstance(at, Mapping) or getattr(at, "ndim", 1) > 1:
        keys = [name for name in grid.array.dims if name != grid.dim]
        raise ValueError(
            "at must be one list of times here, since all cells of a DataArray share them. To give "
            "each cell its own, use array.to_dataframe('value').reset_index().fdpv.segment("
            f"'value', on={grid.dim!r}, by={keys}, at=times), where times is a DataFrame with the "
            f"columns {[*keys, 'start']}."
        )
    return at


def _dataset(grid: Grid, options: Options, max_segments: int | None) -> xr.Dataset:
    timeline = grid.cells.timeline
    options = replace(options, exog=None, weights=None, at=_shared_times(grid, options.at))
    room = None if max_segments is None else count("max_segments", max_segments, 1)
    request = Request(grid.blank(), options)  # raises now what a lazy result would when computed
    if room is None and grid.cells.lazy:
        room = lazy_room(request)
    dtypes = dtypes_of(timeline, request.model, bool(grid.cells.joint))
    kept = {name: c for name, c in grid.array.coords.items() if grid.dim not in c.dims}
    for name in {*kept, *grid.array.dims} & {"segment", *dtypes}:
        raise ValueError(f"The array's {name!r} is also a name in the result. Rename it first.")

    arrays = grid.apply(
        partial(padded_segments, options, room),
        dtypes=list(dtypes.values()),
        dims=[[] if name == "n_segments" else ["segment"] for name in dtypes],
        sizes={"segment": room} if room else None,
    )
    own = attributes(grid, request.model)
    order = [name for name in grid.array.dims if name != grid.dim]
    variables = {}
    for name, array in zip(dtypes, arrays, strict=True):
        variable = xr.Variable(
            array.dims, array.data, own.get(name), encoding_of(name, array, grid)
        )
        variables[name] = with_early_padding(variable, grid).transpose(*order, ...)
    # netCDF has no None and no booleans, and hands back a list of one as a scalar.
    record = settings_record(request) | {"joint": str(grid.channels[0]) if grid.channels else None}
    attrs = {
        name: json.dumps(value)
        if isinstance(value, list | dict)
        else value
        if isinstance(value, float)
        else str(value)
        for name, value in record.items()
        if value is not None
    }
    result = xr.Dataset(variables, kept_coordinates(grid), attrs)
    return result.assign_coords(segment=np.arange(result.sizes["segment"]))
