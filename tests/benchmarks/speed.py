"""Time, beside the peers and across the shapes that data comes in."""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

import numba
import numpy as np
import pandas as pd
import peers
import xarray as xr
from accuracy import RIDE
from scipy.signal import lfilter

from signals import NOISES, white, with_changes

LEVELS = {"mean": (0, 1.25), "slope": (0.02, -0.02), "variance": (1, 2)}
GIVEN = {"A": peers.WINDOW, "p2": 1e-5}
ROUNDS, PROCESSES = 3, 5
SIZES = {"1e3": 10**3, "1e5": 10**5, "1e7": 10**7}


def best_times(calls, budget=0.02, remote=()):
    """The least time of each call. They take turns, so that a slow spell hits them all.

    The `remote` ones run in another process, and report their own time.
    """
    best = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            until = time.perf_counter() + budget
            while (start := time.perf_counter()) < until:
                result = call()
                seconds = result[1] if name in remote else time.perf_counter() - start
                best[name] = min(best[name], seconds)
    return best


def alternating(model, n, length, noise=white, boost=1, seed=0):
    sizes = np.diff([*range(0, n, length), n])
    levels = np.resize(LEVELS[model], len(sizes)).astype(float)
    levels = levels**boost if model == "variance" else levels * boost
    return with_changes(model, levels, sizes, noise(np.random.default_rng(seed), n))


@contextmanager
def one_core():
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        yield
    finally:
        numba.set_num_threads(before)


def race(call, job, rows):
    """How many times faster a call is than a loop of the fastest peer over `rows`."""
    loops = {name: partial(peer.run, rows) for name, peer in peers.group("FASTEST", job).items()}
    times = best_times({"one": one_core()(call), "all": call} | loops, 0.2, loops)
    peer = min(loops, key=times.get)
    return {
        "fastest peer": peer,
        "times faster, one core": times[peer] / times["one"],
        "all cores": times[peer] / times["all"],
    }


def jobs():
    """The name of each, our call, the peers' job, and their series."""
    shapes = [("mean", 5000, 1000), ("mean", 2 * 10**6, 10**5), ("mean", 2 * 10**6, 1000)]
    for model, n, length in [*shapes, ("slope", 10**6, 5000), ("variance", 10**6, 5000)]:
        x, size = alternating(model, n, length), f"{n // length - 1} changes in {n:,}"
        segment = partial(pd.Series(x).fdpv.segment, model=model)
        yield f"{model}, {size}, A=300", partial(segment, **GIVEN), model, [x]
        yield f"{model}, {size}, no tuning", segment, model, [x]

    data = np.array([alternating("mean", 1000, 500, seed=seed) for seed in range(2000)])
    grid = xr.DataArray(data, dims=("cell", "time"))
    yield "DataFrame, 2000 series of 1000", pd.DataFrame(data.T).fdpv.segment, "mean", data
    yield "DataArray, 2000 series of 1000", grid.fdpv.segment, "mean", data

    rng, n, size = np.random.default_rng(2), 200_000, "199 changes in 200,000"
    odd, shocks, cause = np.arange(n) // 1000 % 2, white(rng, n), white(rng, n)
    channels = white(rng, (n, 8)) + odd[:, None] * (np.arange(8) < 3)
    joint = partial(pd.DataFrame(channels).fdpv.segment, joint=True)
    yield f"8 joint channels, {size}", joint, "joint", [channels]
    low, high = (lfilter([1], [1, phi, 0.5], shocks) for phi in (-1, -0.2))
    for model, x, options in [
        ("meanvar", shocks * (1 + odd) + odd, {}),
        ("spectrum", np.where(odd, low / low.std(), high / high.std()), {}),
        ("regression", shocks + odd * cause, {"exog": cause}),
    ]:
        theirs = np.column_stack([x, np.ones(n), cause]) if options else x
        segment = partial(pd.Series(x).fdpv.segment, model=model, **options)
        yield f"{model}, {size}", segment, model, [theirs]

    x = alternating("mean", 10**6, 5000)
    yield "`plsc`, 199 changes in 1,000,000", pd.Series(x).fdpv.plsc, "plsc", [x]
    x = alternating("mean", 5000, 900)
    known = partial(pd.Series(x).fdpv.plsc, n_changes=5)
    assert known()["start_pos"].tolist()[1:] == peers.group("FASTEST", "five")["ruptures"](x)
    yield "`plsc(n_changes=5)` in 5,000", known, "five", [x]


