"""A DataFrame as many series: each chosen column within each group of rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..batch.chunks import Data
from ..inputs.covariates import aligned
from ..inputs.timeline import timeline_of
from ..inputs.values import Numbers, holds_numbers, is_numeric, is_plain, shown, to_numbers
from ..inputs.weights import aligned_weights
from ..kernels.jit import Ints
from ..results.bounds import require_table


class Study:
    def __init__(
        self,
        frame: pd.DataFrame,
        columns: Any,
        on: Hashable | None,
        by: Any,
        progress: bool = False,
        exog: Any = None,
        weights: Any = None,
    ) -> None:
        keys = {name: _column_or_level(frame, "by", name) for name in _as_list(frame, by)}
        index = frame.index
        if on is not None:
            index = pd.Index(_column_or_level(frame, "on", on), name=on)
        elif 0 < len(levels := [name for name in keys if name not in frame]) < index.nlevels:
            index = index.droplevel(levels)

        codes = None
        if keys:
            table = pd.DataFrame(dict(enumerate(keys.values())), copy=False)
            codes = (
                table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy(np.int64)
            )
        timeline = timeline_of(index, codes, chosen=on is not None)
        self._row_keys = keys
        first_rows = timeline.original(timeline.offsets[:-1])
        # The keys of each group, in their own dtypes.
        self.keys = {name: values.take(first_rows) for name, values in keys.items()}

        covariates: list[Hashable] = []
        if exog is not None and not isinstance(exog, pd.Series | pd.DataFrame | np.ndarray):
            covariates = _as_list(frame, exog)
            exog = frame.iloc[:, _locate(frame, "exog", covariates)]
        taken = [on, *keys, *covariates]
        self.weights_name = None
        if isinstance(weights, list) and len(weights) == 1 and weights[0] in frame:
            (weights,) = weights
        if weights is not None and pd.api.types.is_hashable(weights):
            self.weights_name = str(weights)
            taken.append(weights)
            weights = frame.iloc[:, _locate(frame, "weights", [weights])[0]]
        selected = frame.iloc[:, _positions(frame, columns, taken)]
        for name in set(covariates) & set(selected.columns):
            raise ValueError(f"exog={name!r} is also a column to segment. It would explain itself.")
        self.variables = selected.columns
        self.data = Data(self._numbers(selected), timeline, self._name, progress)
        self.data.exog = None if exog is None else aligned(exog, frame.index)
        self.data.weights = None if weights is None else aligned_weights(weights, frame.index)

    def group_name(self, group: int) -> str:
        return _describe(self.keys, group)

    def lone(self, variable: int, group: int) -> Data:
        """One of the series on its own."""
        data, timeline = self.data, self.data.timeline
        rows = np.arange(*timeline.offsets[group : group + 2])
        original, exog = timeline.original(rows), data.exog
        own = timeline_of(timeline.labels(rows))
        return Data(
            data.values[variable, original][None],
            own,
            exog=exog and exog._replace(values=exog.values[..., original]),
            weights=None if data.weights is None else data.weights[:, original],
        )

    @staticmethod
    def variables_in(frame: pd.DataFrame, table: pd.DataFrame) -> list[Hashable]:
        """The frame's columns that the table names."""
        named = _as_labels(table["variable"]).unique()
        found = _lookup(frame.columns.unique().to_flat_index(), named)
        if (found < 0).any():
            raise ValueError(
                f"table has the variable {shown(named[found < 0][0])}, which is not a column."
            )
        return list(frame.columns.unique()[found])

    def series_of(self, table: pd.DataFrame) -> Ints:
        """The series of each row of `table`; -1 if it is about other variables or groups."""
        require_table(table, keys=tuple(self.keys))
        variable, group = (
            _lookup(self.variables.to_flat_index(), _as_labels(table["variable"])),
            self.groups_of(table),
        )
        return np.where(
            (variable < 0) | (group < 0), -1, variable * self.data.timeline.groups + group
        )

    def groups_of(self, table: pd.DataFrame) -> Ints:
        """The group that each row of `table` has the keys of; -1 if there is none."""
        if not self.keys:
            return np.zeros(len(table), np.int64)
        levels = {name: values.unique() for name, values in self.keys.items()}
        known = [level.get_indexer(self.keys[name]) for name, level in levels.items()]
        asked = [_lookup(level, pd.Index(table[name])) for name, level in levels.items()]
        groups: Ints = pd.MultiIndex.from_arrays(known).get_indexer(
            pd.MultiIndex.from_arrays(asked)
        )
        return groups

    def _name(self, series: int) -> str:
        variable, group = divmod(series, self.data.timeline.groups)
        column = f"column {shown(self.variables[variable])}"
        return f"{column} of {self.group_name(group)}" if self.keys else column

    def _numbers(self, selected: pd.DataFrame) -> Numbers:
        dtypes = set(selected.dtypes)
        if all(map(is_plain, dtypes)):
            return selected.to_numpy(None if len(dtypes) == 1 else np.float64).T
        return np.array(
            [self._column_numbers(column) for _, column in selected.items()], np.float64
        )

    def _column_numbers(self, column: pd.Series) -> Numbers:
        def where(row: int) -> str:
            group = f" of {_describe(self._row_keys, row)}" if self.keys else ""
            return f"label {shown(column.index[row])} in column {shown(column.name)}{group}"

        return to_numbers(column, where)


