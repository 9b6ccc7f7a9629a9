"""What needs a process of its own to measure: first use, memory, and a cluster."""

import os
import shutil
import tempfile
import time

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster

import fdpv_accessor  # noqa: F401
from child import python

FIRST_CALL = """
import time, numpy as np, pandas as pd, fdpv_accessor
x = np.random.default_rng(0).normal(size=(2000, 3))
pd.Series(x[:, 0] + np.repeat([0, 3], 1000)).fdpv.{}
print(time.time())
"""
CALLS = [
    "segment()",
    *(
        f"segment(model={model!r})"
        for model in ("slope", "variance", "meanvar", "response", "spectrum")
    ),
    "segment(model='regression', exog=x[:, 1])",
    "segment(model='regression', exog=x[:, 1:])",
    "segment(period=24)",
    "plsc()",
]
# getrusage() would report the parent's peak if that is higher.
PEAK_MEMORY = """
import numpy as np, pandas as pd, fdpv_accessor
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
x = np.random.default_rng(0).standard_normal(10**7)
x.reshape(-1, 2, 10**5)[:, 1] += 1.25
pd.Series(x[:3 * 10**5]).fdpv.segment({options})
before = peak()
pd.Series(x, copy=False).fdpv.segment({options})
print((peak() - before) / len(x))
"""


def first_use():
    def seconds(call, cache):
        start = time.time()
        return f"{float(python(FIRST_CALL.format(call), NUMBA_CACHE_DIR=cache)) - start:.1f}"

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for k, call in enumerate(CALLS):
            cache, mean = f"{folder}/{k}", f"{folder}/after{k}"
            row = {"call": f"`{call}`", "empty cache": seconds(call, cache)}
            shutil.copytree(f"{folder}/0", mean)
            rows.append(
                row | {"after `segment()`": seconds(call, mean), "cached": seconds(call, cache)}
            )
    return pd.DataFrame(rows)


def memory():
    calls = ("A=300", "", "model='slope'", "model='variance'")
    used = [f"{float(python(PEAK_MEMORY.format(options=options))):.1f}" for options in calls]
    return pd.DataFrame({"call": [f"`segment({c})`" for c in calls], "bytes per sample": used})


def cluster(cells=200_000):
    rows, shape = [], (cells, 10_000)
    by_cell, by_both, by_time = (500, -1), (4000, 1250), (-1, 25)
    cases = [
        ("by cell", by_cell, {}),
        ("by cell and time", by_both, {}),
        ("by time", by_time, {}),
        ("by cell and time", by_both, {"period": 24}),
        ("by cell and time", by_both, {"joint": "channel"}),
    ]
    for layout, chunks, given in cases:
        noise = dask.array.random.default_rng(0).standard_normal(shape, chunks=chunks)
        array = xr.DataArray(noise + np.repeat([0, 1], shape[1] // 2), dims=("cell", "time"))
        if "joint" in given:
            array = xr.DataArray(
                array.data.reshape(-1, 8, shape[1]), dims=("cell", "channel", "time")
            )
        options = {
            "threads_per_worker": 1,
            "memory_limit": "1.5GB",
            "dashboard_address": "127.0.0.1:0",
        }
        with LocalCluster(n_workers=2, **options) as workers, Client(workers) as client:
            before = client.run(os.getpid)
            counts = array.fdpv.segment(max_segments=8, **given)["n_segments"].compute()
            rows.append(
                {
                    "chunks": layout,
                    "option": "".join(f"`{name}`" for name in given),
                    "workers killed": len(
                        set(before.values()) - set(client.run(os.getpid).values())
                    ),
                    "cells with their one change": f"{float((counts == 2).mean()):.1%}",
                }
            )
    return pd.DataFrame(rows)
