"""Feeding many series to the kernels: in chunks, without their missing samples, on all cores."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from tqdm.auto import tqdm

from ..inputs.covariates import Exog
from ..inputs.timeline import Timeline
from ..inputs.values import Numbers
from ..kernels.blocks import magnitudes
from ..kernels.jit import Flags, Floats, Ints, frozen
from . import ragged
from .pool import JOB_SAMPLES, helped_by, pool_of, share, thread_count

# Samples in a chunk: few enough to stay in the cache, and to keep Ctrl-C and the bar prompt.
CHUNK_SAMPLES = 1 << 19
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
    exog: Exog | None = None
    joint: int = 0  # if not 0, each run of this many variables shares its boundaries
    known_groups: Ints | None = None  # the group of each label in `at`; None if all share them
    min_changes: Floats | None = None  # of each variable, if they differ
    weights: Floats | None = None  # (variables, or 1) × rows; NaN skips a sample

    def describe(self, series: int) -> str:
        return self.name(series) if self.name else "series"

    @property
    def series(self) -> int:
        return len(self.values) * self.timeline.groups


class UnlikeSets(Exception):
    """Joint sets that may differ in gaps, weights or idle channels cannot share a chunk."""


class Span(NamedTuple):
    """The series of a chunk: whole variables, or some groups of one variable."""

    variables: range
    groups: range


class Chunk:
    """The finite samples of a run of series, laid end to end, and the way back to their rows."""

    def __init__(self, data: Data, span: Span) -> None:
        timeline = self.timeline = data.timeline
        bounds = timeline.offsets[span.groups.start : span.groups.stop + 1]
        self.variables = slice(span.variables.start, span.variables.stop)
        self.rows = slice(bounds[0], bounds[-1])
        # The number of each series in the data, and of its group.
        groups = np.arange(span.groups.start, span.groups.stop)
        variables = np.arange(span.variables.start, span.variables.stop)[:, None]
        self.series: Ints = (variables * timeline.groups + groups).reshape(-1)
        self.groups = self.series % max(timeline.groups, 1)

        block = self._arranged(data.values[self.variables])
        self.shape = block.shape
        values, offsets = frozen(block).reshape(-1), bounds - bounds[0]
        if len(block) != 1:
            offsets = np.append(
                np.arange(len(block))[:, None] * block.shape[1] + offsets[:-1], len(values)
            )
        self.row_offsets: Ints = offsets
        self.row_exog: Floats | None = None
        if data.exog is not None:
            exog = data.exog.values
            self.row_exog = self._arranged(exog if exog.shape[1] == 1 else exog[:, self.variables])

        self.row_weights: Floats | None = None
        if (weights := data.weights) is not None:
            self.row_weights = self._arranged(weights[self.variables if len(weights) > 1 else ...])

        self.valid: Flags | None = None
        self.magnitudes = _magnitudes(values, offsets)
        needed = [] if self.row_exog is None else list(self.row_exog)
        needed += [] if self.row_weights is None else [self.row_weights]
        complete = all(np.isfinite(own).all() for own in needed)
        if not (np.isfinite(self.magnitudes).all() and complete and timeline.untimed is None):
            valid = timeline.valid(values.reshape(self.shape), self.rows)
            for own in needed:
                valid &= np.isfinite(own)
            missing = np.flatnonzero(~valid)
            self.valid, self._valid_before = valid.reshape(-1), missing - np.arange(len(missing))
            values, offsets = (
                frozen(values[self.valid]),
                offsets - np.searchsorted(missing, offsets),
            )
            self.magnitudes = _magnitudes(values, offsets)
        self.values, self.offsets, self.lengths = values, offsets, ragged.lengths_of(offsets)

    def _arranged(self, values: Numbers) -> Numbers:
        order = self.timeline.order
        return values[..., self.rows] if order is None else values.take(order[self.rows], axis=-1)

    def per_sample(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """From a value for each of the chunk's rows to one for each sample."""
        if per_row.size != self.row_offsets[-1]:
            per_row = np.broadcast_to(per_row, self.shape)
        return per_row.reshape(-1) if self.valid is None else per_row.reshape(-1)[self.valid]

    @cached_property
    def clock(self) -> Floats:
        return frozen(self.per_sample(self.timeline.clock[self.rows]))

    def exog_at_rows(self) -> Floats:
        if self.row_exog is None:
            return np.empty((0, 0))
        count = len(self.row_exog)
        return np.broadcast_to(self.row_exog, (count, *self.shape)).reshape(count, -1)

    @cached_property
    def exog(self) -> Floats:
        """Covariates × samples."""
        exog = self.exog_at_rows()
        return frozen(
            exog.compress(self.valid, axis=1) if len(exog) and self.valid is not None else exog
        )

    @property
    def skips(self) -> Ints:
        """The samples that follow missing ones."""
        return np.empty(0, np.int64) if self.valid is None else self._valid_before

    def rows_of(self, samples: Ints) -> Ints:
        """Where samples lie among the chunk's rows, missing ones included."""
        if self.valid is None:
            return samples
        return samples + np.searchsorted(self._valid_before, samples, "right")

    def samples_of(self, rows: Ints) -> Ints:
        """How many samples lie before each of the chunk's rows."""
        if self.valid is None:
            return rows
        missing = self._valid_before + np.arange(len(self._valid_before))
        return rows - np.searchsorted(missing, rows)

    def spread(self, per_sample: NDArray[Any], fill: Any) -> NDArray[Any]:
        """A result for each sample as one for each variable and row."""
        if self.valid is not None:
            per_sample, given = np.full(len(self.valid), fill, per_sample.dtype), per_sample
            per_sample[self.valid] = given
        return per_sample.reshape(self.shape)


