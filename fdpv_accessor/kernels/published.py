"""The filtered derivative at every sample, and Step 1 as the paper has it."""

import numpy as np

from .extremes import largest
from .jit import Floats, Ints, entry, implements, per_model
from .marks import mark, marked, no_marks
from .models import Mean, Variance
from .models.interface import Model, estimate, merge, summarise, traits
from .moments import load, moment_table, store
from .prepare import Batch, prepare


@per_model(allocates=True)
def _window_estimates(model: Model, window: int, out: Floats) -> None:
    """Fill out[i] with the estimate from the `window` samples from i on.

    A window is the end of one block and the start of the next. Merging the two never subtracts
    a sample, so neither a spike nor the length of the series costs precision.
    """
    ends = moment_table(window)
    for lo in range(0, len(out), window):
        fit = summarise(model, lo + window - 1, lo + window)
        for i in range(window - 1, 0, -1):
            store(ends, i, fit)
            fit = merge(model, summarise(model, lo + i - 1, lo + i), fit)
        out[lo] = estimate(model, fit)
        for i in range(1, min(window, len(out) - lo)):
            sample = summarise(model, lo + window + i - 1, lo + window + i)
            fit = sample if i == 1 else merge(model, fit, sample)
            out[lo + i] = estimate(model, merge(model, load(ends, i), fit))


@implements(_window_estimates, Mean)
def _window_means(model: Mean, window: int, out: Floats) -> None:
    """The same with plain sums, which are several times faster."""
    y = model.y
    first, middle, last = y[0], y[len(y) // 2], y[-1]
    origin = max(min(first, last), min(max(first, last), middle))  # the median ignores a spike
    for lo in range(0, len(out), window):
        total = 0.0
        for i in range(lo + window - 1, lo - 1, -1):
            total += y[i] - origin
            if i < len(out):
                out[i] = total / window
        total = 0.0
        for i in range(lo + 1, min(lo + window, len(out))):
            total += y[i + window - 1] - origin
            out[i] += total / window


@per_model()
def _floor(model: Model) -> float:
    """What the search adds to each estimate."""
    return 0.0


@implements(_floor, Variance)
def _variance_floor(model: Variance) -> float:
    return model.floor


@entry
def derive_each(
    blank: Model,
    batch: Batch,
    windows: Ints,
    robust: bool,
    space: Floats,
    out: Floats,
    both: Floats,
) -> None:
    """Fill `out` with D(k, A), per tick of the clock for a slope; 0 where a window does not fit.

    `both`, unless empty, gets the sum of the two estimates whose difference that is, with floors.
    """
    for i in range(len(windows)):
        own, window = out[batch.offsets[i] : batch.offsets[i + 1]], windows[i, 0]
        n = len(own)
        if 2 * window <= n:
            model, guard, _, _ = prepare(blank, batch, i, robust, windows[i, :0], space)
            _window_estimates(model, window, own[: n - window + 1])
            unit = 1 / guard.units.scale
            again = 1.0 if traits(model).additive else unit
            for k in range(n - window, window - 1, -1):
                if len(both):
                    total = own[k] + own[k - window] + 2 * _floor(model)
                    both[batch.offsets[i] + k] = total * unit * again
                own[k] = (own[k] - own[k - window]) * unit * again
        for k in range(n):
            if k < window or k > n - window:
                own[k] = 0.0


@entry
def take_peaks(excess: Floats, window: int) -> Ints:
    """Take the largest value, blank `window` samples on each side, and repeat while one passes 1.

    A value that is the largest within its own reach would be taken sooner or later, so each is
    found by climbing from the left, in O(n) overall. `excess` is overwritten.
    """
    n = len(excess)
    marks, path = no_marks(n), np.empty(2 * (n // window) + 3, np.int64)
    for start in range(n):
        depth, path[0] = 1 if excess[start] > 1 else 0, start
        while depth:
            at = path[depth - 1]
            lo, hi = max(at - window, 0), min(at + window + 1, n)
            if excess[at] <= 1:
                depth -= 1
                continue
            peak, most = lo, largest(excess[lo:hi])
            while excess[peak] < most:
                peak += 1
            if peak == at:
                mark(marks, at)
                for i in range(lo, hi):
                    excess[i] = 0.0
            else:
                path[depth], depth = peak, depth + 1
    return marked(marks)
