"""Where a boundary may lie, given the least count of samples and span of time of a segment."""

from .jit import Flags, Floats, Ints, helper, kernel


@helper
def first_after(clock: Floats, lo: int, hi: int, time: float) -> int:
    """The first sample from `lo` on that is later than `time`; `hi` if there is none before."""
    while lo < hi:
        middle = (lo + hi) // 2
        lo, hi = (middle + 1, hi) if clock[middle] <= time else (lo, middle)
    return lo


@kernel
def search_runs(clock: Floats, starts: Ints, stops: Ints, times: Floats, out: Ints) -> None:
    """`first_after` for many runs of samples, each of which is in order."""
    for k in range(len(out)):
        out[k] = first_after(clock, starts[k], stops[k], times[k])


@kernel
def pack(clock: Floats, cuts: Ints, closes: Flags, least: Ints, spans: Floats, out: Flags) -> None:
    """Mark as many boundaries as fit between the cuts, each as early as it can be.

    `closes[k]` says that the segment from cut k ends its series, so that its own last sample ends
    its time. `clock` may be empty if no stamp repeats and no span is asked for.
    """
    for k in range(len(cuts) - 1):
        last, stop = cuts[k], cuts[k + 1]
        for at in range(last + 1, stop - least[k] + 1):
            if at - last < least[k]:
                continue
            if len(clock):
                end = clock[stop - 1] if closes[k] else clock[stop]
                if (
                    clock[at] == clock[at - 1]
                    or min(clock[at] - clock[last], end - clock[at]) < spans[k]
                ):
                    continue
            out[at], last = True, at


@helper
def is_long_enough(clock: Floats, n: int, least: int, span: float, start: int, stop: int) -> bool:
    return stop - start >= least and (span <= 0 or clock[min(stop, n - 1)] - clock[start] >= span)


@helper
def is_cheaper(cost: float, best: float) -> bool:
    """By more than rounding, which must not decide a tie."""
    return cost + 1e-12 * abs(cost) < best
