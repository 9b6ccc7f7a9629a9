"""Changes that least squares on the whole signal passes over. Each shows in another view of it."""

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..inference.significance import Evidence, adjusted, weigh
from ..kernels.blocks import BLOCK
from ..kernels.jit import Flags, Ints
from .boundaries import Boundaries, Proposal
from .jumps import find_jumps
from .lags import find_lagged
from .rules import Rules
from .selection import select
from .signal import Signal, signal_like
from .survey import Survey, survey

# Where the local variance rises this many times within RISE blocks, the loud
# samples would swamp a change among the quiet ones in any segment that held both.
LOUDER, RISE = 1000.0, 3


def search(signal: Signal, rules: Rules, p1: float) -> Boundaries:
    """Step 1 and the selection, with no option."""
    surveyed = survey(signal, rules, p1=p1)
    return select(surveyed, propose(surveyed))


def propose(surveyed: Survey) -> list[Proposal]:
    if surveyed.signal.white:
        return []
    lagged = find_lagged(surveyed)
    return [
        *_beside_drift(surveyed, lagged),
        *_beside_loud(surveyed),
        *lagged,
        *find_jumps(surveyed),
    ]


def _significant(surveyed: Survey, found: Boundaries, tried: Flags) -> Proposal:
    """Those of the boundaries that are significant, in the series that are `tried`."""
    evidence = weigh(surveyed.signal, found.cuts)
    series = ragged.run_of(surveyed.signal.offsets[:-1], found.at)
    kept = (adjusted(evidence, series) < surveyed.p1) & tried[series]
    return Proposal.of(found, kept, evidence)


def _beside_drift(surveyed: Survey, lagged: list[Proposal]) -> list[Proposal]:
    """Where some channels drift, the boundaries that describe that, and the changes of the rest.

    Each kind is found alone, or the many of the first would leave no room to test the second.
    """
    if surveyed.signal.drifting is None:
        return []
    signal, drifts = surveyed.signal.drifting
    own = survey(signal, surveyed.rules, surveyed.windows, surveyed.p1)
    found = select(own, propose(own))
    kept = ~found.fixed & (drifts & own.drifts)[ragged.run_of(signal.offsets[:-1], found.at)]
    changes = _significant(surveyed, select(surveyed, lagged), drifts)
    return [Proposal.of(found, kept, found.evidence), changes]


def _beside_loud(surveyed: Survey) -> list[Proposal]:
    """The changes in quiet stretches, which are searched apart from far louder ones."""
    signal, rules = surveyed.signal, surveyed.rules
    if signal.weights is not None or not len(edges := _loud_edges(signal)):
        return []
    stretches = Blocks(ragged.union(signal.offsets, edges))
    apart = signal_like(signal, signal.channels, signal.design, stretches)
    own = survey(apart, Rules.of(apart), p1=surveyed.p1)
    found = select(own)
    series = ragged.run_of(signal.offsets[:-1], found.at)
    counts = ragged.lengths_of(stretches.offsets.searchsorted(signal.offsets))[series]
    # Each stretch of a series is one more try.
    tests = weigh(apart, found.cuts)
    evidence = Evidence.of(tests.p_values, tests.expected * counts, tests.windows)
    kept = (adjusted(evidence, series) < surveyed.p1) & (counts > 1)
    kept &= np.isin(found.at, rules.allowed(found.at[kept]))
    return [Proposal.of(found, kept, evidence)]


def _loud_edges(signal: Signal) -> Ints:
    """The samples at which the noise gets LOUDER, or as much quieter."""
    variance, blocks = signal.variance, signal.blocks
    if variance.max() < LOUDER * variance.min():
        return np.empty(0, np.int64)
    series = ragged.owners(blocks.counts)
    quiet, loud = np.sort([variance[:-RISE], variance[RISE:]], axis=0)
    # A stretch with no noise at all is a flat line, whose ends the search finds anyway.
    apart = (series[RISE:] == series[:-RISE]) & (loud > LOUDER * quiet) & (quiet > 1e-20 * loud)
    block = apart.nonzero()[0]
    block = block[np.diff(block, prepend=-2 * RISE) > RISE]

    # The best split of the logarithms of the steps, which have the same spread at any loudness.
    offsets = signal.offsets[series[block, None] + np.arange(2)]
    samples = blocks.edges[block, None] + np.arange(2 * RISE * BLOCK)
    samples = samples.clip(offsets[:, :1] + 1, offsets[:, 1:] - 1)
    steps = signal.channels[:, samples] - signal.channels[:, samples - 1]
    logs = np.log((steps**2).mean(axis=0) + quiet[block, None])
    sums = (logs - logs.mean(axis=1, keepdims=True)).cumsum(axis=1)[:, :-1]
    before = np.arange(1, samples.shape[1])
    split = (sums**2 / (before * before[::-1])).argmax(axis=1)
    # The step out of the last loud sample is loud too.
    rises = variance[block + RISE] > variance[block]
    return samples[np.arange(len(block)), split + rises]
