"""The numbers of the table, for the series of one chunk."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ragged
from ..inference.chow import Tests, test_boundaries
from ..inference.evidence import Sites
from ..inference.significance import adjusted, search_tries
from ..kernels.jit import Flags, Floats, Ints
from ..models.base import Columns, Pieces, Unit, before
from ..models.slope import KNOTS
from ..search.ladder import noise_within
from ..search.signal import Cuts
from ..segmentation import Segmentation


@dataclass
class Segments:
    """The segments of many series, in order."""

    # The table's numbers; `series` and `segment`; and the rows `first`, `last`, `lo` and `hi`.
    columns: Columns
    # For each series: `series`, `samples`, `segments`, `windows`, and what is known of its noise.
    per_series: Columns


def pieces_of(
    segmentation: Segmentation, cuts: Ints, knots: Floats, errors: Tests | None = None
) -> Pieces:
    """For segments that are not empty."""
    samples, errors = segmentation.net, errors or Tests.blank(len(cuts) - 1)
    if segmentation.model.regresses:
        samples = samples.with_values(
            segmentation.background.net(segmentation.raw.values, covariates=False)
        )
    return Pieces(samples, cuts, segmentation.clean, knots, errors.variance, errors.own_variance)


def report(segmentation: Segmentation) -> Segments:
    found, layout, signal = segmentation.found, segmentation.layout, segmentation.signal
    shared, knots = segmentation.shared(found.at), found.knots[:-1]
    own = layout.own_cuts(shared)
    channels = (len(own) - 1) // (len(shared) - 1)

    def each(values: NDArray[Any]) -> NDArray[Any]:
        return values if channels == 1 else np.tile(values, channels)

    tests = test_boundaries(signal, found.cuts, segmentation.noise, knots[:, 0])
    plain_statistic = tests.statistic
    n = ragged.lengths_of(own)
    filled = n > 0
    cuts, own_knots = own[ragged.distinct(own)], each(knots[:, 0])[filled]
    errors = tests
    if signal is not segmentation.plain:
        fixed = np.append(each(found.fixed[:-1])[filled], True)
        fixed[cuts.searchsorted(segmentation.raw.offsets)] = True
        own_knots[fixed[:-1]] = np.nan
        given, plain = Cuts(cuts, fixed), segmentation.plain
        errors = test_boundaries(
            plain, given, noise_within(plain, given, segmentation.request.known is None), own_knots
        )
        if not layout.joint:
            same = segmentation.model.searches_plain(segmentation.clean)[
                ragged.run_of(plain.offsets, cuts[:-1])
            ]
            errors.variance[same], errors.own_variance[same] = (
                tests.variance[same],
                tests.own_variance[same],
            )
            errors.statistic[same] = tests.statistic[same]
    inflations = np.ones(1)
    if len(segmentation.raw.exog) and segmentation.model.level_share:
        tests, inflations = _allow_for_covariates(
            segmentation, tests, errors, cuts, own_knots, filled
        )
    pieces = pieces_of(segmentation, cuts, own_knots, errors)
    if (
        not pieces.robust
        and not layout.joint
        and (classical := segmentation.model.classical_tests(pieces))
    ):
        tests = classical
        tests.statistic[found.fixed[:-1]] = np.nan

    summaries = _summaries(segmentation, own)
    if pieces.cuts is cuts and pieces.samples.values is segmentation.chunk.values:
        pieces.means = summaries["mean"][filled]
    p, p_adjusted, windows = _p_values(segmentation, tests, plain_statistic)
    columns = _fits(segmentation, pieces, filled, each(tests.statistic * tests.df_num), inflations)
    columns |= summaries
    columns |= {"p_value": each(p), "p_adjusted": each(p_adjusted), "window": each(windows)}
    columns["significant"] = columns["p_adjusted"] < segmentation.request.options.p1
    columns |= _positions(segmentation, shared, channels)
    if KNOTS[0] in segmentation.model.columns:  # as ticks from the segment's first sample
        distances = knots - layout.clock[shared[:-1], None]
        distances[columns["segment"][: len(knots)] == 0] = 0
        columns |= {
            name: each(np.nan_to_num(d)) for name, d in zip(KNOTS, distances.T, strict=True)
        }
    if layout.joint:
        columns["share"] = np.where(
            np.isnan(columns["p_value"]), np.nan, segmentation.shares().reshape(-1)
        )
    return Segments(columns, _noise_summary(segmentation))


def _allow_for_covariates(
    segmentation: Segmentation,
    tests: Tests,
    errors: Tests,
    cuts: Ints,
    knots: Floats,
    filled: Flags,
) -> tuple[Tests, Floats]:
    """The tests, which took the coefficients as known, and a factor for each change's variance."""
    samples, model = segmentation.clean.samples, segmentation.model
    factors = segmentation.background.inflations(samples.values, model.design(samples), cuts, knots)

    def per_boundary(values: Floats) -> Floats:
        """The mean over the channels that share it."""
        boundary = filled.nonzero()[0] % len(tests.statistic)
        return np.bincount(boundary, values) / np.bincount(boundary)

    statistic = tests.statistic / per_boundary(factors[0])
    if model.level_share < 1:  # the evidence of the spread stays
        spurious = np.nan_to_num(errors.statistic) * (1 - 1 / factors[0])
        statistic = np.maximum(
            tests.statistic - per_boundary(spurious) * model.level_share, statistic
        )
    return replace(tests, statistic=statistic), factors[1]


