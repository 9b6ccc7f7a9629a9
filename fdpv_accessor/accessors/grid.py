"""A DataArray as many series, one per cell, whether it is in memory or lazy."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..batch.chunks import Data
from ..core import check_channels
from ..inputs.covariates import Exog, independent, named
from ..inputs.timeline import Timeline, timeline_of
from ..inputs.values import is_plain, shown, to_numbers
from ..inputs.weights import checked_weights


@dataclass
class Cells:
    """What a block of the array needs to know about the whole. It travels to dask's workers."""

    timeline: Timeline
    coordinates: dict[Hashable, pd.Index]  # of the other dimensions
    lazy: bool
    progress: bool
    joint: int  # how many channels share their boundaries; 0 if none do
    covariates: tuple[str, ...]
    weighted: bool  # the weights then come after the covariates

    def name(self, cell: int) -> str:
        at = np.unravel_index(cell, [len(labels) for labels in self.coordinates.values()])
        places = zip(self.coordinates.items(), at, strict=True)
        return "cell " + ", ".join(f"{dim}={shown(labels[i])}" for (dim, labels), i in places)

    def data(
        self, block: NDArray[Any], cells: NDArray[Any], covariates: tuple[NDArray[Any], ...]
    ) -> Data:
        """The series of a block whose last axis is time; `cells` numbers them in the whole."""
        values, numbers = block.reshape(cells.size, block.shape[-1]), cells.reshape(-1)

        def name(series: int) -> str:
            return self.name(numbers[series])

        def where(position: int) -> str:
            series, row = divmod(position, block.shape[-1])
            place = f"label {shown(self.timeline.index[row])}"
            return f"{place} in {name(series)}" if self.coordinates else place

        if not is_plain(values.dtype):
            values = to_numbers(pd.Series(values.reshape(-1)), where).reshape(values.shape)
        lone = not self.coordinates
        exog = weights = None
        if self.weighted:
            *others, given = covariates
            given = (
                given
                if given.size == block.shape[-1]
                else np.broadcast_to(given[..., None, :] if self.joint else given, block.shape)
            )
            weights, covariates = (
                checked_weights(given.reshape(-1, block.shape[-1]), where),
                tuple(others),
            )
        if covariates:
            shared = all(x.size == block.shape[-1] for x in covariates)
            shape = (*[1] * (block.ndim - 1), block.shape[-1]) if shared else block.shape
            own = [np.broadcast_to(x[..., None, :] if self.joint else x, shape) for x in covariates]
            exog = Exog(
                self.covariates,
                np.array(own, float).reshape(len(own), 1 if shared else len(values), shape[-1]),
            )
        return Data(
            values,
            self.timeline,
            None if lone else name,
            self.progress,
            not self.lazy,
            exog,
            self.joint,
            weights=weights,
        )


