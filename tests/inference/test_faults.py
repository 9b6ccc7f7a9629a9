"""Small inputs on which changes are easily lost or invented, or their errors misjudged."""

import numpy as np
import pandas as pd
import pytest

from signals import NOISES, ar, changes

t = np.arange


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def segment(values, **options):
    return pd.Series(values).fdpv.segment(**options)


def significant(table):
    return table.loc[table["significant"], "start_pos"].unique().tolist()


def false_share(draw, runs=60, **options):
    """The share of seeds with a significant boundary."""
    frame = pd.DataFrame({seed: draw(seed) for seed in range(runs)})
    return frame.fdpv.segment(**options).groupby("variable")["significant"].any().mean()


def coverage(draw, place, change, runs=200, **options):
    """The share of intervals for the change at `place` that hold it."""
    table = pd.DataFrame({seed: draw(seed) for seed in range(runs)}).fdpv.segment(**options)
    rows = table[(table["start_pos"] - place).abs() <= 10]
    assert len(rows) >= 0.8 * runs
    return ((rows["change"] - change).abs() <= 1.96 * rows["change_se"]).mean()


def test_many_large_steps_are_not_the_noise_of_a_channel():
    steps = t(10_000) // 50 % 2 * 20
    truth = list(range(50, 10_000, 50))
    assert significant(segment(steps + noise(10_000), model="meanvar")) == truth
    frame = pd.DataFrame({seed: steps + noise(10_000, seed) for seed in (0, 1)})
    assert significant(frame.fdpv.segment(joint=True)) == truth


