"""Choosing among the candidates: the boundaries that are worth their penalty, or a given number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..inference.significance import adjusted, weigh
from ..kernels.jit import Flags, Floats, Ints
from ..kernels.moments import BRIEF
from ..kernels.partition import best_partition
from .boundaries import Boundaries, Proposal, weakest
from .penalties import describing_penalty, testing_penalty
from .placing import placed, without
from .signal import Cuts, beside, typical_lengths
from .survey import Survey

# Dynamic programming weighs the candidates that reach this share of their penalty, and follows this
# many starts of the last segment.
POOL_SHARE, BEAM = 1 / 32, 32
# A given number of changes is sought at this many falling penalties, and then among all places.
PENALTIES_TRIED = 3
# A rung that only just convinces has the p-value p1. That falls with this power of its margin, so
# that a margin which gives 1e-4 survives the swings of a fifth that real recordings show.
DOUBT_POWER = 12.0
# Noise alone gives an adjusted p-value under this as often as not.
NO_EVIDENCE = 0.5
# A segment whose ends both gain this many times their penalty is spared that test, for speed.
CLEAR_GAIN = 3.0


def select(survey: Survey, proposals: Sequence[Proposal] = ()) -> Boundaries:
    """The boundaries that stand out from the noise, describe its drift, or were proposed."""
    signal, ladder, noise = survey.signal, survey.ladder, survey.noise
    testing = testing_penalty(survey)
    for proposal in proposals:
        if proposal.lagged:
            testing[ragged.run_of(signal.offsets, proposal.places)] = np.inf

    usual = signal.mean_variance[ladder.series]
    local = np.where(ladder.cuts.fixed, usual, ladder.variances)
    variance = noise.curves.at(signal.blocks.series, noise.lengths).variance
    tested = (testing * variance)[ladder.series] * local
    # A quiet stretch is described no more finely than the rest, and a loud one more coarsely.
    described = describing_penalty(survey)[ladder.series] * np.maximum(local / usual, 1)
    penalties = np.minimum(tested, described)
    recurring = survey.recurring[ladder.series] & np.isfinite(tested) & ~ladder.cuts.fixed
    recurring &= ladder.above(noise.penalties)
    pooled = recurring | (ladder.strengths * local >= POOL_SHARE * penalties)

    pool = ladder.cuts[pooled]
    found, penalties = _with_proposals(
        survey, pool, penalties[pooled], described[pooled], proposals
    )
    rows = found.at.searchsorted(ladder.cuts.at[recurring])
    found.recurring[rows], penalties[rows] = True, np.minimum(penalties[rows], 0)
    found = found[_cheapest(survey, found.cuts, penalties)]
    found = placed(survey, found, found.cuts.free)
    found = _pruned(survey, found, testing)
    if (blips := _blips(survey, found, testing)).any():
        found = _pruned(survey, without(survey, found, blips), testing)
    return _with_doubts(survey, found)


def _with_proposals(
    survey: Survey, pool: Cuts, penalties: Floats, described: Floats, proposals: Sequence[Proposal]
) -> tuple[Boundaries, Floats]:
    """All that may be chosen, and the penalty of each. A proposal's is a reward."""
    added = [_shifted(survey, pool), *(proposal.places for proposal in proposals)]
    cuts = pool.joined(np.concatenate(added))
    if cuts is not pool:
        # A new place takes the penalties of the cut after it, or the one before if that is fixed.
        like = pool.at.searchsorted(cuts.at)
        like -= pool.fixed[like] & ~cuts.fixed
        described, penalties = described[like], penalties[like]
    penalties = np.where(cuts.fixed, 0, penalties)
    found = replace(Boundaries.of(cuts), described=described)
    for proposal in proposals:
        rows = cuts.at.searchsorted(proposal.places)
        found.onsets[rows], found.bounds[rows] = proposal.onsets, proposal.bounds
        found.evidence.table[rows] = proposal.evidence.table
        penalties[rows] = -np.abs(penalties[rows])
    return found, penalties


def _pruned(survey: Survey, found: Boundaries, testing: Floats) -> Boundaries:
    """Drop, the weaker of two neighbours first, what misses both penalties where it now lies."""
    while len(free := ((found.onsets < 0) & ~found.fixed & ~found.recurring).nonzero()[0]):
        margins = np.full(len(found.at), np.inf)
        margins[free] = _gains_over(survey, found, free, testing)
        if not np.count_nonzero(failing := margins < 1):
            break
        found = without(survey, found, weakest(failing, margins))
    return found


def _gains_over(survey: Survey, found: Boundaries, rows: Ints, testing: Floats) -> Floats:
    """How many times the smaller of its two penalties each of some boundaries gains."""
    signal = survey.signal
    series = ragged.run_of(signal.offsets, found.at[rows])
    gains, local, _ = signal.gains(signal.tested_moments(found.at), rows, series)
    variance = survey.noise.curves.at(series, typical_lengths(found.at, rows)).variance
    # Placing moves a gain a little, and that should not undo a description.
    penalties = np.minimum(local * variance * testing[series], found.described[rows] / 2)
    ratios: Floats = gains / penalties
    return ratios


