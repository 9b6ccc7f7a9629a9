"""DataArrays, in memory and lazy."""

import dask
import dask.dataframe as dd
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import fdpv_accessor
from signals import example

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


def grid(model="mean", time=None):
    values = np.array([example(model, seed) for seed in range(6)]).reshape(2, 3, 1000)
    values[0, 0] = np.nan
    values[1, 1, ::7] = np.nan
    values[1, 2, 500:] = np.nan
    coords = {
        "lat": ("lat", [10.0, 20.0], {"units": "degrees_north"}),
        "lon": [1, 2, 3],
        "time": pd.date_range("2000", periods=1000) if time is None else time,
        "depth": 5,
        "area": (("lat", "lon"), np.ones((2, 3))),
        "cycle": ("time", np.arange(1000)),
    }
    array = xr.DataArray(values, coords, ("lat", "lon", "time"), "sst", {"units": "K"})
    return array.transpose("lat", "time", "lon")


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("method", ["segment", "plsc"])
def test_each_cell_equals_its_series(model, method):
    array = grid(model)
    ds = getattr(array.fdpv, method)(model=model)
    assert ds["n_segments"].values.tolist() == [[0, 3, 3], [3, 3, 2]]
    per_sample = [array.fdpv.fitted(ds), array.fdpv.labels(ds), array.fdpv.outliers()]
    per_sample.append(array.fdpv.derivative("30D", model=model))
    assert all(result.dims == array.dims and "cycle" in result.coords for result in per_sample)
    for cell in ({"lat": 1, "lon": 1}, {"lat": 1, "lon": 2}):
        series = array[cell].to_series().fdpv
        table = getattr(series, method)(model=model)
        for name in table:
            np.testing.assert_array_equal(ds[name][cell][: len(table)], table[name], name)
        expected = [series.fitted(table), series.labels(table), series.outliers()]
        expected.append(series.derivative("30D", model=model))
        for result, own in zip(per_sample, expected, strict=True):
            np.testing.assert_allclose(result[cell], own.astype(float))


def test_padding_coordinates_and_units():
    array = grid("slope")
    ds = fdpv_accessor.segment(array, model="slope", slope_per="year", max_segments=5)
    assert ds["segment"].values.tolist() == list(range(5))
    assert set(ds.coords) == {"lat", "lon", "depth", "area", "segment"}
    assert ds["lat"].attrs == {"units": "degrees_north"}
    land = ds.isel(lat=0, lon=0)
    assert land["start"].isnull().all() and land["mean"].isnull().all()
    assert (land["start_pos"] == -1).all()
    assert [ds[name].attrs.get("units") for name in ("mean", "slope", "change", "p_value")] == [
        "K",
        "K/year",
        "K/year",
        None,
    ]
    assert array.fdpv.segment(model="slope")["slope"].attrs["units"] == "K/s"
    assert (array.fdpv.labels(ds).isel(lat=0, lon=0) == -1).all()


TIMES = {
    "standard": pd.date_range("2000", periods=1000),
    "zoned": pd.date_range("2000", periods=1000, tz="Asia/Tokyo"),
    "360_day": xr.date_range("1500", periods=1000, calendar="360_day", use_cftime=True),
    "elapsed": pd.timedelta_range(0, periods=1000, freq="h"),
    "years": np.arange(1000, 2000),
}


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("lazy", [False, True])
def test_results_survive_netcdf(time, lazy, tmp_path):
    array = grid("slope", TIMES[time])
    ds = (array.chunk(lat=1) if lazy else array).fdpv.segment(model="slope", A=[50, 90], p2=1e-3)
    ds.to_netcdf(tmp_path / "segments.nc")
    loaded = xr.load_dataset(tmp_path / "segments.nc", decode_timedelta=True)
    cell = {"lat": 1, "lon": 0}
    xr.testing.assert_equal(loaded[cell].isel(segment=slice(3)), ds[cell].isel(segment=slice(3)))
    xr.testing.assert_equal(loaded["start"].isnull(), ds["start"].isnull())
    xr.testing.assert_allclose(array.fdpv.fitted(loaded), array.fdpv.fitted(ds))
    assert len(array[cell].fdpv.plot(loaded[cell]).collections) == 1


