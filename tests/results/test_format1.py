"""Tables that the first release stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from signals import example

FOLDER = Path(__file__).parents[1] / "format1"
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


@pytest.mark.parametrize("kind", ["csv", "parquet", "nc"])
@pytest.mark.parametrize("name", ["mean", "slope", "hinges", "variance"])
def test_a_stored_table_gives_its_own_fit(name, kind):
    series, path = example("slope" if name == "hinges" else name), FOLDER / f"{name}.{kind}"
    if kind == "nc":
        data, table = xr.DataArray(series.rename_axis("time")), xr.load_dataset(path)
    else:
        data, table = series.tz_localize("Asia/Tokyo"), getattr(pd, f"read_{kind}")(path)
    starts, stops = np.asarray(table["start_pos"]), np.asarray(table["stop_pos"])
    segment = np.repeat(range(3), stops - starts)
    expected = np.asarray(table["mean"])[segment]
    if "slope" in table:
        elapsed = np.arange(1000) - starts[segment]
        expected = np.asarray(table["intercept"])[segment]
        expected = expected + np.asarray(table["slope"])[segment] * elapsed
    np.testing.assert_array_equal(data.fdpv.labels(table), segment)
    np.testing.assert_allclose(data.fdpv.fitted(table), expected, atol=1e-9)
    labels = data.fdpv.plot(table).get_legend_handles_labels()[1]
    assert {"fit", "boundary", "95% interval"} <= set(labels)


@pytest.mark.parametrize("kind", ["csv", "parquet", "nc"])
@pytest.mark.parametrize("name", ["mean", "slope", "hinges", "variance"])
def test_a_stored_table_gives_its_regressions(name, kind):
    series, path = example("slope" if name == "hinges" else name), FOLDER / f"{name}.{kind}"
    if kind == "nc":  # a DataArray has no regression, so its table goes to the Series
        table = xr.load_dataset(path).to_dataframe()
    else:
        series, table = series.tz_localize("Asia/Tokyo"), getattr(pd, f"read_{kind}")(path)
    alone, row = series.fdpv.regression(table, 1), table.iloc[1]
    both = series.fdpv.regression(table, 1, boundary=True)
    assert (alone.nobs, both.nobs) == (row["n"], row["stop_pos"])
    if name == "variance":
        assert alone.params["const"] == pytest.approx(row["mean"])
    else:  # joined lines are fitted to all segments in the table, and to two here
        tolerance = 0.01 if name == "hinges" else 1e-6
        assert both.params["change"] == pytest.approx(row["change"], rel=tolerance)
        assert ("jump" in both.params) == (name == "slope")
