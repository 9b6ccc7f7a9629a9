"""The blocks into which series are cut, and means over them."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..kernels.blocks import BLOCK, BLOCK_OCTAVE, OCTET, OCTET_OCTAVE, block_means
from ..kernels.jit import Floats, Ints, frozen
from . import ragged
from .pool import share

NO_ROWS = frozen(np.empty((0, 0)))
_OCTAVES = np.array([[0], [OCTET_OCTAVE], [BLOCK_OCTAVE]])


class Runs(NamedTuple):
    """Stretches of series, each in blocks of its own size."""

    series: Ints
    starts: Ints  # the first sample of each
    octaves: Ints  # a block has 2 ** octaves samples
    firsts: Ints  # the number of each one's first block, and the count of all

    def part(self, first: int, stop: int) -> Runs:
        if stop - first == len(self.series):
            return self
        own, firsts = slice(first, stop), self.firsts[first : stop + 1]
        return Runs(self.series[own], self.starts[own], self.octaves[own], firsts - firsts[0])

    def tiled(self, size: int) -> Runs:
        """With the long ones cut into runs of `size` blocks."""
        firsts, owner = ragged.tiled(self.firsts, size)
        if firsts is self.firsts:
            return self
        starts = self.starts[owner] + ((firsts[:-1] - self.firsts[owner]) << self.octaves[owner])
        return Runs(self.series[owner], starts, self.octaves[owner], firsts)


class Blocks:
    """Series that are not empty, laid end to end, in octets of 8 samples and blocks of 32.

    The last block of a series takes the remainder, and the last octet leaves it out. A series that
    is shorter still has one of each.
    """

    def __init__(self, offsets: Ints) -> None:
        self.lengths = ragged.lengths_of(offsets)
        counts = np.maximum(self.lengths >> _OCTAVES, 1)
        self.table = np.zeros((3, len(offsets)), np.int64)
        counts.cumsum(axis=1, out=self.table[:, 1:])
        # The first sample, octet and block of each series.
        self.offsets, self.octets, self.firsts = self.table[0], self.table[1], self.table[2]
        self.counts, self.series = counts[2], np.arange(len(self.lengths))
        self.samples = int(offsets[-1])

    @cached_property
    def edges(self) -> Ints:
        """The first sample of each block, and the count of all."""
        edges = np.arange(0, BLOCK * self.firsts[-1] + 1, BLOCK)
        edges[:-1] += ragged.spread(self.offsets[:-1] - BLOCK * self.firsts[:-1], self.counts)
        edges[-1] = self.samples
        return edges

    def share[R](self, job: Callable[[int, int], R], count: int, work: int) -> list[R]:
        """`parallel.share`, for a job that reads the octets and does `work` beside that."""
        return share(job, count, min(work + self.samples // OCTET, self.samples))

    def runs(self, octaves: Ints, series: Ints | None = None) -> Runs:
        """Whole series, by default each in turn."""
        series = self.series if series is None else series
        firsts = ragged.offsets_of(self.lengths[series] >> octaves)
        return Runs(series, self.offsets[series], octaves, firsts)

    def means(
        self,
        runs: Runs,
        rows: Floats,
        octets: Floats = NO_ROWS,
        variance: Floats = NO_ROWS,
        out: Floats | None = None,
    ) -> Floats:
        """The block means of `rows`, whose `octets` save time, and of a row of block `variance`."""
        count = int(runs.firsts[-1])
        out = np.empty((len(rows) + len(variance), count)) if out is None else out
        job = partial(block_means, rows, octets, variance, self.table, *runs, out)
        self.share(job, count, OCTET * count * len(rows))
        return out

    def octet_means(self, rows: Floats) -> Floats:
        octaves = OCTET_OCTAVE * (self.lengths >= OCTET)
        return frozen(self.means(Runs(self.series, self.offsets[:-1], octaves, self.octets), rows))
