"""`model="shape"`: what it finds, how honest its tests are, and each option and container."""

import io

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.signal import lfilter
from waves import REVERSALS, reversing, teeth, timed

from signals import LONG_MEMORY, NOISES, changes, white

# About one tooth.
MARGIN = 30
STEADY = {name: NOISES[name] for name in ("white", "heavy", "spiky", "binary", "rain", "held")}
STEADY |= {
    "walk": LONG_MEMORY["walk"],
    "resonance": lambda rng, n: lfilter([1], [1, -1.5, 0.85], white(rng, n)),
    "clean sine": lambda rng, n: np.sin(np.arange(n) / rng.uniform(2, 9)),
    "teeth": lambda rng, n: teeth(rng, np.ones(n)),
}


def shapes(data, **options):
    return data.fdpv.segment(model="shape", **options)


def assert_found(table, truth=REVERSALS):
    assert_allclose(table["start_pos"][table["significant"]], truth, atol=MARGIN, strict=False)
    assert table["significant"].sum() == len(truth)


@pytest.fixture(scope="module")
def series():
    return reversing()


@pytest.fixture(scope="module")
def table(series):
    return shapes(series)


@pytest.fixture(scope="module")
def frame(series):
    return pd.DataFrame(
        {"a": series, "b": reversing(1), "still": white(np.random.default_rng(0), 3000)}
    )


def test_it_sees_what_a_spectrum_cannot(series, table):
    assert_found(table)
    assert table["change"][1:].between(0.5, 1).all()
    assert (table["change_se"][1:] > 0).all()
    assert (table["start_lo"][1:] <= series.index[REVERSALS]).all()
    assert (table["start_hi"][1:] >= series.index[REVERSALS]).all()
    assert not series.fdpv.segment(model="spectrum")["significant"].any()


def test_frequent_changes_in_a_long_series():
    assert_found(shapes(reversing(length=700, segments=40)), 700 * np.arange(1, 40))


def test_one_change_in_a_long_series():
    assert_found(shapes(reversing(length=40_000, segments=2)), [40_000])


@pytest.mark.parametrize("noise", STEADY)
def test_steady_series_are_quiet(rng, noise):
    draws = (pd.Series(STEADY[noise](rng, 1500)) for _ in range(20))
    assert sum(shapes(x)["significant"].any() for x in draws) <= 3


def test_p_values_at_a_known_time_are_honest(rng):
    draws = (pd.Series(draw(rng, 600)) for draw in STEADY.values() for _ in range(15))
    p_values = np.array([shapes(x, at=[300])["p_value"].iloc[1] for x in draws])
    assert np.mean(p_values < 0.05) <= 0.08
    assert p_values.min() > 1e-4


def test_each_run_gives_the_same_table(series, table):
    assert_frame_equal(shapes(series), table, check_exact=True)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1.8, 32), (-1, 1e4)])
def test_units_do_not_matter(series, table, scale, shift):
    columns = ["start_pos", "change", "p_adjusted"]
    assert_frame_equal(shapes(series * scale + shift)[columns], table[columns])


def test_columns_and_groups_are_segmented_as_if_alone(frame):
    long = frame.melt(var_name="name", value_name="y", ignore_index=False)
    wide, grouped = shapes(frame), long.fdpv.segment("y", by="name", model="shape")
    for name in frame:
        alone = shapes(frame[name])[["start_pos", "change", "p_adjusted"]]
        assert_array_equal(wide[wide["variable"] == name][alone.columns], alone)
        assert_array_equal(grouped[grouped["name"] == name][alone.columns], alone)


def test_arrays_in_memory_and_under_dask(frame, table):
    def refuse(*args, **kwargs):
        raise AssertionError("it computed")

    array = xr.DataArray(frame, dims=("time", "cell"))
    eager = shapes(array, max_segments=4)
    assert_array_equal(eager["p_adjusted"].sel(cell="a")[:3], table["p_adjusted"])
    with dask.config.set(scheduler=refuse):
        lazy = shapes(array.chunk(cell=2, time=1000), max_segments=4)
    xr.testing.assert_identical(lazy.compute(), eager)


