"""The numbers of the table, for the series of one chunk."""

from dataclasses import dataclass, replace

import numpy as np

from ..batch import ragged
from ..features import Features
from ..inference.errors import Errors
from ..inference.significance import Evidence
from ..inference.verdict import Verdict
from ..kernels.jit import Floats, Ints
from ..models.base import KNOTS, Columns, Unit, before
from ..prepare import Prepared
from ..search.detection import Detection


@dataclass(frozen=True)
class Segments:
    """The segments of many series, in order."""

    # The table's numbers; `series` and `segment`; and the rows `first`, `last`, `lo` and `hi`.
    columns: Columns
    # For each series: `series`, `samples`, `segments`, `windows`, and what is known of its noise.
    per_series: Columns
    evidence: Evidence | None = None  # for each cut of one chunk


def report(
    prepared: Prepared, features: Features, detection: Detection, errors: Errors, verdict: Verdict
) -> Segments:
    request, layout = prepared.request, prepared.layout
    # What joint channels share is repeated for each.
    shared = _positions(prepared, features, detection)
    shared |= {"p_value": verdict.p_value, "p_adjusted": verdict.p_adjusted}
    shared["window"] = verdict.window
    shared["significant"] = verdict.p_adjusted < request.options.p1
    if KNOTS[0] in request.model.columns:
        shared |= _knots(prepared, detection, shared["segment"])
    if layout.joint:
        cuts = detection.found.at, features.signal.offsets
        segments = layout.shared_segments(*cuts)
        shared = {name: values[segments] for name, values in shared.items()}
        shared["series"] = layout.chunk.series[layout.own_series(*cuts)]
        shares = _shares(features, detection, segments)
        shared["share"] = np.where(np.isnan(shared["p_value"]), np.nan, shares)
    summaries = _summaries(prepared, errors.cuts)
    if errors.pieces.is_whole_of(layout.chunk.values):  # this spares a pass over the samples
        errors = replace(errors, pieces=errors.pieces.with_means(summaries["mean"][errors.filled]))
    columns = _fits(prepared, errors) | summaries | shared
    if (findings := detection.findings) is not None:
        columns["change"] = findings.change[:-1].T.reshape(-1)
        columns["change_se"] = findings.change_se[:-1].T.reshape(-1)
    return Segments(columns, _noise_summary(prepared, detection), verdict.evidence)


def _fits(prepared: Prepared, errors: Errors) -> Columns:
    """The model's columns in the user's units, missing where a channel has no sample."""
    model, pieces, filled = prepared.request.model, errors.pieces, errors.filled
    fits = model.fit(pieces)
    if "change_se" not in fits:
        # The change of several parameters is the length of a vector, whose error the test implies.
        squares = np.resize(errors.tests.statistic * errors.tests.df_num, len(filled))
        fits["change_se"] = np.abs(fits["change"]) / np.sqrt(squares[filled])
    fits["change_se"] = fits["change_se"] * np.sqrt(errors.change_inflations)
    fits["change"][pieces.opens | ~before(filled)[filled]] = np.nan
    fits["change_se"][np.isnan(fits["change"])] = np.nan

    changes = dict.fromkeys(("change", "change_se"), model.change_unit)
    units: dict[str, Unit] = model.columns | changes
    scale = prepared.raw.scales[pieces.opens.cumsum() - 1] if prepared.raw.extreme else None
    columns = {}
    for name in units.keys() - KNOTS:
        values, (power, per) = fits[name], units[name]
        for _ in range(power if scale is not None else 0):
            values = values / scale
        columns[name] = values * model.axis.slope_ticks if per == "slope" else values
    if len(pieces.n) == len(filled):
        return columns
    spread = np.full((len(columns), len(filled)), np.nan)
    spread[:, filled] = list(columns.values())
    return dict(zip(columns, spread, strict=True))


def _summaries(prepared: Prepared, cuts: Ints) -> Columns:
    """Of the raw samples, as pandas gives them."""
    values, n, unit = prepared.layout.chunk.values, ragged.lengths_of(cuts), np.ones(1)
    if prepared.raw.extreme:
        largest = np.maximum.reduceat(np.append(np.abs(values), 0), cuts[:-1])
        unit = np.ldexp(1.0, np.frexp(largest)[1] - 1)
        values = values / unit.repeat(n)
    mean, squares = ragged.moments(values, cuts)
    return {
        "n": n,
        "mean": mean * unit,
        "std": np.sqrt(squares / (n - 1)) * unit,
        "n_outliers": ragged.lengths_of(prepared.clean.outliers.places.searchsorted(cuts)),
    }


def _positions(prepared: Prepared, features: Features, detection: Detection) -> Columns:
    """From places among the samples to rows of each series, missing ones included."""
    layout, found, chunk = prepared.layout, detection.found, prepared.layout.chunk
    cuts = features.samples(found.at)
    counts = ragged.lengths_of(cuts.searchsorted(layout.offsets))
    firsts = np.arange(layout.sets) * layout.joint if layout.joint else chunk.lengths.nonzero()[0]
    series = firsts.repeat(counts)

    places = np.empty((4, len(series)), np.int64)
    places[0], places[1] = cuts[:-1], cuts[1:] - 1
    places[2:] = features.samples(found.bounds[:-1].T)
    if features.frame_starts is not None and detection.survey is not None:
        half_hop = features.signal.stride // 2 * ~found.fixed[:-1]
        places[2:] = np.clip(places[2:] + np.array([-half_hop, half_hop]), 0, cuts[-1] - 1)
    rows = layout.rows(places) - chunk.row_offsets[series]

    segment = ragged.ranks(counts)
    start_pos = rows[0] * (segment > 0)
    stop_pos = chunk.row_offsets[series + 1] - chunk.row_offsets[series]
    np.copyto(stop_pos[:-1], start_pos[1:], where=segment[1:] > 0)
    return dict(zip(("first", "last", "lo", "hi"), rows, strict=True)) | {
        "series": chunk.series[series],
        "segment": segment,
        "start_pos": start_pos,
        "stop_pos": stop_pos,
    }


def _knots(prepared: Prepared, detection: Detection, segment: Ints) -> Columns:
    """As ticks from each segment's first sample."""
    found = detection.found
    distances = found.knots[:-1] - prepared.layout.clock[found.at[:-1], None]
    distances[segment == 0] = 0
    return dict(zip(KNOTS, np.nan_to_num(distances.T), strict=True))


def _shares(features: Features, detection: Detection, segments: Ints) -> Floats:
    """Each channel's part of the evidence, at the start of each of its `segments`."""
    if detection.findings is not None:
        return detection.findings.share[:-1].T.reshape(-1)
    assert features.unmixed is not None
    gains = features.unmixed.gains(detection.found.at, features.signal.offsets)
    gains = gains.reshape(-1, len(segments)).sum(axis=0) + 1e-300  # over a channel's features
    return gains / np.bincount(segments, gains)[segments]


def _noise_summary(prepared: Prepared, detection: Detection) -> Columns:
    """What `attrs` says of the noise, for a lone series."""
    if not prepared.request.lone:
        return {}
    noise, signal, survey = detection.noise, detection.signal, detection.survey
    # The search may have run on a transform of the data, whose own variance would mean little.
    variance = noise.marginal_variances * prepared.clean.local.mean_variance
    drift = 0.0 if survey is None else max(1 - signal.form.growth / float(survey.growth[0]), 0.0)
    return {
        "noise_level": np.sqrt(variance) / prepared.raw.scales,
        "correlation_time": noise.correlation_times * signal.stride,
        "drift": np.array([round(drift, 2)]),
    }
