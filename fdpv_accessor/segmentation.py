"""The series of one chunk, from their samples to their boundaries and tests."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from . import ragged
from .background import Background
from .blocks import Blocks
from .chunks import Chunk
from .inference.known import weigh_known
from .inference.significance import Evidence, adjusted, weigh
from .kernels.jit import Flags, Floats, Ints, frozen
from .noise.outliers import MOST_REACH
from .request import Request
from .samples import NO_CLOCK, Clean, Samples
from .search.channels import filled, joined
from .search.ladder import Rungs, noise_within
from .search.rules import Rules
from .search.selection import Boundaries, Search
from .search.signal import Cuts, Signal


class Layout:
    """The samples that share boundaries: each series' own, or all of any joint channel."""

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
        exog = self.chunk.row_exog
        return clean.like(
            replace(
                samples,
                values=frozen(filled(values, self.missing).reshape(-1)),
                offsets=np.arange(count + 1) * n,
                clock=frozen(np.tile(self.clock, count)),
                exog=samples.exog
                if exog is None
                else frozen(np.tile(exog[:, 0, self._rows], count)),
            )
        )


class Segmentation:
    """The steps that every model and option shares. `found` counts in samples of the `signal`."""

    def __init__(self, chunk: Chunk, request: Request, joint: bool = False) -> None:
        self.chunk, self.request, self.model = chunk, request, request.model
        self.raw = Samples.of(chunk, request.clocked)
        self.layout = Layout(chunk, self.raw, joint)
        self.background = Background(chunk, self.raw, request.phases)
        self.search: Search | None = None
        self.noise: Rungs
        self.tested: Signal | None = None
        self.unmixed: Floats | None = None
        # Where the signal is in frames: the shared sample at which each starts, and the given
        # boundaries of segments that are too short to have a frame of their own.
        self._frame_starts: Ints = np.empty(0, np.int64)
        self._untested: Ints = np.empty(0, np.int64)
        self._skewed: Flags | bool = False
        self._sensor = None
        if self.background:
            # Rain less a cycle no longer rests on 0, but its large values are still no artefacts.
            raw = Clean.of(self.raw, robust=True)
            self._skewed, self._sensor = ~np.isnan(raw.outliers.bound), raw.local
            self.background.first_guess(raw.samples.values)
        self.prepare()

    def prepare(self) -> None:
        """Take out the background and the outliers, and let go of what depended on them."""
        options, raw = self.request.options, self.raw
        self.net = raw.with_values(self.background.net(raw.values)) if self.background else raw
        longest = (
            options.min_size - 1
            if isinstance(options.min_size, int) and options.min_size < 3
            else MOST_REACH
        )
        self.clean = Clean.of(
            self.net,
            self.request.robust,
            longest,
            bool(options.n_changes),
            self._skewed,
            self._sensor,
        )
        for name in ("plain", "signal", "rules"):
            self.__dict__.pop(name, None)

    @cached_property
    def plain(self) -> Signal:
        return self.model.plain(self.clean)

    @cached_property
    def signal(self) -> Signal:
        clean = self.layout.aligned(self.clean)
        signal = self.model.signal(clean) or (
            self.plain if clean is self.clean else self.model.plain(clean)
        )
        if self.layout.joint or self.model.one_at_a_time:
            missing = self.layout.missing
            if signal.stride > 1:
                signal = self._framed(signal)
                if missing is not None:
                    missing = ragged.means(missing, self._frame_starts) > 0.5
            signal, self.unmixed = joined(signal, missing)
        return signal

    def _framed(self, signal: Signal) -> Signal:
        """Let a frame start at each given boundary. Segments within one hop repeat its frame."""
        hop, count, n = signal.stride, int(signal.lengths[0]), self.layout.offsets[-1]
        given = ragged.union(self._known, self._pauses, np.array([0, n]))
        nearest = np.where(given == n, count, np.minimum((given + hop // 2) // hop, count))
        self._frame_starts = ragged.union(np.delete(np.arange(count + 1) * hop, nearest), given)
        crowded = np.flatnonzero(np.diff(nearest) == 0)
        self._untested = given[np.append(crowded, crowded + 1)]
        if not len(crowded):
            return signal
        frames = np.minimum((self._frame_starts[:-1] + hop // 2) // hop, count - 1)
        channels = signal.channels.reshape(len(signal.channels), -1, count)[..., frames]
        return replace(
            signal,
            channels=frozen(channels.reshape(len(channels), -1)),
            blocks=Blocks(np.arange(len(signal.offsets)) * len(frames)),
        )

    @cached_property
    def _known(self) -> Ints:
        known = self.request.known
        return np.empty(0, np.int64) if known is None else self.layout.places(known)

    @cached_property
    def _pauses(self) -> Ints:
        request, layout = self.request, self.layout
        if request.max_gap == np.inf:
            return np.empty(0, np.int64)
        shifts = request.timeline.clock_shifts
        return request.pauses(layout.clock, None if shifts is None else layout.of_rows(shifts))

    @cached_property
    def rules(self) -> Rules:
        request, signal, layout = self.request, self.signal, self.layout
        stride, count = signal.stride, request.options.n_changes
        least = signal.least
        if count is not None:  # the noise's own least size gives way to the room that is needed
            least = np.where(signal.lengths < 2 * (count + 1) * least, 1, least)
        least = np.maximum(least, -(-request.least // stride))
        pauses = self.to_signal(self._pauses) if request.max_gap < np.inf else None
        clock = NO_CLOCK
        if request.ruled:
            clock = frozen(layout.clock if stride == 1 else layout.clock[self._frame_starts[:-1]])
        return Rules(signal.offsets, least, clock, request.span, pauses)

    def to_signal(self, given: Ints) -> Ints:
        """Given boundaries, from shared samples to places in the signal."""
        return given if self.signal.stride == 1 else self._frame_starts.searchsorted(given)

    def shared(self, at: Ints) -> Ints:
        """Places in the signal as shared samples."""
        if self.signal.stride == 1:
            return at
        places = self._frame_starts.copy()
        if len(clock := self.layout.clock) and self.request.ruled:
            places[:-1] = clock.searchsorted(clock[places[:-1]])
        return places[at]

    def run(self) -> None:
        """Find the boundaries. A background is fitted to them, and they are then sought again."""
        self.find()
        # A regression takes the covariates' common effect only as a start.
        if self.background and (self.request.phases or not self.model.regresses):
            self.refit(self.layout.own_cuts(self.shared(self.changes().at)), smooth=True)
            self.find()
            self.tested = self.signal
            self.refit(self.layout.own_cuts(self.shared(self.found.at)))

    def evidence(self, inflations: Floats | None = None) -> Evidence:
        signal, found = self.tested or self.signal, self.found
        if self.request.known is not None:
            return weigh_known(signal, found.cuts, *self._searched, inflations)
        knots = found.knots[:, 0] if signal.form.continuous else None
        own = weigh(signal, found.cuts, knots, inflations=inflations)
        return own.or_stronger(Evidence(*found.lagged.T))

    def changes(self) -> Cuts:
        """The boundaries that are significant, and those that are given."""
        if self.signal.white:
            return self.found.cuts
        if self.request.known is not None:
            return self._searched[0]
        return self._significant(self.found)[0]

    def _significant(self, found: Boundaries) -> tuple[Cuts, Evidence]:
        evidence = weigh(self.signal, found.cuts).or_stronger(Evidence(*found.lagged.T))
        p = adjusted(evidence, ragged.run_of(self.signal.offsets, found.at))
        kept = found.fixed | (p < self.request.options.p1)
        return found.cuts[kept], evidence[kept]

    def refit(self, cuts: Ints, smooth: bool = False) -> None:
        """Fit the background of some or all series with segments, given among their own samples."""
        samples = self.clean.samples
        given = samples.values, self.model.design(samples), ragged.union(cuts)
        self.background.fit(*given, smooth)
        self.prepare()

    def find(self) -> None:
        request, options = self.request, self.request.options
        if request.known is not None:
            cuts = self.rules.frame.joined(self.to_signal(self._known))
            cuts.fixed[cuts.at.searchsorted(self.to_signal(self._untested))] = True
            self.describe(cuts)
            if not self.signal.white:
                search = Search(self.signal, self.rules, None, options.p1)
                self._searched = self._significant(search.boundaries())
            return
        windows = None
        if options.A:
            windows = request.windows(self.chunk)[self.chunk.lengths > 0].min(axis=1)
            windows = np.maximum(
                (windows.max(keepdims=True) if self.layout.joint else windows)
                // self.signal.stride,
                1,
            )
        self.search = Search(
            self.signal, self.rules, windows, options.p1, options.n_changes is not None
        )
        self.noise = self.search.noise
        found = (
            self.search.boundaries()
            if options.n_changes is None
            else self.search.strongest(options.n_changes)
        )
        self.settle(found)

    def describe(self, cuts: Cuts) -> None:
        """Take boundaries as they are given."""
        self.noise = noise_within(self.signal, cuts, self.request.known is None)
        self.settle(Boundaries.of(cuts))

    def settle(self, found: Boundaries) -> None:
        self._refine(self.model.prune(found, self.signal, self.rules, self.layout.clock))

    def drop(self, dropped: Flags, pinned: Flags) -> None:
        """Go on without some of the boundaries that were searched for. `pinned` ones stay put."""
        assert self.search is not None
        self._refine(self.search.without(self._unrefined, dropped, pinned))

    def _refine(self, found: Boundaries) -> None:
        self._unrefined, clock = found, self.layout.clock
        self.found = self.model.refine(found, self.signal, self.rules, self.noise, clock)

    def shares(self) -> Floats:
        """Channels × segments: each channel's part of the evidence for each boundary."""
        assert self.unmixed is not None
        at, design, gains = self.found.at, self.signal.design, []
        rows, count = np.arange(1, len(at) - 1), len(self.raw.lengths)
        for values in self.unmixed:
            alone = replace(self.signal, channels=frozen(values)[None], design=design)
            gains.append(alone.gains(alone.moments(at), rows, 0 * rows)[0])
        own = np.reshape(gains, (len(gains) // count, count, len(rows))).sum(axis=0) + 1e-300
        return np.hstack([np.full((len(own), 1), np.nan), own / own.sum(axis=0)])
