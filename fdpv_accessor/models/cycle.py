"""A cycle of any shape, which all segments share."""

from functools import partial

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..batch.chunks import Chunk
from ..batch.pool import share
from ..inputs.phases import Phases
from ..kernels.cycles import phase_means
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.residuals import subtract_cycle
from ..noise.local import LocalNoise
from ..noise.outliers import find_outliers

# A harmonic is clear if it has this many times the power of the error near its frequency, as one in
# a hundred would by chance. The others would carry a step, or the noise, from turn to turn.
CLEAR_HARMONIC = 5.0
# A guess takes this many turns, or up to twice as many. Its error then adds 0.1% to the variance.
GUESSED_TURNS = 1024


def less_cycle(values: Floats, cycle: Floats, bins: Ints) -> Floats:
    """Each value less that of the cycle in its bin."""
    out = np.empty(len(values))
    share(partial(subtract_cycle, frozen(values), frozen(cycle), bins, out), len(out), len(out))
    return out


class Cycle:
    """A value for each phase of each series."""

    def __init__(self, chunk: Chunk, phases: Phases) -> None:
        groups, sizes = chunk.groups, ragged.lengths_of(chunk.row_offsets)
        self.firsts = ragged.offsets_of(phases.bins[groups])
        steps = np.broadcast_to(phases.steps[chunk.rows], chunk.shape).reshape(-1)
        bins = ragged.spread(phases.bins[groups], sizes)
        turns = steps // bins  # with one divisor, this is much faster than divmod
        opening = ragged.distinct(chunk.per_sample(turns)).nonzero()[0]
        self._turns = ragged.union(opening, chunk.offsets)  # the samples that start one
        self.row_bins = np.subtract(steps, np.multiply(turns, bins, out=turns), out=turns)
        if len(groups) > 1:
            self.row_bins += self.firsts[:-1].repeat(sizes)
        self.bins = chunk.per_sample(self.row_bins)
        self.occupied, self.values = chunk.lengths > 0, np.zeros(self.firsts[-1])

    def at_phases(self, flags: Flags) -> Flags:
        """From a flag for each series that is not empty to one for each phase."""
        of_all = np.zeros(len(self.occupied), bool)
        of_all[self.occupied] = flags
        return of_all.repeat(ragged.lengths_of(self.firsts))

    def means(self, residuals: Floats, weights: Floats | None) -> Floats:
        """The mean at each phase, about the mean of all phases."""
        if weights is None:
            return self._centred(*self._phase_means(residuals, self.bins))
        means, seen = self._phase_means(residuals * weights, self.bins)
        return self._centred(
            means / np.where(seen, self._phase_means(weights, self.bins)[0], 1), seen
        )

    def _centred(self, means: Floats, seen: Flags) -> Floats:
        centres = ragged.sums(means, self.firsts) / np.maximum(ragged.sums(seen, self.firsts), 1)
        return np.where(seen, means - centres.repeat(ragged.lengths_of(self.firsts)), 0)

    def _phase_means(
        self, values: Floats, bins: Ints, trimmed: bool = False
    ) -> tuple[Floats, Flags]:
        """And which phases have any value."""
        out = np.zeros((4, self.firsts[-1]))
        phase_means(frozen(values), bins, trimmed, out)
        return out[0], out[1] > 0

    def first_guess(self, values: Floats, offsets: Ints) -> None:
        """From the values about the means of whole turns. A step spoils a turn or two, and those
        are the extremes at each phase, which are left out."""
        ends = self._turns.searchsorted(offsets)
        strides = np.maximum(ragged.lengths_of(ends) // GUESSED_TURNS, 1)
        used = -(-ragged.lengths_of(ends) // strides)
        series, ranks = ragged.owners(used), ragged.ranks(used)
        turns = ends[series] + ranks * strides[series]
        samples, counts = ragged.elements(self._turns, turns), ragged.lengths_of(self._turns)[turns]
        cuts, phases = ragged.offsets_of(counts), self.bins[samples]
        values = _without_spikes(values[samples], cuts[ragged.offsets_of(used)], phases)

        means = ragged.means(values, cuts)
        # The last turn may lack part of the cycle, so it takes the level of the one before.
        last = used.cumsum() - 1
        last = last[(used > 1) & (counts[last] < 0.9 * counts[last - 1])]
        means[last] = means[last - 1]
        # A trend would leave a sawtooth.
        rises = np.diff(means)[same := series[1:] == series[:-1]]
        trends = np.nan_to_num(ragged.medians(rises, series[1:][same], len(offsets) - 1))
        means[last] += trends[series[last]]
        centred = values - means.repeat(counts)
        self.values = self._centred(*self._phase_means(centred, phases, trimmed=True))
        # Half the difference between the odd turns and the even ones is as large as the error.
        left = (centred - self.values[phases]) * (1 - ranks % 2 * 2).repeat(counts)
        errors = self._centred(*self._phase_means(left, phases))
        bins = ragged.lengths_of(self.firsts)
        slopes = np.zeros(len(bins))
        slopes[self.occupied] = trends / strides
        self.values -= slopes.repeat(bins) * ((ragged.ranks(bins) + 0.5) / bins.repeat(bins) - 0.5)
        for count in np.unique(bins[bins > 4]).tolist():
            own = self.firsts[:-1][bins == count, None] + np.arange(count)
            self.values[own] = _clear_harmonics(self.values[own], errors[own])


def _without_spikes(values: Floats, offsets: Ints, phases: Ints) -> Floats:
    """A spike would shift the mean of its turn. One that comes in most turns is the cycle."""
    outliers = find_outliers(LocalNoise(frozen(values), Blocks(offsets)))
    own = phases[outliers.places]
    rare = 2 * np.bincount(own)[own] < np.bincount(phases)[own]
    values = values.copy()
    values[outliers.places[rare]] = outliers.medians[rare]
    return values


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