def _describe(keys: dict[Hashable, pd.Index], at: int) -> str:
    return ", ".join(f"{name}={shown(values[at])}" for name, values in keys.items())


def _as_list(frame: pd.DataFrame, names: Any) -> list[Hashable]:
    if names is None:
        return []
    is_one = not pd.api.types.is_list_like(names) or (isinstance(names, tuple) and names in frame)
    if isinstance(names, pd.Series):
        raise TypeError(
            "Columns and groups are given by name, not as a Series. Use assign() first."
        )
    return [names] if is_one else list(names)


def _column_or_level(frame: pd.DataFrame, argument: str, name: Any) -> pd.Index:
    if not isinstance(name, Hashable):
        raise TypeError(f"{argument}={name!r} must be the name of a column or of an index level.")
    if name not in frame and name in frame.index.names:
        return frame.index.get_level_values(frame.index.names.index(name))
    return pd.Index(frame.iloc[:, _locate(frame, argument, [name])[0]])


def _locate(frame: pd.DataFrame, argument: str, names: list[Hashable]) -> Ints:
    """The positions of columns that must each stand exactly once."""
    labels = frame.columns.to_flat_index()
    once = np.flatnonzero(~labels.duplicated(keep=False))
    found = labels[once].get_indexer(pd.Index(names, tupleize_cols=False))
    if (found < 0).any():
        name = names[int(found.argmin())]
        if name in labels:
            raise ValueError(f"{argument}={name!r} names several columns. Rename them first.")
        levels = [
            level for level in frame.index.names if level is not None and argument != "columns"
        ]
        listed = ", ".join(map(shown, labels[:12])) + (", ..." if len(labels) > 12 else "")
        raise ValueError(
            f"{argument}={name!r} is not a column. The columns are {listed}"
            + (f"; the index levels are {levels}." if levels else ".")
        )
    return once[found]


def _positions(frame: pd.DataFrame, columns: Any, taken: list[Hashable]) -> Ints | slice:
    """Where the columns to segment lie in the frame."""
    if columns is not None:
        if not (names := list(dict.fromkeys(_as_list(frame, columns)))):
            raise ValueError(
                f"columns={columns!r} names no column. Leave it out for all numeric ones."
            )
        return _locate(frame, "columns", names)
    codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
    numeric = np.array([is_numeric(dtype) for dtype in dtypes], bool)[codes]
    for k in np.flatnonzero(np.array([dtype == np.dtype(object) for dtype in dtypes], bool)[codes]):
        numeric[k] = holds_numbers(frame.iloc[:, k])
    for name in taken:
        if name is not None and name in frame:
            numeric[_locate(frame, "by", [name])] = False
    if not numeric.any():
        raise ValueError(
            "There is no numeric column to segment. Convert one with pd.to_numeric, or name it."
        )
    if not frame.columns[numeric].is_unique:
        _locate(frame, "columns", list(frame.columns[numeric]))
    return slice(None) if numeric.all() else np.flatnonzero(numeric)


def _as_labels(column: pd.Series) -> pd.Index:
    """Parquet hands back the tuples of a MultiIndex as arrays."""
    if len(column) and isinstance(column.iloc[0], np.ndarray):
        column = column.map(tuple)
    return pd.Index(column, tupleize_cols=False)


def _lookup(known: pd.Index, asked: pd.Index) -> Ints:
    """Where each of `asked` lies in `known`, or -1. Saving as CSV may have changed its type."""
    codes, distinct = asked.factorize(use_na_sentinel=False)
    places: dict[Any, int] = {}
    if isinstance(known, pd.CategoricalIndex):
        known = pd.Index(known.tolist(), tupleize_cols=False)
    for spellings in (known.astype(str), map(str, known.to_numpy()), map(str, known), known):
        places |= {label: k for k, label in enumerate(spellings)}
    missing = int(known.isna().argmax()) if known.hasnans else -1
    found = [places.get(label, places.get(str(label), -1)) for label in distinct]
    return np.where(distinct.isna(), missing, np.array(found, np.int64))[codes]
