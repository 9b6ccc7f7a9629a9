"""Many streams as bare arrays. The kernel reads rows, and stops whenever it needs new limits."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..kernels.jit import Floats, Ints, frozen
from ..kernels.stream import ALARM, read_rows
from ..kernels.stream_state import NO_TIME, OCTAVE, QUEUE, STREAM, Records
from ..noise.outliers import LEAST_REACH, MOST_REACH, reach_for
from .limits import renew_limits, tries

# Of each model: its number of channels, and which of them holds the spread.
CHANNELS = frozendict(mean=(1, -1), variance=(1, 0), meanvar=(2, 1))
DIRECTIONS = frozendict(both=0, up=1, down=-1)
# The noise is first fitted to this many samples. No alarm comes before.
WARM_UP = 64
# It is fitted again after each change, and when the stream has grown by a share or a number.
REFIT_SHARE, REFIT_SAMPLES = 1 / 8, 1 << 16
# One excursion of three samples is an event to `segment`, unless more follow. A stream cannot know.
FIRST_REACH = LEAST_REACH + 1
# Until the first fit, an energy is capped only to keep it finite.
FIRST_MOST_ENERGY = 1e6
# A window passes for `A` if it has this share of it. The windows lie up to 1.5 times apart.
NEAR_ENOUGH = 0.8

CHANGE = np.dtype(
    [
        ("stream", "i8"),
        ("start_tick", "i8"),
        ("start_pos", "i8"),
        ("detected_tick", "i8"),
        ("detected_pos", "i8"),
        ("level", "f8"),
        ("change", "f8"),
        ("p_adjusted", "f8"),
    ]
)
# From the latest ticks of some streams, in order, to the `A` of each in samples.
type Windows = Callable[[Ints], Floats]


@dataclass
class Bank:
    p1: float
    model: str
    direction: str
    streams: Records
    octaves: Records  # streams × channels × octaves
    changes: list[Records] = field(default_factory=list)
    count: int = 0  # of the changes

    @classmethod
    def empty(cls, p1: float, model: str, direction: str) -> Bank:
        octaves = _blank(0, CHANNELS[model][0], WARM_UP.bit_length())
        return cls(p1, model, direction, np.zeros(0, STREAM), octaves)

    def add(self, min_changes: Floats) -> None:
        """Open a stream for each of `min_changes`."""
        streams = np.zeros(len(min_changes), STREAM)
        streams["spread_channel"] = CHANNELS[self.model][1]
        streams["direction"] = DIRECTIONS[self.direction]
        streams["min_change"] = min_changes
        streams["reach"] = FIRST_REACH
        streams["due"] = WARM_UP
        streams["latest"] = NO_TIME
        self.octaves = _joined(self.octaves, _blank(len(streams), *self.octaves.shape[1:]), 0)
        self.streams = _joined(self.streams, streams, 0)

    def read(
        self, values: Floats, ticks: Ints, jobs: Ints, rows: Ints | None, windows: Windows | None
    ) -> Records:
        """Do the `jobs` of `read_rows`, and return the changes.

        They come in the order of the `rows` that raised them, which no cut into chunks can alter.
        """
        values, found, places = frozen(values), [], []
        self._notice_replays(values, ticks, jobs)
        try:
            while len(jobs):
                needs = np.empty(len(jobs), np.int64)
                read_rows(self.streams, self.octaves, values, ticks, jobs, needs, self.p1)
                if len(alarmed := jobs[needs & ALARM > 0]):
                    found.append(self._last_changes(alarmed[:, 0]))
                    places.append(alarmed[:, 2] - 1)
                self._refit(jobs[needs > 0, 0], windows)
                jobs = jobs[jobs[:, 2] < jobs[:, 3]]
        finally:  # after Ctrl-C too, the changes must be those of the rows that were read
            changes = self._keep(found, places, rows)
        return changes

    def serve(self, needs: int, windows: Windows | None) -> Records:
        """Do what `read_row` says that the first stream needs, and return its change, if any."""
        first = np.zeros(1, np.int64)
        changes = self._keep([self._last_changes(first)] if needs & ALARM else [], [first], None)
        self._refit(first, windows)
        return changes

    def all_changes(self) -> Records:
        self.changes = [np.concatenate([np.zeros(0, CHANGE), *self.changes])]
        return self.changes[0]

    def _keep(self, found: list[Records], places: list[Ints], rows: Ints | None) -> Records:
        if not found:
            return np.zeros(0, CHANGE)
        changes, at = np.concatenate(found), np.concatenate(places)
        changes = changes[np.lexsort([changes["stream"], at if rows is None else rows[at]])]
        self.changes.append(changes)
        self.count += len(changes)
        return changes

    def _notice_replays(self, values: Floats, ticks: Ints, jobs: Ints) -> None:
        """A stream with only one time so far has no earlier row to show that it is read again."""
        own, variable, first = jobs[:, 0], jobs[:, 1], jobs[:, 2]
        streams = self.streams
        tied = streams["latest"][own] == streams["first_tick"][own]
        tied &= ticks[first] == streams["first_tick"][own]
        if tied.any():
            old, new = streams["first_value"][own], values[variable, first]
            replayed = own[tied & ((old == new) | (np.isnan(old) & np.isnan(new)))]
            streams["repeats"][replayed] = streams["ties"][replayed]

    def _last_changes(self, alarmed: Ints) -> Records:
        streams, changes = self.streams[alarmed], np.empty(len(alarmed), CHANGE)
        changes["stream"] = alarmed
        changes["start_pos"] = streams["start_row"]
        changes["detected_tick"] = streams["latest"]
        changes["detected_pos"] = streams["n_rows"] - 1
        for name in ("start_tick", "level", "change", "p_adjusted"):
            changes[name] = streams[name]
        return changes

    def _refit(self, waiting: Ints, windows: Windows | None) -> None:
        """Fit the noise of some streams, and set their limits until the next fit."""
        if not len(waiting):
            return
        streams = self.streams
        n, spikes = streams["n_samples"][waiting], streams["n_spikes"][waiting]
        due = n + np.minimum(n * REFIT_SHARE, REFIT_SAMPLES).astype(np.int64)
        self._deepen(int(due.max()).bit_length())
        if spikes.any():
            reach = np.minimum(reach_for(spikes, streams["n_pairs"][waiting], n), MOST_REACH)
            streams["reach"][waiting] = np.maximum(reach, FIRST_REACH)
        shortest: Floats = np.zeros(len(n))
        if windows is not None:
            in_order = (n[:, None] + np.arange(QUEUE)) % QUEUE
            shortest = NEAR_ENOUGH * windows(streams["ticks"][waiting[:, None], in_order])
        # Each channel tries again, and a test of one direction has half the chances.
        factor = self.octaves.shape[1] / (2 if DIRECTIONS[self.direction] else 1)
        counts = factor * tries(n, streams["n_changes"][waiting])
        # A spread is a root, which has light tails.
        is_level = np.arange(self.octaves.shape[1]) != CHANNELS[self.model][1]
        peaks = streams["peaks"][waiting, None] * is_level
        renew_limits(self.octaves, waiting, n, counts, shortest, peaks, self.p1)
        streams["due"][waiting] = due
        if len(early := waiting[(n < 2 * WARM_UP) & (streams["length"][waiting] == 0)]):
            self._warm_up_again(early)

    def _warm_up_again(self, early: Ints) -> None:
        """A change so early was learnt as noise, as nothing was tested yet. Forget that noise."""
        self.octaves[early] = _blank(*self.octaves.shape[1:])
        self.streams["due"][early] = self.streams["n_samples"][early] + WARM_UP

    def _deepen(self, depth: int) -> None:
        count, channels, present = self.octaves.shape
        if depth > present:
            self.octaves = _joined(self.octaves, _blank(count, channels, depth - present), 2)


def _blank(*shape: int) -> Records:
    """Octaves that have seen nothing, and test nothing."""
    octaves = np.zeros(shape, OCTAVE)
    octaves["most_energy"] = FIRST_MOST_ENERGY
    return octaves


def _joined(old: Records, new: Records, axis: int) -> Records:
    """As bytes, since NumPy copies records field by field."""
    raw = np.dtype((np.void, old.itemsize))
    return np.concatenate([old.view(raw), new.view(raw)], axis).view(old.dtype)
