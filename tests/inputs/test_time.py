"""Durations, calendars, zones and units."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot as plt

from fdpv_accessor.inputs.durations import parse_duration
from signals import changes, example, white

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
DAY = 86400


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        *(("PT0.5H", 1800), ("P1M", 30.4375 * DAY), ("P1DT2M", DAY + 120), ("2 weeks", 14 * DAY)),
        *(("5 mins", 300), ("1m", 60), ("min", 60), ("1h30min", 5400), ("1.5 Hours", 5400)),
        *(("00:05:00", 300), ("1 days 06:00:00", 1.25 * DAY), ("1 day, 6:00:00", 1.25 * DAY)),
        *(("250ms", 0.25), ("2 years", 730.5 * DAY), ("0.5 year", 182.625 * DAY), ("1e3s", 1000)),
        (datetime.timedelta(hours=25), 90000),
        (np.timedelta64(2, "M"), 60.875 * DAY),
        (pd.offsets.Minute(5), 300),
        (pd.offsets.MonthEnd(3), 91.3125 * DAY),
        (pd.DateOffset(years=1), 365.25 * DAY),
    ],
)
def test_a_duration_means_what_it_says(given, seconds):
    duration = parse_duration("A", given)
    assert duration.seconds() == pytest.approx(seconds)
    assert parse_duration("A", duration.text).seconds() == pytest.approx(seconds)


@pytest.mark.parametrize(
    "given",
    [
        "1,5h",
        "MS",
        "1M",
        "1 5h",
        "5:00",
        "h min",
        "-1 days",
        "P",
        "",
        np.timedelta64("NaT", "s"),
        pd.offsets.BDay(),
    ],
)
def test_a_duration_with_no_sure_meaning_is_refused(given):
    with pytest.raises(ValueError, match="not a positive duration"):
        parse_duration("A", given)


def test_a_duration_with_no_unit_is_refused():
    with pytest.warns(DeprecationWarning, match="generic"):
        bare = np.timedelta64(5)
    with pytest.raises(ValueError, match="not a positive duration"):
        parse_duration("A", bare)


def test_a_day_is_a_day_of_the_local_clock():
    days = pd.Series(1.0, pd.date_range("2025", "2025-12-31", tz="Europe/Paris"))
    assert changes(days.fdpv.segment(max_gap="1D")) == []
    assert changes(days.drop(days.index[100]).fdpv.segment(max_gap="1D")) == [100]
    assert changes(days.fdpv.segment(max_gap="24h")) == [299]
    days.iloc[85:92] = 9  # the week in which the clocks go forward
    assert changes(days.fdpv.segment(min_size="7D")) == [85, 92]


@pytest.mark.parametrize(("size", "first", "count"), [("12 months", 96, 12), ("3 months", 97, 3)])
def test_months_count_as_the_calendar_has_them(size, first, count):
    values = np.repeat([0, 9, 0], [first, count, 92])
    series = pd.Series(values, pd.date_range("2001", periods=len(values), freq="MS"))
    assert changes(series.fdpv.segment(min_size=size)) == [first, first + count]


@pytest.mark.parametrize(
    ("calendar", "days"), [("360_day", 360), ("noleap", 365), ("all_leap", 366)]
)
def test_a_year_is_that_of_the_calendar(calendar, days):
    time = xr.date_range("2000", periods=900, calendar=calendar, use_cftime=True)
    array = xr.DataArray(np.arange(900) / days, {"time": time}, attrs={"units": "K"})
    slope = array.fdpv.segment(model="slope", slope_per="year")["slope"]
    assert slope.values.tolist() == [pytest.approx(1)]
    assert slope.attrs["units"] == f"K/({days} day)"


@pytest.mark.parametrize(
    ("per", "units"),
    [
        ("1m", "K/min"),
        ("W", "K/week"),
        ("1D", "K/day"),
        (pd.Timedelta("1h"), "K/h"),
        ("90s", "K/(90 s)"),
    ],
)
def test_slopes_have_units_that_udunits_reads(per, units):
    array = xr.DataArray(example("slope").rename_axis("time"), attrs={"units": "K"})
    assert array.fdpv.segment(model="slope", slope_per=per)["slope"].attrs["units"] == units


def test_undecoded_times_keep_their_calendar(tmp_path):
    attrs = {"units": "days since 2000-01-01", "calendar": "360_day"}
    array = xr.DataArray(example().to_numpy(), {"time": ("time", np.arange(1000.0), attrs)})
    array.fdpv.segment().to_netcdf(tmp_path / "segments.nc")
    start = xr.load_dataset(tmp_path / "segments.nc")["start"].values[1]
    assert (start.calendar, start.month, start.day) == ("360_day", 11, 1)


def two_cells(time):
    return xr.DataArray([example().to_numpy(), np.ones(1000)], {"time": time}, ("cell", "time"))


@pytest.mark.parametrize("year", ["0001", "1850"])
def test_padding_on_a_cftime_axis_lies_far_before_it(year, tmp_path):
    time = xr.date_range(year, periods=1000, calendar="noleap", use_cftime=True)
    two_cells(time).fdpv.segment().to_netcdf(tmp_path / "segments.nc")
    start = xr.load_dataset(tmp_path / "segments.nc")["start"].values
    assert start[1, 0] == time[0]
    assert start[1, 1].year < time[0].year - 400


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_padded_times_open_with_cftime(unit, tmp_path):
    time = pd.date_range("2000", periods=1000, unit=unit)
    two_cells(time).fdpv.segment().to_netcdf(tmp_path / "segments.nc")
    coder = xr.coders.CFDatetimeCoder(use_cftime=True)
    start = xr.load_dataset(tmp_path / "segments.nc", decode_times=coder)["start"].values[0, 1]
    assert start.isoformat() == time[300].isoformat()


def test_a_lazy_result_pickles():
    array = two_cells(pd.date_range("2000", periods=1000))
    table = array.chunk(cell=1).fdpv.segment(max_segments=3)
    for lazy in (table, array.chunk(cell=1).fdpv.fitted(table)):
        xr.testing.assert_identical(pickle.loads(pickle.dumps(lazy)).compute(), lazy.compute())


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("1000", periods=1000, freq="Y"),
        pd.Index([datetime.date(1000 + k, 1, 1) for k in range(1000)]),
        pd.Index([datetime.datetime(2500 + k, 1, 1) for k in range(1000)], dtype=object),
    ],
    ids=["periods", "dates", "datetimes"],
)
def test_times_may_lie_in_any_century(index):
    table = example("slope").set_axis(index).fdpv.segment(model="slope", slope_per="year")
    assert table["slope"][0] == pytest.approx(0.05, abs=0.003)


def test_a_named_integer_index_is_the_abscissa(rng):
    years = pd.Index(np.arange(2020, 1960, -1), name="year")
    series = pd.Series(0.5 * years + white(rng, 60), years)
    assert series.fdpv.segment(model="slope")["slope"].tolist() == [pytest.approx(0.5, abs=0.03)]
    assert series.rename_axis(None).fdpv.segment(model="slope")["slope"][0] < 0


def test_arrow_types_are_read_as_numpy_ones():
    series = example()
    flags = pd.DataFrame({"high": series > 1.5})
    pd.testing.assert_frame_equal(
        flags.astype("bool[pyarrow]").fdpv.segment(), flags.fdpv.segment()
    )
    clock = series.set_axis(pd.Index(series.index.time, dtype="time64[us][pyarrow]"))
    assert clock.fdpv.segment(min_size="10s")["duration"].sum() == pd.Timedelta("999s")
    zoned = series.tz_localize("Asia/Tokyo")
    arrow = zoned.set_axis(zoned.index.astype("timestamp[us, tz=Asia/Tokyo][pyarrow]"))
    ticks = [[text.get_text() for text in s.fdpv.plot().get_xticklabels()] for s in (zoned, arrow)]
    assert ticks[0] == ticks[1]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("freq", ["s", "5min", "h", "MS", "elapsed"])
def test_a_plot_can_be_laid_over_that_of_pandas(freq, zone):
    index = pd.timedelta_range(0, periods=1000, freq="s")
    if freq != "elapsed":
        index = pd.date_range("2000", periods=1000, freq=freq, tz=zone)
    series = example().set_axis(index)
    ax = series.plot(ax=plt.subplots()[1])
    series.fdpv.plot(ax=ax)
    theirs, ours = (line.get_xydata() for line in ax.lines[:2])
    np.testing.assert_allclose(ours, theirs)
    ax.figure.canvas.draw()


def recordings(rng, runs, size):
    """Beats of several tasks, each on a clock of its own."""
    parts = [
        pd.DataFrame({"task": k, "t": rng.uniform(0.5, 1, size).cumsum(), "y": white(rng, size)})
        for k in range(runs)
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(("runs", "size"), [(2, 30), (2, 5000), (5, 150), (60, 150), (40, 8)])
def test_a_clock_that_starts_again_is_refused(runs, size, rng):
    frame = recordings(rng, runs, size)
    for rows in (frame, frame[::-1]):
        with pytest.raises(ValueError, match=rf"starts again at row {size},.*`by`.*sort"):
            rows.fdpv.segment("y", on="t")
    series = frame.set_index("t")["y"]
    for data in (series, xr.DataArray(series)):
        with pytest.raises(ValueError, match=f"starts again at row {size},"):
            data.fdpv.outliers()
    assert frame.fdpv.segment("y", on="t", by="task")["n"].sum() == len(frame)
    assert series.sort_index().fdpv.segment()["n"].sum() == len(frame)


def test_a_restart_is_named_by_its_row_in_the_frame(rng):
    frame = pd.concat([recordings(rng, runs, 100).assign(subject=-runs) for runs in (1, 2)])
    frame.iloc[[120, 150], 1] = [np.nan, -5]
    with pytest.raises(ValueError, match="starts again at row 200,"):
        frame.fdpv.segment("y", on="t", by="subject")


@pytest.mark.parametrize("freq", ["s", "min", "5min"])
def test_local_times_across_the_autumn_change_need_their_zone(freq):
    zoned = pd.date_range("2026-10-25", "2026-10-25 05:00", freq=freq, tz="Europe/Paris")
    local = pd.Series(1.0, zoned.tz_localize(None))
    with pytest.raises(ValueError, match=r"where 2026-10-25 02:00:00 follows.*tz_localize"):
        local.fdpv.segment()
    assert len(local.tz_localize("Europe/Paris", ambiguous="infer").fdpv.segment()) == 1


def disordered(kind, rng):
    """A thousand times that are out of order, but belong to one recording."""
    t = np.arange(1000.0)
    if kind == "glitches":
        t -= 5.5 * (t // 100)
    elif kind == "jitter":
        t += 0.8 * white(rng, 1000)
    elif kind == "strays":
        t[rng.choice(1000, 40)] = rng.choice([0, 1e9, 333.5], 40)
    elif kind == "blocks":
        t = rng.permutation(t.reshape(20, 50)).reshape(-1)
    elif kind == "partly shuffled":
        rows = rng.choice(1000, 100, replace=False)
        t[rows] = t[rng.permutation(rows)]
    return t


@pytest.mark.parametrize("kind", ["glitches", "jitter", "strays", "blocks", "partly shuffled"])
def test_other_disorder_is_sorted(kind, rng):
    series = example().set_axis(disordered(kind, rng))
    expected = series.sort_index(kind="stable").fdpv.segment()
    pd.testing.assert_frame_equal(series.fdpv.segment(), expected)


def test_a_table_with_no_attrs_ignores_a_column_that_starts_again():
    frame = pd.DataFrame({"y": example().to_numpy(), "lap": np.r_[0:100, 0:1000][:1000]})
    frame.loc[999, "lap"] = 999
    table = frame.fdpv.segment("y")
    table.attrs = {}
    assert frame.fdpv.labels(table)["y"].max() == 2
