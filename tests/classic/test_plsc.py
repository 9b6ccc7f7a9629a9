"""Penalised least squares against brute force."""

import numpy as np
import pandas as pd
import pytest

import naive
from signals import CHANGES, changes, example, white, with_changes

LEAST_SIZE = {"mean": 1, "slope": 3, "variance": 5}


def short_series(model, rng):
    levels = {"mean": (0, 2, 1), "slope": (0.2, -0.3, 0.1), "variance": (1, 2.5, 1)}[model]
    y = with_changes(model, levels, (20, 25, 15), white(rng, 60))
    return y - y.mean(), rng.uniform(0.5, 1.5, 60).cumsum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("min_size", [None, 8, "9s"])
@pytest.mark.parametrize(
    "goal", [{"penalty": 1.5}, {"penalty": 8.0}, {"n_changes": 1}, {"n_changes": 4}]
)
def test_the_minimum_is_exact(model, seed, min_size, goal):
    y, t = short_series(model, np.random.default_rng(seed))

    def allowed(a, b):
        if min_size == "9s" and t[min(b, 59)] - t[a] < 9:
            return False
        return b - a >= (8 if min_size == 8 else LEAST_SIZE[model])

    table = pd.Series(y, t).fdpv.plsc(model=model, min_size=min_size, time_unit="s", **goal)
    assert table["start_pos"].tolist() == naive.best_starts(model, y, t, allowed, **goal)


@pytest.mark.parametrize("penalty", [4.0, 12.0, 30.0, 1e4])
@pytest.mark.parametrize("kind", ["steps", "noise", "walk", "ramp", "ties"])
def test_the_minimum_is_exact_on_long_series(kind, penalty, rng):
    y = {
        "steps": np.repeat(rng.normal(0, 0.5, 6), 500) + white(rng, 3000),
        "noise": white(rng, 3000),
        "walk": 0.05 * white(rng, 3000).cumsum(),
        "ramp": np.linspace(0, 5, 3000),
        "ties": np.round(0.6 * white(rng, 3000)),
    }[kind]
    starts = pd.Series(y).fdpv.plsc(penalty=penalty)["start_pos"].tolist()
    found = naive.total_cost("mean", y, y, starts) + penalty * len(starts)
    assert found == pytest.approx(naive.least_penalised_squares(y, penalty), rel=1e-10)


@pytest.mark.parametrize("factor", [1, 1e-6, 1e6])
def test_the_default_penalty_follows_the_noise(model, factor):
    table = (example(model) * factor).fdpv.plsc(model=model)
    np.testing.assert_allclose(changes(table), CHANGES, atol=12)
    again = (example(model) * factor).fdpv.plsc(model=model, penalty=table.attrs["penalty"])
    assert changes(again) == changes(table)
    assert list(table) == list(example(model).fdpv.segment(model=model))


@pytest.mark.parametrize("options", [{}, {"n_changes": 3}])
@pytest.mark.parametrize("model", ["slope", "variance"])
def test_hours_of_work_are_refused(model, options, rng):
    with pytest.raises(ValueError, match=r"about [\d,]+ minutes.*segment\(model="):
        pd.Series(white(rng, 2_000_000)).fdpv.plsc(model=model, **options)


def test_one_change_needs_no_quadratic_search(rng):
    series = pd.Series(with_changes("variance", (1, 2), (400_000, 600_000), white(rng, 10**6)))
    assert changes(series.fdpv.plsc(model="variance", n_changes=1))[0] == pytest.approx(4e5, abs=30)


def test_impossible_requests_are_named():
    with pytest.raises(ValueError, match="n_changes=400 cannot fit"):
        example().fdpv.plsc(model="slope", n_changes=400)
    with pytest.raises(ValueError, match="Give one of them"):
        example().fdpv.plsc(n_changes=1, penalty=3)
    with pytest.raises(ValueError, match="GB"):
        pd.Series(np.zeros(10**6)).fdpv.plsc(n_changes=1000)


def test_a_long_ramp_is_refused_rather_than_run_for_an_hour(rng):
    with pytest.raises(ValueError, match=r"about [\d,]+ minutes"):
        pd.Series(np.arange(1e6) + white(rng, 10**6)).fdpv.plsc(n_changes=3)
