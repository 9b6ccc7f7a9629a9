"""Boundaries that are given, with `at`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from cases import (
    CASES,
    TIMES,
    assert_containers_agree,
    assert_same,
    background,
    case,
    through_csv,
)
from signals import CHANGES, NOISES, changes, example, white

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")

AT = TIMES[[300, 500, 700]]


NAMES = ("mean", "slope", "variance", *CASES)


def any_case(name):
    return case(name) if name in CASES else (example(name), {"model": name})


@pytest.mark.parametrize("name", NAMES)
def test_clear_changes_are_significant(name):
    series, options = any_case(name)
    assert (series.fdpv.segment(at=TIMES[CHANGES], **options)["p_adjusted"][1:] < 0.01).all()


@pytest.mark.parametrize("name", NAMES)
def test_every_model_tests_the_given_boundaries(name):
    series, options = any_case(name)
    table = series.fdpv.segment(at=AT, **options)
    assert changes(table) == [300, 500, 700]
    assert table["significant"].tolist() == [False, True, False, True]
    assert (table["p_adjusted"] >= table["p_value"])[1:].all()
    assert (table["p_adjusted"] <= 3.0001 * table["p_value"])[1:].all()
    back, extra = through_csv(table, "segment"), background(options)
    assert_allclose(
        series.fdpv.fitted(back, **extra), series.fdpv.fitted(table, **extra), atol=1e-4
    )
    assert len(series.fdpv.plot(back, **extra).lines) >= 2
    assert not (series * 0 + 0.1).fdpv.segment(at=AT, **options)["significant"].any()


@pytest.mark.parametrize("name", NAMES)
def test_boundaries_may_be_a_sample_apart(name):
    series, options = any_case(name)
    tight = series.fdpv.segment(at=TIMES[[1, 300, 301, 303, 999]], **options)
    assert tight["n"].tolist() == [1, 299, 1, 2, 696, 1]
    assert series.fdpv.fitted(tight, **background(options)).notna().all()


def test_containers_agree(tmp_path):
    series = example()
    series.iloc[4::37] = np.nan
    assert_containers_agree(series, {"at": AT}, tmp_path)


def test_under_iid_noise_it_is_the_t_test(rng):
    series = pd.Series(white(rng, 60))
    table = series.fdpv.segment(at=[25], noise="iid")
    assert table["p_value"][1] == pytest.approx(stats.ttest_ind(series[:25], series[25:]).pvalue)
    assert table["p_adjusted"][1] == pytest.approx(table["p_value"][1])
    across = series.fdpv.regression(table, 1, boundary=True)
    assert table["change_se"][1] == pytest.approx(across.bse["change"])


@pytest.mark.parametrize("noise", ["white", "ar0.9", "heavy", "walk"])
def test_the_test_keeps_its_level(rng, noise):
    draw = NOISES.get(noise, lambda rng, n: white(rng, n).cumsum())
    frame = pd.DataFrame(np.transpose([draw(rng, 400) for _ in range(400)]))
    alarms = frame.fdpv.segment(at=[200])["significant"].sum()
    assert alarms <= 0.085 * 400
    # Curves that are fitted to the noise must not hide it.
    assert frame.fdpv.segment(at=[200], model="response")["significant"].sum() <= alarms + 4


def test_a_small_change_is_seen_where_it_is_expected(rng):
    frame = pd.DataFrame(rng.standard_normal((400, 200)) + 0.35 * (np.arange(400) >= 200)[:, None])
    assert frame.fdpv.segment(at=[200])["significant"].sum() >= 0.7 * 200  # a t-test has 0.94


@pytest.mark.parametrize(
    "at",
    [
        ["2026-03-01 00:05", "2026-03-01 00:11:40"],
        TIMES[[700, 300, 300]],
        TIMES[[0, 300, 700]],
        TIMES[CHANGES] - pd.Timedelta("999ms"),
        TIMES[CHANGES].to_numpy(),
        TIMES[CHANGES].to_pydatetime().tolist(),
        pd.Series(TIMES[CHANGES], ["effort", "rest"]),
    ],
    ids=["text", "unsorted", "with the first", "between", "numpy", "datetimes", "series"],
)
def test_ways_to_give_the_times(at):
    assert changes(example().fdpv.segment(at=at)) == CHANGES


def test_one_boundary_or_none():
    series = example()
    assert changes(series.fdpv.segment(at="2026-03-01 00:05")) == [300]
    assert changes(series.fdpv.segment(at=TIMES[300])) == [300]
    assert changes(series.fdpv.segment(at=[])) == []
    assert series[:0].fdpv.segment(at=AT).empty


def test_labels_are_not_positions():
    series = example().set_axis(np.arange(1000) * 2 + 100)
    assert changes(series.fdpv.segment(at=[700, 1498.5])) == CHANGES
    monthly = series.set_axis(pd.period_range("1940", periods=1000, freq="M"))
    assert changes(monthly.fdpv.segment(at=["1965-01", "1998-05"])) == CHANGES
    assert changes(monthly.fdpv.segment(at=monthly.index[CHANGES])) == CHANGES
    elapsed = series.set_axis(TIMES - TIMES[0])
    assert changes(elapsed.fdpv.segment(at=["5min", pd.Timedelta(seconds=700)])) == CHANGES


def test_times_on_a_zoned_index():
    times = pd.date_range("2026-10-24 20:00", periods=1000, freq="min", tz="Europe/Paris")
    series = example().set_axis(times)
    assert changes(series.fdpv.segment(at=times[[390, 450]].tz_convert("UTC"))) == [390, 450]
    assert changes(series.fdpv.segment(at=["2026-10-25 01:00", "2026-10-25 06:40"])) == CHANGES


def test_the_starts_of_a_table_give_its_fits_again():
    series = example()
    table = series.fdpv.segment()
    assert_same(series.fdpv.segment(at=table["start"]), table[["start", "n", "level", "change"]])


def test_a_boundary_among_missing_values_and_pauses():
    series = example()
    series.iloc[290:310] = np.nan
    table = series.fdpv.segment(at=TIMES[[295, 305, 700]])
    assert table["start"].tolist() == TIMES[[0, 310, 700]].tolist()
    table = series.fdpv.segment(at=TIMES[[700]], max_gap="10s")
    assert table["start"].tolist() == TIMES[[0, 310, 700]].tolist()
    assert table["significant"].tolist() == [False, False, True]
    assert table["p_adjusted"][2] == pytest.approx(table["p_value"][2], abs=0)


def test_each_group_has_its_own():
    parts = [
        example(seed=k).to_frame().assign(id=key) for k, key in enumerate(["a", "b", "c", None])
    ]
    frame = pd.concat(parts).reset_index(names="time").sample(frac=1, random_state=0)
    at = pd.DataFrame({"id": ["b", "a", None, "a"], "start": TIMES[[100, 700, 500, 300]]})
    for own in (frame, frame.astype({"id": "category"})):
        table = own.fdpv.segment("y", on="time", by="id", at=at.assign(phase="effort"))
        starts = table.groupby("id", dropna=False, observed=True)["start_pos"].agg(list)
        assert starts.tolist() == [[0, 300, 700], [0, 100], [0], [0, 500]]
    assert_same(table[table["id"] == "a"], example().fdpv.segment(at=TIMES[CHANGES]))
    for bad, message in [
        (at[["start"]], "'id'"),
        (at[["id"]], "'start'"),
        (at.assign(id=1), "none"),
    ]:
        with pytest.raises((KeyError, ValueError), match=message):
            frame.fdpv.segment("y", on="time", by="id", at=bad)


@pytest.mark.parametrize(
    "option", [{"A": 50}, {"p2": 0.01}, {"n_changes": 2}, {"min_size": 5}, {"min_change": 1}]
)
def test_options_of_the_search_are_refused(option):
    with pytest.raises(ValueError, match=f"at.*{next(iter(option))}"):
        example().fdpv.segment(at=AT, **option)


@pytest.mark.parametrize(
    "at", [[300], ["soon"], [pd.NaT], ["2027-01-01"], ["2020-01-01"], AT.tz_localize("UTC"), True]
)
def test_bad_labels(at):
    with pytest.raises((TypeError, ValueError), match=r"^at\b"):
        example().fdpv.segment(at=at)
