"""What the search works on, whatever the model: channels to be fitted by least squares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import ragged
from ..kernels import blocks
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.moments import (
    LOCAL_VARIANCE,
    average_segments,
    moment_table,
    neighbour_gains,
    summarise_segments,
)
from ..noise.local import BLOCK_OCTAVE, LocalNoise

NO_DESIGN = frozen(np.empty((0, 0)))


@dataclass(frozen=True)
class Form:
    """What the search may assume about a model's changes."""

    lines: bool = False  # the design is time
    continuous: bool = False  # and the lines meet
    levels: bool = False  # the channels are levels, which can jump, or be approached with a lag
    # Noise that forgets within the time scale has a long-run V of up to `growth` times its fast V:
    # five for AR(1). What grows `drift` times or more is described in full.
    growth: float = 5.0
    drift: float = 12.0
    time_scale: float = 6.0  # with no `A`, it is this many times the cube root of the length
    shrinkage: float = 0.01  # the least by which the correlations of its channels are shrunk


@dataclass
class Signal:
    """Many series, laid end to end. In each segment, each channel is regressed on the design."""

    channels: Floats  # channels × samples; all have about the same noise
    offsets: Ints
    edges: Ints  # of the blocks that `variance` is about
    firsts: Ints  # the first block of each series
    variance: Floats  # the channels' local variance
    kurtosis: Floats  # of each series
    roughness: Floats  # V at a scale of eight samples, of each series
    least: Ints  # the shortest segment that the noise of each series cannot fake
    design: Floats  # regressors × samples, less the constant
    form: Form
    stride: int = 1  # samples of the data in each of these
    white: bool = False  # the noise is known to be white, Gaussian and even
    drifting: "Signal | None" = None  # a channel whose drift is described on its own

    @classmethod
    def of(
        cls,
        values: Floats,
        local: LocalNoise,
        form: Form,
        least: Ints | int = 3,
        design: Floats = NO_DESIGN,
        white: bool = False,
    ) -> "Signal":
        """The signal of one channel."""
        variance, kurtosis, hold = local.variance, local.kurtosis, local.hold
        if white:
            variance = ragged.means(variance, local.firsts).repeat(local.counts)
            kurtosis, hold = 0 * kurtosis, np.ones_like(hold)
        # Two values that a sensor holds are no more a segment than two samples are.
        least = np.maximum(least, np.where(hold > 1, 2 * hold + 1, 1))
        return cls(
            frozen(values)[None],
            local.offsets,
            local.edges,
            local.firsts,
            variance,
            kurtosis,
            local.roughness,
            least,
            design,
            form,
            white=white,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of regressors and of channels."""
        return len(self.design), len(self.channels)

    @property
    def df(self) -> int:
        """How many parameters change at a boundary."""
        return (len(self.design) + 1) * len(self.channels)

    @cached_property
    def lengths(self) -> Ints:
        return ragged.lengths_of(self.offsets)

    @cached_property
    def mean_variance(self) -> Floats:
        return ragged.means(self.variance, self.firsts)

    def excerpt(self, series: int, length: int) -> "Signal":
        """Whole blocks from the middle of one series."""
        first = (self.firsts[series] + self.firsts[series + 1] - (length >> BLOCK_OCTAVE)) // 2
        stop, own = first + (length >> BLOCK_OCTAVE), slice(series, series + 1)
        rows, edges = (
            slice(self.edges[first], self.edges[stop]),
            self.edges[first : stop + 1] - self.edges[first],
        )
        return replace(
            self,
            channels=frozen(self.channels[:, rows]),
            offsets=edges[[0, -1]],
            edges=edges,
            firsts=np.array([0, stop - first]),
            variance=self.variance[first:stop],
            kurtosis=self.kurtosis[own],
            roughness=self.roughness[own],
            least=self.least[own],
            design=frozen(self.design[:, rows]),
        )

    def variance_over(self, starts: Ints, stops: Ints) -> Floats:
        """The mean local variance of runs of samples, which must be in order."""
        out = np.empty(len(starts))
        blocks.step_means(self.variance, self.edges, starts, stops, out)
        return out

    def moments(self, cuts: Ints, scratch: int = 1) -> Floats:
        """A row for each segment, and some more for the kernels' use."""
        table, last = moment_table(len(cuts) - 1 + scratch, *self.shape), self._last
        if not (last and len(last[0]) == len(cuts) and (last[0] == cuts).all()):
            if len(self.design):
                summarise_segments(self.channels, self.design, cuts, table)
            else:
                average_segments(self.channels, cuts, table)
            table[: len(cuts) - 1, LOCAL_VARIANCE] = self.variance_over(cuts[:-1], cuts[1:])
            last[:] = cuts.copy(), table[: len(cuts) - 1].copy()
        else:
            table[: len(cuts) - 1] = last[1]
        return table

    @cached_property
    def _last(self) -> list[Any]:
        """The cuts whose moments were last asked for, and those. Each step asks for them again."""
        return []

    def gains(self, moments: Floats, rows: Ints, series: Ints, tails: bool = True) -> Floats:
        """Two rows: the gain of the boundary before each of `rows`, and its local variance."""
        out = np.empty((2, len(rows)))
        neighbour_gains(moments, rows, self.kurtosis[series] * tails, *self.shape, out)
        return out

    def coarsened(self, parts: list[Floats], octaves: Ints) -> tuple[Floats, Ints]:
        """Means over blocks of 2 ** octaves samples, and where each series' blocks start.

        There is a row for each row of the `parts`, and last one for the local variance.
        """
        firsts, sizes = ragged.offsets_of(self.lengths >> octaves), 1 << octaves
        out, row = np.empty((sum(map(len, parts)) + 1, firsts[-1])), 0
        for part in filter(len, parts):
            blocks.block_means(part, self.offsets, sizes, firsts, out[row : row + len(part)])
            row += len(part)
        blocks.regrid(self.variance, self.firsts, octaves - BLOCK_OCTAVE, firsts, out[-1])
        return out, firsts


@dataclass
class Cuts:
    """Boundaries in order. The starts of the series and the end of the last are among them."""

    at: Ints
    fixed: Flags  # those, and pauses: they are neither moved nor tested

    def __getitem__(self, kept: Flags) -> "Cuts":
        return Cuts(self.at[kept], self.fixed[kept])

    @property
    def free(self) -> Ints:
        return (~self.fixed).nonzero()[0]

    def joined(self, places: Ints) -> "Cuts":
        """With free boundaries at more places."""
        at = np.concatenate([self.at, places])
        at.sort(kind="stable")
        at = at[np.concatenate([[True], at[1:] != at[:-1]])]
        fixed = np.zeros(len(at), bool)
        fixed[at.searchsorted(self.at[self.fixed])] = True
        return Cuts(at, fixed)


def beside(dropped: Flags, held: Flags) -> Ints:
    """Among the cuts that remain, those that were next to a dropped one and may move."""
    next_to = np.zeros(len(dropped), bool)
    next_to[1:] = dropped[:-1]
    next_to[:-1] |= dropped[1:]
    return (next_to[~dropped] & ~held).nonzero()[0]
