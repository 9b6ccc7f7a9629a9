"""`states`: which segments are alike, how they are numbered, and each option and container."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.signal import lfilter
from waves import bouts, reversing, timed

from signals import ar, changes, white

LEVELS = [8, 0, 4, 0, 8, 4]
STATES = [2, 0, 1, 0, 2, 1]


def alternating(model, rng):
    """Six segments that take turns under a model, and the options that it needs."""
    odd, noise, cause = np.arange(6000) // 1000 % 2, white(rng, 6000), white(rng, 6000)
    values = {
        "mean": noise + 3 * odd,
        "slope": noise + 0.02 * np.cumsum(2 * odd - 1),
        "variance": noise * (1 + 3 * odd),
        "meanvar": noise * (1 + 3 * odd) + 2 * odd,
        "regression": noise + 3 * odd * cause,
        "response": noise + lfilter([0.03], [1, -0.97], 20 * odd),
        "spectrum": noise + 2 * odd * np.sin(0.9 * np.arange(6000)),
        "shape": reversing(segments=6).to_numpy(),
    }
    return timed(values[model]), {"exog": cause} if model == "regression" else {}


@pytest.fixture
def series(rng):
    return bouts(rng, LEVELS)


@pytest.mark.parametrize("states", ["auto", 2, 5])
@pytest.mark.parametrize(
    "model",
    ["mean", "slope", "variance", "meanvar", "regression", "response", "spectrum", "shape"],
)
def test_every_model_has_states(rng, model, states):
    series, options = alternating(model, rng)
    table = series.fdpv.segment(model=model, states=states, **options)
    assert table["state"].tolist() == [0, 1] * 3
    assert_allclose(changes(table), 1000 * np.arange(1, 6), atol=60)


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_the_number_of_states_is_found(rng, count):
    for _ in range(10):
        order = np.r_[np.arange(count), rng.integers(count, size=15)]
        values = np.repeat(3.0 * order, 150) + ar(0.5)(rng, 150 * len(order))
        assert pd.Series(values).fdpv.segment(states="auto")["state"].nunique() == count


def test_states_count_in_order_of_level(series):
    assert series.fdpv.segment(states="auto")["state"].tolist() == STATES
    assert (-series).fdpv.segment(states="auto")["state"].tolist() == [2 - s for s in STATES]


def test_neighbours_in_one_state_become_one_bout(rng):
    series = bouts(rng, [0, 2, 20, 22, 0])
    table = series.fdpv.segment(states=2)
    assert table["state"].tolist() == [0, 1, 0]
    assert changes(table) == [300, 600]
    assert table["mean"][0] == pytest.approx(series.iloc[:300].mean())
    assert series.fdpv.segment(states=1)["state"].tolist() == [0]


def test_known_times_and_pauses_are_never_merged(series):
    known = series.fdpv.segment(states="auto", at=series.index[[70, 150, 300, 450, 600, 750]])
    assert known["state"].tolist() == [2, *STATES]
    paused = series.drop(series.index[50:100]).fdpv.segment(states="auto", max_gap="10s")
    assert paused["state"].tolist() == [2, *STATES]


@pytest.mark.parametrize(
    "options",
    [
        {"A": 30},
        {"p2": 1e-4},
        {"min_change": 2},
        {"min_size": "1min"},
        {"noise": "iid"},
        {"period": 7},
        {"exog": np.cos(np.arange(900))},
        {"weights": np.resize([1, 2, 0], 900)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_options_apply_too(series, options):
    assert series.fdpv.segment(states="auto", **options)["state"].tolist() == STATES


def test_min_change_holds_between_bouts(series):
    table = series.fdpv.segment(states="auto", min_change=5)
    assert len(table) > 1
    assert (table["state"].diff()[1:] != 0).all()
    assert set(changes(table)) <= set(changes(series.fdpv.segment(min_change=5)))


@pytest.mark.parametrize("model", ["mean", "meanvar", "shape"])
def test_each_run_in_any_units_gives_the_same_states(rng, model):
    series, columns = alternating(model, rng)[0], ["start_pos", "state"]
    table = series.fdpv.segment(model=model, states="auto")
    for other in (series, 1e-9 * series, 1e9 * series + 1e11):
        assert_frame_equal(other.fdpv.segment(model=model, states="auto")[columns], table[columns])


def test_many_segments_of_a_shape():
    table = reversing(length=500, segments=70).fdpv.segment(model="shape", states="auto")
    assert table["state"].tolist() == [0, 1] * 35


def test_each_column_and_cell_has_states_of_its_own(rng, series):
    frame = pd.DataFrame({"a": series, "b": bouts(rng, [90, 99] * 3), "flat": 1.0, "none": np.nan})
    with pytest.warns(UserWarning, match="none"):
        table = frame.fdpv.segment(states="auto")
    assert table["state"].tolist() == [*STATES, 0, 1, 0, 1, 0, 1, 0]

    array = xr.DataArray(frame, dims=("time", "cell"))
    cells = array.fdpv.segment(states="auto", max_segments=6)
    assert_array_equal(cells["state"], [STATES, [0, 1] * 3, [0] + [-1] * 5, [-1] * 6])
    lazy = array.chunk(cell=1).fdpv.segment(states="auto", max_segments=6)
    assert lazy["state"].chunks
    xr.testing.assert_allclose(lazy.compute(), cells, rtol=1e-9, atol=0)
    labels = array.fdpv.labels(cells, of="state")
    assert_array_equal(labels.sel(cell="a")[75::150], STATES)


def test_joint_channels_share_their_states(rng):
    frame = pd.DataFrame({"a": bouts(rng, [0, 5, 0, 5, 0]), "b": bouts(rng, [0, 0, 5, 0, 0])})
    table = frame.fdpv.segment(joint=True, states="auto")
    first, second = (rows["state"].tolist() for _, rows in table.groupby("variable"))
    assert first == second
    assert pd.factorize(np.array(first))[0].tolist() == [0, 1, 2, 1, 0]


def test_missing_values_and_series_with_no_noise(rng, series):
    gappy = series.mask(rng.random(len(series)) < 0.2)
    exact = pd.Series(np.repeat(LEVELS, 50) / 10)
    for values in (gappy, exact):
        assert values.fdpv.segment(states="auto")["state"].tolist() == STATES


@pytest.mark.parametrize(("values", "states"), [([], []), ([1], [0]), ([2] * 50, [0])])
def test_empty_tiny_and_constant_series(values, states):
    assert pd.Series(values, dtype=float).fdpv.segment(states=2)["state"].tolist() == states


def test_a_table_is_reused_even_from_csv(series):
    table = series.fdpv.segment(states="auto")
    stored = pd.read_csv(io.StringIO(table.to_csv()), index_col=0)
    assert_series_equal(series.fdpv.fitted(stored), series.fdpv.fitted(table))
    for given in (table, stored):
        labels = series.fdpv.labels(given, of="state")
        assert labels.name == "state"
        assert labels.iloc[75::150].tolist() == STATES
        legend = series.fdpv.plot(given).get_legend_handles_labels()[1]
        assert {"state 0", "state 1", "state 2"} <= set(legend)


@pytest.mark.parametrize("states", [0, -1, 2.5, True, "many"])
def test_a_bad_number_of_states_is_refused(series, states):
    with pytest.raises((ValueError, TypeError), match="states"):
        series.fdpv.segment(states=states)


def test_what_cannot_apply_is_refused(series):
    with pytest.raises(ValueError, match="n_changes"):
        series.fdpv.segment(states=2, n_changes=3)
    with pytest.raises(ValueError, match="table has no 'state'"):
        series.fdpv.labels(series.fdpv.segment(), of="state")
    with pytest.raises(ValueError, match="of='bout' is unknown"):
        series.fdpv.labels(series.fdpv.segment(states=2), of="bout")


@pytest.mark.parametrize("limit", [{"min_change": 2}, {"p2": 1e-6}], ids=str)
def test_states_within_limits_are_the_same_in_any_batch(limit, rng):
    levels = rng.normal(0, 2, (12, 12)).repeat(50, axis=0)
    frame = pd.DataFrame(levels + rng.normal(size=levels.shape))
    table = frame.fdpv.segment(states="auto", **limit)
    for name, together in table.groupby("variable"):
        alone = frame[name].fdpv.segment(states="auto", **limit)
        assert (
            together[["start", "state"]].values.tolist()
            == alone[["start", "state"]].values.tolist()
        )


@pytest.mark.parametrize("options", [{}, {"states": 2}], ids=str)
def test_an_empty_first_chunk_gives_no_rows(options, rng):
    frame = pd.DataFrame({"a": np.nan, "b": rng.normal(size=600)})
    with pytest.warns(UserWarning, match="empty"):
        table = frame.fdpv.segment(model="spectrum", **options)
    assert table["variable"].tolist() == ["b"]
