"""The array-level functions that give a result for each row."""

import itertools
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..batch import ragged
from ..batch.chunks import Chunk, Data, per_row
from ..inference.errors import pieces_of
from ..inputs.options import Options
from ..kernels.jit import Flags, Floats, Ints
from ..models import MODELS
from ..models.base import Columns
from ..models.mean import Mean
from ..prepare import Prepared, prepare, refitted
from ..request import Request
from .bounds import Bounds, Stated

# Means are the same within this share of a segment's spread, since a file may have rounded them.
SAME_MEAN = 2e-4
# The options that bear on what is an outlier, in each form that gives other ones.
OUTLIER_RULES: tuple[dict[str, Any], ...] = ({}, {"min_size": 1}, {"min_size": 2}, {"n_changes": 1})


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


def _as_stated(prepared: Prepared, cuts: Ints, fits: Columns, stated: Stated, joined: bool) -> bool:
    """False if a table has the means of these very samples, but not this fit of them.

    One of another channel has other means, and lends only its boundaries.
    """
    raw = prepared.raw
    scales = raw.scales[ragged.run_of(raw.offsets, cuts[:-1])]
    (fit, mean, std), spikes = stated.numbers[:3] * scales, stated.numbers[3]
    rounding = 1e-12 * (np.abs(mean) + np.nan_to_num(std))
    outliers = ragged.lengths_of(prepared.clean.outliers.places.searchsorted(cuts))
    distance = np.abs(ragged.moments(raw.values, cuts)[0] - mean)
    same = distance <= rounding + SAME_MEAN * np.nan_to_num(std)
    wrong = np.abs(fits[stated.column] - fit) > 1e-3 * std + 1e3 * rounding
    if not stated.strict:
        same &= (distance <= rounding) & (outliers == spikes)
    model = prepared.request.model
    if (
        model.linear
        and stated.column == "level"
        and raw.weights is None
        and not prepared.background
    ):
        # With nothing taken out, the two are one number. Even whole turns of a cycle part them.
        wrong |= (spikes == 0) & (np.abs(fit - mean) > 0)
    wrong &= same.all() or not joined  # lines that meet affect each other
    return not (same & (wrong | (outliers != spikes))).any()


class _OtherFit(Exception):
    """A table that has lost its `attrs` was not made with these options."""


def options_as_stated(data: Data, options: Options, bounds: Bounds) -> Options:
    """Those that give a table's own numbers again. It may have kept the outliers in its fit."""
    if bounds.stated is None:
        return options
    noises = [options, replace(options, noise="iid")]
    lenient = replace(bounds, stated=bounds.stated._replace(strict=False))
    trials = [
        (replace(own, **rule), bounds) for rule, own in itertools.product(OUTLIER_RULES, noises)
    ]
    for own, held in [*trials, *((own, lenient) for own in noises)]:
        with suppress(_OtherFit):
            _fitted(data, own, held)
            return own
    model = MODELS[options.model]
    if model.fits_level_only:
        return options  # its column may have been defined otherwise when the table was made
    if options.period or (data.exog and not model.regresses):
        return options  # a background that was given anew need not be the table's
    raise ValueError(
        f"table was made from these data, but its {bounds.stated.column!r} is weighted, or net of "
        "a cycle or of covariates, and it has lost the attrs that say which. Pass the same "
        "period=, exog= and weights= as to segment()."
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


def check_numbering(of: str, has_states: bool) -> None:
    if of not in ("segment", "state"):
        raise ValueError(f"of={of!r} is unknown. Choose from 'segment', 'state'.")
    if of == "state" and not has_states:
        raise ValueError("table has no 'state'. Make it with segment(states='auto').")


def labels(data: Data, bounds: Bounds, of: str = "segment") -> Ints:
    """The segment or state of each row; -1 if it has no time, or its series no segments."""
    check_numbering(of, bounds.state is not None)
    numbers = bounds.segment if of == "segment" or bounds.state is None else bounds.state
    arranged = np.repeat(numbers, np.diff(bounds.cuts)).reshape(data.values.shape)
    if data.timeline.untimed is not None:
        arranged[:, data.timeline.untimed] = -1
    return data.timeline.restore(arranged)


def fitted(data: Data, options: Options, bounds: Bounds, cycles_only: bool = False) -> Floats:
    """The least-squares fit at each row, missing values included."""
    options = options_as_stated(data, options, bounds)
    return _fitted(data, options, replace(bounds, stated=None), cycles_only)


def _fitted(data: Data, options: Options, bounds: Bounds, cycles_only: bool = False) -> Floats:
    if MODELS[options.model].fits_level_only and bounds.stated is None:
        options = replace(options, model=Mean.name, bands=None)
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
            pieces = pieces_of(prepared, cuts, knots[filled])
            if bounds.curved is not None:
                pieces = replace(pieces, curved=bounds.curved[own][filled])
            fits = model.fit(pieces)
            if stated := bounds.stated:
                stated = stated._replace(numbers=stated.numbers[:, own][:, filled])
                if not _as_stated(prepared, cuts, fits, stated, bool(np.isfinite(knots).any())):
                    raise _OtherFit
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
