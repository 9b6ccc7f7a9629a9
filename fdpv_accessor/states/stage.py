"""The stage that gives each segment of a chunk its state."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..features import Features
from ..kernels.jit import Flags, Ints
from ..prepare import Prepared
from ..results.report import Segments
from ..search.detection import Detection
from .clusters import best_clusters, clusters_up_to
from .traits import traits_of


def group(prepared: Prepared, features: Features, detection: Detection, segments: Segments) -> Ints:
    """For each segment, a number that it shares with those of its series that are like it."""
    signal, at = detection.signal, detection.found.at
    states = prepared.request.options.states
    most = states if isinstance(states, int) else None
    differs = np.zeros(len(at) - 1, bool)
    differs[prepared.layout.shared_segments(at, signal.offsets)] = segments.columns["significant"]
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


def with_states(
    prepared: Prepared, detection: Detection, segments: Segments, groups: Ints
) -> Segments:
    """Each series' states count from 0: by their `level` if there is one, else as they appear.

    Joint channels share them, and the first channel's level decides.
    """
    columns, at, offsets = segments.columns, detection.found.at, detection.signal.offsets
    shared, series = prepared.layout.shared_segments(at, offsets), ragged.run_of(offsets, at[:-1])
    # Here the states of all series are counted together.
    _, firsts, state = np.unique(series * len(at) + groups, return_index=True, return_inverse=True)
    levels = np.zeros(len(firsts))
    if "level" in columns:
        rows = np.unique(shared, return_index=True)[1]
        n, level = columns["n"][rows], columns["level"][rows]
        shares = n / np.bincount(state, n)[state]
        levels = np.bincount(state, np.where(n > 0, shares * level, 0))
    numbers = np.empty(len(firsts), np.int64)
    numbers[np.lexsort((firsts, levels, series[firsts]))] = ragged.ranks(
        np.bincount(series[firsts])
    )
    return replace(segments, columns=columns | {"state": numbers[state[shared]]})
