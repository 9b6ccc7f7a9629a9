"""Samples and steps that stand alone, and the steps of a sensor that rounds."""

from .jit import Flags, Floats, Ints, index, kernel, scalar, scalar_kernel

# The columns of the `spans` of `find_spikes`.
BLOCK_START, BLOCK_STOP, SERIES_START, SERIES_STOP, REACH = range(5)


@scalar
def window_median(y: Floats, lo: int, reach: int) -> float:
    """Of 2 `reach` + 1 samples. Counting ranks has no branch to mispredict, as sorting would."""
    for i in range(2 * reach + 1):
        value, under, over = y[index(lo + i)], 0, 0
        for j in range(2 * reach + 1):
            under, over = under + (y[index(lo + j)] < value), over + (y[index(lo + j)] > value)
        if under <= reach and over <= reach:
            break
    return value


@scalar_kernel
def find_spikes(y: Floats, spans: Ints, limits: Floats, places: Ints, medians: Floats) -> int:
    """Find the samples that lie over the limit from both the last good one and the local median.

    Each row of `spans` holds the start and stop of a block, those of its series, and the median's
    reach to either side. Returns how many `places` and `medians` were filled.
    """
    count, spike, median = 0, -2, 0.0
    for k in range(len(limits)):
        first, stop, reach, limit = (
            spans[k, SERIES_START],
            spans[k, SERIES_STOP],
            spans[k, REACH],
            limits[k],
        )
        i, end = spans[k, BLOCK_START] - 1, spans[k, BLOCK_STOP]
        while i + 1 < end:
            i += 1
            if i - first >= reach:
                good = median if spike == i - 1 else y[index(i - 1)]
                while i < end and abs(y[index(i)] - good) <= limit:
                    i, good = i + 1, y[index(i)]
                if i == end:
                    break
            # At an end the median lags, so a sample that carries on a trend is let be.
            inward = 1 if i - first < reach else -1 if stop - i <= reach else 0
            if inward and abs(y[i] - 2 * y[i + inward] + y[i + 2 * inward]) <= limit:
                continue
            median = window_median(y, min(max(i - reach, first), stop - 2 * reach - 1), reach)
            if abs(y[index(i)] - median) > limit:
                places[index(count)], medians[index(count)], count, spike = i, median, count + 1, i
    return count


@scalar_kernel
def mark_jumps(
    z: Floats, offsets: Ints, limits: Floats, share: float, marks: Flags, first: int, stop: int
) -> None:
    """Mark the samples whose squared step from the one before is over their series' limit, unless
    that step is within a `share` of the one before it, as on a steep ramp. `marks` comes as
    zeros."""
    for s in range(len(limits)):
        lo, limit = max(offsets[s] + 2, first), limits[s]
        count = min(offsets[s + 1], stop) - lo
        # Most steps are small in each channel, which a quicker loop can tell.
        for c in range(len(z)):
            for i in range(count):
                step = z[c, index(lo + i)] - z[c, index(lo + i - 1)]
                marks[index(lo + i)] |= step * step * len(z) > limit
        for i in range(count):
            if marks[index(lo + i)]:
                t, steps, bends = lo + i, 0.0, 0.0
                for c in range(len(z)):
                    step = z[c, t] - z[c, t - 1]
                    bend = step - (z[c, t - 1] - z[c, t - 2])
                    steps, bends = steps + step * step, bends + bend * bend
                marks[t] = steps > limit and bends > share * share * steps


@kernel
def short_runs(
    y: Floats, spans: Ints, ties: Floats, longest: int, steps: Floats, lengths: Ints
) -> None:
    """Sample, all along each span, the runs of at most `longest` equal values.

    Row k of `steps` gets the size of the step that ends each, and that of `lengths` its length.
    """
    room = steps.shape[1]
    for k in range(len(spans)):
        start, stop = spans[k, 0], spans[k, 1]
        i, run, count = start + 1, longest + 1, 0
        while i < stop and count < room:
            if abs(y[i] - y[i - 1]) <= ties[k]:
                run, i = run + 1, i + 1
                continue
            if run <= longest:
                steps[k, count], lengths[k, count], count = abs(y[i] - y[i - 1]), run, count + 1
            due = start + (count - room // 8) * (stop - start) // room
            run, i = (longest + 1, due) if due > i + 1 else (1, i + 1)
