"""The numbers in the table, against pandas and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import naive
from signals import CHANGES, LEVELS, NOISES, changes, example, with_changes


def weak_example(model, rng):
    """Changes whose p-values do not underflow, on an uneven clock."""
    levels = {"mean": (0, 1, 0), "slope": (0.01, -0.01, 0.01), "variance": (1, 1.8, 1)}[model]
    t = np.arange(500) + rng.uniform(-0.4, 0.4, 500)
    return pd.Series(with_changes(model, levels, (150, 200, 150), rng.normal(size=500)), t)


def pairs(series, table):
    for k in range(1, len(table)):
        both = series.iloc[table["start_pos"][k - 1] : table["stop_pos"][k]]
        elapsed = both.index.to_numpy() - table["start"][k]
        yield k, both.to_numpy(), elapsed, elapsed >= 0


@pytest.mark.parametrize("method", ["segment", "plsc"])
def test_step_in_the_mean_is_the_t_test_of_ols(method, rng):
    series = weak_example("mean", rng)
    table = series.fdpv.plsc() if method == "plsc" else series.fdpv.segment(noise="iid")
    assert len(table) == 3
    for k, y, _, after in pairs(series, table):
        fit = sm.OLS(y, sm.add_constant(after * 1.0)).fit()
        found = table.loc[k, ["change", "change_se", "p_value"]].astype(float)
        np.testing.assert_allclose(found, [fit.params[1], fit.bse[1], fit.pvalues[1]], rtol=1e-8)
        own = series.fdpv.regression(table, k, boundary=True)
        assert own.pvalues["change"] == pytest.approx(fit.pvalues[1], rel=1e-8, abs=0)


def test_two_lines_get_the_f_test_of_ols(rng):
    series = weak_example("slope", rng)
    table = series.fdpv.segment(model="slope", noise="iid")
    assert len(table) == 3
    for k, y, t, after in pairs(series, table):
        fit = sm.OLS(y, np.column_stack([np.ones(len(t)), t, after, after * t])).fit()
        expected = [fit.params[2], fit.params[3], fit.bse[3], fit.f_test(np.eye(4)[2:]).pvalue]
        found = table.loc[k, ["jump", "change", "change_se", "p_value"]].astype(float)
        np.testing.assert_allclose(found, expected, rtol=1e-7)
        own = series.fdpv.regression(table, k)
        found = table.loc[k, ["intercept", "slope", "slope_se"]].astype(float)
        np.testing.assert_allclose(found, [*own.params, own.bse["slope"]], rtol=1e-8)


def test_joined_lines_get_the_t_test_of_the_hinge(rng):
    series = weak_example("slope", rng)
    table = series.fdpv.segment(model="slope", noise="iid", continuous=True)
    assert table["jump"].tolist()[1:] == [0, 0]
    for k, y, t, after in pairs(series, table):
        hinge = after * (t + table["start"][k] - table["knot"][k])
        fit = sm.OLS(y, np.column_stack([np.ones(len(t)), t, hinge])).fit()
        found = table.loc[k, ["change_se", "p_value"]].astype(float)
        np.testing.assert_allclose(found, [fit.bse[2], fit.pvalues[2]], rtol=1e-7)
        own = series.fdpv.regression(table, k, boundary=True)
        assert list(own.params.index) == ["const", "slope", "change"]

    y, t = series.to_numpy(), series.index.to_numpy()
    expected = naive.hinge_fit(y, t, table["knot"][1:])
    np.testing.assert_allclose(series.fdpv.fitted(table), expected, atol=1e-9)
    np.testing.assert_allclose(table["intercept"], expected[table["start_pos"]], atol=1e-9)
    np.testing.assert_allclose(table["change"], table["slope"].diff())
    lengths = np.diff([*table["knot"], np.inf])
    design = np.clip(t[:, None] - table["knot"].to_numpy(), 0, lengths)
    np.testing.assert_allclose(table["slope_se"], sm.OLS(y, sm.add_constant(design)).fit().bse[1:])


def test_variances_get_the_two_sided_f_test(rng):
    series = weak_example("variance", rng)
    table = series.fdpv.segment(model="variance", noise="iid")
    assert len(table) == 3
    np.testing.assert_allclose(table["noise_std"], table["std"])
    np.testing.assert_allclose(table["change"], table["noise_std"].diff())
    for k, y, _, after in pairs(series, table):
        law = stats.f(after.sum() - 1, (~after).sum() - 1)
        ratio = y[after].var(ddof=1) / y[~after].var(ddof=1)
        expected = 2 * min(law.sf(ratio), law.cdf(ratio))
        assert table["p_value"][k] == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("noise", ["auto", "iid"])
def test_summaries_describe_the_raw_samples(model, noise):
    series = example(model, noise=NOISES["spiky"])
    table = series.fdpv.segment(model=model, noise=noise)
    groups = series.groupby(series.fdpv.labels(table))
    np.testing.assert_allclose(table[["n", "mean", "std"]], groups.agg(["count", "mean", "std"]))
    outliers = series.fdpv.outliers().groupby(series.fdpv.labels(table)).sum()
    assert table["n_outliers"].tolist() == outliers.tolist()
    assert outliers.sum() > 3


def test_spikes_do_not_move_the_change():
    clean = example()
    spiky = clean.copy()
    spiky.iloc[[20, 350, 351, 800]] += 1e4
    names = ["start_pos", "change", "change_se"]
    np.testing.assert_allclose(spiky.fdpv.segment()[names], clean.fdpv.segment()[names], rtol=0.03)
    assert np.flatnonzero(spiky.fdpv.outliers()).tolist() == [20, 350, 351, 800]


@pytest.mark.parametrize("n", [50, 100_000])
def test_gaussian_noise_has_almost_no_outliers(n, rng):
    frame = pd.DataFrame(rng.normal(size=(n, 1_000_000 // n)))
    assert frame.fdpv.outliers().to_numpy().mean() < 1e-4


def test_slopes_survive_large_offsets_in_time_and_value(rng):
    n = 500_000
    y = with_changes("slope", (1e-3, -2e-3), (n // 2, n // 2), rng.normal(size=n))
    series = pd.Series(y + 1e9, pd.date_range("2026-06-01", periods=n, freq="s"))
    table = series.fdpv.segment(model="slope")
    pieces = np.split(series.to_numpy() - 1e9, changes(table))
    expected = [naive.estimate("slope", piece, np.arange(len(piece))) for piece in pieces]
    np.testing.assert_allclose(table["slope"], expected, rtol=1e-8)
    assert len(table) == 2


def test_correlation_widens_the_standard_error(rng):
    noise = pd.DataFrame({k: NOISES["ar0.5"](rng, 2000) for k in range(200)})
    table = (
        noise.add(np.repeat([0, 2], 1000), axis=0).fdpv.segment(n_changes=1).query("segment == 1")
    )
    assert table["change_se"].median() == pytest.approx(np.sqrt(3 * 2 / 1000), rel=0.15)


@pytest.mark.parametrize("noise", ["auto", "iid"])
def test_adjusted_p_value_allows_for_the_search(model, noise, rng):
    frame = pd.DataFrame(rng.normal(size=(500, 2000)))
    options = {"model": model, "noise": noise, "continuous": model == "slope"}
    table = frame.fdpv.segment(n_changes=1, **options).query("segment == 1")
    # The test that allows for any noise is cautious where the noise happens to be white.
    least = 0.01 if noise == "iid" else 0.001
    assert least <= (table["p_adjusted"] < 0.05).mean() < 0.07
    assert (table["p_value"] < 0.05).mean() > (0.2 if noise == "iid" else 0.05)
    assert (table["p_adjusted"] >= table["p_value"]).all()


def test_intervals_hold_the_change(model, rng):
    levels = {"mean": (0, 1, 0), "slope": (0.02, -0.02, 0.02), "variance": LEVELS["variance"]}[
        model
    ]
    draws = [
        with_changes(model, levels, (300, 400, 300), rng.normal(size=1000)) for _ in range(400)
    ]
    table = (
        pd.DataFrame(np.transpose(draws))
        .fdpv.segment(model=model, n_changes=2)
        .query("segment > 0")
    )
    truth = np.tile(CHANGES, 400)
    assert 0.9 < ((table["start_lo"] <= truth) & (truth <= table["start_hi"])).mean() < 0.99
