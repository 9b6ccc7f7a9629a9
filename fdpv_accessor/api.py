"""The typed twin of the accessors."""

from collections.abc import Hashable, Sequence
from typing import Any, Unpack, overload

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from .accessors.array import DataArrayAccessor
from .accessors.frame import DataFrameAccessor
from .accessors.series import SeriesAccessor
from .inputs.options import ModelOptions, Names, Windows


@overload
def segment(
    data: xr.DataArray,
    A: Windows = None,
    p1: float = 0.05,
    p2: float | None = None,
    *,
    dim: Hashable | None = None,
    joint: Hashable | None = None,
    max_segments: int | None = None,
    progress: bool = False,
    **options: Unpack[ModelOptions],
) -> xr.Dataset: ...
@overload
def segment(
    data: pd.DataFrame,
    A: Windows = None,
    p1: float = 0.05,
    p2: float | None = None,
    *,
    columns: Names = None,
    on: Hashable | None = None,
    by: Names = None,
    joint: bool = False,
    progress: bool = False,
    **options: Unpack[ModelOptions],
) -> pd.DataFrame: ...
@overload
def segment(  # type: ignore[overload-cannot-match]  # only so where pandas has no stubs
    data: pd.Series | NDArray[Any] | Sequence[float | None],
    A: Windows = None,
    p1: float = 0.05,
    p2: float | None = None,
    **options: Unpack[ModelOptions],
) -> pd.DataFrame: ...
def segment(
    data: Any, A: Windows = None, p1: float = 0.05, p2: float | None = None, **options: Any
) -> pd.DataFrame | xr.Dataset:
    """Segment a Series, a DataFrame, a DataArray, a 1-D array or a list.

    This is ``data.fdpv.segment`` as a function. Editors and type checkers can see its arguments and
    its result, which they cannot do for an accessor.

    Parameters
    ----------
    data : Series, DataFrame, DataArray, 1-D array or list
        The data to segment. The samples of an array or a list are labelled by their positions.
    A, p1, p2, **options
        See :meth:`.Series.fdpv.segment`. A DataFrame also takes the arguments of
        :meth:`.DataFrame.fdpv.segment`, and a DataArray those of :meth:`.DataArray.fdpv.segment`.

    Returns
    -------
    DataFrame or Dataset
        The segment table, or a Dataset if `data` is a DataArray.

    Examples
    --------
    >>> import fdpv_accessor
    >>> fdpv_accessor.segment([60] * 20 + [90] * 30)[["start", "end", "mean"]]
             start  end  mean
    segment
    0            0   19  60.0
    1           20   49  90.0
    """
    if isinstance(data, xr.DataArray):
        return DataArrayAccessor(data).segment(A=A, p1=p1, p2=p2, **options)
    if isinstance(data, pd.DataFrame):
        return DataFrameAccessor(data).segment(A=A, p1=p1, p2=p2, **options)
    if not isinstance(data, pd.Series):
        if not isinstance(data, np.ndarray | list | tuple | range | pd.Index | ExtensionArray):
            raise TypeError(
                "data must be a Series, a DataFrame, a DataArray, a 1-D array or a list, "
                f"not a {type(data).__name__}."
            )
        if (dimensions := np.ndim(data[:1] if isinstance(data, Sequence) else data)) != 1:
            raise ValueError(
                f"data has {dimensions} dimensions, not 1. Put several series in a DataFrame or "
                "a DataArray."
            )
        data = pd.Series(data, copy=False)
    return SeriesAccessor(data).segment(A, p1, p2, **options)
