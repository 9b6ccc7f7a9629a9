"""A spectrum that changes. The search sees the log powers of bands, in frames, as joint means."""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy.fft import rfft
lazy from scipy.interpolate import CubicSpline

from ..batch import ragged
from ..batch.blocks import Blocks
from ..batch.pool import share
from ..inputs.options import HRV_BANDS, Options
from ..inputs.spacing import median_spacings
from ..inputs.timeline import Timeline
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.local import GROSS_SIGMAS, LARGEST_STEP
from ..noise.local import LocalNoise
from ..noise.samples import Clean
from ..search.signal import Form, Signal
from .base import DATA, NUMBER, Axis, Canvas, Columns, Model, Pieces, Unit, before, levels

# A frame holds this many periods of the main rhythm, and at least this many samples. A series holds
# this many frames or more, which start a quarter of their length apart.
PERIODS, LEAST_FRAME, FRAMES_PER_SERIES, HOPS = 4, 24, 24, 4
# A band's power counts from this share of its usual power, or a silent frame would count for all.
POWER_FLOOR = 0.01
# Frames have averaged much of the noise, so the time scale is shorter than for samples, and leaves
# less room for slow noise. Neighbouring bands differ mostly by noise, hence the shrinkage.
FRAMES = Form(growth=1.5, drift=3.0, time_scale=4.0, shrinkage=0.6)
# The table's spectra are Welch's, on frames of this many samples, or of eight periods of a band.
WELCH_FRAME = 256
BAND_COLOURS = ("#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# Without bands, a plot shows this many octaves.
SHOWN_OCTAVES = 3


class Even(NamedTuple):
    """Values on an even grid."""

    values: Floats
    step: float  # in ticks
    places: Floats  # of the original samples on the grid


def resampled(values: Floats, clock: Floats) -> Even:
    """Uneven samples, such as beats, by a cubic spline at twice their rate. Gaps get a line."""
    steps = np.diff(clock)
    spacing = float(median_spacings(clock, np.array([0, len(clock)]))[0])
    if len(values) < 4 or np.ptp(steps) <= 0.01 * spacing:
        return Even(values, spacing, np.arange(len(values), dtype=float))
    # A pause counts for a few samples only, so that it neither costs memory nor dilutes the power.
    times = np.append(0, np.minimum(steps, 4 * spacing).cumsum())
    distinct, step = np.append(True, steps > 0), spacing / 2
    grid, knots, heights = (
        np.arange(0, times[-1] + step / 2, step),
        times[distinct],
        values[distinct],
    )
    even = np.interp(grid, knots, heights)
    if len(knots) > 3:
        bridged = np.diff(knots, append=np.inf)[knots.searchsorted(grid, "right") - 1] > 3 * spacing
        even = np.where(bridged, even, CubicSpline(knots, heights)(grid))
    return Even(even, step, times / step)


def periodograms(values: Floats, starts: Ints, length: int) -> Floats:
    """The power at each frequency k / length in Hann frames. A row sums to the variance."""
    window = np.sin(np.pi * np.arange(length) / length) ** 2 if length > 2 else np.ones(length)
    powers = np.empty((len(starts), length // 2 + 1))
    scales = np.full(length // 2 + 1, 1 / (length * (window @ window)))
    scales[1 : (length + 1) // 2] *= 2
    windows, batch = sliding_window_view(values, length), ragged.TILE // length + 1

    def job(first: int, stop: int) -> None:
        for at in range(first, stop, batch):
            frames = windows[starts[own := slice(at, min(at + batch, stop))]]
            frames -= np.einsum("ij->i", frames)[:, None] / length  # mean() is slow on short rows
            frames *= window
            squares = rfft(frames).view(np.float64)
            squares *= squares
            np.add(squares[:, ::2], squares[:, 1::2], out=powers[own])
            powers[own] *= scales

    share(job, len(starts), len(starts) * length)
    return powers


def band_weights(length: int, edges: Floats) -> Floats:
    """How much of each frequency's bin lies in each band, given as rows of cycles per sample."""
    lower = np.maximum(np.arange(length // 2 + 1)[:, None] - 0.5, 0) / length
    upper = np.minimum(np.arange(length // 2 + 1)[:, None] + 0.5, length / 2) / length
    overlap = np.minimum(upper, edges[:, 1]) - np.maximum(lower, edges[:, 0])
    weights: Floats = np.maximum(overlap, 0) / (upper - lower)
    return weights


def half_octaves(length: int) -> Floats:
    """Bands from the slowest that a frame resolves, each at least one frequency wide."""
    edges = (
        np.unique(np.round(2 ** np.arange(0, np.log2(length) + 1, 0.5)).clip(max=length // 2 + 1))
        - 0.5
    )
    return np.column_stack([edges[:-1], edges[1:]]) / length


def _resolutions(edges: Floats) -> Floats:
    """The slowest frequency that a frame must resolve for each band: its width or lower edge."""
    return np.minimum(np.where(edges[:, 0] > 0, edges[:, 0], 1), edges[:, 1] - edges[:, 0])


def _jumps(local: LocalNoise, n: int, most: float = np.inf) -> Floats | float:
    """What jumps in level add to rows of `n` values, in the rows that have under the `most`.

    They would add power to every band of the frames around them.
    """
    limits = GROSS_SIGMAS * np.sqrt(2) * local.robust_std
    if (local.steps[LARGEST_STEP] <= limits).all():
        return 0.0
    rows = local.values.reshape(-1, n)
    steps = np.diff(rows, prepend=rows[:, :1])
    gross = np.abs(steps) > limits.repeat(np.diff(local.blocks.edges)).reshape(-1, n)
    gross &= gross.sum(axis=1, keepdims=True) < most
    return np.where(gross, steps, 0).cumsum(axis=1)


def _frame_length(rows: Floats) -> int:
    """For the period about which the most variance per octave lies."""
    n, rows = rows.shape[1], rows - rows[:, :1]  # a constant has no period, not even from rounding
    length = 1 << int(ragged.octaves(np.array(max(min(n // FRAMES_PER_SERIES * 2, 4096), 2))))
    starts = np.linspace(0, n - length, min(2 * n // length, 32)).astype(np.int64)
    spectra = np.array([periodograms(row, starts, length).mean(axis=0) for row in rows])[:, 1:]
    shares = (spectra / (spectra.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0) + 1e-300
    period = np.exp(np.average(np.log(length / np.arange(1, len(shares) + 1)), weights=shares))
    return (
        int(
            np.clip(
                2 ** (np.round(2 * np.log2(PERIODS * period)) / 2),
                LEAST_FRAME,
                max(n // FRAMES_PER_SERIES, LEAST_FRAME),
            )
        )
        // HOPS
        * HOPS
    )


def _changing_powers(canvas: Canvas) -> dict[str, Floats]:
    """Each segment's power in the octaves where it varies most between the segments."""
    edges = np.column_stack([0.5 ** np.arange(2, 8), 0.5 ** np.arange(1, 7)])
    powers = np.full((len(canvas.first), len(edges)), np.nan)
    for power, first, last in zip(powers, canvas.first, canvas.last, strict=True):
        values = canvas.y[first : last + 1]
        values = values[np.isfinite(values)]
        length = min(len(values), WELCH_FRAME)
        starts = np.arange(0, len(values) - length + 1, max(length // 2, 1))
        power[:] = periodograms(values, starts, length).mean(axis=0) @ band_weights(length, edges)
    spreads = np.log(powers + 1e-300).std(axis=0) if len(powers) else np.zeros(len(edges))
    return {
        f"periods of {1 / edges[k, 1]:g} to {1 / edges[k, 0]:g} samples": powers[:, k]
        for k in np.sort(np.argsort(-spreads)[:SHOWN_OCTAVES])
    }


def _confine(twin: Any, strip: float) -> None:
    """Keep the lines, ticks and legend of an axes within the lowest share of its height."""
    low, high = twin.get_ylim()
    middle, span = (low + high) / 2, max(high - low, 2.0)
    low, high = middle - span / 2, middle + span / 2
    twin.set_yticks(np.unique(np.round([low + 0.1 * span, high - 0.1 * span])))
    # The lines take half of the strip. The intervals lie below them, and the legend above.
    height = 2 * span / strip
    bottom = low - 0.3 * span
    twin.set_ylim(bottom, bottom + height)
    twin.set_ylabel("power (dB)", y=strip / 2, fontsize="small")
    legend = twin.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, strip),
        ncols=len(twin.lines),
        fontsize="x-small",
        edgecolor="none",
        borderaxespad=0,
    )
    legend.set_in_layout(False)
    for text in legend.get_texts():
        text.set_parse_math(False)


class Spectrum(Model):
    name = "spectrum"
    telling = ("peak_frequency", "rmssd")
    least_size = 8
    level_share = 0.0
    fits_level_only = True
    one_at_a_time = True
    change_unit = Unit(per="dB")
    strip = 0.35

    def __init__(self, options: Options, axis: Axis, covariates: tuple[str, ...]) -> None:
        super().__init__(options, axis, covariates)
        self.needs_time = axis.tick_seconds is not None

    @classmethod
    def draw(cls, canvas: Canvas) -> None:
        """The power of each band, or of the octaves that change most, in a strip below the data."""
        names = [name for name in canvas.table if str(name).startswith("power_")]
        powers = {str(name): canvas.table[name].to_numpy(float) for name in names}
        twin = canvas.ax.twinx()
        x = canvas.x[np.column_stack([canvas.first, canvas.last])].reshape(-1)
        for k, (name, power) in enumerate((powers or _changing_powers(canvas)).items()):
            decibels = 10 * np.log10(np.where(power > 0, power, np.nan))
            colour = BAND_COLOURS[k % len(BAND_COLOURS)]
            twin.plot(x, decibels.repeat(2), color=colour, label=name)
        _confine(twin, cls.strip)

    def check(self, timeline: Timeline) -> None:
        seconds, bands = self.axis.tick_seconds, self.options.bands
        super().check(timeline)
        if bands == HRV_BANDS and seconds is None and len(timeline.index):
            raise ValueError(
                "bands='hrv' is in Hz, so it needs a time index, or time_unit='s' for a numeric "
                "one that holds seconds. If the index only counts beats, make it their times "
                "first: for intervals in ms, rr.index = rr.cumsum() / 1000."
            )
        step = 1.0 if seconds is None else seconds * timeline.spacings.max(initial=0)
        for name, (low, high) in (bands or {}).items() if len(timeline.index) > 1 else ():
            # A slow pulse cuts the top of the standard bands, which is no fault of the call.
            if (low if bands == HRV_BANDS else high) * step > 0.5 * (1 + 1e-9):
                unit = "cycles per sample" if seconds is None else "Hz"
                raise ValueError(
                    f"bands[{name!r}]=({low:g}, {high:g}) lies above the Nyquist frequency, "
                    f"which is {0.5 / step:.4g} {unit}. Lower the band, or check the unit of time."
                )

    @property
    def columns(self) -> dict[str, Unit]:
        bands = self.options.bands or {}
        powers = {f"power_{name}": Unit(2) for name in bands} | (
            {"lf_hf": NUMBER} if bands == HRV_BANDS else {}
        )
        return {"peak_frequency": Unit(per="frequency"), "rmssd": DATA} | powers

    def _even(self, values: Floats, clock: Floats) -> Even:
        """With the step in seconds, or in samples if there is no time axis."""
        if self.axis.tick_seconds is None:
            return Even(values, 1.0, np.arange(len(values), dtype=float))
        even = resampled(values, clock)
        return even._replace(step=even.step * self.axis.tick_seconds)

    def signal(self, clean: Clean) -> Signal:
        samples, bands = clean.samples, self.options.bands
        n = int(samples.lengths[0])
        # The peaks of a waveform look like spikes. Where there are bands, spikes are artefacts.
        rows = (samples.values if bands else clean.uncleaned).reshape(-1, n)
        if bands:
            rows = rows - _jumps(clean.local, n)
            evens = [self._even(row, samples.clock[:n]) for row in rows]
            edges, places = np.array(list(bands.values())) * evens[0].step, evens[0].places
            slowest = _resolutions(edges).min()
            rows = np.array([even.values for even in evens])
            length = max(
                int(np.clip(rows.shape[1] / FRAMES_PER_SERIES, 1 / slowest, 2 / slowest)), 8
            )
            hop = max(int(min(length, rows.shape[1]) * n / rows.shape[1] / HOPS), 1)
        else:
            length, places = _frame_length(rows) if n > LEAST_FRAME else n, None
            hop = max(length // HOPS, 1)
            few = n / length / 2  # spikes or jumps that most frames lack are no part of a waveform
            rare = np.diff(clean.outliers.places.searchsorted(samples.offsets)) < few
            cleaned = samples.values.reshape(-1, n) - _jumps(clean.local, n, few)
            rows = np.where(rare[:, None], cleaned, rows)
        rows = rows - rows[:, :1]  # so that a constant has no power, not even from rounding
        length, centres = min(length, rows.shape[1]), np.arange(max(n // hop, 1)) * hop + hop // 2
        centres = centres if places is None else places[centres].astype(np.int64)
        starts = np.clip(centres - length // 2, 0, rows.shape[1] - length)
        weights = band_weights(length, edges if bands else half_octaves(max(length, 2)))

        powers = np.empty((weights.shape[1], len(rows), len(starts)))
        for k, row in enumerate(rows):
            np.matmul(weights.T, periodograms(row, starts, length).T, out=powers[:, k])
        usual = np.median(powers[..., :: len(starts) // 256 + 1], axis=2, keepdims=True)
        powers += POWER_FLOOR * usual + 1e-10 * powers.mean(axis=(0, 2), keepdims=True) + 1e-100
        logs = frozen(np.log(powers, out=powers).reshape(len(powers), -1))
        local = LocalNoise(logs[0], Blocks(np.arange(len(rows) + 1) * len(starts)))
        return replace(Signal.of(local, FRAMES, HOPS), channels=logs, stride=hop)

    def fit(self, pieces: Pieces) -> Columns:
        count, bands = len(pieces.n), self.options.bands or {}
        adjacent = np.ones(len(pieces.values) + 1, bool)
        adjacent[pieces.cuts] = adjacent[pieces.skips] = False
        squares = np.diff(pieces.values, prepend=0) ** 2 * adjacent[:-1]
        rmssd = np.sqrt(ragged.sums(squares, pieces.cuts) / ragged.sums(adjacent[:-1], pieces.cuts))
        columns = levels(pieces) | {"rmssd": rmssd}
        del columns["change_se"]
        edges = np.array(list(bands.values())).reshape(-1, 2)
        columns["peak_frequency"], columns["change"] = np.full((2, count), np.nan)
        powers = np.full((count, len(bands)), np.nan)
        for first, stop in itertools.pairwise(np.flatnonzero(np.append(pieces.opens, True))):
            own = slice(first, stop)
            columns["peak_frequency"][own], powers[own], columns["change"][own] = self._spectra(
                pieces, pieces.cuts[first : stop + 1], edges
            )
        columns |= {f"power_{name}": power for name, power in zip(bands, powers.T, strict=True)}
        if bands == HRV_BANDS:
            columns["lf_hf"] = columns["power_lf"] / columns["power_hf"]
        return columns

    def _spectra(self, pieces: Pieces, cuts: Ints, edges: Floats) -> tuple[Floats, Floats, Floats]:
        """For the segments of one series: the peak frequency, the bands' powers and the change."""
        own = slice(cuts[0], cuts[-1])
        even = self._even(pieces.values[own], pieces.clock[own])
        starts = np.round(even.places[cuts[:-1] - cuts[0]]).astype(np.int64)
        n = np.maximum(
            np.round(even.places[cuts[1:] - cuts[0] - 1]).astype(np.int64) + 1 - starts, 1
        )
        n = np.minimum(n, len(even.values) - starts)
        edges = edges * even.step
        slowest = _resolutions(edges)
        longest = int(
            max(WELCH_FRAME * len(even.values) / (cuts[-1] - cuts[0]), 8 / slowest.min(initial=1))
        )
        compared = edges if len(edges) else half_octaves(32)
        peaks, powers = np.full(len(n), np.nan), np.full((len(n), len(compared)), np.nan)
        # Segments whose frames have the same length are done together.
        lengths = np.where(
            n >= longest, longest, n >> (shift := np.maximum(ragged.octaves(n) - 2, 0)) << shift
        )
        for length in np.unique(lengths[lengths > 1]).tolist():
            rows = np.flatnonzero(lengths == length)
            counts = -(-2 * (n[rows] - length) // length) + 1
            owner = rows.repeat(counts)
            frames = starts[owner] + ragged.ranks(counts) * (n[owner] - length) // np.maximum(
                counts - 1, 1
            ).repeat(counts)
            spectra = ragged.means(
                periodograms(even.values, frames, length).T, ragged.offsets_of(counts)
            ).T
            sought = np.arange(length // 2 + 1) > 0
            if len(edges):
                frequencies = np.arange(length // 2 + 1)[:, None] / length
                sought &= ((frequencies >= edges[:, 0]) & (frequencies <= edges[:, 1])).any(axis=1)
            within = spectra * sought
            peaks[rows] = np.where(within.any(axis=1), within.argmax(axis=1), np.nan)
            peaks[rows] /= length * even.step
            powers[rows] = spectra @ band_weights(length, compared)
        if len(edges):
            powers[n[:, None] * slowest < 1] = np.nan
        decibels = 10 * np.log10((powers + 1e-300) / (before(powers) + 1e-300))
        change = np.sqrt(np.nansum(decibels**2, axis=1) / np.isfinite(decibels).sum(axis=1))
        return peaks, powers[:, : len(edges)], change
