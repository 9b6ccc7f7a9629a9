"""Which rows and columns of a chunk belong to which stream."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..accessors.study import Study
from ..batch import ragged
from ..inputs.values import Numbers, to_numbers
from ..kernels.jit import Ints

type Key = tuple[Hashable, ...]


class Rows(NamedTuple):
    """A chunk without its labels. Its rows are never sorted by time, as a stream's cannot be."""

    values: Numbers  # variables × rows
    index: pd.Index
    keys: list[Key]  # of the groups that it has
    offsets: Ints  # where each of those starts in `order`, and the number of rows
    order: Ints | None = None  # the rows, group by group; None if they come so


@dataclass
class Layout:
    """Stream k is variable k % width of group k // width. Groups count as they first came."""

    variables: list[Hashable] | None = None  # None for a Series
    on: Hashable | None = None
    by: list[Hashable] = field(default_factory=list)
    groups: dict[Key, int] = field(default_factory=dict)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, columns: Any, on: Hashable | None, by: Any) -> Layout:
        study = Study(frame, columns, on, by)
        return cls(study.variables.tolist(), on, list(study.keys))

    @property
    def width(self) -> int:
        return 1 if self.variables is None else len(self.variables)

    def split(self, chunk: pd.Series | pd.DataFrame) -> Rows:
        wanted = pd.Series if self.variables is None else pd.DataFrame
        if not isinstance(chunk, wanted):
            raise TypeError(
                f"This monitor reads a {wanted.__name__}, so it cannot read a "
                f"{type(chunk).__name__} as well. Start another monitor for that."
            )
        whole = np.array([0, len(chunk)])
        if self.variables is None:
            return Rows(to_numbers(chunk)[None], chunk.index, [()], whole)
        study = Study(chunk, self.variables, self.on, self.by)
        values, timeline = study.data.values, study.data.timeline
        if not self.by:
            return Rows(values, timeline.index, [()], whole)
        groups = timeline.restore(ragged.owners(np.diff(timeline.offsets)))
        keys = list(zip(*map(_hashable, study.keys.values()), strict=True))
        return Rows(values, timeline.index, keys, timeline.offsets, groups.argsort(kind="stable"))

    def jobs(self, rows: Rows) -> Ints:
        """Those of `read_rows`, for rows whose groups are all known."""
        groups = np.array([self.groups[key] for key in rows.keys])
        jobs = np.empty((len(groups), self.width, 4), np.int64)
        jobs[..., 1] = np.arange(self.width)
        jobs[..., 0] = groups[:, None] * self.width + jobs[..., 1]
        jobs[..., 2] = rows.offsets[:-1, None]
        jobs[..., 3] = rows.offsets[1:, None]
        return jobs.reshape(-1, 4)

    def names(self, streams: Ints) -> dict[Hashable, Any]:
        """The columns that say which stream each change is in."""
        if self.variables is None:
            return {}
        group, variable = np.divmod(streams, self.width)
        columns = {
            name: _column([key[k] for key in self.groups], group) for k, name in enumerate(self.by)
        }
        return columns | {"variable": _column(self.variables, variable)}


def _hashable(keys: pd.Index) -> list[Hashable]:
    """Missing keys become None, which unlike NaN is equal to itself."""
    return list(np.where(keys.isna(), None, keys.to_numpy(object)))


def _column(labels: list[Hashable], taken: Ints) -> Any:
    """All the labels decide the dtype, so that a table with no rows has it too."""
    return pd.Index(labels, tupleize_cols=False).take(taken).array
