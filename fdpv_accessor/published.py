"""Step 1 as the paper has it, for one series: the derivative against a threshold of level p1."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .chunks import Chunk, Data, for_each_chunk
from .core import search_chunk
from .kernels.jit import Floats, Ints
from .kernels.models.variance import GAUSSIAN_NOISE
from .kernels.published import take_peaks
from .kernels.spikes import BLOCK, block_count
from .options import Options
from .request import Request
from .rowwise import derive_chunk

# Under every model, neighbouring values of the derivative correlate as 1 - ROUGHNESS / A.
ROUGHNESS = 1.5
# The derivative's own spread lowers the threshold if this many windows show it. It is taken about
# three standard errors high, since the threshold's level is sensitive to it.
LEAST_WINDOWS, SEEN_MARGIN = 10, 2.0
# A smaller share is what arithmetic leaves of a series with no noise.
LEAST_SEEN = 0.01


@dataclass
class StepOne:
    rows: Ints  # of the valid samples, arranged
    derivative: Floats  # at each of them
    threshold: Floats
    peaks: Ints  # the candidates, as indices into the above
    p_values: Floats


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
    request, every_scale = Request(data, options), Request(data, replace(options, A=()))

    def job(chunk: Chunk) -> StepOne:
        n, window = int(chunk.lengths[0]), int(request.windows(chunk)[0, 0])
        both = np.empty(n if not options.model.traits.additive else 0)
        derivative = derive_chunk(chunk, request, request.settings.robust, both)
        threshold, inner = np.full(n, np.nan), slice(window, n - window + 1)
        if n:
            z = standard_threshold(n, window, options.p1)
            noise, starts = _local_noise(chunk, every_scale, window)
            error = z * noise
            if len(both):
                threshold[inner] = _variance_threshold(error, window) * both[inner]
            elif options.model.needs_time:
                threshold[inner] = (
                    error * _slope_error(chunk.batch.clock, window) * request.slope_ticks
                )
            else:
                threshold[inner] = error * math.sqrt(2 / window)
            if request.settings.robust:
                threshold *= _share_seen(derivative / threshold, z, starts, window)
        excess = np.nan_to_num(np.abs(derivative) / threshold, copy=False)
        if request.ruled:
            excess[1:][np.diff(chunk.batch.clock) == 0] = 0
        peaks = take_peaks(excess, window)
        cuts = np.concatenate([[0], peaks, [n]])
        tested = search_chunk(chunk, request, (cuts, np.array([0, len(cuts)]))).columns["p_value"]
        return StepOne(chunk.rows_of(np.arange(n)), derivative, threshold, peaks, tested[1:])

    return for_each_chunk(data, job, request.clocked, request.ruled)[0]


def _local_noise(chunk: Chunk, request: Request, window: int) -> tuple[Floats, Ints]:
    """The long-run standard deviation within the windows, and the full search's segments."""
    n = int(chunk.lengths[0])
    noise = np.empty(block_count.py_func(n))  # type: ignore[attr-defined]
    starts = chunk.samples_of(search_chunk(chunk, request, block_noise=noise).columns["first"])
    unit = noise.max() or 1.0
    width = min(2 * window // BLOCK + 1, len(noise))
    around = unit * np.sqrt(pd.Series((noise / unit) ** 2).rolling(width, 1, center=True).mean())
    samples = np.repeat(np.append(around, around.iloc[-1]), BLOCK)
    return samples[window : n - window + 1], starts


def _share_seen(scores: Floats, z: float, starts: Ints, window: int) -> float:
    """The share of the long-run error that the derivative shows within the segments.

    Noise that is slower than the window moves both sides alike, and cancels. `scores`, which are
    overwritten, are in units of `z` such errors.
    """
    spans = np.column_stack([starts + window, np.append(starts[1:], len(scores)) - window])
    spans = spans[spans[:, 0] < spans[:, 1]]
    if (count := np.diff(spans).sum()) < LEAST_WINDOWS * window:
        return 1.0
    squares = np.add.reduceat(np.square(scores, out=scores), spans.reshape(-1))[::2].sum()
    seen = z * math.sqrt(squares / count) * (1 + SEEN_MARGIN * math.sqrt(window / count))
    return seen if LEAST_SEEN < seen < 1 else 1.0


def _slope_error(clock: Floats, window: int) -> Floats:
    """The standard error of the difference of two slopes, under unit noise."""
    spread = pd.Series(clock).rolling(window).var().to_numpy()[window - 1 :] * (window - 1)
    return np.sqrt(1 / spread[:-window] + 1 / spread[window:])


def _variance_threshold(error: Floats, window: int) -> Floats:
    """The share of their sum by which two variances differ when the likelihood ratio says z."""
    return np.sqrt(-np.expm1(-(error**2) / GAUSSIAN_NOISE / (window - 1)))
