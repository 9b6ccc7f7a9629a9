"""What needs a process of its own to measure: first use, memory, and a cluster."""

import os
import subprocess
import sys
import tempfile
import time

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster

import fdpv_accessor  # noqa: F401
from signals import MODELS

FIRST_CALL = """
import time, fdpv_accessor
fdpv_accessor.segment([0, 1] * 50 + [9, 11] * 50, model={!r})
print(time.time())
"""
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


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def first_use():
    rows = []
    for model in MODELS:
        rows.append({"model": model})
        with tempfile.TemporaryDirectory() as cache:
            for case in ("compiling", "cached"):
                start = time.time()
                end = float(python(FIRST_CALL.format(model), NUMBA_CACHE_DIR=cache))
                rows[-1][case] = f"{end - start:.1f}"
    return pd.DataFrame(rows)


def memory():
    calls = ("A=300", "", "model='slope'", "model='variance'")
    used = [f"{float(python(PEAK_MEMORY.format(options=options))):.1f}" for options in calls]
    return pd.DataFrame({"call": [f"`segment({c})`" for c in calls], "bytes per sample": used})


def cluster(cells=200_000):
    rows, shape = [], (cells, 10_000)
    layouts = {"by cell": (500, -1), "by cell and time": (4000, 1250), "by time": (-1, 25)}
    for layout, chunks in layouts.items():
        noise = dask.array.random.default_rng(0).standard_normal(shape, chunks=chunks)
        array = xr.DataArray(noise + np.repeat([0, 1], shape[1] // 2), dims=("cell", "time"))
        options = {
            "threads_per_worker": 1,
            "memory_limit": "1.5GB",
            "dashboard_address": "127.0.0.1:0",
        }
        with LocalCluster(n_workers=2, **options) as workers, Client(workers) as client:
            before, start = client.run(os.getpid), time.perf_counter()
            counts = array.fdpv.segment(max_segments=8)["n_segments"].compute()
            rows.append(
                {
                    "chunks": layout,
                    "seconds": f"{time.perf_counter() - start:.0f}",
                    "workers killed": len(
                        set(before.values()) - set(client.run(os.getpid).values())
                    ),
                    "cells with their one change": f"{float((counts == 2).mean()):.1%}",
                }
            )
    return pd.DataFrame(rows)
