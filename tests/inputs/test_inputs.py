"""The input rules, one by one."""

import decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import fdpv_accessor
from signals import changes, example, white, with_changes

NUMBERS = ["n", "mean", "std", "change", "p_value", "start_pos", "stop_pos"]
COLUMNS = [
    *("start", "end", "duration", "n", "mean", "std", "level", "change", "change_se", "p_value"),
    *(
        "p_adjusted",
        "significant",
        "window",
        "start_lo",
        "start_hi",
        "n_outliers",
        "start_pos",
        "stop_pos",
    ),
]


def test_the_table_has_the_documented_shape():
    series = example()
    table = series.fdpv.segment()
    assert list(table) == COLUMNS
    assert table.index.name == "segment"
    assert table.loc[0, ["change", "change_se", "p_value", "p_adjusted"]].isna().all()
    assert table["start_lo"][0] == table["start_hi"][0] == table["start"][0]
    for row in table.itertuples():
        assert_series_equal(series.iloc[row.start_pos : row.stop_pos], series[row.start : row.end])
    table.columns.name = "changed"
    assert series.fdpv.segment().columns.name is None


@pytest.mark.parametrize(
    ("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9), (-1e300, 0), (1e-300, 0)]
)
def test_units_and_offsets_move_no_boundary(model, factor, offset):
    series = example(model)
    expected = series.fdpv.segment(model=model)
    table = (series * factor + offset).fdpv.segment(model=model)
    assert changes(table) == changes(expected)
    np.testing.assert_allclose(table["std"], expected["std"] * abs(factor), rtol=1e-6)


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, pd.NA, None])
def test_missing_values_are_skipped(model, missing):
    series, gone = example(model), [0, 1, 299, 300, 500, 999]
    expected = series.drop(series.index[gone]).fdpv.segment(model=model)
    holed = series.astype(object)
    holed.iloc[gone] = missing
    table = holed.fdpv.segment(model=model)
    assert_frame_equal(table.iloc[:, :-2], expected.iloc[:, :-2])
    assert table["start_pos"].tolist() == [0, *series.index.get_indexer(table["start"][1:])]
    assert table["stop_pos"].iloc[-1] == 1000


@pytest.mark.parametrize("kind", ["time", "float", "Int64"])
def test_rows_with_no_time_are_skipped_in_place(kind):
    series = example("slope")
    if kind != "time":
        series.index = pd.RangeIndex(1000).astype(kind)
    timed = np.isin(np.arange(1000), [0, 10, 11, 999], invert=True)
    expected = series.where(timed).fdpv.segment(model="slope")
    series.index = series.index.where(timed)
    table = series.fdpv.segment(model="slope")
    assert_frame_equal(table, expected)
    assert (series.fdpv.labels(table).notna() == timed).all()
    assert (series.fdpv.fitted(table).notna() == timed).all()


@pytest.mark.parametrize(
    "dtype",
    ["int16", "uint8", "float32", "Int64", "Float32", "int32[pyarrow]", "object", "Sparse[int]"],
)
def test_numbers_of_any_dtype(dtype):
    series = (example() * 10 + 100).round()
    assert_frame_equal(series.astype(dtype).fdpv.segment(), series.fdpv.segment())


def test_booleans_decimals_and_timedeltas():
    flags = example() > 1.5
    for dtype in (bool, "boolean", object):
        assert_frame_equal(flags.astype(dtype).fdpv.segment(), (flags * 1.0).fdpv.segment())
    series = example().round(3)
    expected = series.fdpv.segment()
    assert_frame_equal(series.map(decimal.Decimal).fdpv.segment(), expected)
    for dtype in ("m8[ns]", "m8[ms]", object):
        lengths = pd.to_timedelta((series * 1000).round(), "ms").astype(dtype)
        assert_frame_equal(lengths.fdpv.segment(), expected)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([1.0, 2.0, "n/a"], "label 'c' is 'n/a'"),
        (["1", "--", "3"], "label 'b' is '--'"),
        (["1", "2", "3"], "label 'a' is '1'"),
        ([1, 2 + 1j, 3], r"label 'b' is \(2\+1j\)"),
        (pd.Categorical([None, 2, 3]), "label 'b' is 2"),
        (pd.date_range("2026", periods=3), "label 'a' is 2026"),
    ],
)
def test_what_is_no_number_is_shown(values, shown):
    with pytest.raises(TypeError, match=shown):
        pd.Series(values, list("abc")).fdpv.segment()


