"""The array-level search that serves every container."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import significance
from .chunks import Chunk, Data, for_each_chunk
from .exact import exact_search
from .kernels.jit import Floats, Ints
from .kernels.report import FIELDS, SUMMARY, segment_each
from .options import Options
from .request import Request

Columns = dict[str, NDArray[Any]]
Cuts = tuple[Ints, Ints]  # the cuts of a chunk's series, laid end to end, and their offsets

# A warning names this many series, and counts the rest.
NAMED_SERIES = 10
PER_TIME = ("slope", "slope_se", "change", "change_se")


@dataclass
class Segments:
    """The segments of all series, in order."""

    # The table's numbers, and `series`, `segment`, and the positions `first`, `last`, `lo`, `hi`.
    columns: Columns
    # For each series: the kernels' SUMMARY, `samples`, `windows`, and `penalty` from plsc.
    per_series: Columns


def find_segments(data: Data, options: Options, warn_empty: bool = True) -> Segments:
    """Segment every series in `data`."""
    request, stop = Request(data, options), np.zeros(1, np.int64)
    penalties: Floats | None = None
    exact: Callable[[Chunk], Cuts] | None = None
    if options.exact:
        penalties, exact = exact_search(data, request, stop)

    def job(chunk: Chunk) -> Segments:
        return search_chunk(chunk, request, exact(chunk) if exact else None)

    parts = for_each_chunk(data, job, request.clocked, request.ruled, stop if exact else None)
    segments = parts[0]
    if len(parts) > 1:
        segments = Segments(
            _joined([p.columns for p in parts]), _joined([p.per_series for p in parts])
        )
    if penalties is not None:
        segments.per_series["penalty"] = penalties
    _check_shortfall(data, options, segments, warn_empty)
    return segments


def search_chunk(
    chunk: Chunk, request: Request, given: Cuts | None = None, block_noise: Floats | None = None
) -> Segments:
    """Segment the series of a chunk, or describe them as cut at `given`."""
    count, n_changes = len(chunk.lengths), request.options.n_changes
    windows, summary = request.windows(chunk), np.zeros((count, len(SUMMARY)))
    if given is not None:
        n_changes = None
    elif n_changes is not None:
        _refuse_too_many(chunk, request, n_changes)
    cuts, offsets = given or (np.empty(0, np.int64), np.zeros(count + 1, np.int64))
    blank, space = request.workspace(chunk)
    block_noise = np.empty(0) if block_noise is None else block_noise
    rows = segment_each(
        blank, chunk.batch, windows, cuts, offsets, request.settings, n_changes, space, summary,
        block_noise,
    )  # fmt: skip
    per_series: Columns = dict(zip(SUMMARY, summary.T, strict=True))
    counts = per_series["segments"] = summary[:, 0].astype(np.int64)
    per_series |= {"samples": chunk.lengths, "windows": windows}

    found: Columns = dict(zip(FIELDS, rows.T, strict=True))
    columns = {name: found[name] for name in ("mean", "std", *request.options.model.columns)}
    columns |= {name: found[name] for name in ("change", "change_se")}
    for parameter in request.options.model.columns[:1]:  # a lone sample has no slope or spread
        unknown = np.isnan(found[parameter][1:] + found[parameter][:-1])
        columns["change"][1:][unknown] = columns["change_se"][1:][unknown] = np.nan
    if request.slope_ticks != 1:
        columns |= {name: columns[name] * request.slope_ticks for name in PER_TIME}
    columns["n_outliers"] = found["n_outliers"].astype(np.int64)
    series = np.arange(count).repeat(counts)
    columns |= _positions(chunk, series, counts, found)
    columns |= _significance(found, columns["n"], chunk.lengths[series], request.options)
    return Segments(columns, per_series)


def _positions(chunk: Chunk, series: Ints, counts: Ints, found: Columns) -> Columns:
    """From the kernels' counts of valid samples to positions among all rows of each series."""
    offsets, row_offsets = chunk.batch.offsets[series], chunk.row_offsets[series]
    first = found["first"].astype(np.int64) + offsets
    stop = np.concatenate((first, chunk.batch.offsets[-1:]))[1:]
    samples = np.array([first, stop - 1, found["lo"] + offsets, found["hi"] + offsets], np.int64)
    rows = chunk.rows_of(samples) - row_offsets
    segment = np.arange(len(series)) - (counts.cumsum() - counts)[series]
    start_pos = rows[0] * (segment > 0)
    stop_pos = chunk.row_offsets[series + 1] - row_offsets
    np.copyto(stop_pos[:-1], start_pos[1:], where=segment[1:] > 0)
    return dict(zip(("first", "last", "lo", "hi"), rows, strict=True)) | {
        "series": series + chunk.first,
        "segment": segment,
        "n": stop - first,
        "start_pos": start_pos,
        "stop_pos": stop_pos,
    }


