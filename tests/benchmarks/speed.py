"""Time, beside the peers and across the shapes that data comes in."""

import time
from functools import partial

import numpy as np
import pandas as pd
import peers
import ruptures
import xarray as xr

from signals import MODELS, NOISES, white, with_changes

LEVELS = {"mean": (0, 1.25), "slope": (0.02, -0.02), "variance": (1, 2)}
GIVEN = {"A": peers.WINDOW, "p2": 1e-5}
ROUNDS = 3
SIZES = {"1e3": 10**3, "1e6": 10**6}


def best_times(calls, budget=0.02):
    """The least time of each call. They take turns, so that a slow spell hits them all."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            until = time.perf_counter() + budget
            while (start := time.perf_counter()) < until:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def alternating(model, n, length, noise=white, boost=1, seed=0):
    sizes = np.diff([*range(0, n, length), n])
    levels = np.resize(LEVELS[model], len(sizes)).astype(float)
    levels = levels**boost if model == "variance" else levels * boost
    return with_changes(model, levels, sizes, noise(np.random.default_rng(seed), n))


def race(ours, theirs, rows):
    """A table row for each of `ours`, beside the fastest of `theirs` in a loop over `rows`."""
    loops = {name: lambda d=d: [d(x) for x in rows] for name, d in theirs.items()}
    times, samples = best_times(ours | loops, 0.2), np.size(rows)
    peer = min(theirs, key=times.get)
    return {
        name: {
            "fdpv, ns/sample": f"{1e9 * times[name] / samples:.1f}",
            "fastest peer": peer,
            "peer, ns/sample": f"{1e9 * times[peer] / samples:.0f}",
            "times faster": f"{times[peer] / times[name]:.1f}",
        }
        for name in ours
    }


def against_peers():
    table = []

    def add(ours, theirs, x, changes):
        for name, row in race(ours, theirs, [x]).items():
            table.append({"call": name, "n": f"{len(x):,}", "changes": changes} | row)

    shapes = [("mean", 5000, 1000), ("mean", 2 * 10**6, 10**5), ("mean", 2 * 10**6, 1000)]
    for model, n, length in [*shapes, ("slope", 10**6, 5000), ("variance", 10**6, 5000)]:
        x = alternating(model, n, length)
        segment = partial(pd.Series(x).fdpv.segment, model=model)
        ours = {f"{model}, A=300": partial(segment, **GIVEN), f"{model}, no tuning": segment}
        add(ours, peers.FASTEST[model], x, n // length - 1)

    x = alternating("mean", 10**6, 5000)
    add({"`plsc()`": pd.Series(x).fdpv.plsc}, {"skchange FPOP": peers.fpop}, x, 199)

    x = alternating("mean", 5000, 900)
    known = partial(pd.Series(x).fdpv.plsc, n_changes=5)
    kernel = {"ruptures": lambda x: ruptures.KernelCPD("linear").fit_predict(x, n_bkps=5)}
    assert known()["stop_pos"].tolist() == kernel["ruptures"](x)
    add({"`plsc(n_changes=5)`": known}, kernel, x, 5)
    return pd.DataFrame(table)


def batches():
    data = np.array([alternating("mean", 1000, 500, seed=seed) for seed in range(2000)])
    ours = {
        "DataFrame": pd.DataFrame(data.T).fdpv.segment,
        "DataArray": xr.DataArray(data, dims=("cell", "time")).fdpv.segment,
    }
    rows = race(ours, peers.FASTEST["mean"], data)
    return pd.DataFrame([{"2000 series of 1000": name} | row for name, row in rows.items()])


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


def by_model_and_size(calls_for, title):
    """Nanoseconds per sample of the named calls that `calls_for(model, n)` yields."""
    cells = {}
    for model in MODELS:
        for size, n in SIZES.items():
            for name, seconds in best_times(dict(calls_for(model, n))).items():
                cells.setdefault(name, {})[f"{model} {size}"] = f"{1e9 * seconds / n:.1f}"
    return pd.DataFrame(cells).T.fillna("").reset_index(names=title)


def variants(**options):
    def calls_for(model, n):
        for name, series in variants_of(model, n):
            yield name, partial(series.fdpv.segment, model=model, **options)

    return by_model_and_size(calls_for, "data")


def calls_of(model, n):
    series = pd.Series(alternating(model, n, min(n // 2, 1000)))
    wide = pd.DataFrame(series.to_numpy().reshape(-1, 1000).T)
    long = pd.DataFrame({"y": series, "subject": np.arange(n) // 1000})
    grid = xr.DataArray(wide.to_numpy().T, dims=("cell", "time"))
    table = series.fdpv.segment(model=model)
    yield "`segment`", partial(series.fdpv.segment, model=model)
    yield "`segment(n_changes=5)`", partial(series.fdpv.segment, model=model, n_changes=5)
    yield "DataFrame of 1000 rows", partial(wide.fdpv.segment, model=model)
    yield "groups of 1000 rows", partial(long.fdpv.segment, model=model, by="subject")
    yield "DataArray of 1000 times", partial(grid.fdpv.segment, model=model)
    if model == "mean" or n < 10**6:
        yield "`plsc`", partial(series.fdpv.plsc, model=model)
    yield "`derivative`", partial(series.fdpv.derivative, 100, model=model)
    yield "`candidates`", partial(series.fdpv.candidates, 100, model=model)
    yield "`outliers`", series.fdpv.outliers
    yield "`fitted`", partial(series.fdpv.fitted, table)
    yield "`labels`", partial(series.fdpv.labels, table)


def methods():
    return by_model_and_size(calls_of, "call")
