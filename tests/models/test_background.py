"""Cycles and covariates that all segments share."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose

from cases import SIZES, TIMES, assert_containers_agree, assert_same, through_csv
from signals import CHANGES, changes, example, white

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")

SHAPE = 10 * (np.arange(25) < 5) + np.arange(25) % 3
SHAPE = SHAPE - SHAPE.mean()
CYCLE = np.tile(SHAPE, 40)
X = pd.Series(50 + 5 * white(np.random.default_rng(7), 1000), TIMES, name="x")


def case(name, model="mean"):
    series, options = example(model).rename_axis("time"), {}
    if name != "exog":
        series, options["period"] = series + CYCLE, "25s"
    if name != "period":
        series, options["exog"] = series + 2 * (X - X.mean()), X
    return series.rename("y"), options


@pytest.fixture(params=["period", "exog", "both"])
def name(request):
    return request.param


def test_changes_are_found_under_the_background(name, model):
    series, options = case(name, model)
    table, plain = (
        series.fdpv.segment(model=model, **options),
        example(model).fdpv.segment(model=model),
    )
    assert changes(table) == pytest.approx(changes(plain), abs=15 if model == "slope" else 4)
    column = {"mean": "level", "slope": "slope", "variance": "change"}[model]
    assert_allclose(table[column], plain[column], rtol=0.1, atol=0.05 * (model == "mean"))
    assert_allclose(table["mean"], series.groupby(series.fdpv.labels(table)).mean())


def test_containers_agree(name, tmp_path):
    series, options = case(name)
    series.iloc[5::37] = np.nan
    assert_containers_agree(series, options, tmp_path)


def test_the_fit_is_that_of_ols(name):
    series, options = case(name)
    table = series.fdpv.segment(noise="iid", **options)
    design = [np.eye(3)[series.fdpv.labels(table).to_numpy(int)]]
    if "period" in options:
        phases = np.eye(25)[np.arange(1000) % 25]
        design.append(phases[:, 1:] - phases[:, :1])
    if "exog" in options:
        design.append(X - X.mean())
    ols = sm.OLS(series.values, np.column_stack(design)).fit()
    assert_allclose(table["level"], ols.params[:3], atol=1e-3)
    assert_allclose(series.fdpv.fitted(table, **options), ols.fittedvalues, atol=1e-3)
    back = through_csv(table, "segment")
    assert_allclose(series.fdpv.fitted(back, **options), ols.fittedvalues, atol=1e-3)
    assert len(series.fdpv.plot(back, **options).lines) >= 2
    across = series.fdpv.regression(table, 1, boundary=True, **options)
    assert across.params["change"] == pytest.approx(table["change"][1], abs=0.02)


@pytest.mark.parametrize("method", ["fitted", "plot"])
@pytest.mark.parametrize("name", ["period", "exog"])
def test_a_table_without_its_background_is_refused(name, method):
    series, options = case(name)
    back = through_csv(series.fdpv.segment(**options), "segment")
    with pytest.raises(ValueError, match=r"period|exog"):
        getattr(series.fdpv, method)(back)


def test_lines_without_their_background_are_refused(name):
    series, options = case(name, "slope")
    back = through_csv(series.fdpv.segment(model="slope", **options), "segment")
    series.fdpv.fitted(back, **options)
    with pytest.raises(ValueError, match="period=, exog= and weights="):
        series.fdpv.fitted(back)
    with pytest.raises(ValueError, match="period=, exog= and weights="):
        series.fdpv.regression(back, 1)


def test_a_table_with_a_background_lends_its_boundaries(name):
    series, options = case(name)
    back, other = through_csv(series.fdpv.segment(**options), "segment"), example()
    means = other.groupby(other.fdpv.labels(back)).transform("mean")
    assert_allclose((other + 1).fdpv.fitted(back), means + 1)


@pytest.mark.parametrize("noise", ["auto", "iid"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-40, 0), (1e80, 0), (1, 1e9)])
def test_a_table_with_no_background_is_never_refused(rng, model, noise, scale, offset):
    frame = pd.DataFrame(rng.standard_normal((1000, 12)), TIMES, list("abcdefghijkl"))
    frame = frame.add(example(model), axis=0).mask(rng.random(frame.shape) < 0.02)
    frame = (frame + 50 * (rng.random(frame.shape) < 0.002)) * scale + offset
    table = frame.fdpv.segment(model=model, noise=noise)
    frame.fdpv.fitted(through_csv(table))


def test_a_table_remembers_its_period_but_not_its_covariates():
    series, options = case("both")
    table = series.fdpv.segment(**options)
    assert_allclose(series.fdpv.fitted(table, exog=X), series.fdpv.fitted(table, **options))
    with pytest.raises(ValueError, match="exog"):
        series.fdpv.fitted(table)


def test_the_background_alone_is_no_change(name, rng):
    series, options = case(name)
    alone = series - example().values
    assert len(alone.fdpv.segment(**options)) == 1
    assert len((alone * 0 + 3).fdpv.segment(**options)) == 1
    assert (alone * np.nan).fdpv.segment(**options).empty
    assert sum(len((alone + white(rng, 1000)).fdpv.segment(**options)) > 1 for _ in range(20)) <= 3


@pytest.mark.parametrize("name", ["period", "exog"])
def test_an_empty_series(name):
    series, options = case(name)
    assert series[:0].fdpv.segment(**options).empty


def test_plsc_takes_covariates():
    assert changes(case("exog")[0].fdpv.plsc(exog=X)) == pytest.approx(CHANGES, abs=3)


def test_units_and_limits(name):
    series, options = case(name)
    table = series.fdpv.segment(**options)
    scaled = (series * 1e-6 + 100).fdpv.segment(**options)
    assert_allclose(scaled["change"], table["change"] * 1e-6, rtol=1e-3)
    assert changes(series.fdpv.segment(n_changes=1, **options)) == changes(table)[:1]
    assert changes(series.fdpv.segment(min_change=2.5, **options)) == changes(table)[:1]
    assert changes(series.fdpv.segment(p2=1e-4, min_size="100s", **options)) == changes(table)
    series.iloc[480:543] = np.nan
    paused = series.fdpv.segment(max_gap="10s", **options)
    assert_allclose(paused["level"], [0, 3, 3, 1], atol=0.3)


def test_spikes_do_not_enter_the_background(name):
    series, options = case(name)
    clean = series.fdpv.segment(**options)
    spiked = series + np.isin(np.arange(1000), [50, 410, 820]) * 1e4
    table = spiked.fdpv.segment(**options)
    assert changes(table) == pytest.approx(changes(clean), abs=1)
    assert table["n_outliers"].sum() <= 5
    gap = spiked.fdpv.fitted(table, **options) - series.fdpv.fitted(clean, **options)
    assert gap.abs().quantile(0.99) < 0.3


def test_spikes_at_one_phase_are_the_cycle_only_if_they_keep_coming():
    series = example() + 100 * (np.arange(1000) % 25 == 3)
    series.iloc[[60, 410, 810]] += 1e4
    table = series.fdpv.segment(period=25)
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert table["n_outliers"].sum() == 3


def test_a_period_in_samples_counts_missing_rows_too():
    series = case("period")[0]
    series.iloc[5::37] = np.nan
    table = series.fdpv.segment(period="25s")
    assert_same(series.fdpv.segment(period=25), table)
    assert_allclose(series.reset_index(drop=True).fdpv.segment(period=25)["level"], table["level"])
    assert_allclose(series.dropna().fdpv.segment(period="25s")["level"], table["level"], atol=1e-4)


def test_two_periods():
    series = case("period")[0] + np.resize([6, -6, 0, 3, -3, 5, -5], 1000)
    table = series.fdpv.segment(period=["25s", 7])
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert (series - series.fdpv.fitted(table)).std() < 1.05


def test_a_period_that_is_no_whole_number_of_samples():
    series = example() + 5 * np.sin(2 * np.pi * np.arange(1000) / 12.42)
    table = series.fdpv.segment(period="12.42s")
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert (series - series.fdpv.fitted(table)).std() < 1.15


@pytest.mark.parametrize("start", ["2026-03-10", "2026-10-05"])
@pytest.mark.parametrize("period", ["1D", "1W", pd.Timedelta(days=1)], ids=str)
def test_days_and_weeks_follow_the_local_clock(start, period):
    times = pd.date_range(start, periods=1000, freq="h", tz="Europe/Paris")
    series = example().set_axis(times) + 20 * ((times.hour >= 8) & (times.hour < 18))
    table = series.fdpv.segment(period=period)
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert (series - series.fdpv.fitted(table)).abs().max() < 4.5


@pytest.mark.parametrize(
    ("times", "period", "phase"),
    [
        (pd.date_range("1940", periods=1000, freq="MS"), "1 year", "month"),
        (pd.date_range("1940", periods=1000, freq="ME"), "1 year", "month"),
        (pd.period_range("1940", periods=1000, freq="M"), "1 year", "month"),
        (pd.date_range("2020", periods=1000), "1 month", "day"),
        (pd.bdate_range("2020", periods=1000), "1W", "day_of_week"),
    ],
    ids=["month starts", "month ends", "periods", "days", "business days"],
)
def test_periods_follow_the_calendar(times, period, phase):
    series = example().set_axis(times) + 20 * (getattr(times, phase) == 2)
    table = series.fdpv.segment(period=period)
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert (series - series.fdpv.fitted(table)).abs().max() < 4.5


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_a_year_of_days_in_any_calendar(rng, calendar):
    time = xr.date_range("2000", periods=3000, calendar=calendar, use_cftime=calendar != "standard")
    array = xr.DataArray(white(rng, 3000) + 2 * (np.arange(3000) >= 1700), {"time": time})
    array = array + 10 * np.cos(
        2 * np.pi * array["time"].dt.dayofyear / array["time"].dt.days_in_year
    )
    ds = array.fdpv.segment(period="1 year")
    assert ds["start_pos"].values.tolist() == pytest.approx([0, 1700], abs=5)
    assert ds["change"][1] == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("turns", [2, 3, 5])
def test_few_turns_do_not_make_false_changes(rng, turns):
    frame = pd.DataFrame(rng.standard_normal((100 * turns, 100)))
    table = frame.fdpv.segment(period=100)
    assert table.groupby("variable")["significant"].any().sum() <= 10


@pytest.mark.parametrize("period", [501, "10min", "1D", ["25s", "1h"], 1, "1s", 0, -5, "soon", []])
def test_bad_periods(period):
    with pytest.raises(ValueError, match="period"):
        example().fdpv.segment(period=period)


def test_a_step_that_a_covariate_explains_is_no_change(rng):
    power = pd.Series(np.repeat([100, 200, 150, 250, 100], 200) + 10 * white(rng, 1000), TIMES)
    hr = 60 + 0.4 * power + 6 * (np.arange(1000) >= 500) + white(rng, 1000)
    table = pd.DataFrame({"hr": hr, "power": power}).fdpv.segment(exog="power")
    assert table["variable"].tolist() == ["hr", "hr"]
    assert changes(table) == [500]
    assert_allclose(table["level"], 0.4 * power.mean() + np.array([60, 66]), atol=0.2)


def test_the_error_of_a_change_allows_for_a_covariate_that_steps_with_it(rng):
    after = np.arange(400) >= 200
    x = pd.Series(after + 0.2 * white(rng, 400), name="x")
    y = 2 * x + 0.3 * after + white(rng, 400)
    ols = sm.OLS(y.values, np.c_[np.ones(400), after, x]).fit()
    row = y.fdpv.segment(exog=x, at=[200], noise="iid").iloc[1]
    assert row["change"] == pytest.approx(ols.params[1])
    assert row["change_se"] == pytest.approx(ols.bse[1], rel=0.05)


@pytest.mark.parametrize("model", ["mean", "meanvar", "slope", "response"])
def test_a_covariate_that_steps_with_a_boundary_does_not_make_it_significant(rng, model):
    x = pd.Series((np.arange(400) >= 200) + 0.2 * white(rng, 400), name="x")
    frame = pd.DataFrame(rng.standard_normal((400, 200))).add(2 * x, axis=0)
    assert frame.fdpv.segment(exog=x, at=[200], model=model)["significant"].sum() <= 0.1 * 200


def test_lines_beside_a_covariate_are_tested_as_ols_does(rng):
    t = np.arange(-200.0, 200)
    x = pd.Series((t >= 0) * (1 + 0.01 * t) + 0.2 * white(rng, 400), name="x")
    y = 2 * x + (t >= 0) * (1 + 0.003 * t) + white(rng, 400)
    ols = sm.OLS(y.values, np.c_[t.clip(0), t >= 0, np.ones(400), t, x]).fit()
    row = y.fdpv.segment(model="slope", exog=x, at=[200], noise="iid").iloc[1]
    assert row["change_se"] == pytest.approx(ols.bse[0], rel=0.01)
    assert row["p_value"] == pytest.approx(ols.f_test(np.eye(5)[:2]).pvalue, rel=0.05)


def test_covariates_align_by_label_and_have_any_unit():
    series = case("exog")[0]
    table = series.fdpv.segment(exog=X)
    longer = pd.concat([X, X.shift(1000, freq="s")]).sample(frac=1, random_state=0)
    for exog in (longer, X.to_frame(), X.to_numpy(), X * 1e-9, X + 1e7, X.astype("Float64")):
        assert_same(series.fdpv.segment(exog=exog), table, rtol=1e-4)


@pytest.mark.parametrize("how", ["missing", "absent", "infinite"])
def test_a_row_without_its_covariate_is_skipped(how):
    series, lacking = case("exog")[0], np.arange(1000) % 9 == 4
    table = series.mask(lacking).fdpv.segment(exog=X)
    assert table["n"].sum() == 1000 - lacking.sum()
    exog = {"missing": X.mask(lacking), "absent": X[~lacking], "infinite": X.mask(lacking, np.inf)}[
        how
    ]
    assert_same(series.fdpv.segment(exog=exog), table)
    assert series.fdpv.fitted(table, exog=exog).isna().tolist() == lacking.tolist()


def test_several_covariates_on_an_array():
    covariates = pd.DataFrame({"x": X, "on": np.arange(1000) % 7 < 3})
    series = case("exog")[0] + 5 * covariates["on"]
    table, ds = series.fdpv.segment(exog=covariates), covariates.to_xarray()
    assert_allclose(table["change"][1:], np.diff([0, 3, 1]), atol=0.3)
    assert table["n"].tolist() == pytest.approx(SIZES, abs=4)
    for exog in (ds, ds.to_dataarray("covariate"), ds.chunk(time=300)):
        assert_same(series.to_xarray().fdpv.segment(exog=exog), table)


@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (X * 0 + 1, "constant"),
        (pd.DataFrame({"x": X, "twice": 2 * X}), "twice"),
        (X.reset_index(drop=True), "align"),
        (X.to_numpy()[:-1], "length"),
        (X.astype(str) + "W", "number"),
        ("x", "names"),
    ],
    ids=["constant", "collinear", "other index", "short", "text", "name"],
)
def test_bad_covariates(exog, message):
    with pytest.raises((TypeError, ValueError), match=message):
        example().fdpv.segment(exog=exog)


def test_a_covariate_that_is_always_missing_is_refused():
    with pytest.raises(ValueError, match="exog"):
        example().fdpv.segment(exog=X * np.nan)


def test_bad_covariates_of_a_frame():
    frame = pd.DataFrame({"y": example(), "x": X})
    with pytest.raises(ValueError, match="explain itself"):
        frame.fdpv.segment("y", exog="y")
    with pytest.raises((KeyError, ValueError), match="not a column"):
        frame.fdpv.segment("y", exog="z")


@pytest.mark.parametrize("option", ["period", "exog"])
def test_a_series_gets_the_same_table_beside_one_that_needs_a_second_search(option, rng):
    time = np.arange(24_000)
    cause = np.sin(time * np.pi / 4 if option == "period" else time / 900)
    options = {"period": 8} if option == "period" else {"exog": cause}
    # A first guess is good beside a small step, and spoilt by many large ones.
    easy = cause + white(rng, len(time)) + 0.5 * (time >= 12_000)
    hard = cause + white(rng, len(time)) + 40 * (time // 37 % 2)
    together = pd.DataFrame({"easy": easy, "hard": hard}).fdpv.segment(**options)
    for name, values in (("easy", easy), ("hard", hard)):
        alone = pd.Series(values).fdpv.segment(**options)
        own = together[together["variable"] == name]
        assert len(alone) > 1
        for column in ("start_pos", "level", "p_value"):
            np.testing.assert_array_equal(own[column], alone[column])
