"""The filtered derivative and Step 1 as published: one window, and a threshold of level p1."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.special import ndtr

from ..batch import ragged
from ..batch.chunks import Chunk, Data, for_each_chunk, per_row
from ..batch.pool import share
from ..features import extract
from ..inputs.options import Options
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.published import MEAN, SLOPE, TIME_SPREAD, VARIANCE, take_peaks, window_estimates
from ..models import MODELS
from ..models.base import Columns
from ..models.variance import MEAN_ROOT, about_steps, residual_roots
from ..pipeline import tabulate
from ..prepare import Prepared, prepare
from ..request import Request
from ..search.detection import Detection
from ..search.penalties import LISTING_DF
from ..search.survey import survey

# Under every model, neighbouring values of the derivative correlate as 1 - ROUGHNESS / A.
ROUGHNESS = 1.5


class Profile(NamedTuple):
    """At some samples."""

    derivative: Floats
    threshold: Floats


def published_request(data: Data, options: Options) -> Request:
    if MODELS[options.model].estimate is None:
        raise ValueError(
            "The filtered derivative is that of a mean, a slope or a variance, not of "
            f"model={options.model!r}."
        )
    return Request(data, options)


def _estimates(values: Floats, clock: Floats, kind: int | None, window: int) -> Floats:
    assert kind is not None
    out = np.empty(len(values) - window + 1)
    times = clock if kind in (SLOPE, TIME_SPREAD) else values
    window_estimates(frozen(values), frozen(times), kind, window, np.empty((4, window)), out)
    return out


def _subject(prepared: Prepared) -> Floats:
    """What the estimates are taken from: for a variance, residuals about the local mean."""
    clean = prepared.clean
    if prepared.request.model.estimate != VARIANCE:
        return clean.samples.values
    if not clean.robust:
        return about_steps(clean.samples.values, clean.local)
    # With alternating signs they have a mean of 0, as residuals do.
    sizes = residual_roots(clean) ** 2
    sizes[::2] *= -1
    return sizes


def _to_user_units(values: Floats, request: Request, scale: float) -> None:
    if scale != 1:
        values /= scale
        values /= scale if request.model.estimate == VARIANCE else 1
    if request.model.estimate == SLOPE:
        values *= request.model.axis.slope_ticks


def derivative(data: Data, options: Options) -> Floats:
    """D(k, A) at each row: 0 where a window does not fit, NaN at missing samples."""
    request = published_request(data, replace(options, noise="iid"))
    kind = request.model.estimate

    def job(chunk: Chunk) -> Floats:
        out, windows = np.zeros(len(chunk.values)), request.windows(chunk)[chunk.lengths > 0, 0]
        if len(out):
            prepared = prepare(chunk, request)
            raw = prepared.raw
            values = _subject(prepared) if kind == VARIANCE else raw.values
            for lo, hi, window, scale in zip(
                raw.offsets, raw.offsets[1:], windows.tolist(), raw.scales, strict=False
            ):
                if 2 * window <= hi - lo:
                    estimates, own = (
                        _estimates(values[lo:hi], raw.clock[lo:hi], kind, window),
                        out[lo + window : hi - window + 1],
                    )
                    np.subtract(estimates[window:], estimates[:-window], out=own)
                    _to_user_units(own, request, scale)
        return chunk.spread(out, np.nan)

    return per_row(data, job, float)


def standard_threshold(n: int, window: int, p1: float) -> float:
    """The z that the standardised derivative passes anywhere, under no change, with chance p1.

    Its excursions come in clumps at a known rate (Siegmund's approximation), and the clumps
    are Poisson. The paper's Gumbel limit would give only a third of p1.
    """

    def density(x: float) -> float:
        return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    def surplus(z: float) -> float:
        half = z * math.sqrt(2 * ROUGHNESS / window) / 2
        overshoot = (ndtr(half) - 0.5) / half / (half * ndtr(half) + density(half))
        clumps = 2 * (n - 2 * window) * ROUGHNESS / window * z * density(z) * overshoot
        return float(2 * ndtr(-z) + clumps + math.log1p(-p1))

    return float(brentq(surplus, 1, 40)) if surplus(1) > 0 else 1.0


class StepOne:
    """For a lone series that is not empty."""

    def __init__(self, chunk: Chunk, request: Request) -> None:
        self._prepared, self._request = prepare(chunk, request), request
        self._window, self._n = int(request.windows(chunk)[0, 0]), len(chunk.values)
        self._values, self._features = _subject(self._prepared), extract(self._prepared)
        self._plain = self._features.plain
        self._square, self._variance = self._noise()

    def candidates(self) -> tuple[Ints, Profile, Floats]:
        """Their places among the samples, the profile there, and their p-values."""
        prepared, window = self._prepared, self._window

        def job(first: int, stop: int) -> list[Floats]:
            parts = []
            for lo in range(window + first, window + stop, size := max(ragged.TILE, 8 * window)):
                derivative, threshold = self._profile(lo, min(lo + size, window + stop))
                over = (np.abs(derivative) > threshold).nonzero()[0]
                parts.append(np.array([over + lo, derivative[over], threshold[over]]))
            return parts

        count = self._n - 2 * window + 1
        over = np.hstack([part for parts in share(job, count, count) for part in parts])
        places, heights = over[0].astype(np.int64), np.abs(over[1])
        if self._request.ruled:
            clock = prepared.raw.clock
            heights[clock[places] == clock[places - 1]] = 0
        taken = np.zeros(len(places), bool)
        take_peaks(places, heights, window, np.empty(2 * (self._n // window) + 3, np.int64), taken)
        features = self._features
        detection = Detection.given(features.signal, features.rules.frame.joined(places[taken]))
        p_values = tabulate(prepared, features, detection).columns["p_value"][1:]
        return places[taken], self._in_user_units(over[1:, taken]), p_values

    def profile(self) -> Profile:
        """At every sample. Where a window does not fit, they are 0 and NaN."""
        out, stop = np.zeros((2, self._n)), self._n - self._window + 1
        out[1] = np.nan
        out[:, self._window : stop] = self._profile(self._window, stop)
        return self._in_user_units(out)

    def _in_user_units(self, rows: Floats) -> Profile:
        _to_user_units(rows, self._request, self._prepared.raw.scales[0])
        return Profile(*rows)

    def _noise(self) -> tuple[float, float]:
        """The squared threshold in standard errors, and V at the scale of the window."""
        plain, window, p1 = self._plain, self._window, self._request.options.p1
        square = standard_threshold(self._n, window, p1) ** 2
        if self._request.model.estimate == VARIANCE and plain.white:
            return 2 * square, 1.0  # the variance of a Gaussian square, over its squared mean
        search = survey(plain, self._features.rules, np.array([window]), p1)
        noise = search.noise.curves.at(np.zeros(1, np.int64), np.array([float(window)]))
        df, tails = max(noise.df[0], LISTING_DF), 1 + math.sqrt(plain.kurtosis[0] / window)
        return df * math.expm1(square / df) * tails, noise.variance[0]  # as Student's t

    def _profile(self, lo: int, hi: int) -> Profile:
        """At samples where the windows fit."""
        window, model = self._window, self._request.model.estimate
        own = slice(lo - window, hi + window - 1)
        clock = self._prepared.raw.clock[own]
        estimates = _estimates(self._values[own], clock, model, window)
        before, after = estimates[:-window], estimates[window:]
        places, local = self._local_variances
        _, runs, counts = ragged.Tile.of(places, lo, hi)
        squares = self._square * self._variance * local[runs]
        if model == MEAN:
            return Profile(after - before, np.sqrt(squares * 2 / window).repeat(counts))
        squares = squares.repeat(counts)
        if model == SLOPE:
            weights = 1 / _estimates(clock, clock, TIME_SPREAD, window)
            return Profile(
                after - before, np.sqrt(squares * (weights[window:] + weights[:-window]))
            )
        both = before + after + (self._prepared.clean.local.resolution[0] ** 2 / 6 + 1e-100)
        if not self._plain.white:  # a variance is the fourth power of the mean root
            squares *= 16 / (MEAN_ROOT**2 * np.sqrt(both / 2))
        # The share of their sum by which two variances differ when the likelihood ratio says so.
        return Profile(after - before, both * np.sqrt(-np.expm1(-squares / (2 * (window - 1)))))

    @cached_property
    def _local_variances(self) -> tuple[Ints, Floats]:
        """Runs of the samples where both windows fit, and the mean local variance of those."""
        signal, window, stop = self._plain, self._window, self._n - self._window + 1
        if signal.white:
            unit = np.ones(1) if self._request.model.estimate == VARIANCE else signal.variance[:1]
            return np.array([window, stop]), unit
        places, edges = (
            np.append(np.arange(window, stop, max(window // 2, 16)), stop),
            signal.blocks.edges,
        )
        middles = (places[:-1] + places[1:]) // 2
        sums = np.append(0, (signal.variance * np.diff(edges)).cumsum())
        totals = np.interp(middles + window, edges, sums) - np.interp(middles - window, edges, sums)
        return places, np.maximum(totals / (2 * window), signal.variance.min())


def candidates(data: Data, options: Options) -> Columns:
    """Of a lone series: `start_pos`, `derivative`, `threshold` and `p_value`."""
    request, names = published_request(data, options), ("derivative", "threshold", "p_value")

    def job(chunk: Chunk) -> Columns:
        if not len(chunk.values):
            return {"start_pos": np.empty(0, np.int64)} | dict.fromkeys(names, np.empty(0))
        places, profile, p_values = StepOne(chunk, request).candidates()
        numbers = dict(zip(names, (*profile, p_values), strict=True))
        return {"start_pos": chunk.rows_of(places)} | numbers

    return for_each_chunk(data, job)[0]


def profile(data: Data, options: Options) -> tuple[Ints, Profile]:
    """The arranged rows of a lone series' valid samples, and the profile there."""
    request = published_request(data, options)

    def job(chunk: Chunk) -> tuple[Ints, Profile]:
        rows = chunk.rows_of(np.arange(len(chunk.values)))
        return rows, StepOne(chunk, request).profile() if len(rows) else Profile(*np.empty((2, 0)))

    return for_each_chunk(data, job)[0]
