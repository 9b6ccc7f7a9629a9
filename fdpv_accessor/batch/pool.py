"""The one pool of threads of a call, which serves its chunks and the passes over a long series."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import numba
import numpy as np

# A job has about this many samples, so that it takes far longer than waking a thread does.
JOB_SAMPLES = 1 << 18
# What these take, in samples of a plain pass: a block's mean at all scales, the moments or the
# merging of a segment, and the placing of a cut.
BLOCK_WORK, SEGMENT_WORK, CUT_WORK = 4, 128, 1024
# The pool, and how many of its threads help. No other thread inherits it, so no job is split twice.
_helpers: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("helpers", default=None)


def thread_count() -> int:
    """numba's setting. Asking before its threads are started would start them, and that would fix
    the start method of the user's `multiprocessing`."""
    try:
        numba.threading_layer()
    except ValueError:
        return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    return int(numba.get_num_threads())


@contextmanager
def pool_of(threads: int) -> Iterator[ThreadPoolExecutor]:
    """It waits for nothing at the end, so that an interrupt is prompt."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def helped_by(pool: ThreadPoolExecutor, helpers: int) -> Iterator[None]:
    """Within this block, `share` uses that many threads of the pool beside this one."""
    token = _helpers.set((pool, helpers))
    try:
        yield
    finally:
        _helpers.reset(token)


def share[R](job: Callable[[int, int], R], count: int, samples: int) -> list[R]:
    """The results of `job(first, stop)` on parts of range(count), which covers that many samples.

    The parts do not depend on the number of cores, so neither does any result.
    """
    if samples < 2 * JOB_SAMPLES or count < 2:
        return [job(0, count)]
    parts = int(min(samples // JOB_SAMPLES, count))
    results: dict[int, R] = {}
    waiting = iter(range(parts))

    def work() -> None:
        with np.errstate(all="ignore"):
            for k in waiting:
                results[k] = job(k * count // parts, (k + 1) * count // parts)

    helpers, token = _helpers.get(), _helpers.set(None)
    futures = [helpers[0].submit(work) for _ in range(helpers[1])] if helpers else []
    try:
        work()
    finally:
        list(waiting)  # after an error, the helpers take no more
        _helpers.reset(token)
    for future in itertools.filterfalse(lambda future: future.cancel(), futures):
        future.result()
    return [results[k] for k in range(parts)]
