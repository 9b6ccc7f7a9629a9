"""`Series.fdpv`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import rowwise
from ..bounds import Bounds, read_bounds, require_table
from ..chunks import Data
from ..core import find_segments
from ..options import (
    ModelName,
    NoiseName,
    Options,
    Size,
    Span,
    Windows,
    derivative_options,
    plsc_options,
    segment_options,
    window_options,
)
from ..published import step_one
from ..table import as_frame, estimates_record, labelled, nullable_labels, settings_record
from ..timeline import timeline_of
from ..values import to_numbers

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
        *,
        model: ModelName = "mean",
        noise: NoiseName = "auto",
        n_changes: int | None = None,
        min_size: Size | None = None,
        min_change: float | None = None,
        max_gap: float | Span | None = None,
        continuous: bool = False,
        time_unit: str | None = None,
        slope_per: float | Span | None = None,
    ) -> pd.DataFrame:
        """Cut the series where its mean, slope or variance changes.

        Parameters
        ----------
        A : int, duration or list of them, optional
            Window on each side of a point. An int counts samples; a duration becomes samples
            by the median spacing. By default, every scale.
        p1 : float, default 0.05
            A series with no change yields any change with at most this probability.
        p2 : float, optional
            If given, every boundary has ``p_value < p2``.
        model : {"mean", "slope", "variance"}, default "mean"
            What changes. The variance is that about the local mean.
        noise : {"auto", "iid"}, default "auto"
            "auto" allows for autocorrelation, spikes, ties and uneven variance. "iid" assumes
            independent Gaussian noise, as the paper does.
        n_changes : int, optional
            Exactly this many changes, the strongest. It overrides `p1` and `p2`.
        min_size : int or duration, optional
            The shortest segment, in samples or in elapsed time.
        min_change : float, optional
            The smallest ``abs(change)`` that matters.
        max_gap : duration, or float on a numeric index, optional
            A longer pause between valid samples always starts a new segment.
        continuous : bool, default False
            For slopes: make the lines meet at every boundary.
        time_unit : str, optional
            Declares a numeric index to be time, such as "s" or "ms".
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
        options = segment_options(
            A, p1, p2, model=model, noise=noise, n_changes=n_changes, min_size=min_size,
            min_change=min_change, max_gap=max_gap, continuous=continuous, time_unit=time_unit,
            slope_per=slope_per,
        )  # fmt: skip
        return self._table(options)

    def plsc(
        self,
        *,
        model: ModelName = "mean",
        n_changes: int | None = None,
        penalty: float | None = None,
        min_size: Size | None = None,
        time_unit: str | None = None,
        slope_per: float | Span | None = None,
    ) -> pd.DataFrame:
        """Segment by penalised least squares: the exact minimum, under independent noise.

        Slopes and variances take time quadratic in the length of a segment. Such a request
        is refused if it would take more than about ten minutes.

        Parameters
        ----------
        model, min_size, time_unit, slope_per
            As for `segment`.
        n_changes : int, optional
            The number of changes, if it is known.
        penalty : float, optional
            Added for each change to the residual sum of squares, or for variances to the sum of
            ``n * log(variance)``. The default follows the noise, so units do not matter.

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
        options = plsc_options(
            model=model, n_changes=n_changes, penalty=penalty, min_size=min_size,
            time_unit=time_unit, slope_per=slope_per,
        )  # fmt: skip
        return self._table(options)

    def derivative(
        self,
        A: Size,
        *,
        model: ModelName = "mean",
        time_unit: str | None = None,
        slope_per: float | Span | None = None,
    ) -> "pd.Series[float]":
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
        options = derivative_options(A, model=model, time_unit=time_unit, slope_per=slope_per)
        return self._like(rowwise.derivative(self._data(), options)[0])

    def candidates(
        self,
        A: Size,
        p1: float = 0.05,
        *,
        model: ModelName = "mean",
        noise: NoiseName = "auto",
        time_unit: str | None = None,
        slope_per: float | Span | None = None,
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
        options = window_options(
            A, p1, model=model, noise=noise, time_unit=time_unit, slope_per=slope_per
        )
        data = self._data()
        found = step_one(data, options)
        rows = found.rows[found.peaks]
        columns = {
            "start": data.timeline.labels(rows).array,
            "start_pos": rows,
            "derivative": found.derivative[found.peaks],
            "threshold": found.threshold[found.peaks],
            "p_value": found.p_values,
        }
        table = pd.DataFrame(columns, pd.RangeIndex(len(rows), name="candidate"))
        table.attrs = settings_record(options, data.timeline)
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
        labels = nullable_labels(rowwise.labels(*self._bounded(table))[0])
        return self._like(labels).rename("segment")

    def fitted(self, table: pd.DataFrame) -> "pd.Series[float]":
        """The fit at each row, refitted from the table's positions.

        Parameters
        ----------
        table : DataFrame
            Segments that tile this series. If it has `slope`, the fits are lines, joined where
            `jump` is 0; otherwise they are means.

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
        return self._like(rowwise.fitted(*self._bounded(table))[0])

    def outliers(self) -> "pd.Series[bool]":
        """The gross outliers: the samples that `n_outliers` counts.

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
        time_unit: str | None = None,
        slope_per: float | Span | None = None,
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
        time_unit, slope_per
            As for `segment`.

        Returns
        -------
        statsmodels.regression.linear_model.RegressionResults
            Its terms are `const` and, for lines, `slope`, with time counted from the start of
            segment `k`. Across a boundary, `change` is added, and `jump` unless the lines meet.

        Examples
        --------
        >>> times = pd.date_range("2026-05-01 09:00", periods=1200, freq="s")
        >>> hr = pd.Series(np.repeat([70, 140, 90], [300, 600, 300]), times, name="heart_rate")
        >>> hr.fdpv.regression(hr.fdpv.segment(), 1, boundary=True).params.round().to_dict()
        {'const': 70.0, 'change': 70.0}
        """
        from ..regression import regress

        options = segment_options(model="slope", time_unit=time_unit, slope_per=slope_per)
        return regress(*self._bounded(table), k, boundary, options, self._series.name)

    def plot(
        self,
        table: pd.DataFrame | None = None,
        *,
        ax: "Axes | None" = None,
        derivative: bool | Size = False,
    ) -> "Axes":
        """Draw the data, the fit, the outliers, and the boundaries with their intervals.

        Parameters
        ----------
        table : DataFrame, optional
            Segments that tile this series. By default, those of ``segment()``.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        derivative : bool, int or duration, default False
            Add a panel with the filtered derivative and its threshold, for this window. With
            True, the window is the table's, or else half its median segment.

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
        from ..plotting import plot_series

        table = self.segment() if table is None else table
        return plot_series(*self._bounded(table), table, self._series.name, ax, derivative)

    def _data(self) -> Data:
        return Data(to_numbers(self._series)[None], timeline_of(self._series.index))

    def _bounded(self, table: pd.DataFrame) -> tuple[Data, Bounds]:
        require_table(table)
        data = self._data()
        return data, read_bounds(data, table, np.zeros(len(table), np.int64))

    def _like(self, values: Any) -> "pd.Series[Any]":
        return pd.Series(values, self._series.index, name=self._series.name, copy=False)

    def _table(self, options: Options) -> pd.DataFrame:
        data = self._data()
        segments = find_segments(data, options)
        index = pd.RangeIndex(len(segments.columns["n"]), name="segment")
        table = as_frame(labelled(segments, data.timeline, options.model), index)
        table.attrs = settings_record(options, data.timeline) | estimates_record(segments)
        return table
