"""The variances behind the standard errors, and the classical tests that go with them."""

from dataclasses import dataclass, replace

import numpy as np

from ..batch import ragged
from ..features import Features
from ..kernels.jit import Flags, Floats, Ints
from ..models.base import Pieces
from ..prepare import Prepared
from ..search.detection import Detection
from ..search.ladder import noise_within
from ..search.signal import Cuts
from .chow import Tests, test_boundaries


@dataclass(frozen=True)
class Errors:
    cuts: Ints  # among each series' own samples. A joint channel's segment may be empty.
    filled: Flags  # those that are not
    pieces: Pieces  # of those
    tests: Tests  # of the signal's boundaries, between their whole segments
    # How the error of the covariates' coefficients multiplies the variance in each test, and that
    # of each piece's change.
    test_inflations: Floats | None
    change_inflations: Floats


def pieces_of(prepared: Prepared, cuts: Ints, knots: Floats, tests: Tests | None = None) -> Pieces:
    """For segments that are not empty."""
    samples, tests = prepared.net, tests or Tests.blank(len(cuts) - 1)
    if prepared.request.model.regresses:
        net = prepared.background.net(prepared.raw.values, covariates=False)
        samples = samples.with_values(net)
    return Pieces(
        samples, cuts, prepared.clean, knots, tests.variance, tests.own_variance, tests.own_df
    )


def standard_errors(prepared: Prepared, features: Features, detection: Detection) -> Errors:
    found, layout, model = detection.found, prepared.layout, prepared.request.model
    tests = test_boundaries(features.signal, found.cuts, detection.noise, found.knots[:-1, 0])

    all_cuts = layout.own_cuts(features.samples(found.at))
    filled = ragged.lengths_of(all_cuts) > 0
    # The boundary that starts each piece.
    boundary = layout.shared_segments(found.at, features.signal.offsets)[filled]
    cuts, knots = all_cuts[ragged.distinct(all_cuts)], found.knots[boundary, 0]
    own_tests = tests
    if features.signal is not features.plain:
        fixed = np.append(found.fixed[boundary], True)
        fixed[cuts.searchsorted(prepared.raw.offsets)] = True
        knots[fixed[:-1]] = np.nan
        own_tests = _own_tests(prepared, features, detection, Cuts(cuts, fixed), knots, tests)

    test_inflations, change_inflations = None, np.ones(1)
    if len(prepared.raw.exog) and model.level_share:
        samples = prepared.clean.samples
        design = model.design(samples)
        factors, change_inflations = prepared.background.inflations(
            samples.values, design, cuts, knots
        )
        statistic = _deflated(tests, own_tests, factors, boundary, model.level_share)
        test_inflations = np.fmax(tests.statistic / statistic, 1)
        tests = replace(tests, statistic=statistic)
    pieces = pieces_of(prepared, cuts, knots, own_tests)
    return Errors(all_cuts, filled, pieces, tests, test_inflations, change_inflations)


def _own_tests(
    prepared: Prepared,
    features: Features,
    detection: Detection,
    cuts: Cuts,
    knots: Floats,
    tests: Tests,
) -> Tests:
    """Those of each series' own values, where something else was searched."""
    plain, request = features.plain, prepared.request
    unlisted = ragged.union(features.samples(detection.unlisted), prepared.layout.offsets)
    within = cuts.joined(prepared.layout.own_cuts(unlisted)) if len(detection.unlisted) else cuts
    own = test_boundaries(plain, cuts, noise_within(plain, within, request.known is None), knots)
    if prepared.layout.joint or prepared.background:
        return own
    # A series gets the same errors whichever others share its batch.
    same = request.model.searches_plain(prepared.clean)[ragged.run_of(plain.offsets, cuts.at[:-1])]
    names = ("statistic", "variance", "own_variance")
    return replace(own, **{k: np.where(same, getattr(tests, k), getattr(own, k)) for k in names})


def _deflated(tests: Tests, own: Tests, factors: Floats, boundary: Ints, share: float) -> Floats:
    """The statistics, which took the covariates' coefficients as known. The level has a `share`."""

    def mean_of_channels(values: Floats) -> Floats:
        return np.bincount(boundary, values) / np.bincount(boundary)

    statistic = tests.statistic / mean_of_channels(factors)
    if share == 1:
        return statistic
    spurious = np.nan_to_num(own.statistic) * (1 - 1 / factors)
    return np.maximum(tests.statistic - share * mean_of_channels(spurious), statistic)
