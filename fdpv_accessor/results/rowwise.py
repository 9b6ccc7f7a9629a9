"""The array-level functions that give a result for each row."""

from dataclasses import replace

import numpy as np

from .. import ragged
from ..chunks import Chunk, Data, per_row
from ..inputs.options import Options
from ..inputs.request import Request
from ..kernels.jit import Flags, Floats, Ints
from ..segmentation import Segmentation
from .bounds import Bounds
from .report import pieces_of


def _fitted_to(
    chunk: Chunk, data: Data, request: Request, bounds: Bounds
) -> tuple[Segmentation, Ints, Floats]:
    """The chunk with its background fitted, the rows that start segments, and their knots."""
    origin = chunk.variables.start * data.values.shape[1] + chunk.rows.start
    lo, hi = np.searchsorted(bounds.cuts[:-1], [origin, origin + chunk.row_offsets[-1]])
    rows, segmentation = bounds.cuts[lo : hi + 1] - origin, Segmentation(chunk, request)
    for _ in range(2 * bool(segmentation.background)):  # the first fit may reveal other outliers
        segmentation.refit(chunk.samples_of(rows))
    return segmentation, rows, bounds.knots[lo:hi]


def outliers(data: Data, options: Options | None = None, bounds: Bounds | None = None) -> Flags:
    """With `bounds`, those about the cycles and covariates that are fitted together with them."""
    request = Request(data, options or Options())

    def job(chunk: Chunk) -> Flags:
        flags = np.zeros(len(chunk.values), bool)
        if len(flags):
            own = (
                Segmentation(chunk, request)
                if bounds is None
                else _fitted_to(chunk, data, request, bounds)[0]
            )
            flags[own.clean.outliers.places] = True
        return chunk.spread(flags, False)

    return per_row(data, job, bool)


def labels(data: Data, bounds: Bounds) -> Ints:
    """The segment of each row; -1 for a row with no time, or in a series with no segments."""
    arranged = np.repeat(bounds.segment, np.diff(bounds.cuts)).reshape(data.values.shape)
    if data.timeline.untimed is not None:
        arranged[:, data.timeline.untimed] = -1
    return data.timeline.restore(arranged)


def fitted(data: Data, options: Options, bounds: Bounds, cycles_only: bool = False) -> Floats:
    """The least-squares fit at each row, missing values included."""
    if options.model in ("variance", "meanvar", "spectrum"):  # their fit is a level too
        options = replace(options, model="mean", bands=None)
    request, timeline = Request(data, options), data.timeline
    model = request.model

    def job(chunk: Chunk) -> Floats:
        if not len(chunk.values):
            return np.full(chunk.shape, np.nan)
        segmentation, rows, knots = _fitted_to(chunk, data, request, bounds)
        background = segmentation.background
        fit: Floats = np.zeros(1)
        if not cycles_only:
            cuts = chunk.samples_of(rows)
            filled = ragged.lengths_of(cuts) > 0
            clock = (
                np.broadcast_to(timeline.clock[chunk.rows], chunk.shape).reshape(-1)
                if model.needs_time
                else fit
            )
            if model.needs_time:
                knots = np.where(np.roll(filled, 1), knots + clock[rows[:-1]], np.nan)
            pieces = pieces_of(segmentation, np.append(cuts[:-1][filled], cuts[-1]), knots[filled])
            segment = np.where(filled, filled.cumsum() - 1, -1).repeat(ragged.lengths_of(rows))
            fit = model.predict(model.fit(pieces), segment, clock, chunk.exog_at_rows())
            fit[segment < 0] = np.nan
        if background:
            fit = fit + background.at_rows(covariates=not (model.regresses or cycles_only))
        scales = np.ones(len(chunk.lengths))
        scales[chunk.lengths > 0] = segmentation.raw.scales
        fit /= ragged.spread(scales, ragged.lengths_of(chunk.row_offsets))
        fit = fit.reshape(chunk.shape)
        if timeline.untimed is not None:
            fit[:, timeline.untimed[chunk.rows]] = np.nan
        return fit

    return per_row(data, job, float)
