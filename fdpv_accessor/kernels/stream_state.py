"""What the monitor remembers of a stream.

These records are saved by `Monitor.to_dict`, field by field. To change a field, its meaning or a
size here is to make a new format, and `monitor/saved.py` must then convert the older ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import scalar

type Record = Any
type Records = NDArray[np.void]

# The sizes of the rings, in which entry k lies at k % size: the latest samples, the sums at the
# edges of the latest blocks, and the places at which the latest blocks start.
QUEUE, EDGES, STARTS = 32, 64, 16
# A test compares a window of the latest blocks with a reference just before it. An equal reference
# is the paper's, and suits noise that wanders; in other noise, a long one has less variance.
WINDOWS = (6, 8)
REFERENCES = (6, 8, 12, 16, 24, 36, 54)
# The ticks of a row whose time is missing, and of one whose time is its position.
NO_TIME = np.iinfo(np.int64).min
POSITION = NO_TIME + 1

STREAM = np.dtype(
    [
        # The settings.
        ("spread_channel", "i8"),  # the channel that holds the spread, or -1
        ("min_change", "f8"),
        ("direction", "i8"),  # 1, -1, or 0 for both
        ("reach", "i8"),  # the longest burst that is a spike
        ("due", "i8"),  # the number of samples at which the noise is next fitted
        # The rows.
        ("n_rows", "i8"),
        ("n_late", "i8"),
        ("first_tick", "i8"),
        ("first_value", "f8"),
        ("latest", "i8"),  # the latest tick
        ("ties", "i8"),  # the rows that were read at that tick
        ("repeats", "i8"),  # those of them that a replay has yet to pass
        # The latest samples, of which those from `n_judged` on may yet be spikes.
        ("n_samples", "i8"),
        ("n_judged", "i8"),
        ("n_spikes", "i8"),
        ("n_pairs", "i8"),  # the spikes that came straight after another
        ("after_spike", "i8"),  # the sample that follows the last spike
        ("values", "f8", 2 * QUEUE),  # the ring twice, so that any run of it is contiguous
        ("rows", "i8", QUEUE),
        ("ticks", "i8", QUEUE),
        ("smaller_step", "f8"),
        ("raw_variance", "f8"),  # from all the steps, with those of spikes
        ("resolution", "f8"),  # the smallest step so far
        ("clean", "f8", 2),  # the last sample that was judged, and the one before
        # The variance of white noise that has the samples' steps, with three memories.
        ("short_variance", "f8"),
        ("variance", "f8"),
        ("long_variance", "f8"),
        ("peaks", "f8"),  # the mean fourth power of their heights, in local standard deviations
        # The last measure of spread, and the same variance for those.
        ("root", "f8"),
        ("root_variance", "f8"),
        # The segment since the last change: its samples, and the first value of each channel.
        ("length", "i8"),
        ("origin", "f8", 2),
        # The changes, whether or not they were reported, and the last of them.
        ("n_changes", "i8"),
        ("start_row", "i8"),
        ("start_tick", "i8"),
        ("level", "f8"),
        ("change", "f8"),
        ("p_adjusted", "f8"),
    ]
)
_TESTS = len(WINDOWS), len(REFERENCES)
# One channel of one stream, in blocks of 2 ** octave samples.
OCTAVE = np.dtype(
    [
        # The sums of the segment's values and local variances, up to the edge of each block.
        ("sums", "f8", EDGES),
        ("variances", "f8", EDGES),
        ("rows", "i8", STARTS),
        ("ticks", "i8", STARTS),
        ("allan", "f8", 4),  # as `allan_variances` sums them
        ("most_energy", "f8"),
        ("tries", "f8"),
        # For each window, and each longest reference that a segment has room for: the reference to
        # use, the squared difference of means that raises an alarm, in local variances, and the
        # degrees of freedom of that. A limit of 0 turns its test off.
        ("references", "i8", _TESTS),
        ("limits", "f8", _TESTS),
        ("df", "f8", _TESTS),
    ]
)


@scalar
def slot(k: int, size: int) -> int:
    """Where entry k lies in a ring. Its size is a power of two, and this is faster than %."""
    return k & size - 1