@pytest.mark.parametrize("time", ["standard", "360_day", "years"])
def test_the_last_change_of_each_cell(time):
    ds = grid(time=TIMES[time]).fdpv.segment()
    last = ds.start.where(ds.segment > 0).max("segment", skipna=True)
    unchanged = last < TIMES[time][0] if time == "360_day" else last.isnull()
    assert unchanged.values.tolist() == [[True, False, False], [False] * 3]
    assert last.values[1, 2] == ds.start.values[1, 2, 1]


def test_cftime_durations_follow_the_calendar():
    ds = grid("slope", TIMES["360_day"]).fdpv.segment(model="slope", A="2month", slope_per="D")
    cell = ds.isel(lat=1, lon=0)
    assert cell["duration"].sum() == np.timedelta64(999, "D")
    assert cell["slope"][0] == pytest.approx(0.05, abs=0.003)


def test_one_dimension_needs_no_name():
    ds = xr.DataArray(example().to_numpy(), dims="beat").fdpv.segment()
    assert ds["n_segments"] == 3
    assert ds["start"].dims == ("segment",)


def test_errors_name_the_cell():
    array = grid()
    with pytest.raises(ValueError, match="dim='depth' is not a dimension"):
        array.fdpv.segment("depth")
    with pytest.raises(ValueError, match=r"cell lat=10.0, lon=2 has 3 segments.*max_segments=3"):
        array.fdpv.segment(max_segments=2)
    lazy = array.chunk(lat=1, lon=1).isel(lat=[1], lon=[0, 2]).fdpv.segment(max_segments=2)
    with pytest.raises(ValueError, match=r"cell lat=20.0, lon=1 has 3 segments"):
        lazy.compute()
    with pytest.warns(UserWarning, match=r"1 of 6 series.*cell lat=20.0, lon=3 \(500 samples\)"):
        array.fdpv.segment(A=300)
    spoilt = array.astype(object)
    spoilt[1, 4, 0] = "x"
    with pytest.raises(TypeError, match=r"2000-01-05.* in cell lat=20.0, lon=1 is 'x'"):
        spoilt.fdpv.segment()
    with pytest.raises(ValueError, match="other cells"):
        array.isel(lon=[0, 1]).fdpv.fitted(array.fdpv.segment())
    with pytest.raises(ValueError, match="Select a cell"):
        array.fdpv.plot()
    with pytest.raises(ValueError, match="no time axis"):
        grid(time=TIMES["years"]).chunk(lat=1).fdpv.segment(A="5s")


def test_coordinates_may_be_chunked_otherwise():
    array = grid().chunk(time=100)
    array["cycle"] = array["cycle"].variable.chunk(time=7)
    assert array.fdpv.labels(array.fdpv.segment()).max() == 2


def every_result(array, model):
    ds = array.fdpv.segment(model=model, max_segments=4)
    others = [array.fdpv.plsc(model=model, max_segments=4), array.fdpv.derivative(20, model=model)]
    return ds, *others, array.fdpv.outliers(), array.fdpv.fitted(ds), array.fdpv.labels(ds)


@pytest.mark.parametrize("chunks", [{"lat": 1, "lon": 2}, {"time": 130, "lon": 1}])
@pytest.mark.parametrize("scheduler", ["synchronous", "threads", "distributed"])
def test_lazy_equals_eager(model, chunks, scheduler, client):
    array = grid(model)
    expected = every_result(array, model)
    with dask.config.set(scheduler=refuse_to_compute):
        lazy = every_result(array.chunk(chunks), model)
        assert all(dask.is_dask_collection(result) for result in lazy)
    computed = dask.compute(*lazy, scheduler=client if scheduler == "distributed" else scheduler)
    for found, wanted in zip(computed, expected, strict=True):
        xr.testing.assert_identical(found, wanted)


