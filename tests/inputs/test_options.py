"""n_changes, min_size, min_change, p2 and max_gap, and the errors for bad options."""

import json

import numpy as np
import pandas as pd
import pytest

from signals import CHANGES, changes, example, white, with_changes


@pytest.mark.parametrize("wanted", [0, 1, 2, 3, 10, 60])
def test_n_changes_is_exact(model, wanted):
    found = changes(example(model).fdpv.segment(model=model, n_changes=wanted, p2=1e-300))
    assert len(found) == wanted
    if wanted == 2:
        np.testing.assert_allclose(found, CHANGES, atol=8)


def test_n_changes_keeps_the_strongest(rng):
    series = pd.Series(with_changes("mean", (0, 1, 9, 8, 3), (200,) * 5, 0.2 * white(rng, 1000)))
    assert changes(series.fdpv.segment(n_changes=1)) == [400]
    assert changes(series.fdpv.segment(n_changes=2)) == [400, 800]


def test_n_changes_fills_all_the_room_there_is(rng):
    series = pd.Series(white(rng, 100))
    assert changes(series.fdpv.segment(n_changes=9, min_size=10)) == list(range(10, 100, 10))
    assert len(series.fdpv.segment(n_changes=99)) == 100
    assert len((series * 0).fdpv.segment(n_changes=4)) == 5
    with pytest.raises(ValueError, match=r"n_changes=10 cannot fit.*at most 9"):
        series.fdpv.segment(n_changes=10, min_size=10)
    with pytest.raises(ValueError, match=r"n_changes=3 cannot fit.*at most 2"):
        series.fdpv.segment(n_changes=3, min_size="30s", time_unit="s")


@pytest.fixture
def pulse(rng):
    return pd.Series(with_changes("mean", (0, 8, 0, 3), (300, 20, 300, 380), white(rng, 1000)))


def test_min_size_in_samples_and_in_time(pulse):
    assert len(pulse.fdpv.segment()) == 4
    table = pulse.fdpv.segment(min_size=100)
    assert table["n"].min() >= 100
    assert changes(table)[-1] == pytest.approx(620, abs=3)

    # The pulse is sampled slowly, so it lasts long enough.
    pulse.index = pd.to_timedelta(np.repeat([1, 10, 1], [300, 20, 680]).cumsum(), "s")
    assert len(pulse.fdpv.segment(min_size="100s")) == 4
    assert pulse.fdpv.segment(min_size="250s")["duration"].min() >= pd.Timedelta("250s")


def test_min_change_is_in_the_units_of_change(model):
    series = example(model)
    options = {"model": model, "slope_per": "min"}
    smaller, larger = sorted(series.fdpv.segment(**options)["change"].abs()[1:])
    assert len(series.fdpv.segment(min_change=0.9 * smaller, **options)) == 3
    assert len(series.fdpv.segment(min_change=1.1 * larger, **options)) == 1
    table = series.fdpv.segment(min_change=(smaller + larger) / 2, **options)
    assert len(table) == 2


@pytest.mark.parametrize("noise", ["auto", "iid"])
@pytest.mark.parametrize("p2", [1e-5, 1e-30, 1e-100, 1e-200])
def test_every_boundary_passes_p2(model, noise, p2):
    table = example(model).fdpv.segment(p2=p2, model=model, noise=noise)
    assert (table["p_value"][1:] < p2).all()
    assert len(table) == 3 or p2 < 1e-5


def test_a_long_pause_starts_a_segment(model):
    series = example(model)
    series.iloc[100:200] = series.iloc[201:260] = np.nan
    assert len(series.fdpv.segment(model=model)) == 3
    for more in ({"min_size": 30}, {"n_changes": 2}):
        table = series.fdpv.segment(model=model, max_gap="30s", **more)
        assert changes(table)[:2] == [200, 260]
        assert table["n"][1] == 1
        assert table["p_value"].isna().tolist() == [True, True, True, False, False]
        assert table["duration"].sum() == series.index[-1] - series.index[0]


def test_the_change_across_a_pause_is_reported():
    series = pd.Series(np.repeat([1.0, 3.0], 50), np.r_[0:50, 500:550])
    assert series.fdpv.segment(max_gap=10)["change"][1] == 2


def test_durations_become_samples_by_the_median_spacing():
    series = example()
    series.index = pd.date_range("2000", periods=1000, freq="MS")
    assert series.fdpv.segment("2 years").attrs["windows"] == [24]
    assert series.fdpv.segment(["6month", pd.Timedelta(days=310)]).attrs["windows"] == [6, 10]
    series.index = np.arange(1000) * 500.0
    assert series.fdpv.segment("1min", time_unit="ms").attrs["windows"] == [120]


