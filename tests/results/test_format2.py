"""Tables that the second release stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

FOLDER = Path(__file__).parents[1] / "format2"
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")

SECONDS = np.arange(600.0)
CYCLE = 3 * np.sin(2 * np.pi * SECONDS / 20)
# The options of each table.
CASES = {
    "mean": {},
    "slope": {"model": "slope"},
    "hinges": {"model": "slope", "continuous": True},
    "variance": {"model": "variance"},
    "meanvar": {"model": "meanvar"},
    "regression": {"model": "regression", "exog": "x"},
    "response": {"model": "response"},
    "spectrum": {"model": "spectrum"},
    "bands": {"model": "spectrum", "bands": "hrv"},
    "period": {"period": "20s"},
    "exog": {"exog": "x"},
    "joint": {"joint": True},
}


def recording(name):
    """Ten minutes of `y`, which changes after 200 and 400 s, a covariate `x` and a channel `z`."""
    noise, x, other = np.random.default_rng(0).normal(size=(3, 600))
    steps = np.repeat([0.0, 6, 2], 200)
    ramps = np.repeat([0.1, -0.2, 0.1], 200).cumsum()
    rise, fall = (1 - np.exp(-(SECONDS - onset).clip(0) / 20) for onset in (200, 400))
    rhythm = 5 * np.sin(2 * np.pi * np.repeat([0.25, 0.1, 0.25], 200) * SECONDS)
    signals = {
        "slope": ramps + steps,
        "hinges": ramps,
        "variance": np.repeat([0, 4, 0], 200) * noise,
        "meanvar": steps + np.repeat([0, 3, 0], 200) * noise,
        "regression": steps + np.repeat([1, 4, -2], 200) * x,
        "response": 40 * rise - 30 * fall,
        "spectrum": rhythm,
        "bands": rhythm,
        "period": steps + CYCLE,
        "exog": steps + 3 * x,
    }
    y = 50 + signals.get(name, steps) + noise
    if name in ("mean", "joint"):
        y[100] += 40  # an outlier, which parts `level` from `mean`
    time = pd.date_range("2026-03-01", periods=600, freq="s", name="time")
    return pd.DataFrame({"y": y, "x": x, "z": other - steps}, time)


def stored(name, kind):
    """The table, its rows about `y`, and the data and the options to open it with."""
    frame, path = recording(name), FOLDER / f"{name}.{kind}"
    if kind == "nc":
        table, frame = xr.load_dataset(path), frame.to_xarray()
        rows = (table.sel(channel="y") if name == "joint" else table).to_dataframe()
        data = frame[["y", "z"]].to_dataarray("channel") if name == "joint" else frame["y"]
    else:
        table, frame = getattr(pd, f"read_{kind}")(path), frame.tz_localize("Asia/Tokyo")
        rows = table[table["variable"] == "y"] if name == "joint" else table
        data = frame[["y", "z"]] if name == "joint" else frame["y"]
    options = {"exog": frame["x"]} if "exog" in CASES[name] else {}
    if name == "period" and kind == "csv":  # a CSV has no attrs
        options["period"] = "20s"
    return table, rows.reset_index(drop=True), data, options


def of_y(result):
    if isinstance(result, pd.DataFrame):
        result = result["y"]
    elif result.ndim == 2:
        result = result.sel(channel="y")
    return np.asarray(result, float)


def stated_fit(name, rows, segment, fitted):
    """The fit by the table's numbers. Only what no column holds is taken from `fitted`."""
    own = rows.iloc[segment].reset_index(drop=True)
    x, elapsed = recording(name)["x"].to_numpy(), SECONDS - own["start_pos"]
    if name in ("slope", "hinges"):
        return own["intercept"] + own["slope"] * elapsed
    if name == "regression":
        return own["intercept"] + own["coef_x"] * x
    if "level" not in own:
        return own["mean"]
    rest = (fitted - own["level"]).to_numpy()
    if name == "response":  # each curve's distance from its plateau at the onset
        return own["level"] + rest[own["start_pos"]] * np.exp(-elapsed / own["tau"]).fillna(0)
    if name == "period":  # one cycle, with a mean of 0
        np.testing.assert_allclose(rest, CYCLE, atol=0.7)
        return own["level"] + np.tile(rest[:20] - rest[:20].mean(), 30)
    if name == "exog":  # one coefficient
        coefficient = np.polyfit(x, rest, 1)[0]
        assert coefficient == pytest.approx(3, abs=0.1)
        return own["level"] + coefficient * (x - x.mean())
    return own["level"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "nc"])
@pytest.mark.parametrize("name", CASES)
def test_a_stored_table_gives_its_own_fit(name, kind):
    table, rows, data, options = stored(name, kind)
    segment = np.repeat(rows.index, rows["stop_pos"] - rows["start_pos"])
    np.testing.assert_array_equal(of_y(data.fdpv.labels(table)), segment)
    fitted = of_y(data.fdpv.fitted(table, **options))
    # Time constants are sought in single precision, whose last digits differ between processors.
    tolerance = 1e-3 if name == "response" else 1e-5
    np.testing.assert_allclose(fitted, stated_fit(name, rows, segment, fitted), atol=tolerance)
    for ax in np.atleast_1d(data.fdpv.plot(table, **options)):
        assert {"boundary", "95% interval"} <= set(ax.get_legend_handles_labels()[1])


@pytest.mark.parametrize("kind", ["csv", "parquet", "nc"])
@pytest.mark.parametrize("name", CASES)
def test_a_stored_table_gives_its_regressions(name, kind):
    table, rows, data, options = stored(name, kind)
    if kind == "nc":  # a DataArray has no regression, so its table goes to the Series
        frame = recording(name)
        table, data = rows, frame["y"]
        options = {"exog": frame["x"]} if options else {}
        options |= {"period": "20s"} if name == "period" else {}
    elif name == "joint":
        options["columns"] = "y"
    if name == "response":
        with pytest.raises(ValueError, match="no OLS fit"):
            data.fdpv.regression(table, 1, **options)
        return
    # The last two segments hold no outlier, which OLS would not leave out.
    alone = data.fdpv.regression(table, 2, **options)
    both = data.fdpv.regression(table, 2, boundary=True, **options)
    assert (alone.nobs, both.nobs) == (rows["n"][2], rows["n"][1] + rows["n"][2])
    row = rows.iloc[2]
    if name == "regression":
        assert alone.params.tolist() == pytest.approx([row["intercept"], row["coef_x"]])
    elif name in ("variance", "spectrum", "bands"):
        assert alone.params["const"] == pytest.approx(row["mean"])
    else:  # knots and covariates are fitted to all segments in the table, and to two here
        tolerance = 0.01 if name in ("hinges", "exog") else 1e-6
        assert both.params["change"] == pytest.approx(row["change"], rel=tolerance)


def test_a_stored_response_has_its_curves_whatever_the_present_rules_say():
    table, _, data, _ = stored("response", "parquet")
    table.loc[1, "tau"] = np.nan
    assert data.fdpv.fitted(table)[200:400].nunique() == 1
