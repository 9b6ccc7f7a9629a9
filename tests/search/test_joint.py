"""One set of boundaries for several channels."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from cases import CASES, TIMES, assert_same, background, case, refuse_to_compute, through_csv
from signals import CHANGES, MODELS, changes, example, white

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


def channels(name="mean"):
    """Two channels that change, in different units, and one that does not."""
    series, options = case(name) if name in CASES else (example(name), {"model": name})
    noise = np.random.default_rng(5).standard_normal((2, 1000))
    columns = {"a": series, "b": 1e4 - 1e3 * (series + noise[0]), "c": 1e-3 * noise[1]}
    return pd.DataFrame(columns).rename_axis("time"), options


def wide(table, column):
    return table.pivot(index="segment", columns="variable", values=column)


def starts(table, variable="a"):
    return changes(table[table["variable"] == variable])


@pytest.fixture(params=[*MODELS, *CASES])
def name(request):
    return request.param


def test_any_model_finds_one_set_of_boundaries(name):
    frame, options = channels(name)
    table = frame.fdpv.segment(joint=True, **options)
    assert starts(table) == pytest.approx(CHANGES, abs=15)
    for column in ("start_pos", "p_value", "p_adjusted", "significant", "start_lo"):
        assert (wide(table, column)[1:].nunique(axis=1) == 1).all()
    share = wide(table, "share")
    assert_allclose(share[1:].sum(axis=1), 1)
    assert (share[1:] >= 0).all(axis=None) and (share["c"][1:] < 0.15).all()
    assert share.loc[0].isna().all()
    extra, back = background(options), through_csv(table)
    fits = frame.fdpv.fitted(table, **extra)
    assert_allclose(frame.fdpv.fitted(back, **extra) / frame.std(), fits / frame.std(), atol=1e-4)
    assert ((frame - fits).std() <= 1.001 * frame.std()).all()


def test_containers_agree(name, tmp_path):
    frame, options = channels(name)
    frame.iloc[5::37, 1] = np.nan
    table, own = frame.fdpv.segment(joint=True, **options), dict(options)
    columns = table.drop(columns=["variable", "segment"])
    parts = [frame.assign(id=1, a=frame["c"].values[::-1]), frame.assign(id=2)]
    if "exog" in own:
        parts, own["exog"] = [part.assign(x=options["exog"]) for part in parts], "x"
    rows = pd.concat(parts).reset_index().sample(frac=1, random_state=0)
    long = rows.fdpv.segment(on="time", by="id", joint=True, **own)
    assert_same(long[long["id"] == 2], columns, rtol=1e-4)
    array = xr.DataArray(
        [part[["a", "b", "c"]] for part in parts],
        {"id": [1, 2], "time": TIMES, "channel": list("abc")},
    ).transpose("channel", "time", "id")
    if "exog" in own:
        own["exog"] = options["exog"].to_xarray()
    with dask.config.set(scheduler=refuse_to_compute):
        lazy = array.chunk(id=1, channel=1).fdpv.segment("time", joint="channel", **own)
    pickle.loads(pickle.dumps(lazy)).compute(scheduler="sync").to_netcdf(tmp_path / "table.nc")
    for ds in (array.fdpv.segment(joint="channel", **own), xr.load_dataset(tmp_path / "table.nc")):
        for channel in "abc":
            assert_same(ds.sel(id=2, channel=channel), columns[table["variable"] == channel], 1e-4)


@pytest.mark.parametrize("extra", ["constant", "repeated", "rescaled", "missing"])
@pytest.mark.parametrize("name", [*MODELS, *CASES])
def test_an_idle_channel_changes_nothing(name, extra):
    frame, options = channels(name)
    table = frame.fdpv.segment(joint=True, **options)
    values = {"constant": 0.1, "repeated": frame["a"], "rescaled": 32 + 1.8 * frame["a"]}
    frame["d"] = values.get(extra, np.nan)
    if extra == "missing":
        with pytest.warns(UserWarning, match="empty"):
            more = frame.fdpv.segment(joint=True, **options)
    else:
        more = frame.fdpv.segment(joint=True, **options)
    assert starts(more) == starts(table)
    assert_allclose(*(np.log(wide(t, "p_value")["a"] + 1e-300) for t in (more, table)), rtol=0.02)
    assert_allclose(wide(more, "share")[1:].sum(axis=1), 1)


def test_the_fits_are_each_channels_own():
    frame = channels()[0]
    frame.iloc[::3, 0] = np.nan
    table = frame.fdpv.segment(joint=True)
    labels = frame.fdpv.labels(table)["b"]
    assert_allclose(wide(table, "mean"), frame.groupby(labels).mean())
    assert_allclose(wide(table, "n"), frame.groupby(labels).count())
    assert_allclose(wide(table, "change"), wide(table, "level").diff())


def test_one_channel_is_as_if_alone(model):
    frame = example(model).to_frame()
    alone, joint = (frame.fdpv.segment(model=model, joint=joint) for joint in (False, True))
    assert_same(joint, alone[["start_pos", "change", "significant"]])
    assert joint["share"][1:].tolist() == [1, 1]


def test_a_change_in_one_of_forty_and_a_small_one_in_all(rng):
    values = rng.standard_normal((1000, 40))
    values[300:, 17] += 1.2
    values[700:] += 0.2
    table = pd.DataFrame(values).fdpv.segment(joint=True)
    assert starts(table, 0) == pytest.approx(CHANGES, abs=10)
    share = wide(table, "share")
    assert share.loc[1, 17] > 0.6 and share.loc[2].max() < 0.15


def test_correlated_channels(rng):
    def draw():
        return pd.DataFrame(white(rng, 500)[:, None] + 0.2 * rng.standard_normal((500, 6)))

    assert sum(draw().fdpv.segment(joint=True)["significant"].any() for _ in range(40)) <= 5
    frame = draw()
    frame.loc[200:, 0] += 0.4  # small beside the common noise, and plain against the others
    assert starts(frame.fdpv.segment(joint=True), 0) == pytest.approx([200], abs=10)


@pytest.mark.parametrize("lacking", ["alternate", "early", "sparse"])
def test_channels_that_lack_different_samples(lacking):
    frame, t = channels()[0], np.arange(1000)
    a, b = {
        "alternate": (t % 2 == 0, t % 2 == 1),
        "early": (t >= 500, t < 450),
        "sparse": (t < 0, t % 20 > 0),
    }[lacking]
    frame = frame.assign(a=frame["a"].mask(a), b=frame["b"].mask(b))
    table = frame.fdpv.segment(joint=True)
    assert starts(table, "c") == pytest.approx(CHANGES, abs=6)
    assert wide(table, "n").sum().tolist() == frame.count().tolist()
    assert_allclose(wide(table, "share")[1:].sum(axis=1), 1)
    assert frame.fdpv.fitted(table).notna().where(frame.notna(), True).all(axis=None)
    assert frame.fdpv.plot(table).size == 3


def test_a_wandering_channel_neither_fakes_a_change_nor_hides_one(rng):
    def found(step):
        values = rng.standard_normal((1000, 3))
        values[:, 0] = values[:, 0].cumsum()
        values[500:, 1] += step
        return pd.DataFrame(values).fdpv.segment(joint=True)["significant"].any()

    assert sum(found(0) for _ in range(50)) <= 8
    assert sum(found(1) for _ in range(20)) >= 18


def test_a_sparse_channel_makes_no_false_changes(rng):
    absent = np.outer(np.arange(1000) % 20 > 0, [False, True, False])
    frames = (pd.DataFrame(rng.standard_normal((1000, 3))).mask(absent) for _ in range(30))
    assert sum(frame.fdpv.segment(joint=True)["significant"].any() for frame in frames) <= 4


@pytest.mark.filterwarnings("ignore:.*series are empty")
def test_an_empty_frame():
    table = channels()[0][:0].fdpv.segment(joint=True)
    assert table.empty and "share" in table


@pytest.mark.parametrize("n", [1, 2, 5, 1000])
def test_constant_and_tiny_frames(name, n):
    frame, options = channels(name)
    table = (frame[:n] * 0 + 0.1).fdpv.segment(joint=True, **options)
    assert table["n"].tolist() == [n] * 3
    assert "share" in table


def test_limits_on_the_boundaries():
    frame = channels()[0]

    def found(**options):
        return starts(frame.fdpv.segment(joint=True, **options))

    both = found()
    assert found(n_changes=1) == pytest.approx(both[:1], abs=2) and len(found(n_changes=4)) == 4
    assert found(p2=1e-6) == found(A="60s") == both
    assert np.diff([0, *found(min_size=350), 1000]).min() >= 350
    assert found(min_change={"a": 2.5, "b": 1e5, "c": 1}) == both[:1]
    assert found(min_change={"a": 10, "b": 1e3, "c": 1}) == both
    assert found(min_change=1e5) == []
    assert found(at=TIMES[[100, 300]]) == [100, 300]
    with pytest.raises((KeyError, ValueError), match="'z'"):
        found(min_change={"z": 1})
    frame.iloc[480:540] = np.nan
    frame.iloc[100:200, 0] = np.nan  # no pause while other channels go on
    assert found(max_gap="10s") == [both[0], 540, both[1]]


def test_min_change_by_column_without_joint():
    table = channels()[0].fdpv.segment(min_change={"a": 2.5, "b": 1e3})
    assert table.groupby("variable").size().tolist() == [2, 3, 1]


def test_with_a_cycle_and_a_covariate(rng):
    frame, x = channels()[0], white(rng, 1000)
    effect = 5 * x + 10 * (np.arange(1000) % 25 < 5)
    frame = (frame + np.outer(effect, [1, -1e3, 2e-3])).assign(x=x)
    table = frame.fdpv.segment(joint=True, exog="x", period="25s")
    assert starts(table) == pytest.approx(CHANGES, abs=3)
    assert_allclose(wide(table, "change").loc[1] / [1, -1e3, 1e-3], [3, 3, 0], atol=0.3)
    assert (frame - frame.fdpv.fitted(table))["a"].std() < 1.05


def test_plot_stacks_the_channels():
    frame = channels()[0]
    table, array = frame.fdpv.segment(joint=True), xr.DataArray(frame, dims=("time", "channel"))
    for axes in (
        frame.fdpv.plot(through_csv(table)),
        array.fdpv.plot(array.fdpv.segment(joint="channel")),
    ):
        top, middle, bottom = axes.ravel()
        assert top.get_shared_x_axes().joined(top, bottom)
        assert top.get_position().y0 > middle.get_position().y0 > bottom.get_position().y0


def test_bad_values_of_joint():
    frame = channels()[0]
    with pytest.raises((TypeError, ValueError), match="joint"):
        frame["a"].fdpv.segment(joint=True)
    with pytest.raises((TypeError, ValueError), match="joint"):
        frame.fdpv.segment(joint="channel")
    for joint in (True, "time", "sensor"):
        with pytest.raises(ValueError, match="joint"):
            xr.DataArray(frame, dims=("time", "channel")).fdpv.segment("time", joint=joint)


@pytest.mark.parametrize("model", ["mean", "meanvar", "slope", "response"])
def test_channels_with_no_noise_get_p_values(model, rng):
    for unit in np.repeat([1, 1e49], 25):
        steps = (0.2 * rng.normal(size=(rng.integers(5, 120), 2)).cumsum(axis=0)).round()
        table = pd.DataFrame(unit * steps).fdpv.segment(joint=True, model=model)
        assert table.query("segment > 0")["p_adjusted"].between(0, 1).all()
