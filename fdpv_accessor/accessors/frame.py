"""`DataFrame.fdpv`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import rowwise
from ..bounds import Bounds, read_bounds, require_table
from ..core import find_segments
from ..options import Options, Size, plsc_options, segment_options
from ..table import column_names, labelled, nullable_labels, settings_record
from .series import SeriesAccessor
from .study import Study

Names = Hashable | Sequence[Hashable] | None


@pd.api.extensions.register_dataframe_accessor("fdpv")
class DataFrameAccessor:
    """Change points of each column of a DataFrame, within each group of its rows."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def segment(
        self,
        columns: Names = None,
        *,
        on: Hashable | None = None,
        by: Names = None,
        progress: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Segment each column within each group.

        Parameters
        ----------
        columns : label or list of labels, optional
            By default the numeric columns, less `on` and `by`.
        on : label, optional
            A time column to use in place of the index.
        by : label or list of labels, optional
            Group columns or index levels. Groups may interleave, a missing key is a group too,
            and positions count within the group.
        progress : bool, default False
            Show a progress bar.
        **options
            Those of ``Series.fdpv.segment``.

        Returns
        -------
        DataFrame
            One long table: the `by` keys, `variable`, `segment`, then the usual columns.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> table = study.fdpv.segment("hr", on="time_s", by="subject")
        >>> table[["subject", "variable", "segment", "start"]]
          subject variable  segment  start
        0       a       hr        0      0
        1       a       hr        1    200
        2       b       hr        0      0
        3       b       hr        1    400
        """
        checked = segment_options(**options)
        return _table(Study(self._frame, columns, on, by, progress), checked)

    def plsc(
        self,
        columns: Names = None,
        *,
        on: Hashable | None = None,
        by: Names = None,
        progress: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Segment each column within each group by exact penalised least squares.

        Parameters
        ----------
        columns, on, by, progress
            As for `segment`.
        **options
            Those of ``Series.fdpv.plsc``.

        Returns
        -------
        DataFrame
            The same table as `segment`.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> study.fdpv.plsc(on="time_s", by="subject", n_changes=1)["start"].tolist()
        [0, 200, 0, 400]
        """
        checked = plsc_options(**options)
        return _table(Study(self._frame, columns, on, by, progress), checked)

    def outliers(
        self, columns: Names = None, *, on: Hashable | None = None, by: Names = None
    ) -> pd.DataFrame:
        """The gross outliers of each column within each group.

        Parameters
        ----------
        columns, on, by
            As for `segment`.

        Returns
        -------
        DataFrame
            Boolean, on the same index, with a column per variable.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> study.fdpv.outliers(on="time_s", by="subject").sum().to_dict()
        {'hr': 0}
        """
        study = Study(self._frame, columns, on, by)
        return self._like(rowwise.outliers(study.data).T, study)

    def fitted(
        self, table: pd.DataFrame, *, on: Hashable | None = None, by: Names = None
    ) -> pd.DataFrame:
        """The fit at each row, for each variable in the table.

        Parameters
        ----------
        table : DataFrame
            A result of `segment` or `plsc`.
        on, by
            As they were for that result.

        Returns
        -------
        DataFrame
            On the same index, with a column per variable.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> keys = {"on": "time_s", "by": "subject"}
        >>> study.fdpv.fitted(study.fdpv.segment(**keys), **keys)["hr"].unique().tolist()
        [70.0, 120.0]
        """
        study, bounds, _ = self._bounded(table, on, by)
        return self._like(rowwise.fitted(study.data, bounds).T, study)

    def labels(
        self, table: pd.DataFrame, *, on: Hashable | None = None, by: Names = None
    ) -> pd.DataFrame:
        """The segment of each row, for each variable in the table.

        Parameters
        ----------
        table, on, by
            As for `fitted`.

        Returns
        -------
        DataFrame
            ``Int64``, on the same index, with a column per variable.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> keys = {"on": "time_s", "by": "subject"}
        >>> study.fdpv.labels(study.fdpv.segment(**keys), **keys)["hr"].iloc[[399, 400]].tolist()
        [0, 1]
        """
        study, bounds, _ = self._bounded(table, on, by)
        columns = dict(enumerate(map(nullable_labels, rowwise.labels(study.data, bounds))))
        return self._like(columns, study)

    def plot(
        self,
        table: pd.DataFrame | None = None,
        *,
        columns: Names = None,
        on: Hashable | None = None,
        by: Names = None,
        derivative: bool | Size = False,
    ) -> NDArray[Any]:
        """Draw a panel for each variable in each group.

        Parameters
        ----------
        table : DataFrame, optional
            A result of `segment` or `plsc`. By default, that of ``segment()``.
        columns, on, by
            As for `segment`. With a table, `columns` defaults to its variables.
        derivative : bool, int or duration, default False
            As for ``Series.fdpv.plot``.

        Returns
        -------
        ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> [ax.get_title("left") for ax in study.fdpv.plot(on="time_s", by="subject")]
        ["subject='a'", "subject='b'"]
        """
        from ..plotting import panels

        if table is None:
            table = self.segment(columns, on=on, by=by)
        study, _, series = self._bounded(table, on, by, columns)
        groups, variables = study.data.timeline.groups, len(study.variables)
        axes = panels(groups * variables)
        for ax, (group, variable) in zip(axes, np.ndindex(groups, variables), strict=True):
            own = table[series == variable * groups + group]
            SeriesAccessor(study.series(variable, group)).plot(own, ax=ax, derivative=derivative)
            ax.set_title(study.group_name(group), loc="left", parse_math=False)
        return axes

    def _bounded(
        self, table: pd.DataFrame, on: Hashable | None, by: Names, columns: Names = None
    ) -> tuple[Study, Bounds, NDArray[Any]]:
        """The study that `table` describes, its bounds, and the series of each of its rows."""
        require_table(table, keys=("variable",))
        if columns is None and len(table):
            columns = Study.variables_in(self._frame, table)
        study = Study(self._frame, columns, on, by)
        series = study.series_of(table)
        return study, read_bounds(study.data, table[series >= 0], series[series >= 0]), series

    def _like(self, values: Any, study: Study) -> pd.DataFrame:
        frame = pd.DataFrame(values, copy=False)
        frame.index, frame.columns = self._frame.index, study.variables
        return frame


def _table(study: Study, options: Options) -> pd.DataFrame:
    for key in study.keys:
        if key in ("variable", "segment", *column_names(options.model)):
            raise ValueError(f"by={key!r} is also a column of the result. Rename it first.")
    timeline, segments = study.data.timeline, find_segments(study.data, options)
    variable, group = np.divmod(segments.columns["series"], max(timeline.groups, 1))
    columns = {key: values.take(group).array for key, values in study.keys.items()}
    columns["variable"] = study.variables.to_flat_index().take(variable).array
    columns["segment"] = segments.columns["segment"]
    table = pd.DataFrame(columns | labelled(segments, timeline, options.model))
    if timeline.groups > 1 and len(study.variables) > 1:
        table = table.take(np.argsort(group, kind="stable")).reset_index(drop=True)
    table.attrs = settings_record(options, timeline)
    return table
