"""What the monitor reports, and what it does not."""

import numpy as np
import pandas as pd
import pytest
from monitor_streams import STEPS, steps

from fdpv_accessor import Monitor
from signals import LONG_MEMORY, NOISES, white


def starts(x, **options):
    return pd.Series(x).fdpv.monitor(**options).changes["start_pos"].tolist()


def test_the_table_of_changes():
    hr = steps()
    changes = hr.fdpv.monitor().changes
    assert changes.columns.tolist() == [
        *("start", "start_pos", "detected", "detected_pos"),
        *("delay", "level", "change", "p_adjusted"),
    ]
    assert changes["start_pos"].tolist() == pytest.approx(STEPS, abs=2)
    assert changes["start"].tolist() == hr.index[changes["start_pos"]].tolist()
    assert changes["detected"].tolist() == hr.index[changes["detected_pos"]].tolist()
    assert changes["delay"].equals(changes["detected"] - changes["start"])
    assert changes["delay"].max() < pd.Timedelta("15s")
    assert changes["level"].tolist() == pytest.approx([82, 66, 90], abs=4)
    assert changes["change"].tolist() == pytest.approx([12, -16, 24], abs=4)
    assert changes["p_adjusted"].between(0, 0.05).all()


@pytest.mark.parametrize("model", ["mean", "variance", "meanvar"])
@pytest.mark.parametrize("noise", ["white", "ar0.9", "heavy", "spiky", "rounded", "walk"])
def test_noise_is_quiet(model, noise, rng):
    draw = (NOISES | LONG_MEMORY)[noise]
    assert sum(bool(starts(draw(rng, 2000), model=model)) for _ in range(20)) <= 4


@pytest.mark.parametrize("noise", ["rain", "volatile", "lognormal", "cauchy"])
def test_skewed_or_bursty_noise_is_quiet(noise, rng):
    assert sum(bool(starts(NOISES[noise](rng, 10_000))) for _ in range(40)) <= 8


def test_a_brief_burst_of_noise_is_quiet(rng):
    loudness = np.repeat([1, 5, 1], [1000, 12, 50])
    assert sum(bool(starts(loudness * white(rng, len(loudness)))) for _ in range(100)) <= 15


def test_a_drift_under_white_noise_is_quiet(rng):
    assert sum(bool(starts(NOISES["wander"](rng, 1000))) for _ in range(100)) <= 12


def test_a_wet_season_is_reported(rng):
    chance = np.repeat([0.3, 0.7], [2000, 1000])
    streams = (rng.random((20, 3000)) < chance) * rng.exponential(1, (20, 3000))
    assert sum(starts(x)[:1] == pytest.approx([2000], abs=100) for x in streams) >= 15


def test_spikes_that_come_in_bursts_widen_the_median(rng):
    x = NOISES["dropouts"](rng, 5000)
    x[3999:4007] = [0, *[-30] * 6, 0]
    assert not starts(x)


@pytest.mark.parametrize("model", ["variance", "meanvar"])
def test_a_tripled_spread_is_soon_reported(model, rng):
    tables = [
        pd.Series(white(rng, 2300) * np.repeat([1, 3], [2000, 300])).fdpv.monitor(model=model)
        for _ in range(15)
    ]
    assert np.median([table.changes["detected_pos"].min() for table in tables]) < 2040


def test_direction_keeps_rises_or_falls():
    assert starts(steps(), direction="up") == pytest.approx([600, 1800], abs=2)
    assert starts(steps(), direction="down") == pytest.approx([1200], abs=2)


def test_min_change_keeps_large_changes(rng):
    x = np.repeat([0, 3, 23], 800) + white(rng, 2400)
    assert starts(x) == pytest.approx([800, 1600], abs=2)
    assert starts(x, min_change=10) == [1600]


@pytest.mark.parametrize("A", [300, "5min"])
def test_a_long_window_ignores_a_brief_excursion(A, rng):
    times = pd.date_range("2026", periods=3000, freq="s")
    excursion = np.repeat([0, 4, 0], [2000, 10, 990])
    streams = [pd.Series(excursion + white(rng, 3000), times) for _ in range(20)]
    assert all(starts(x) for x in streams)
    assert sum(bool(starts(x, A=A)) for x in streams) <= 4


@pytest.mark.parametrize("value", [0.0, 70.1, np.nan, np.inf])
def test_a_constant_is_quiet(value):
    assert not starts(np.full(1000, value))


def test_a_step_without_noise():
    assert starts(np.repeat([0.1, 0.3], 500)) == [500]


def test_the_state_grows_with_the_logarithm_of_the_stream(rng):
    monitor, sizes = Monitor(), []
    for n in (10**4, 10**6):
        monitor.update(pd.Series(white(rng, n)))
        sizes.append(len(str(monitor.to_dict())))
    assert sizes[1] < 2 * sizes[0] < 100_000
