"""The filtered derivative at every sample, and Step 1 as the paper has it."""

from .jit import Flags, Floats, Ints, helper, index, kernel, scalar_kernel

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
            back, on = 0.0, 0.0
            for i in range(window):  # one loop keeps two sums going
                back += y[index(last - i)] - y0
                on += y[index(last + i)] - y0 if i < count else 0.0
                ends[0, index(window - 1 - i)], ends[1, i] = back, on
            for i in range(count):
                out[index(lo + i)] = y0 + (ends[0, i] + ends[1, i]) / window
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


@scalar_kernel
def take_peaks(places: Ints, heights: Floats, window: int, path: Ints, taken: Flags) -> None:
    """Take the largest height, blank `window` samples on each side, and repeat while one is not 0.

    The `places` are in order. A height that is the largest within its own reach would be taken
    sooner or later, so each is found by climbing from the left. `heights` is overwritten.
    """
    for start in range(len(places)):
        depth, path[0] = int(heights[start] > 0), start
        while depth:
            at = lo = path[depth - 1]
            if heights[at] == 0:
                depth -= 1
                continue
            while lo > start and places[index(lo - 1)] >= places[at] - window:
                lo -= 1
            peak, hi, top = lo, lo, 0.0
            while hi < len(places) and places[index(hi)] <= places[at] + window:
                if heights[index(hi)] > top:
                    peak, top = hi, heights[index(hi)]
                hi += 1
            if peak == at:
                taken[at] = True
                for i in range(hi - lo):
                    heights[index(lo + i)] = 0.0
            else:
                path[depth], depth = peak, depth + 1
