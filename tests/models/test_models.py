"""The models beyond the paper's three, and knots between samples."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import signal

from cases import BANDS, CASES, SIZES, TIMES, assert_containers_agree, background, case, through_csv
from signals import CHANGES, ar, changes, example, white

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


@pytest.fixture(params=CASES)
def name(request):
    return request.param


def test_finds_the_changes(name):
    series, options = case(name)
    table = series.fdpv.segment(**options)
    assert changes(table) == pytest.approx(CHANGES, abs=12 if "spectrum" in options["model"] else 3)
    assert (table["start_lo"] <= table["start"])[1:].all()
    assert (table["start"] <= table["start_hi"])[1:].all()
    assert_allclose(table["mean"], series.groupby(series.fdpv.labels(table)).mean())


@pytest.mark.parametrize("name", CASES)
def test_clear_changes_are_significant(name):
    for series, options in (case(name, seed) for seed in range(4)):
        assert series.fdpv.segment(**options)["significant"].tolist() == [False, True, True]


def test_finds_nothing_in_noise(name):
    options, rng = case(name)[1], np.random.default_rng(2)
    tables = [pd.Series(ar(0.5)(rng, 1000), TIMES).fdpv.segment(**options) for _ in range(20)]
    assert sum(table["significant"].any() for table in tables) <= 3


def test_containers_agree(name, tmp_path):
    series, options = case(name)
    series.iloc[5::37] = np.nan
    assert_containers_agree(series, options, tmp_path)


def test_a_table_from_csv_serves_as_well(name):
    series, options = case(name)
    table, extra = series.fdpv.segment(**options), background(options)
    back = through_csv(table, "segment")
    assert_allclose(
        series.fdpv.fitted(back, **extra), series.fdpv.fitted(table, **extra), atol=1e-4
    )
    assert series.fdpv.labels(back).value_counts(sort=False).tolist() == table["n"].tolist()
    assert len(series.fdpv.plot(back, **extra).lines) >= 2


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (-1e3, 1e9)])
def test_units_do_not_matter(name, factor, offset):
    series, options = case(name)
    table, other = (s.fdpv.segment(**options) for s in (series, series * factor + offset))
    assert changes(other) == changes(table)
    assert_allclose(np.log(other["p_value"] + 1e-300), np.log(table["p_value"] + 1e-300), rtol=0.01)
    unit = 1 if options["model"] == "spectrum" else abs(factor)
    assert_allclose(other["change"].abs(), table["change"].abs() * unit, rtol=0.01)


def test_missing_values_are_skipped(name, rng):
    series, options = case(name)
    series[rng.random(1000) < 0.1] = np.nan
    table = series.fdpv.segment(**options)
    assert changes(table) == pytest.approx(CHANGES, abs=15)
    assert table["n"].sum() == series.count()


def test_an_empty_series_has_the_usual_columns(name):
    series, options = case(name)
    table = series[:0].fdpv.segment(**options)
    assert table.empty and list(table) == list(series.fdpv.segment(**options))


@pytest.mark.parametrize("n", [1, 2, 3, 5, 9, 1000])
def test_constant_and_tiny_series_are_one_segment(name, n):
    series, options = case(name)
    for values in (series[:n] * 0 + 0.1, series[: min(n, 5)]):
        table = values.fdpv.segment(**options)
        assert table["n"].tolist() == [len(values)]
        assert list(table) == list(series.fdpv.segment(**options))
    flat = series[:n] * 0 + 0.1
    assert_allclose(flat.fdpv.fitted(flat.fdpv.segment(**options), **background(options)), flat)


def test_a_pause_starts_an_untested_segment(name):
    series, options = case(name)
    series.iloc[480:540] = np.nan
    series.iloc[541:560] = np.nan  # leaves a segment of one sample
    table = series.fdpv.segment(max_gap="10s", **options)
    assert table["start"].iloc[2:4].tolist() == TIMES[[540, 560]].tolist()
    assert table["p_value"].isna().tolist() == [True, False, True, True, False]
    assert series.fdpv.fitted(table, **background(options))[series.notna()].notna().all()


@pytest.mark.parametrize("name", CASES)
def test_changes_beside_a_pause_are_significant(name):
    series, options = case(name)
    series.iloc[480:540] = np.nan
    series.iloc[541:560] = np.nan
    table = series.fdpv.segment(max_gap="10s", **options)
    assert table["significant"].tolist() == [False, True, False, False, True]


def test_limits_on_the_boundaries(name):
    series, options = case(name)
    for count in (0, 1, 2, 5):
        assert len(series.fdpv.segment(n_changes=count, **options)) == count + 1
    assert series.fdpv.segment(min_size=350, **options)["n"].min() >= 350
    assert len(series.fdpv.segment(min_change=1e3, **options)) == 1
    assert (series.fdpv.segment(p1=0.9, p2=1e-4, **options)["p_value"][1:] < 1e-4).all()


@pytest.mark.parametrize("name", CASES)
def test_a_time_scale(name):
    series, options = case(name)
    table = series.fdpv.segment(A="60s", **options)
    assert changes(table[table["significant"] | (table.index == 0)]) == pytest.approx(
        CHANGES, abs=12
    )


@pytest.mark.parametrize("name", ["meanvar", "regression"])
def test_plsc_serves(name):
    series, options = case(name)
    table = series.fdpv.plsc(**options)
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert list(table) == list(series.fdpv.segment(**options))
    assert changes(series.fdpv.plsc(n_changes=2, **options)) == changes(table)


@pytest.mark.parametrize("name", ["response", "spectrum"])
def test_plsc_refuses(name):
    with pytest.raises(ValueError, match=name):
        case(name)[0].fdpv.plsc(model=name)


def test_meanvar_columns():
    table = case("meanvar")[0].fdpv.segment(model="meanvar")
    assert_allclose(table["level"], [0, 4, 4], atol=0.6)
    assert_allclose(table["noise_std"], [1, 1, 4], rtol=0.12)
    assert_allclose(table["noise_ratio"], table["noise_std"] / table["noise_std"].shift())
    assert_allclose(table["change"], table["level"].diff())


def test_regression_equals_ols_and_the_chow_test(rng):
    x = pd.DataFrame({"a": 100 + white(rng, 1000), "b": 1e-3 * white(rng, 1000)}, TIMES)
    y = (x["a"] - 100) * np.repeat([1, 1.4, 1], SIZES) + 500 * x["b"] + white(rng, 1000)
    table = y.fdpv.segment(model="regression", exog=x, noise="iid", n_changes=2)

    def ols(start, stop):
        return sm.OLS(y.iloc[start:stop], sm.add_constant(x.iloc[start:stop])).fit()

    fits = [ols(*span) for span in table[["start_pos", "stop_pos"]].values]
    assert_allclose(table[["intercept", "coef_a", "coef_b"]], [f.params for f in fits], rtol=1e-6)
    assert_allclose(table[["coef_a_se", "coef_b_se"]], [f.bse.iloc[1:] for f in fits], rtol=1e-6)
    assert_allclose(
        y.fdpv.fitted(table, exog=x), pd.concat(f.fittedvalues for f in fits), atol=1e-6
    )
    frame = x.assign(y=y)
    long = frame.fdpv.segment("y", model="regression", exog=["a", "b"], noise="iid", n_changes=2)
    for k in (1, 2):
        start, stop = table["start_pos"][k - 1], table["stop_pos"][k]
        pooled = ols(start, stop)
        for across in (
            y.fdpv.regression(table, k, boundary=True, exog=x),
            frame.fdpv.regression(long, k, boundary=True),
        ):
            assert across.ssr == pytest.approx(fits[k - 1].ssr + fits[k].ssr)
            assert_allclose(table["p_value"][k], across.compare_f_test(pooled)[1], rtol=1e-5)
        assert_allclose(y.fdpv.regression(table, k, exog=x).params, fits[k].params, rtol=1e-6)
        gap = pooled.model.exog @ (fits[k].params - fits[k - 1].params)
        assert table["change"][k] == pytest.approx(np.sqrt(np.mean(gap**2)), rel=0.05)


def test_regression_with_a_covariate_that_rests(rng):
    x = pd.Series(np.r_[np.zeros(300), 5 + white(rng, 700)], TIMES, name="x")
    y = np.repeat([20, 0, 0], SIZES) + np.repeat([0, 1, 3], SIZES) * x + white(rng, 1000)
    table = y.fdpv.segment(model="regression", exog=x, at=TIMES[CHANGES])
    assert table["intercept"][0] == pytest.approx(20, abs=0.2)
    assert not table["coef_x_se"][0] < 1  # nothing is known of it
    assert (y - y.fdpv.fitted(table, exog=x)).std() < 1.1


def test_regression_needs_its_covariates():
    series, options = case("regression")
    with pytest.raises(ValueError, match="exog"):
        series.fdpv.segment(model="regression")
    back = through_csv(series.fdpv.segment(**options), "segment")
    with pytest.raises(ValueError, match="exog"):
        series.fdpv.fitted(back)
    with pytest.raises(ValueError, match="exog"):
        series.fdpv.fitted(back, exog=options["exog"].to_frame().assign(other=np.arange(1000)))


def test_response_columns():
    series = case("response")[0]
    table = series.fdpv.segment(model="response")
    assert_allclose(table["level"], [70, 130, 90], atol=0.4)
    assert_allclose(table["tau"], [np.nan, 20, 40], rtol=0.08)
    assert table["tau_se"][1:].between(0.02, 2).all()
    assert (series - series.fdpv.fitted(table)).std() < 1.05
    with pytest.raises(ValueError, match="fitted"):
        series.fdpv.regression(table, 1)


def test_tau_is_in_seconds_or_in_units_of_the_index():
    series = case("response")[0]
    tau = series.fdpv.segment(model="response")["tau"]
    for index, options, factor in [
        (pd.date_range("2026", periods=1000, freq="min"), {}, 60),
        (np.arange(1000) * 0.25, {}, 0.25),
        (np.arange(1000) * 500.0, {"time_unit": "ms"}, 0.5),
    ]:
        table = series.set_axis(index).fdpv.segment(model="response", **options)
        assert_allclose(table["tau"], tau * factor, rtol=1e-3)


def test_a_response_that_is_cut_short_still_gives_its_plateau(rng):
    target = np.repeat([70.0, 150, 80, 150, 80], [200, 60, 60, 60, 300])
    heart = 70 + signal.lfilter([0, 1 - np.exp(-1 / 30)], [1, -np.exp(-1 / 30)], target - 70)
    table = pd.Series(heart + 0.5 * white(rng, 680)).fdpv.segment(model="response")
    assert changes(table) == pytest.approx([200, 260, 320, 380], abs=2)
    assert_allclose(table["level"], [70, 150, 80, 150, 80], atol=3)
    assert_allclose(table["tau"][1:], 30, rtol=0.12)


def test_the_interval_holds_the_onset():
    tables = [case("response", seed)[0].fdpv.segment(model="response") for seed in range(10)]
    # The signal leaves its level at 300 and at 700, so the next sample is the first that differs.
    held = [
        (t["start_lo"][k] <= TIMES[at + 1]) and (TIMES[at] <= t["start_hi"][k])
        for t in tables
        for k, at in enumerate(CHANGES, 1)
    ]
    assert sum(held) >= 16


def test_a_sudden_step_is_a_response_too():
    table = example().fdpv.segment(model="response")
    assert changes(table) == pytest.approx(CHANGES, abs=3)
    assert_allclose(table["level"], [0, 3, 1], atol=0.2)
    assert not (table["tau"] > 3).any()


def test_spectrum_columns():
    series = case("spectrum")[0]
    table = series.fdpv.segment(model="spectrum", bands=BANDS, at=TIMES[CHANGES])
    assert_allclose(table["peak_frequency"], [0.08, 0.3, 0.08], atol=0.01)
    for row in table.itertuples():
        part = series.iloc[row.start_pos : row.stop_pos]
        assert row.rmssd == pytest.approx(np.sqrt((part.diff() ** 2).mean()))
        f, density = signal.welch(part.values)
        for band, (low, high) in BANDS.items():
            power = density[(f >= low) & (f < high)].sum() * f[1]
            assert getattr(row, f"power_{band}") == pytest.approx(power, rel=0.12)


def test_a_doubled_amplitude_is_six_decibels(rng):
    series = pd.Series(ar(0.5)(rng, 8000) * np.repeat([1, 2], 4000))
    table = series.fdpv.segment(model="spectrum", n_changes=1)
    assert changes(table) == pytest.approx([4000], abs=40)
    assert table["change"][1] == pytest.approx(6.02, abs=0.5)


def test_only_power_in_the_bands_counts(rng):
    t = np.arange(4000)
    series = pd.Series(white(rng, 4000) + 2 * (t >= 2000) * np.sin(2 * np.pi * 0.35 * t))
    assert not series.fdpv.segment(model="spectrum", bands={"a": (0.05, 0.15)})["significant"].any()
    table = series.fdpv.segment(model="spectrum", bands={"a": (0.3, 0.4)})
    assert changes(table) == pytest.approx([2000], abs=30)
    assert_allclose(table["power_a"], [0.2, 2.2], rtol=0.15)


@pytest.mark.parametrize("beats", [(1000, 1000), (1000, 500)])
def test_powers_are_right_for_uneven_beats(rng, beats):
    now, rr = 0.0, {}
    while now < 800:
        beat, low, high = (beats[0], 20, 40) if now < 400 else (beats[1], 40, 15)
        waves = low * np.sin(2 * np.pi * 0.1 * now) + high * np.sin(2 * np.pi * 0.3 * now)
        rr[now] = beat + waves + 3 * rng.standard_normal()
        now += rr[now] / 1000
    rr = pd.Series(rr)
    table = rr.fdpv.segment(model="spectrum", bands="hrv", time_unit="s")
    assert table["start"].tolist() == pytest.approx([0, 400], abs=10)
    table = rr.fdpv.segment(model="spectrum", bands="hrv", time_unit="s", at=[400])
    assert_allclose(table[["power_lf", "power_hf"]], [[200, 800], [800, 112.5]], rtol=0.1)
    assert_allclose(table["lf_hf"], table["power_lf"] / table["power_hf"])
    assert_allclose(table["peak_frequency"], [0.3, 0.1], atol=0.01)
    part, f = rr.loc[:399.999], np.arange(0.15, 0.4, 1 / 1600)
    density = signal.lombscargle(part.index.values, part.values - part.mean(), 2 * np.pi * f)
    assert table["power_hf"][0] == pytest.approx(density.sum() / 2 / len(part), rel=0.1)


def test_powers_survive_missing_samples(rng):
    series, options = case("bands")
    whole = series.fdpv.segment(at=TIMES[CHANGES], **options)
    holed = series.mask(rng.random(1000) < 0.1).fdpv.segment(at=TIMES[CHANGES], **options)
    for k, band in enumerate(["power_slow", "power_fast", "power_slow"]):
        assert holed[band][k] == pytest.approx(whole[band][k], rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": "hrv"}, "time_unit"),
        ({"bands": "eeg"}, "'hrv'"),
        ({"bands": {}}, "bands"),
        ({"bands": {"a": (8, 12)}}, "Nyquist"),
        ({"bands": {"a": (0.3, 0.1)}}, "lower frequency first"),
        ({"bands": {"a": 0.3}}, "pair"),
        ({"bands": BANDS, "model": "mean"}, "spectrum"),
        ({"continuous": True}, "slope"),
    ],
)
def test_bad_bands(rng, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pd.Series(white(rng, 500)).fdpv.segment(**{"model": "spectrum"} | options)


def test_lines_meet_between_samples(rng):
    t = np.arange(100) * 10.0
    series = pd.Series(np.abs(t - 403.7) + 0.05 * white(rng, 100), t)
    table = series.fdpv.segment(model="slope", continuous=True)
    assert len(table) == 2
    row = table.iloc[1]
    assert row["knot"] == pytest.approx(403.7, abs=0.05)
    assert row["start_lo"] <= row["knot_lo"] < 403.7 < row["knot_hi"] <= row["start_hi"]
    assert_allclose(series.fdpv.fitted(table), np.abs(t - 403.7), atol=0.05)
    across = series.fdpv.regression(table, 1, boundary=True)
    assert across.params["change"] == pytest.approx(row["change"], rel=1e-4)
    assert np.sqrt(across.scale) < 0.06


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2026-03-01", periods=100, freq="s", unit="s"),
        pd.date_range("2026-03-01", periods=100, tz="Europe/Paris", freq="h"),
        pd.timedelta_range(0, periods=100, freq="min"),
        pd.RangeIndex(100),
    ],
    ids=["whole seconds", "zoned", "elapsed", "integers"],
)
def test_a_knot_is_finer_than_the_index(rng, index):
    series = pd.Series(np.abs(np.arange(100) - 40.4) + 0.01 * white(rng, 100), index)
    knot = series.fdpv.segment(model="slope", continuous=True)["knot"][1]
    assert (knot - index[0]) / (index[1] - index[0]) == pytest.approx(40.4, abs=0.02)


def test_the_interval_of_a_knot_shrinks_with_the_noise(rng):
    t = np.arange(100) * 10.0
    series = pd.Series(np.abs(t - 403.7) + 0.05 * white(rng, 100), t)
    row = series.fdpv.segment(model="slope", continuous=True).iloc[1]
    assert row["knot_hi"] - row["knot_lo"] < 0.2  # its standard error is 0.01


def test_lines_meet_between_samples_under_iid_noise(rng):
    t = np.arange(100) * 10.0
    series = pd.Series(np.abs(t - 403.7) + 0.05 * white(rng, 100), t)
    table = series.fdpv.segment(model="slope", continuous=True, noise="iid")
    assert table["knot"][1:].tolist() == pytest.approx([403.7], abs=0.05)
