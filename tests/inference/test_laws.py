"""Laws that every answer must obey, on random cases of each model, option, length and noise."""

import numpy as np
import pandas as pd
import pytest

from laws import SHORTEST, is_seen, is_silent
from signals import RIDE, ar, white


@pytest.mark.parametrize("setting", SHORTEST)
def test_plain_changes_are_seen(setting, rng):
    assert sum(is_seen(rng, setting, 10_000) for _ in range(30)) >= 26


@pytest.mark.parametrize("setting", SHORTEST)
def test_noise_is_silent(setting, rng):
    assert sum(is_silent(rng, setting, 4000) for _ in range(60)) >= 52


@pytest.mark.parametrize(
    ("n", "size", "power"), [(14, 4, 0.6), (14, 6, 0.88), (20, 3, 0.6), (200, 0.7, 0.65)]
)
def test_a_step_is_seen_in_a_short_series(n, size, power, rng):
    draws = size * (np.arange(n) >= n // 2) + white(rng, (400, n))
    table = pd.DataFrame(draws.T).fdpv.segment()
    assert (table.groupby("variable")["significant"].sum() == 1).mean() >= power


@pytest.mark.parametrize("model", ["mean", "slope", "variance", "meanvar"])
def test_a_sure_boundary_survives_more_data(model, rng):
    efforts = np.resize([0.0, 30], 9).repeat(400)
    pulse = pd.Series(efforts + (1 + efforts / 10) * ar(0.8)(rng, len(efforts)))
    for series in (RIDE, pulse):
        sure = np.empty(0)
        for stop in len(series) * np.arange(70, 101) // 100:
            table = series[:stop].fdpv.segment(model=model)
            kept = np.append(table.loc[table["significant"], "start_pos"], np.inf)
            assert (np.abs(sure[:, None] - kept).min(axis=1) <= 0.02 * len(series)).all()
            sure = table.query("p_adjusted < 1e-4 and start_pos < 0.9 * @stop")["start_pos"].values


def test_knowing_a_time_gives_no_less_than_searching_for_it():
    searched = RIDE.fdpv.segment(model="variance").query("significant")
    known = RIDE.fdpv.segment(model="variance", at=searched["start"].tolist())
    assert len(searched)
    assert known["significant"][1:].all()
