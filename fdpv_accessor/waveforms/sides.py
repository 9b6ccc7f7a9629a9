"""How the links of a graph divide between the two sides of a cut, and where they divide best."""

from dataclasses import dataclass

import numpy as np

from ..kernels.jit import Floats, Ints
from .graph import Graph

# A long-run variance is measured on the sums of this many runs.
RUNS = 32
# The 95% interval holds the places whose log likelihood is within this of the best (Siegmund 1988).
LIKELIHOOD_DROP = 3.68


@dataclass(frozen=True)
class Sides:
    """For each view, the share of the links that lead beyond the cut."""

    graph: Graph
    cut: int
    links: Floats  # of each window
    before: Floats  # on average, from the windows before the cut
    after: Floats
    variance: Floats  # of one window's, in the long run
    counts: Ints  # two rows: the windows before the cut, and after it

    @classmethod
    def of(cls, graph: Graph, cut: int) -> Sides:
        later = graph.centres >= cut
        firsts = later.shape[1] - later.sum(axis=1)
        links = (graph.targets >= firsts[:, None, None]).mean(axis=1, dtype=np.float32)
        counts = np.maximum([firsts, later.shape[1] - firsts], 1)
        before, after = np.vecdot(links, np.array([~later, later], np.float32)) / counts
        residuals = links - np.where(later, after[:, None], before[:, None])
        # Even a share that never varies has the variance of one stray window.
        variance = _long_run(residuals) + 1 / later.shape[1]
        return cls(graph, cut, links, before, after, variance, counts)

    def distance(self) -> tuple[float, float]:
        """From 0 if the links ignore the cut to 1 if none crosses it, in the view that parts the
        sides best. And its standard error."""
        view = (self.after - self.before).argmax()
        error = np.sqrt(self.variance[view] * (1 / self.counts[:, view]).sum())
        return max(self.after[view] - self.before[view], 0.0), error

    def best_place(self, lo: int, hi: int, room: range) -> tuple[int, int, int]:
        """The likeliest place within `room`, and the ends of its 95% interval.

        Each window votes for the side that it links to, and the votes change sign at the place.
        """
        graph = self.graph
        # A wide window blurs the place, so its vote counts for less.
        weights = np.maximum(self.after - self.before, 0) / self.variance / np.sqrt(graph.widths)
        votes = weights[:, None] * (self.links - (self.before + self.after)[:, None] / 2)
        cells = min(hi - lo, votes.size)
        cell = ((graph.centres - lo) * (cells / (hi - lo))).astype(np.int64)
        total = np.bincount(cell.reshape(-1), votes.reshape(-1), cells)
        stops = lo + np.arange(1, cells + 1) * (hi - lo) // cells

        # The views repeat each other, so their sum is scaled by its own noise.
        later = stops > self.cut
        before, after = total[~later].mean(), total[later].mean()
        variance = _long_run(total - np.where(later, after, before))
        allowed = slice(*stops.searchsorted([room.start, room.stop]))
        places, sums = stops[allowed], total.cumsum()[allowed]
        if not len(places) or after <= before:
            return self.cut, self.cut, self.cut
        likelihood = (sums.min() - sums) * (after - before) / variance
        place = int(places[likelihood.argmax()])
        likely = places[likelihood >= -LIKELIHOOD_DROP]
        blur = round(np.average(graph.widths, weights=weights) / 2)
        return place, min(likely[0] - blur, place), max(likely[-1] + blur, place)


def _long_run(residuals: Floats) -> Floats:
    """The variance of one element, along the last axis."""
    count = residuals.shape[-1]
    sums = np.add.reduceat(residuals, np.arange(RUNS) * count // RUNS, axis=-1)
    variance: Floats = (sums**2).sum(axis=-1) / count
    return variance