def _p_values(
    segmentation: Segmentation, tests: Tests, plain: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each boundary's p-value, the same adjusted, and its window."""
    found, signal, known = segmentation.found, segmentation.signal, segmentation.request.known
    series = ragged.run_of(signal.offsets, found.at[:-1])
    if not signal.white and (segmentation.search is not None or known is not None):
        evidence = segmentation.evidence(np.fmax(plain / tests.statistic, 1))[
            np.arange(len(series))
        ]
        p_adjusted = adjusted(evidence, series, known is not None)
        doubted = ((found.doubts[:-1] > 0) & ~np.isnan(p_adjusted)).nonzero()[0]
        typical = ragged.medians(p_adjusted[doubted], series[doubted], len(signal.lengths))
        floor = np.minimum(found.doubts[doubted] * 0.999, typical[series[doubted]])
        p_adjusted[doubted] = np.maximum(p_adjusted[doubted], floor)
        return evidence.p_values, p_adjusted, evidence.windows * signal.stride
    sites, p = Sites.of(found.cuts, signal.offsets), tests.p_values()
    p_adjusted, windows = np.full((2, len(p)), np.nan)
    windows[sites.rows] = sites.shorter * signal.stride
    if known is not None:  # Bonferroni
        return p, np.minimum(p * np.bincount(series, ~np.isnan(p))[series], 1), windows
    own = p[sites.rows]
    tries = search_tries(own, signal, sites, 1.0 * signal.lengths[sites.series])
    p_adjusted[sites.rows] = np.maximum(-np.expm1(-own * tries), own)
    return p, p_adjusted, windows


def _fits(
    segmentation: Segmentation,
    pieces: Pieces,
    filled: Flags,
    squares: Floats,
    inflations: Floats,
) -> Columns:
    """The model's columns in the user's units, missing where a channel has no sample."""
    model = segmentation.model
    fits = model.fit(pieces)
    size = np.abs(fits["change"])
    # The change of several parameters is the length of a vector, whose error the test implies.
    errors = fits["change_se"] if "change_se" in fits else size / np.sqrt(squares[filled])
    errors = fits["change_se"] = errors * np.sqrt(inflations)
    fits["change"][pieces.opens | ~before(filled)[filled]] = np.nan
    errors[np.isnan(fits["change"])] = np.nan

    units: dict[str, Unit] = model.columns | dict.fromkeys(
        ("change", "change_se"), model.change_unit
    )
    scales, columns = segmentation.raw.scales, {}
    scale = scales[pieces.opens.cumsum() - 1] if segmentation.raw.extreme else None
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


def _summaries(segmentation: Segmentation, cuts: Ints) -> Columns:
    """Of the raw samples, as pandas gives them."""
    values, n, unit = segmentation.chunk.values, ragged.lengths_of(cuts), np.ones(1)
    if segmentation.raw.extreme:
        largest = np.maximum.reduceat(np.append(np.abs(values), 0), cuts[:-1])
        unit = np.ldexp(1.0, np.frexp(largest)[1] - 1)
        values = values / unit.repeat(n)
    mean, squares = ragged.moments(values, cuts)
    outliers = ragged.lengths_of(segmentation.clean.outliers.places.searchsorted(cuts))
    return {
        "n": n,
        "mean": mean * unit,
        "std": np.sqrt(squares / (n - 1)) * unit,
        "n_outliers": outliers,
    }


def _positions(segmentation: Segmentation, shared: Ints, channels: int) -> Columns:
    """From places among the samples to rows of each series, missing ones included."""
    chunk, layout, found = segmentation.chunk, segmentation.layout, segmentation.found
    counts = ragged.lengths_of(shared.searchsorted(layout.offsets))
    occupied = (chunk.lengths > 0).nonzero()[0]
    unit = np.zeros(len(shared) - 1, np.int64) if layout.joint else occupied.repeat(counts)
    places = np.empty((4, len(unit)), np.int64)
    places[0], places[1] = shared[:-1], shared[1:] - 1
    places[2:] = segmentation.shared(found.bounds[:-1].T)
    if segmentation.signal.stride > 1:
        half = (
            segmentation.signal.stride // 2 * (segmentation.search is not None) * ~found.fixed[:-1]
        )
        places[2:] = np.clip(places[2:] + np.array([-half, half]), 0, layout.offsets[-1] - 1)
    rows = layout.rows(places) - chunk.row_offsets[unit]
    segment = ragged.ranks(counts)
    start_pos, stop_pos = (
        rows[0] * (segment > 0),
        chunk.row_offsets[unit + 1] - chunk.row_offsets[unit],
    )
    np.copyto(stop_pos[:-1], start_pos[1:], where=segment[1:] > 0)
    columns = dict(zip(("first", "last", "lo", "hi"), rows, strict=True))
    columns |= {"segment": segment, "start_pos": start_pos, "stop_pos": stop_pos}
    if not layout.joint:
        return columns | {"series": chunk.series[unit]}
    return {name: np.tile(own, channels) for name, own in columns.items()} | {
        "series": chunk.series[occupied].repeat(len(unit))
    }


def _noise_summary(segmentation: Segmentation) -> Columns:
    """What `attrs` says of the noise behind the p-values, for a lone series."""
    if not segmentation.request.lone:
        return {}
    noise, signal, search = segmentation.noise, segmentation.signal, segmentation.search
    # The search may have run on a transform of the data, whose own variance would mean little.
    local = segmentation.clean.local.mean_variance
    level = np.sqrt(noise.marginal_variances * local) / segmentation.raw.scales
    drift = 0.0 if search is None else max(1 - signal.form.growth / float(search.growth[0]), 0.0)
    times = noise.correlation_times * signal.stride
    return {"noise_level": level, "correlation_time": times, "drift": np.array([round(drift, 2)])}
