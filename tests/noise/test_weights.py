"""Samples of known precision."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.regression.linear_model import WLS

from signals import changes, white

TIME = np.arange(300)
LATE = 1.0 * (TIME >= 150)


def readings(rng, model="mean"):
    """A change at 150 in `y`, with a covariate `x` and the weights `w`."""
    errors, x = rng.choice([0.3, 1, 3], 300), white(rng, 300)
    change = {"mean": 1, "slope": 0.03 * (TIME - 150), "regression": 1 + x}[model]
    return pd.DataFrame({"y": LATE * change + errors * white(rng, 300), "x": x, "w": errors**-2})


def given(frame, model):
    return {"weights": frame["w"]} | ({"exog": frame["x"]} if model == "regression" else {})


each_model = pytest.mark.parametrize("model", ["mean", "slope", "regression"])


@each_model
def test_the_classical_test_is_that_of_wls(model, rng):
    frame = readings(rng, model)
    series, options = frame["y"], given(frame, model)
    table = series.fdpv.segment(model=model, noise="iid", at=[150], **options)
    shared = {"mean": [], "slope": [TIME - 150], "regression": [frame["x"]]}[model]
    shared = np.column_stack([np.ones(300), *shared])
    full = WLS(series, np.hstack([shared, shared * LATE[:, None]]), frame["w"]).fit()
    p_value = full.compare_f_test(WLS(series, shared, frame["w"]).fit())[1]

    assert_allclose(table["p_value"][1], p_value, rtol=1e-6)
    assert_allclose(series.fdpv.fitted(table, **options), full.fittedvalues, atol=1e-9)
    assert_allclose(series.fdpv.regression(table, 1, boundary=True, **options).ssr, full.ssr)
    if model != "regression":
        assert_allclose(table["change"][1], full.params.iloc[-1])
        assert_allclose(table["change_se"][1], full.bse.iloc[-1])
    own = WLS(series[150:], shared[150:], frame["w"][150:]).fit()
    if model == "slope":
        assert_allclose(table["slope_p_value"][1], own.pvalues.iloc[1], rtol=1e-6)
    if model == "regression":
        assert_allclose(table["coef_x_se"][1], own.bse.iloc[1])


def test_a_cycle_is_fitted_with_the_weights(rng):
    frame = readings(rng)
    series = frame["y"] + TIME % 4
    table = series.fdpv.segment(weights=frame["w"], period=4, noise="iid", at=[150])
    fit = WLS(series, np.column_stack([LATE, np.eye(4)[TIME % 4]]), frame["w"]).fit()
    assert_allclose(table["change"][1], fit.params.iloc[0], rtol=1e-5)


@each_model
def test_the_search_finds_the_change(model, rng):
    frame = readings(rng, model)
    table = frame["y"].fdpv.segment(model=model, **given(frame, model))
    assert changes(table) == pytest.approx([150], abs=25 if model == "slope" else 5)
    assert table["significant"][1]


def test_plsc_minimises_the_weighted_squares(rng):
    frame = readings(rng)[120:180].reset_index(drop=True)

    def cost(cut):
        steps = np.column_stack([frame.index < cut, frame.index >= cut]) * 1.0
        return WLS(frame["y"], steps, frame["w"]).fit().ssr

    table = frame["y"].fdpv.plsc(weights=frame["w"], n_changes=1, min_size=3)
    assert changes(table) == [min(range(3, 58), key=cost)]


@pytest.mark.parametrize("factor", [1e-200, 7, 1e200])
def test_only_the_ratios_of_the_weights_count(factor, rng):
    frame = readings(rng)
    tables = (frame["y"].fdpv.segment(weights=frame["w"] * k) for k in (1, factor))
    assert_frame_equal(*tables)


def test_mean_and_std_stay_unweighted(rng):
    frame = readings(rng)
    row = frame["y"].fdpv.segment(weights=frame["w"], at=[150]).iloc[0]
    assert_allclose([row["mean"], row["std"]], frame["y"][:150].agg(["mean", "std"]))


@pytest.mark.parametrize("nothing", [0, np.nan])
def test_a_sample_with_no_weight_is_skipped(nothing, rng):
    frame, skipped = readings(rng), TIME % 7 == 3
    table = frame["y"].mask(skipped, 1e6).fdpv.segment(weights=frame["w"].mask(skipped, nothing))
    assert_frame_equal(table, frame["y"].mask(skipped).fdpv.segment(weights=frame["w"]))


def test_weights_come_in_the_forms_of_exog(rng):
    frame = readings(rng)
    weights, expected = frame["w"], frame["y"].fdpv.segment(weights=frame["w"])
    for form in (weights[::-1], weights.to_numpy(), weights.tolist(), frame[["w"]]):
        assert_frame_equal(frame["y"].fdpv.segment(weights=form), expected)
    for form in ("w", ["w"]):
        assert_allclose(frame[["y", "w"]].fdpv.segment(weights=form)["level"], expected["level"])


def test_bad_weights_are_refused(rng):
    frame = readings(rng)
    segment = frame["y"].fdpv.segment
    for bad in (-2, np.inf):
        with pytest.raises(ValueError, match=f"not negative, but {bad} stands at label 5"):
            segment(weights=frame["w"].mask(TIME == 5, bad))
    with pytest.raises(ValueError, match=r"shape \(299,\), but the data have 300 rows"):
        segment(weights=np.ones(299))
    with pytest.raises(TypeError, match="Only a DataFrame's own method takes a name"):
        segment(weights="w")
    with pytest.raises(ValueError, match=r"weights serve the models.*not 'variance'"):
        segment(weights=frame["w"], model="variance")


def test_a_table_needs_its_weights_again(rng):
    frame = readings(rng)
    table = frame["y"].fdpv.segment(weights=frame["w"])
    with pytest.raises(ValueError, match="Pass the same weights to fitted"):
        frame["y"].fdpv.fitted(table)
    table.attrs = {}
    with pytest.raises(ValueError, match="weights="):
        frame["y"].fdpv.fitted(table)
    assert_allclose(frame["y"].fdpv.fitted(table, weights=frame["w"]).unique(), table["level"])


def test_each_group_equals_its_series(rng):
    parts = [readings(rng).assign(subject=k, time=TIME) for k in range(3)]
    study = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    table = study.fdpv.segment("y", on="time", by="subject", weights="w")
    alone = pd.concat(part["y"].fdpv.segment(weights=part["w"]) for part in parts)
    columns = ["start_pos", "level", "change_se", "p_adjusted"]
    assert_allclose(table[columns], alone[columns], rtol=1e-6)
    # The table remembers the column.
    fitted = study.fdpv.fitted(table, by="subject")["y"]
    assert_allclose(fitted.sort_index().unique(), table["level"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_series_with_no_weight_has_no_segment(rng):
    study = pd.concat([readings(rng).assign(subject=0), readings(rng).assign(subject=1, w=0.0)])
    table = study.fdpv.segment("y", by="subject", weights="w")
    grid = study.set_index("subject", append=True).rename_axis(["time", "subject"]).to_xarray()
    ds = grid["y"].fdpv.segment(weights=grid["w"])
    assert set(table["subject"]) == {0}
    assert study.fdpv.fitted(table, by="subject")["y"].count() == 300
    assert study.fdpv.labels(table, by="subject")["y"].count() == 300
    assert grid["y"].fdpv.fitted(ds, weights=grid["w"]).count() == 300
    assert (grid["y"].fdpv.labels(ds) >= 0).sum() == 300


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("method", ["segment", "plsc"])
@pytest.mark.parametrize("lazy", [False, True])
def test_each_cell_equals_its_series(method, lazy, rng):
    parts = [readings(rng) for _ in range(2)]
    grid = xr.concat([part.rename_axis("time").to_xarray() for part in parts], "cell")
    grid = grid.chunk(cell=1, time=100) if lazy else grid
    with dask.config.set(scheduler=refuse_to_compute):
        ds = getattr(grid["y"].fdpv, method)(weights=grid["w"].T)
        fitted = grid["y"].fdpv.fitted(ds, weights=grid["w"])
    for k, part in enumerate(parts):
        table = getattr(part["y"].fdpv, method)(weights=part["w"])
        assert_allclose(ds["change_se"][k, : len(table)], table["change_se"], rtol=1e-6)
        assert_allclose(fitted[k], part["y"].fdpv.fitted(table, weights=part["w"]))
    with pytest.raises(ValueError, match="not negative"):
        grid["y"].fdpv.segment(weights=-grid["w"]).compute()
