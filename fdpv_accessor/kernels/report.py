"""Segmenting a batch: the search on each series, and the numbers of its table."""

import math

import numpy as np

from . import settle
from .jit import Floats, Ints, allocating, entry, implements, per_model
from .models import Slope, Variance
from .models.interface import Model, estimate, join, summarise, traits
from .moments import fitted_at, load, moment_table, store
from .prepare import Batch, prepare
from .profile import variance_over
from .search import Found, Settings, search
from .spikes import Guard, Units, rescale

# The numbers reported for each segment, in the units of the data and the ticks of the clock.
FIELDS = (
    "first", "mean", "std", "n_outliers", "slope", "slope_se", "intercept", "jump", "noise_std",
    *settle.NOTES,
)  # fmt: skip
FIRST, MEAN, STD, N_OUTLIERS, SLOPE, SLOPE_SE, INTERCEPT, JUMP, NOISE_STD, NOTES = range(10)
# The numbers reported for each series.
SUMMARY = ("segments", "noise_level", "correlation_time", "drift")


@per_model(allocates=True)
def _describe(model: Model, found: Found, raw: Floats, units: Units, rows: Floats) -> None:
    """Fill in the model's own fields. `raw` has the fits to the samples as they came."""


@implements(_describe, Variance)
def _describe_spread(
    model: Variance, found: Found, raw: Floats, units: Units, rows: Floats
) -> None:
    unit = 1 / units.scale
    for k in range(len(rows)):
        fit = load(found.parts.fits, k)
        rows[k, NOISE_STD] = math.sqrt(estimate(model, fit)) * unit if fit.n > 1 else np.nan


@implements(_describe, Slope)
def _describe_lines(model: Slope, found: Found, raw: Floats, units: Units, rows: Floats) -> None:
    cuts, judge, breaks = found.parts.cuts, found.judge, np.empty(len(rows), np.int64)
    for k in range(len(rows)):
        breaks[k] = math.isnan(rows[k, NOTES + settle.STATISTIC])
    lines, unit = join(model, cuts, raw, breaks), 1 / units.scale
    rss, df = 0.0, float(len(model.y))
    for k in range(len(rows)):
        own, line = load(raw, k), load(lines, k)
        rss += own.rss + own.n * (fitted_at(line, own.time) - own.mean) ** 2
        rss += own.spread * (line.slope - own.slope) ** 2
        df -= 1 + breaks[k]
    for k in range(len(rows)):
        line, time = load(lines, k), model.t[cuts[k]]
        if not judge.classical:
            variance = variance_over(judge.profile, cuts[k], cuts[k + 1]) * judge.noise.long_run
        elif model.continuous:
            variance = rss / df if df > 0 else np.nan
        else:
            variance = line.rss / (line.n - 2) if line.n > 2 else np.nan
        rows[k, INTERCEPT] = units.origin + fitted_at(line, time) * unit
        if line.spread > 0:
            rows[k, SLOPE], rows[k, SLOPE_SE] = (
                line.slope * unit,
                math.sqrt(variance / line.spread) * unit,
            )
        if k > 0:
            jump = fitted_at(line, time) - fitted_at(load(lines, k - 1), time)
            rows[k, JUMP] = 0.0 if model.continuous and not breaks[k] else jump * unit


@allocating
def _fill_rows(model: Model, x: Floats, guard: Guard, found: Found, rows: Floats) -> None:
    cuts, raw, unit, seen = found.parts.cuts, moment_table(len(rows)), 1 / guard.units.scale, 0
    for k in range(len(rows)):
        lo, hi, earlier, fit = cuts[k], cuts[k + 1], seen, load(found.parts.fits, k)
        while seen < len(guard.outliers) and guard.outliers[seen] < hi:
            seen += 1
        if seen > earlier or not traits(model).additive:
            rescale(x[lo:hi], guard.units, model.y[lo:hi])
            fit = summarise(model, lo, hi)
        store(raw, k, fit)
        for field in range(len(FIELDS)):
            rows[k, field] = np.nan if field < NOTES else found.notes[k, field - NOTES]
        rows[k, FIRST], rows[k, N_OUTLIERS] = lo, seen - earlier
        rows[k, MEAN] = guard.units.origin + fit.mean * unit
        if fit.n > 1:
            rows[k, STD] = (
                math.sqrt((fit.rss + fit.spread * fit.slope * fit.slope) / (fit.n - 1)) * unit
            )
        rows[k, NOTES + settle.CHANGE] *= unit
        rows[k, NOTES + settle.CHANGE_SE] *= unit
    _describe(model, found, raw, guard.units, rows)


@allocating
def _with_room(rows: Floats, used: int, needed: int) -> Floats:
    if needed <= len(rows):
        return rows
    larger = np.empty((max(needed, 2 * len(rows)), rows.shape[1]))
    for k in range(used):
        for field in range(rows.shape[1]):
            larger[k, field] = rows[k, field]
    return larger


@entry
def segment_each(
    blank: Model,
    batch: Batch,
    windows: Ints,
    given: Ints,
    given_offsets: Ints,
    settings: Settings,
    n_changes: int | None,
    space: Floats,
    summary: Floats,
    block_noise: Floats,
) -> Floats:
    """A row of FIELDS for each segment of each series, and in `summary` a row for each series.

    `block_noise`, unless empty, gets the long-run standard deviation in each block of the last.
    """
    rows, used = np.empty((2 * len(summary), len(FIELDS))), 0
    for i in range(len(summary)):
        summary[i, 0] = 0
        if batch.offsets[i] == batch.offsets[i + 1]:
            continue
        model, guard, x, clock = prepare(blank, batch, i, settings.robust, windows[i], space)
        cuts = given[given_offsets[i] : given_offsets[i + 1]]
        found = search(model, guard, clock, windows[i], cuts, settings, n_changes, space)
        count, profile, noise = len(found.notes), found.judge.profile, found.judge.noise
        rows = _with_room(rows, used, used + count)
        _fill_rows(model, x, guard, found, rows[used : used + count])
        used += count

        unit = 1 / guard.units.scale if traits(model).additive else 1.0
        summary[i, 0], summary[i, 2], summary[i, 3] = (
            count,
            noise.long_run / noise.variance,
            found.drift,
        )
        summary[i, 1] = math.sqrt(noise.variance * variance_over(profile, 0, len(x))) * unit
        for block in range(len(block_noise)):
            block_noise[block] = math.sqrt(noise.long_run * profile.variances[block]) * unit
    return rows[:used]
