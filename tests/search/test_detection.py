"""What the search finds, and what it must not."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from signals import CHANGES, NOISES, changes, example, white, with_changes


def quiet_share(draws, **options):
    table = pd.DataFrame(np.transpose(draws)).fdpv.segment(**options)
    return (table.groupby("variable").size() == 1).mean()


@pytest.mark.parametrize("A", [None, 100, "100s", [30, "2min"]])
@pytest.mark.parametrize("noise", ["auto", "iid"])
def test_clear_changes_are_found(model, A, noise):
    table = example(model).fdpv.segment(A, model=model, noise=noise)
    np.testing.assert_allclose(changes(table), CHANGES, atol=8)
    assert (table["start_lo"] <= table["start"]).all()
    assert (table["start"] <= table["start_hi"]).all()


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("A", [None, 50])
def test_noise_alone_gives_no_change(noise, A, rng):
    # This wander forgets in about 50 samples, so at that time scale some of it is described.
    least = 0.85 if (noise, A) == ("wander", 50) else 0.93
    assert quiet_share([NOISES[noise](rng, 2500) for _ in range(200)], A=A) >= least


@pytest.mark.parametrize("noise", ["white", "heavy", "binary", "lognormal"])
def test_short_series_keep_the_promise(noise, rng):
    assert quiet_share([NOISES[noise](rng, 50) for _ in range(1000)]) >= 0.94


@pytest.mark.parametrize("noise", ["white", "ar0.5", "heavy", "spiky"])
def test_other_models_ignore_what_is_not_theirs(noise, rng):
    draws = np.array([NOISES[noise](rng, 2000) for _ in range(200)])
    trend, steps = 0.05 * np.arange(2000), np.repeat([0, 5, 2, 30], 500)
    assert quiet_share(draws + trend, model="slope") >= 0.93
    assert quiet_share(draws + steps, model="variance") >= 0.93
    assert quiet_share(draws + trend, model="variance") >= 0.93


@pytest.mark.parametrize("noise", ["ar0.9", "moving average", "rounded"])
def test_smooth_or_tied_noise_has_one_variance(noise, rng):
    assert quiet_share([NOISES[noise](rng, 4000) for _ in range(200)], model="variance") >= 0.93


def test_a_clean_ramp_has_one_variance():
    assert len(pd.Series(np.arange(50_000) / 7).fdpv.segment(model="variance")) == 1


def test_a_lower_p1_gives_fewer_false_changes(rng):
    draws = rng.normal(size=(3000, 200))
    strict, loose = quiet_share(draws, p1=0.01), quiet_share(draws, p1=0.5)
    assert 0.5 <= loose < 0.99 <= strict


@pytest.mark.parametrize("noise", ["ar0.5", "heavy", "spiky", "rounded", "uneven"])
def test_changes_are_found_under_real_noise(noise):
    table = example(noise=NOISES[noise]).fdpv.segment()
    np.testing.assert_allclose(changes(table), CHANGES, atol=10)


def test_dense_changes_are_not_taken_for_correlation(rng):
    truth = np.arange(10, 20_000, 10)
    series = pd.Series(8 * (np.arange(20_000) // 10 % 2) + white(rng, 20_000))
    np.testing.assert_array_equal(changes(series.fdpv.segment()), truth)


@pytest.mark.parametrize(
    ("model", "noise"), [("mean", "white"), ("mean", "ar0.5"), ("variance", "white")]
)
def test_many_steps_of_all_sizes_are_not_taken_for_noise(model, noise, rng):
    levels = rng.normal(0, 3, 150) if model == "mean" else rng.lognormal(0, 1, 150)
    series = pd.Series(with_changes(model, levels, (100,) * 150, NOISES[noise](rng, 15_000)))
    found = np.array(changes(series.fdpv.segment(model=model)))
    # A spread is measured on residuals that overlap, which hides more of its small steps.
    assert len(found) > (75 if model == "mean" else 40)
    assert np.mean(np.abs((found + 50) % 100 - 50) <= 15) > 0.9


def test_a_vague_change_has_a_wide_interval(model, rng):
    levels = {"mean": (0, 0.05), "slope": (0, 3e-6), "variance": (1, 1.04)}[model]
    series = pd.Series(with_changes(model, levels, (120_000, 80_000), white(rng, 200_000)))
    (row,) = series.fdpv.segment(model=model)[1:].itertuples()
    assert row.start_lo < 120_000 < row.start_hi
    assert 700 < row.start_hi - row.start_lo < 50_000


def test_a_small_change_is_found_beside_a_huge_one(rng):
    series = pd.Series(with_changes("mean", (0, 1e7, 1e7 + 1), (500,) * 3, white(rng, 1500)))
    for A in (None, 100):
        np.testing.assert_allclose(changes(series.fdpv.segment(A)), [500, 1000], atol=15)


def test_a_faint_change_is_found_in_a_long_series(rng):
    series = pd.Series(with_changes("mean", (0, 0.04), (300_000, 200_000), white(rng, 500_000)))
    np.testing.assert_allclose(changes(series.fdpv.segment()), [300_000], atol=10_000)


def test_drift_gives_a_few_segments(rng):
    for values in (white(rng, 10_000).cumsum(), np.arange(10_000.0), np.sin(np.arange(9000) / 500)):
        table = pd.Series(values).fdpv.segment()
        assert 2 < len(table) < 40
        assert table.attrs["drift"] > 0.9


def test_a_burst_of_missed_beats_is_no_segment(rng):
    rr = 800 + 20 * white(rng, 5000)
    rr[rng.random(5000) < 0.05] *= 2
    rr[2000:2004] = 1600
    assert len(pd.Series(rr).fdpv.segment()) == 1


def test_the_echo_of_a_shock_in_heavy_tailed_noise_is_no_segment(rng):
    shocks = rng.standard_t(3, (20, 20_000))
    shocks[:, 10_000] = 120
    assert quiet_share(lfilter([1], [1, -0.7], shocks)) >= 0.9


def test_one_double_spike_hides_no_short_segment(rng):
    x = rng.normal(size=2000)
    x[300:302] += 20
    x[900:904] += 20
    assert changes(pd.Series(x).fdpv.segment()) == [900, 904]


def test_a_jump_between_parallel_lines_is_one_boundary(rng):
    series = pd.Series(0.1 * np.arange(1000) + np.repeat([0, 6], [437, 563]) + white(rng, 1000))
    for A in (None, 100):
        table = series.fdpv.segment(A, model="slope")
        assert changes(table) == [437]
        assert table["jump"][1] == pytest.approx(6, abs=0.5)


def test_slopes_use_the_real_times(rng):
    t = np.sort(np.concatenate([rng.uniform(0, 100, 600), rng.uniform(400, 1000, 300)]))
    y = 2 * t - 3 * (t - 700).clip(0) + white(rng, 900)
    series = pd.Series(y, pd.Timestamp("2026-01-01") + pd.to_timedelta(t, "s"))
    table = series.fdpv.segment(model="slope", slope_per="min")
    np.testing.assert_allclose(table["slope"], [120, -60], rtol=0.01)
    assert t[changes(table)[0]] == pytest.approx(700, abs=5)


def test_one_hinge_is_the_least_squares_threshold(rng):
    t = np.arange(200.0)
    y = 0.02 * t + 0.1 * (t - 130).clip(0) + white(rng, 200)
    table = pd.Series(y).fdpv.segment(model="slope", continuous=True, n_changes=1)
    assert changes(table)[0] == pytest.approx(130, abs=8)
    assert table["start_lo"][1] <= 130 <= table["start_hi"][1]


def test_variability_is_found_under_a_restless_mean(rng):
    wandering = 8 * NOISES["low-pass"](rng, 3000)
    series = pd.Series(
        wandering.cumsum() / 10 + with_changes("variance", (6, 2, 6), (1000,) * 3, white(rng, 3000))
    )
    np.testing.assert_allclose(
        changes(series.fdpv.segment(model="variance")), [1000, 2000], atol=20
    )


def test_tied_values_do_not_break_the_variance(rng):
    def right():
        values = np.round(with_changes("variance", (0, 0.6, 3), (400,) * 3, white(rng, 1200)))
        found = changes(pd.Series(values).fdpv.segment(model="variance"))
        return found == pytest.approx([400, 800], abs=15)

    assert sum(right() for _ in range(20)) >= 17


@pytest.mark.parametrize("size", [3, 5, 20, 1000])
@pytest.mark.parametrize("A", [None, 30])
def test_a_jump_of_any_size_is_not_a_short_ramp(size, A, rng):
    draws = size * (np.arange(200) >= 101) + rng.normal(size=(100, 200))
    table = pd.DataFrame(draws.T).fdpv.segment(model="slope", A=A)
    assert (table.groupby("variable").size() == 2).mean() >= 0.93


def test_noiseless_jumps_between_lines_are_exact():
    series = pd.Series(np.repeat([0, 1, 0, 1000, 1010], [257, 10, 246, 100, 50]))
    assert changes(series.fdpv.segment(model="slope")) == [257, 267, 513, 613]


def test_a_change_is_found_beside_a_stretch_that_is_ten_times_as_loud(rng):
    noise = np.repeat([0.5, 5], 400) * white(rng, 800)
    table = pd.Series(with_changes("mean", (0, 2, 12, 22), (200,) * 4, noise)).fdpv.segment()
    np.testing.assert_allclose(changes(table), [200, 400, 600], atol=4)


def test_a_loud_stretch_hides_nothing_in_a_quiet_one(rng):
    noise = np.repeat([0.01, 5], 400) * white(rng, 800)
    table = pd.Series(with_changes("mean", (0, 0.1, 5, 15), (200,) * 4, noise)).fdpv.segment()
    np.testing.assert_allclose(changes(table), [200, 400, 600], atol=4)
    spreads = pd.Series(with_changes("variance", (1, 4, 1e4, 1), (200,) * 4, white(rng, 800)))
    np.testing.assert_allclose(
        changes(spreads.fdpv.segment(model="variance")), [200, 400, 600], atol=6
    )


def test_a_bend_in_the_mean_is_no_change_in_variance(rng):
    x, noise = np.arange(600), rng.normal(size=(100, 600))
    assert quiet_share(3 * np.abs(x - 300) + noise, model="variance") > 0.9
    assert quiet_share(30 * np.sin(x / 30) + noise, model="variance") > 0.9


def test_a_ramp_at_an_end_is_no_spike(rng):
    series = pd.Series(5.0 * (np.arange(600) - 590).clip(0) + 0.01 * white(rng, 600))
    assert changes(series.fdpv.segment(model="slope")) == [590]
    assert not series[::-1].fdpv.outliers().any()
    series.iloc[[0, 1, -1]] = 500
    assert np.flatnonzero(series.fdpv.outliers()).tolist() == [0, 1, 599]


def test_an_untypical_start_does_not_blind_the_spike_guard(rng):
    rr = 800 + 4 * np.round(0.7 * white(rng, 5000))
    rr[:300] = 800
    missed = np.flatnonzero(rng.random(5000) < np.where(np.arange(5000) < 300, 0.15, 0.02))
    rr[missed] *= 2
    assert pd.Series(rr).fdpv.outliers()[missed].mean() > 0.9