def _magnitudes(values: Floats, offsets: Ints) -> Floats:
    def job(first: int, stop: int) -> Ints:
        largest = np.empty(len(offsets) - 1, np.int64)
        magnitudes(values.view(np.int64), offsets, largest, first, stop)
        return largest

    return reduce(np.maximum, share(job, len(values), len(values))).view(np.float64)


def _spans(data: Data, singly: bool) -> list[Span]:
    (variables, rows), timeline = data.values.shape, data.timeline
    every_group = range(timeline.groups)
    if (singly or data.joint) and data.values.size:
        width = data.joint or 1
        if not singly and timeline.groups == 1:
            width *= max(CHUNK_SAMPLES // (width * rows), 1)
        return [
            Span(range(v, min(v + width, variables)), range(g, g + 1))
            for v in range(0, variables, width)
            for g in every_group
        ]
    if rows <= CHUNK_SAMPLES or not variables:
        step = CHUNK_SAMPLES // max(rows, 1)
        starts = range(0, max(variables, 1), step)
        return [Span(range(v, min(v + step, variables)), every_group) for v in starts]
    firsts = np.flatnonzero(np.diff(timeline.offsets[:-1] // CHUNK_SAMPLES, prepend=-1)).tolist()
    runs = [range(a, b) for a, b in zip(firsts, [*firsts[1:], timeline.groups], strict=True)]
    return [Span(range(v, v + 1), groups) for v in range(variables) for groups in runs]


def for_each_chunk[R](
    data: Data, job: Callable[[Chunk], R], singly: bool = False, stop: Ints | None = None
) -> list[R]:
    """The results of `job`, in order. If the wait is cut short, stop[0] is set for it to see.

    A chunk holds one series, or one set of joint channels, if `singly`. It never parts a set.
    """
    spans = _spans(data, singly)

    # In any other thread, such as a dask worker's, the caller is already sharing out the cores.
    in_charge = data.threads and threading.current_thread() is threading.main_thread()
    worthwhile = len(spans) > 1 or data.values.size >= 2 * JOB_SAMPLES
    threads = thread_count() if in_charge and worthwhile else 1
    helpers = max(threads // len(spans) - 1, 0)

    with pool_of(threads) as pool:

        def work(span: Span) -> list[R]:
            # A result past the range of floats is infinite, as it is in the kernels.
            with np.errstate(all="ignore"), helped_by(pool, helpers):
                with suppress(UnlikeSets):
                    return [job(Chunk(data, span))]
                sets = (range(v, v + data.joint) for v in span.variables[:: data.joint])
                return [job(Chunk(data, Span(own, span.groups))) for own in sets]

        if ((len(spans) == 1 and stop is None) or not in_charge) and not data.progress:
            return [result for span in spans for result in work(span)]
        try:
            futures = [pool.submit(work, span) for span in spans]
            with _bar(data) as advance:
                for span, future in zip(spans, futures, strict=True):
                    while not future.done():
                        wait([future], WAIT_SECONDS)
                    future.result()
                    advance(len(span.variables) * len(span.groups))
            return [result for future in futures for result in future.result()]
        except BaseException:
            if stop is not None:
                stop[0] = 1
            raise


@contextmanager
def _bar(data: Data) -> Iterator[Callable[[int], Any]]:
    """A function that counts finished series."""
    if not data.progress:
        yield lambda _: None
        return

    class Bar(tqdm):  # type: ignore[misc]
        """tqdm's own lock would fix the start method of the user's `multiprocessing`."""

    Bar.set_lock(threading.RLock())
    with Bar(total=data.series, unit="series") as bar:
        yield bar.update


def per_row(data: Data, job: Callable[[Chunk], NDArray[Any]], dtype: type) -> NDArray[Any]:
    """A result for each variable and original row, from a `job` that gives it for a chunk."""
    parts = for_each_chunk(data, lambda chunk: job(chunk).reshape(-1))
    arranged = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return data.timeline.restore(arranged.astype(dtype, copy=False).reshape(data.values.shape))
