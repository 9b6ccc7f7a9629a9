"""`Series.fdpv`."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from ..batch.chunks import Data
from ..classic import published
from ..core import find_segments
from ..inputs.covariates import aligned
from ..inputs.options import (
    CandidateOptions,
    DerivativeOptions,
    FitOptions,
    ModelOptions,
    MonitorOptions,
    Numbering,
    Options,
    PlscOptions,
    Size,
    Windows,
    checked,
)
from ..inputs.timeline import timeline_of
from ..inputs.values import to_numbers
from ..inputs.weights import aligned_weights
from ..monitor.monitor import Monitor
from ..request import Request
from ..results import rowwise
from ..results.bounds import Bounds, fit_options, read_bounds, refuse_other_order, require_table
from ..results.table import as_frame, estimates_record, labelled, nullable_labels, settings_record
lazy from ..results.plotting import plot_series
lazy from ..results.regression import regress


@pd.api.extensions.register_series_accessor("fdpv")
class SeriesAccessor:
    """Change points of a Series. The input is never modified."""

    def __init__(self, series: pd.Series) -> None:
        self._series = series

    def segment(
        self,
        A: Windows = None,
        p1: float = 0.05,
        p2: float | None = None,
        **options: Unpack[ModelOptions],
    ) -> pd.DataFrame:
        """Cut the series into segments where it changes, and test each boundary.

        No argument is needed. A duration is text such as ``"5min"`` or a `Timedelta`; see
        :ref:`reference:durations`. Missing values are skipped, and the series is never modified.

        Parameters
        ----------
        A : int, duration or list of them, optional
            The time scale. Variation that is slower than `A` is described by segments, and faster
            variation is treated as noise. It is also the filtered derivative's window on each side
            of a point. An int counts samples, and a duration is converted to samples by their
            median spacing. If you give a list, its shortest entry is used. By default, changes are
            sought at every scale, and the time scale
            :ref:`grows with the length of the series <method:the time scale>`.
        p1 : float, default 0.05
            The false discovery rate of the whole series. If nothing changes, the chance that any
            boundary is marked `significant` is about `p1`, or up to three times that for 1/f noise
            and long random walks. See :ref:`method:what the p-values mean`.
        p2 : float, optional
            Keep only the boundaries that have ``p_value < p2``.
        model : str, default "mean"
            The kind of change to look for: ``"mean"``, ``"slope"``, ``"variance"``, ``"meanvar"``,
            ``"regression"``, ``"response"``, ``"spectrum"`` or ``"shape"``.
            :ref:`reference:models` says what each one finds, and which columns it adds.
        noise : {"auto", "iid"}, default "auto"
            With ``"auto"``, the search and the tests allow for autocorrelation, spikes, rounded
            values and a variance that differs along the series. With ``"iid"``, they assume
            independent Gaussian noise, as the published method does.
        n_changes : int, optional
            Return exactly this many changes, the strongest ones, whatever `p1` and `p2` are.
            Boundaries from `max_gap` are not counted. It cannot be combined with `min_change`.
        min_size : int or duration, optional
            The shortest segment allowed, in valid samples or in elapsed time. The default is 3
            samples for levels and slopes, 5 for variances, and more for regressions and spectra. It
            rises to as many as 15 if spikes come in bursts or the sensor repeats its values. An
            excursion of one or two samples is normally an outlier; set `min_size` to 1 or 2 to make
            it a segment.
        min_change : float, optional
            The smallest ``abs(change)`` that matters to you, in the units of `change`. Boundaries
            with a smaller change are removed. Removing one alters the levels beside it, so a
            boundary that was large enough, and is kept, can end up with a `change` under the limit.
        max_gap : duration, or float on a numeric index, optional
            Start a new segment after every pause between valid samples that is longer than this,
            however short that segment is. Such a boundary is not tested, so its p-values are
            missing. One or two samples alone between two pauses can still count as outliers. By
            default, segments continue across pauses.
        at : labels, optional
            Test these known boundaries, such as the times in a protocol, and search for no others.
            Each segment starts at the first sample at or after its label. A response may lag, and a
            time may be a little off. It cannot be combined with `A`, `p2`,
            `n_changes`, `min_size` or `min_change`.
        period : int, duration or list of them, optional
            The length of a cycle in the data, such as ``"1D"``. An int counts samples. The cycle
            may have any shape, and is the same in all segments. It is fitted together with them,
            and `level` and the lines describe the data with the cycle removed. The series must span
            at least two periods.
        exog : Series, DataFrame or array, optional
            Up to 50 covariates that align with the data, such as power for a heart rate. Their
            coefficients are the same in all segments, and `level` is the level at the covariates'
            means. With ``model="regression"``, each segment has its own coefficients. A row that
            lacks a covariate is skipped.
        weights : Series or array, optional
            The inverse variance of each sample, up to a factor, as in statsmodels' WLS. A weight of
            0 or NaN skips the sample. Weights serve the models ``"mean"``, ``"slope"`` and
            ``"regression"``. The columns `mean` and `std` stay unweighted.
        states : "auto" or int, optional
            Give segments that are alike under the model the same number in the column `state`, and
            merge neighbours in one state, so that each row is a bout. An int gives at most that
            many states. With `at`, no rows are merged. See :ref:`patterns:how states are found`.
        continuous : bool, default False
            With ``model="slope"``, make the lines meet at every boundary, except after a pause of
            more than `max_gap`.
        bands : "hrv" or dict, optional
            With ``model="spectrum"``, look only for changes of power in these frequency bands. A
            dict maps each name to ``(low, high)``, in Hz on a time axis and in cycles per sample
            otherwise. ``"hrv"`` stands for the bands `lf` (0.04 to 0.15 Hz) and `hf` (0.15 to 0.4
            Hz) of heart-rate variability.
        time_unit : str, optional
            Declare that a numeric index is time in this unit, such as ``"s"`` or ``"ms"``, so that
            other options can be durations. The table's labels and `duration` stay numeric.
        slope_per : duration, or float on a numeric index, optional
            Report slopes per this much time, such as ``"min"``. By default they are per second on a
            time axis, and per unit of the index otherwise.

        Returns
        -------
        DataFrame
            One row for each segment, with its start and end, its fit, and the test of the boundary
            at its start. :ref:`reference:the segment table` lists the columns.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.segment()[["start", "n", "mean"]]
                              start    n   mean
        segment
        0       2026-05-01 09:00:00  300   70.0
        1       2026-05-01 09:05:00  600  140.0
        2       2026-05-01 09:15:00  300   90.0
        """
        return self._table(checked("segment", ModelOptions, options, A=A, p1=p1, p2=p2))

    def plsc(self, **options: Unpack[PlscOptions]) -> pd.DataFrame:
        """Segment the series by exact penalised least squares (PLSC).

        This finds the segments with the smallest total cost, and assumes independent noise. See
        :ref:`method:penalised least squares`.

        For models other than the mean, the time grows with the square of a segment's length. The
        call raises an error if it would take more than about ten minutes, or if `n_changes` would
        need more than 2 GB of memory.

        Parameters
        ----------
        model : str, default "mean"
            Any model of :meth:`.Series.fdpv.segment` except ``"response"``, ``"spectrum"`` and
            ``"shape"``.
        n_changes : int, optional
            The number of changes, if you know it. It cannot be combined with `penalty`.
        penalty : float, optional
            The cost of each change. It is added to the residual sum of squares or, for
            ``"variance"`` and ``"meanvar"``, to the sum of ``n * log(variance)``. The default is
            estimated from the noise, so the result does not depend on the data's units.
        min_size, exog, weights, time_unit, slope_per
            See :meth:`.Series.fdpv.segment`.

        Returns
        -------
        DataFrame
            The same table as :meth:`.Series.fdpv.segment` returns, with the tests of
            ``noise="iid"``.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.plsc(n_changes=2)["start_pos"].tolist()
        [0, 300, 900]
        """
        return self._table(checked("plsc", PlscOptions, options))

    def derivative(self, A: Size, **options: Unpack[DerivativeOptions]) -> pd.Series:
        """Compute the filtered derivative D(k, A) at each sample.

        Its value at a sample is an estimate from the `A` samples that start there, minus the same
        estimate from the `A` samples before. A change shows as a peak or a trough.

        Parameters
        ----------
        A : int or duration
            The window on each side of a sample.
        model : {"mean", "slope", "variance"}, default "mean"
            What is estimated in each window. Variances use ``ddof=1``.
        time_unit, slope_per
            See :meth:`.Series.fdpv.segment`.

        Returns
        -------
        Series
            The derivative, on the same index. It is 0 near the ends, where a window does not fit,
            and NaN at missing samples.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.derivative("1min").idxmax()
        Timestamp('2026-05-01 09:05:00')
        """
        own = checked("derivative", DerivativeOptions, options, A=A)
        return self._like(published.derivative(self._data(), own)[0])

    def candidates(
        self, A: Size, p1: float = 0.05, **options: Unpack[CandidateOptions]
    ) -> pd.DataFrame:
        """List the peaks of the filtered derivative, as Step 1 of the paper does.

        The largest peak above the threshold is taken first. The `A` samples on each side of it are
        then excluded, and this repeats until no peak is left. To follow
        :ref:`the published method <method:the published method>`, pass ``noise="iid"`` and keep the
        rows with ``p_value < p2``.

        Parameters
        ----------
        A : int or duration
            The window on each side of a sample.
        p1 : float, default 0.05
            The chance that a series with no change has any candidate. It sets the threshold.
        model : {"mean", "slope", "variance"}, default "mean"
            What is estimated in each window.
        noise, time_unit, slope_per
            See :meth:`.Series.fdpv.segment`.

        Returns
        -------
        DataFrame
            One row for each candidate. It has the label `start` and the position `start_pos`, the
            `derivative` and the `threshold` there, and the `p_value` of the test between the
            segments on its two sides.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.candidates(A=60).query("p_value < 1e-5")["start_pos"].tolist()
        [300, 900]
        """
        own, data = checked("candidates", CandidateOptions, options, A=A, p1=p1), self._data()
        found = published.candidates(data, own)
        starts = data.timeline.label_array(found["start_pos"])
        table = as_frame({"start": starts} | found, pd.RangeIndex(len(starts), name="candidate"))
        table.attrs = settings_record(Request(data, own))
        return table

    def labels(self, table: pd.DataFrame, of: Numbering = "segment") -> pd.Series:
        """Give each row the number of its segment, for use with `groupby`.

        Parameters
        ----------
        table : DataFrame
            A segment table that :ref:`covers this series <reference:reusing a table>`.
        of : {"segment", "state"}, default "segment"
            Which number to give. A state needs a table that was made with `states`.

        Returns
        -------
        Series
            The numbers, as ``Int64`` on the same index and with `of` as its name. A row
            whose time is missing gets ``<NA>``.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.groupby(hr.fdpv.labels(hr.fdpv.segment())).size().tolist()
        [300, 600, 300]
        """
        data = self._data()
        labels = nullable_labels(rowwise.labels(data, bounds_in(data, table), of)[0])
        return self._like(labels).rename(of)

    def fitted(self, table: pd.DataFrame, **options: Unpack[FitOptions]) -> pd.Series:
        """Compute the fitted value at each row.

        The segments are fitted afresh to this series, between the table's positions. The values
        include the cycle and the effect of the covariates.

        Parameters
        ----------
        table : DataFrame
            A segment table that :ref:`covers this series <reference:reusing a table>`. The model is
            recognised from its columns.
        period, time_unit
            The values that the table was made with. By default they are read from ``table.attrs``,
            so you need them only if the table has lost those.
        exog, weights : Series, DataFrame or array, optional
            The covariates and the weights that the table was made with, if there were any.

        Returns
        -------
        Series
            The fitted values, on the same index.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.fitted(hr.fdpv.segment()).unique().tolist()
        [70.0, 140.0, 90.0]
        """
        return self._like(rowwise.fitted(*self._bounded("fitted", table, options))[0])

    def outliers(self) -> pd.Series:
        """Mark rare artefacts, such as missed beats and spikes.

        These are the samples that the column `n_outliers` counts and that `level` leaves out. In
        data where large values are normal, such as rainfall and counts, those values are not
        marked. See :ref:`method:outliers`.

        Returns
        -------
        Series
            True at each outlier, on the same index.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.iloc[50] = 220
        >>> hr[hr.fdpv.outliers()].tolist()
        [220]
        """
        return self._like(rowwise.outliers(self._data())[0])

    def regression(
        self,
        table: pd.DataFrame,
        k: int,
        *,
        boundary: bool = False,
        **options: Unpack[FitOptions],
    ) -> Any:
        """Fit one segment, or the two around a boundary, with statsmodels' OLS, or WLS for weights.

        The fit includes any outliers, and its standard errors assume independent noise. It is not
        available for ``model="response"``.

        Parameters
        ----------
        table : DataFrame
            A segment table that :ref:`covers this series <reference:reusing a table>`.
        k : int
            The number of the segment.
        boundary : bool, default False
            Fit segments ``k - 1`` and `k` together, with terms for the differences between them.
        period, exog, weights, time_unit
            See :meth:`.Series.fdpv.fitted`. The fitted cycle is subtracted before the regression.
        slope_per
            See :meth:`.Series.fdpv.segment`.

        Returns
        -------
        statsmodels.regression.linear_model.RegressionResults
            The terms are `const`, the covariates and, for lines, `slope`. Time is counted from the
            start of segment `k`. With ``boundary=True`` there is also `change`. Lines that do not
            meet add `jump`, and ``model="regression"`` adds ``change_NAME`` for each covariate.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.regression(hr.fdpv.segment(), 1, boundary=True).params.round().to_dict()
        {'const': 70.0, 'change': 70.0}
        """
        return regress(*self._bounded("regression", table, options), k, boundary, self._series.name)

    def plot(
        self,
        table: pd.DataFrame | None = None,
        *,
        ax: Axes | None = None,
        derivative: bool | Size = False,
        **options: Unpack[FitOptions],
    ) -> Axes:
        """Draw the data, the fit, the outliers, and the boundaries with their intervals.

        Significant boundaries are solid lines, and the others are dashed. Outliers that lie far
        from the rest of the data are marked at the edge of the axes. Plotting needs matplotlib,
        which the `plot` extra installs.

        Parameters
        ----------
        table : DataFrame, optional
            A segment table that :ref:`covers this series <reference:reusing a table>`. By default,
            the series is segmented first.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, a new figure is made.
        derivative : bool, int or duration, default False
            Add a panel with the filtered derivative and its threshold, for the mean, slope and
            variance models. An int or a duration gives the window. True takes the table's `A` or,
            if it has none, half the median length of its segments.
        period, exog, weights, time_unit
            See :meth:`.Series.fdpv.fitted`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that show the data.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.plot(derivative=True).get_ylabel()
        'heart_rate'
        """
        table = self.segment(**options) if table is None else table
        return plot_series(
            *self._bounded("plot", table, options), table, self._series.name, ax, derivative
        )

    def monitor(self, p1: float = 0.05, **options: Unpack[MonitorOptions]) -> Monitor:
        """Read the series as the start of a stream, and return a monitor that can read on.

        Parameters
        ----------
        p1, **options
            See :class:`fdpv_accessor.Monitor`.

        Returns
        -------
        fdpv_accessor.Monitor
            The changes that it found in this series are in its `changes`.

        Examples
        --------
        >>> hr = pd.Series(np.repeat([70, 120], 300) + np.arange(600) % 3)
        >>> monitor = hr[:200].fdpv.monitor()
        >>> monitor.update(hr[200:])["start"].tolist()
        [300]
        """
        monitor = Monitor(p1, **options)
        monitor.update(self._series)
        return monitor

    def _data(self, exog: Any = None, weights: Any = None) -> Data:
        index = self._series.index
        return Data(
            to_numbers(self._series)[None],
            timeline_of(index),
            exog=None if exog is None else aligned(exog, index),
            weights=None if weights is None else aligned_weights(weights, index),
        )

    def _bounded(
        self, method: str, table: pd.DataFrame, options: FitOptions
    ) -> tuple[Data, Options, Bounds]:
        data = self._data(options.get("exog"), options.get("weights"))
        bounds = bounds_in(data, table)
        return data, fit_options(method, table, options, data), bounds

    def _like(self, values: Any) -> pd.Series:
        return pd.Series(values, self._series.index, name=self._series.name, copy=False)

    def _table(self, options: Options) -> pd.DataFrame:
        if isinstance(options.at, pd.DataFrame) and "start" in options.at:
            options = replace(options, at=options.at["start"])
        data = self._data(options.exog, options.weights)
        request = Request(data, options)
        segments = find_segments(data, request)
        index = pd.RangeIndex(len(segments.columns["n"]), name="segment")
        table = as_frame(labelled(segments, data.timeline, request.model), index)
        table.attrs = settings_record(request) | estimates_record(segments)
        return table


def bounds_in(data: Data, table: pd.DataFrame) -> Bounds:
    """Those of a table for a lone series."""
    require_table(table)
    bounds = read_bounds(data, table, np.zeros(len(table), np.int64))
    refuse_other_order(table, data.timeline)
    return bounds
