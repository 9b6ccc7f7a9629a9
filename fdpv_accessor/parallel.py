"""Sharing the passes over one long series among the cores."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

# A job has about this many samples, so that it takes far longer than waking a thread does.
JOB_SAMPLES = 1 << 18
# What these take, in samples of a plain pass: a block's mean at all scales, the moments or the
# merging of a segment, and the placing of a cut.
BLOCK_WORK, SEGMENT_WORK, CUT_WORK = 4, 128, 1024
# The pool, and its number of threads. No other thread inherits it, so jobs are not shared again.
_helpers: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("helpers", default=None)


@contextmanager
def on_threads(count: int) -> Iterator[None]:
    """Within this block, `share` uses that many threads, this one included."""
    pool = ThreadPoolExecutor(max(count - 1, 1))
    token = _helpers.set((pool, count - 1))
    try:
        yield
    finally:
        _helpers.reset(token)
        pool.shutdown(wait=False)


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
