"""Changes that least squares on the whole signal passes over. Each shows in another view of it."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..inference.significance import adjusted, weigh
from ..kernels.jit import Flags
from .boundaries import Boundaries, Proposal
from .jumps import find_jumps
from .lags import find_lagged
from .rules import Rules
from .selection import select
from .signal import Signal
from .survey import Survey, survey

# Where the local variance rises this many times from one block to the next but one, the loud
# samples would swamp a change among the quiet ones in any segment that held both.
LOUDER = 1000.0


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
    variance = signal.variance
    if variance.max() < LOUDER * variance.min() or not signal.form.levels:
        return []
    series = ragged.owners(signal.blocks.counts)
    # A stretch with no noise at all is a flat line, whose ends the search finds anyway.
    inner = (series[2:] == series[:-2]) & (
        np.minimum(variance[2:], variance[:-2]) > 1e-20 * np.maximum(variance[2:], variance[:-2])
    )
    rises = (inner & (variance[2:] > LOUDER * variance[:-2])).nonzero()[0]
    falls = (inner & (variance[:-2] > LOUDER * variance[2:])).nonzero()[0]
    edges = rules.allowed(signal.blocks.edges[ragged.union(rises + 1, falls + 2)])
    if not len(edges):
        return []
    pauses = edges if rules.pauses is None else ragged.union(rules.pauses, edges)
    apart = survey(signal, replace(rules, pauses=pauses), surveyed.windows, surveyed.p1)
    tried = ragged.lengths_of(edges.searchsorted(signal.offsets)) > 0
    return [_significant(apart, select(apart), tried)]
