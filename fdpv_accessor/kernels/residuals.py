"""Taking fits away from the samples from `first` to `stop`."""

from .jit import Floats, Ints, index, scalar_kernel


@scalar_kernel
def subtract_regressions(
    values: Floats,
    x: Floats,
    cuts: Ints,
    levels: Floats,
    centres: Floats,
    slopes: Floats,
    out: Floats,
    first: int,
    stop: int,
) -> None:
    """Segment k has the fit `levels[k]` + `slopes[k]` · (x − `centres[k]`)."""
    for k in range(len(levels)):
        lo, level = max(cuts[k], first), levels[k]
        count = min(cuts[k + 1], stop) - lo
        for i in range(count):
            out[index(lo + i)] = values[index(lo + i)] - level
        for j in range(len(x) if count > 0 else 0):
            centre, slope = centres[k, j], slopes[k, j]
            for i in range(count):
                out[index(lo + i)] -= slope * (x[j, index(lo + i)] - centre)


@scalar_kernel
def subtract_cycle(
    values: Floats, cycle: Floats, bins: Ints, out: Floats, first: int, stop: int
) -> None:
    for i in range(stop - first):
        t = index(first + i)
        out[t] = values[t] - cycle[index(bins[t])]
