"""The array-level function that serves every container."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from . import pipeline
from .batch.chunks import Chunk, Data, for_each_chunk
from .classic import exact
from .classic.exact import ExactSearch, refuse_excess
from .inputs.options import Options
from .kernels.jit import Floats, Ints
from .models.base import Columns, Model
from .prepare import prepare
from .request import Request
from .results.report import Segments
from .results.table import LABELS, column_names
from .search.channels import MOST_CHANNELS

# A warning names this many series, and counts the rest.
NAMED_SERIES = 10
# A warning points at the first line outside these folders.
_LIBRARIES = tuple(f"{Path(file).parent}{os.sep}" for file in (__file__, xr.__file__))
# The columns of `Segments` that hold whole numbers.
_COUNTS = ("n", "n_outliers", "start_pos", "stop_pos", "state")
_PLACES = ("series", "segment", "first", "last", "lo", "hi")


def find_segments(data: Data, request: Request, warn_empty: bool = True) -> Segments:
    """Segment every series in `data`."""
    options, stop = request.options, np.zeros(1, np.int64)
    if options.exact:
        _refuse_hours_of_work(data, request, stop)

    def job(chunk: Chunk) -> Segments:
        per_series: Columns = {
            "series": chunk.series,
            "samples": chunk.lengths,
            "windows": request.windows(chunk),
        }
        if not len(chunk.values):
            return Segments(_no_segments(request.model, bool(data.joint)), per_series)
        if request.lone and (options.n_changes or 0) > (
            most := max(len(chunk.values) // request.least - 1, 0)
        ):
            raise _too_many(options, most, len(chunk.values))
        if options.exact:
            segments = exact.segment(chunk, request, stop)
        else:
            segments = pipeline.segment(chunk, request, data.joint)
        return replace(segments, per_series=segments.per_series | per_series)

    parts = for_each_chunk(data, job, request.model.one_at_a_time, stop if options.exact else None)
    segments = Segments(_joined([p.columns for p in parts]), _joined([p.per_series for p in parts]))
    _check_shortfall(data, options, segments, warn_empty)
    return segments


def check_channels(count: int) -> int:
    if count > MOST_CHANNELS:
        raise ValueError(
            f"joint would take {count} channels; the limit is {MOST_CHANNELS}. Select or "
            "average some."
        )
    return count


def _no_segments(model: Model, joint: bool) -> Columns:
    labels = (*LABELS, "duration")  # which are made from the places
    names = [*(name for name in column_names(model, joint) if name not in labels), *_PLACES]
    dtypes = dict.fromkeys((*_COUNTS, *_PLACES), np.int64) | {"significant": np.bool_}
    return {name: np.empty(0, dtypes.get(name, np.float64)) for name in names}


def _joined(parts: list[Columns]) -> Columns:
    """In the order of the series, which joint channels do not come in."""
    if len(parts) == 1:
        return parts[0]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if (np.diff(joined["series"]) >= 0).all():
        return joined
    order = np.argsort(joined["series"], kind="stable")
    return {name: values[order] for name, values in joined.items()}


def _refuse_hours_of_work(data: Data, request: Request, stop: Ints) -> None:
    options, rows = request.options, int(np.diff(data.timeline.offsets).max(initial=0))
    refuse_excess(0, rows * min(options.n_changes or 0, rows // request.least), options.model, "")
    if (
        request.model.solves_in_linear_time
        and not request.weighted
        and (options.n_changes or 0) < 2
    ):
        return

    def plan(chunk: Chunk) -> Floats:
        seconds = np.zeros(len(chunk.lengths))
        if len(chunk.values):
            seconds[chunk.lengths > 0] = ExactSearch(prepare(chunk, request), stop).seconds()
        return seconds

    seconds = np.concatenate(for_each_chunk(replace(data, progress=False), plan))
    worst = (
        f", most of all on {data.name(int(seconds.argmax()))}" if data.name and len(seconds) else ""
    )
    refuse_excess(seconds.sum(), 0, options.model, worst)


def _too_many(options: Options, most: int, n: int) -> ValueError:
    return ValueError(
        f"n_changes={options.n_changes} cannot fit: these {n} samples have room for at most "
        f"{most}. Ask for fewer changes, or for a smaller min_size."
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
            raise _too_many(options, changes[0], samples[0])
    affected = np.flatnonzero(np.where(samples == 0, warn_empty, short))
    if data.name is not None and len(affected):
        names = [f"{data.name(i)} ({samples[i]} samples)" for i in affected[:NAMED_SERIES].tolist()]
        more = f" and {len(affected) - len(names)} more" if len(affected) > len(names) else ""
        warnings.warn(
            f"{len(affected)} of {len(samples)} series are empty, or too short for A or n_changes, "
            f"and got as many segments as fit: {'; '.join(names)}{more}.",
            skip_file_prefixes=_LIBRARIES,
        )
