"""Covariates, lined up with the data and checked."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..kernels.jit import Floats
from .values import shown, to_numbers

# Each merge of two segments solves a system of this size, and the search makes many.
MOST_COVARIATES = 50


class Exog(NamedTuple):
    names: tuple[str, ...]
    values: Floats  # covariates × (variables, or 1 if they share them) × rows in the original order


def aligned(exog: Any, index: pd.Index) -> Exog:
    """A Series, DataFrame or array of covariates, for the rows of `index`."""
    if isinstance(exog, np.ndarray) and exog.ndim in (1, 2) and len(exog) == len(index):
        count = exog.shape[1] if exog.ndim == 2 else 1
        exog = pd.DataFrame(exog, index, [f"x{k + 1}" for k in range(count)], copy=False)
    if isinstance(exog, pd.Series):
        exog = exog.to_frame("x" if exog.name is None else exog.name)
    if not isinstance(exog, pd.DataFrame):
        raise TypeError(
            "exog must be a Series or DataFrame that aligns with the data, or an array of their "
            f"length, not this {type(exog).__name__}. Only a DataFrame's own method takes names."
        )
    exog = lined_up("exog", exog, index)
    names, values = named(list(exog.columns)), np.empty((exog.shape[1], 1, len(index)))

    def place(name: Hashable, row: int) -> str:
        return f"label {shown(index[row])} in exog {shown(name)}"

    for row, (name, column) in zip(values, exog.items(), strict=True):
        row[0] = to_numbers(column, partial(place, name))
    return independent(Exog(names, values))


def lined_up(name: str, given: Any, index: pd.Index) -> Any:
    """A Series or DataFrame with the rows of `index`."""
    if given.index.equals(index):
        return given
    rows = given.index.get_indexer(index) if given.index.is_unique else np.full(len(index), -1)
    if len(index) and (rows >= 0).sum() <= len(index) / 2:
        raise ValueError(
            f"{name} does not align with the data: it has a row of its own for only "
            f"{(rows >= 0).sum()} of their {len(index)} labels. Give both the same index."
        )
    return given.iloc[: len(given) if len(index) else 0].reindex(index)


def named(labels: Sequence[Hashable]) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if not 0 < len(names) <= MOST_COVARIATES:
        raise ValueError(f"exog has {len(names)} covariates; it takes 1 to {MOST_COVARIATES}.")
    if len(set(names)) < len(names):
        raise ValueError(f"exog names a covariate twice: {list(names)}. Rename or drop one.")
    return names


def independent(exog: Exog) -> Exog:
    """Refuses a covariate that is always missing, constant, or a combination of those before."""
    x = exog.values.reshape(len(exog.names), -1)
    # A sample settles all but the rare cases in which it looks empty or collinear.
    sample = x[:, :: x.shape[1] // 4096 + 1]
    for k in np.flatnonzero(~np.isfinite(sample).any(axis=1)).tolist():
        if x.size and not np.isfinite(x[k]).any():
            raise ValueError(
                f"exog {exog.names[k]!r} has no finite value, so every row would be skipped. Drop "
                "it, or check that it aligns with the data."
            )
    for part in (sample, x):
        culprit = _first_collinear(part[:, np.isfinite(part).all(axis=0)])
        if culprit < 0:
            return exog
    raise ValueError(
        f"exog is collinear: {exog.names[culprit]!r} is constant, or a combination of the "
        "covariates before it. Drop it; a constant is always fitted."
    )


def _first_collinear(x: Floats) -> int:
    """The first row that those before it and a constant explain; -1 if there is none."""
    if x.shape[1] <= len(x):
        return -1
    x = x - x[:, :1]
    x /= np.abs(x).max(axis=1, keepdims=True) + 1e-300
    x -= x.mean(axis=1, keepdims=True)
    left = np.diagonal(np.linalg.qr(x.T, mode="r")) ** 2
    lacking = left <= 1e-10 * (x * x).sum(axis=1)
    return int(lacking.argmax()) if lacking.any() else -1
