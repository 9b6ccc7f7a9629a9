"""What `segment` does to the series of one chunk, in the order of the manual's method page."""

from dataclasses import replace

import numpy as np

from .batch import ragged
from .batch.chunks import Chunk
from .features import Features, extract
from .inference.errors import standard_errors
from .inference.known import evidence_at
from .inference.verdict import judge
from .kernels.jit import Flags, Ints
from .limits import apply_limits, settle
from .prepare import Prepared, guessed_again, prepare, refitted
from .request import Request
from .results.report import Segments, report
from .search.boundaries import Boundaries
from .search.detection import Detection, significant
from .search.ladder import noise_within
from .search.placing import without
from .search.proposals import propose, search
from .search.selection import select, strongest
from .search.survey import Survey, survey
from .states.stage import group, with_states, within_bouts


def segment(chunk: Chunk, request: Request, joint: int) -> Segments:
    """If `joint` is not 0, each run of that many series shares its boundaries."""
    prepared = prepare(chunk, request, joint)
    features = extract(prepared)
    detection = detect(prepared, features)

    if request.shares_background:
        # The changes would spoil the background, and boundaries that merely trace it would take
        # it over. So it is fitted to the changes alone, and they are then sought again.
        changes = _own_cuts(prepared, features, _changes(detection, request))
        if (better := guessed_again(prepared, changes)) is not prepared:
            prepared, features = better, extract(better)
            detection = detect(prepared, features)
        prepared = refitted(prepared, _own_cuts(prepared, features, detection.found.at))
        features = _refreshed(prepared, features)

    segments = tabulate(prepared, features, detection)
    detection, segments = _within_limits(prepared, features, detection, segments)
    if request.options.states:
        return _in_bouts(prepared, features, detection, segments)
    return segments


def detect(prepared: Prepared, features: Features) -> Detection:
    """Step 1, and the choice among its candidates."""
    options, signal, rules = prepared.request.options, features.signal, features.rules
    if features.detector is not None:
        return Detection.of(signal, features.detector.find(features.known, options.n_changes))
    surveyed, searched, unlisted = None, None, np.empty(0, np.int64)
    if features.known is not None:
        if not signal.white:
            searched = significant(signal, search(signal, rules, options.p1), options.p1)
            unlisted = searched[0].at
        found = Boundaries.of(features.known)
        noise = noise_within(signal, features.known.joined(unlisted), searched=False)
    else:
        count = options.n_changes
        surveyed = survey(
            signal, rules, _windows(prepared, features), options.p1, count is not None
        )
        noise = surveyed.noise
        if count is None:
            found = select(surveyed, propose(surveyed))
        else:
            found, unlisted = _counted(prepared, surveyed, count), surveyed.changes
    model, clock = prepared.request.model, prepared.layout.clock
    found = model.prune(found, signal, rules, clock)
    refined = model.refine(found, signal, rules, noise, clock)
    return Detection(signal, noise, refined, found, unlisted, surveyed, searched)


def tabulate(prepared: Prepared, features: Features, detection: Detection) -> Segments:
    """Step 2, and the fit of each segment."""
    errors = standard_errors(prepared, features, detection)
    verdict = judge(prepared, detection, errors)
    return report(prepared, features, detection, errors, verdict)


def _counted(prepared: Prepared, surveyed: Survey, count: int) -> Boundaries:
    """The `count` strongest boundaries, with the evidence that a search for all changes gives them.

    That search does not allow for the error of covariates, so it is not used beside any.
    """
    found, signal = strongest(surveyed, count), surveyed.signal
    if signal.white or len(prepared.raw.exog):
        return found
    searched = significant(signal, select(surveyed, propose(surveyed)), surveyed.p1)
    return replace(found, evidence=evidence_at(found.cuts, signal.offsets, *searched))


def _windows(prepared: Prepared, features: Features) -> Ints | None:
    """The user's `A` for each series of the signal."""
    request, chunk = prepared.request, prepared.layout.chunk
    if not request.options.A:
        return None
    windows = request.windows(chunk)[chunk.lengths > 0].min(axis=1)
    if prepared.layout.joint:
        windows = windows.reshape(prepared.layout.sets, -1).max(axis=1)
    return np.maximum(windows // features.signal.stride, 1)


def _own_cuts(prepared: Prepared, features: Features, places: Ints) -> Ints:
    return prepared.layout.own_cuts(features.samples(places))


def _changes(detection: Detection, request: Request) -> Ints:
    """The boundaries that are significant. Under white noise, all are."""
    if detection.findings is not None:
        found = detection.found
        return found.at[found.fixed | (detection.findings.p_adjusted < request.options.p1)]
    if detection.signal.white:
        return detection.found.at
    cuts, _ = detection.searched or significant(
        detection.signal, detection.found, request.options.p1
    )
    return cuts.at


def _refreshed(prepared: Prepared, features: Features) -> Features:
    """For a new background. Only the classical tests need the signal itself again."""
    if features.signal.white:
        return extract(prepared)
    return replace(features, plain=prepared.request.model.plain(prepared.clean))


def _within_limits(
    prepared: Prepared,
    features: Features,
    detection: Detection,
    segments: Segments,
    large: Flags | None = None,
) -> tuple[Detection, Segments]:
    """Drop the boundaries that miss `p2` or `min_change`, the weakest first."""
    while prepared.request.has_limits:
        dropped, large = apply_limits(prepared, detection, segments, large)
        detection = settle(prepared, detection, segments, large)
        if not dropped.any():
            break
        pinned = large | detection.unrefined.settled
        detection = _without(prepared, features, detection, dropped, pinned)
        segments, large = tabulate(prepared, features, detection), large[~dropped]
    return detection, segments


def _in_bouts(
    prepared: Prepared, features: Features, detection: Detection, segments: Segments
) -> Segments:
    """Give each segment its state, and merge the neighbours that share one."""
    while True:
        groups, count = group(prepared, features, detection, segments), len(detection.found.at)
        merged = within_bouts(groups, detection.found.fixed)
        if prepared.request.known is None and merged.any():
            detection = _without(prepared, features, detection, merged, pinned=~merged)
            segments, groups = tabulate(prepared, features, detection), groups[~merged[:-1]]
        # All that remain were large enough, but a merge may put one past `p2`. Each series then
        # goes on until it no longer changes.
        large = np.ones(len(detection.found.at), bool)
        detection, segments = _within_limits(prepared, features, detection, segments, large)
        if not prepared.request.options.p2 or len(detection.found.at) == count:
            return with_states(prepared, detection, segments, groups)


def _without(
    prepared: Prepared, features: Features, detection: Detection, dropped: Flags, pinned: Flags
) -> Detection:
    """The rest, with their neighbours placed again unless those are `pinned`."""
    if features.detector is not None and detection.findings is not None:
        findings = features.detector.without(detection.findings, dropped)
        return Detection.of(detection.signal, findings)
    assert detection.survey is not None
    found = without(detection.survey, detection.unrefined, dropped, pinned)
    model, clock = prepared.request.model, prepared.layout.clock
    refined = model.refine(found, detection.signal, features.rules, detection.noise, clock)
    unlisted = ragged.union(detection.unlisted, detection.found.at[dropped])
    return replace(detection, found=refined, unrefined=found, unlisted=unlisted)
