"""The options, translated for one timeline into what the kernels take."""

import numpy as np

from .chunks import Chunk, Data
from .durations import Duration
from .kernels.jit import Floats, Ints
from .kernels.models.interface import Model
from .kernels.search import Settings
from .options import LARGEST_COUNT, Options
from .spacing import median_spacings
from .timeline import Timeline


def slope_ticks(timeline: Timeline, options: Options) -> float:
    """How many ticks of the clock slopes are quoted per."""
    if not options.model.needs_time:
        return 1.0
    timeline.require_distances("model='slope'")
    if options.slope_per is not None:
        return timeline.in_ticks("slope_per", options.slope_per, options.time_unit)
    if timeline.tick_seconds(options.time_unit) is None:
        return 1.0
    return timeline.in_ticks("slope_per", Duration(1.0, "s"), options.time_unit)


def _longest_step(timeline: Timeline, options: Options) -> float:
    """`max_gap` in ticks, with room for the rounding of stamps that are floats."""
    if (gap := options.max_gap) is None:
        return np.inf
    longest = timeline.in_ticks(
        "max_gap", gap.longest if isinstance(gap, Duration) else gap, options.time_unit
    )
    if timeline.ticks is not None and timeline.ticks.dtype.kind == "f":
        longest += 4 * np.spacing(np.abs(timeline.ticks).max(initial=0))
    return longest


class Request:
    """Raises at once for options that the timeline cannot serve."""

    def __init__(self, data: Data, options: Options) -> None:
        timeline, size, unit = data.timeline, options.min_size, options.time_unit
        timeline.tick_seconds(unit)
        self.options, self.lone = options, data.name is None
        self.slope_ticks = slope_ticks(timeline, options)
        self._spans = [
            timeline.in_ticks("A", a, unit) if isinstance(a, Duration) else None for a in options.A
        ]
        gap = options.max_gap
        self.settings = Settings(
            robust=options.noise == "auto",
            p1=options.p1,
            p2=options.p2 or 1.0,
            min_change=(options.min_change or 0.0) / self.slope_ticks,
            min_count=size if isinstance(size, int) else 1,
            min_span=timeline.in_ticks("min_size", size, unit)
            if isinstance(size, Duration)
            else 0.0,
            max_gap=_longest_step(timeline, options),
        )
        self.ruled = timeline.tied or isinstance(size, Duration) or gap is not None
        self.least_count = max(self.settings.min_count, options.model.traits.least_size)
        self.clocked = options.model.needs_time or any(self._spans)

    def workspace(self, chunk: Chunk) -> tuple[Model, Floats]:
        """A blank model and the scratch space for one thread."""
        model = self.options.model
        # One allocation, which the C library keeps at hand for the next call.
        parts = 1 + model.traits.parameters
        buffer = chunk.buffer(parts)
        split = len(buffer) // parts
        return model.blank(buffer[:split], self.options.continuous), buffer[split:]

    def windows(self, chunk: Chunk) -> Ints:
        """The windows of each series, in samples."""
        windows = np.empty((len(chunk.lengths), len(self._spans)), np.int64)
        spacings = median_spacings(chunk.batch) if any(self._spans) else np.empty(0)
        for k, (window, span) in enumerate(zip(self.options.A, self._spans, strict=True)):
            if span is None:
                windows[:, k] = window
            else:
                least = self.options.model.least_window
                windows[:, k] = np.clip(np.round(span / spacings), least, LARGEST_COUNT)
            n = chunk.lengths[0] if self.lone else 0
            if n and n < 2 * windows[0, k]:
                given = f"{window.text!r} ({windows[0, k]} samples)" if span else window  # type: ignore[union-attr]
                raise ValueError(
                    f"A={given} is too long for {n} samples: a window must fit on each side of a "
                    f"point, so the largest A is {n // 2}. Use A=None for every scale."
                )
        return windows
