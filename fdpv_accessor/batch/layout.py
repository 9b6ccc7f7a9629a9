"""The samples that share boundaries: each series' own, or all those of any joint channel."""

from dataclasses import replace

import numpy as np

from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.gaps import filled
from ..noise.samples import NO_CLOCK, Clean, Samples
from ..noise.weights import relative
from .chunks import Chunk


class Layout:
    def __init__(self, chunk: Chunk, samples: Samples, joint: bool) -> None:
        self.chunk, self.joint = chunk, joint
        self.offsets, self.clock = samples.offsets, samples.clock
        self._rows: Ints | None = None
        self.missing: Flags | None = None  # channels that are not empty × shared samples
        if joint:
            self._rows = np.arange(chunk.shape[1])
            if chunk.valid is not None:
                valid = chunk.valid.reshape(chunk.shape)[chunk.lengths > 0]
                self._rows = np.flatnonzero(valid.any(axis=0))
                self.missing = ~valid[:, self._rows]
            self.offsets = np.array([0, len(self._rows)])
            self.clock = (
                frozen(self.of_rows(chunk.timeline.clock)) if len(samples.clock) else NO_CLOCK
            )

    def of_rows(self, values: Floats) -> Floats:
        """From a value for each row of the timeline to one for each shared sample."""
        own = values[self.chunk.rows]
        return self.chunk.per_sample(own) if self._rows is None else own[self._rows]

    def rows(self, places: Ints) -> Ints:
        """The chunk's row of each shared sample, in the first channel."""
        return self.chunk.rows_of(places) if self._rows is None else self._rows[places]

    def places(self, rows: Ints) -> Ints:
        """The first shared sample from each of the timeline's rows on, in each series."""
        chunk = self.chunk
        rows = rows[(rows >= chunk.rows.start) & (rows < chunk.rows.stop)] - chunk.rows.start
        if self._rows is not None:
            return self._rows.searchsorted(rows)
        return chunk.samples_of(
            (np.arange(chunk.shape[0])[:, None] * chunk.shape[1] + rows).reshape(-1)
        )

    def own_cuts(self, cuts: Ints) -> Ints:
        """Shared cuts among each channel's own samples, where a segment may be empty."""
        if self._rows is None:
            return cuts
        chunk = self.chunk
        rows = chunk.row_offsets[:-1][chunk.lengths > 0, None] + self._rows[cuts[:-1]]
        return np.append(chunk.samples_of(rows.reshape(-1)), chunk.offsets[-1])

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
