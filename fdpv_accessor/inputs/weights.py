"""The weights of the samples, checked."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..kernels.jit import Floats
from .covariates import lined_up
from .values import shown, to_numbers


def aligned_weights(weights: Any, index: pd.Index) -> Floats:
    """A Series or an array of weights, as one row for the rows of `index`."""
    if isinstance(weights, pd.DataFrame) and weights.shape[1] == 1:
        weights = weights.iloc[:, 0]
    if isinstance(weights, np.ndarray | list | pd.Index | pd.api.extensions.ExtensionArray):
        if np.shape(weights) != (len(index),):
            raise ValueError(
                f"weights has the shape {np.shape(weights)}, but the data have {len(index)} rows. "
                "Give one weight for each row."
            )
        weights = pd.Series(weights, index)
    if not isinstance(weights, pd.Series):
        raise TypeError(
            "weights must be a Series that aligns with the data, or an array of their length, not "
            f"this {type(weights).__name__}. Only a DataFrame's own method takes a name."
        )

    def place(row: int) -> str:
        return f"label {shown(index[row])} in weights"

    return checked_weights(to_numbers(lined_up("weights", weights, index), place)[None], place)


def checked_weights(weights: Any, place: Callable[[int], str]) -> Floats:
    """As floats, with NaN where a sample is skipped. `place` describes a flat position."""
    values = np.asarray(weights, float)
    if (bad := (values < 0) | np.isinf(values)).any():
        first = int(bad.argmax())
        raise ValueError(
            f"weights must be finite and not negative, but {values.flat[first]:g} stands at "
            f"{place(first)}. A weight is 1 / variance, and 0 or NaN skips the sample."
        )
    return np.where(values > 0, values, np.nan)
