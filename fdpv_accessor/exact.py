"""Planning and running the exact search of `plsc`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .chunks import Chunk, Data, for_each_chunk
from .kernels.exact import minimise_each, plan_each
from .kernels.jit import Floats, Ints
from .request import Request

LONGEST_SECONDS = 600
# With a known number of changes, the search stores an integer for each change and sample.
MOST_STORED = 250_000_000
# What a sample costs where the search is not quadratic.
SECONDS_PER_SAMPLE = 4e-8


def exact_search(
    data: Data, request: Request, stop: Ints
) -> tuple[Floats, Callable[[Chunk], tuple[Ints, Ints]]]:
    """Each series' penalty, and the function that cuts a chunk. Refuses hours of work."""
    options, settings = request.options, request.settings
    n_changes = -1 if options.n_changes is None else options.n_changes
    min_count = request.least_count

    def plan(chunk: Chunk) -> Floats:
        plans, n = np.zeros((len(chunk.lengths), 3)), chunk.lengths.astype(float)
        if n_changes < 0:
            price = np.nan if options.penalty is None else options.penalty
            blank, space = request.workspace(chunk)
            plan_each(blank, chunk.batch, price, options.model.seconds_per_pair > 0, space, plans)
            plans[:, 2] += n * min(min_count, n.max(initial=0))
        layers = np.clip(n // min_count, 1, max(n_changes + 1, 1))
        # The first and the last segment take one pass; each one between compares all pairs.
        pairs = plans[:, 2] + np.maximum(layers - 2, 0) * n * n / 2
        seconds = pairs * options.model.seconds_per_pair + layers * n * SECONDS_PER_SAMPLE
        return np.column_stack([plans[:, :2], seconds, layers * n])

    quiet = replace(data, progress=False)
    plans = np.concatenate(for_each_chunk(quiet, plan, request.clocked, request.ruled))
    working, penalties, seconds, stored = plans.T
    _refuse_excess(data, seconds, stored, options.model.name)

    def cut(chunk: Chunk) -> tuple[Ints, Ints]:
        count = len(chunk.lengths)
        cuts, offsets = (
            np.empty(len(chunk.batch.values) + count, np.int64),
            np.empty(count + 1, np.int64),
        )
        prices = working[chunk.first : chunk.first + count].copy()
        blank, space = request.workspace(chunk)
        minimise_each(
            blank, chunk.batch, min_count, settings.min_span, prices, n_changes, space, stop, cuts,
            offsets,
        )  # fmt: skip
        return cuts, offsets

    return penalties, cut


def _refuse_excess(data: Data, seconds: Floats, stored: Floats, model: str) -> None:
    way_out = f"segment(model={model!r}) takes linear time and memory, and accepts n_changes too."
    if seconds.sum() > LONGEST_SECONDS:
        worst = f", most of all on {data.name(int(seconds.argmax()))}" if data.name else ""
        raise ValueError(
            f"plsc would run for about {seconds.sum() / 60:,.0f} minutes{worst}; the limit is "
            f"{LONGEST_SECONDS // 60}. {way_out}"
        )
    if stored.max(initial=0) > MOST_STORED:
        raise ValueError(
            f"plsc would need about {stored.max() * 8e-9:,.0f} GB for so many changes and samples; "
            f"the limit is {MOST_STORED * 8e-9:.0f}. {way_out}"
        )
