"""The typical distance between the samples of each series."""

import numpy as np

from ..kernels.jit import Floats, Ints

# In a longer series the median is that of this many steps. They are spread by the golden ratio,
# which falls in with no rhythm of the clock.
MOST_STEPS, GOLDEN = 1001, 0.6180339887498949


def median_spacings(clock: Floats, offsets: Ints) -> Floats:
    """Each series' median spacing; its mean spacing if most stamps repeat; 1 if it has none."""
    gaps = np.diff(offsets) - 1
    spacings = np.ones(len(gaps))
    # Series whose lengths lie within a factor of two share one padded array.
    magnitudes = np.frexp(gaps.clip(0, MOST_STEPS))[1]
    for magnitude in np.unique(magnitudes[gaps > 0]):
        alike = np.flatnonzero(magnitudes == magnitude)
        count, first = gaps[alike, None], offsets[alike, None]
        taken = count.clip(max=MOST_STEPS)
        j = np.arange(taken.max())
        at = first + np.where(count > taken, j * GOLDEN % 1 * count, j % count).astype(np.int64)
        steps = np.sort(np.where(j < taken, clock[at + 1] - clock[at], np.inf))
        median = np.take_along_axis(steps, np.hstack([(taken - 1) // 2, taken // 2]), 1).mean(1)
        mean = ((clock[first + count] - clock[first]) / count)[:, 0]
        spacings[alike] = np.where(median > 0, median, np.where(mean > 0, mean, 1.0))
    return spacings
