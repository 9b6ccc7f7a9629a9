"""Time, beside the peers and across the shapes that data comes in."""

import os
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
SIZES = {"1e3": 10**3, "1e5": 10**5, "1e7": 10**7}


def best_time(call, budget=0.3):
    """The least of several timings, after a call that compiles."""
    call()
    times = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def alternating(model, n, length, noise=white, boost=1, seed=0):
    sizes = np.diff([*range(0, n, length), n])
    levels = np.resize(LEVELS[model], len(sizes)).astype(float)
    levels = levels**boost if model == "variance" else levels * boost
    return with_changes(model, levels, sizes, noise(np.random.default_rng(seed), n))


def fastest_peer(candidates, rows):
    times = {name: best_time(lambda d=d: [d(x) for x in rows]) for name, d in candidates.items()}
    return min(times.items(), key=lambda item: item[1])


def compare(seconds, peer, peer_seconds, samples):
    return {
        "fdpv, ns/sample": f"{1e9 * seconds / samples:.1f}",
        "fastest peer": peer,
        "peer, ns/sample": f"{1e9 * peer_seconds / samples:.0f}",
        "times faster": f"{peer_seconds / seconds:.1f}",
    }


def against_peers():
    rows = []
    shapes = [("mean", 5000, 1000), ("mean", 2 * 10**6, 10**5), ("mean", 2 * 10**6, 1000)]
    for model, n, length in [*shapes, ("slope", 10**6, 5000), ("variance", 10**6, 5000)]:
        x = alternating(model, n, length)
        peer, case = (
            fastest_peer(peers.FASTEST[model], [x]),
            {"n": f"{n:,}", "changes": n // length - 1},
        )
        for label, options in (("A=300", GIVEN), ("no tuning", {})):
            seconds = best_time(partial(pd.Series(x).fdpv.segment, model=model, **options), 1)
            rows.append({"call": f"{model}, {label}"} | case | compare(seconds, *peer, n))

    x = alternating("mean", 10**6, 5000)
    peer = fastest_peer({"skchange FPOP": peers.fpop}, [x])
    row = compare(best_time(pd.Series(x).fdpv.plsc), *peer, len(x))
    rows.append({"call": "`plsc()`", "n": f"{len(x):,}", "changes": 199} | row)

    x = alternating("mean", 5000, 900)
    known = partial(pd.Series(x).fdpv.plsc, n_changes=5)
    kernel = {"ruptures": lambda x: ruptures.KernelCPD("linear").fit_predict(x, n_bkps=5)}
    assert known()["stop_pos"].tolist() == kernel["ruptures"](x)
    row = compare(best_time(known), *fastest_peer(kernel, [x]), len(x))
    rows.append({"call": "`plsc(n_changes=5)`", "n": "5,000", "changes": 5} | row)
    return pd.DataFrame(rows)


def batches():
    rows, cores = [], os.sched_getaffinity(0)
    data = np.array([alternating("mean", 1000, 500, seed=seed) for seed in range(2000)])
    containers = {
        "DataFrame": pd.DataFrame(data.T),
        "DataArray": xr.DataArray(data, dims=("cell", "time")),
    }
    peer = fastest_peer(peers.FASTEST["mean"], data)
    for used in ({min(cores)}, cores):
        os.sched_setaffinity(0, used)
        for name, container in containers.items():
            row = compare(best_time(container.fdpv.segment, 1), *peer, data.size)
            rows.append({"2000 series of 1000": name, "cores": len(used)} | row)
    return pd.DataFrame(rows)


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
    times = [f"{1e3 * best_time(call, 1):.0f}" for call in calls.values()]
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


def variants(**options):
    """Nanoseconds per sample, with the count of segments where it is over a hundredth of n."""
    cells = {}
    for model in MODELS:
        for size, n in SIZES.items():
            for name, series in variants_of(model, n):
                call = partial(series.fdpv.segment, model=model, **options)
                found, cell = len(call()), f"{1e9 * best_time(call, 0.1) / n:.1f}"
                cell += f" ({found / n:.0%})" if found > n / 100 else ""
                cells.setdefault(name, {})[f"{model} {size}"] = cell
    return pd.DataFrame(cells).T.reset_index(names="data")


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
    if model == "mean" or n < 10**7:
        yield "`plsc`", partial(series.fdpv.plsc, model=model)
    yield "`derivative`", partial(series.fdpv.derivative, 100, model=model)
    yield "`candidates`", partial(series.fdpv.candidates, 100, model=model)
    yield "`outliers`", series.fdpv.outliers
    yield "`fitted`", partial(series.fdpv.fitted, table)
    yield "`labels`", partial(series.fdpv.labels, table)


def methods():
    cells = {}
    for model in MODELS:
        for size, n in SIZES.items():
            for name, call in calls_of(model, n):
                cells.setdefault(name, {})[f"{model} {size}"] = (
                    f"{1e9 * best_time(call, 0.1) / n:.1f}"
                )
    return pd.DataFrame(cells).T.fillna("").reset_index(names="call")
