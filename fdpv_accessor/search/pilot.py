"""A trial on an excerpt, which spares a long series of correlated noise most of its candidates."""

import numpy as np

from ..kernels.jit import Floats
from .candidates import FAST, find_candidates
from .ladder import build_ladder
from .rules import Rules
from .signal import Signal

# Noise is correlated if means of eight samples vary this many times more than in white noise.
CORRELATED = 1.25
# The length of the excerpt.
EXCERPT = 4096


def pilot_variances(signal: Signal, time_scales: Floats) -> Floats:
    """For each long series of correlated noise, a V that its noise surely reaches; else 1.

    Such noise has a candidate every few samples. They matter only if an excerpt shows them to be
    changes, and otherwise the search can start from a higher penalty.
    """
    n, roughness, raised = signal.lengths, signal.roughness, np.ones(len(signal.lengths))
    if signal.white or signal.blocks.samples < 4 * EXCERPT:  # a short cut for small calls
        return raised
    worthwhile = (n >= 4 * EXCERPT) & ((roughness - 1) * n > 8 * EXCERPT)
    if len(long := (worthwhile & (roughness > CORRELATED)).nonzero()[0]):
        excerpts = signal.excerpts(long, EXCERPT)
        candidates = find_candidates(excerpts, time_scales[long], None, raised[long])
        ladder = build_ladder(excerpts, Rules.of(excerpts), candidates)
        curves = ladder.rungs[ladder.convincing()].curves
        scales = np.minimum(time_scales[long] * FAST / 2, EXCERPT / 64)
        raised[long] = np.maximum(curves.at(excerpts.blocks.series, scales).variance, 1)
    return raised
