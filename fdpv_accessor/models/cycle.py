"""A cycle of any shape, which all segments share."""

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..batch.chunks import Chunk
from ..inputs.phases import Phases
from ..kernels.cycles import phase_means
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.local import LocalNoise
from ..noise.outliers import find_outliers

# A harmonic is clear if it has this many times the power of the error near its frequency, as one in
# a hundred would by chance. The others would carry a step, or the noise, from turn to turn.
CLEAR_HARMONIC = 5.0


class Cycle:
    """A value for each phase of each series."""

    def __init__(self, chunk: Chunk, phases: Phases) -> None:
        groups, sizes = chunk.groups, ragged.lengths_of(chunk.row_offsets)
        self.firsts = ragged.offsets_of(phases.bins[groups])
        steps = np.broadcast_to(phases.steps[chunk.rows], chunk.shape).reshape(-1)
        bins = ragged.spread(phases.bins[groups], sizes)
        turns = steps // bins  # with one divisor, this is much faster than divmod
        self._odd = chunk.per_sample(turns) & 1 == 1
        self._turns = ragged.distinct(chunk.per_sample(turns))  # the samples that open one
        self.row_bins = np.subtract(steps, np.multiply(turns, bins, out=turns), out=turns)
        self.row_bins += ragged.spread(self.firsts[:-1], sizes)
        self.bins = chunk.per_sample(self.row_bins)
        self.occupied, self.values = chunk.lengths > 0, np.zeros(self.firsts[-1])

    def means(self, residuals: Floats, trimmed: bool, weights: Floats | None = None) -> Floats:
        """The mean at each phase, about the mean of all phases."""
        means, seen = self._phase_means(
            residuals if weights is None else residuals * weights, trimmed
        )
        if weights is not None:
            means = means / np.where(seen, self._phase_means(weights, trimmed)[0], 1)
        centres = ragged.sums(means, self.firsts) / np.maximum(ragged.sums(seen, self.firsts), 1)
        return np.where(seen, means - centres.repeat(ragged.lengths_of(self.firsts)), 0)

    def _phase_means(self, values: Floats, trimmed: bool) -> tuple[Floats, Flags]:
        """And which phases have any value."""
        out = np.zeros((4, self.firsts[-1]))
        phase_means(frozen(values), self.bins, trimmed, out)
        return out[0], out[1] > 0

    def _without_spikes(self, values: Floats, offsets: Ints) -> Floats:
        """A spike would shift the mean of its turn. One that comes in most turns is the cycle."""
        outliers = find_outliers(LocalNoise(frozen(values), Blocks(offsets)))
        if not len(bins := self.bins[outliers.places]):
            return values
        rare = 2 * np.bincount(bins)[bins] < np.bincount(self.bins)[bins]
        values = values.copy()
        values[outliers.places[rare]] = outliers.medians[rare]
        return values

    def first_guess(self, values: Floats, offsets: Ints) -> None:
        """From the values about the means of whole turns. A step spoils a turn or two, and those
        are the extremes at each phase, which are left out."""
        values = self._without_spikes(values, offsets)
        cuts = ragged.union(self._turns.nonzero()[0], offsets)
        counts, series = ragged.lengths_of(cuts), ragged.run_of(offsets, cuts[:-1])
        means = ragged.means(values, cuts)
        # The last turn may lack part of the cycle, so it takes the level of the one before.
        last = cuts.searchsorted(offsets[1:]) - 1
        last = last[
            (last > 0)
            & (series[last - 1] == series[last])
            & (counts[last] < 0.9 * counts[last - 1])
        ]
        means[last] = means[last - 1]
        # A trend would leave a sawtooth.
        rises = np.diff(means)[same := series[1:] == series[:-1]]
        trends = np.nan_to_num(ragged.medians(rises, series[1:][same], len(offsets) - 1))
        means[last] += trends[series[last]]
        centred = ragged.in_tiles(lambda tile: values[tile.own] - tile.spread(means), cuts)
        self.values = self.means(centred, trimmed=True)
        left = centred - self.values[self.bins]
        # Half the difference between the odd turns and the even ones is as large as the error.
        errors = self.means(np.where(self._odd, left, -left), trimmed=False)
        bins = ragged.lengths_of(self.firsts)
        slopes = np.zeros(len(bins))
        slopes[self.occupied] = trends
        self.values -= slopes.repeat(bins) * ((ragged.ranks(bins) + 0.5) / bins.repeat(bins) - 0.5)
        for count in np.unique(bins[bins > 4]).tolist():
            own = self.firsts[:-1][bins == count, None] + np.arange(count)
            self.values[own] = _clear_harmonics(self.values[own], errors[own])


def _clear_harmonics(cycles: Floats, errors: Floats) -> Floats:
    """Each row of `cycles`, less the harmonics that are no larger than in its `errors`."""
    waves = np.fft.rfft(cycles)
    rank = np.arange(waves.shape[1])
    noise = np.abs(np.fft.rfft(errors)) ** 2
    noise[:, 0] = 0
    sums = noise.cumsum(axis=1)
    lo, hi = np.maximum(rank * 2 // 3 - 2, 0), np.minimum(rank * 3 // 2 + 2, rank[-1])
    noise = (sums[:, hi] - sums[:, lo]) / (hi - lo)
    clear = np.abs(waves) ** 2 > CLEAR_HARMONIC * noise
    return np.fft.irfft(waves * clear, cycles.shape[1])
