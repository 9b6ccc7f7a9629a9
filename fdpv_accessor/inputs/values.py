"""From the dtypes that users load to plain numbers."""

import datetime
import decimal
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Numbers = NDArray[Any]  # booleans, integers or floats; the kernels get float64 chunk by chunk

_NUMBER_KINDS = "biuf"
_NUMERIC_OBJECTS = {
    "floating",
    "integer",
    "mixed-integer-float",
    "integer-na",
    "decimal",
    "boolean",
}


def is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in _NUMBER_KINDS


def is_numeric(dtype: Any) -> bool:
    return bool(pd.api.types.is_numeric_dtype(dtype) or dtype.kind == "b")


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column, skipna=True) in _NUMERIC_OBJECTS
    return is_numeric(column.dtype)


def to_numbers(values: pd.Series, where: Callable[[int], str] | None = None) -> Numbers:
    """The values as a NumPy array, missing ones as NaN. `where` describes a row for errors."""
    dtype = values.dtype
    if is_plain(dtype):
        return values.to_numpy()
    if dtype.kind == "m":
        return np.asarray(pd.TimedeltaIndex(values) / pd.Timedelta(1, "s"))
    if holds_numbers(values) and dtype.kind != "c":
        return values.to_numpy(np.float64, na_value=np.nan)

    converted, categorical = np.full(len(values), np.nan), isinstance(dtype, pd.CategoricalDtype)
    for row in np.flatnonzero(values.notna()):
        value = values.iloc[row]
        if isinstance(value, datetime.timedelta | np.timedelta64) and not categorical:
            converted[row] = pd.Timedelta(value) / pd.Timedelta(1, "s")
        elif isinstance(value, numbers.Real | decimal.Decimal | np.bool_) and not categorical:
            converted[row] = value
        else:
            raise TypeError(_refusal(values, int(row), where))
    return converted


def _refusal(values: pd.Series, row: int, where: Callable[[int], str] | None) -> str:
    advice = "Convert them with pd.to_numeric(values, errors='coerce')."
    if values.dtype.kind == "c":
        row, advice = int(np.argmax(values.to_numpy().imag != 0)), "Take their abs() or real part."
    elif isinstance(values.dtype, pd.CategoricalDtype):
        advice = "Categories have no distances; if they are numbers, use astype(float)."
    elif isinstance(values.iloc[row], str):
        # In a column that was read as text, the culprit is the entry that spells no number.
        text = values.map(lambda value: isinstance(value, str)).to_numpy(bool)
        culprits = text & pd.to_numeric(values.astype(str), errors="coerce").isna().to_numpy()
        row = int(culprits.argmax()) if culprits.any() else row
    place = where(row) if where else f"label {shown(values.index[row])}"
    return (
        f"The values must be real numbers, but the one at {place} is "
        f"{shown(values.iloc[row])} (dtype {values.dtype}). {advice}"
    )


def shown(value: Any) -> str:
    """A value for a message: text in quotes, anything else as it prints."""
    return repr(str(value)) if isinstance(value, str) else str(value)
