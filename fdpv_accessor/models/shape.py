"""A waveform that changes. It has a detector of its own, in `waveforms`."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy.signal import welch
lazy from scipy.spatial.distance import cdist

from ..inputs.timeline import Timeline
from ..kernels.jit import Flags, Floats
from ..noise.samples import Clean
from ..search.rules import Rules
from ..waveforms.comparison import LEAST_SIDE
from ..waveforms.detector import WaveformDetector
from ..waveforms.graph import WIDEST, Waveforms
from .base import NUMBER, Canvas, Columns, Model, Pieces, Unit, levels

# The plot magnifies this many cycles of each segment that has so much of the plot's width.
CYCLES_SHOWN, LEAST_WIDTH = 3, 0.03
# The typical stretch is chosen among this many, by its distance from the nearest tenth of them.
STRETCHES_TRIED = 200
# Under any share of a model's telling columns, but more than none of them.
LEAST_LIKENESS = 1e-3


def typical_stretch(values: Floats, length: int) -> Floats:
    """A stretch that is neither more nor less like the others than most are."""
    windows = sliding_window_view(values, length)
    tried = windows[np.unique(np.linspace(0, len(windows) - 1, STRETCHES_TRIED).astype(int))]
    centred = tried - tried.mean(axis=1, keepdims=True)
    nearest = np.sort(cdist(centred, centred), axis=1)[:, : len(tried) // 10 + 1].sum(axis=1)
    stretch: Floats = tried[nearest.argsort()[len(tried) // 2]]
    return stretch


def _main_period(values: Floats) -> float:
    """In samples: that of the frequency below which half of the variance lies."""
    frequencies, powers = welch(values, nperseg=min(len(values), 4 * WIDEST))
    return 1 / frequencies[1:][powers[1:].cumsum().searchsorted(powers[1:].sum() / 2)]


class Shape(Model):
    name = "shape"
    telling = ()
    least_size = LEAST_SIDE
    level_share = 0.0
    fits_level_only = True
    one_at_a_time = True
    change_unit = NUMBER

    @classmethod
    def likeness(cls, columns: Collection[Any]) -> tuple[float, int]:
        """Its tables are known by having a `window`, but no column of another model."""
        return LEAST_LIKENESS * ("window" in columns), 0

    @classmethod
    def draw(cls, canvas: Canvas) -> None:
        """A typical stretch of each segment, magnified, in a strip above the data."""
        starts, ends = canvas.x[canvas.first], canvas.x[canvas.last]
        wide = np.flatnonzero(ends - starts >= LEAST_WIDTH * (ends[-1] - starts[0]))
        segments = {k: canvas.y[canvas.first[k] : canvas.last[k] + 1] for k in wide}
        segments = {k: y[np.isfinite(y)] for k, y in segments.items()}
        segments = {k: y for k, y in segments.items() if len(y) >= LEAST_SIDE}
        if not segments:
            return
        # All get one length, so that their periods can be compared too.
        length = round(CYCLES_SHOWN * np.median([_main_period(y) for y in segments.values()]))
        strip = canvas.ax.inset_axes([0, 1.02, 1, 0.3], sharex=canvas.ax)
        for k, values in segments.items():
            stretch = typical_stretch(values, min(max(length, LEAST_SIDE), len(values) // 2))
            margin = (ends[k] - starts[k]) / 20
            x = np.linspace(starts[k] + margin, ends[k] - margin, len(stretch))
            strip.plot(x, stretch, color=canvas.colour, linewidth=0.9, scalex=False)
        strip.tick_params(bottom=False, labelbottom=False, left=False, labelleft=False)
        strip.set_ylabel("typical", fontsize="small")

    def check(self, timeline: Timeline) -> None:
        super().check(timeline)
        if self.options.A:
            raise ValueError(
                "model='shape' tries every window, so it takes no A. For longer segments, use "
                "min_size."
            )
        if self.options.noise == "iid":
            raise ValueError(
                "model='shape' measures the noise of its own test, so noise='iid' cannot apply."
            )

    @property
    def columns(self) -> dict[str, Unit]:
        return {}

    def detector(self, clean: Clean, rules: Rules, missing: Flags | None) -> WaveformDetector:
        # The peaks of a waveform look like spikes, so they stay in.
        channels = clean.uncleaned.reshape(len(clean.samples.lengths), -1)
        return WaveformDetector(Waveforms.of(channels, missing), rules, self.options.p1)

    def fit(self, pieces: Pieces) -> Columns:
        return levels(pieces)
