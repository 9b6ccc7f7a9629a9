"""What the search works on, whatever the model: channels to be fitted by least squares."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from ..batch import ragged
from ..batch.blocks import NO_ROWS, Blocks, Runs
from ..batch.pool import SEGMENT_WORK, share
from ..kernels.blocks import BLOCK
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.moments import (
    LOCAL_VARIANCE,
    average_segments,
    kernel_shape,
    moment_table,
    neighbour_gains,
    raise_short_variances,
    summarise_segments,
)
from ..noise.local import LocalNoise
from ..noise.weights import unit_noise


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


@dataclass(frozen=True)
class Signal:
    """Many series, laid end to end. In each segment, each channel is regressed on the design."""

    channels: Floats  # channels × samples; all have about the same noise
    blocks: Blocks
    variance: Floats  # the channels' local variance in each block
    kurtosis: Floats  # of each series
    roughness: Floats  # V at a scale of eight samples, of each series
    least: Ints  # the shortest segment that the noise of each series cannot fake
    design: Floats  # regressors × samples, less the constant
    form: Form
    stride: int = 1  # samples of the data in each of these
    white: bool = False  # the noise is known to be white, Gaussian and even
    weights: Floats | None = None  # `variance` is then that of a sample of weight 1
    # A channel whose drift is described on its own, and the series in which it drifts.
    drifting: tuple[Signal, Flags] | None = None
    # Some channels and their octets, which are these channels' own unless those have been replaced.
    known_octets: tuple[Floats, Floats] | None = None
    # The cuts whose moments were last asked for, and those. Each step asks for them again.
    _last: dict[bytes, Floats] = field(default_factory=dict, init=False)

    @property
    def offsets(self) -> Ints:
        return self.blocks.offsets

    @property
    def lengths(self) -> Ints:
        return self.blocks.lengths

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of regressors and of channels."""
        return len(self.design), len(self.channels)

    @property
    def kernel_shape(self) -> tuple[int | None, int | None]:
        return kernel_shape(*self.shape)

    @property
    def df(self) -> int:
        """How many parameters change at a boundary."""
        return (len(self.design) + 1) * len(self.channels)

    @cached_property
    def _variance_row(self) -> Floats:
        return frozen(self.variance)[None]

    @classmethod
    def of(
        cls,
        local: LocalNoise,
        form: Form,
        least: Ints | int = 3,
        design: Floats = NO_ROWS,
        white: bool = False,
        weights: Floats | None = None,
    ) -> Signal:
        """The signal of one channel."""
        unit = local if weights is None else unit_noise(local.values, weights, local.blocks)
        variance, kurtosis, hold = unit.variance, local.kurtosis, local.hold
        if white:
            variance = unit.mean_variance.repeat(local.blocks.counts)
        if white or weights is not None:  # weights explain what would pass for heavy tails
            kurtosis, hold = np.zeros_like(kurtosis), np.zeros_like(hold)
        # Two values that a sensor holds are no more a segment than two samples are.
        least = np.maximum(least, 2 * hold * (hold > 1) + 1)
        noise = variance, kurtosis, local.roughness, least
        channels = local.values[None]
        known = channels, local.octets
        return cls(channels, local.blocks, *noise, design, form, 1, white, weights, None, known)

    @cached_property
    def octets(self) -> Floats:
        if self.known_octets and self.known_octets[0] is self.channels:
            return self.known_octets[1]
        return self.blocks.octet_means(self.channels)

    @cached_property
    def design_octets(self) -> Floats:
        return self.blocks.octet_means(self.design)

    @cached_property
    def mean_variance(self) -> Floats:
        return ragged.means(self.variance, self.blocks.firsts)

    def excerpts(self, series: Ints, length: int) -> Signal:
        """Whole blocks from the middle of some series."""
        count = length // BLOCK
        skipped = (self.blocks.counts[series, None] - count) // 2
        rows = (self.offsets[series, None] + BLOCK * skipped + np.arange(length)).reshape(-1)
        blocks = (self.blocks.firsts[series, None] + skipped + np.arange(count)).reshape(-1)
        return replace(
            self,
            channels=frozen(self.channels[:, rows]),
            blocks=Blocks(np.arange(len(series) + 1) * length),
            variance=self.variance[blocks],
            kurtosis=self.kurtosis[series],
            roughness=self.roughness[series],
            least=self.least[series],
            weights=None if self.weights is None else frozen(self.weights[rows]),
            design=frozen(self.design[:, rows]) if len(self.design) else NO_ROWS,
        )

    def _average(self, channels: Floats, cuts: Ints, table: Floats) -> None:
        given = channels, self.octets, self._variance_row, self.blocks.table, cuts, table
        self.blocks.share(
            partial(average_segments, *given), len(cuts) - 1, SEGMENT_WORK * len(cuts)
        )

    def local_variances(self, cuts: Ints) -> Floats:
        """The mean local variance of each segment."""
        table = np.empty((len(cuts) - 1, 2))
        self._average(NO_ROWS, cuts, table)
        return table[:, LOCAL_VARIANCE]

    def moments(self, cuts: Ints, scratch: int = 1) -> Floats:
        """A row for each segment, and some more for the kernels' use."""
        count, key = len(cuts) - 1, cuts.tobytes()
        if key not in self._last:
            self._last.clear()
            table = self._last[key] = moment_table(count, *self.shape)
            plain = not len(self.design) and self.weights is None
            self._average(self.channels if plain else NO_ROWS, cuts, table)
            if not plain:
                given = (
                    self.channels,
                    self.design,
                    self.weights,
                    cuts[:-1],
                    cuts[1:],
                    table,
                    self.kernel_shape[1],
                )
                share(partial(summarise_segments, *given), count, self.channels.size)
        table = moment_table(count + scratch, *self.shape)
        table[:count] = self._last[key]
        return table

    def tested_moments(self, cuts: Ints) -> Floats:
        """The `moments`, in which a short segment has at least the noise of its own steps.

        A burst of noise can be shorter than the blocks that measure it, and then fakes a level.
        """
        table = self.moments(cuts)
        if self.form.levels and not self.white and self.weights is None:
            raise_short_variances(self.channels, cuts, table)
        return table

    def gains(self, moments: Floats, rows: Ints, series: Ints) -> Floats:
        """Three rows: the gain of the boundary before each of `rows`, its local variance, and what
        that would be without heavy tails."""
        out = np.empty((3, len(rows)))
        neighbour_gains(moments, rows, self.kurtosis[series], *self.kernel_shape, out)
        return out

    def means(self, runs: Runs, spare: int = 0, design: bool = False) -> Floats:
        """Block means: a row for each channel, perhaps for each regressor, and last one for the
        local variance. Some `spare` columns follow."""
        q, c = self.shape
        out = np.empty((c + q * design + 1, runs.firsts[-1] + spare))
        if self.weights is not None:
            sums = self.blocks.means(runs, *self._weighted, self._variance_row)
            np.divide(sums[: len(out) - 1], sums[-2], out=out[:-1, : sums.shape[1]])
            np.divide(sums[-1], sums[-2], out=out[-1, : sums.shape[1]])
            return out
        self.blocks.means(runs, self.channels, self.octets, self._variance_row, out)
        if q and design:
            self.blocks.means(runs, self.design, out=out[c:])
        return out

    @cached_property
    def _weighted(self) -> tuple[Floats, Floats]:
        """The channels, the regressors and a row of ones, times the weights; and their octets."""
        assert self.weights is not None
        rows = np.empty((sum(self.shape) + 1, self.blocks.samples))
        for row, values in zip(rows, [*self.channels, *self.design, 1.0], strict=True):
            np.multiply(values, self.weights, out=row)
        return frozen(rows), self.blocks.octet_means(frozen(rows))


