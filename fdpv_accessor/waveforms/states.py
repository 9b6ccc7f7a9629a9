"""States of waveforms: segments are alike if they link to each other as much as to themselves."""

import numpy as np

from ..kernels.jit import Flags, Floats, Ints
from ..kernels.links import POINTS
from .graph import (
    MOST_WINDOWS,
    SEED,
    START_STEPS,
    Waveforms,
    landmarks_among,
    scattered,
)

# At most this many segments hold the landmarks, and are grouped. Each of the others joins the group
# that its WINDOWS_PER_SEGMENT windows link to most, in batches of so many segments.
MOST_ANCHORS, WINDOWS_PER_SEGMENT, BATCH = 48, 16, 1024
# A typical segment holds this many of the widest windows.
WIDTHS_PER_SEGMENT = 4
# Two groups are one state if the links between them are this dense, relative to those within them,
# or fall short of that by under so many standard errors.
ALIKE, ERRORS = 0.9, 1.0


def states_of(waveforms: Waveforms, at: Ints, differs: Flags, most: int | None) -> Ints:
    """A number for each segment. An anchor that `differs` from the one before gets another than
    that, unless there would be more than the `most`."""
    count = len(at) - 1
    if count == 1 or most == 1 or len(waveforms) <= 2 * POINTS:
        return np.zeros(count, np.int64)
    links = _Links(waveforms, at)
    anchors = links.anchors
    apart = (anchors == anchors[:, None] + 1) & differs[anchors]
    groups = _grouped(links.among_anchors, apart | apart.T, most or count)
    if len(anchors) == count:
        return groups
    members = groups[:, None] == np.unique(groups)
    shares = members / members.sum(axis=0)
    batches = np.array_split(np.arange(count), -(-count // BATCH))
    return np.concatenate([(links.of(batch) @ shares).argmax(axis=1) for batch in batches])


class _Links:
    """From any segment to the landmarks, of which each anchor has as many as another."""

    def __init__(self, waveforms: Waveforms, at: Ints) -> None:
        self.waveforms, self.at, self.rng = waveforms, at, np.random.default_rng(SEED)
        count = min(len(at) - 1, MOST_ANCHORS)
        self.anchors = np.sort(self.rng.choice(len(at) - 1, count, replace=False))
        self.views = waveforms.views(np.median(np.diff(at)) / WIDTHS_PER_SEGMENT)
        self.widths = np.array([view.width for view in self.views])
        each = MOST_WINDOWS // count
        starts = self._starts(self.anchors, each)
        self.landmarks = landmarks_among(starts, self.rng)
        counts = self._counts(starts, each)
        # A view counts by how much more it links segments to themselves than chance would.
        own = np.einsum("vii->v", counts) / counts.sum(axis=(1, 2))
        weights = np.maximum(own - 1 / count, 1e-3) ** 2
        self.weights = weights / weights.sum()
        self.among_anchors = np.tensordot(self.weights, counts, 1)

    def of(self, segments: Ints) -> Floats:
        counts = self._counts(self._starts(segments, WINDOWS_PER_SEGMENT), WINDOWS_PER_SEGMENT)
        return np.tensordot(self.weights, counts, 1)

    def _starts(self, segments: Ints, each: int) -> Floats:
        """Views × windows: `each` in every one of the segments."""
        first, stop, widths = self.at[segments, None], self.at[segments + 1, None], self.widths
        room = np.maximum(stop - first - widths[:, None, None], 1)
        starts = first + scattered(self.rng, (len(widths), len(segments), each), room, START_STEPS)
        last = len(self.waveforms) - widths[:, None] - 1
        return np.minimum(starts.reshape(len(widths), -1), last)

    def _counts(self, starts: Floats, each: int) -> Floats:
        """Views × segments × anchors."""
        links = self.waveforms.links(self.views, starts, self.landmarks, self.rng)
        count, anchors = starts.shape[1] // each, len(self.anchors)
        sources = np.arange(starts.shape[1]) // each
        targets = links // (MOST_WINDOWS // anchors)
        pairs = (sources * anchors + targets).reshape(len(links), -1)
        counts = [np.bincount(own, minlength=count * anchors) for own in pairs]
        return np.reshape(counts, (len(links), count, anchors))


def _grouped(links: Floats, apart: Flags, most: int) -> Ints:
    """Merge the two groups that are most alike while they are, or while there are too many."""
    groups, links = np.arange(len(links)), links + links.T
    while len(names := np.unique(groups)) > 1:
        members = 1.0 * (groups == names[:, None])
        between = members @ links @ members.T
        own = np.sqrt(between.diagonal()) + 1e-9
        chance = own * own[:, None]
        likeness = between / chance + ERRORS / np.sqrt(np.maximum(chance, 1))
        if len(names) <= most:
            likeness[(members @ apart @ members.T > 0) | (likeness < ALIKE)] = -1
        np.fill_diagonal(likeness, -1)
        if likeness.max() < 0:
            break
        first, second = np.unravel_index(likeness.argmax(), likeness.shape)
        groups[groups == names[second]] = names[first]
    return groups
