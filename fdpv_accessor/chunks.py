"""Feeding many series to the kernels: in chunks, without their missing samples, on all cores."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from .kernels.jit import Floats, Ints
from .kernels.prepare import Batch
from .timeline import Flags, Timeline
from .values import Numbers

R = TypeVar("R")

# Samples in a chunk: few enough to stay in the cache, and to keep Ctrl-C and the bar prompt.
CHUNK_SAMPLES = 1 << 18
# A single chunk is run in the calling thread, deaf to Ctrl-C, up to this size.
BRIEF_SAMPLES = 1 << 22
# A wait with no end would be deaf too: on Windows, or if the signal goes to another thread.
WAIT_SECONDS = 0.1


@dataclass
class Data:
    """Many series: each variable, within each group of the timeline. They count variable first."""

    values: Numbers  # variables × rows, in the original order of the rows
    timeline: Timeline
    # Describes a series for messages. None for a lone series, whose problems are errors.
    name: Callable[[int], str] | None = None
    progress: bool = False
    threads: bool = True

    def describe(self, series: int) -> str:
        return self.name(series) if self.name else "series"

    @property
    def series(self) -> int:
        return len(self.values) * self.timeline.groups


class Span(NamedTuple):
    """The series of a chunk: whole variables, or some groups of one variable."""

    variables: range
    groups: range


class Chunk:
    """The finite samples of a run of series, and the way back to their rows."""

    def __init__(self, data: Data, span: Span, clocked: bool, ruled: bool) -> None:
        timeline, copies = data.timeline, len(span.variables)
        bounds = timeline.offsets[span.groups.start : span.groups.stop + 1]
        self.variables = slice(span.variables.start, span.variables.stop)
        self.rows = slice(bounds[0], bounds[-1])
        self.first = span.variables.start * timeline.groups + span.groups.start

        block = data.values[self.variables]
        if timeline.order is None:
            block = block[:, self.rows]
        else:
            block = block.take(timeline.order[self.rows], axis=1)
        self.shape = block.shape
        values = np.ascontiguousarray(block, np.float64).reshape(-1)
        clock = timeline.clock[self.rows] if clocked else np.empty(0)
        offsets = bounds - bounds[0]
        clock_offsets = offsets[:-1]
        if copies != 1:
            starts = np.arange(copies)[:, None] * self.shape[1] + clock_offsets
            offsets, clock_offsets = np.append(starts, len(values)), np.tile(clock_offsets, copies)
        self.row_offsets: Ints = offsets

        valid = timeline.valid(values.reshape(self.shape), self.rows).reshape(-1)
        self.valid: Flags | None = None
        if not valid.all():
            missing = np.flatnonzero(~valid)
            self.valid, self._valid_before = valid, missing - np.arange(len(missing))
            values, offsets = values[valid], offsets - np.searchsorted(missing, offsets)
            clock = (np.tile(clock, copies) if copies != 1 else clock)[valid[: len(clock) * copies]]
            clock_offsets = offsets[:-1]
        values = values.view()
        values.flags.writeable = False  # one form, so that the kernels compile once
        self.batch = Batch(values, offsets, clock, clock_offsets, ruled)
        self.lengths: Ints = offsets[1:] - offsets[:-1]

    def rows_of(self, samples: Ints) -> Ints:
        """Where samples of the batch lie among the chunk's rows, missing ones included."""
        if self.valid is None:
            return samples
        return samples + np.searchsorted(self._valid_before, samples, "right")

    def samples_of(self, rows: Ints) -> Ints:
        """How many samples of the batch lie before each of the chunk's rows."""
        if self.valid is None:
            return rows
        missing = self._valid_before + np.arange(len(self._valid_before))
        return rows - np.searchsorted(missing, rows)

    def spread(self, per_sample: NDArray[Any], fill: Any) -> NDArray[Any]:
        """A result for each sample of the batch as one for each variable and row."""
        if self.valid is not None:
            per_sample, given = np.full(len(self.valid), fill, per_sample.dtype), per_sample
            per_sample[self.valid] = given
        return per_sample.reshape(self.shape)

    def buffer(self, per_sample: int = 1) -> Floats:
        """Working memory in proportion to the longest series. NumPy's comes in huge pages."""
        return np.empty(per_sample * (self.lengths.max(initial=0) + 8))


def _spans(data: Data) -> list[Span]:
    (variables, rows), timeline = data.values.shape, data.timeline
    every_group = range(timeline.groups)
    if rows <= CHUNK_SAMPLES or not variables:
        step = CHUNK_SAMPLES // max(rows, 1)
        starts = range(0, max(variables, 1), step)
        return [Span(range(v, min(v + step, variables)), every_group) for v in starts]
    firsts = np.flatnonzero(np.diff(timeline.offsets[:-1] // CHUNK_SAMPLES, prepend=-1)).tolist()
    runs = [range(a, b) for a, b in zip(firsts, [*firsts[1:], timeline.groups], strict=True)]
    return [Span(range(v, v + 1), groups) for v in range(variables) for groups in runs]


def for_each_chunk(
    data: Data,
    job: Callable[[Chunk], R],
    clocked: bool = False,
    ruled: bool = False,
    stop: Ints | None = None,
) -> list[R]:
    """The results of `job`, in order. If the wait is cut short, stop[0] is set for it to see.

    Kernels need the clock if `clocked`, and the rules for boundaries need it if `ruled`.
    """
    spans = _spans(data)

    def work(span: Span) -> R:
        # A result past the range of floats is infinite, as it is in the kernels.
        with np.errstate(all="ignore"):
            return job(Chunk(data, span, clocked or ruled, ruled))

    # In any other thread, such as a dask worker's, the caller is already sharing out the cores.
    in_charge = data.threads and threading.current_thread() is threading.main_thread()
    brief = len(spans) == 1 and data.values.size <= BRIEF_SAMPLES and stop is None
    if (brief or not in_charge) and not data.progress:
        return [work(span) for span in spans]

    from tqdm.auto import tqdm

    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS if in_charge else 1)
    try:
        results, futures = [], [pool.submit(work, span) for span in spans]
        with tqdm(total=data.series, unit="series", disable=not data.progress) as bar:
            for span, future in zip(spans, futures, strict=True):
                while not future.done():
                    wait([future], WAIT_SECONDS)
                results.append(future.result())
                bar.update(len(span.variables) * len(span.groups))
        return results
    except BaseException:
        if stop is not None:
            stop[0] = 1
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def per_row(
    data: Data, job: Callable[[Chunk], NDArray[Any]], dtype: type, clocked: bool = False
) -> NDArray[Any]:
    """A result for each variable and original row, from a `job` that gives it for a chunk."""
    parts = for_each_chunk(data, lambda chunk: job(chunk).reshape(-1), clocked)
    arranged = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return data.timeline.restore(arranged.astype(dtype, copy=False).reshape(data.values.shape))
