"""The boundaries between the waveforms of one series."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..batch import ragged
from ..inference.evidence import FTest, Sites
from ..inference.known import NEARBY
from ..inference.significance import Evidence
from ..kernels.jit import Flags, Ints
from ..search.boundaries import weakest
from ..search.detector import Detector, Findings
from ..search.rules import Rules
from ..search.signal import Cuts, beside
from .candidates import candidates
from .comparison import GROWTH, compare
from .contrast import RESIDUAL_DF
from .graph import Waveforms
from .kinds import kinds_of

# The first tiles have this many samples. What they leave whole is searched in longer ones.
FIRST_TILE = 4096
# What a candidate must gain, in units of the noise. About one tile of noise in ten has one.
PENALTY = 5.0
# A search makes about this many independent tries in the length of a boundary's shorter side.
TRIES_PER_SIDE = 16.0
# A boundary is listed if it is more likely real than not, by its false discovery rate.
LISTED = 0.5

_NONE, _MIDDLE = np.empty(0, np.int64), np.array([1])


@dataclass(frozen=True)
class WaveformDetector(Detector):
    waveforms: Waveforms
    rules: Rules
    p1: float

    def search(self) -> Findings:
        findings = self._untested(self.rules.frame)
        for tile in self._tiles():
            findings = self._with_candidates(findings, tile, PENALTY)
            while (failing := findings.p_adjusted >= max(self.p1, LISTED)).any():
                findings = self._without_weakest(findings, failing)
        return findings

    def strongest(self, count: int) -> Findings:
        findings = self.search()
        for tile in self._tiles():
            if len(findings.found.cuts.free) < count:
                findings = self._with_candidates(findings, tile, penalty=0.0)
        if len(findings.found.cuts.free) < count:
            findings = self._filled_up(findings.found.cuts, count)
        while (excess := len(findings.found.cuts.free) - count) > 0:
            # The weaker half of the excess goes, and then the rest are tested again.
            expected = np.nan_to_num(findings.found.evidence.expected, nan=-1)
            failing = np.zeros(len(expected), bool)
            failing[np.argsort(-expected, kind="stable")[: (excess + 1) // 2]] = True
            findings = self._without_weakest(findings, failing)
        return findings

    def test(self, cuts: Cuts) -> Findings:
        """A time that is a little off is tested at the change that a search finds beside it."""
        searched, sites = self.search(), Sites.of(cuts, self.rules.offsets)
        rows = np.flatnonzero(searched.p_adjusted < self.p1)
        changes, at = searched.found.at[rows], cuts.at.copy()
        found = Evidence.none(len(at))
        for row, place, shorter in zip(sites.rows, sites.at, sites.shorter, strict=True):
            distances = np.abs(changes - place)
            if len(changes) and distances.min() <= NEARBY * shorter:
                at[row] = changes[distances.argmin()]
                found.table[row] = searched.found.evidence.table[rows[distances.argmin()]]

        findings = self._untested(Cuts(at, cuts.fixed), np.setdiff1d(changes, at))
        own = self._compared(findings, sites.rows, move=False).found.evidence
        tries = 1 + TRIES_PER_SIDE * 2 * np.abs(at - cuts.at) / own.windows
        best = Evidence.of(own.p_values, own.p_values * tries, own.windows).or_stronger(found)
        p_values = np.minimum(best.expected, 1)
        findings.found.evidence.table[:] = Evidence.of(p_values, p_values, best.windows).table
        findings.found.at[:], findings.found.bounds[:] = cuts.at, cuts.at[:, None]
        return findings

    def without(self, findings: Findings, dropped: Flags) -> Findings:
        found, (change, change_se, share) = findings.found, findings.measures
        unlisted = ragged.union(
            findings.unlisted, found.at[dropped & (findings.p_adjusted < self.p1)]
        )
        kept = ~dropped
        rest = Findings(found[kept], change[kept], change_se[kept], share[kept], unlisted)
        return self._compared(rest, beside(dropped, rest.found.fixed))

    def states(self, at: Ints, differs: Flags, most: int | None) -> Ints:
        return kinds_of(self.waveforms, at, differs, most)

    def _tiles(self) -> list[int]:
        tiles = [FIRST_TILE]
        while 2 * tiles[-1] < len(self.waveforms):
            tiles.append(GROWTH * tiles[-1])
        return tiles

    def _with_candidates(self, findings: Findings, tile: int, penalty: float) -> Findings:
        """With more boundaries, in the segments that are longer than the tiles before."""
        old, least = findings.found, self._least()
        places = [
            place
            for lo, hi in itertools.pairwise(old.at.tolist())
            if tile == FIRST_TILE or hi - lo > tile // GROWTH
            for place in candidates(self.waveforms, lo, hi, tile, least, penalty)
        ]
        if not places:
            return findings
        cuts = self._with_room(old.cuts, self.rules.allowed(np.array(places)))
        joined, rows = self._untested(cuts), cuts.at.searchsorted(old.at)
        joined.found.bounds[rows] = old.bounds
        joined.found.evidence.table[rows] = old.evidence.table
        for measure, known in zip(joined.measures, findings.measures, strict=True):
            measure[rows] = known
        new = ~np.isin(cuts.at, old.at)
        due = (new | np.roll(new, 1) | np.roll(new, -1)) & ~cuts.fixed
        return self._compared(joined, np.flatnonzero(due))

    def _least(self) -> int:
        """The shortest segment in samples, if they were evenly spaced."""
        rules, least = self.rules, int(self.rules.least[0])
        if not rules.span:
            return least
        samples = rules.span * len(rules.clock) / max(np.ptp(rules.clock), rules.span)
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

    def _filled_up(self, cuts: Cuts, count: int) -> Findings:
        """With boundaries at arbitrary places, up to `count`. If it must, it gives up the others."""
        spare = self.rules.packed()
        room = np.setdiff1d(self._with_room(cuts, spare).at, cuts.at)
        if len(cuts.free) + len(room) < count:
            cuts, room = self.rules.frame, spare
        lacking = min(count - len(cuts.free), len(room))
        cuts = cuts.joined(room[np.arange(1, lacking + 1) * (len(room) + 1) // (lacking + 1) - 1])
        return self._compared(self._untested(cuts), cuts.free)

    def _without_weakest(self, findings: Findings, failing: Flags) -> Findings:
        return self.without(findings, weakest(failing, 1 / findings.found.evidence.expected))

    def _untested(self, cuts: Cuts, unlisted: Ints = _NONE) -> Findings:
        return Findings.untested(cuts, len(self.waveforms.sums), unlisted)

    def _compared(self, findings: Findings, rows: Ints, move: bool = True) -> Findings:
        """Place and test some boundaries, from left to right, in these very `findings`."""
        if not len(rows):
            return findings
        found, least = findings.found, int(self.rules.least[0]) if move else None
        ends, trials = ragged.union(self.rules.offsets, findings.unlisted), []
        for row in rows.tolist():
            neighbours = found.at[row - 1 : row + 2]
            lo, cut, hi = neighbours.tolist()
            later = ends.searchsorted(cut)
            lo, hi = max(lo, int(ends[later - 1])), min(hi, int(ends[later]))
            result = compare(self.waveforms, lo, cut, hi, least)
            place = result.place
            if move and len(self.rules.clock):
                place = self.rules.moved(neighbours, _MIDDLE, np.array([place]))[1]
            found.at[row] = place
            found.bounds[row] = min(result.bounds[0], place), max(result.bounds[1], place)
            findings.change[row], findings.change_se[row] = result.sizes
            trials.append((*result.best, result.trials))

        statistic, df, window, count = np.array(trials).T
        test = FTest(statistic, df, np.full(len(df), RESIDUAL_DF), window, count)
        p_values = np.minimum(test.p_values() * count, 1)
        expected = p_values * TRIES_PER_SIDE * len(self.waveforms) / window
        found.evidence.table[rows] = Evidence.of(p_values, expected, window).table
        gains = np.nan_to_num(findings.change[rows] / findings.change_se[rows]) ** 2 + 1e-300
        findings.share[rows] = gains / gains.sum(axis=1, keepdims=True)
        return findings
