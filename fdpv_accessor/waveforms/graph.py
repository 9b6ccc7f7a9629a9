"""The graph of a stretch: windows of several widths, each linked to some that look like it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
lazy from scipy.ndimage import binary_opening

from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.links import POINTS, chequer_noise, describe_windows, excess_links, nearest_landmarks

# The widths double from POINTS up to this, and a stretch is at least so many times as long.
WIDEST, WIDTHS_PER_STRETCH = 512, 8
# In each view, a series gets SERIES_WINDOWS windows, if they then start so many samples apart. A
# stretch gets its share of those, within the limits below.
SERIES_WINDOWS, SHORTEST_HOP, LONGEST_HOP = 8192, 0.5, 8
LEAST_WINDOWS, MOST_WINDOWS = 256, 4096
# A window links to its nearest landmark in each of this many panels. Those have one landmark for so
# many windows, within these limits.
PANELS, WINDOWS_PER_LANDMARK = 4, 16
LEAST_PANEL, MOST_PANEL = 32, 128
# The values are rounded to this many steps per mean deviation, and the windows start on this many
# steps per sample. The sums are then exact, so no link depends on the data's units.
VALUE_STEPS, START_STEPS = 2**16, 64
# A value this many ranges beyond all but the extreme thousandth is clipped, or the rest of the
# series would be rounded away.
GROSS_RANGES = 10.0
# A channel is left out of a stretch if it lacks this share of it more than the fullest one does.
GAP_SHARE = 0.01
# The noise of the links in large squares of blocks is at most this many times that in single ones.
MOST_GROWTH = 2.0
# Joint channels are viewed together, and also apart: in at most this many sets.
MOST_SETS = 8
SEED = 0


class View(NamedTuple):
    """One way to look at windows."""

    width: int
    standardised: bool  # or else it takes their steps, and so sees their amplitude
    channels: Ints
    weight: float


@dataclass(frozen=True)
class Graph:
    """The links between the windows of a stretch, in each of several views."""

    widths: Ints  # of each view
    weights: Floats
    centres: Floats  # views × windows, in order, in samples of the series
    targets: Ints  # views × panels × windows: the window that each links to

    def similarity(self, edges: Floats, square: int) -> tuple[Floats, int]:
        """Blocks × blocks: the links beyond chance, summed over the views in units of their noise.

        Blocks whose windows can overlap do not count. Also returns how far apart those lie in the
        narrowest view. The noise is measured on squares of some blocks.
        """
        bands = np.ceil(self.widths / np.diff(edges).min()).astype(np.int64).tolist()
        total, excess = np.zeros((2, len(edges) - 1, len(edges) - 1), np.float32)
        for view, band in enumerate(bands):
            excess_links(self.centres[view], self.targets[view], edges, band, excess)
            if noise := _noise(excess, band, square):
                excess *= float(self.weights[view] / noise)
                total += excess
        # The views repeat each other, so their sum has a noise of its own.
        return total / (_noise(total, bands[0], square) or 1.0), bands[0]


class Landmarks(NamedTuple):
    """The windows that others may link to, as views × panels × landmarks."""

    windows: Ints  # the number of each among those that it was drawn from
    starts: Floats


@dataclass(frozen=True)
class Waveforms:
    """The channels of one series."""

    sums: Floats  # the running sums of each, from 0
    channels: Ints  # those that are in use
    gaps: Flags | None  # channels × samples: where a channel was filled in for a whole window

    @classmethod
    def of(cls, channels: Floats, missing: Flags | None = None) -> Waveforms:
        sums = np.zeros((len(channels), channels.shape[1] + 1))
        for values, out in zip(channels, sums, strict=True):
            np.cumsum(_rounded(values), out=out[1:])
        gaps = None if missing is None else binary_opening(missing, np.ones((1, POINTS)))
        return cls(frozen(sums), np.arange(len(sums)), gaps)

    def __len__(self) -> int:
        return self.sums.shape[1] - 1

    def only(self, channel: int) -> Waveforms:
        return replace(self, channels=np.array([channel]))

    def within(self, lo: int, hi: int) -> Waveforms:
        """With the channels that vary in a stretch, and have no gap there. There may be none.

        A gap that was filled with a line would pass for a change of waveform.
        """
        usable = np.diff(self.sums[:, lo : hi + 1], 2).any(axis=1)
        if self.gaps is not None and usable.any():
            lacking = self.gaps[:, lo:hi].mean(axis=1)
            usable &= lacking <= lacking[usable].min() + GAP_SHARE
        return replace(self, channels=np.flatnonzero(usable))

    def views(self, widest: float) -> list[View]:
        """From the narrowest to the widest.

        Only all channels together show how they move with each other. But then each blurs the
        rest, so they are also viewed apart. The views of the two kinds carry equal noise.
        """
        sets = np.array_split(self.channels, min(len(self.channels), MOST_SETS))
        weighted = [(self.channels, len(sets) ** 0.5)]
        if len(sets) > 1:
            weighted += [(channels, 1.0) for channels in sets]
        octaves = int(np.log2(min(max(widest, POINTS), WIDEST) / POINTS))
        return [
            View(POINTS << octave, standardised, channels, weight)
            for octave in range(octaves + 1)
            for channels, weight in weighted
            for standardised in (True, False)
        ]

    def graph(self, lo: int, hi: int, widest: float = np.inf) -> Graph:
        """Of the samples from `lo` up to `hi`, which are more than POINTS."""
        density = min(max(SERIES_WINDOWS / len(self), 1 / LONGEST_HOP), 1 / SHORTEST_HOP)
        count = min(max(int((hi - lo) * density), LEAST_WINDOWS), MOST_WINDOWS)
        views = self.views(min(widest, (hi - lo) / WIDTHS_PER_STRETCH))
        widths = np.array([view.width for view in views])
        weights = np.array([view.weight for view in views])
        rng = np.random.default_rng(SEED)
        starts = lo + scattered(rng, (len(widths), count), hi - lo - widths[:, None], START_STEPS)
        targets = self.links(views, starts, landmarks_among(starts, rng), rng)
        return Graph(widths, weights, starts + widths[:, None] / 2, targets)

    def links(
        self, views: list[View], starts: Floats, landmarks: Landmarks, rng: np.random.Generator
    ) -> Ints:
        """Views × panels × windows: the nearest landmarks of the windows at these `starts`."""
        (_, panels, size), count = landmarks.windows.shape, starts.shape[1]
        salts = rng.integers(int(size), size=int(count))
        targets = np.empty((len(views), panels, count), np.int64)
        for row, view in enumerate(views):
            own, places = starts[row], landmarks.starts[row]
            points, marks = self._described(view, own), self._described(view, places.ravel())
            nearest_landmarks(points, own, marks, places, view.width, salts, targets[row])
        targets += size * np.arange(len(views) * panels).reshape(len(views), panels, 1)
        return landmarks.windows.take(targets)

    def _described(self, view: View, starts: Floats) -> Floats:
        points = np.empty((len(view.channels), len(starts), POINTS), np.float32)
        describe_windows(self.sums, view.channels, starts, view.width, view.standardised, points)
        return points


def _noise(matrix: Floats, band: int, square: int) -> float:
    """Frequent changes spoil large squares. So single blocks set a limit."""
    return min(chequer_noise(matrix, band, square), MOST_GROWTH * chequer_noise(matrix, band, 1))


def landmarks_among(starts: Floats, rng: np.random.Generator) -> Landmarks:
    """Some of the windows of each view, spread evenly over them."""
    views, count = starts.shape
    size = min(max(count // WINDOWS_PER_LANDMARK, LEAST_PANEL), MOST_PANEL)
    windows = scattered(rng, (views, PANELS, size), count, 1).astype(np.int64)
    return Landmarks(windows, starts[np.arange(views)[:, None, None], windows])


def scattered(
    rng: np.random.Generator, shape: tuple[int, ...], length: Ints | int, steps: int
) -> Floats:
    """Rows of places under `length`, one in each equal part. A grid would alias with a cycle."""
    shares = (np.arange(shape[-1]) + rng.random(shape)) / shape[-1]
    places: Floats = np.floor(shares * (length * steps)) / steps
    return places


def _rounded(values: Floats) -> Floats:
    low, middle, high = np.quantile(values, [0.001, 0.5, 0.999])
    room = GROSS_RANGES * (high - low) or np.inf
    centred = values.clip(low - room, high + room) - middle
    return np.rint(centred * (VALUE_STEPS / (np.abs(centred).mean() or 1.0)))
