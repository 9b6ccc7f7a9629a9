"""The array-level functions that give a result for each row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bounds import Bounds
from .chunks import Chunk, Data, per_row
from .kernels.jit import Floats, Ints
from .kernels.lines import fit_lines
from .kernels.prepare import flag_outliers
from .kernels.published import derive_each
from .options import Options
from .request import Request
from .timeline import Flags

# Values past its root are scaled down by this, exactly, so that their squares do not overflow.
HUGE = 2.0**600


def outliers(data: Data) -> Flags:
    def job(chunk: Chunk) -> Flags:
        flags = np.zeros(len(chunk.batch.values), bool)
        flag_outliers(chunk.batch, chunk.buffer(), flags)
        return chunk.spread(flags, False)

    return per_row(data, job, bool)


def derive_chunk(chunk: Chunk, request: Request, robust: bool, both: Floats) -> Floats:
    """The filtered derivative at each sample of a chunk's batch."""
    out, (blank, space) = np.empty(len(chunk.batch.values)), request.workspace(chunk)
    derive_each(blank, chunk.batch, request.windows(chunk), robust, space, out, both)
    if request.slope_ticks != 1:
        out *= request.slope_ticks
    return out


def derivative(data: Data, options: Options) -> Floats:
    request = Request(data, options)

    def job(chunk: Chunk) -> Floats:
        return chunk.spread(derive_chunk(chunk, request, False, np.empty(0)), np.nan)

    return per_row(data, job, float, request.clocked)


def labels(data: Data, bounds: Bounds) -> Ints:
    """The segment of each row; -1 for a row with no time, or in a series with no segments."""
    arranged = np.repeat(bounds.segment, np.diff(bounds.cuts)).reshape(data.values.shape)
    if data.timeline.untimed is not None:
        arranged[:, data.timeline.untimed] = -1
    return data.timeline.restore(arranged)


def fitted(data: Data, bounds: Bounds) -> Floats:
    """The least-squares fit at each row, missing values included."""
    timeline = data.timeline
    if bounds.lines:
        timeline.require_distances("A table of slopes")

    def job(chunk: Chunk) -> Floats:
        origin = chunk.variables.start * data.values.shape[1] + chunk.rows.start
        lo, hi = np.searchsorted(bounds.cuts[:-1], [origin, origin + chunk.row_offsets[-1]])
        rows = bounds.cuts[lo : hi + 1] - origin
        cuts, sizes = chunk.samples_of(rows), np.diff(rows)
        values = chunk.batch.values
        huge = max(values.max(initial=0), -values.min(initial=0)) > HUGE**0.5
        values = values / HUGE if huge else values
        if bounds.lines:
            knot, value, slope = np.repeat(
                _lines(values, chunk.batch.clock, cuts, bounds.joined[lo:hi]), sizes, axis=1
            )
            elapsed = timeline.clock[chunk.rows] - knot.reshape(chunk.shape)
            fit: Floats = value.reshape(chunk.shape) + slope.reshape(chunk.shape) * elapsed
        else:
            fit = np.repeat(_means(values, cuts), sizes).reshape(chunk.shape)
        if timeline.untimed is not None:
            fit[:, timeline.untimed[chunk.rows]] = np.nan
        return fit * HUGE if huge else fit

    return per_row(data, job, float, bounds.lines)


def _means(values: Floats, cuts: Ints) -> Floats:
    counts = np.diff(cuts)
    means, filled = np.full(len(counts), np.nan), counts > 0
    if filled.any():
        means[filled] = np.add.reduceat(values, cuts[:-1][filled]) / counts[filled]
    return means


def _lines(values: Floats, clock: Floats, cuts: Ints, joined: Flags) -> NDArray[Any]:
    """Each segment's first time, its value there and its slope, as three rows."""
    filled = np.diff(cuts) > 0
    lines = np.full((len(filled), 3), np.nan)
    if filled.any():
        breaks = (~(joined & np.roll(filled, 1)))[filled].astype(np.int64)
        clock, found = np.resize(clock, len(values)), np.empty((len(breaks), 3))
        fit_lines(values, clock, np.append(cuts[:-1][filled], cuts[-1]), breaks, found)
        lines[filled] = found
    return lines.T
