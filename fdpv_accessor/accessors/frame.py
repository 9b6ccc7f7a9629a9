"""`DataFrame.fdpv`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core import check_channels, find_segments
from ..inputs.options import (
    FitOptions,
    MonitorOptions,
    Names,
    Numbering,
    Options,
    PlscOptions,
    SegmentOptions,
    Size,
    checked,
    flag,
)
from ..inputs.values import shown
from ..kernels.jit import Ints
from ..monitor.monitor import Monitor, frame_monitor
from ..request import Request
from ..results import rowwise
from ..results.bounds import (
    Bounds,
    covariates_of,
    fit_options,
    read_bounds,
    require_table,
    skips_samples,
)
from ..results.table import column_names, labelled, nullable_labels, settings_record
from .clocks import refuse_other_clock
from .series import bounds_in
from .study import Study
lazy from ..results.plotting import finish_panels, panels, plot_series
lazy from ..results.regression import regress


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
        joint: bool = False,
        progress: bool = False,
        **options: Unpack[SegmentOptions],
    ) -> pd.DataFrame:
        """Segment each column, separately for each group of rows.

        Parameters
        ----------
        columns : label or list of labels, optional
            The columns to segment. By default, all numeric columns that are not named in `on`,
            `by`, `exog` or `weights`.
        on : label, optional
            A column that holds the time. By default, the index is used.
        by : label or list of labels, optional
            The columns or index levels that define groups, such as subjects. The rows of different
            groups may be interleaved, and rows with a missing key form a group too. Positions in
            the result count from the start of each group.
        joint : bool, default False
            Find one set of boundaries and p-values for all the columns, of which there may be up to
            2000. Each column keeps its own fit and `change`, and `share` gives its part of the
            evidence for each boundary.
        progress : bool, default False
            Show a progress bar.
        **options
            Any option of :meth:`.Series.fdpv.segment`. Some of them take more forms here:

            - `exog` may be the names of columns, and `weights` the name of one.
            - `min_change` may be a dict with a limit for each column.
            - `at` may be a DataFrame with the `by` keys and a column `start`, which gives each
              group its own boundaries.

        Returns
        -------
        DataFrame
            One long table for all groups and columns. It starts with the `by` keys, in sorted
            order, the column's name in `variable`, and the segment's number in `segment`. The
            :ref:`usual columns <reference:the segment table>` follow.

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
        own = checked("segment", SegmentOptions, options)
        return _table(
            Study(self._frame, columns, on, by, progress, own.exog, own.weights),
            own,
            on,
            flag("joint", joint),
        )

    def plsc(
        self,
        columns: Names = None,
        *,
        on: Hashable | None = None,
        by: Names = None,
        progress: bool = False,
        **options: Unpack[PlscOptions],
    ) -> pd.DataFrame:
        """Segment each column in each group by exact penalised least squares.

        Parameters
        ----------
        columns, on, by, progress
            See :meth:`.DataFrame.fdpv.segment`.
        **options
            Any option of :meth:`.Series.fdpv.plsc`.

        Returns
        -------
        DataFrame
            The same long table as :meth:`.DataFrame.fdpv.segment` returns.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> study.fdpv.plsc(on="time_s", by="subject", n_changes=1)["start"].tolist()
        [0, 200, 0, 400]
        """
        own = checked("plsc", PlscOptions, options)
        return _table(Study(self._frame, columns, on, by, progress, own.exog, own.weights), own, on)

    def outliers(
        self, columns: Names = None, *, on: Hashable | None = None, by: Names = None
    ) -> pd.DataFrame:
        """Mark the rare artefacts of each column, separately for each group.

        The rule is that of :meth:`.Series.fdpv.outliers`.

        Parameters
        ----------
        columns, on, by
            See :meth:`.DataFrame.fdpv.segment`.

        Returns
        -------
        DataFrame
            True at each outlier, on the same index and with a column for each variable.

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
        self,
        table: pd.DataFrame,
        *,
        on: Hashable | None = None,
        by: Names = None,
        **options: Unpack[FitOptions],
    ) -> pd.DataFrame:
        """Compute the fitted value at each row, for each variable in the table.

        Parameters
        ----------
        table : DataFrame
            A result of :meth:`.DataFrame.fdpv.segment` or :meth:`.DataFrame.fdpv.plsc`.
        by : label or list of labels, optional
            The groups that the table was made with, if there were any.
        on, period, exog, weights, time_unit
            The values that the table was made with. By default they are read from ``table.attrs``,
            so you need them only if the table has lost those, or if the covariates or the weights
            were not given as names of columns.

        Returns
        -------
        DataFrame
            The fitted values, on the same index and with a column for each variable.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> keys = {"on": "time_s", "by": "subject"}
        >>> study.fdpv.fitted(study.fdpv.segment(**keys), **keys)["hr"].unique().tolist()
        [70.0, 120.0]
        """
        study, bounds, _ = self._bounded(table, on, by, options=options)
        own = fit_options("fitted", table, options, study.data)
        return self._like(rowwise.fitted(study.data, own, bounds).T, study)

    def labels(
        self,
        table: pd.DataFrame,
        of: Numbering = "segment",
        *,
        on: Hashable | None = None,
        by: Names = None,
    ) -> pd.DataFrame:
        """Give each row the number of its segment, for each variable in the table.

        Parameters
        ----------
        table, on, by
            See :meth:`.DataFrame.fdpv.fitted`.
        of
            See :meth:`.Series.fdpv.labels`.

        Returns
        -------
        DataFrame
            The segment numbers, as ``Int64`` on the same index and with a column for each variable.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> keys = {"on": "time_s", "by": "subject"}
        >>> study.fdpv.labels(study.fdpv.segment(**keys), **keys)["hr"].iloc[[399, 400]].tolist()
        [0, 1]
        """
        study, bounds, _ = self._bounded(table, on, by)
        columns = dict(enumerate(map(nullable_labels, rowwise.labels(study.data, bounds, of))))
        return self._like(columns, study)

    def regression(
        self,
        table: pd.DataFrame,
        k: int,
        *,
        boundary: bool = False,
        columns: Names = None,
        on: Hashable | None = None,
        by: Names = None,
        **options: Unpack[FitOptions],
    ) -> Any:
        """Fit one segment, or the two around a boundary, with statsmodels' OLS.

        This fits a single series. If the table has several groups, call it on the rows of one
        group.

        Parameters
        ----------
        table, on, by, period, exog, weights, time_unit
            See :meth:`.DataFrame.fdpv.fitted`.
        k, boundary, slope_per
            See :meth:`.Series.fdpv.regression`.
        columns : label, optional
            The variable to fit, if the table has several.

        Returns
        -------
        statsmodels.regression.linear_model.RegressionResults
            The fit, with the terms that :meth:`.Series.fdpv.regression` describes.

        Examples
        --------
        >>> ride = pd.DataFrame({"power": np.arange(600) % 7 * 30.0})
        >>> ride["hr"] = 60 + np.repeat([0.3, 0.5], 300) * ride["power"]
        >>> table = ride.fdpv.segment("hr", exog="power", model="regression")
        >>> ride.fdpv.regression(table, 1, exog="power").params.round(2).to_dict()
        {'const': 60.0, 'power': 0.5}
        """
        study, bounds, _ = self._bounded(table, on, by, columns, options)
        if study.data.series != 1:
            raise ValueError(
                f"regression() fits one series, but there are {study.data.series}. Name one "
                "variable with columns=, and select the rows of one group."
            )
        own = fit_options("regression", table, options, study.data)
        return regress(study.data, own, bounds, k, boundary, study.variables[0])

    def plot(
        self,
        table: pd.DataFrame | None = None,
        *,
        columns: Names = None,
        on: Hashable | None = None,
        by: Names = None,
        col_wrap: int | None = None,
        derivative: bool | Size = False,
        **options: Unpack[FitOptions],
    ) -> NDArray[Any]:
        """Draw a panel for each variable in each group, up to 100 panels.

        The variables of a group are stacked on one time axis. To draw only some groups, call this
        on their rows and pass the whole table.

        Parameters
        ----------
        table : DataFrame, optional
            A result of :meth:`.DataFrame.fdpv.segment` or :meth:`.DataFrame.fdpv.plsc`. By default,
            the data are segmented first.
        columns, on, by
            See :meth:`.DataFrame.fdpv.segment`. If you pass a table, `columns` defaults to the
            variables in it.
        col_wrap : int, optional
            The number of groups to draw side by side. By default, it is chosen so that the figure
            fits a page.
        derivative
            See :meth:`.Series.fdpv.plot`.
        period, exog, weights, time_unit
            See :meth:`.DataFrame.fdpv.fitted`.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            The axes of each panel.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> [ax.get_title("left") for ax in study.fdpv.plot(on="time_s", by="subject")]
        ["subject='a'", "subject='b'"]
        """
        if table is None:
            table = self.segment(columns, on=on, by=by, **options)
        study, _, series = self._bounded(table, on, by, columns, options)
        own = fit_options("plot", table, options, study.data)
        groups, variables = study.data.timeline.groups, len(study.variables)
        # Many variables with no groups are a study too, and are wrapped like one.
        stack = (
            variables
            if study.keys or "share" in table or (variables <= 5 and col_wrap is None)
            else 1
        )
        axes = panels(groups * variables, col_wrap, stack)
        table = table.drop(columns=list(study.keys))
        for ax, (group, variable) in zip(axes, np.ndindex(groups, variables), strict=True):
            data, rows = study.lone(variable, group), table[series == variable * groups + group]
            plot_series(
                data,
                own,
                bounds_in(data, rows),
                rows,
                study.variables[variable],
                ax,
                derivative,
                legend=False,
            )
            if not variable:
                ax.set_title(
                    study.group_name(group), loc="left", fontsize="small", pad=3, parse_math=False
                )
        finish_panels(axes, stack)
        return axes

    def monitor(
        self,
        columns: Names = None,
        *,
        on: Hashable | None = None,
        by: Names = None,
        p1: float = 0.05,
        **options: Unpack[MonitorOptions],
    ) -> Monitor:
        """Read each column of each group as the start of a stream, and return their monitor.

        Parameters
        ----------
        columns, on, by
            See :meth:`.DataFrame.fdpv.segment`. A new group may appear in any later chunk.
        p1, **options
            See :class:`fdpv_accessor.Monitor`. Each column of each group has its own chance `p1` of
            a false alarm. `min_change` may be a dict with a limit for each column.

        Returns
        -------
        fdpv_accessor.Monitor
            Its tables start with the `by` keys, and the column's name in `variable`.

        Examples
        --------
        >>> study = pd.DataFrame({"subject": ["a", "b"] * 600, "time_s": np.arange(1200) // 2})
        >>> study["hr"] = np.where(study.time_s < study.subject.map({"a": 200, "b": 400}), 70, 120)
        >>> monitor = study[:600].fdpv.monitor("hr", on="time_s", by="subject")
        >>> monitor.update(study[600:])[["subject", "variable", "start"]]
          subject variable  start
        1       b       hr    400
        """
        return frame_monitor(self._frame, columns, on, by, Monitor(p1, **options))

    def _covariates(self, table: pd.DataFrame, options: FitOptions) -> Any:
        """The user's, or else the columns that the table was made with."""
        require_table(table)
        if options.get("exog") is not None:
            return options["exog"]
        names = {str(name): name for name in self._frame.columns}
        recorded = covariates_of(table)
        return (
            [names[name] for name in recorded] if recorded and set(recorded) <= set(names) else None
        )

    def _weights(self, table: pd.DataFrame, options: FitOptions) -> Any:
        """The user's, or else the column that the table was made with."""
        if options.get("weights") is not None:
            return options["weights"]
        names = {str(name): name for name in self._frame.columns}
        return names.get(table.attrs.get("weights_column"))

    def _bounded(
        self,
        table: pd.DataFrame,
        on: Hashable | None,
        by: Names,
        columns: Names = None,
        options: FitOptions | None = None,
    ) -> tuple[Study, Bounds, Ints]:
        """The study that `table` describes, its bounds, and the series of each of its rows."""
        require_table(table, keys=("variable",))
        if columns is None and len(table):
            columns = Study.variables_in(self._frame, table)
        recorded = table.attrs.get("on")
        if on is None and recorded is not None:
            on = next(
                (
                    name
                    for name in [*self._frame.columns, *self._frame.index.names]
                    if str(name) == recorded
                ),
                None,
            )
        exog = None if options is None else self._covariates(table, options)
        weights = None if options is None else self._weights(table, options)
        study = Study(self._frame, columns, on, by, False, exog, weights)
        series = study.series_of(table)
        rows = table[series >= 0]
        may_lack = options is None and skips_samples(table)  # labels are not given the weights
        bounds = read_bounds(study.data, rows, series[series >= 0], may_lack)
        if table.attrs.get("on", False) != (None if on is None else str(on)):
            refuse_other_clock(self._frame, study, rows, series[series >= 0], on, by)
        return study, bounds, series

    def _like(self, values: Any, study: Study) -> pd.DataFrame:
        frame = pd.DataFrame(values, copy=False)
        frame.index, frame.columns = self._frame.index, study.variables
        return frame


def _table(
    study: Study, options: Options, on: Hashable | None, joint: bool = False
) -> pd.DataFrame:
    data, timeline = study.data, study.data.timeline
    data.joint = check_channels(len(study.variables)) if joint else 0
    if isinstance(limits := options.min_change, dict):
        for name in limits.keys() - set(study.variables):
            raise ValueError(f"min_change names {shown(name)}, which is not a column to segment.")
        data.min_changes = np.array(
            [limits.get(name, np.inf if joint else 0.0) for name in study.variables]
        )
    if isinstance(options.at, pd.DataFrame):
        for name in {*study.keys, "start"} - set(options.at.columns):
            raise ValueError(f"at has no column {name!r}. It needs the `by` keys and 'start'.")
        groups = study.groups_of(options.at)
        if len(groups) and (groups < 0).all():
            raise ValueError("at has the keys of none of the groups. Check their values and types.")
        data.known_groups, options = (
            groups[groups >= 0],
            replace(options, at=options.at["start"][groups >= 0]),
        )
    request = Request(data, options)
    for key in study.keys.keys() & {"variable", "segment", *column_names(request.model, joint)}:
        raise ValueError(f"by={key!r} is also a column of the result. Rename it first.")

    segments = find_segments(data, request)
    variable, group = np.divmod(segments.columns["series"], max(timeline.groups, 1))
    columns = {key: values.take(group).array for key, values in study.keys.items()}
    columns["variable"] = study.variables.to_flat_index().take(variable).array
    columns["segment"] = segments.columns["segment"]
    table = pd.DataFrame(columns | labelled(segments, timeline, request.model))
    if timeline.groups > 1 and len(study.variables) > 1:
        table = table.take(np.argsort(group, kind="stable")).reset_index(drop=True)
    table.attrs = settings_record(request) | {"on": None if on is None else str(on)}
    if study.weights_name is not None:
        table.attrs["weights_column"] = study.weights_name
    return table
