"""The comparisons of all the boundaries of a series, and the p-values that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..inference.significance import Evidence, adjusted
from ..kernels.jit import Floats, Ints
from ..search.boundaries import Boundaries
from ..search.detector import Findings
from ..search.signal import Cuts
from .comparison import Comparison
from .contrast import Score

# A search makes about this many independent tries in the length of a boundary's shorter side.
TRIES_PER_SIDE = 16.0
# Noise that lasts from block to block is wander. It lasts beyond what the test can measure, and the
# search cuts it where it happens to step. So its variance is scaled by this power of its memory.
WANDER_POWER = 2.0


@dataclass(frozen=True)
class Compared(Findings):
    comparisons: tuple[Comparison | None, ...]  # of each cut; None if it is fixed
    unlisted: Ints  # changes that are not among the cuts. They are no noise either.

    @classmethod
    def of(
        cls,
        cuts: Cuts,
        comparisons: Sequence[Comparison | None],
        unlisted: Ints,
        channels: int,
    ) -> Compared:
        found, rows = Boundaries.of(cuts), cuts.free
        change, change_se, share = np.full((3, len(cuts.at), channels), np.nan)
        if tested := [comparison for comparison in comparisons if comparison is not None]:
            found.bounds[rows] = [comparison.bounds for comparison in tested]
            found.evidence.table[rows] = _evidence(tested, cuts.at[-1], WANDER_POWER).table
            change[rows], change_se[rows] = np.stack([each.sizes for each in tested], axis=1)
            gains = np.nan_to_num(change[rows] / change_se[rows]) ** 2 + 1e-300
            share[rows] = gains / gains.sum(axis=1, keepdims=True)
        return cls(found, change, change_se, share, tuple(comparisons), unlisted)

    def doubts(self) -> Floats:
        """The false discovery rate of each cut, if wander counted as change."""
        cuts, evidence = self.found.cuts, Evidence.none(len(self.found.at))
        if tested := [comparison for comparison in self.comparisons if comparison is not None]:
            evidence.table[cuts.free] = _evidence(tested, cuts.at[-1], 0.0).table
        return adjusted(evidence, np.zeros_like(cuts.at))

    def at_known(self, given: Cuts, searched: Evidence) -> Compared:
        """For `given` times, each of which was tested at or near its place. A search has found
        evidence for some, and knowing a time never gives less than that."""
        own = self.found.evidence
        tries = 1 + TRIES_PER_SIDE * 2 * np.abs(self.found.at - given.at) / own.windows
        best = Evidence.of(own.p_values, own.p_values * tries, own.windows).or_stronger(searched)
        p_values = np.minimum(best.expected, 1)
        evidence = Evidence.of(p_values, p_values, best.windows)
        return replace(self, found=replace(Boundaries.of(given), evidence=evidence))


def _evidence(comparisons: list[Comparison], length: int, power: float) -> Evidence:
    scores = Score(*np.array([comparison.best for comparison in comparisons]).T)
    # One stretch shows its wander only roughly, so it has at least the series' usual.
    memory = np.maximum(scores.memory, np.exp(np.log(scores.memory).mean()))
    trials = np.array([comparison.trials for comparison in comparisons])
    p_values = np.minimum(scores.f_test(memory**power).p_values() * trials, 1)
    return Evidence.of(p_values, p_values * TRIES_PER_SIDE * length / scores.window, scores.window)
