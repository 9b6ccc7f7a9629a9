"""What holds for any input, in every model and container."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from signals import MODELS, NOISES, changes

every_model = pytest.mark.parametrize(
    "model", [*MODELS, "meanvar", "response", "spectrum", "regression"]
)

finite = st.floats(allow_nan=False, allow_infinity=False)
wild_values = st.one_of(
    arrays(float, st.integers(0, 200), elements=st.floats()),
    arrays(float, st.integers(0, 200), elements=st.sampled_from([0, 0, 0, 1, 2, np.nan])),
    st.lists(st.tuples(finite, st.integers(1, 90)), max_size=8).map(
        lambda runs: np.repeat([v for v, _ in runs], np.array([k for _, k in runs], int))
    ),
)
options = st.fixed_dictionaries(
    {},
    optional={
        "A": st.sampled_from([2, 5, 40, [3, 20], "6s"]),
        "p1": st.sampled_from([1e-300, 0.01, 0.999]),
        "p2": st.sampled_from([1e-300, 1e-5, 0.9]),
        "noise": st.just("iid"),
        "n_changes": st.integers(0, 6),
        "min_size": st.sampled_from([1, 7, "9s"]),
        "max_gap": st.just("3s"),
    },
)


@st.composite
def noisy_values(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = draw(st.lists(st.integers(5, 200), min_size=1, max_size=5))
    noise = NOISES[draw(st.sampled_from(["white", "ar0.5", "heavy", "spiky"]))](rng, sum(sizes))
    mean, spread = np.repeat(rng.uniform([[-4], [1]], 4, (2, len(sizes))), sizes, axis=1)
    return mean + spread * noise


def on_a_rough_clock(values):
    steps = np.random.default_rng(len(values)).choice(
        [0, 1, 2, 9], len(values), p=[0.15, 0.7, 0.13, 0.02]
    )
    return pd.Series(values, pd.to_timedelta(steps.cumsum(), "s"), dtype=float)


def through(container, series, **options):
    """The table of one series, from any container."""
    if options.get("model") == "regression":
        # A covariate that belongs to the time, so that it stays with its rows.
        x = np.sin(series.index / pd.Timedelta("1s")).to_numpy()
        if len(np.unique(x)) < 2:
            reject()
        options["exog"] = xr.DataArray(x, dims="time") if container == "DataArray" else x
    if container == "Series":
        return series.fdpv.segment(**options)
    if container == "DataFrame":
        frame = pd.DataFrame({"t": series.index, "y": series.to_numpy(), "group": 1})
        return frame.fdpv.segment(on="t", by="group", **options)
    array = xr.DataArray(series.to_numpy()[None], {"time": series.index}, ("cell", "time"))
    ds = array.fdpv.segment(**options).isel(cell=0)
    return ds.to_dataframe()[: int(ds["n_segments"])]


containers = pytest.mark.parametrize("container", ["Series", "DataFrame", "DataArray"])
some_are_short = pytest.mark.filterwarnings("ignore:.*too short for A or n_changes")


def assert_tiles(series, table):
    valid = np.isfinite(series.to_numpy())
    if not valid.any():
        assert table.empty
        return
    assert table["start_pos"].tolist() == [0, *table["stop_pos"][:-1]]
    assert table["stop_pos"].iloc[-1] == len(series)
    assert table["n"].tolist() == np.add.reduceat(valid, table["start_pos"], dtype=int).tolist()
    assert (table["n"] > 0).all()
    assert table["mean"].notna().all()
    assert (table["start"].to_numpy()[1:] > table["end"].to_numpy()[:-1]).all()
    assert ((table["start_lo"] <= table["start"]) & (table["start"] <= table["start_hi"])).all()
    tested = table.dropna(subset="p_value")
    assert (tested["p_value"] >= 0).all()
    assert tested["p_adjusted"].between(tested["p_value"], 1).all()


@every_model
@containers
@some_are_short
@settings(max_examples=80)
@given(values=st.one_of(wild_values, noisy_values()), options=options, continuous=st.booleans())
def test_any_input_gives_segments_that_tile_it(model, container, values, options, continuous):
    series = on_a_rough_clock(values)
    before = series.copy()
    try:
        table = through(
            container, series, model=model, continuous=continuous and model == "slope", **options
        )
    except ValueError as error:
        assert container == "Series"
        assert "largest A is" in str(error) or "cannot fit" in str(error)
        return
    pd.testing.assert_series_equal(series, before)
    assert_tiles(series, table)
    if "max_gap" not in options:
        assert table["p_value"][1:].notna().all()
        if len(table) > 1 and options.get("min_size") == "9s":
            assert table["duration"].min() >= pd.Timedelta("9s")
        if len(table) > 1 and options.get("min_size") == 7:
            assert table["n"].min() >= 7
    if "p2" in options and "n_changes" not in options:
        assert not (table["p_value"] >= options["p2"]).any()
    if "n_changes" in options and container == "Series" and len(table):
        assert table["p_value"].count() == options["n_changes"]


@given(values=st.one_of(wild_values, noisy_values()), rough=st.booleans())
def test_the_other_methods_take_any_input(model, values, rough):
    series = on_a_rough_clock(values) if rough else pd.Series(values, dtype=float)
    table = series.fdpv.plsc(model=model)
    assert_tiles(series, table)
    assert series.fdpv.outliers().sum() == table["n_outliers"].sum()
    assert series.fdpv.fitted(table)[np.isfinite(series)].notna().all()
    if np.isfinite(series).sum() >= 6:
        assert series.fdpv.derivative(3, model=model)[np.isfinite(series)].notna().all()
        assert series.fdpv.candidates(3, model=model)["p_value"].between(0, 1).all()


@every_model
@containers
@settings(max_examples=25)
@given(noisy_values(), st.sampled_from([1e-9, -3.0, 1e9]), st.sampled_from([0, 1e6]))
def test_units_and_offsets_move_no_boundary(model, container, values, factor, offset):
    series = on_a_rough_clock(values)
    moved = through(container, (series + offset) * factor, model=model)
    assert changes(moved) == changes(through(container, series, model=model))


@pytest.mark.parametrize("factor, offset", [(1 / 60, 0), (1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_break_no_tie_among_whole_numbers(model, factor, offset):
    hr = pd.read_csv(Path(__file__).parents[1] / "examples" / "data" / "ride.csv")["heart_rate"]
    moved = hr * factor + offset
    for method, options in (("segment", {}), ("segment", {"n_changes": 5}), ("plsc", {})):
        before, after = (getattr(s.fdpv, method)(model=model, **options) for s in (hr, moved))
        assert changes(after) == changes(before)


@every_model
@containers
@some_are_short
@settings(max_examples=25)
@given(noisy_values(), st.integers(2, 9), st.sampled_from([None, 2]))
def test_missing_values_equal_dropping_them(model, container, values, step, A):
    series = on_a_rough_clock(np.tile(values, 2))
    series.iloc[::step] = np.nan
    names = ["start", "end", "n", "mean", "p_value", "start_lo"]
    holed, dropped = (
        through(container, s, model=model, A=A)[names] for s in (series, series.dropna())
    )
    pd.testing.assert_frame_equal(holed, dropped)


@pytest.mark.parametrize("model", [*MODELS, "meanvar", "response", "spectrum"])
@settings(max_examples=8)
@given(noisy_values(), st.integers(1, 3), st.integers(3, 300))
def test_chunking_changes_nothing(model, values, cells, samples):
    array = xr.DataArray([values, values[::-1], np.abs(values)], dims=("cell", "time"))
    options = {"model": model, "max_segments": 40}
    lazy = array.chunk(cell=cells, time=samples).fdpv.segment(**options)
    xr.testing.assert_identical(lazy.compute(), array.fdpv.segment(**options))
