"""Tests at known times, or at a given number of places, which make use of what a search finds."""

import numpy as np

from ..kernels.jit import Flags, Floats, Ints
from ..search.signal import Cuts, Signal
from .evidence import Sites
from .significance import Evidence, weigh

# A change belongs to a known time if it lies within this share of the shorter segment beside that.
NEARBY = 0.2


def _matches(sites: Sites, changes: Cuts) -> tuple[Ints, Flags]:
    """The change that is nearest to each site, and whether it belongs to that."""
    later = changes.at.searchsorted(sites.at)
    later_is_nearer = changes.at[later] - sites.at <= sites.at - changes.at[later - 1]
    nearest = np.where(later_is_nearer, later, later - 1)
    distance = np.abs(changes.at[nearest] - sites.at)
    return nearest, ~changes.fixed[nearest] & (distance <= NEARBY * sites.shorter)


def evidence_at(cuts: Cuts, offsets: Ints, changes: Cuts, found: Evidence) -> Evidence:
    """What a search `found` for some significant `changes`, at the cuts that they belong to.

    It is given only in series whose cuts leave some change out, since their own test would count
    that as noise. Elsewhere it would only be a second try.
    """
    sites, evidence = Sites.of(cuts, offsets), Evidence.none(len(cuts.at))
    nearest, matched = _matches(sites, changes)
    # The cut must be near on the scale of the change's own segments too.
    own = Sites.of(changes, offsets)
    reach = np.zeros(len(changes.at))
    reach[own.rows] = NEARBY * own.shorter
    matched &= np.abs(changes.at[nearest] - sites.at) <= reach[nearest]
    left_out = ~np.isin(own.rows, nearest[matched])
    matched &= np.isin(sites.series, own.series[left_out])
    evidence.table[sites.rows[matched]] = found.table[nearest[matched]]
    return evidence


def weigh_known(
    signal: Signal, given: Cuts, changes: Cuts, found: Evidence, inflations: Floats | None
) -> Evidence:
    """Test each `given` cut, where a search `found` evidence for some significant `changes`.

    A time that is a little off is tested at its change. The other changes end the segments beside
    them, so none of them counts as noise.
    """
    sites = Sites.of(given, signal.offsets)
    nearest, matched = _matches(sites, changes)

    at = given.at.copy()
    at[sites.rows[matched]] = changes.at[nearest[matched]]
    cuts = Cuts(at, given.fixed).joined(changes.at)
    rows = cuts.at.searchsorted(at)
    sought, factors = np.ones((2, len(cuts.at)))
    sought[rows] += 2 * np.abs(at - given.at)
    if inflations is not None:
        factors[rows[:-1]] = inflations
    own = weigh(signal, cuts, sought=sought, inflations=factors)[rows]

    # Knowing a time never gives less than searching for it, unless a covariate can explain it.
    searched = Evidence.none(len(at))
    matched &= factors[rows[sites.rows]] < 2
    searched.table[sites.rows[matched]] = found.table[nearest[matched]]
    best = own.or_stronger(searched)
    p = np.minimum(best.expected, 1)
    return Evidence.of(p, p, best.windows)
