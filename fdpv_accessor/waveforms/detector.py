"""The boundaries between the waveforms of one series."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..batch import ragged
from ..inference.evidence import FTest
from ..inference.significance import Evidence, adjusted
from ..kernels.jit import Flags, Ints
from ..search.boundaries import Boundaries, weakest
from ..search.detector import Detector, Findings
from ..search.rules import Rules
from ..search.signal import Cuts, beside
from .candidates import candidates
from .comparison import GROWTH, TRIES_PER_SIDE, compare
from .contrast import RESIDUAL_DF
from .graph import Waveforms
from .kinds import kinds_of

# The first tiles have this many samples. What they leave whole is searched in longer ones.
FIRST_TILE = 4096
# What a candidate must gain, in units of the noise. About one tile of noise in ten has one.
PENALTY = 5.0
# A boundary is listed if it is more likely real than not, by its false discovery rate.
LISTED = 0.5
_MIDDLE = np.array([1])


@dataclass(frozen=True)
class WaveformDetector(Detector):
    waveforms: Waveforms
    rules: Rules

    def search(self, p1: float) -> Findings:
        findings = self._untested(self.rules.frame)
        for tile in self._tiles():
            findings = self._with_candidates(findings, tile, PENALTY)
            while (failing := _unlisted(findings.found, max(p1, LISTED))).any():
                findings = self._without_weakest(findings, failing)
        return findings

    def strongest(self, count: int) -> Findings:
        findings = self._untested(self.rules.frame)
        for penalty, tile in itertools.product((PENALTY, 0.0), self._tiles()):
            if penalty or len(findings.found.cuts.free) < count:
                findings = self._with_candidates(findings, tile, penalty)
        if len(findings.found.cuts.free) < count:
            return self._evenly_spaced(count)
        while (excess := len((found := findings.found).cuts.free) - count) > 0:
            # The weaker half of the excess goes, and then the rest are tested again.
            order = np.argsort(-np.nan_to_num(found.evidence.expected, nan=-1), kind="stable")
            failing = np.isin(np.arange(len(order)), order[: (excess + 1) // 2])
            findings = self._without_weakest(findings, failing)
        return findings

    def test(self, cuts: Cuts) -> Findings:
        findings = self._compared(self._untested(cuts), cuts.free, move=False)
        p_values, windows = findings.found.evidence.p_values, findings.found.evidence.windows
        evidence = Evidence.of(p_values, p_values, windows)
        return findings._replace(found=replace(findings.found, evidence=evidence))

    def without(self, findings: Findings, dropped: Flags) -> Findings:
        rest = Findings(*(field[~dropped] for field in findings))  # type: ignore[arg-type]
        return self._compared(rest, beside(dropped, rest.found.fixed))

    def states(self, at: Ints, differs: Flags, most: int | None) -> Ints:
        return kinds_of(self.waveforms, at, differs, most)

    def _tiles(self) -> list[int]:
        tiles = [FIRST_TILE]
        while 2 * tiles[-1] < len(self.waveforms):
            tiles.append(GROWTH * tiles[-1])
        return tiles

    def _with_candidates(self, findings: Findings, tile: int, penalty: float) -> Findings:
        """With more boundaries, in the segments that no shorter tile has seen whole."""
        old, least = findings.found, self._least()
        places = [
            place
            for lo, hi in itertools.pairwise(old.at.tolist())
            if tile == FIRST_TILE or hi - lo > tile // GROWTH
            for place in candidates(self.waveforms, lo, hi, tile, least, penalty)
        ]
        if not places:
            return findings
        cuts = self._spaced(old.cuts.joined(self.rules.allowed(np.array(places))))
        joined = self._untested(cuts)
        # A boundary whose neighbours stay keeps what is known of it.
        rows = old.at.searchsorted(cuts.at)
        stays = old.at[rows] == cuts.at
        same = stays & np.roll(stays, 1) & np.roll(stays, -1)
        for new, known in zip(_arrays(joined), _arrays(findings), strict=True):
            new[same] = known[rows[same]]
        return self._compared(joined, np.flatnonzero(~same & ~cuts.fixed))

    def _least(self) -> int:
        """The shortest segment in samples, if they were evenly spaced."""
        rules, least = self.rules, int(self.rules.least[0])
        if not rules.span:
            return least
        samples = rules.span * len(rules.clock) / max(np.ptp(rules.clock), rules.span)
        return max(least, int(samples))

    def _spaced(self, cuts: Cuts) -> Cuts:
        """Without the free cuts that leave a segment too short."""
        while True:
            short = self.rules.latest(cuts.at) < np.arange(len(cuts.at)) - 1
            failing = (short | np.roll(short & cuts.fixed, -1)) & ~cuts.fixed
            if not failing.any():
                return cuts
            cuts = cuts[~weakest(failing, np.ones(len(failing)))]

    def _evenly_spaced(self, count: int) -> Findings:
        spare = self.rules.packed()
        if len(spare) > count:
            spare = spare[(np.arange(1, count + 1) * (len(spare) + 1)) // (count + 1) - 1]
        cuts = self.rules.frame.joined(spare)
        return self._compared(self._untested(cuts), cuts.free)

    def _without_weakest(self, findings: Findings, failing: Flags) -> Findings:
        return self.without(findings, weakest(failing, 1 / findings.found.evidence.expected))

    def _untested(self, cuts: Cuts) -> Findings:
        blanks = np.full((3, len(cuts.at), len(self.waveforms.sums)), np.nan)
        return Findings(Boundaries.of(Cuts(cuts.at.copy(), cuts.fixed)), *blanks)

    def _compared(self, findings: Findings, rows: Ints, move: bool = True) -> Findings:
        """Place and test some boundaries, from left to right, in these very `findings`."""
        if not len(rows):
            return findings
        found, least = findings.found, int(self.rules.least[0]) if move else None
        results = []
        for row in rows.tolist():
            lo, cut, hi = found.at[row - 1 : row + 2].tolist()
            result = compare(self.waveforms, lo, cut, hi, least)
            place = result.place
            if len(self.rules.clock):
                place = self.rules.moved(np.array([lo, cut, hi]), _MIDDLE, np.array([place]))[1]
            found.at[row] = place
            found.bounds[row] = min(result.bounds[0], place), max(result.bounds[1], place)
            findings.change[row], findings.change_se[row] = result.sizes
            results.append((*result.best, result.trials))

        statistic, df, window, trials = np.array(results).T
        test = FTest(statistic, df, np.full(len(df), RESIDUAL_DF), window, trials)
        p_values = np.minimum(test.p_values() * trials, 1)
        expected = p_values * TRIES_PER_SIDE * len(self.waveforms) / window
        found.evidence.table[rows] = Evidence.of(p_values, expected, window).table
        gains = np.nan_to_num(findings.change[rows] / findings.change_se[rows]) ** 2 + 1e-300
        findings.share[rows] = gains / gains.sum(axis=1, keepdims=True)
        return findings


def _arrays(findings: Findings) -> tuple[np.ndarray, ...]:
    return findings.found.bounds, findings.found.evidence.table, *findings[1:]  # type: ignore[return-value]


def _unlisted(found: Boundaries, level: float) -> Flags:
    return adjusted(found.evidence, np.zeros(len(found.at), np.int64)) >= level