def test_attrs_are_json(model):
    table = example(model).fdpv.segment("1min", np.float32(0.5), model=model, min_size=np.int8(9))
    assert json.loads(json.dumps(table.attrs, allow_nan=False)) == table.attrs
    assert table.attrs["model"] == model


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"A": 2.5}, TypeError, "A=2.5 must be a whole number"),
        ({"A": True}, TypeError, "A=True"),
        ({"A": 0}, ValueError, "A=0 must be at least 1"),
        ({"A": []}, ValueError, "no window"),
        ({"A": "soon"}, ValueError, "A='soon' is not a positive duration"),
        ({"A": "300"}, ValueError, "with its unit"),
        ({"A": "-5s"}, ValueError, "positive duration"),
        ({"A": 501}, ValueError, "A=501 is too long.*largest A is 500"),
        ({"A": [5, "1h"]}, ValueError, "3600 samples.*largest A is 500"),
        ({"p1": 1}, ValueError, "p1=1 must be a probability"),
        ({"p2": np.nan}, ValueError, "p2=nan"),
        ({"p1": "0.05"}, TypeError, "p1='0.05' must be a number"),
        ({"model": "trend"}, ValueError, "model='trend' is unknown.*'slope'"),
        ({"noise": None}, ValueError, "noise=None is unknown"),
        ({"n_changes": -1}, ValueError, "n_changes=-1"),
        ({"n_changes": 1, "min_change": 2}, ValueError, "Give one of them"),
        ({"min_size": 1.5}, TypeError, "min_size=1.5"),
        ({"min_change": -1}, ValueError, "min_change=-1"),
        ({"max_gap": 30}, TypeError, "needs a unit.*'30s'"),
        ({"continuous": True}, ValueError, "needs model='slope'"),
        ({"time_unit": "parsec"}, ValueError, "time_unit='parsec'"),
        ({"penalty": 3}, TypeError, "penalty"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        example().fdpv.segment(**options)


@pytest.mark.parametrize("name", ["A", "min_size", "max_gap", "slope_per"])
def test_a_duration_needs_a_time_axis(name):
    with pytest.raises(ValueError, match=f"{name}='5s' is a duration.*time_unit='s'"):
        example().reset_index(drop=True).fdpv.segment(model="slope", **{name: "5s"})


def test_min_size_moves_a_boundary_rather_than_lose_it(rng):
    late = pd.Series(with_changes("mean", (0, 8), (500, 49), white(rng, 549)))
    assert changes(late.fdpv.segment(min_size=50)) == [499]
    pulse = pd.Series(with_changes("mean", (0, 8, 0), (500, 20, 500), white(rng, 1020)))
    first, last = changes(pulse.fdpv.segment(min_size="50s", time_unit="s"))
    assert first <= 500 < 520 <= last


def test_n_changes_finds_room_between_ties_and_pauses(rng):
    tied = pd.Series(white(rng, 12), np.arange(12) // 2)
    assert [len(tied.fdpv.segment(n_changes=k)) for k in range(6)] == [1, 2, 3, 4, 5, 6]
    paused = pd.Series(white(rng, 12), np.arange(12) + np.arange(12) // 4 * 50)
    assert len(paused.fdpv.segment(n_changes=2, max_gap=5)) == 5


def test_n_changes_where_every_place_is_as_good(model, rng):
    held = np.repeat(rng.integers(0, 3, (200, 30)), 4, axis=1)
    for frame in (pd.DataFrame(np.arange(36) % 2), pd.DataFrame(held.T)):
        table = frame.fdpv.segment(model=model, n_changes=5)
        assert len(table) == 6 * frame.shape[1]
        assert table["n"].min() >= (5 if model == "variance" else 3)


@pytest.mark.parametrize(
    ("index", "options"),
    [
        (np.arange(1000) * 0.1, {"max_gap": 0.1}),
        (1.8e9 + np.arange(1000) * 0.1, {"max_gap": "100ms", "time_unit": "s"}),
        (pd.date_range("1900", periods=1000, freq="MS"), {"max_gap": "1 month"}),
        (pd.date_range("1900", periods=1000, freq="QS"), {"max_gap": "3 months"}),
    ],
)
def test_max_gap_of_one_step_splits_only_where_one_is_missing(index, options):
    series = pd.Series(np.ones(1000), index)
    assert changes(series.drop(series.index[400]).fdpv.segment(**options)) == [400]
