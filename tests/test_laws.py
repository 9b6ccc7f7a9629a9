"""Laws that every answer must obey, on random cases of each model, option, length and noise."""

import numpy as np
import pandas as pd
import pytest

from signals import LONG_MEMORY, NOISES, RIDE, ar, white

# Noise of about unit spread, and the samples that it takes to forget.
MEMORIES = {"white": 1, "ar0.5": 3, "ar0.9": 19, "wander": 10, "heavy": 2, "spiky": 2}
# The shortest segment in which each setting must see a change under white noise.
SHORTEST = {"mean": 10, "at": 10, "exog": 20, "period": 30, "joint": 10, "meanvar": 20}
SHORTEST |= {"slope": 20, "regression": 40, "variance": 100, "spectrum": 400}
each_setting = pytest.mark.parametrize("setting", SHORTEST)


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def case(rng, setting, draw, n, segments, size):
    """The data, the options of the call, and the changes that it must find."""
    truth = np.arange(1, segments) * n // segments
    odd = truth.searchsorted(np.arange(n), "right") % 2
    noise, steps, cause = draw(rng, n), size * odd, ar(0.8)(rng, n)
    period = int(log_uniform(rng, 6, max(n / 2.5, 7)))
    cycle = 4 * noise.std() * np.sin(2 * np.pi * np.arange(n) / period)
    if setting == "joint":
        return pd.DataFrame({"a": noise + steps, "b": draw(rng, n)}), {"joint": True}, truth
    early = (truth if len(truth) else np.array([n // 2])) - n // segments // 30
    values, options = {
        "mean": (noise + steps, {}),
        "at": (noise + steps, {"at": early.tolist()}),
        "exog": (noise + steps + 3 * noise.std() * cause, {"exog": cause}),
        "period": (noise + steps + cycle, {"period": period}),
        "meanvar": (noise + steps, {"model": setting}),
        "slope": (noise + (2 * odd - 1).cumsum() * 3 * size * segments / n, {"model": setting}),
        "regression": (noise + (1 + steps) * cause, {"model": setting, "exog": cause}),
        "variance": (noise * (1 + steps / 2), {"model": setting}),
        "spectrum": (noise + steps / 2 * np.sin(0.9 * np.arange(n)), {"model": setting}),
    }[setting]
    return pd.Series(values), options, truth


def significant(data, **options):
    table = data.fdpv.segment(**options)
    return np.unique(table.loc[table["significant"], "start_pos"])


@each_setting
def test_plain_changes_are_seen(setting, rng):
    def seen():
        name = rng.choice(list(MEMORIES))
        least = max(SHORTEST[setting], 5 * MEMORIES[name]) * (1 if name == "white" else 2)
        n = int(log_uniform(rng, 2 * least, 10_000))
        segments, size = int(log_uniform(rng, 2, n / least + 1)), log_uniform(rng, 6, 40)
        data, options, truth = case(rng, setting, NOISES[name], n, segments, size)
        found, margin = significant(data, **options), n / segments / 4
        hits = found.searchsorted(truth + margin, "right") > found.searchsorted(truth - margin)
        return 2 * hits.sum() >= 0.9 * (len(truth) + len(found))

    assert sum(seen() for _ in range(30)) >= 26


@each_setting
def test_noise_is_silent(setting, rng):
    draws = [*(NOISES[name] for name in MEMORIES), *LONG_MEMORY.values(), NOISES["rain"]]

    def silent():
        n = int(log_uniform(rng, 2 * SHORTEST[setting], 4000))
        data, options, _ = case(rng, setting, draws[rng.integers(len(draws))], n, 1, 0)
        return not len(significant(data, **options))

    assert sum(silent() for _ in range(60)) >= 52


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
