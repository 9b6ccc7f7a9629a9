"""A DataArray as many series, one per cell, whether it is in memory or lazy."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..chunks import Data
from ..timeline import Timeline, timeline_of
from ..values import is_plain, shown, to_numbers


@dataclass
class Cells:
    """What a block of the array needs to know about the whole. It travels to dask's workers."""

    timeline: Timeline
    coordinates: "dict[Hashable, pd.Index[Any]]"  # of the other dimensions
    lazy: bool
    progress: bool

    def name(self, cell: int) -> str:
        at = np.unravel_index(cell, [len(labels) for labels in self.coordinates.values()])
        places = zip(self.coordinates.items(), at, strict=True)
        return "cell " + ", ".join(f"{dim}={shown(labels[i])}" for (dim, labels), i in places)

    def data(self, block: NDArray[Any], cells: NDArray[Any]) -> Data:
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
        return Data(values, self.timeline, None if lone else name, self.progress, not self.lazy)


class Grid:
    def __init__(self, array: xr.DataArray, dim: Hashable | None, progress: bool = False) -> None:
        self.dim = dim if dim is not None else array.dims[0] if array.ndim == 1 else "time"
        if not isinstance(self.dim, Hashable) or self.dim not in array.dims:
            raise ValueError(
                f"dim={self.dim!r} is not a dimension. Name the one to segment along: {array.dims}."
            )
        others = {name: array.get_index(name) for name in array.dims if name != self.dim}
        if not array.size:  # dask cannot cut nothing into blocks
            array = array.compute()
        lazy = array.chunks is not None
        self.cells = Cells(
            timeline_of(array.get_index(self.dim)), others, lazy, progress and not lazy
        )
        shape = [len(labels) for labels in others.values()]
        self._numbers = xr.Variable(
            tuple(others), np.arange(np.prod(shape, dtype=int)).reshape(shape)
        )
        if lazy and len(array.variable.chunksizes[self.dim]) > 1:
            array = array.chunk(dict.fromkeys(others, "auto") | {self.dim: -1})
        if lazy and others:
            self._numbers = self._numbers.chunk(
                {name: array.variable.chunksizes[name] for name in others}
            )
        self.array = array

    def apply(
        self,
        function: Callable[..., Any],
        *tables: xr.DataArray,
        dtypes: list[Any],
        dims: list[list[Hashable]],
        sizes: dict[Hashable, int] | None = None,
    ) -> Any:
        """Call `function(data, *tables)` on each block, with a row per cell in and out.

        The results are Variables, with no coordinates.
        """
        return xr.apply_ufunc(
            partial(_on_block, function, self.cells),
            self.array.variable,
            self._numbers,
            *(table.variable for table in tables),
            input_core_dims=[[self.dim], [], *[["segment"]] * len(tables)],
            output_core_dims=dims,
            dask="parallelized",
            output_dtypes=dtypes,
            dask_gufunc_kwargs={"output_sizes": sizes or {}},
            keep_attrs=False,
        )

    def per_sample(
        self, function: Callable[..., Any], dtype: type, *tables: xr.DataArray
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
    *tables: NDArray[Any],
) -> Any:
    shape = block.shape[:-1]
    rows = [
        np.broadcast_to(t, (*shape, t.shape[-1])).reshape(numbers.size, t.shape[-1]) for t in tables
    ]
    results = function(cells.data(block, numbers), *rows)
    if isinstance(results, tuple):
        return tuple(result.reshape(shape + result.shape[1:]) for result in results)
    return results.reshape(block.shape)
