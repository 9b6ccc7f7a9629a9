"""Samples that stand alone, and the steps of a sensor that rounds."""

from .jit import Floats, Ints, helper, kernel


@helper
def _median(y: Floats, buffer: Floats) -> float:
    for count in range(len(y)):
        at = count
        while at > 0 and buffer[at - 1] > y[count]:
            buffer[at], at = buffer[at - 1], at - 1
        buffer[at] = y[count]
    return buffer[len(y) // 2]


@kernel
def find_spikes(
    y: Floats, spans: Ints, limits: Floats, buffer: Floats, places: Ints, medians: Floats
) -> int:
    """Find the samples that lie over the limit from both the last good one and the local median.

    Each row of `spans` holds the start and stop of a block, those of its series, and the median's
    reach to either side. Returns how many `places` and `medians` were filled.
    """
    count = 0
    for k in range(len(limits)):
        first, stop, reach, limit = spans[k, 2], spans[k, 3], spans[k, 4], limits[k]
        for i in range(spans[k, 0], spans[k, 1]):
            follows = count > 0 and places[count - 1] == i - 1
            if (
                i - first >= reach
                and abs(y[i] - (medians[count - 1] if follows else y[i - 1])) <= limit
            ):
                continue
            # At an end the median lags, so a sample that carries on a trend is let be.
            inward = 1 if i - first < reach else -1 if stop - i <= reach else 0
            if inward and abs(y[i] - 2 * y[i + inward] + y[i + 2 * inward]) <= limit:
                continue
            lo = min(max(i - reach, first), stop - 2 * reach - 1)
            median = _median(y[lo : lo + 2 * reach + 1], buffer)
            if abs(y[i] - median) > limit:
                places[count], medians[count], count = i, median, count + 1
    return count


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
