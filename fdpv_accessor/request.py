"""The options, translated for one timeline into ticks, samples and rows."""

import numpy as np

from .batch.chunks import Chunk, Data
from .inputs.durations import SECOND, Duration
from .inputs.known import known_rows
from .inputs.options import LARGEST_COUNT, Options
from .inputs.phases import phases_of
from .inputs.spacing import median_spacings
from .inputs.timeline import Timeline
from .kernels.jit import Floats, Ints
from .models import MODELS
from .models.base import Axis


def axis_of(timeline: Timeline, options: Options) -> Axis:
    unit, seconds = options.time_unit, timeline.tick_seconds(options.time_unit)
    per = options.slope_per or (None if seconds is None else SECOND)
    rated = per is not None and (MODELS[options.model].has_rates or options.slope_per is not None)
    return Axis(seconds, timeline.in_ticks("slope_per", per, unit) if per and rated else 1.0)


class Request:
    """Raises at once for options that the data cannot serve."""

    def __init__(self, data: Data, options: Options) -> None:
        timeline, size, unit = data.timeline, options.min_size, options.time_unit
        self.options, self.timeline, self.lone = options, timeline, data.name is None
        self.robust = options.noise == "auto"
        covariates = data.exog.names if data.exog else ()
        self.model = MODELS[options.model](options, axis_of(timeline, options), covariates)
        self.model.check(timeline)
        self.weighted = data.weights is not None
        if self.weighted and not self.model.takes_weights:
            served = ", ".join(repr(name) for name, model in MODELS.items() if model.takes_weights)
            raise ValueError(f"weights serve the models {served}, not {options.model!r}.")
        self._spans = [
            timeline.in_ticks("A", a, unit) if isinstance(a, Duration) else None for a in options.A
        ]
        if any(isinstance(a, int) and a < self.model.least_window for a in options.A):
            raise ValueError(
                f"A must be at least {self.model.least_window} for model={options.model!r}."
            )
        self.least = max(size if isinstance(size, int) else 1, self.model.least_size)
        self.span = self._least_span(size) if isinstance(size, Duration) else 0.0
        self.max_gap = np.inf if options.max_gap is None else self._longest_step(options.max_gap)
        self.phases = [phases_of(timeline, period, unit) for period in options.period]
        self.known = (
            None if options.at is None else known_rows(timeline, options.at, data.known_groups)
        )
        if isinstance(options.min_change, dict) and data.min_changes is None:
            raise TypeError("min_change can be a dict, by column, only on a DataFrame.")
        self._min_changes = data.min_changes
        # A regression takes the covariates' common effect only as a start.
        self.shares_background = bool(self.phases or (covariates and not self.model.regresses))
        self.has_limits = options.n_changes is None and bool(options.p2 or options.min_change)
        self.ruled = timeline.tied or self.span > 0
        self.clocked = (
            self.ruled or self.model.needs_time or any(self._spans) or self.max_gap < np.inf
        )

    def min_changes(self, series: Ints) -> Floats:
        """The `min_change` of some series."""
        if self._min_changes is None:
            return np.array(self.options.min_change)
        return self._min_changes[series // self.timeline.groups]

    def _least_span(self, size: Duration) -> float:
        """`min_size` in ticks. Months and days count at their shortest."""
        ticks = self.timeline.in_ticks("min_size", size, self.options.time_unit, np.min)
        shifts = self.timeline.clock_shifts if size.days or size.months else None
        return ticks - self._rounding() - (0 if shifts is None else float(np.ptp(shifts)))

    def _longest_step(self, gap: float | Duration) -> float:
        return (
            self.timeline.in_ticks("max_gap", gap, self.options.time_unit, np.max)
            + self._rounding()
        )

    def _rounding(self) -> float:
        ticks = self.timeline.ticks
        if ticks is None or ticks.dtype.kind != "f":
            return 0.0
        return float(4 * np.spacing(np.abs(ticks).max(initial=0)))

    def pauses(self, clock: Floats, shifts: Floats | None) -> Ints:
        """The samples that follow a pause. One of days must be as long on the local clock too."""
        gap, steps = self.options.max_gap, np.diff(clock)
        if shifts is not None and isinstance(gap, Duration) and (gap.days or gap.months):
            steps = np.minimum(steps, steps + np.diff(shifts))
        return np.flatnonzero(steps > self.max_gap) + 1

    def windows(self, chunk: Chunk) -> Ints:
        """The windows of each series, in samples."""
        windows = np.empty((len(chunk.lengths), len(self._spans)), np.int64)
        spacings = median_spacings(chunk.clock, chunk.offsets) if any(self._spans) else np.empty(0)
        for k, (window, span) in enumerate(zip(self.options.A, self._spans, strict=True)):
            if span is None:
                windows[:, k] = window
            else:
                windows[:, k] = np.clip(
                    np.round(span / spacings), self.model.least_window, LARGEST_COUNT
                )
            n = chunk.lengths[0] if self.lone else 0
            if n and n < 2 * windows[0, k]:
                given = (
                    f"{window.text!r} ({windows[0, k]} samples)"
                    if isinstance(window, Duration)
                    else window
                )
                raise ValueError(
                    f"A={given} is too long for {n} samples: a window must fit on each side of a "
                    f"point, so the largest A is {n // 2}. Use A=None for every scale."
                )
        return windows
