"""A series gets the same table whichever others share its batch."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import fdpv_accessor  # noqa: F401
from signals import NOISES

N = 2000


def unlike_series(rng):
    def levels():
        return 2 * rng.normal(size=10).repeat(N // 10)

    return pd.DataFrame(
        {
            "steps": levels() + NOISES["white"](rng, N),
            "walk": NOISES["white"](rng, N).cumsum(),
            "rain": NOISES["rain"](rng, N) ** 3,
            "lagged": lfilter([0.1], [1, -0.97], levels()) + 0.3 * NOISES["white"](rng, N),
            "correlated": levels() + NOISES["ar0.5"](rng, N),
            "spiky": levels() + NOISES["spiky"](rng, N),
        }
    )


@pytest.mark.parametrize(
    "model", ["mean", "slope", "continuous", "variance", "meanvar", "response"]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"A": 50},
        {"p2": 1e-4},
        {"min_change": 1},
        {"period": 24},
        {"n_changes": 5},
        {"min_size": 4},
    ],
    ids=lambda options: "".join(options),
)
def test_a_column_gets_its_own_table(model, options, rng):
    lines = {"model": "slope", "continuous": True}
    frame, options = (
        unlike_series(rng),
        options | (lines if model == "continuous" else {"model": model}),
    )
    for name, got in frame.fdpv.segment(**options).groupby("variable"):
        alone = frame[name].fdpv.segment(**options).reset_index(drop=True)
        got = got[list(alone)].reset_index(drop=True)
        pd.testing.assert_frame_equal(got, alone, rtol=1e-5, obj=name)


def test_min_change_keeps_the_large_steps_of_the_response_model():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        levels = 2 * rng.normal(size=10)
        series = pd.Series(levels.repeat(300) + rng.normal(size=3000))
        found = series.fdpv.segment(model="response", min_change=1.0)["start_pos"].to_numpy()
        for large in 300 * (1 + np.flatnonzero(np.abs(np.diff(levels)) > 1.5)):
            assert np.abs(found - large).min() < 100


def test_rain_keeps_its_large_values_under_a_period(rng):
    rain = pd.Series(NOISES["rain"](rng, 3000) ** 2)
    table = rain.fdpv.segment(period=24)
    assert table["level"].tolist() == pytest.approx([rain.mean()], rel=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "meanvar"},
        {"model": "slope", "A": 40},
        {"at": [100, 250]},
        {"min_change": 2.5, "p2": 1e-4},
        {"period": 12},
        {"n_changes": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("oddity", ["none", "gap", "constant"])
def test_a_joint_set_gets_the_same_table_in_any_batch(options, oddity, rng):
    values = rng.normal(size=(6, 3, 400))
    for k, own in enumerate(values):
        own[: k % 3 + 1, 60 * k :] += k
    values[2, 1] += rng.normal(size=400).cumsum()
    if oddity == "gap":
        values[4, 2, 30:60] = np.nan
    if oddity == "constant":
        values[4, 2] = 7
    sets = xr.DataArray(values, dims=("set", "channel", "time"))
    together = sets.fdpv.segment(dim="time", joint="channel", **options)
    for k in range(len(sets)):
        alone = sets[k].fdpv.segment(dim="time", joint="channel", **options)
        own = together.isel(set=k, segment=slice(alone.sizes["segment"]))
        xr.testing.assert_allclose(own, alone)
