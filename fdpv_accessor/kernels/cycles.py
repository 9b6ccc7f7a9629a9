"""The values of a cycle."""

from .jit import Floats, Ints, kernel


@kernel
def phase_means(values: Floats, bins: Ints, trimmed: bool, out: Floats) -> None:
    """Fill the first two rows of `out`, which comes as zeros, with each bin's mean and count.

    If `trimmed`, a bin of three or more leaves out its least and its greatest value.
    """
    totals, counts, least, most = out[0], out[1], out[2], out[3]
    for i in range(len(values)):
        b, value = bins[i], values[i]
        counts[b] += 1
        if not trimmed:
            totals[b] += value
        elif counts[b] == 1:
            least[b] = most[b] = value
        else:
            if counts[b] > 2:  # the extremes stay out of the sum, which a huge one would spoil
                totals[b] += min(max(value, least[b]), most[b])
            least[b], most[b] = min(least[b], value), max(most[b], value)
    for b in range(len(totals)):
        if trimmed and counts[b] <= 2:
            totals[b] = (least[b] + most[b]) / 2
        else:
            totals[b] /= max(counts[b] - 2 * trimmed, 1)
