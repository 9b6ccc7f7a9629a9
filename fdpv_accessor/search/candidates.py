"""Step 1: the peaks of the filtered derivative at every scale, and its variance there."""

from dataclasses import dataclass

import numpy as np

from .. import ragged
from ..kernels.derivative import RELATIVE, TYPICAL, scan
from ..kernels.jit import Floats, Ints, frozen
from ..noise.curve import LEAST_RELATIVE, interpolate
from .signal import Signal

# Orthonormal contrasts of four blocks. The first compares two means. The other two are blind to a
# line, and see a kink and a jump.
STEP = np.array([[-1.0, -1, 1, 1]]) / 2
KINK_AND_JUMP = np.array([[1, -1, -1, 1] / np.sqrt(4), [-1, 3, -3, 1] / np.sqrt(20)])
# The derivative's variance is winsorised at this many times that of the scale before. Smooth noise
# grows eightfold from one to the next, so what is larger still is a change.
WINSOR = 20.0
# Fast noise is measured with windows of this share of the time scale, to which slower variation
# adds little.
FAST = 1 / 6


@dataclass
class Candidates:
    places: Ints
    octaves: Ints  # of each series' finest blocks
    last: Ints  # its coarsest scale
    log_variance: Floats  # V at each scale, changes and all
    slow_variance: Floats  # the typical V at FAST times the time scale, in the data's units
    total_variance: Floats  # of all channels, on the finest blocks
    raised: Floats  # the V under which no change is sought, if the derivative shows as much

    def variance(self, series: Ints, windows: Floats) -> Floats:
        return np.exp(interpolate(self.log_variance, series, windows, self.octaves + 1, self.last))

    @property
    def least_variance(self) -> Floats:
        """The least V at the scales that have many windows, or 1 if that is less, and `raised`."""
        rows = np.arange(len(self.last))
        least = np.minimum.accumulate(self.log_variance, axis=1)[rows, np.maximum(self.last - 3, 0)]
        return np.minimum(np.exp(least), 1) * self.raised


def find_candidates(
    signal: Signal, time_scales: Floats, windows: Ints | None, raised: Floats
) -> Candidates:
    """Scan from about a quarter of the `windows` on, or else from the finest scale that pays."""
    n = signal.lengths
    if windows is None:
        # The price of a change grows with n, and with it the shortest window that can tell one.
        octaves = (n >= 768).astype(np.int64) + (n >= 1 << 17)
    else:
        octaves = ragged.octaves(np.minimum(windows // 8, n // 8))
    means, firsts = signal.coarsened([_scores(signal)], octaves)
    blocks = ragged.lengths_of(firsts)
    last, most = np.maximum(ragged.octaves(blocks) - 2, 0), int(blocks.max())
    slow = np.minimum(np.maximum(np.log2(time_scales * FAST / 2) - octaves, 0), last)

    total = sum(ragged.moments(row, firsts)[1] for row in means[:-1]) / blocks
    variances, peaks = np.ones((len(n), 2, last.max() + 1)), np.zeros(firsts[-1] + 1, bool)
    contrasts = KINK_AND_JUMP if signal.form.lines else STEP
    scan(
        means,
        firsts,
        1 << octaves,
        slow.astype(np.int64),
        contrasts,
        raised,
        WINSOR,
        LEAST_RELATIVE,
        np.empty((len(means), most // 2 + 1)),
        np.empty(most),
        variances,
        peaks,
    )
    block = peaks.nonzero()[0]
    series, rows = ragged.run_of(firsts, block), np.arange(len(n))
    places = signal.offsets[series] + ((block - firsts[series]) << octaves[series])

    logs, fast = np.log(variances + 1e-300).swapaxes(0, 1).copy(), 2 ** (slow + 1)
    # The squared mean root of χ² / df is about 1 / (1 + 0.57 / df): 2 / π for one.
    typical = np.exp(interpolate(logs[TYPICAL], rows, fast, 0 * octaves + 1, last))
    typical *= 1 + 0.57 / ((len(means) - 1) * len(contrasts))
    # Where events are sparse, most windows are empty, and the mean root says too little.
    white = np.exp(np.minimum(interpolate(logs[RELATIVE], rows, fast, 0 * octaves + 1, last), 0))
    slow_variance = np.maximum(typical, white * signal.mean_variance)
    return Candidates(places, octaves, last, logs[RELATIVE], slow_variance, total, raised)


def _scores(signal: Signal) -> Floats:
    """Series whose means move when a parameter does: for a coefficient, regressor × residual."""
    if signal.form.lines or not len(signal.design):
        return signal.channels
    n, (q, c) = signal.lengths, signal.shape
    x = signal.design - ragged.spread(ragged.means(signal.design, signal.offsets), n)
    x /= ragged.spread(np.sqrt(ragged.means(x * x, signal.offsets)) + 1e-300, n)
    scores = np.empty((q + 1, c, x.shape[1]))
    scores[0] = signal.channels - ragged.spread(ragged.means(signal.channels, signal.offsets), n)
    np.multiply(x[:, None], scores[0], out=scores[1:])
    return frozen(scores.reshape(-1, x.shape[1]))
