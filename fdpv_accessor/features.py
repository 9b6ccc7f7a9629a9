"""The second stage: the signal that the model wants searched, and where its boundaries may lie."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .batch import ragged
from .batch.blocks import Blocks
from .kernels.jit import Ints, frozen
from .noise.samples import NO_CLOCK
from .prepare import Prepared
from .search.channels import Unmixed, joined
from .search.detector import Detector
from .search.rules import Rules
from .search.signal import Cuts, Signal

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Features:
    signal: Signal
    plain: Signal  # the one channel of each series whose noise gives the standard errors
    rules: Rules
    known: Cuts | None  # the boundaries that `at` gives
    # If the signal is in frames, the shared sample at which a boundary before each would lie.
    frame_starts: Ints | None
    unmixed: Unmixed | None  # the channels before they were decorrelated
    detector: Detector[Any] | None  # the model's own, which takes the place of the search

    def samples(self, places: Ints) -> Ints:
        """Places in the signal as shared samples."""
        return places if self.frame_starts is None else self.frame_starts[places]


def extract(prepared: Prepared) -> Features:
    request, layout, model = prepared.request, prepared.layout, prepared.request.model
    plain, aligned = model.plain(prepared.clean), layout.aligned(prepared.clean)
    signal = model.signal(aligned) or (plain if aligned is prepared.clean else model.plain(aligned))
    known = _NONE if request.known is None else layout.places(request.known)
    pauses = _pauses(prepared)

    starts, untested, missing, clock = None, _NONE, layout.missing, layout.clock
    if signal.stride > 1:
        given = ragged.union(known, pauses, layout.offsets)
        signal, starts, untested = _framed(signal, given)
        known, pauses, untested = map(starts.searchsorted, (known, pauses, untested))
        missing = None if missing is None else ragged.means(missing, starts) > 0.5
        if request.ruled:  # a boundary parts no equal stamps
            clock = clock[starts[:-1]]
            starts = np.append(layout.clock.searchsorted(clock), starts[-1])
    unmixed = None
    if layout.joint or model.one_at_a_time:
        signal, unmixed = joined(signal, layout.sets, missing)

    rules = Rules(
        signal.offsets,
        _least_sizes(prepared, signal),
        frozen(clock) if request.ruled else NO_CLOCK,
        request.span,
        pauses if len(pauses) else None,
    )
    cuts = None
    if request.known is not None:
        cuts = rules.frame.joined(known)
        cuts = Cuts(cuts.at, cuts.fixed | np.isin(cuts.at, untested))
    detector = model.detector(aligned, rules, missing)
    return Features(signal, plain, rules, cuts, starts, unmixed, detector)


def _pauses(prepared: Prepared) -> Ints:
    request, layout = prepared.request, prepared.layout
    if request.max_gap == np.inf:
        return _NONE
    shifts = request.timeline.clock_shifts
    return request.pauses(layout.clock, None if shifts is None else layout.of_rows(shifts))


def _least_sizes(prepared: Prepared, signal: Signal) -> Ints:
    least, count = signal.least, prepared.request.options.n_changes
    if count is not None:  # the noise's own least size gives way to the room that is needed
        least = np.where(signal.lengths < 2 * (count + 1) * least, 1, least)
    return np.maximum(least, -(-prepared.request.least // signal.stride))


def _framed(signal: Signal, given: Ints) -> tuple[Signal, Ints, Ints]:
    """Let a frame start at each `given` sample. Segments within one hop repeat its frame.

    Also returns the sample at which each frame starts, and the ends of those crowded segments.
    """
    hop, count, n = signal.stride, int(signal.lengths[0]), given[-1]
    nearest = np.where(given == n, count, np.minimum((given + hop // 2) // hop, count))
    starts = ragged.union(np.delete(np.arange(count + 1) * hop, nearest), given)
    crowded = np.flatnonzero(np.diff(nearest) == 0)
    if len(crowded):
        frames = np.minimum((starts[:-1] + hop // 2) // hop, count - 1)
        channels = signal.channels.reshape(len(signal.channels), -1, count)[..., frames]
        signal = replace(
            signal,
            channels=frozen(channels.reshape(len(channels), -1)),
            blocks=Blocks(np.arange(len(signal.offsets)) * len(frames)),
        )
    return signal, starts, given[np.append(crowded, crowded + 1)]
