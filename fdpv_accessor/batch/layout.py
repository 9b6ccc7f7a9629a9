"""The samples that share boundaries: each series' own, or all those of any joint channel."""

from dataclasses import replace

import numpy as np

from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.gaps import filled
from ..noise.samples import NO_CLOCK, Clean, Samples
from ..noise.weights import relative
from . import ragged
from .chunks import Chunk, UnlikeSets


class Layout:
    def __init__(self, chunk: Chunk, samples: Samples, joint: int) -> None:
        """If `joint` is not 0, each run of that many series is a set of channels."""
        self.chunk, self.joint = chunk, joint
        self.sets = chunk.shape[0] // joint if joint else 1
        self.offsets, self.clock = samples.offsets, samples.clock
        self._rows: Ints | None = None
        self.missing: Flags | None = None  # channels that are not empty × shared samples
        if joint:
            if self.sets > 1 and (chunk.valid is not None or chunk.row_weights is not None):
                raise UnlikeSets
            self._rows = np.arange(chunk.shape[1])
            if chunk.valid is not None:
                valid = chunk.valid.reshape(chunk.shape)[chunk.lengths > 0]
                self._rows = np.flatnonzero(valid.any(axis=0))
                self.missing = ~valid[:, self._rows]
            self.offsets = np.arange(self.sets + 1) * len(self._rows)
            self.clock = (
                frozen(self.of_rows(chunk.timeline.clock)) if len(samples.clock) else NO_CLOCK
            )

    def of_rows(self, values: Floats) -> Floats:
        """From a value for each row of the timeline to one for each shared sample."""
        own = values[self.chunk.rows]
        if self._rows is None:
            return self.chunk.per_sample(own)
        return np.tile(own[self._rows], self.sets)

    def rows(self, places: Ints) -> Ints:
        """The chunk's row of each shared sample, in the first channel of its set."""
        if self._rows is None:
            return self.chunk.rows_of(places)
        sets, places = np.divmod(places, len(self._rows))
        return self.chunk.row_offsets[sets * self.joint] + self._rows[places]

    def places(self, rows: Ints) -> Ints:
        """The first shared sample from each of the timeline's rows on, in each series."""
        chunk = self.chunk
        rows = rows[(rows >= chunk.rows.start) & (rows < chunk.rows.stop)] - chunk.rows.start
        if self._rows is not None:
            return (self.offsets[:-1, None] + self._rows.searchsorted(rows)).reshape(-1)
        return chunk.samples_of(
            (np.arange(chunk.shape[0])[:, None] * chunk.shape[1] + rows).reshape(-1)
        )

    def shared_segments(self, cuts: Ints, offsets: Ints) -> Ints:
        """For each segment of each series that is not empty, the shared one that it belongs to."""
        if not self.joint:
            return np.arange(len(cuts) - 1)
        sets = self.chunk.lengths.nonzero()[0] // self.joint
        return ragged.elements(cuts.searchsorted(offsets), sets)

    def own_series(self, cuts: Ints, offsets: Ints) -> Ints:
        """For joint channels, the chunk's series that each of those segments lies in."""
        occupied, counts = self.chunk.lengths.nonzero()[0], np.diff(cuts.searchsorted(offsets))
        return occupied.repeat(counts[occupied // self.joint])

    def own_cuts(self, cuts: Ints) -> Ints:
        """Shared cuts among each channel's own samples, where a segment may be empty."""
        if self._rows is None:
            return cuts
        chunk, starts = self.chunk, cuts[self.shared_segments(cuts, self.offsets)]
        rows = chunk.row_offsets[self.own_series(cuts, self.offsets)]
        rows += self._rows[starts % len(self._rows)]
        return np.append(chunk.samples_of(rows), chunk.offsets[-1])

    def aligned(self, clean: Clean) -> Clean:
        """The channels on the shared samples, with their gaps filled."""
        if self.missing is None or self._rows is None:
            return clean
        samples, (count, n) = clean.samples, self.missing.shape
        values = np.zeros((count, n))
        values[~self.missing] = samples.values
        exog, weights = self.chunk.row_exog, self.chunk.row_weights
        offsets = np.arange(count + 1) * n
        if weights is not None:
            weights = relative(np.tile(weights[0, self._rows], count), offsets)
        return clean.like(
            replace(
                samples,
                values=frozen(filled(values, self.missing).reshape(-1)),
                offsets=offsets,
                weights=weights,
                clock=frozen(np.tile(self.clock, count)),
                exog=samples.exog
                if exog is None
                else frozen(np.tile(exog[:, 0, self._rows], count)),
            )
        )
