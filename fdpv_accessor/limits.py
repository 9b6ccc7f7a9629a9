"""The user's own limits on the table: `p2` and `min_change`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .inference.significance import Evidence
from .kernels.jit import Flags, Floats
from .prepare import Prepared
from .results.report import Segments
from .search.boundaries import weakest
from .search.detection import Detection


class Ruling(NamedTuple):
    """A flag for each cut."""

    dropped: Flags  # the weakest of those that miss a limit
    large: Flags  # the step was large enough, so it stays when smaller ones beside it are merged


def apply_limits(
    prepared: Prepared, detection: Detection, segments: Segments, large: Flags | None
) -> Ruling:
    """Given the steps that were `large` before any merge, if there has been one."""
    request, columns, count = prepared.request, segments.columns, len(detection.found.at) - 1
    options = request.options
    shared = prepared.layout.shared_segments(detection.found.at, detection.signal.offsets)
    margins: Floats = np.full(count + 1, np.inf)
    if options.min_change:
        sizes = np.full(count + 1, np.nan)  # the largest among joint channels
        relative = np.abs(columns["change"]) / request.min_changes(columns["series"])
        np.fmax.at(sizes, shared, relative)
        large = sizes >= 1 if large is None else large
        margins = np.where(large | np.isnan(sizes), np.inf, sizes)
    if options.p2:
        margins[shared] = np.fmin(margins[shared], options.p2 / columns["p_value"] * (1 - 1e-12))
    failing = (margins < 1) & ~detection.found.fixed
    dropped = weakest(failing, margins) if failing.any() else failing
    return Ruling(dropped, np.zeros_like(failing) if large is None else large)


def settle(prepared: Prepared, detection: Detection, segments: Segments, large: Flags) -> Detection:
    """Make the evidence final for the boundaries that are `large` or pass `p2`.

    A neighbour that misses a limit may be a change too. Once it is dropped, a new test would count
    it as noise, and would also be one more try.
    """
    p2, evidence, found = prepared.request.options.p2, segments.evidence, detection.unrefined
    if evidence is None:  # the classical tests are repeated, as in the paper
        return detection
    settled = large if p2 is None else large | (evidence.p_values < p2)
    kept = Evidence(np.where(settled[:, None], evidence.table, found.evidence.table))
    return replace(detection, unrefined=replace(found, evidence=kept, settled=settled))
