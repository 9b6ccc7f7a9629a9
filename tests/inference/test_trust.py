"""Honest p-values, stable answers, and the shapes that recordings have."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from signals import LONG_MEMORY, NOISES, RIDE, ar, changes, white


def significant(table):
    return table.loc[table["significant"], "start_pos"].tolist()


@pytest.mark.parametrize("name", ["mean", "slope", "variance", "meanvar", "response"])
@pytest.mark.parametrize("noise", LONG_MEMORY)
def test_wander_is_rarely_significant(name, noise, rng):
    frame = pd.DataFrame(np.transpose([LONG_MEMORY[noise](rng, 600) for _ in range(150)]))
    table = frame.fdpv.segment(model=name)
    assert table.groupby("variable")["significant"].any().mean() <= 0.13
    assert (table["significant"] == (table["p_adjusted"] < 0.05)).all()


def test_a_short_correlated_series_has_no_change(rng):
    table = pd.DataFrame(np.transpose([ar(0.7)(rng, 100) for _ in range(400)])).fdpv.segment()
    assert (table.groupby("variable").size() == 1).mean() >= 0.95


@pytest.mark.parametrize("name", ["mean", "slope"])
def test_trifles_leave_the_answer_alone(name, rng):
    before = np.array(changes(RIDE.fdpv.segment(model=name)))
    edits = [(RIDE[lost:], lost) for lost in (1, 7, 40)]
    edits += [(RIDE[:-60], 0), (RIDE + 1e-9 * white(rng, len(RIDE)), 0)]
    for edited, lost in edits:
        after = np.array(changes(edited.fdpv.segment(model=name))) + lost
        assert abs(len(after) - len(before)) <= len(before) / 5
        assert np.mean(np.abs(before[:, None] - after).min(axis=1) <= 15) >= 0.75


def test_the_units_of_whole_beats_decide_no_boundary(rng):
    before = changes(RIDE.fdpv.segment())
    for _ in range(10):
        assert changes((RIDE * rng.lognormal() + rng.normal(0, 100)).fdpv.segment()) == before


def test_a_time_scale_means_the_same_at_any_rate():
    hr = RIDE.set_axis(pd.date_range("2026", periods=len(RIDE), freq="s"))
    rates = (hr, hr.resample("5s").mean(), hr.resample("250ms").interpolate())
    counts = [len(series.fdpv.segment("3min")) for series in rates]
    assert 8 < min(counts) <= max(counts) < 1.4 * min(counts)
    assert len(hr.fdpv.segment("1min")) > counts[0] > len(hr.fdpv.segment("6min"))


@pytest.mark.parametrize(("repeats", "length", "lag"), [(10, 30, 6), (10, 60, 30), (200, 500, 33)])
def test_intervals_that_follow_with_a_lag_are_found(repeats, length, lag, rng):
    effort = np.r_[np.tile(np.repeat([0.0, 45], length), repeats), np.zeros(length)]
    keep = np.exp(-1 / lag)
    pulse = 120 + lfilter([1 - keep], [1, -keep], effort) + ar(0.6)(rng, len(effort))
    found = np.array(significant(pd.Series(pulse.round()).fdpv.segment()))
    assert (found // length).tolist() == list(range(1, 2 * repeats + 1))


def test_a_jump_stands_out_from_a_random_walk(rng):
    series = pd.Series(white(rng, 1000).cumsum() + np.repeat([0, 20, -5], [300, 400, 300]))
    assert significant(series.fdpv.segment()) == [300, 700]


def test_a_staircase_on_a_trend_is_not_taken_for_changes(rng):
    beats = np.linspace(900, 330, 3000) + 6 * np.sin(np.arange(3000) / 3) + 3 * white(rng, 3000)
    assert len(pd.Series(beats).fdpv.segment()) < 25


def test_days_and_nights_of_activity_are_found(rng):
    level = np.repeat([250, 8] * 6, [960, 480] * 6) * np.exp(ar(0.8)(rng, 8640) - 0.5)
    series = pd.Series(rng.poisson(level))
    table = series.fdpv.segment()
    np.testing.assert_allclose(significant(table), np.cumsum([960, 480] * 6)[:-1], atol=60)
    assert not series.fdpv.outliers().any()
    np.testing.assert_allclose(table["level"], table["mean"])


def test_flickers_while_the_watch_is_off_hide_no_night(rng):
    level = np.repeat([250, 8] * 6, [960, 480] * 6) * np.exp(ar(0.8)(rng, 8640) - 0.5)
    off = 100 * (np.arange(3000) % 500 == 250)
    found = significant(pd.Series(np.append(rng.poisson(level), off)).fdpv.segment())
    np.testing.assert_allclose(found[:11], np.cumsum([960, 480] * 6)[:-1], atol=60)


def test_more_rain_is_a_change_and_no_shower_is_an_outlier(rng):
    series = pd.Series(NOISES["rain"](rng, 3000) * np.repeat([1, 4], [1200, 1800]))
    table = series.fdpv.segment()
    np.testing.assert_allclose(significant(table), [1200], atol=60)
    assert table["n_outliers"].sum() == 0


def test_the_level_leaves_the_outliers_out(rng):
    series = pd.Series(np.repeat([800.0, 600], 500) + 10 * white(rng, 1000))
    series.iloc[::97] *= 2
    table = series.fdpv.segment()
    kept = series.mask(series.fdpv.outliers()).groupby(series.fdpv.labels(table)).mean()
    np.testing.assert_allclose(table["level"], kept)
    np.testing.assert_allclose(table["level"], [800, 600], atol=2)
    np.testing.assert_allclose(series.fdpv.fitted(table).unique(), table["level"])
    assert table["change"][1] == pytest.approx(table["level"].diff()[1])


def test_noise_std_is_the_same_at_any_length_and_under_drift(rng):
    noise = 3 * ar(0.8)(rng, 40_000)
    cases = (noise, noise[:2000], noise + 50 * np.sin(np.arange(40_000) / 300))
    spreads = [pd.Series(x).fdpv.segment(model="variance")["noise_std"].item() for x in cases]
    np.testing.assert_allclose(spreads, 3 * np.sqrt((1.5 - 2 * 0.8 + 0.32) / 1.5), rtol=0.05)


@pytest.mark.parametrize(
    ("fill", "places"),
    [(1e80, [250]), (-1.7e308, [250]), (1e20, range(13, 1000, 50)), (1e20, range(100, 120))],
)
def test_a_fill_value_hides_no_step(fill, places, rng):
    series = pd.Series(np.repeat([0.0, 8], 500) + white(rng, 1000))
    series.iloc[list(places)] = fill
    table = series.fdpv.segment().set_index("start_pos")
    assert table.loc[500, "significant"]
    assert table.loc[500, "change"] == pytest.approx(8, abs=0.3)


def test_a_large_step_outlasts_the_small_ones_beside_it(rng):
    series = pd.Series(np.repeat([100, 108, 92, 100], 300) + white(rng, 1200))
    assert changes(series.fdpv.segment(min_change=12)) == [600]


@pytest.mark.parametrize("options", [{"min_size": 1}, {"min_size": 2}, {"n_changes": 1}])
def test_a_change_in_the_last_two_samples_is_found_on_request(options, rng):
    series = pd.Series(np.repeat([100, 130], [38, 2]) + white(rng, 40))
    table = series.fdpv.segment(**options)
    assert changes(table) == [38]
    assert table["level"][1] == pytest.approx(130, abs=2)


def responding(rng, times, levels, n, lag):
    effort, keep = np.repeat(levels, np.diff([0, *times, n])), np.exp(-1 / lag)
    return pd.Series(lfilter([1 - keep], [1, -keep], effort) + ar(0.6)(rng, n))


def test_long_efforts_are_not_traced_by_significant_steps(rng):
    times = np.arange(2000, 122_000, 2000)
    pulse = responding(rng, times, np.resize([0.0, 45], 61), 122_000, 60)
    assert len(significant(pulse.round().fdpv.segment())) == len(times)


def test_a_lagged_step_lends_its_p_value_to_no_other_event(rng):
    # The warm-up is a better split of the first 640 samples than the dip is.
    pulse = responding(rng, [600, 640, 1200, 1600, 2200], [0.0, -45, 40, 0, 40, 0], 2600, 30)
    pulse -= 100 * np.exp(-np.arange(2600) / 30)
    found = np.array(significant(pulse.fdpv.segment()))
    assert len(found) >= 4
    assert found.min() > 560


@pytest.mark.parametrize("options", [{"n_changes": 2}, {}])
def test_onsets_are_found_without_the_lagged_search(rng, options):
    pulse = responding(rng, [400, 1000], [0.0, 60, 10], 1500, 50)
    coarse = pulse.groupby(pulse.index // 10 * 10.0).mean()
    table = coarse.fdpv.segment(model="response", **options)
    assert table["start"].tolist() == pytest.approx([0, 400, 1000], abs=10)
    assert table["tau"].tolist()[1:] == pytest.approx([50, 50], rel=0.2)


def test_onset_intervals_allow_for_slow_noise(rng):
    held = []
    for _ in range(30):
        pulse = responding(rng, [400], [0.0, 60], 1000, 50) + 3 * ar(0.97)(rng, 1000)
        row = pulse.fdpv.segment(model="response", n_changes=1).iloc[1]
        held.append(row["start_lo"] <= 400 <= row["start_hi"])
    assert np.mean(held) >= 0.85


def test_a_line_has_no_plateau(rng):
    for _ in range(20):
        line = pd.Series(np.arange(120) / 30 + white(rng, 120))
        row = line.fdpv.segment(model="response", n_changes=0).iloc[0]
        assert row["tau_se"] < row["tau"] or row["level"] == pytest.approx(line.mean())


@pytest.mark.parametrize(("length", "lag", "count"), [(20, 2, 8), (35, 4, 12)])
def test_gradual_events_that_recur_at_the_time_scale_are_found(length, lag, count, rng):
    def draw():
        sizes = rng.integers(0.7 * length, 1.4 * length, count + 1)
        levels, keep = np.resize([0.0, 8], count + 1).repeat(sizes), np.exp(-1 / lag)
        return pd.Series(lfilter([1 - keep], [1, -keep], levels) + ar(0.6)(rng, len(levels)))

    found = np.array([len(significant(draw().fdpv.segment())) for _ in range(100)])
    assert np.mean((found >= count / 2) & (found <= 1.25 * count)) >= 0.9
