"""The changes depend on the stream alone: not on its chunks, units, restarts or neighbours."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from monitor_streams import restored, steps, study
from pandas.testing import assert_frame_equal

from fdpv_accessor import Monitor

quick = settings(max_examples=15)
seeds = st.integers(0, 1000)
models = st.sampled_from(["mean", "variance", "meanvar"])
cuts = st.lists(st.integers(0, 2400), max_size=6).map(sorted)


def pieces(data, ends):
    return [data.iloc[first:stop] for first, stop in zip([0, *ends], [*ends, None], strict=True)]


def louder(seed):
    """A stream in which every model has something to find."""
    return steps(seed) * np.repeat([1, 5], [2000, 400])


@quick
@given(seeds, models, cuts)
def test_chunks_and_restarts_change_nothing(seed, model, ends):
    x, monitor, reports = louder(seed), Monitor(model=model), []
    for chunk in pieces(x, ends):
        reports.append(monitor.update(chunk))
        monitor = restored(monitor)
    whole = x.fdpv.monitor(model=model).changes
    assert len(whole)
    assert_frame_equal(monitor.changes, whole, check_exact=True)
    assert_frame_equal(pd.concat(filter(len, reports)), whole, check_exact=True)


@quick
@given(seeds, models, st.sampled_from([1e-30, -1e-3, 7.0, 1e30]), st.floats(-1e4, 1e4))
def test_units_change_nothing(seed, model, factor, shift):
    x, places = louder(seed), ["start_pos", "detected_pos"]
    converted = ((x + shift) * factor).fdpv.monitor(model=model).changes
    assert_frame_equal(converted[places], x.fdpv.monitor(model=model).changes[places])


@quick
@given(seeds, cuts, st.sampled_from([1, 3]))
def test_a_growing_file_can_be_read_again(seed, ends, ties):
    x, monitor = steps(seed), Monitor()
    x.index = x.index.floor(f"{ties}s")
    for stop in [*ends, len(x)]:
        monitor.update(x.iloc[:stop])
    assert_frame_equal(monitor.changes, x.fdpv.monitor().changes)
    assert monitor.n_late == sum(ends)


def test_a_late_row_is_skipped_and_counted():
    x = steps()
    monitor = pd.concat([x[:700], x[100:110] + 50, x[700:]]).fdpv.monitor()
    assert monitor.n_late == 10
    assert_frame_equal(monitor.changes, x.fdpv.monitor().changes)


def test_an_unnamed_integer_index_only_counts_rows():
    x, monitor = steps().to_numpy(), Monitor()
    for chunk in np.split(x, 4):
        monitor.update(pd.Series(chunk))
    assert monitor.n_late == 0
    assert_frame_equal(monitor.changes, pd.Series(x).fdpv.monitor().changes)


@pytest.mark.parametrize("timed", [False, True])
def test_push_agrees_with_update(timed):
    x, monitor = steps()[:700], Monitor()
    x = x if timed else x.reset_index(drop=True)
    pushed = [monitor.push(value, time if timed else None) for time, value in x.items()]
    whole = x.fdpv.monitor().changes
    assert list(filter(None, pushed)) == list(whole.itertuples(index=False))
    assert_frame_equal(monitor.changes, whole)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2026-03-29", periods=2400, freq="10s", tz="Europe/Paris"),
        pd.timedelta_range(0, periods=2400, freq="s"),
        pd.period_range("2020", periods=2400, freq="D"),
        pd.Index(np.arange(2400) / 4 - 100),
        pd.Index(np.arange(2400) + 2**60, name="ns"),
    ],
    ids=["zoned", "timedeltas", "periods", "floats", "huge"],
)
def test_each_kind_of_time_survives_a_pickle(index):
    x = steps().set_axis(index)
    monitor = pickle.loads(pickle.dumps(x.iloc[:1000].fdpv.monitor()))
    monitor.update(x)
    assert len(monitor.changes) == 3
    assert monitor.changes["start"].tolist() == index[monitor.changes["start_pos"]].tolist()


@settings(max_examples=5)
@given(cuts)
def test_each_column_of_each_group_is_watched_apart(ends):
    frame = study()
    first, *rest = pieces(frame, [2 * end for end in ends])
    monitor = first.fdpv.monitor(["hr", "power"], on="time", by="subject")
    for chunk in rest:
        monitor = restored(monitor)
        monitor.update(chunk)
    groups = monitor.changes.groupby(["subject", "variable"])
    assert len(groups) == 6
    for (subject, variable), changes in groups:
        alone = frame[frame["subject"] == subject].set_index("time")[variable].fdpv.monitor()
        assert_frame_equal(changes.iloc[:, 2:].reset_index(drop=True), alone.changes)
