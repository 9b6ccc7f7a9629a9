"""DataFrames: many columns and many groups give what a loop over Series would."""

import _thread
import signal
import threading

import numba
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import fdpv_accessor
from fdpv_accessor.batch import chunks
from fdpv_accessor.classic import exact
from signals import example

KEYS = {"on": "time", "by": ["site", "subject"]}


@pytest.fixture(params=[None, 1500], ids=["one chunk", "many chunks"])
def _chunk_size(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(chunks, "CHUNK_SAMPLES", request.param)


def long_table(model="mean"):
    """Four interleaved groups out of order, with their own clocks, missing keys and holes."""
    parts = []
    for k, (site, subject) in enumerate([("a", 2), ("a", 1), (None, 1), ("b", 7)]):
        x, y = example(model, k), example(model, k + 10)
        y.iloc[k::50] = np.nan
        x.iloc[100] += 99
        times = x.index[0] + (x.index - x.index[0]) * (k + 1) + pd.Timedelta(days=400 * k)
        columns = {"site": site, "subject": subject, "time": times, "x": x.values, "y": y.values}
        parts.append(pd.DataFrame(columns).iloc[: 1000 - 30 * k])
    return pd.concat(parts, ignore_index=True).assign(note="text").sample(frac=1, random_state=0)


def groups_of(frame):
    return frame.groupby(KEYS["by"], dropna=False)


@pytest.mark.usefixtures("_chunk_size")
@pytest.mark.parametrize(
    ("method", "options"),
    [("segment", {}), ("segment", {"A": "2min", "max_gap": "1h"}), ("plsc", {"min_size": "1min"})],
)
def test_each_group_equals_its_series(model, method, options):
    frame = long_table(model)
    table = getattr(frame.fdpv, method)(model=model, **KEYS, **options)
    assert list(table)[:5] == ["site", "subject", "variable", "segment", "start"]
    expected = [
        getattr(group.set_index("time")[name].fdpv, method)(model=model, **options).reset_index()
        for _, group in groups_of(frame)
        for name in "xy"
    ]
    assert_frame_equal(table.iloc[:, 3:], pd.concat(expected, ignore_index=True), check_exact=True)
    assert table["subject"][table["segment"] == 0].tolist() == [1, 1, 2, 2, 7, 7, 1, 1]


@pytest.mark.usefixtures("_chunk_size")
@pytest.mark.parametrize("model", ["mean", "slope"])
def test_results_for_rows_line_up(model, tmp_path):
    frame = long_table(model)
    frame.fdpv.segment(model=model, **KEYS).to_csv(tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv")
    fitted, labels = frame.fdpv.fitted(table, **KEYS), frame.fdpv.labels(table, **KEYS)
    outliers = frame.fdpv.outliers(**KEYS)
    assert list(fitted) == list(labels) == list(outliers) == ["x", "y"]
    assert outliers["x"].sum() == 4
    for _, group in groups_of(frame):
        for name in "xy":
            series = group.set_index("time")[name].fdpv
            own = series.segment(model=model)
            np.testing.assert_allclose(fitted[name][group.index], series.fitted(own))
            np.testing.assert_array_equal(labels[name][group.index], series.labels(own))
            np.testing.assert_array_equal(outliers[name][group.index], series.outliers())


@pytest.mark.usefixtures("_chunk_size")
def test_wide_frames_of_mixed_dtypes(model):
    columns = {k: (example(model, k) * 10).round() for k in range(5)}
    frame = pd.DataFrame(columns).astype({0: "int32", 1: "Float64", 2: object, 3: "float32"})
    table = fdpv_accessor.segment(frame.assign(note="text"), model=model)
    assert table["variable"].unique().tolist() == list(range(5))
    for name, rows in table.groupby("variable"):
        assert_frame_equal(
            rows.iloc[:, 1:].set_index("segment"),
            columns[name].fdpv.segment(model=model),
            check_index_type=False,
        )


def test_groups_may_be_index_levels_or_categories():
    frame = long_table().dropna(subset="site")
    expected = frame.fdpv.segment("x", **KEYS)
    nested = frame.set_index(["site", "subject", "time"])
    assert_frame_equal(nested.fdpv.segment("x", by=KEYS["by"]), expected)
    assert_frame_equal(nested.fdpv.segment("x", **KEYS), expected)
    frame["site"] = pd.Categorical(frame["site"], ["a", "unused", "b"])
    assert_frame_equal(frame.fdpv.segment("x", **KEYS).iloc[:, 1:], expected.iloc[:, 1:])


def test_an_integer_on_column_is_sorted():
    frame = pd.DataFrame({"y": example().to_numpy(), "beat": np.arange(1000)})
    assert_frame_equal(frame[::-1].fdpv.segment(on="beat"), frame.fdpv.segment(on="beat"))


@pytest.mark.parametrize("options", [{"A": 100}, {"n_changes": 2, "min_size": 50}])
def test_short_and_empty_series_get_one_warning(options):
    step = np.repeat([0.0, 9.0], 60)
    groups = {"full": example().to_numpy(), "short": step, "empty": np.full(5, np.nan)}
    frame = pd.concat({k: pd.DataFrame({"y": v}) for k, v in groups.items()}, names=["who", None])
    with pytest.warns(UserWarning, match=r"who='empty' \(0 samples\).*who='short' \(120") as caught:
        table = frame.fdpv.segment(by="who", **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert table["who"].tolist() == ["full"] * 3 + ["short"] * 2
    assert frame.fdpv.labels(table, by="who")["y"]["empty"].isna().all()


def test_a_frame_with_no_rows_gives_the_usual_columns():
    frame = long_table().astype({"site": "category"})
    empty = frame[:0].fdpv.segment(A="1min", **KEYS)
    assert empty.empty
    assert_series_equal(empty.dtypes, frame.fdpv.segment(**KEYS).dtypes)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"columns": "z"}, ValueError, "columns='z' is not a column.*'site', 'subject'"),
        ({"on": "when"}, ValueError, "on='when' is not a column"),
        ({"by": ["site", "who"]}, ValueError, "by='who' is not a column"),
        ({"on": "note"}, TypeError, r"on='note'.*'text'.*pd\.to_datetime"),
        (
            {"columns": ["x", "note"], "by": "subject"},
            TypeError,
            "column 'note' of subject=.*'text'",
        ),
        ({"columns": []}, ValueError, "names no column"),
        ({"model": "trend"}, ValueError, "model='trend'"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        long_table().fdpv.segment(**options)


def test_ambiguous_names_are_refused():
    frame = long_table()
    with pytest.raises(ValueError, match="several columns"):
        frame.rename(columns={"y": "x"}).fdpv.segment()
    with pytest.raises(ValueError, match="by='segment' is also a column of the result"):
        frame.rename(columns={"subject": "segment"}).fdpv.segment(by="segment")
    with pytest.raises(ValueError, match="no numeric column"):
        frame[["note"]].fdpv.segment()


def test_a_table_that_lacks_a_group_is_refused():
    frame = long_table()
    table = frame.fdpv.segment(**KEYS)
    with pytest.raises(ValueError, match="column 'x' of site='b', subject=7"):
        frame.fdpv.fitted(table[table["site"] != "b"], **KEYS)
    with pytest.raises(ValueError, match="does not fit"):
        frame.fdpv.labels(table, on="time")


def test_plot_has_a_panel_for_each_series():
    frame = long_table()
    table = frame.fdpv.segment(**KEYS)
    axes = frame.query("site == 'a'").fdpv.plot(table, **KEYS)
    assert [ax.get_ylabel() for ax in axes] == ["x", "y", "x", "y"]
    assert axes[2].get_title("left") == "site='a', subject=2"
    with pytest.raises(ValueError, match="101 panels"):
        pd.DataFrame(np.zeros((9, 101))).fdpv.plot()


def test_progress_shows_a_bar(capsys):
    long_table().fdpv.segment(**KEYS)
    assert capsys.readouterr().err == ""
    long_table().fdpv.segment(progress=True, **KEYS)
    assert "8/8" in capsys.readouterr().err


@pytest.fixture
def ctrl_c():
    """A shell may have started the tests with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield _thread.interrupt_main
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_the_workers_in_mid_series(rng, ctrl_c, monkeypatch):
    example("slope").fdpv.plsc(model="slope")
    minutes_of_work = pd.DataFrame(rng.normal(size=(150_000, 3)))
    before, layer, told_to_stop = set(threading.enumerate()), exact.Problem.layer, []

    def interrupted_layer(problem, *arguments):
        if not told_to_stop:
            told_to_stop.append(1)
            threading.Timer(0.3, ctrl_c).start()
        previous = layer(problem, *arguments)
        told_to_stop.append(problem.stop[0])
        return previous

    monkeypatch.setattr(exact.Problem, "layer", interrupted_layer)
    with pytest.raises(KeyboardInterrupt):
        minutes_of_work.fdpv.plsc(model="slope")
    for worker in set(threading.enumerate()) - before:
        if not worker.daemon:
            worker.join(20)
            assert not worker.is_alive()
    assert set(told_to_stop) == {1}


def test_categorical_dates_as_keys_survive_csv(tmp_path):
    days = pd.Categorical(pd.date_range("2026", periods=2).repeat(500))
    frame = pd.DataFrame({"day": days, "y": example().to_numpy()})
    table = frame.fdpv.segment(by="day")
    table.to_csv(tmp_path / "table")
    loaded = pd.read_csv(tmp_path / "table")
    assert_frame_equal(frame.fdpv.labels(loaded, by="day"), frame.fdpv.labels(table, by="day"))


def test_nested_columns_survive_parquet(tmp_path):
    frame = pd.DataFrame({("a", "x"): example(), ("a", "y"): example(seed=1)})
    table = frame.fdpv.segment()
    table.to_parquet(tmp_path / "table")
    assert_frame_equal(
        frame.fdpv.labels(pd.read_parquet(tmp_path / "table")), frame.fdpv.labels(table)
    )


@pytest.mark.parametrize("method", ["labels", "fitted", "plot"])
def test_a_table_is_never_applied_to_rows_in_another_order(method, rng, tmp_path):
    t = np.arange(600)[::-1]
    frame = pd.DataFrame({"t": t, "hr": np.where(t < 100, 70, 120) + rng.normal(size=600)})
    table = frame.fdpv.segment(on="t")
    means = frame["hr"].groupby(frame.fdpv.labels(table)["hr"]).mean()
    np.testing.assert_allclose(means, [70, 120], atol=0.5)
    table.to_csv(tmp_path / "table.csv")
    with pytest.raises(ValueError, match="on='t'"):
        getattr(frame.fdpv, method)(pd.read_csv(tmp_path / "table.csv"))


@pytest.mark.parametrize("key", ["slope", "noise_std", "tau"])
def test_a_group_column_does_not_name_the_model(key):
    frame = pd.DataFrame({"y": example().to_numpy(), key: "a"})
    table = frame.fdpv.segment(by=key)
    np.testing.assert_allclose(frame.fdpv.fitted(table, by=key)["y"].unique(), table["level"])
    assert len(frame.fdpv.plot(table, by=key)) == 1


def test_a_misspelt_option_names_the_call():
    with pytest.raises(TypeError, match=r"^segment\(\) got .* 'min_sise'. Did you mean 'min_size'"):
        long_table().fdpv.segment(min_sise=5)


def test_numba_sets_the_number_of_threads(monkeypatch):
    sizes, pool, before = [], chunks.pool_of, numba.get_num_threads()
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 1500)
    monkeypatch.setattr(chunks, "pool_of", lambda n: sizes.append(n) or pool(n))
    numba.set_num_threads(1)
    try:
        long_table().fdpv.segment(**KEYS)
    finally:
        numba.set_num_threads(before)
    assert sizes == [1]


def test_a_study_fits_a_page():
    frame = pd.DataFrame(
        {"y": np.tile(example().to_numpy()[250:350], 60), "who": np.arange(6000) // 100}
    )
    axes = frame.fdpv.plot(by="who")
    assert len(axes) == len(axes[0].figure.axes) == 60
    assert max(axes[0].figure.get_size_inches()) <= 11
    assert frame[:700].fdpv.plot(by="who", col_wrap=4)[0].get_gridspec().get_geometry() == (2, 4)
