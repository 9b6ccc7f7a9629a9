"""`Series.fdpv`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from .. import published
from ..chunks import Data
from ..core import find_segments
from ..inputs.covariates import aligned
from ..inputs.options import (
    CandidateOptions,
    DerivativeOptions,
    FitOptions,
    ModelOptions,
    Options,
    PlscOptions,
    Size,
    Windows,
    checked,
)
from ..inputs.request import Request
from ..inputs.timeline import timeline_of
from ..inputs.values import to_numbers
from ..results import rowwise
from ..results.bounds import Bounds, fit_options, read_bounds, refuse_other_order, require_table
from ..results.table import as_frame, estimates_record, labelled, nullable_labels, settings_record

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@pd.api.extensions.register_series_accessor("fdpv")
class SeriesAccessor:
    """Change points of a Series. The input is never modified."""

    def __init__(self, series: "pd.Series[Any]") -> None:
        self._series = series

    def segment(
        self,
        A: Windows = None,
        p1: float = 0.05,
        p2: float | None = None,
        **options: Unpack[ModelOptions],
    ) -> pd.DataFrame:
        """Cut the series where it changes, and test each boundary.

        Parameters
        ----------
        A : int, duration or list of them, optional
            The window on each side of a point, and the time scale: variation that is slower is
            described by segments, and faster variation is noise. An int counts samples; a duration
            becomes samples by the median spacing. Of a list, the shortest counts. By default,
            changes are sought at every scale, and the time scale is six times the cube root of
            the length.
        p1 : float, default 0.05
            With no change, the chance of any significant boundary is at most this. Where the noise
            forgets within the time scale, so is the chance of any boundary.
        p2 : float, optional
            If given, every boundary has ``p_value < p2``.
        model : str, default "mean"
            What changes: the level ("mean"), a line ("slope"), the spread about the local mean
            ("variance"), the level or the spread ("meanvar"), the coefficients of `exog`
            ("regression"), a level that is approached exponentially ("response"), or the rhythm
            ("spectrum").
        noise : {"auto", "iid"}, default "auto"
            "auto" allows for autocorrelation, spikes, ties and uneven variance. "iid" assumes
            independent Gaussian noise, as the paper does.
        n_changes : int, optional
            Exactly this many changes, the strongest. It overrides `p1` and `p2`, and excludes
            `min_change`. Boundaries from `max_gap` come on top.
        min_size : int or duration, optional
            The shortest segment, in valid samples or in elapsed time. By default it is 3 samples,
            5 for variances, and up to 15 where spikes come in bursts or values are held. A
            `min_size` of 1 or 2 says that so short an excursion is a segment, and no outlier.
        min_change : float, optional
            The smallest ``abs(change)`` that matters. A step of that size stays when smaller ones
            beside it are merged, though `change` then compares the merged segments. On a DataFrame
            it may be a dict by column.
        max_gap : duration, or float on a numeric index, optional
            A longer pause between valid samples always starts a new segment, which is not tested.
        at : labels, optional
            Known boundaries; each starts at the first sample from its label on. Nothing is searched
            for, and `p_adjusted` corrects only for their number. It excludes `A`, `p2`,
            `n_changes`, `min_size` and `min_change`.
        period : int, duration or list of them, optional
            A cycle of any shape with this period is fitted together with the segments, and is the
            same in all of them. Days and weeks follow the local clock; months and years follow the
            calendar. The series must span two periods.
        exog : Series, DataFrame or array, optional
            Up to 50 covariates that align with the data. Their coefficients are the same in all
            segments, and `level` holds at their means, unless the model is "regression". A row
            that lacks one is skipped.
        continuous : bool, default False
            For "slope": the lines meet at every boundary, except after a pause.
        bands : "hrv" or dict, optional
            For "spectrum": only changes of power in these bands count. A dict maps names to
            (low, high), in Hz on a time axis and else in cycles per sample. "hrv" stands for `lf`
            (0.04 to 0.15 Hz) and `hf` (0.15 to 0.4 Hz).
        time_unit : str, optional
            Declares a numeric index to be time, such as "s" or "ms", so that durations work.
        slope_per : duration, or float on a numeric index, optional
            Slopes are per this much time. By default per second, or per unit of the index.

        Returns
        -------
        DataFrame
            One row per segment, with its labels, fit, p-values and positions.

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
        """Segment by penalised least squares: the exact minimum, under independent noise.

        Models other than the mean take time quadratic in the length of a segment. A request is
        refused if it would take more than about ten minutes, or 2 GB for `n_changes`.

        Parameters
        ----------
        model, min_size, exog, time_unit, slope_per
            As for `segment`. There is no exact search for "response" and "spectrum".
        n_changes : int, optional
            The number of changes, if it is known.
        penalty : float, optional
            Added for each change to the residual sum of squares, or for "variance" and "meanvar"
            to the sum of ``n * log(variance)``. The default follows the noise, so units do not
            matter.

        Returns
        -------
        DataFrame
            The same table as `segment`, with the tests of ``noise="iid"``.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.plsc(n_changes=2)["start_pos"].tolist()
        [0, 300, 900]
        """
        return self._table(checked("plsc", PlscOptions, options))

    def derivative(self, A: Size, **options: Unpack[DerivativeOptions]) -> "pd.Series[float]":
        """The filtered derivative D(k, A).

        Parameters
        ----------
        A : int or duration
            The value at a sample compares the `A` samples from it on with the `A` before it.
        model, time_unit, slope_per
            As for `segment`.

        Returns
        -------
        Series
            On the same index: 0 where a window does not fit, NaN at missing samples.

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
        """Step 1 as published: take the largest peak, blank `A` samples on each side, repeat.

        With ``noise="iid"``, keeping the rows with ``p_value < p2`` is the paper's method. The
        threshold has level `p1`, which the paper's limit formula undershoots.

        Parameters
        ----------
        A : int or duration
            The window.
        p1 : float, default 0.05
            The chance of any candidate in a series with no change.
        model, noise, time_unit, slope_per
            As for `segment`.

        Returns
        -------
        DataFrame
            A row per candidate: `start`, `start_pos`, `derivative`, `threshold` and `p_value`.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.candidates(A=60).query("p_value < 1e-5")["start_pos"].tolist()
        [300, 900]
        """
        own, data = checked("candidates", CandidateOptions, options, A=A, p1=p1), self._data()
        found = published.step_one(data, own)
        rows = found.chunk.rows_of(found.peaks)
        columns = {
            "start": data.timeline.label_array(rows),
            "start_pos": rows,
            "derivative": found.derivative[found.peaks],
            "threshold": found.threshold[found.peaks],
            "p_value": found.p_values,
        }
        table = pd.DataFrame(columns, pd.RangeIndex(len(rows), name="candidate"))
        table.attrs = settings_record(Request(data, own))
        return table

    def labels(self, table: pd.DataFrame) -> "pd.Series[int]":
        """The segment of each row.

        Parameters
        ----------
        table : DataFrame
            Segments whose `start_pos` and `stop_pos` tile this series.

        Returns
        -------
        Series
            ``Int64``, named "segment", on the same index. A row with no time gets ``<NA>``.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.groupby(hr.fdpv.labels(hr.fdpv.segment())).size().tolist()
        [300, 600, 300]
        """
        data = self._data()
        labels = nullable_labels(rowwise.labels(data, bounds_in(data, table))[0])
        return self._like(labels).rename("segment")

    def fitted(self, table: pd.DataFrame, **options: Unpack[FitOptions]) -> "pd.Series[float]":
        """The fit at each row, refitted from the table's positions.

        Parameters
        ----------
        table : DataFrame
            Segments that tile this series. Its columns tell the model.
        period, exog, time_unit
            As they were for the table. The first and the last are taken from its `attrs` if it
            still has them.

        Returns
        -------
        Series
            On the same index.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.fitted(hr.fdpv.segment()).unique().tolist()
        [70.0, 140.0, 90.0]
        """
        return self._like(rowwise.fitted(*self._bounded("fitted", table, options))[0])

    def outliers(self) -> "pd.Series[bool]":
        """Rare artefacts: the samples that `n_outliers` counts, and that `level` leaves out.

        Where large values are the way of the data, as with rain and counts, they are no outliers.

        Returns
        -------
        Series
            Boolean, on the same index.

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
        """statsmodels' plain OLS results for one segment, or across its start.

        Parameters
        ----------
        table : DataFrame
            Segments that tile this series.
        k : int
            The segment.
        boundary : bool, default False
            Fit segments ``k - 1`` and `k` together, with terms for what differs between them.
        period, exog, time_unit, slope_per
            As for `segment`. The fitted cycle is subtracted first.

        Returns
        -------
        statsmodels.regression.linear_model.RegressionResults
            Its terms are `const`, the covariates and, for lines, `slope`, with time counted from
            the start of segment `k`. Across a boundary, `change` is added; `jump` unless the lines
            meet; and ``change_NAME`` for each coefficient of a regression.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.regression(hr.fdpv.segment(), 1, boundary=True).params.round().to_dict()
        {'const': 70.0, 'change': 70.0}
        """
        from ..results.regression import regress

        return regress(*self._bounded("regression", table, options), k, boundary, self._series.name)

    def plot(
        self,
        table: pd.DataFrame | None = None,
        *,
        ax: "Axes | None" = None,
        derivative: bool | Size = False,
        **options: Unpack[FitOptions],
    ) -> "Axes":
        """Draw the data, the fit, the outliers, and the boundaries with their intervals.

        Boundaries that are not significant are dashed. Outliers that lie far from the rest are
        marked at the edge of the axes.

        Parameters
        ----------
        table : DataFrame, optional
            Segments that tile this series. By default, those of ``segment()``.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        derivative : bool, int or duration, default False
            Add a panel with the filtered derivative and its threshold, for this window. With
            True, the window is the table's, or else half its median segment.
        period, exog, time_unit
            As for `fitted`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.plot(derivative=True).get_ylabel()
        'heart_rate'
        """
        from ..results.plotting import plot_series

        table = self.segment(**options) if table is None else table
        return plot_series(
            *self._bounded("plot", table, options), table, self._series.name, ax, derivative
        )

    def _data(self, exog: Any = None) -> Data:
        index = self._series.index
        return Data(
            to_numbers(self._series)[None],
            timeline_of(index),
            exog=None if exog is None else aligned(exog, index),
        )

    def _bounded(
        self, method: str, table: pd.DataFrame, options: FitOptions
    ) -> tuple[Data, Options, Bounds]:
        data = self._data(options.get("exog"))
        bounds = bounds_in(data, table)
        return data, fit_options(method, table, options, data.exog), bounds

    def _like(self, values: Any) -> "pd.Series[Any]":
        return pd.Series(values, self._series.index, name=self._series.name, copy=False)

    def _table(self, options: Options) -> pd.DataFrame:
        if isinstance(options.at, pd.DataFrame) and "start" in options.at:
            options = replace(options, at=options.at["start"])
        data = self._data(options.exog)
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