def in_processes(measure):
    """The rows that `measure` gives, with each ratio's median and range over fresh processes."""

    def summary(values):
        if values.dtype != float:
            return values.mode()[0]
        low, middle, high = (f"{x:.{1 + (x < 1)}f}" for x in values.quantile([0, 0.5, 1]))
        return f"{middle} ({low} to {high})"

    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        runs = pd.concat(pool.submit(measure).result() for _ in range(PROCESSES))
    return runs.groupby("call", sort=False).agg(summary).reset_index()


def _races():
    return pd.DataFrame({"call": name} | race(*job) for name, *job in jobs())


def against_peers():
    return in_processes(_races)


def _slowdowns():
    rng, n = np.random.default_rng(3), 10**6
    clean, cause = pd.Series(alternating("mean", n, 5000)), white(rng, n)
    cycle = np.sin(np.arange(n) * np.pi / 12)
    sets = alternating("mean", 2 * n, 500).reshape(250, 8, 1000)
    sets = xr.DataArray(sets, dims=("set", "channel", "time")).fdpv.segment
    calls = {
        "the ride, repeated": pd.Series(np.resize(pd.read_csv(RIDE)["heart_rate"], n)).fdpv.segment,
        "a random walk": pd.Series(cause.cumsum()).fdpv.segment,
        "a ramp under noise": pd.Series(np.arange(n) / 1000 + cause).fdpv.segment,
        "`period=24`": partial((clean + cycle).fdpv.segment, period=24),
        "`exog`": partial((clean + cause).fdpv.segment, exog=cause),
        "`weights`": partial(clean.fdpv.segment, weights=np.exp(cause / 10)),
    }
    pairs = {name: (call, clean.fdpv.segment) for name, call in calls.items()}
    pairs["250 joint sets of 8 × 1000, against the same apart"] = (
        partial(sets, joint="channel"),
        sets,
    )
    with one_core():
        times = {name: best_times(dict(enumerate(pair)), 0.1) for name, pair in pairs.items()}
    return pd.DataFrame(
        {"call": name, "times slower": own[0] / own[1]} for name, own in times.items()
    )


def slowdowns():
    return in_processes(_slowdowns)


def groups():
    wide = pd.DataFrame(np.array([alternating("mean", 200, 100, seed=k) for k in range(10_000)]).T)
    long = wide.stack().rename_axis(["time", "subject"]).reset_index(name="y")
    calls = {
        "as columns": wide.fdpv.segment,
        "as interleaved groups, `by=`": partial(long.fdpv.segment, on="time", by="subject"),
        "pandas alone: group and sort": lambda: (
            long.groupby("subject").ngroup(),
            long.sort_values(["subject", "time"]),
        ),
    }
    times = [f"{1e3 * seconds:.0f}" for seconds in best_times(calls, 0.5).values()]
    return pd.DataFrame({"10,000 series of 200": list(calls), "ms": times})