def signal_like(signal: Signal, channels: Floats, design: Floats, blocks: Blocks) -> Signal:
    """Other channels of the same series, with their own noise and no weights."""
    noises = [LocalNoise(row, blocks) for row in channels]
    first = Signal.of(noises[0], signal.form, design=design)
    if len(noises) == 1:
        return first
    variance = np.mean([noise.variance for noise in noises], axis=0)
    return replace(first, channels=channels, variance=variance)


@dataclass(frozen=True)
class Cuts:
    """Boundaries in order. The starts of the series and the end of the last are among them."""

    at: Ints
    fixed: Flags  # those, and pauses: they are neither moved nor tested

    def __getitem__(self, kept: Flags) -> Cuts:
        return Cuts(self.at[kept], self.fixed[kept])

    @property
    def free(self) -> Ints:
        return (~self.fixed).nonzero()[0]

    def joined(self, places: Ints) -> Cuts:
        """With free boundaries at more places."""
        if not len(places):
            return self
        at = ragged.union(self.at, places)
        fixed = np.zeros(len(at), bool)
        fixed[at.searchsorted(self.at[self.fixed])] = True
        return Cuts(at, fixed)


def typical_lengths(at: Ints, rows: Ints) -> Floats:
    """The geometric mean of the lengths on the two sides of some cuts.

    For white noise and for a random walk alike, V at that scale gives the variance of the
    difference of the two means.
    """
    return np.sqrt((at[rows] - at[rows - 1]) * (at[rows + 1] - at[rows]))


def beside(dropped: Flags, held: Flags) -> Ints:
    """Among the cuts that remain, those that were next to a dropped one and may move."""
    next_to = np.zeros(len(dropped), bool)
    next_to[1:] = dropped[:-1]
    next_to[:-1] |= dropped[1:]
    return (next_to[~dropped] & ~held).nonzero()[0]