def _blips(survey: Survey, found: Boundaries, testing: Floats) -> Flags:
    """One end of each brief segment that Step 2 takes for noise. Each props the other up."""
    signal = survey.signal
    series = ragged.run_of(signal.offsets[:-1], found.at)
    loose = ~found.fixed & ~found.recurring & (found.onsets < 0) & ~survey.drifts[series]
    blips = np.append(loose[:-1] & loose[1:] & (np.diff(found.at) < BRIEF), False)
    if signal.white or not blips.any():
        return np.zeros_like(blips)
    margins = np.full(len(blips), np.inf)
    margins[loose] = _gains_over(survey, found, loose.nonzero()[0], testing)
    blips[:-1] &= np.minimum(margins[:-1], margins[1:]) < CLEAR_GAIN
    if not blips.any():
        return blips
    tested, noise = found.fixed | np.isin(series, series[blips]), np.zeros_like(blips)
    noise[tested] = adjusted(weigh(signal, found.cuts[tested]), series[tested]) > NO_EVIDENCE
    blips[:-1] &= noise[:-1] & noise[1:]
    return weakest(blips, np.ones(len(blips)))


def _with_doubts(survey: Survey, found: Boundaries) -> Boundaries:
    """A boundary that describes nothing is no surer than the best rung that has it."""
    signal, rungs, free = survey.signal, survey.ladder.rungs, found.cuts.free
    if signal.white or not len(free):
        return found
    series = ragged.run_of(signal.offsets, found.at[free])
    gains, local, _ = signal.gains(signal.moments(found.at), free, series)
    coarsest = ragged.last_under(rungs.penalties, rungs.series, gains / local, series)
    margins, doubts = np.zeros((2, len(found.at)))
    margins[free] = ragged.running_maxima(rungs.margins, rungs.series)[coarsest]
    doubts[free] = survey.p1 * np.maximum(margins[free], 1.001) ** -DOUBT_POWER
    doubts[free] *= gains < found.described[free]
    return replace(found, margins=margins, doubts=doubts)


def strongest(survey: Survey, count: int) -> Boundaries:
    """`count` boundaries in each series, or as many as fit."""
    signal, cuts = survey.signal, _at_least(survey, count)
    while (excess := _counts(survey, cuts) - count).max() > 0:
        free = cuts.free
        series = ragged.run_of(signal.offsets, cuts.at[free])
        gains = np.full(len(cuts.at), np.inf)
        gains[free] = signal.gains(signal.moments(cuts.at), free, series)[0]
        # The weaker half of the excess goes, and then the rest are placed again.
        rank = np.empty(len(free), np.int64)
        rank[np.lexsort((gains[free], series))] = ragged.ranks(_counts(survey, cuts))
        failing = np.zeros(len(cuts.at), bool)
        failing[free] = rank < (excess[series] + 1) // 2
        dropped = weakest(failing, gains)
        cuts = cuts[~dropped]
        at = survey.rules.relocated(signal, cuts.at, beside(dropped, cuts.fixed), 1.0)
        cuts = Cuts(at, cuts.fixed)
    return placed(survey, Boundaries.of(cuts), cuts.free)


def _at_least(survey: Survey, count: int) -> Cuts:
    """A good segmentation with `count` boundaries or more in each series, if they fit."""
    offsets, ladder, rules = survey.signal.offsets, survey.ladder, survey.rules
    strengths = np.where(ladder.cuts.fixed, 0, ladder.strengths * ladder.variances)
    # A penalty at which about twice as many remain gives a good start.
    ends = ladder.series.searchsorted(np.arange(len(offsets)))
    ordered = strengths[np.lexsort((-strengths, ladder.series))]
    penalties = ordered[np.minimum(ends[:-1] + min(2 * count, len(ordered)), ends[1:] - 1)] / 2
    for _ in range(PENALTIES_TRIED):
        pool = ladder.cuts[ladder.cuts.fixed | (strengths >= POOL_SHARE * penalties[ladder.series])]
        pool = pool.joined(_shifted(survey, pool))
        own = np.where(pool.fixed, 0, penalties[ragged.run_of(offsets[:-1], pool.at)])
        cuts = pool[_cheapest(survey, pool, own)]
        if not (short := _counts(survey, cuts) < count).any():
            return cuts
        penalties[short] /= 4
    spare, kept = rules.packed(), cuts.at[cuts.free]
    spare = spare[short[ragged.run_of(offsets, spare)]]
    return rules.frame.joined(np.append(spare, kept[~short[ragged.run_of(offsets, kept)]]))


def _shifted(survey: Survey, pool: Cuts) -> Ints:
    """Places a least size from the cuts, so that a short event is widened rather than lost."""
    signal, rules = survey.signal, survey.rules
    if not np.count_nonzero(limited := (rules.least > signal.least) | (rules.span > 0)):
        return np.empty(0, np.int64)
    places = rules.around(pool.at)
    return places[limited[ragged.run_of(signal.offsets[:-1], places)]]


def _counts(survey: Survey, cuts: Cuts) -> Ints:
    return ragged.lengths_of(cuts.at[cuts.free].searchsorted(survey.signal.offsets))


def _cheapest(survey: Survey, pool: Cuts, penalties: Floats) -> Flags:
    """The cuts that minimise the residual sum of squares plus their penalties."""
    count, chosen = len(pool.at), np.zeros(len(pool.at), bool)
    best_partition(
        survey.signal.moments(pool.at, BEAM + 1),
        pool.fixed,
        penalties,
        survey.rules.latest(pool.at),
        *survey.signal.kernel_shape,
        np.empty((2, BEAM), np.int64),
        np.empty(BEAM),
        np.zeros(count, np.int64),
        chosen,
    )
    return chosen