def test_dense_steps_are_found_in_a_long_series():
    found = significant(segment(t(100_000) // 10 % 2 * 5 + noise(100_000)))
    assert len(found) > 0.95 * 9999


def test_most_dense_changes_of_spread_are_found_in_a_long_series():
    found = significant(segment((1 + t(30_000) // 100 % 2 * 2) * noise(30_000), model="variance"))
    assert len(found) > 0.6 * 299


def test_a_change_that_is_not_among_the_known_times_is_no_noise():
    values = 3 * (t(1000) >= 200) + 5 * (t(1000) >= 800) + noise(1000)
    assert significant(segment(values, at=[200])) == [200]


def test_a_huge_step_hides_no_small_one():
    values = 5 * (t(1000) >= 300) + 1000 * (t(1000) >= 600) + noise(1000)
    assert significant(segment(values, model="meanvar")) == [300, 600]


def test_a_ramp_in_one_channel_hides_no_step_in_another():
    step, ramp = 10 * (t(1000) >= 400) + noise(1000), 0.1 * t(1000) + noise(1000, 1)
    assert 400 in significant(pd.DataFrame({"step": step, "ramp": ramp}).fdpv.segment(joint=True))


def test_a_fill_value_hides_no_change_of_regression():
    cause = noise(1000, 1)
    values = 2 * cause + 5 * (t(1000) >= 400) + noise(1000)
    values[700] = 999_999
    assert significant(segment(values, model="regression", exog=cause)) == [400]


def test_a_loud_half_hides_no_step_in_the_quiet_one():
    values = 10 * (t(800) >= 200) + np.repeat([1, 100], 400) * noise(800)
    assert significant(segment(values)) == [200]


def test_a_plain_change_is_found_in_a_few_samples():
    assert significant(segment(10 * (t(12) >= 6) + noise(12, 2))) == [6]
    bend = 10 * np.linspace(-1, 1, 30).clip(0) + 0.5 * noise(30)
    found = significant(segment(bend, model="slope", continuous=True))
    assert found == pytest.approx([15], abs=1)


def test_small_steps_hide_no_larger_one():
    levels = np.repeat([3, 2.5, 1.8, 1, 3.2, 4, 2.8], [35, 20, 31, 36, 35, 22, 21])
    found = [significant(segment(levels + noise(200, seed))) for seed in range(40)]
    assert np.mean([any(abs(place - 122) <= 5 for place in own) for own in found]) >= 0.7


def test_a_step_is_not_fitted_into_a_cycle():
    values = 5 * np.sin(2 * np.pi * t(730) / 365) + 10 * (t(730) >= 313) + noise(730)
    table = segment(values, period=365)
    assert changes(table) == [313]
    assert table["change"][1] == pytest.approx(10, abs=0.4)


def test_a_cycle_makes_no_change_at_known_times():
    cycle = 5 * np.sin(2 * np.pi * t(730) / 365)
    assert false_share(lambda seed: cycle + noise(730, seed), period=365, at=[121, 243, 547]) <= 0.1


@pytest.mark.parametrize(
    "options", [{"exog": noise(1000, 999)}, {"period": 24}], ids=["exog", "period"]
)
def test_a_background_hides_no_rounding(options):
    assert false_share(lambda seed: np.round(0.3 * noise(1000, seed).cumsum()), **options) <= 0.15


def test_a_regression_allows_for_noise_that_follows_its_covariate():
    cause = np.exp(noise(1000, 999))
    options = {"model": "regression", "exog": cause}
    assert false_share(lambda seed: cause * (2 + noise(1000, seed)), **options) <= 0.12
    alternating = lambda seed: 2 * cause + ar(-0.8)(np.random.default_rng(seed), 1000)  # noqa: E731
    assert false_share(alternating, **options) <= 0.12


def test_many_channels_of_white_noise_have_one_spectrum():
    frames = (pd.DataFrame(noise((2000, 50), seed)) for seed in range(12))
    found = [significant(frame.fdpv.segment(joint=True, model="spectrum")) for frame in frames]
    assert sum(map(bool, found)) <= 1


def test_a_spike_is_no_change_of_spectrum():
    spike = 30 * (t(4000) == 1500)
    assert false_share(lambda seed: spike + noise(4000, seed), model="spectrum") <= 0.1


@pytest.mark.parametrize("n", [1000, 10_000])
def test_repeated_dropouts_are_no_changes(n):
    def dropouts(seed):
        starts = np.random.default_rng(seed).random(n) < 0.005
        return noise(n, seed + 100) - 15 * (np.convolve(starts, np.ones(3))[:n] > 0)

    assert false_share(dropouts) <= 0.12


def test_frequent_shocks_are_no_changes():
    assert false_share(lambda seed: NOISES["shots"](np.random.default_rng(seed), 5000)) <= 0.1


def test_the_interval_of_a_jump_on_a_walk_holds_it():
    jump = 20 * (t(1000) >= 500)
    assert coverage(lambda seed: jump + noise(1000, seed).cumsum(), 500, 20) >= 0.9


def test_a_lone_joint_channel_has_the_errors_of_a_series():
    series = pd.Series(np.repeat([0, 5, 0, 5, 0], 200) + noise(1000))
    alone, joint = series.fdpv.segment(n_changes=2), series.to_frame("a").fdpv
    np.testing.assert_allclose(
        joint.segment(joint=True, n_changes=2)["change_se"], alone["change_se"], rtol=0.1
    )


def test_the_interval_of_a_step_allows_for_a_new_spread():
    later = t(600) >= 300
    draw = lambda seed: 2 * later + (1 + 3 * later) * noise(600, seed)  # noqa: E731
    assert coverage(draw, 300, 2, model="meanvar") >= 0.9


def test_the_error_of_a_change_stays_within_the_spread_of_the_data():
    rest, ramp = 900 + 80 * noise(200), np.linspace(550, 330, 2500) + 3 * noise(2500, 1)
    values = np.append(rest, ramp)
    row = segment(values, at=[200]).iloc[1]
    assert row["change_se"] < 1.5 * values.std() < abs(row["change"])


@pytest.mark.parametrize("model", ["variance", "spectrum"])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_jump_in_level_changes_neither_spread_nor_spectrum(model, spread):
    assert not changes(segment(np.repeat([70.0, 90], 750) + spread * noise(1500), model=model))


def test_a_wandering_channel_gets_its_share():
    pulse = 0.2 * noise(2000).cumsum() + 15 * (t(2000) >= 700)
    frame = pd.DataFrame({"pulse": pulse, "power": noise(2000, 1) + 0.2 * (t(2000) >= 700)})
    table = frame.fdpv.segment(joint=True).set_index(["variable", "start_pos"])
    assert table.loc[("pulse", 700), "share"] > 0.8


def test_a_boundary_that_just_misses_p2_takes_no_other_with_it(rng):
    line = np.repeat([0.2, 1.2, 0.4, -0.35, 0.55], [250, 300, 300, 300, 250]).cumsum()
    for _ in range(10):
        series = pd.Series(rng.normal(line, 30))
        whole = series.fdpv.segment(model="slope")[1:]
        table = series.fdpv.segment(model="slope", p2=0.99 * whole["p_value"].max())[1:]
        passed = whole.drop(whole["p_value"].idxmax())
        assert table["start_pos"].tolist() == passed["start_pos"].tolist()


def test_changes_under_min_change_are_no_noise(rng):
    line = np.repeat([0.2, 1.4, 0.7, 0.0, 1.2], [250, 300, 300, 300, 250]).cumsum()
    for _ in range(10):
        table = pd.Series(rng.normal(line, 30)).fdpv.segment(model="slope", min_change=0.95)
        large = table.iloc[[1, -1]]
        np.testing.assert_allclose(large["start_pos"], [250, 1150], atol=25)
        assert large["significant"].all()


def test_changes_beyond_n_changes_are_no_noise(rng):
    levels = np.array([0, 3, 1, 3, 1, 3, 0, 2, 0, 2, -1.0])
    series = pd.Series(levels.repeat(150) + rng.normal(0, 1, 1650)).ewm(span=8).mean()
    assert series.fdpv.segment()["significant"].sum() == 10
    table = series.fdpv.segment(n_changes=3)[1:]
    assert len(table) == 3
    assert table["significant"].all()


def test_p2_only_takes_rows_away_from_those_that_pass_it(rng):
    walks = pd.DataFrame(rng.normal(size=(2000, 100)).cumsum(axis=0))
    whole, strong = walks.fdpv.segment(), walks.fdpv.segment(p2=0.01)
    key = ["variable", "start_pos"]
    passed = whole[whole["p_value"] < 0.01].merge(strong, how="left", on=key)
    assert len(passed) > 100
    np.testing.assert_array_equal(passed["p_value_x"], passed["p_value_y"])
    false = [table.groupby("variable")["significant"].any().sum() for table in (whole, strong)]
    assert false[1] <= false[0] + 2
