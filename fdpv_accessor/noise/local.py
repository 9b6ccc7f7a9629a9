"""The noise along a series, from the steps between neighbouring samples."""

from functools import cached_property, partial, reduce

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..batch.pool import share
from ..kernels import local
from ..kernels.blocks import BLOCK, OCTET
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.spikes import short_runs

# The mean fourth power of a peak's height in unit Gaussian noise is 3.04; this has a margin for
# chance. Shocks that take some samples to fade are sought in the means of octets. There are few of
# those, so their margin is wider.
GAUSSIAN_PEAKS, GAUSSIAN_SHOCKS = 4.0, 6.0
# With this share of equal neighbours, the sensor's resolution sets a floor under the noise.
TIED_SHARE = 0.2
# Tied data is noisy, not a clean staircase, if many of its values are held this briefly.
BRIEF_RUN = 7
# Peaks count against at least this share of a series' mean variance. Else one flicker, in a stretch
# where the sensor was off, would give the whole series heavy tails.
QUIET_SHARE = 0.1
# Data with no noise count as rounded to this share of their largest step, so that the square of any
# gain is finite.
FINEST = 1e-55


class LocalNoise:
    """The noise of one channel of many series, in blocks."""

    def __init__(self, values: Floats, blocks: Blocks, sensor: LocalNoise | None = None) -> None:
        self.values, self.blocks = values, blocks
        count, series = int(blocks.firsts[-1]), len(blocks.lengths)
        self.steps = np.empty((6, count))
        share(partial(local.survey, values, blocks.table, self.steps), count, blocks.samples)
        # Where ties are common and the data flicker: the sensor's step, and how long it holds one.
        self.resolution, self.hold = np.zeros(series), np.zeros(series, np.int64)
        ties = ragged.sums(self.steps[local.TIES], blocks.firsts)
        if sensor is not None:
            self.resolution, self.hold = sensor.resolution, sensor.hold
        elif len(tied := (ties > TIED_SHARE * blocks.lengths).nonzero()[0]):
            self._study_ties(tied)
        pooled = np.empty((2, count))
        largest = np.maximum.reduceat(self.steps[local.LARGEST_STEP], blocks.firsts[:-1])
        resolution = np.maximum(self.resolution, FINEST * largest)

        def pool(first: int, stop: int) -> Floats:
            work, sums = np.empty((2, stop - first + 8)), np.empty((2, series))
            local.pool_blocks(
                self.steps, blocks.firsts, resolution, work, pooled, sums, first, stop
            )
            return sums

        means = reduce(np.add, share(pool, count, blocks.samples)) / blocks.counts
        # Of each block: a standard deviation that neither spikes nor changes move, and the variance
        # of white noise that has its steps.
        self.robust_std, self.variance = pooled[local.ROBUST_STD], pooled[local.POOLED_VARIANCE]
        self.mean_variance, self._second = means

    @property
    def magnitudes(self) -> Floats:
        """About the largest absolute value in each block."""
        magnitudes: Floats = self.steps[local.MAGNITUDE] + BLOCK * self.steps[local.SMALLER_STEP]
        return magnitudes

    def _study_ties(self, tied: Ints) -> None:
        blocks = self.blocks
        block = blocks.firsts[tied, None] + np.arange(9) * blocks.counts[tied, None] // 9
        large, usual = np.sort(
            [self.steps[r, block] for r in (local.LARGEST_STEP, local.MAGNITUDE)]
        )[..., 4]
        steps, runs = np.full((len(tied), 64), np.inf), np.full((len(tied), 64), BRIEF_RUN + 1)
        spans = blocks.offsets[tied[:, None] + np.arange(2)]
        short_runs(self.values, spans, local.TIE * large, BRIEF_RUN, steps, runs)
        count = (runs <= BRIEF_RUN).sum(axis=1)
        # Steps that would wipe out every digit of the usual values lead to a fill value, like 1e20.
        filled = (usual > 0) & (usual < np.finfo(float).eps * large)
        # It takes 32 brief runs, or four of one or two samples.
        noisy = (~filled & (count + 7 * (runs <= 2).sum(axis=1) >= 32)).nonzero()[0]
        steps.sort(axis=1)
        runs.sort(axis=1)
        self.resolution[tied[noisy]] = steps[noisy, count[noisy] // 4]
        self.hold[tied[noisy]] = runs[noisy, count[noisy] // 4]

    @cached_property
    def octets(self) -> Floats:
        """The mean of each octet, as one row."""
        return self.blocks.octet_means(self.values[None])

    @cached_property
    def _coarse(self) -> LocalNoise:
        return LocalNoise(self.octets[0], Blocks(self.blocks.octets))

    @property
    def roughness(self) -> Floats:
        """How many times larger the variance of the octets is than white noise would make it."""
        ratio: Floats = OCTET * self._coarse.mean_variance / self.mean_variance
        return ratio

    @cached_property
    def kurtosis(self) -> Floats:
        """Each series' excess kurtosis. A shock that takes some samples to fade shows in the means
        of several, whose kurtosis is that of the samples over their number."""
        shocks = self._coarse._peaks(GAUSSIAN_SHOCKS)
        if len(shaken := shocks.nonzero()[0]):  # one short event says nothing of the noise
            rest = self._coarse._without_top(shaken)._peaks(GAUSSIAN_SHOCKS)
            shocks[shaken] = np.minimum(shocks[shaken], rest)
        return np.maximum(self._peaks(GAUSSIAN_PEAKS), OCTET * shocks)

    def _without_top(self, series: Ints) -> LocalNoise:
        """Of some series, with the sharpest peak of each, and its two neighbours, flattened."""
        values, offsets = ragged.selected(self.values, self.blocks.offsets, series)
        first, last, heights = offsets[:-1], offsets[1:] - 1, np.zeros(len(values))
        np.abs(np.diff(values, 2), out=heights[1:-1])
        heights[first] = heights[last] = 0
        highest = ragged.spread(np.maximum.reduceat(heights, first), last + 1 - first)
        tops = (heights == highest).nonzero()[0]
        top = tops[tops.searchsorted(first)]
        level = (values[np.maximum(top - 2, first)] + values[np.minimum(top + 2, last)]) / 2
        values[np.minimum(np.maximum(top + np.array([[-1], [0], [1]]), first), last)] = level
        return LocalNoise(frozen(values), Blocks(offsets))

    def _peaks(self, usual: float) -> Floats:
        """The excess kurtosis, from the peaks and troughs, which steps do not make."""
        blocks = self.blocks
        least = ragged.spread(QUIET_SHARE * self.mean_variance, blocks.counts)
        units = np.maximum(self.variance, least)
        fourth = ragged.means(self.steps[local.FOURTH_MOMENT] / units / units, blocks.firsts)
        excess = fourth / np.minimum(np.maximum(self._second, 0.1), 1) ** 2 - usual
        return np.minimum(np.maximum(excess, 0), self.blocks.lengths)
