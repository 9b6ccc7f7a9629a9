"""The filtered derivative at every sample, and Step 1 as the paper has it."""

from .jit import Flags, Floats, Ints, helper, kernel

# What `window_estimates` gives.
MEAN, VARIANCE, SLOPE, TIME_SPREAD = range(4)


@helper
def _add(
    sums: tuple[float, float, float, float], y: float, t: float
) -> tuple[float, float, float, float]:
    return sums[0] + y, sums[1] + t, sums[2] + t * y, sums[3] + t * t


@kernel
def window_estimates(
    y: Floats, t: Floats, kind: int, window: int, ends: Floats, out: Floats
) -> None:
    """Fill out[i] with the estimate from the `window` samples from i on. For variances t is y.

    A window is the end of one block and the start of the next, both summed about the block's last
    sample, which it holds. Nothing is subtracted, so a spike or a long series costs no precision.
    """
    for lo in range(0, len(out), window):
        last, count = lo + window - 1, min(window, len(out) - lo)
        y0, t0, sums = y[last], t[last], (0.0, 0.0, 0.0, 0.0)
        if kind == MEAN:
            total = 0.0
            for i in range(window - 1, -1, -1):
                total += y[lo + i] - y0
                ends[0, i] = total
            total = 0.0
            for i in range(count):
                total += y[last + i] - y0
                out[lo + i] = y0 + (ends[0, i] + total) / window
            continue
        for i in range(window - 1, -1, -1):
            sums = _add(sums, y[lo + i] - y0, t[lo + i] - t0)
            ends[0, i], ends[1, i], ends[2, i], ends[3, i] = sums
        sums = (0.0, 0.0, 0.0, 0.0)
        for i in range(count):
            sums = _add(sums, y[last + i] - y0, t[last + i] - t0)
            sum_y, sum_t = ends[0, i] + sums[0], ends[1, i] + sums[1]
            spread = max(ends[3, i] + sums[3] - sum_t * sum_t / window, 0.0)
            if kind == SLOPE:
                out[lo + i] = (
                    (ends[2, i] + sums[2] - sum_t * sum_y / window) / spread if spread else 0.0
                )
            else:
                out[lo + i] = spread / (window - 1) if kind == VARIANCE else spread


@kernel
def take_peaks(heights: Floats, over: Ints, window: int, path: Ints, taken: Flags) -> None:
    """Take the largest value, blank `window` samples on each side, and repeat while one is not 0.

    `over` lists those that are not. One that is the largest within its own reach would be
    taken sooner or later, so each is found by climbing from the left. `heights` is overwritten.
    """
    for start in over:
        depth, path[0] = 1, start
        while depth:
            at = path[depth - 1]
            if heights[at] == 0:
                depth -= 1
                continue
            lo, hi = max(at - window, 0), min(at + window + 1, len(heights))
            peak = lo
            for i in range(lo, hi):
                peak = i if heights[i] > heights[peak] else peak
            if peak == at:
                taken[at] = True
                for i in range(lo, hi):
                    heights[i] = 0.0
            else:
                path[depth], depth = peak, depth + 1