def _significance(found: Columns, n: Ints, total: Ints, options: Options) -> Columns:
    p = significance.p_values(
        found["statistic"], found["df_num"], found["df_denom"], found["sides"]
    )
    searched = np.concatenate((~np.isnan(p), [False]))
    before, after = n[:-1], n[1:]
    # If the far end of the shorter side was searched for too, that side could have been anywhere.
    shorter_is_free = np.where(before < after, searched[:-2], searched[2:])
    tries = total[1:] / np.where(shorter_is_free, np.minimum(before, after), before + after)
    if options.continuous:
        tries *= significance.SEARCH_RATE_OF_HINGE
    elif options.model.needs_time:
        tries *= significance.SEARCH_RATE_OF_LINES
    p_adjusted = p.copy()
    p_adjusted[1:] = significance.adjusted(p[1:], (before + after).astype(float), tries)
    return {"p_value": p, "p_adjusted": p_adjusted}


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _refuse_too_many(chunk: Chunk, request: Request, n_changes: int) -> None:
    n = int(chunk.lengths[0]) if request.lone else 0
    if n and n_changes > (most := max(n // request.least_count - 1, 0)):
        raise _too_many(n_changes, most, n)


def _too_many(n_changes: int, most: int, n: int) -> ValueError:
    return ValueError(
        f"n_changes={n_changes} cannot fit: these {n} samples have room for at most {most}. "
        "Ask for fewer changes, or for a smaller min_size."
    )


def _check_shortfall(data: Data, options: Options, segments: Segments, warn_empty: bool) -> None:
    """Series that were too short for the request: an error for a lone one, else one warning."""
    if data.name is None and options.n_changes is None:
        return
    samples, columns = segments.per_series["samples"], segments.columns
    short = (2 * segments.per_series["windows"] > samples[:, None]).any(axis=1)
    if options.n_changes is not None:
        changes = np.bincount(
            columns["series"][~np.isnan(columns["p_value"])], minlength=len(samples)
        )
        short |= changes < options.n_changes
        if data.name is None and short[0] and samples[0]:
            raise _too_many(options.n_changes, changes[0], samples[0])
    affected = np.flatnonzero(np.where(samples == 0, warn_empty, short))
    if data.name is not None and len(affected):
        names = [f"{data.name(i)} ({samples[i]} samples)" for i in affected[:NAMED_SERIES].tolist()]
        more = f" and {len(affected) - len(names)} more" if len(affected) > len(names) else ""
        warnings.warn(
            f"{len(affected)} of {len(samples)} series are empty, or too short for A or n_changes, "
            f"and got as many segments as fit: {'; '.join(names)}{more}.",
            stacklevel=_depth_of_caller(),
        )


def _depth_of_caller() -> int:
    """The `stacklevel` of the user's own line."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith(("fdpv_accessor.", "xarray.")):
        frame, depth = frame.f_back, depth + 1
    return depth
