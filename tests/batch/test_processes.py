"""Threads, child processes, and a machine on which nothing can be cached."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fdpv_accessor
from child import python
from signals import MODELS, example


def job(seed):
    """Enough columns to start the threads of a batch."""
    model = MODELS[seed % 3]
    values = example(model, seed).to_numpy()[:, None] + np.arange(300)
    return fdpv_accessor.segment(pd.DataFrame(values), model=model)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_every_caller_gets_the_same_result(kind):
    if kind not in ("threads", *multiprocessing.get_all_start_methods()):
        pytest.skip(f"this system cannot {kind}")
    expected = [job(seed) for seed in range(12)]
    if kind == "threads":
        pool = ThreadPoolExecutor(6)
    else:
        pool = ProcessPoolExecutor(2, multiprocessing.get_context(kind))
    with pool:
        for found, wanted in zip(pool.map(job, range(12), timeout=300), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted, check_exact=True)


def test_it_works_with_no_writable_cache():
    code = """
import tempfile

def refuse(*args, **kwargs):  # how numba probes a folder; permissions would not stop root
    raise PermissionError

tempfile.TemporaryFile = refuse
import fdpv_accessor, pandas as pd
from fdpv_accessor.kernels.spikes import find_spikes
print(pd.Series([0] * 9 + [99] + [0] * 9).fdpv.outliers().sum(), find_spikes.stats.cache_path)
"""
    assert python(code).split() == ["1", "None"]


def test_importing_leaves_the_heavy_libraries_for_later():
    heavy = "{'matplotlib', 'statsmodels', 'dask', 'scipy.stats'}"
    assert python(f"import sys, fdpv_accessor; print(sorted({heavy} & set(sys.modules)))") == "[]\n"


def test_the_kernels_also_run_uncompiled():
    code = """
import fdpv_accessor, pandas as pd
s = pd.Series([0, 1] * 40 + [7, 8] * 40)
print(*(t.start_pos.iloc[-1] for t in (s.fdpv.segment(), s.fdpv.candidates(20), s.fdpv.plsc())))
"""
    assert python(code, NUMBA_DISABLE_JIT="1") == "80 80 80\n"


@pytest.mark.parametrize("progress", [False, True])
def test_a_batch_leaves_multiprocessing_alone(progress):
    code = f"""
import multiprocessing, multiprocessing.resource_tracker
import fdpv_accessor, numpy as np, pandas as pd
frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 300)))
frame.fdpv.segment(progress={progress})
print(multiprocessing.get_start_method(allow_none=True), multiprocessing.active_children())
print(multiprocessing.resource_tracker._resource_tracker._pid)
multiprocessing.set_start_method("spawn")
"""
    assert python(code).split() == ["None", "[]", "None"]
