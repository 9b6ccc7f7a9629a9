"""The boundaries between the waveforms of one series."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..batch import ragged
from ..inference.evidence import Sites
from ..inference.known import NEARBY
from ..inference.significance import Evidence
from ..kernels.jit import Flags, Ints
from ..search.boundaries import weakest
from ..search.detector import Detector
from ..search.rules import Rules
from ..search.signal import Cuts
from .candidates import candidates
from .comparison import GROWTH, Comparison, compare
from .findings import Compared
from .graph import Waveforms
from .states import states_of

# The first tiles have this many samples. What they leave whole is searched in longer ones.
FIRST_TILE = 4096
# What a candidate must gain, in units of the noise. About one tile of noise in ten has one.
PENALTY = 5.0
# A boundary is listed if it is more likely real than not, if wander counts as real.
LISTED = 0.5

_NONE, _MIDDLE = np.empty(0, np.int64), np.array([1])


@dataclass(frozen=True)
class WaveformDetector(Detector[Compared]):
    waveforms: Waveforms
    rules: Rules
    p1: float

    def search(self) -> Compared:
        findings = self._compared(self.rules.frame)
        for tile in self._tiles():
            findings = self._with_candidates(findings, tile, PENALTY)
            while (failing := findings.doubts() >= max(self.p1, LISTED)).any():
                findings = self._without_weakest(findings, failing)
        return findings

    def strongest(self, count: int) -> Compared:
        findings = self.search()
        for tile in self._tiles():
            if len(findings.found.cuts.free) < count:
                findings = self._with_candidates(findings, tile, penalty=0.0)
        if len(findings.found.cuts.free) < count:
            findings = self._compared(self._filled_up(findings.found.cuts, count), findings)
        while (excess := len(findings.found.cuts.free) - count) > 0:
            # The weaker half of the excess goes, and then the rest are tested again.
            expected = np.nan_to_num(findings.found.evidence.expected, nan=-1)
            failing = np.zeros(len(expected), bool)
            failing[np.argsort(-expected, kind="stable")[: (excess + 1) // 2]] = True
            findings = self._without_weakest(findings, failing)
        return findings

    def test(self, cuts: Cuts) -> Compared:
        """A time that is a little off is tested at the change that a search finds beside it."""
        searched, sites = self.search(), Sites.of(cuts, self.rules.offsets)
        changes = searched.found[searched.p_adjusted < self.p1]
        at, evidence = cuts.at.copy(), Evidence.none(len(cuts.at))
        for row, place, shorter in zip(sites.rows, sites.at, sites.shorter, strict=True):
            distances = np.abs(changes.at - place)
            if len(distances) and distances.min() <= NEARBY * shorter:
                at[row] = changes.at[distances.argmin()]
                evidence.table[row] = changes.evidence.table[distances.argmin()]
        unlisted = np.setdiff1d(changes.at, at)
        return self._compared(Cuts(at, cuts.fixed), None, unlisted, False).at_known(cuts, evidence)

    def without(self, findings: Compared, dropped: Flags) -> Compared:
        changes = findings.found.at[dropped & (findings.p_adjusted < self.p1)]
        unlisted = ragged.union(findings.unlisted, changes)
        return self._compared(findings.found.cuts[~dropped], findings, unlisted)

    def states(self, at: Ints, differs: Flags, most: int | None) -> Ints:
        return states_of(self.waveforms, at, differs, most)

    def _tiles(self) -> list[int]:
        tiles = [FIRST_TILE]
        while 2 * tiles[-1] < len(self.waveforms):
            tiles.append(GROWTH * tiles[-1])
        return tiles

    def _with_candidates(self, findings: Compared, tile: int, penalty: float) -> Compared:
        """With more boundaries, in the segments that are longer than the tiles before."""
        cuts, least = findings.found.cuts, self._least()
        places = [
            place
            for lo, hi in itertools.pairwise(cuts.at.tolist())
            if tile == FIRST_TILE or hi - lo > tile // GROWTH
            for place in candidates(self.waveforms, lo, hi, tile, least, penalty)
        ]
        if not places:
            return findings
        return self._compared(self._with_room(cuts, self.rules.allowed(np.array(places))), findings)

    def _least(self) -> int:
        """The shortest segment in samples, if they were evenly spaced."""
        rules, least = self.rules, int(self.rules.least[0])
        if not rules.span:
            return least
        samples = rules.span * len(rules.clock) / max(float(np.ptp(rules.clock)), rules.span)
        return max(least, int(samples))

    def _with_room(self, old: Cuts, places: Ints) -> Cuts:
        """The cuts, and those of the places that leave no segment too short."""
        cuts = old.joined(places)
        while True:
            closes_short = self.rules.latest(cuts.at) < np.arange(len(cuts.at)) - 1
            failing = (closes_short | np.roll(closes_short, -1)) & ~np.isin(cuts.at, old.at)
            if not failing.any():
                return cuts
            cuts = cuts[~weakest(failing, np.ones(len(failing)))]

    def _filled_up(self, cuts: Cuts, count: int) -> Cuts:
        """With evenly spread ones, up to `count`. If they do not fit so, they replace the rest."""
        spare = self.rules.packed()
        room = np.setdiff1d(self._with_room(cuts, spare).at, cuts.at)
        if len(cuts.free) + len(room) < count:
            cuts, room = self.rules.frame, spare
        lacking = min(count - len(cuts.free), len(room))
        return cuts.joined(room[np.arange(1, lacking + 1) * (len(room) + 1) // (lacking + 1) - 1])

    def _without_weakest(self, findings: Compared, failing: Flags) -> Compared:
        return self.without(findings, weakest(failing, 1 / findings.found.evidence.expected))

    def _compared(
        self, cuts: Cuts, old: Compared | None = None, unlisted: Ints = _NONE, move: bool = True
    ) -> Compared:
        """Place and test the cuts, from left to right, but for those whose segments are `old`."""
        known = {}
        if old is not None:
            known = dict(zip(_neighbourhoods(old.found.at), old.comparisons[1:-1], strict=True))
        comparisons = [None, *(known.get(key) for key in _neighbourhoods(cuts.at)), None]
        at, ends = cuts.at.copy(), ragged.union(self.rules.offsets, unlisted)
        for row in cuts.free.tolist():
            if comparisons[row] is None:
                comparisons[row] = comparison = self._compare(at[row - 1 : row + 2], ends, move)
                at[row] = comparison.place
        return Compared.of(Cuts(at, cuts.fixed), comparisons, unlisted, len(self.waveforms.sums))

    def _compare(self, at: Ints, ends: Ints, move: bool) -> Comparison:
        """The middle one of three cuts, as far as the nearest `ends`."""
        later = ends.searchsorted(at[1])
        lo, hi = int(max(at[0], ends[later - 1])), int(min(at[2], ends[later]))
        least = int(self.rules.least[0]) if move else None
        comparison = compare(self.waveforms, lo, int(at[1]), hi, least)
        if not move or not len(self.rules.clock):
            return comparison
        place = int(self.rules.moved(at, _MIDDLE, np.array([comparison.place]))[1])
        low, high = comparison.bounds
        return comparison._replace(place=place, bounds=(min(low, place), max(high, place)))


def _neighbourhoods(at: Ints) -> list[tuple[int, int, int]]:
    places = at.tolist()
    return list(zip(places, places[1:], places[2:], strict=False))