def time_indexes():
    naive = pd.date_range("2026-03-29 00:50", periods=1000, freq="s")
    yield from (naive.as_unit(unit) for unit in ("s", "ms", "us", "ns"))
    yield naive.tz_localize("UTC").tz_convert("Europe/Paris")  # the clocks go forward
    yield naive - naive[0]
    yield naive.to_period("s")
    yield naive.astype("timestamp[ms][pyarrow]")


@pytest.mark.parametrize("index", list(time_indexes()), ids=lambda index: str(index.dtype))
def test_every_time_index_is_the_abscissa(index):
    series = example("slope")
    options = {"A": "1min", "model": "slope", "min_size": "10s"}
    expected = series.fdpv.segment(**options)
    table = series.set_axis(index).fdpv.segment(**options)
    assert_frame_equal(table[[*NUMBERS, "slope"]], expected[[*NUMBERS, "slope"]])
    assert table["start"].dtype == table["start_hi"].dtype == index.dtype
    assert table["start"].tolist() == index[table["start_pos"]].tolist()
    assert table["duration"].sum() == pd.Timedelta("999s")


def test_dates_held_as_objects_are_times():
    days = pd.date_range("2020", periods=1000)
    table = example("slope").set_axis(days.date).fdpv.segment(model="slope", slope_per="D")
    assert table["slope"][0] == pytest.approx(0.05, abs=0.003)


def test_a_boundary_never_parts_equal_stamps(model):
    series = example(model)
    series.index = series.index.floor("7s")
    for table in (
        series.fdpv.segment(model=model),
        series.fdpv.segment(50, model=model, n_changes=20),
        series.fdpv.plsc(model=model),
    ):
        assert len(table) >= 3
        assert [len(series[row.start : row.end]) for row in table.itertuples()] == table[
            "n"
        ].tolist()


@pytest.mark.parametrize("order", ["reversed", "shuffled"])
def test_rows_out_of_order_are_sorted(model, order, rng):
    series = example(model)
    series.iloc[40] += 90
    series.index = series.index.floor("2s").where(np.arange(1000) != 7)
    mixed = series.iloc[::-1] if order == "reversed" else series.iloc[rng.permutation(1000)]
    rows = mixed.reset_index().sort_values("index", kind="stable").index
    ordered = mixed.iloc[rows]
    table = mixed.fdpv.segment(model=model)
    assert_frame_equal(table, ordered.fdpv.segment(model=model))
    assert_series_equal(mixed.fdpv.labels(table).iloc[rows], ordered.fdpv.labels(table))
    assert_series_equal(mixed.fdpv.fitted(table).iloc[rows], ordered.fdpv.fitted(table))
    assert_series_equal(mixed.fdpv.outliers().iloc[rows], ordered.fdpv.outliers())


def test_an_integer_index_is_the_abscissa_unless_it_goes_back():
    series = example("slope").reset_index(drop=True)
    per_row = series.fdpv.segment(model="slope")
    for index in (pd.RangeIndex(5, 10_005, 10), np.arange(5, 10_005, 10)):
        spaced = series.set_axis(index).fdpv.segment(model="slope")
        np.testing.assert_allclose(spaced["slope"], per_row["slope"] / 10)
        assert spaced["duration"].sum() == 9990
    backward = series.set_axis(np.arange(1000)[::-1] * 10)
    assert_series_equal(backward.fdpv.segment(model="slope")["slope"], per_row["slope"])
    with pytest.raises(ValueError, match="sort_index"):
        backward.fdpv.segment(time_unit="s")


def test_other_indexes_give_row_order():
    series = example()
    expected = series.fdpv.segment()
    text = series.set_axis(series.index.astype(str))
    nested = series.set_axis(pd.MultiIndex.from_product([["b", "a"], range(500)]))
    for other in (text, nested):
        table = other.fdpv.segment()
        assert_frame_equal(table[NUMBERS], expected[NUMBERS])
        assert table["start"].tolist() == list(other.index[table["start_pos"]])
        assert table["duration"].sum() == 999
    for options in ({"model": "slope"}, {"A": "5s"}, {"max_gap": 3}):
        with pytest.raises(TypeError, match=r"pd\.to_datetime"):
            text.fdpv.segment(**options)


@pytest.mark.parametrize("values", [[0.1] * 500, [0.0] * 70, [3.0], [1.0, 2.0], [1.0, 5.0, 2.0]])
def test_constant_or_short_series_give_one_row(model, values):
    for table in (
        pd.Series(values).fdpv.segment(model=model),
        pd.Series(values).fdpv.plsc(model=model),
    ):
        assert len(table) == 1
        assert table["mean"][0] == pytest.approx(np.mean(values))