class Grid:
    def __init__(
        self,
        array: xr.DataArray,
        dim: Hashable | None,
        progress: bool = False,
        exog: Any = None,
        joint: Hashable | None = None,
        weights: Any = None,
    ) -> None:
        rest = [name for name in array.dims if name != joint]
        self.dim = dim if dim is not None else rest[0] if len(rest) == 1 else "time"
        if not isinstance(self.dim, Hashable) or self.dim not in array.dims:
            raise ValueError(
                f"dim={self.dim!r} is not a dimension. Name the one to segment along: {array.dims}."
            )
        if joint is not None and (
            not isinstance(joint, Hashable) or joint == self.dim or joint not in array.dims
        ):
            raise ValueError(
                f"joint={joint!r} must name the dimension of the channels, one of {array.dims} "
                f"but {self.dim!r}."
            )
        self.channels = [] if joint is None else [joint]
        others = {
            name: array.get_index(name) for name in [*rest, *self.channels] if name != self.dim
        }
        covariates = {} if exog is None else _covariates(exog, array, self.dim, joint)
        if not array.size:  # dask cannot cut nothing into blocks
            array = array.compute()
        lazy, whole = array.chunks is not None, [self.dim, *self.channels]
        channels = 0 if joint is None else check_channels(array.sizes[joint])
        self.cells = Cells(
            timeline_of(array.get_index(self.dim)),
            others,
            lazy,
            progress and not lazy,
            channels,
            tuple(covariates),
            weights is not None,
        )
        shape = [len(labels) for labels in others.values()]
        self._numbers = xr.Variable(
            tuple(others), np.arange(np.prod(shape, dtype=int)).reshape(shape)
        )
        if lazy and any(len(array.variable.chunksizes[name]) > 1 for name in whole):
            array = array.chunk(dict.fromkeys(others, "auto") | dict.fromkeys(whole, -1))
        self.array = array
        if others:
            self._numbers = self.alike(self._numbers)
        self.covariates = {name: self.alike(x) for name, x in covariates.items()}
        self.weights = []
        if weights is not None:
            if not isinstance(weights, xr.DataArray):
                raise TypeError(
                    f"weights must be a DataArray here, not a {type(weights).__name__}."
                )
            (own,) = _beside("weights", {"weights": weights}, array, self.dim, joint)
            self.weights = [self.alike(own.variable)]

    def alike(self, variable: xr.Variable) -> xr.Variable:
        """In memory or in the array's chunks, as the array is."""
        if not self.cells.lazy:
            return variable.compute()
        return variable.chunk(
            {name: self.array.variable.chunksizes.get(name, -1) for name in variable.dims}
        )

    def blank(self) -> Data:
        """No series, but all that the options are checked against."""
        names = self.cells.covariates
        return Data(
            np.empty((0, 0)),
            self.cells.timeline,
            exog=Exog(names, np.empty((0, 0, 0))) if names else None,
            weights=np.empty((0, 0)) if self.weights else None,
        )

    def apply(
        self,
        function: Callable[..., Any],
        *tables: xr.Variable,
        dtypes: list[Any],
        dims: list[list[Hashable]],
        sizes: dict[Hashable, int] | None = None,
    ) -> Any:
        """Call `function(data, *tables)` on each block, with a row per cell in and out.

        The results are Variables, with no coordinates.
        """
        channels = self.channels
        return xr.apply_ufunc(
            partial(_on_block, function, self.cells),
            self.array.variable,
            self._numbers,
            *self.covariates.values(),
            *self.weights,
            *tables,
            input_core_dims=[
                [*channels, self.dim],
                channels,
                *[[self.dim]] * (len(self.covariates) + len(self.weights)),
                *[["segment"]] * len(tables),
            ],
            output_core_dims=[[*channels, *own] for own in dims],
            dask="parallelized",
            output_dtypes=dtypes,
            dask_gufunc_kwargs={"output_sizes": sizes or {}},
            keep_attrs=False,
        )

    def per_sample(
        self, function: Callable[..., Any], dtype: type, *tables: xr.Variable
    ) -> xr.DataArray:
        """A result of the array's own shape."""
        result = self.apply(function, *tables, dtypes=[dtype], dims=[[self.dim]])
        return xr.DataArray(
            result.transpose(*self.array.dims), self.array.coords, name=self.array.name
        )


def _on_block(
    function: Callable[..., Any],
    cells: Cells,
    block: NDArray[Any],
    numbers: NDArray[Any],
    *others: NDArray[Any],
) -> Any:
    shape, count = block.shape[:-1], len(cells.covariates) + cells.weighted
    covariates, tables = others[:count], others[count:]
    rows = [
        np.broadcast_to(t, (*shape, t.shape[-1])).reshape(numbers.size, t.shape[-1]) for t in tables
    ]
    results = function(cells.data(block, numbers, covariates), *rows)
    if isinstance(results, tuple):
        return tuple(result.reshape(shape + result.shape[1:]) for result in results)
    return results.reshape(block.shape)


def _covariates(
    exog: Any, array: xr.DataArray, dim: Hashable, joint: Hashable | None
) -> dict[str, xr.Variable]:
    """Each covariate by its name. Several come as a Dataset, or along a dimension of their own."""
    if not isinstance(exog, xr.DataArray | xr.Dataset):
        raise TypeError(f"exog must be a DataArray or a Dataset here, not a {type(exog).__name__}.")
    if isinstance(exog, xr.Dataset):
        labels, arrays = list(exog), list(exog.values())
    elif extra := [name for name in exog.dims if name not in array.dims]:
        labels = list(exog.get_index(extra[0]))
        arrays = [exog.isel({extra[0]: k}) for k in range(len(labels))]
    else:
        labels, arrays = ["x" if exog.name is None else exog.name], [exog]
    names = named(labels)
    arrays = _beside(
        "exog",
        {f"exog {name!r}": own for name, own in zip(names, arrays, strict=True)},
        array,
        dim,
        joint,
    )
    if all(own.chunks is None for own in arrays):
        independent(
            Exog(
                names, np.array([own.values.reshape(1, -1) for own in xr.broadcast(*arrays)], float)
            )
        )
    return {name: own.variable for name, own in zip(names, arrays, strict=True)}


def _beside(
    option: str,
    given: dict[str, xr.DataArray],
    array: xr.DataArray,
    dim: Hashable,
    joint: Hashable | None,
) -> list[xr.DataArray]:
    """The arrays of an option, which must have a number for each of the array's times."""
    for name, own in given.items():
        if dim not in own.dims or joint in own.dims or not set(own.dims) <= set(array.dims):
            raise ValueError(
                f"{name} has the dimensions {own.dims}. It needs {dim!r}, and may have "
                f"others of the array's {array.dims}, but not that of joint channels."
            )
        if not is_plain(own.dtype):
            raise TypeError(f"{name} must hold numbers, not {own.dtype}.")
    try:
        return list(xr.align(array, *given.values(), join="exact", copy=False)[1:])
    except ValueError as error:
        raise ValueError(f"{option} does not align with the data: {error}") from error
