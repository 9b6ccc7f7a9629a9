"""The methods that take a table, also one that was saved and read back."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.dates import date2num
from pandas.testing import assert_frame_equal, assert_series_equal

from signals import example


def saved(table, how, folder):
    if how == "pickle":
        return pickle.loads(pickle.dumps(table))
    path = folder / "table"
    getattr(table, f"to_{how}")(path)
    return getattr(pd, f"read_{how}")(path)


def intervals(ax):
    (bands,) = (c for c in ax.collections if c.get_label() == "95% interval")
    return np.array([path.vertices[[0, 2], 0] for path in bands.get_paths()])


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_labels_and_fit_follow_the_table():
    series = example()
    series.iloc[310] = np.nan
    table = series.fdpv.segment()
    labels = series.fdpv.labels(table)
    assert (labels.dtype, labels.name) == ("Int64", "segment")
    assert labels.tolist() == np.repeat(range(3), table["stop_pos"] - table["start_pos"]).tolist()
    assert_series_equal(series.fdpv.fitted(table), series.groupby(labels).transform("mean"))


def test_fitted_lines_are_the_tables():
    series = example("slope")
    table = series.fdpv.segment(model="slope")
    own = table.iloc[series.fdpv.labels(table)].set_axis(series.index)
    elapsed = (series.index.to_series() - own["start"]).dt.total_seconds()
    np.testing.assert_allclose(series.fdpv.fitted(table), own["intercept"] + own["slope"] * elapsed)


@pytest.mark.parametrize("how", ["csv", "parquet", "pickle"])
def test_a_saved_table_works(model, how, tmp_path):
    series = example(model).tz_localize("Asia/Tokyo")
    table = series.fdpv.segment("1min", model=model, continuous=model == "slope")
    loaded = saved(table, how, tmp_path)
    if how != "csv":
        assert_frame_equal(loaded, table)
        assert loaded.attrs == table.attrs
    assert_series_equal(series.fdpv.fitted(loaded), series.fdpv.fitted(table))
    assert_series_equal(series.fdpv.labels(loaded), series.fdpv.labels(table))
    expected = np.column_stack([date2num(table[end][1:]) for end in ("start_lo", "start_hi")])
    ax = series.fdpv.plot(loaded, derivative=True)
    np.testing.assert_allclose(intervals(ax), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("model", ["mean", "slope"])
def test_the_boundaries_of_one_channel_serve_another(model):
    table = example(model).fdpv.segment(model=model).iloc[::-1]
    other = pd.Series(np.repeat([5.0, np.nan, 7.0], table["n"][::-1]))
    assert_series_equal(other.fdpv.fitted(table), other)
    assert len(line(other.fdpv.plot(table), "fit").get_xdata()) == 6


@pytest.mark.parametrize("method", ["labels", "fitted", "plot"])
def test_a_table_that_does_not_tile_is_refused(method):
    series = example()
    table, call = series.fdpv.segment(), getattr(series.fdpv, method)
    for wrong in (table[:2], table[1:], table.drop(1), table[:0], series[:900].fdpv.segment()):
        with pytest.raises(ValueError, match="does not fit the series"):
            call(wrong)
    with pytest.raises(ValueError, match="no 'stop_pos'"):
        call(table.drop(columns="stop_pos"))
    with pytest.raises(ValueError, match="whole numbers"):
        call(table.assign(start_pos=table["start_pos"] + 0.5))
    with pytest.raises(TypeError, match="not a list"):
        call([300, 700])


def test_regression_refuses_a_segment_that_is_not_there():
    series = example()
    table = series.fdpv.segment()
    assert series.fdpv.regression(table, 2).params["const"] == pytest.approx(table["mean"][2])
    with pytest.raises(ValueError, match="segments are 0 to 2"):
        series.fdpv.regression(table, 3)
    with pytest.raises(ValueError, match="segments 1 to 2"):
        series.fdpv.regression(table, 0, boundary=True)


def test_a_long_plot_keeps_every_spike(rng):
    series = pd.Series(rng.normal(size=1_000_000))
    spikes = [3, 400_000, 999_998]
    series.iloc[spikes] = [40, -30, 50]
    _, given = plt.subplots()
    ax = series.fdpv.plot(ax=given)
    assert ax is given
    drawn = line(ax, "data").get_xdata()
    assert len(drawn) < 20_000
    assert set(spikes) <= set(drawn) & set(line(ax, "outliers").get_xdata())


def test_the_derivative_is_drawn_with_its_threshold():
    series = example()
    below = series.fdpv.plot(derivative=50).figure.axes[1]
    np.testing.assert_allclose(line(below, "derivative").get_ydata(), series.fdpv.derivative(50))
    assert np.nanmax(line(below, "threshold").get_ydata()) == pytest.approx(0.8, abs=0.1)


def test_names_stay_text():
    name = r"cost $\frac{ in $"
    ax = example().rename(name).rename_axis(name).fdpv.plot(derivative=True)
    ax.figure.canvas.draw()
    assert ax.get_ylabel() == name


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2000", periods=1000, freq="M"),
        pd.timedelta_range(0, periods=1000, freq="s"),
        pd.Index([f"beat {i}" for i in range(1000)]),
        pd.Index(np.arange(1000.0)[::-1]),
        pd.RangeIndex(7, 3007, 3),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_index_can_be_drawn(index, tmp_path):
    series = example().set_axis(index)
    ax = series.fdpv.plot(saved(series.fdpv.segment(), "csv", tmp_path), derivative=True)
    ax.figure.canvas.draw()
    assert np.isfinite(line(ax, "boundary").get_xdata()).sum() == 6


def test_a_table_read_with_the_wrong_decimal_mark_is_refused(tmp_path):
    series = example("slope")
    series.fdpv.segment(model="slope").to_csv(tmp_path / "table", sep=";", decimal=",")
    with pytest.raises(ValueError, match=r"jump must hold numbers.*decimal="):
        series.fdpv.fitted(pd.read_csv(tmp_path / "table", sep=";"))


def test_an_empty_series_can_be_drawn():
    assert len(line(pd.Series([], dtype=float).fdpv.plot(derivative=True), "data").get_xdata()) == 0


def test_the_table_can_be_edited():
    series = example()
    table = series.fdpv.segment()
    for name in ("start", "end", "start_lo", "start_hi"):
        table.loc[1, name] = series.index[3]
        assert table.loc[1, name] == series.index[3]
    table.loc[1, ["n", "level", "significant"]] = [1, 2.0, False]
    assert table["end"][0] != table["start"][1]


def test_a_table_of_the_same_labels_in_another_order_is_refused():
    series = example().reset_index(drop=True)
    with pytest.raises(ValueError, match="does not belong to these rows"):
        series[::-1].fdpv.labels(series.fdpv.segment())


def test_hinged_lines_are_drawn_without_gaps():
    series = example("slope").reset_index(drop=True)
    table = series.fdpv.segment(model="slope", continuous=True)
    x, y = line(series.fdpv.plot(table), "fit").get_data()
    assert np.isfinite(y[:-1]).all()
    np.testing.assert_allclose(x[[2, 5]], table["knot"][1:])


def test_huge_artefacts_are_marked_at_the_edge():
    series = example()
    series.iloc[[100, 800]] = [1e6, -1e6]
    ax = series.fdpv.plot()
    assert -8 < ax.get_ylim()[0] < ax.get_ylim()[1] < 12
    assert line(ax, "outliers").get_ydata().tolist() == list(ax.get_ylim()[::-1])


def test_readings_at_repeated_workloads_are_points(rng):
    watts = np.repeat(np.arange(60.0, 300, 20), 30)
    ax = pd.Series(0.4 * watts + rng.normal(size=len(watts)), watts).fdpv.plot()
    assert line(ax, "data").get_linestyle() == "None"


def test_a_boundary_that_is_not_significant_is_dashed(rng):
    series = pd.Series(rng.normal(size=3000).cumsum() + np.repeat([0, 40], 1500))
    ax = series.fdpv.plot()
    assert line(ax, "not significant").get_linestyle() == "--"
    assert set(line(ax, "boundary").get_xdata()) == {1500}


def test_the_legend_keeps_clear_of_the_title():
    ax = example().fdpv.plot(ax=plt.subplots(figsize=(3.3, 2.2))[1])
    ax.set_title("A title in the centre")
    ax.figure.canvas.draw()
    assert not ax.get_legend().get_window_extent().overlaps(ax.title.get_window_extent())


def test_a_plot_draws_no_more_boundaries_than_a_screen_shows():
    series = pd.Series(np.arange(900_000) // 10 % 2 * 1.0)
    table = series.fdpv.segment()
    ax = series.fdpv.plot(table)
    assert len(table) == 90_000
    assert max(len(drawn.get_xdata()) for drawn in ax.lines) < 20_000
    assert len(intervals(ax)) <= 4001
