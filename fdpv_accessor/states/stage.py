"""The stage that gives each segment of a chunk its state."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..features import Features
from ..kernels.jit import Flags, Ints
from ..request import Request
from ..results.report import Segments
from ..search.detection import Detection
from .clusters import best_clusters, clusters_up_to
from .traits import traits_of


def group(request: Request, features: Features, detection: Detection, segments: Segments) -> Ints:
    """For each segment, a number that it shares with those of its series that are like it."""
    signal, at = detection.signal, detection.found.at
    most = request.options.states if isinstance(request.options.states, int) else None
    differs = segments.columns["significant"][: len(at) - 1]
    if features.detector is not None:
        return features.detector.states(at, differs, most)
    if signal.form.lines:  # a significant boundary may be a jump between equal slopes
        differs = np.zeros_like(differs)

    groups, firsts = np.zeros(len(at) - 1, np.int64), at.searchsorted(signal.offsets)
    traits, sizes = traits_of(signal, at)
    for series in np.flatnonzero(ragged.lengths_of(firsts) > 1).tolist():
        own = slice(firsts[series], firsts[series + 1])
        centred = traits[own] - traits[own][0]
        if most is None:
            groups[own] = best_clusters(centred, sizes[own], bool(differs[own].any()))
        else:
            groups[own] = clusters_up_to(centred, sizes[own], differs[own], most)
    return groups


def within_bouts(groups: Ints, fixed: Flags) -> Flags:
    """The cuts that have one state on both sides, unless they are fixed."""
    same = np.zeros(len(fixed), bool)
    same[1:-1] = groups[1:] == groups[:-1]
    return same & ~fixed


def with_states(segments: Segments, groups: Ints) -> Segments:
    """Each series' states count from 0: by their `level` if there is one, else as they appear.

    Joint channels share them, and the first channel's level decides.
    """
    columns, count = segments.columns, len(groups)
    series = (columns["segment"][:count] == 0).cumsum() - 1
    keys = series * count + groups
    _, firsts, state = np.unique(keys, return_index=True, return_inverse=True)
    levels = np.zeros(len(firsts))
    if "level" in columns:
        n = columns["n"][:count]
        shares = n / np.bincount(state, n)[state]
        levels = np.bincount(state, np.where(n > 0, shares * columns["level"][:count], 0))
    numbers = np.empty(len(firsts), np.int64)
    order = np.lexsort((firsts, levels, series[firsts]))
    numbers[order] = ragged.ranks(np.bincount(series[firsts]))
    states = np.tile(numbers[state], len(columns["segment"]) // count)
    return replace(segments, columns=columns | {"state": states})