@pytest.mark.parametrize("A", [None, 2, 20])
@pytest.mark.parametrize("noise", ["auto", "iid"])
def test_noiseless_steps_are_exact(A, noise):
    levels, sizes = [0.1, 1000.3, 1000.3001, -5, 0.7], [61, 43, 130, 57, 3]
    series = pd.Series(np.repeat(levels, sizes))
    table = series.fdpv.segment(A, noise=noise)
    assert table["n"].tolist() == sizes
    assert table["mean"].tolist() == levels
    assert table["n_outliers"].sum() == 0
    assert series.fdpv.plsc()["n"].tolist() == sizes
    assert len(series.fdpv.segment(A, model="variance", noise=noise)) == 1


@pytest.mark.parametrize("A", [6, 8, 20, 40])
def test_noiseless_steps_are_exact_wherever_they_lie_in_a_window(A, rng):
    for _ in range(100):
        sizes = rng.integers(A, 6 * A, 6)
        series = pd.Series(np.repeat(rng.normal(size=6), sizes))
        assert series.fdpv.segment(A)["n"].tolist() == sizes.tolist()


@pytest.mark.parametrize("A", [20, 50])
def test_noiseless_kinks_are_exact_wherever_they_lie_in_a_window(A, rng):
    for _ in range(100):
        sizes = rng.integers(2 * A, 6 * A, 4)
        series = pd.Series(np.repeat([1, -2, 0.5, 3], sizes).cumsum())
        table = series.fdpv.segment(A, model="slope")
        np.testing.assert_allclose(table["stop_pos"], sizes.cumsum(), atol=1)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("A", [None, 30])
def test_noiseless_kinks_are_exact(A, continuous):
    t = np.arange(400)
    series = pd.Series(0.1 * t - 0.37 * (t - 123).clip(0) + 2 * (t - 300).clip(0))
    table = series.fdpv.segment(A, model="slope", continuous=continuous)
    assert changes(table) == [123, 300]
    np.testing.assert_allclose(table["slope"], [0.1, -0.27, 1.73])
    assert len(pd.Series(0.1 * t + 1e6).fdpv.segment(A, model="slope")) == 1


@pytest.mark.parametrize("values", [[], [np.nan] * 9, [None] * 3])
def test_no_valid_sample_gives_no_rows(values):
    series = pd.Series(values)
    for table in (series.fdpv.segment(), series.fdpv.segment(30, n_changes=2), series.fdpv.plsc()):
        assert table.empty
        assert list(table) == COLUMNS
    assert series.fdpv.labels(table).isna().all()
    assert series.fdpv.fitted(table).isna().all()
    assert not series.fdpv.outliers().any()


def test_changes_near_the_ends_are_found(rng):
    series = pd.Series(with_changes("mean", (5, 0, -5), (11, 966, 23), white(rng, 1000)))
    assert changes(series.fdpv.segment(A=200)) == [11, 977]


def test_the_function_takes_arrays_and_lists():
    values = example().to_numpy()
    expected = pd.Series(values).fdpv.segment(100)
    for data in (
        values,
        values.tolist(),
        pd.Series(values),
        np.repeat(values, 2)[::2],
        values.astype(">f8"),
    ):
        assert_frame_equal(fdpv_accessor.segment(data, 100), expected)
    masked = np.ma.masked_greater(values, 4)
    assert fdpv_accessor.segment(masked)["n"].sum() == masked.count()
    with pytest.raises(ValueError, match="2 dimensions"):
        fdpv_accessor.segment([[1, 2], [3, 4]])
    with pytest.raises(TypeError, match="not a str"):
        fdpv_accessor.segment("ride.csv")


def test_nanoseconds_may_span_more_than_292_years():
    years = pd.date_range("1700", "2020", freq="YS").as_unit("ns")
    table = pd.Series(years.as_unit("s").asi8 * 2.0, years).fdpv.segment(model="slope")
    assert table["slope"].tolist() == [pytest.approx(2)]
    assert table["duration"][0].days == (years[-1].date() - years[0].date()).days


@pytest.mark.parametrize("factor", [1e-9, 1 / 60])
def test_units_move_no_boundary_in_rounded_data(model, factor, rng):
    levels = np.repeat(rng.normal(0, 2, (100, 10)), 100, axis=1)
    frame = pd.DataFrame(np.round(levels + rng.normal(size=levels.shape)).T)
    assert changes((frame * factor).fdpv.segment(model=model)) == changes(
        frame.fdpv.segment(model=model)
    )
