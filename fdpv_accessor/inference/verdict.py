"""The p-values of the table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..batch import ragged
from ..kernels.jit import Floats, Ints
from ..prepare import Prepared
from ..search.detection import Detection
from .errors import Errors
from .evidence import Sites
from .known import weigh_known
from .significance import Evidence, adjusted, search_tries, weigh


class Verdict(NamedTuple):
    """For the boundary at the start of each segment; NaN where there is none to test."""

    p_value: Floats
    p_adjusted: Floats
    window: Floats
    evidence: Evidence | None = None  # behind them, for each cut; None for the classical tests


def judge(prepared: Prepared, detection: Detection, errors: Errors) -> Verdict:
    signal, found, inflations = detection.signal, detection.found, errors.test_inflations
    series = ragged.run_of(signal.offsets[:-1], found.at)
    if detection.findings is not None:
        evidence = found.evidence
        p_adjusted = adjusted(evidence, series, known=prepared.request.known is not None)
    elif detection.searched is not None:
        evidence = weigh_known(signal, found.cuts, *detection.searched, inflations)
        p_adjusted = adjusted(evidence, series, known=True)
    elif detection.survey is not None and not signal.white:
        knots = found.knots[:, 0] if signal.form.continuous else None
        evidence = weigh(signal, found.cuts, knots, inflations=inflations, margins=found.margins)
        evidence = evidence.or_stronger(found.evidence)
        evidence.table[found.settled] = found.evidence.table[found.settled]
        p_adjusted = _doubted(adjusted(evidence, series), found.doubts, series)
    else:
        return _classical(prepared, detection, errors, series[:-1])
    windows = evidence.windows[:-1] * signal.stride
    return Verdict(evidence.p_values[:-1], p_adjusted[:-1], windows, evidence)


def _doubted(p_adjusted: Floats, doubts: Floats, series: Ints) -> Floats:
    """Boundaries that are listed only because their rung convinces go if it does not. So none is
    surer than both that rung and the median of its boundaries."""
    rows = (doubts > 0).nonzero()[0]
    if len(rows):
        medians = ragged.medians(p_adjusted[rows], series[rows], series[-1] + 1)
        floor = np.minimum(doubts[rows], medians[series[rows]])
        p_adjusted[rows] = np.maximum(p_adjusted[rows], floor)
    return p_adjusted


def _classical(prepared: Prepared, detection: Detection, errors: Errors, series: Ints) -> Verdict:
    """The paper's Step 2: the test of two whole segments, with a family-wise correction."""
    signal, found, request = detection.signal, detection.found, prepared.request
    tests = errors.tests
    if signal.white and not prepared.layout.joint:
        tests = request.model.classical_tests(errors.pieces) or tests
    p = replace(tests, statistic=np.where(found.fixed[:-1], np.nan, tests.statistic)).p_values()

    sites = Sites.of(found.cuts, signal.offsets)
    p_adjusted, windows = np.full((2, len(p)), np.nan)
    windows[sites.rows] = sites.shorter * signal.stride
    own = p[sites.rows]
    if request.known is not None:  # Bonferroni
        p_adjusted[sites.rows] = np.minimum(own * np.bincount(sites.series)[sites.series], 1)
    else:
        tries = search_tries(own, signal, sites, 1.0 * signal.lengths[sites.series])
        p_adjusted[sites.rows] = np.maximum(-np.expm1(-own * tries), own)
    return Verdict(p, p_adjusted, windows)