def test_joint_channels_share_boundaries_but_not_distances(frame):
    joint = shapes(frame, joint=True)
    moving, still = (joint[joint["variable"] == name] for name in ("a", "still"))
    assert_found(moving)
    assert changes(still) == changes(moving)
    assert moving.query("significant")["change"].min() > 0.5
    assert still["change"].max() < 0.2
    assert still.query("significant")["share"].max() < 0.05
    cells = shapes(xr.DataArray(frame, dims=("time", "channel")), joint="channel")
    assert_array_equal(cells["start_pos"].sel(channel="a"), moving["start_pos"])


def test_a_gap_in_one_joint_channel_is_no_change(frame):
    gappy = frame[["a", "b"]].copy()
    gappy.iloc[300:600, 1] = np.nan
    assert_found(shapes(gappy, joint=True).query("variable == 'a'"))


def test_known_times_may_be_a_little_off(series):
    known = shapes(series, at=series.index[[500, 1020]])
    assert changes(known) == [500, 1020]
    assert known["significant"].tolist() == [False, False, True]


@pytest.mark.parametrize("count", [0, 1, 2, 7, 100])
def test_n_changes(series, count):
    found = changes(shapes(series, n_changes=count))
    assert len(found) == count
    if count == 7:
        assert all(np.abs(np.subtract(found, true)).min() <= MARGIN for true in REVERSALS)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"p2": 1e-4}, 2),
        ({"p2": 1e-300}, 0),
        ({"min_change": 0.3}, 2),
        ({"min_change": 1.1}, 0),
        ({"min_size": "10min"}, 2),
        ({"min_size": 1600}, 0),
    ],
)
def test_limits(series, options, count):
    assert len(changes(shapes(series, **options))) == count


def test_a_pause_starts_a_segment(series):
    paused = shapes(series.drop(series.index[400:500]), max_gap="1min")
    assert paused["start_pos"][1] == 400
    assert np.isnan(paused["p_value"][1])
    assert_found(paused, [900, 1900])


def test_a_cycle_or_a_covariate_is_removed_first(rng, series):
    cycle, cause = np.resize(5 * white(rng, 50), 3000), white(rng, 3000)
    assert_found(shapes(series + cycle, period=50))
    assert_found(shapes(series + 5 * cause, exog=cause))


def test_missing_values_and_a_gross_one(rng, series):
    rough = series.mask(rng.random(3000) < 0.03)
    rough.iloc[1500] = 1e15
    assert_found(shapes(rough))


@pytest.mark.parametrize("n", [1, 2, 9, 17, 47, 48, 49, 70, 130])
@pytest.mark.parametrize("options", [{}, {"states": 2}])
def test_tiny_and_constant_series_have_one_row(rng, n, options):
    assert len(shapes(pd.Series(white(rng, n)), **options)) == 1
    assert len(shapes(pd.Series(np.full(10 * n, 3.3)), **options)) == 1


@pytest.mark.parametrize("values", [[], [np.nan] * 100])
def test_an_empty_series_has_no_rows(values):
    assert shapes(pd.Series(values, dtype=float), states="auto").empty


def test_a_known_time_beside_an_end_is_not_significant(series):
    assert not shapes(series[:900], at=series.index[[3, 898]])["significant"].any()


def test_a_flat_line_is_a_waveform(series):
    assert_found(shapes(timed(np.r_[series[:1000], np.zeros(1000)])), [1000])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"A": 100}, "takes no A"),
        ({"noise": "iid"}, "noise='iid' cannot apply"),
        ({"weights": np.ones(3000)}, "weights"),
        ({"continuous": True}, "continuous"),
        ({"bands": "hrv"}, "bands"),
        ({"n_changes": 500}, "n_changes"),
    ],
)
def test_options_that_cannot_apply_are_refused(series, options, message):
    with pytest.raises(ValueError, match=message):
        shapes(series, **options)


def test_plsc_refuses_it(series):
    with pytest.raises(ValueError, match="shape"):
        series.fdpv.plsc(model="shape")


def test_a_table_is_reused_even_from_csv(series, table):
    stored = pd.read_csv(io.StringIO(table.to_csv()), index_col=0)
    assert_series_equal(series.fdpv.labels(stored), series.fdpv.labels(table))
    assert_series_equal(series.fdpv.fitted(stored), series.fdpv.fitted(table))
    assert_allclose(series.fdpv.fitted(table).unique(), table["mean"])
    for given in (table, stored):
        (strip,) = series.fdpv.plot(given).child_axes
        rises = [np.median(np.diff(line.get_ydata())) > 0 for line in strip.lines]
        assert rises == [False, True, False]
