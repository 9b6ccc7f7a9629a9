"""The filtered derivative and Step 1, against the paper's formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import naive
from signals import CHANGES, NOISES, example


@pytest.mark.parametrize("A", [2, 7, 50, 100])
def test_derivative_equals_its_formula(model, A, rng):
    t = rng.uniform(0.5, 2, 200).cumsum()
    y = rng.normal(size=200)
    found = pd.Series(y, t).fdpv.derivative(A, model=model)
    np.testing.assert_allclose(found, naive.derivative(model, y, t, A), atol=1e-10)
    np.testing.assert_array_equal(found.index, t)


def test_derivative_with_a_window_of_one_is_the_difference(rng):
    series = pd.Series(rng.normal(size=30))
    np.testing.assert_allclose(series.fdpv.derivative(1), series.diff().fillna(0))


def test_derivative_is_untouched_by_a_huge_value_outside_its_windows(rng):
    y = rng.normal(size=300)
    y[[0, 100]] = 1e30
    found = pd.Series(y).fdpv.derivative(10)
    expected = naive.derivative("mean", y, y, 10)
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_derivative_skips_missing_samples():
    series = example()
    series.iloc[::9] = np.nan
    expected = series.dropna().fdpv.derivative("20s").reindex(series.index)
    pd.testing.assert_series_equal(series.fdpv.derivative("20s"), expected)


def test_slope_derivative_is_in_the_unit_asked_for():
    series = example("slope")
    per_second = series.fdpv.derivative(50, model="slope")
    per_minute = series.fdpv.derivative(50, model="slope", slope_per="min")
    assert per_second.iloc[300] == pytest.approx(-0.15, abs=0.04)
    np.testing.assert_allclose(per_minute, 60 * per_second)


@pytest.mark.parametrize("A", [3, 20, 90])
def test_candidates_are_taken_largest_first(A, rng):
    series = pd.Series(np.repeat(rng.normal(0, 3, 12), 50) + rng.normal(size=600))
    table = series.fdpv.candidates(A, noise="iid")
    d = series.fdpv.derivative(A).to_numpy()
    assert table["start_pos"].tolist() == naive.candidates(d, A, table["threshold"].iloc[0])
    np.testing.assert_allclose(table["derivative"], d[table["start_pos"]])
    pieces = np.split(series.to_numpy(), table["start_pos"])
    expected = [stats.ttest_ind(*pieces[k : k + 2]).pvalue for k in range(len(table))]
    np.testing.assert_allclose(table["p_value"], expected, rtol=1e-6)


def test_candidates_find_the_changes(model):
    series = example(model)
    table = series.fdpv.candidates("100s", model=model).query("p_value < 1e-5")
    np.testing.assert_allclose(table["start_pos"], CHANGES, atol=25)
    assert table["start"].tolist() == series.index[table["start_pos"]].tolist()
    assert (table["derivative"].abs() > table["threshold"]).all()


@pytest.mark.parametrize(("n", "A"), [(200, 50), (2000, 20)])
def test_step_one_has_level_p1(model, n, A, rng):
    draws = (pd.Series(rng.normal(size=n)) for _ in range(1000))
    rate = np.mean([len(s.fdpv.candidates(A, model=model, noise="iid")) > 0 for s in draws])
    assert 0.03 < rate < 0.075


@pytest.mark.parametrize("noise", ["ar0.5", "ar0.9", "spiky", "uneven"])
def test_step_one_allows_for_real_noise(noise, rng):
    draws = (pd.Series(NOISES[noise](rng, 2000)) for _ in range(150))
    assert np.mean([len(s.fdpv.candidates(100)) > 0 for s in draws]) < 0.12


def test_rounding_is_no_candidate_for_a_change_in_variance(rng):
    draws = (pd.Series(NOISES["rounded"](rng, 2000)) for _ in range(100))
    assert np.mean([len(s.fdpv.candidates(100, model="variance")) > 0 for s in draws]) < 0.12


def test_slow_noise_does_not_hide_steps_from_a_short_window(rng):
    walk = pd.Series(0.1 * rng.normal(size=4000).cumsum() + np.repeat([0, 4, 0, 4], 1000))
    found = walk.fdpv.candidates(10)["start_pos"]
    np.testing.assert_allclose(found, [1000, 2000, 3000], atol=2)


def test_no_candidates_in_a_constant_or_empty_series(model):
    for series in (
        pd.Series(np.full(50, 0.1)),
        pd.Series([np.nan] * 50),
        pd.Series([], dtype=float),
    ):
        table = series.fdpv.candidates(5, model=model)
        assert table.empty
        assert list(table) == ["start", "start_pos", "derivative", "threshold", "p_value"]
