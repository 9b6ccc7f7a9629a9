"""The array-level functions that give a result for each row."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..batch.chunks import Chunk, Data, per_row
from ..inference.errors import pieces_of
from ..inputs.options import Options
from ..kernels.jit import Flags, Floats, Ints
from ..models import MODELS
from ..models.base import Columns
from ..prepare import Prepared, prepare, refitted
from ..request import Request
from .bounds import Bounds, Stated


def _fitted_to(
    chunk: Chunk, data: Data, request: Request, bounds: Bounds
) -> tuple[Prepared, Ints, slice]:
    """The chunk with its background fitted, the rows that start segments, and which those are."""
    origin = chunk.variables.start * data.values.shape[1] + chunk.rows.start
    lo, hi = np.searchsorted(bounds.cuts[:-1], [origin, origin + chunk.row_offsets[-1]])
    rows, prepared = bounds.cuts[lo : hi + 1] - origin, prepare(chunk, request)
    for _ in range(2 * bool(prepared.background)):  # the first fit may reveal other outliers
        prepared = refitted(prepared, chunk.samples_of(rows))
    return prepared, rows, slice(lo, hi)


def _refuse_lost_background(
    prepared: Prepared, cuts: Ints, fits: Columns, stated: Stated, joined: bool
) -> None:
    """Refuse a table that has the means of these very samples, but not their plain fit.

    One of another channel has other means, and lends only its boundaries.
    """
    request, model, raw = prepared.request, prepared.request.model, prepared.raw
    if request.phases or (len(raw.exog) and not model.regresses) or model.name != stated.model:
        return
    scales = raw.scales[ragged.run_of(raw.offsets, cuts[:-1])]
    (fit, mean, std), spikes = stated.numbers[:3] * scales, stated.numbers[3]
    rounding = 1e-12 * (np.abs(mean) + np.nan_to_num(std))
    outliers = ragged.lengths_of(prepared.clean.outliers.places.searchsorted(cuts))
    same = (np.abs(ragged.moments(raw.values, cuts)[0] - mean) <= rounding) & (outliers == spikes)
    wrong = np.abs(fits[stated.column] - fit) > 1e-3 * std + 1e3 * rounding
    if stated.column == "level":
        # With nothing taken out, the two are one number. Even whole turns of a cycle part them.
        wrong |= (spikes == 0) & (np.abs(fit - mean) > 0)
    else:  # lines do not show whether they left outliers out, and joined ones affect each other
        same &= spikes == 0
        wrong &= same.all() or not joined
    if (same & wrong).any():
        raise ValueError(
            f"table was made from these data, but its {stated.column!r} is net of a cycle or of "
            "covariates, and it has lost the attrs that say which. Pass the same period= and "
            "exog= as to segment()."
        )


def outliers(data: Data, options: Options | None = None, bounds: Bounds | None = None) -> Flags:
    """With `bounds`, those about the cycles and covariates that are fitted together with them."""
    request = Request(data, options or Options())

    def job(chunk: Chunk) -> Flags:
        flags = np.zeros(len(chunk.values), bool)
        if len(flags):
            own = (
                prepare(chunk, request)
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
    if MODELS[options.model].fits_level_only:
        options = replace(options, model="mean", bands=None)
    request, timeline = Request(data, options), data.timeline
    model = request.model

    def job(chunk: Chunk) -> Floats:
        if not len(chunk.values):
            return np.full(chunk.shape, np.nan)
        prepared, rows, own = _fitted_to(chunk, data, request, bounds)
        background, knots = prepared.background, bounds.knots[own]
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
            cuts = np.append(cuts[:-1][filled], cuts[-1])
            fits = model.fit(pieces_of(prepared, cuts, knots[filled]))
            if stated := bounds.stated:
                stated = stated._replace(numbers=stated.numbers[:, own][:, filled])
                _refuse_lost_background(
                    prepared, cuts, fits, stated, bool(np.isfinite(knots).any())
                )
            segment = np.where(filled, filled.cumsum() - 1, -1).repeat(ragged.lengths_of(rows))
            fit = model.predict(fits, segment, clock, chunk.exog_at_rows())
            fit[segment < 0] = np.nan
        if background:
            fit = fit + background.at_rows(covariates=not (model.regresses or cycles_only))
        scales = np.ones(len(chunk.lengths))
        scales[chunk.lengths > 0] = prepared.raw.scales
        fit /= ragged.spread(scales, ragged.lengths_of(chunk.row_offsets))
        fit = fit.reshape(chunk.shape)
        if chunk.row_exog is not None and not cycles_only:
            np.copyto(fit, np.nan, where=np.isinf(chunk.row_exog).any(axis=0))
        if timeline.untimed is not None:
            fit[:, timeline.untimed[chunk.rows]] = np.nan
        return fit

    return per_row(data, job, float)
