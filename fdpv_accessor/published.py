"""The filtered derivative and Step 1 as published: one window, and a threshold of level p1."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .chunks import Chunk, Data, for_each_chunk, per_row
from .inputs.options import Options
from .inputs.request import Request
from .kernels.jit import Floats, Ints, frozen
from .kernels.published import MEAN, SLOPE, TIME_SPREAD, VARIANCE, take_peaks, window_estimates
from .models.variance import MEAN_ROOT, about_steps, residual_roots
from .results.report import report
from .search.selection import REPORT_DF, Search
from .segmentation import Segmentation

KINDS = {"mean": MEAN, "variance": VARIANCE, "slope": SLOPE}
# Under every model, neighbouring values of the derivative correlate as 1 - ROUGHNESS / A.
ROUGHNESS = 1.5


@dataclass
class StepOne:
    derivative: Floats  # at each valid sample
    threshold: Floats
    peaks: Ints  # the candidates, among the samples
    p_values: Floats
    chunk: Chunk


def published_request(data: Data, options: Options) -> Request:
    if options.model not in KINDS:
        raise ValueError(
            "The filtered derivative is that of a mean, a slope or a variance, not of "
            f"model={options.model!r}."
        )
    return Request(data, options)


def _estimates(values: Floats, clock: Floats, kind: int, window: int) -> Floats:
    out = np.empty(len(values) - window + 1)
    times = clock if kind in (SLOPE, TIME_SPREAD) else values
    window_estimates(frozen(values), frozen(times), kind, window, np.empty((4, window)), out)
    return out


def _subject(segmentation: Segmentation) -> Floats:
    """What the estimates are taken from: for a variance, residuals about the local mean."""
    clean = segmentation.clean
    if segmentation.model.name != "variance":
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
        values /= scale if request.options.model == "variance" else 1
    if request.options.model == "slope":
        values *= request.model.axis.slope_ticks


def derivative(data: Data, options: Options) -> Floats:
    """D(k, A) at each row: 0 where a window does not fit, NaN at missing samples."""
    request = published_request(data, replace(options, noise="iid"))
    kind = KINDS[options.model]

    def job(chunk: Chunk) -> Floats:
        out, windows = np.zeros(len(chunk.values)), request.windows(chunk)[chunk.lengths > 0, 0]
        if len(out):
            segmentation = Segmentation(chunk, request)
            raw = segmentation.raw
            values = _subject(segmentation) if kind == VARIANCE else raw.values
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
    from scipy.optimize import brentq
    from scipy.special import ndtr

    def density(x: float) -> float:
        return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    def surplus(z: float) -> float:
        half = z * math.sqrt(2 * ROUGHNESS / window) / 2
        overshoot = (ndtr(half) - 0.5) / half / (half * ndtr(half) + density(half))
        clumps = 2 * (n - 2 * window) * ROUGHNESS / window * z * density(z) * overshoot
        return float(2 * ndtr(-z) + clumps + math.log1p(-p1))

    return float(brentq(surplus, 1, 40)) if surplus(1) > 0 else 1.0


def step_one(data: Data, options: Options) -> StepOne:
    """For a lone series."""
    request = published_request(data, options)

    def job(chunk: Chunk) -> StepOne:
        n, window = len(chunk.values), int(request.windows(chunk)[0, 0])
        derivative, threshold, peaks = np.zeros(n), np.full(n, np.nan), np.empty(0, np.int64)
        if not n:
            return StepOne(derivative, threshold, peaks, np.empty(0), chunk)
        segmentation, inner = Segmentation(chunk, request), slice(window, n - window + 1)
        estimates = _estimates(
            _subject(segmentation), segmentation.raw.clock, KINDS[options.model], window
        )
        np.subtract(estimates[window:], estimates[:-window], out=derivative[inner])
        threshold[inner] = _threshold(segmentation, estimates, window)

        heights = np.abs(derivative)
        heights[~(heights > threshold)] = 0
        if request.ruled:
            heights[1:][np.diff(chunk.clock) == 0] = 0
        taken = np.zeros(n, bool)
        take_peaks(
            heights,
            np.flatnonzero(heights),
            window,
            np.empty(2 * (n // window) + 3, np.int64),
            taken,
        )
        peaks = np.flatnonzero(taken)
        segmentation.describe(segmentation.rules.frame.joined(peaks))
        for values in (derivative, threshold):
            _to_user_units(values, request, segmentation.raw.scales[0])
        return StepOne(
            derivative, threshold, peaks, report(segmentation).columns["p_value"][1:], chunk
        )

    return for_each_chunk(data, job)[0]


def _threshold(segmentation: Segmentation, estimates: Floats, window: int) -> Floats:
    """At each sample where the windows fit, from the noise that the search finds at their scale."""
    signal, model, p1 = (
        segmentation.signal,
        segmentation.model.name,
        segmentation.request.options.p1,
    )
    plain, n, first = segmentation.plain, int(signal.lengths[0]), np.zeros(1, np.int64)
    square = standard_threshold(n, window, p1) ** 2
    if model == "variance" and plain.white:
        square *= 2  # the variance of a Gaussian square, over its squared mean
        variance = np.ones(1)
    else:
        noise = Search(
            plain, segmentation.rules, np.array([window]) if not plain.white else None, p1
        ).noise.curves
        scale = np.array([float(window)])
        df = max(noise.at(first, scale).df[0], REPORT_DF)
        square = (
            df * math.expm1(square / df) * (1 + math.sqrt(plain.kurtosis[0] / window))
        )  # as Student's t
        variance = noise.at(first, scale).variance * _local_variance(segmentation, window)
    if model == "mean":
        return np.sqrt(square * 2 / window * variance)
    if model == "slope":
        weights = 1 / _estimates(
            segmentation.raw.clock, segmentation.raw.clock, TIME_SPREAD, window
        )
        return np.sqrt(square * variance * (weights[window:] + weights[:-window]))
    both = (
        estimates[window:]
        + estimates[:-window]
        + segmentation.clean.local.resolution[0] ** 2 / 6
        + 1e-100
    )
    if not plain.white:  # a variance is the fourth power of the mean root
        variance = variance * 16 / (MEAN_ROOT**2 * np.sqrt(both / 2))
    # The share of their sum by which two variances differ when the likelihood ratio says so.
    return both * np.sqrt(-np.expm1(-square * variance / (2 * (window - 1))))


def _local_variance(segmentation: Segmentation, window: int) -> Floats:
    """The mean local variance of both windows, at each sample where they fit."""
    signal = segmentation.plain
    if signal.white:
        return signal.variance[:1]
    n, step = int(signal.lengths[0]), 2 * window
    places = np.append(np.arange(0, n - step + 1, max(window // 2, 16)), n - step + 1)
    middles = (places[:-1] + places[1:]) // 2
    sums = np.append(0, (signal.variance * np.diff(signal.blocks.edges)).cumsum())
    means = (
        np.interp(middles + step, signal.blocks.edges, sums)
        - np.interp(middles, signal.blocks.edges, sums)
    ) / step
    return np.maximum(means, signal.variance.min()).repeat(np.diff(places))