def test_the_recipe_for_dask_dataframes(client):
    subjects = [example(seed=k).reset_index(name="hr").assign(subject=k) for k in range(5)]
    frame = pd.concat(subjects).sort_values("index", kind="stable", ignore_index=True)

    def segment(part):
        import fdpv_accessor

        return fdpv_accessor.segment(part, columns="hr", on="index", by="subject")

    lazy = (
        dd.from_pandas(frame, npartitions=8)
        .shuffle("subject")
        .map_partitions(segment, meta=segment(frame[:0]))
    )
    table = client.compute(lazy).result().sort_values(["subject", "segment"], ignore_index=True)
    pd.testing.assert_frame_equal(table, segment(frame), check_dtype=False)


@pytest.mark.parametrize("shape", [(300, 0), (0, 3)])
def test_empty_dimensions(shape, model):
    array = xr.DataArray(np.zeros(shape), dims=("time", "cell"))
    for version in (array, array.chunk()):
        ds = version.fdpv.segment(model=model).compute()
        assert ds["n_segments"].values.tolist() == [0] * shape[1]
        assert version.fdpv.fitted(ds).shape == version.fdpv.outliers().shape == shape


def with_nanoseconds(freq):
    return pd.date_range("2000-01-01 00:00:00.000000001", periods=1000, freq=freq)


AXES = TIMES | {
    "ns": pd.date_range("2000", periods=1000, unit="ns"),
    "odd ns": with_nanoseconds("1001ns"),
    "elapsed ns": pd.timedelta_range(0, periods=1000, freq="D", unit="ns"),
    "noleap": xr.date_range("2000", periods=1000, freq="7s", calendar="noleap", use_cftime=True),
}
CLASSIC = [{"format": "NETCDF4_CLASSIC"}, {"format": "NETCDF3_64BIT"}, {"engine": "scipy"}]


@pytest.mark.parametrize("how", CLASSIC, ids=str)
@pytest.mark.parametrize("time", AXES)
@pytest.mark.parametrize("lazy", [False, True])
def test_results_survive_classic_netcdf(time, lazy, how, tmp_path):
    array = grid("slope", AXES[time])
    source = array.chunk(lat=1) if lazy else array
    ds = source.fdpv.segment(model="slope", continuous=True, max_segments=4)
    ds.to_netcdf(tmp_path / "segments.nc", **how)
    loaded = xr.load_dataset(tmp_path / "segments.nc", decode_timedelta=True)
    cell, real = {"lat": 1, "lon": 0}, {"segment": slice(3)}
    xr.testing.assert_equal(loaded[cell][list(ds)].isel(real), ds[cell].isel(real))
    xr.testing.assert_allclose(array.fdpv.fitted(loaded), array.fdpv.fitted(ds))
    xr.testing.assert_equal(array.fdpv.labels(loaded), array.fdpv.labels(ds))
    assert "boundary" in array[cell].fdpv.plot(loaded[cell]).get_legend_handles_labels()[1]