def variants_of(model, n):
    """The clean series, then the same as users load it, then shapes that could slow a search."""
    rng, length = np.random.default_rng(0), max(n // 20, 500)
    clean = pd.Series(alternating(model, n, length))
    seconds = pd.date_range("2026", periods=n, freq="s", tz="Europe/Paris")
    yield "clean", clean
    yield "5% missing", clean.mask(rng.random(n) < 0.05)
    yield "zoned index", clean.set_axis(seconds)
    yield "uneven index", clean.set_axis(seconds + pd.to_timedelta(rng.integers(0, 500, n), "ms"))
    yield "float32", clean.astype("float32")
    yield "integers", (clean * 4).round().astype(int)
    for noise in ("ar0.9", "spiky"):
        yield f"{noise} noise", pd.Series(alternating(model, n, length, NOISES[noise]))
    yield "change every 1000", pd.Series(alternating(model, n, 1000))
    boost = {"mean": 8, "slope": 250, "variance": 10}[model]
    yield "change every 10", pd.Series(alternating(model, n, 10, boost=boost))
    yield "constant", clean * 0 + 1
    yield "ramp", pd.Series(np.arange(n) / n)
    yield "random walk", pd.Series(white(rng, n).cumsum())
    yield "the ride, repeated", pd.Series(np.resize(pd.read_csv(RIDE)["heart_rate"], n))


def per_sample(calls, n):
    """Nanoseconds on one core. Each call is timed as it comes, so that its data can be freed."""
    with one_core():
        return {name: f"{1e9 * best_times({name: call})[name] / n:.1f}" for name, call in calls}


def variants():
    columns = {f"mean {size}": ("mean", n, None) for size, n in SIZES.items()}
    columns["mean 1e7, A=300"] = "mean", 10**7, 300
    columns |= {f"{model} 1e7": (model, 10**7, None) for model in ("slope", "variance")}
    cells = {}
    for title, (model, n, A) in columns.items():
        series = variants_of(model, n)
        cells[title] = per_sample(
            ((k, partial(s.fdpv.segment, A, model=model)) for k, s in series), n
        )
    return pd.DataFrame(cells).reset_index(names="data")


def calls_of(n):
    """Each model, option, container and method, on data that suit it."""
    rng, length = np.random.default_rng(1), min(n // 2, 5000)
    series = pd.Series(alternating("mean", n, length))
    odd, x = np.arange(n) // length % 2, white(rng, n)

    def segment(values=series, **options):
        return partial(pd.Series(values).fdpv.segment, **options)

    yield "`segment()`", segment()
    for model in ("slope", "variance"):
        yield f"`model={model!r}`", segment(alternating(model, n, length), model=model)
    yield (
        "`continuous=True`",
        segment(alternating("slope", n, length), model="slope", continuous=True),
    )
    yield "`model='meanvar'`", segment(x * (1 + odd) + odd, model="meanvar")
    yield "`model='regression'`", segment(series + odd * x, model="regression", exog=x)
    yield "`model='response'`", segment(lfilter([0.5], [1, -0.95], odd) + x, model="response")
    yield "`model='spectrum'`", segment(x + odd * np.sin(np.arange(n)), model="spectrum")
    for name, value in {
        "A": 300,
        "noise": "iid",
        "n_changes": 5,
        "min_size": 100,
        "min_change": 1,
    }.items():
        yield f"`{name}={value!r}`", segment(**{name: value})
    yield "`at`", segment(at=np.arange(length, n, length))
    yield "`period=100`", segment(series + np.sin(np.arange(n) * np.pi / 50), period=100)
    yield "`exog`", segment(series + x, exog=x)
    yield "`weights`", segment(weights=np.exp(x / 10))

    channels = pd.DataFrame(x.reshape(4, -1).T + odd[: n // 4, None])
    yield "`joint=True`, 4 channels", partial(channels.fdpv.segment, joint=True)
    rows = alternating("mean", n, 500).reshape(-1, 1000)
    yield "DataFrame of 1000 rows", pd.DataFrame(rows.T).fdpv.segment
    long = pd.DataFrame({"y": rows.ravel(), "subject": np.arange(n) // 1000})
    yield "groups of 1000 rows", partial(long.fdpv.segment, by="subject")
    yield "DataArray of 1000 times", xr.DataArray(rows, dims=("cell", "time")).fdpv.segment

    yield "`plsc`", series.fdpv.plsc
    for model in ("slope", "variance") if n < 10**7 else ():
        own = pd.Series(alternating(model, n, min(length, 1000)))
        yield f"`plsc`, {model}, a change every 1000", partial(own.fdpv.plsc, model=model)
    table = series.fdpv.segment()
    yield "`derivative(300)`", partial(series.fdpv.derivative, 300)
    yield "`candidates(300)`", partial(series.fdpv.candidates, 300)
    yield "`outliers`", series.fdpv.outliers
    yield "`fitted`", partial(series.fdpv.fitted, table)
    yield "`labels`", partial(series.fdpv.labels, table)


def methods():
    cells = {size: per_sample(calls_of(n), n) for size, n in SIZES.items()}
    return pd.DataFrame(cells, list(cells["1e3"])).fillna("").reset_index(names="call")
