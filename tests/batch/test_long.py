"""Series that are long enough to be cut into tiles and shared among the cores."""

import threading

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fdpv_accessor.batch import chunks, pool, ragged
from fdpv_accessor.search import candidates
from signals import NOISES

N = 700_000
CHANGES = np.array([40, 65_536, 131_070, 262_144, 262_180, 400_003, 524_289, N - 50])


def steps(rng, noise="white"):
    levels = 6.0 * (CHANGES.searchsorted(np.arange(N), "right") % 2)
    return pd.Series(levels + NOISES[noise](rng, N))


@pytest.fixture
def threads(monkeypatch):
    """Sets how many threads numba would use, and collects the helpers that each chunk gets."""
    helpers = []

    def helped_by(executor, count):
        helpers.extend([count] * (count > 0))
        return pool.helped_by(executor, count)

    def use(count):
        monkeypatch.setattr(chunks, "thread_count", lambda: count)
        return helpers

    monkeypatch.setattr(chunks, "helped_by", helped_by)
    return use


@pytest.mark.parametrize("noise", ["white", "spiky"])
@pytest.mark.parametrize("A", [None, 16])
def test_changes_at_the_seams_of_tiles_are_found(rng, noise, A):
    assert_allclose(steps(rng, noise).fdpv.segment(A, 0.01)["start_pos"][1:], CHANGES, atol=1)


@pytest.mark.parametrize("width", [12, 36])
def test_a_short_event_survives_between_far_neighbours(rng, width):
    for start in rng.integers(1000, N - 1000, 12):
        values = rng.normal(size=N)
        values[start : start + width] += 6
        found = pd.Series(values).fdpv.segment(p1=0.001)["start_pos"]
        assert_allclose(found, [0, start, start + width], atol=1)


@pytest.mark.parametrize("options", [{}, {"model": "slope", "continuous": True}])
def test_a_least_duration_holds_at_the_seams(options):
    hours = pd.date_range("2026", periods=N, freq="s")
    for seed in range(36, 44):
        walk = pd.Series(np.random.default_rng(seed).normal(size=N).cumsum(), hours)
        assert walk.fdpv.segment(min_size="1h", **options)["duration"].min() >= pd.Timedelta("1h")


def test_a_longer_group_changes_nothing_in_a_shorter_one():
    walks = pd.DataFrame({"y": np.random.default_rng(2).normal(size=550_000).cumsum()})
    both = walks.assign(who=walks.index >= 250_000).fdpv.segment(by="who", model="slope")
    alone = walks["y"][:250_000].fdpv.segment(model="slope")
    assert both["start_pos"][~both["who"]].tolist() == alone["start_pos"].tolist()


def test_spare_cores_help_each_of_a_few_long_series(rng, threads):
    pools = threads(6)
    pd.DataFrame({"a": steps(rng), "b": steps(rng)}).fdpv.segment()
    assert pools == [2, 2]


def test_a_change_too_faint_for_any_tile_is_found(rng):
    series = pd.Series(rng.normal(size=2_000_000) + 0.012 * (np.arange(2_000_000) >= 1_048_576))
    assert_allclose(series.fdpv.segment()["start_pos"], [0, 1_048_576], atol=80_000)


def test_tiles_measure_the_noise_as_one_scan_does(rng, monkeypatch):
    series = pd.Series(NOISES["white"](rng, N).cumsum())
    tiled = series.fdpv.segment()
    monkeypatch.setattr(candidates, "TILE_BLOCKS", N)
    whole = series.fdpv.segment()
    assert len(tiled) == pytest.approx(len(whole), rel=0.1)
    assert tiled.attrs["noise_level"] == pytest.approx(whole.attrs["noise_level"], rel=0.02)


@pytest.mark.parametrize(
    "call",
    [
        lambda s: s.fdpv.segment(),
        lambda s: s.fdpv.segment(300, model="slope"),
        lambda s: s.fdpv.segment(model="meanvar", period=24),
        lambda s: s.fdpv.segment(model="response"),
        lambda s: s.fdpv.segment(model="spectrum"),
        lambda s: s.fdpv.segment(model="regression", exog=np.sin(s.index.to_numpy())),
        lambda s: s.fdpv.candidates(100, model="variance"),
    ],
)
def test_the_table_is_the_same_on_any_number_of_cores(rng, threads, call):
    series = steps(rng, "spiky") + np.arange(N) // 3000 % 2
    threads(1)
    alone = call(series)
    assert not threads(4)
    pd.testing.assert_frame_equal(call(series), alone, check_exact=True)
    assert threads(4)[-1] == 3


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
def test_no_threads_are_started_under_dask(rng, threads, scheduler):
    pools, array = threads(4), xr.DataArray(steps(rng).to_numpy(), dims="time").chunk()
    found = array.fdpv.segment(p1=0.01, max_segments=12).compute(scheduler=scheduler)
    assert found["n_segments"] == len(CHANGES) + 1
    assert not pools


def test_an_error_in_a_helper_reaches_the_caller(threads):
    threads(2)
    both = threading.Barrier(2, timeout=20)

    def job(first, stop):
        both.wait()
        assert threading.current_thread() is threading.main_thread(), "in the helper"

    with (
        pool.pool_of(1) as executor,
        pool.helped_by(executor, 1),
        pytest.raises(AssertionError, match="in the helper"),
    ):
        pool.share(job, 2, 2 * pool.JOB_SAMPLES)


def test_candidates_are_peaks_of_the_derivative_in_every_tile(rng):
    series = steps(rng) + np.arange(N) // 3000 % 2
    found, derivative = series.fdpv.candidates(200, noise="iid"), series.fdpv.derivative(200)
    assert_allclose(found["derivative"], derivative[found["start_pos"]], atol=1e-9)
    assert np.diff(found["start_pos"]).min() > 200
    near = np.abs(np.arange(3000, N - 3000, 3000)[:, None] - found["start_pos"].to_numpy())
    assert (near.min(axis=1) < 200).mean() > 0.98


def test_tiles_of_ragged_runs(rng, monkeypatch):
    monkeypatch.setattr(ragged, "TILE", 7)
    counts = np.array([0, 3, 20, 0, 0, 1, 4, 7, 30, 0])
    offsets, per_run, values = ragged.offsets_of(counts), rng.random(10), rng.random((2, 65))
    got = ragged.in_tiles(lambda tile: values[:, tile.own] - tile.spread(per_run), offsets, (2,))
    assert_array_equal(got, values - per_run.repeat(counts))
    for share in (0.05, 0.5, 0.95):
        places = np.flatnonzero(rng.random(65) < share)
        assert_array_equal(ragged.without(values, places), np.delete(values, places, axis=1))