def test_years_of_nanoseconds_are_stored_as_exactly_as_the_axis(tmp_path):
    array = grid(time=with_nanoseconds("D"))
    ds = array.fdpv.segment()
    ds.to_netcdf(tmp_path / "exact.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "exact.nc")["start"], ds["start"])
    array["time"].encoding = {"units": "days since 2000-01-01", "dtype": "float64"}
    array.fdpv.segment().to_netcdf(tmp_path / "classic.nc", format="NETCDF4_CLASSIC")
    error = xr.load_dataset(tmp_path / "classic.nc")["start"] - ds["start"]
    assert abs(error / np.timedelta64(1, "us")).max() < 1


@pytest.mark.parametrize("calendar", ["standard", "360_day", "noleap"])
def test_a_file_marks_its_padding_as_missing(calendar, tmp_path):
    attrs = {"units": "hours since 2000-01-01", "calendar": calendar}
    array = grid(time=("time", np.arange(1000), attrs))
    ds = array.fdpv.segment()
    ds.to_netcdf(tmp_path / "segments.nc")
    padding = (ds["segment"] >= ds["n_segments"]).transpose(*ds["n"].dims).values
    with netCDF4.Dataset(tmp_path / "segments.nc") as file:
        for name in ("n", "n_outliers", "start_pos", "stop_pos", "start", "end", "mean"):
            np.testing.assert_array_equal(file[name][:].mask, padding, name)
    loaded = xr.load_dataset(tmp_path / "segments.nc")
    assert all(pd.isna(date) or date.year < 1500 for date in loaded["start"].values[padding])
    xr.testing.assert_equal(array.fdpv.fitted(loaded), array.fdpv.fitted(ds))


@pytest.mark.parametrize("units", ["degC", "K", "degrees_Celsius", "°F", "Celsius"])
def test_differences_of_temperature_say_so(units, model):
    array = grid(model).assign_attrs(units=units)
    ds = array.fdpv.segment(model=model)
    marked = {name for name in ds if "units_metadata" in ds[name].attrs}
    own = {"mean": [], "slope": ["slope", "slope_se", "jump"], "variance": ["noise_std"]}[model]
    assert marked >= {"std", "change", "change_se", *own}
    assert not marked & {"mean", "level", "intercept", "p_value", "start"}
    for difference in (ds["change"], array.fdpv.derivative(20, model=model)):
        assert difference.attrs["units_metadata"] == "temperature: difference"
    assert array.fdpv.fitted(ds).attrs == {"units": units}


def test_levels_keep_what_the_data_say_of_their_temperature():
    ds = grid().assign_attrs(units_metadata="temperature: on_scale").fdpv.segment()
    assert ds["level"].attrs["units_metadata"] == "temperature: on_scale"
    assert ds["std"].attrs["units_metadata"] == "temperature: difference"
    assert grid().assign_attrs(units="kg").fdpv.segment()["change"].attrs == {"units": "kg"}


def test_coordinates_name_no_bounds_that_are_not_there():
    array = grid()
    array["lat"].attrs["bounds"] = "lat_bnds"
    array["lon"].encoding["bounds"] = "lon_bnds"
    ds = array.fdpv.segment()
    assert ds["lat"].attrs == {"units": "degrees_north"}
    assert "bounds" not in ds["lon"].encoding
    assert (array["lat"].attrs["bounds"], array["lon"].encoding["bounds"]) == (
        "lat_bnds",
        "lon_bnds",
    )


def test_times_for_each_cell_are_refused_with_a_way_that_works():
    values = [example(seed=seed).to_numpy() for seed in range(2)]
    array = xr.DataArray(values, {"subject": ["a", "b"], "time": np.arange(1000)})
    times = pd.DataFrame({"subject": ["a", "b"], "start": [300, 700]})
    starts = times.set_index("subject")["start"]
    forms = [times, starts, starts.to_xarray(), starts.to_dict(), np.array([[300], [700]])]
    for at in (*forms, array.fdpv.segment(), array.fdpv.segment()["start"]):
        with pytest.raises(ValueError, match=r"one list of times.*on='time', by=\['subject'\]"):
            array.fdpv.segment(at=at)
    frame = array.to_dataframe("value").reset_index()
    table = frame.fdpv.segment("value", on="time", by=["subject"], at=times)
    assert table["start"].tolist() == [0, 300, 0, 700]
    shared = array.fdpv.segment(at=times[["start"]])
    assert shared["start"].values.tolist() == [[0, 300, 700]] * 2
    with pytest.raises(TypeError, match=r"list of times, not a dict.*`by`"):
        frame.fdpv.segment("value", on="time", by="subject", at=starts.to_dict())


def test_plsc_points_to_segment_for_its_options():
    with pytest.raises(TypeError, match=r"segment\(period=\.\.\.\), or pass a sine"):
        grid().fdpv.plsc(period="1 year")
    with pytest.raises(TypeError, match=r"Use segment\(max_gap=\.\.\.\)\."):
        example().fdpv.plsc(max_gap="5s")
