"""Where boundaries may lie, and moving them to the best such place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..batch import ragged
from ..batch.pool import CUT_WORK
from ..kernels.blocks import OCTET
from ..kernels.jit import Flags, Floats, Ints
from ..kernels.locate import END, PLACES, relocate
from ..kernels.moments import moment_table
from ..kernels.room import pack
from ..noise.samples import NO_CLOCK
from .signal import Cuts, Signal

# Two lines are placed as a hinge unless a jump gains this many variances, as it would by chance
# in about one of 500 hinges.
JUMP_PENALTY = 10.0
# Cuts that move their neighbours' best places have mostly settled after this many sweeps.
MOST_SWEEPS = 4
# The cores share the cuts of a long series in stretches of this many samples.
STRETCH = 1 << 17


@dataclass(frozen=True)
class Rules:
    offsets: Ints
    least: Ints  # samples in a segment of each series
    clock: Floats  # empty unless stamps repeat, or there is a `span`
    span: float = 0.0  # the least time from a boundary to the next
    pauses: Ints | None = None  # the samples that follow one

    @classmethod
    def of(cls, signal: Signal) -> Rules:
        """With no rule but the least size that the signal's noise sets."""
        return cls(signal.offsets, signal.least, NO_CLOCK)

    @cached_property
    def frame(self) -> Cuts:
        """The boundaries that are given: the ends of the series, and their pauses."""
        at = self.offsets if self.pauses is None else ragged.union(self.offsets, self.pauses)
        return Cuts(at, np.ones(len(at), bool))

    def allowed(self, places: Ints) -> Ints:
        """Each place, or the next that parts no equal stamps."""
        if not len(self.clock):
            return places
        series = ragged.run_of(self.offsets, places)
        inner = places > self.offsets[series]
        places, stops = places[inner], self.offsets[series[inner] + 1]
        return ragged.first_later(self.clock, places, stops, self.clock[places - 1])

    def _closes(self, at: Ints) -> tuple[Ints, Flags]:
        """The series of the segment that ends at each place, and whether that is its last."""
        series = ragged.run_of(self.offsets, at - 1)
        return series, at == self.offsets[series + 1]

    def _last_starts(self, stops: Ints) -> Ints:
        """The last sample at which a segment that ends at each of `stops` can start."""
        series, closes = self._closes(stops)
        starts = stops - self.least[series]
        if not self.span:
            return starts
        ends = self.clock[stops - closes] - self.span
        return np.minimum(
            starts, ragged.first_later(self.clock, self.offsets[series], stops, ends) - 1
        )

    def around(self, at: Ints) -> Ints:
        """The places that lie just a shortest segment before and after the cuts."""
        series = ragged.run_of(self.offsets, at[:-1])
        stops = self.offsets[series + 1]
        after, before = np.minimum(at[:-1] + self.least[series], stops), self._last_starts(at[1:])
        if self.span:
            times = np.nextafter(self.clock[at[:-1]] + self.span, -np.inf)
            after = ragged.first_later(self.clock, after, stops, times)
        return self.allowed(np.append(after[after < stops], before[before > self.offsets[series]]))

    def latest(self, at: Ints) -> Ints:
        """For each cut, the number of the last one that leaves room for a segment up to it."""
        return np.concatenate([[-1], at.searchsorted(self._last_starts(at[1:]), "right") - 1])

    def moved(self, at: Ints, moving: Ints, places: Ints) -> Ints:
        """The cuts, with the `moving` ones at new places wherever the rules allow that."""
        new = at.copy()
        new[moving] = self.allowed(np.clip(places, at[moving - 1] + 1, at[moving + 1] - 1))
        while True:
            short = np.append((new[:-1] > self._last_starts(new[1:])), False)
            if not (undone := (short | np.roll(short, 1)) & (new != at)).any():
                return new
            new[undone] = at[undone]

    def packed(self) -> Ints:
        """As many boundaries as fit."""
        at, marks = self.frame.at, np.zeros(self.offsets[-1], bool)
        series, closes = self._closes(at[1:])
        pack(self.clock, at, closes, self.least[series], np.full(len(series), self.span), marks)
        return marks.nonzero()[0]

    def settled(self, signal: Signal, at: Ints, moving: Ints) -> Ints:
        """The cuts, with the `moving` ones at their best places beside each other."""
        due = moving
        for _ in range(MOST_SWEEPS):
            at, before = self.relocated(signal, at, due, 1.0), at
            moved = at != before
            if not len(due := moving[moved[moving - 1] | moved[moving + 1]]):
                break
        return at

    def relocated(
        self,
        signal: Signal,
        at: Ints,
        moving: Ints,
        noise: Floats | float,
        bounds: Ints | None = None,
    ) -> Ints:
        """The cuts, with the `moving` ones at their best places.

        `noise` is V for each of those. Rows of `bounds` get the 95% intervals of their cuts.
        """
        at = at.copy()
        if not len(moving):
            return at
        series, closes = self._closes(ends := at[moving + 1])
        zeros = signal.offsets - OCTET * signal.blocks.octets
        rows, local = np.empty((len(moving), 4), np.int64), signal.local_variances(at)
        rows.T[:] = moving, self.least[series], ends - closes, zeros[series]
        sides = np.empty((len(moving), 2))
        sides.T[:] = local[moving - 1] * noise, local[moving] * noise
        form, (q, c) = signal.form, signal.shape
        weighted = signal.weights is not None
        data = (
            signal.channels,
            signal.octets,
            signal.design if q or weighted else None,
            signal.weights,
        )
        penalty = 1e200 if form.continuous else JUMP_PENALTY * c * form.lines

        def move(own: Ints | slice) -> None:
            relocate(
                *data,
                self.clock if len(self.clock) else None,
                at,
                rows[own],
                self.span,
                penalty,
                sides[own],
                moment_table(2 * PLACES + 6, q, c) if q > 1 or weighted else None,
                np.empty(PLACES + 2, np.int64),
                np.empty((3 + 4 * c, PLACES + 2)),
                np.empty((0, 2), np.int64) if bounds is None else bounds,
            )

        if signal.blocks.samples < 2 * STRETCH:
            move(slice(None))
            return at
        # The first cut in each stretch waits, so that those on its two sides can move at once.
        stretch = (at[moving] - signal.offsets[series]) // STRETCH
        waits = ragged.distinct(stretch) & (stretch > 0) & (signal.lengths[series] >= 2 * STRETCH)
        seams, others = waits.nonzero()[0], (~waits).nonzero()[0]
        firsts = np.concatenate([[0], others.searchsorted(seams), [len(others)]])
        work = signal.channels.size if q else CUT_WORK * len(moving)
        signal.blocks.share(
            lambda first, stop: move(others[firsts[first] : firsts[stop]]), len(seams) + 1, work
        )
        rows[seams, END] = at[moving[seams] + 1] - closes[seams]  # those have moved
        move(seams)
        return at
