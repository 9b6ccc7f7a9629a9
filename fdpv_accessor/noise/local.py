"""The noise along a series, from the steps between neighbouring samples."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ragged
from ..kernels import blocks
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.spikes import short_runs

# Samples per estimate of the local noise, which is then pooled with two neighbouring blocks.
BLOCK = blocks.BLOCK
BLOCK_OCTAVE = BLOCK.bit_length() - 1
# Gaussian noise passes five standard deviations less than once in a million samples. The last
# digit keeps the limit off the grid of rounded data, where the units would decide.
GROSS_SIGMAS = 5.001
# For unit Gaussian noise: the mean of the smaller of two independent steps, and the mean fourth
# power of a peak's height (3.04), with a margin for chance.
MEAN_SMALLER_STEP, GAUSSIAN_PEAKS = 0.661, 4.0
# Shocks that take some samples to fade are sought in means of this many. There are few of those,
# so the margin for chance is wider.
SHOCK, GAUSSIAN_SHOCKS = 8, 6.0
# Smoothing raises a block's variance at most this many times, or a loud stretch would spread.
MOST_RAISED = 4.0
# With this share of equal neighbours, the sensor's resolution sets a floor under the noise.
TIED_SHARE = 0.2
# Tied data is noisy, not a clean staircase, if many of its values are held this briefly.
BRIEF_RUN = 7
# Differences under this share of a value are taken for the rounding of floats.
ROUNDING, LEAST_VARIANCE = 1e-11, 1e-100


class LocalNoise:
    """The noise of one channel of many series, in blocks."""

    def __init__(self, values: Floats, offsets: Ints) -> None:
        self._values, self.offsets, self.lengths = values, offsets, ragged.lengths_of(offsets)
        self.counts = np.maximum(self.lengths >> BLOCK_OCTAVE, 1)  # the last takes the remainder
        self.firsts = ragged.offsets_of(self.counts)
        self.edges = np.arange(0, BLOCK * self.firsts[-1] + 1, BLOCK)
        if len(self.counts) > 1:
            self.edges[:-1] += self.per_block(offsets[:-1] - BLOCK * self.firsts[:-1])
        self.edges[-1] = offsets[-1]
        self.survey = np.zeros((6, self.firsts[-1]))
        blocks.survey(
            values, self.edges, self.firsts, GROSS_SIGMAS / MEAN_SMALLER_STEP, self.survey
        )
        # Where ties are common and the data flicker: the sensor's step, and how long it holds one.
        self.resolution, self.hold = np.zeros(len(self.counts)), np.ones(len(self.counts), np.int64)
        ties = ragged.sums(self.survey[blocks.TIES], self.firsts)
        if len(tied := (ties > TIED_SHARE * self.lengths).nonzero()[0]):
            self._study_ties(values, tied)

    @property
    def magnitudes(self) -> Floats:
        """About the largest absolute value in each block."""
        magnitudes: Floats = (
            self.survey[blocks.MAGNITUDE] + BLOCK * self.survey[blocks.SMALLER_STEP]
        )
        return magnitudes

    def per_block(self, per_series: NDArray[Any]) -> NDArray[Any]:
        return per_series if len(per_series) == 1 else per_series.repeat(self.counts)

    def _louder_side(self, values: Floats) -> Floats:
        """Smoothed so that a rise in the noise is never underrated on its loud side."""
        out = np.empty(len(values))
        blocks.louder_side(values, self.firsts, out)
        return out

    def _study_ties(self, values: Floats, tied: Ints) -> None:
        block = self.firsts[tied, None] + np.arange(9) * self.counts[tied, None] // 9
        large = np.sort(self.survey[blocks.LARGEST_STEP, block], axis=1)[:, 4]
        steps, runs = np.full((len(tied), 64), np.inf), np.full((len(tied), 64), BRIEF_RUN + 1)
        spans = np.column_stack([self.offsets[tied], self.offsets[tied + 1]])
        short_runs(values, spans, blocks.TIE * large, BRIEF_RUN, steps, runs)
        count = (runs <= BRIEF_RUN).sum(axis=1)
        # Steps that would wipe out every digit of the usual values lead to a fill value, like 1e20.
        usual = np.median(self.survey[blocks.MAGNITUDE, block], axis=1)
        filled = (usual > 0) & (usual < np.finfo(float).eps * large)
        # It takes 32 brief runs, or four of one or two samples.
        noisy = np.flatnonzero(~filled & (count + 7 * (runs <= 2).sum(axis=1) >= 32))
        steps.sort(axis=1)
        runs.sort(axis=1)
        self.resolution[tied[noisy]] = steps[noisy, count[noisy] // 4]
        self.hold[tied[noisy]] = runs[noisy, count[noisy] // 4]

    @cached_property
    def robust_std(self) -> Floats:
        """The standard deviation of each block, which neither spikes nor changes move."""
        own, lasting = self.survey[blocks.SMALLER_STEP], np.empty(self.firsts[-1])
        blocks.opening(own, self.firsts, lasting)  # a burst of spikes raises a block or two
        std = self._louder_side(np.minimum(own, 2 * lasting) / MEAN_SMALLER_STEP)
        return np.maximum(std, self.per_block(self.resolution / 2), out=std)

    @cached_property
    def variance(self) -> Floats:
        """The variance of white noise that has each block's steps: half their variance."""
        variance = np.minimum(
            self.survey[blocks.VARIANCE] / 2, (GROSS_SIGMAS * self.robust_std) ** 2
        )
        variance = np.minimum(self._louder_side(variance), MOST_RAISED * variance)
        floor = np.maximum(self.resolution**2 / 12, LEAST_VARIANCE)  # Sheppard's q² / 12
        np.maximum(variance, self.per_block(floor), out=variance)
        return np.maximum(variance, (ROUNDING * self.magnitudes) ** 2, out=variance)

    @cached_property
    def _coarse(self) -> "LocalNoise":
        """The same of the means of SHOCK samples."""
        sizes = np.where(self.lengths < SHOCK, 1, SHOCK)
        firsts = ragged.offsets_of(np.maximum(self.lengths // SHOCK, 1))
        means = np.empty((1, firsts[-1]))
        blocks.block_means(self._values[None], self.offsets, sizes, firsts, means)
        return LocalNoise(frozen(means[0]), firsts)

    @property
    def roughness(self) -> Floats:
        """How many times larger the variance of those means is than white noise would make it."""
        coarse = self._coarse
        return (
            SHOCK
            * ragged.means(coarse.variance, coarse.firsts)
            / ragged.means(self.variance, self.firsts)
        )

    @cached_property
    def kurtosis(self) -> Floats:
        """Each series' excess kurtosis. A shock that takes some samples to fade shows in the means
        of several, whose kurtosis is that of the samples over their number."""
        shocks = self._coarse._peaks(GAUSSIAN_SHOCKS)
        if shocks.any():  # one short event is no habit of the noise
            shocks = np.minimum(shocks, self._coarse._without_top()._peaks(GAUSSIAN_SHOCKS))
        return np.maximum(self._peaks(GAUSSIAN_PEAKS), SHOCK * shocks)

    def _without_top(self) -> "LocalNoise":
        """The same with the sharpest peak of each series, and its two neighbours, flattened."""
        values, first, last = self._values.copy(), self.offsets[:-1], self.offsets[1:] - 1
        heights = np.abs(np.diff(values, 2, prepend=0, append=0))
        heights[first] = heights[last] = 0
        tops = np.flatnonzero(heights == np.maximum.reduceat(heights, first).repeat(self.lengths))
        top = tops[tops.searchsorted(first)]
        level = (values[np.maximum(top - 2, first)] + values[np.minimum(top + 2, last)]) / 2
        values[np.clip(top + np.array([[-1], [0], [1]]), first, last)] = level
        return LocalNoise(frozen(values), self.offsets)

    def _peaks(self, usual: float) -> Floats:
        """The excess kurtosis, from the peaks and troughs, which steps do not make."""
        fourth = ragged.means(self.survey[blocks.FOURTH_MOMENT] / self.variance**2, self.firsts)
        second = ragged.means(self.survey[blocks.VARIANCE] / self.variance, self.firsts) / 2
        excess = fourth / np.minimum(np.maximum(second, 0.1), 1) ** 2 - usual
        return np.minimum(np.maximum(excess, 0), self.lengths)
