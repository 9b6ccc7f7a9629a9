"""A clear case of each model, and the checks that every container must pass with it."""

import io
import pickle

import dask
import numpy as np
import pandas as pd
import xarray as xr
from numpy.testing import assert_allclose

from signals import white

TIMES = pd.date_range("2026-03-01", periods=1000, freq="s", name="time")
SIZES = (300, 400, 300)
BANDS = {"slow": (0.02, 0.15), "fast": (0.15, 0.4)}
CASES = ("meanvar", "regression", "response", "spectrum", "bands", "knots")


def case(name, seed=0):
    """A series with changes at CHANGES, and the options that find them."""
    rng, t = np.random.default_rng(seed), np.arange(1000)
    noise, options = white(rng, 1000), {"model": name}
    if name == "meanvar":
        values = np.repeat([0, 4, 4], SIZES) + np.repeat([1, 1, 4], SIZES) * noise
    elif name == "regression":
        options["exog"] = x = pd.Series(5 + white(rng, 1000), TIMES, name="x")
        values = np.repeat([1, -9, 0], SIZES) + np.repeat([1, 3, 3], SIZES) * x.values + noise / 2
    elif name == "response":
        rise, fall = (1 - np.exp(-(t - at).clip(0) / tau) for at, tau in ((300, 20), (700, 40)))
        values = 70 + 60 * rise - 40 * fall + noise
    elif name == "knots":
        values = 0.5 * (t - 299.5).clip(0) - 0.8 * (t - 699.5).clip(0) + noise
        options = {"model": "slope", "continuous": True}
    else:
        values = 3 * np.sin(2 * np.pi * np.repeat([0.08, 0.3, 0.08], SIZES).cumsum()) + noise
        options = {"model": "spectrum"} | ({"bands": BANDS} if name == "bands" else {})
    return pd.Series(values, TIMES, name="y"), options


def background(options):
    return {name: options[name] for name in ("exog", "period") if name in options}


def through_csv(table, index_col=None):
    dates = [name for name in table if table[name].dtype.kind == "M"]
    text = io.StringIO(table.to_csv(index=index_col is not None))
    return pd.read_csv(text, index_col=index_col, parse_dates=dates)


def assert_same(got, table, rtol=1e-5):
    """`got` is a table or a Dataset, maybe padded, that holds the columns of `table`."""
    for name in table:
        own, expected = np.asarray(got[name])[: len(table)], table[name].to_numpy()
        if expected.dtype.kind == "f":
            assert_allclose(own, expected, rtol=rtol, atol=1e-9, err_msg=name)
        elif expected.dtype.kind == "M":
            assert_allclose(
                *((v - expected[-1]) / np.timedelta64(1, "s") for v in (own, expected)),
                atol=1e-3,
                err_msg=name,
            )
        else:
            assert own.tolist() == expected.tolist(), name


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")


def assert_containers_agree(series, options, tmp_path):
    """As the second of two groups in shuffled rows, and as the second of two cells."""
    table = series.fdpv.segment(**options)
    fit = series.fdpv.fitted(table, **background(options))
    other = pd.Series(white(np.random.default_rng(9), len(series)), series.index)
    own, parts = (
        dict(options),
        [pd.DataFrame({"y": other, "id": 1}), series.to_frame("y").assign(id=2)],
    )
    if "exog" in own:
        parts, own["exog"] = [part.assign(x=options["exog"]) for part in parts], "x"
    frame = pd.concat(parts).rename_axis("time").reset_index().sample(frac=1, random_state=0)
    long = frame.fdpv.segment("y", on="time", by="id", **own)
    assert_same(long[long["id"] == 2], table)
    fits = frame.fdpv.fitted(long, on="time", by="id", **background(own))["y"]
    assert_allclose(fits.sort_index()[len(series) :], fit, rtol=1e-5, atol=1e-6)

    array = xr.DataArray([other, series], {"id": [1, 2], "time": series.index.values}, name="y")
    if "exog" in own:
        own["exog"] = xr.DataArray(options["exog"].values, {"time": array["time"]}, name="x")
    ds = array.fdpv.segment(**own)
    assert_same(ds.sel(id=2), table)
    with dask.config.set(scheduler=refuse_to_compute):
        lazy = array.chunk(id=1).fdpv.segment(**own)
        fits = array.chunk(id=1).fdpv.fitted(lazy, **background(own))
    assert dask.is_dask_collection(lazy["p_value"]) and dask.is_dask_collection(fits)
    lazy, fits = dask.compute(*pickle.loads(pickle.dumps((lazy, fits))), scheduler="sync")
    assert lazy["n_segments"].sel(id=2) == len(table)
    assert_same(lazy.sel(id=2), table)
    assert_allclose(fits.sel(id=2), fit, rtol=1e-5, atol=1e-6)
    lazy.to_netcdf(tmp_path / "table.nc")
    back = xr.load_dataset(tmp_path / "table.nc")
    assert_same(back.sel(id=2), table)
    assert_allclose(array.fdpv.fitted(back, **background(own)), fits, rtol=1e-5, atol=1e-6)
