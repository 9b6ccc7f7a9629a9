"""Boundaries, and what the search knows about each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..inference.significance import Evidence
from ..kernels.jit import Flags, Floats, Ints
from .signal import Cuts


@dataclass(frozen=True)
class Boundaries:
    """Cuts, and what is known about each."""

    at: Ints
    fixed: Flags
    bounds: Ints  # the two ends of its 95% interval
    described: Floats  # the gain at which it describes slow variation
    recurring: Flags  # it is one of several events that Step 2 has passed, and needs no gain
    # Where one that was proposed began, or else -1. Such a one is neither moved nor dropped.
    onsets: Ints
    evidence: Evidence  # from an earlier test, such as that of the search that proposed it
    settled: Flags  # its evidence is final, since it has passed the limits that the user set
    margins: Floats  # of the best rung that has it
    doubts: Floats  # the p-value of the rung that it rests on; 0 if it needs none
    knots: Floats  # where its lines meet, and the 95% interval for that, on the clock; or NaN

    @classmethod
    def of(cls, cuts: Cuts) -> Boundaries:
        count = len(cuts.at)
        return cls(
            at=cuts.at,
            fixed=cuts.fixed,
            bounds=cuts.at[:, None].repeat(2, axis=1),
            described=np.zeros(count),
            recurring=np.zeros(count, bool),
            onsets=np.full(count, -1),
            evidence=Evidence.none(count),
            settled=np.zeros(count, bool),
            margins=np.zeros(count),
            doubts=np.zeros(count),
            knots=np.full((count, 3), np.nan),
        )

    def __getitem__(self, kept: Flags) -> Boundaries:
        rows = kept.nonzero()[0]
        return Boundaries(*(values[rows] for values in vars(self).values()))

    @property
    def cuts(self) -> Cuts:
        return Cuts(self.at, self.fixed)


class Proposal(NamedTuple):
    """Boundaries that least squares on the whole signal would miss or misplace."""

    places: Ints
    onsets: Ints
    bounds: Ints
    evidence: Evidence
    # They explain their series, whose other steps would only trace the approaches between them.
    lagged: bool = False

    @classmethod
    def of(cls, found: Boundaries, kept: Flags, evidence: Evidence) -> Proposal:
        return cls(found.at[kept], found.at[kept], found.bounds[kept], evidence[kept])


def weakest(failing: Flags, margins: Floats) -> Flags:
    """Failing boundaries of which no two are neighbours. Each run of them loses its weakest."""
    # Margins within a factor of two are ranked by a hash of their place in the run, or a long run
    # of steadily rising ones would go one at a time.
    place = np.arange(len(failing))
    place -= np.maximum.accumulate(np.where(failing, 0, place))
    rank = np.where(failing, np.log2(margins + 1e-300) + (place > 8) * (place * 0.618 % 1), np.inf)
    dropped = failing.copy()
    dropped[1:] &= rank[1:] < rank[:-1]
    dropped[:-1] &= rank[:-1] <= rank[1:]
    return dropped
