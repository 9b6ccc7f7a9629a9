"""Grouping the segments of one series by their traits, with bisecting k-means."""

import itertools
from collections.abc import Iterator

import numpy as np
lazy from scipy.cluster.vq import vq
lazy from scipy.special import entr

from ..kernels.jit import Flags, Floats, Ints

# The segments of one state may differ by this many standard deviations of the noise at no cost.
RESOLUTION = 0.5
# The most states that are tried when no number is given.
MOST_STATES = 32
# After each split, the segments go to their nearest centre at most this many times.
LLOYD_ROUNDS = 3


def best_clusters(traits: Floats, sizes: Floats, differ: bool) -> Ints:
    """The groups that describe a sample in the fewest nats: its state, and its segment's traits.

    That is the integrated completed likelihood of a mixture. It splits where the segments leave a
    gap, and not where they only spread. If some are known to `differ`, there are two at least.
    """
    shares, floor = sizes / sizes.sum(), traits.shape[1] * np.log(RESOLUTION)
    best, least = np.zeros(len(traits), np.int64), np.inf
    for groups in itertools.islice(_splits(traits, shares), int(differ), MOST_STATES):
        entropy = entr(np.bincount(groups, shares)).sum()
        if floor + entropy >= least:  # more states cannot pay
            break
        # Each centre has been fitted to some of the noise.
        variances = shares @ (traits - _centres(traits, shares, groups)[groups]) ** 2
        variances += (groups.max() + 1) / sizes.sum()
        if (cost := np.log(variances + RESOLUTION**2).sum() / 2 + entropy) < least:
            best, least = groups, cost
    return best


def clusters_up_to(traits: Floats, sizes: Floats, differs: Flags, most: int) -> Ints:
    """As many groups as there are, up to the `most`.

    A further one must lie apart from the others, or part a segment from one that it `differs` from.
    """
    shares, best, parted = sizes / sizes.sum(), np.zeros(len(traits), np.int64), 0
    for groups in itertools.islice(_splits(traits, shares), 1, min(most, len(traits))):
        centres = _centres(traits, shares, groups)
        gap = np.linalg.norm(centres[:-1] - centres[-1], axis=1).min()
        parts = int(np.count_nonzero(differs[1:] & (groups[1:] != groups[:-1])))
        if gap < RESOLUTION and parts <= parted:
            break
        best, parted = groups, parts
    return best


def _splits(traits: Floats, shares: Floats) -> Iterator[Ints]:
    """One group, then two, and so on. The group that gains most from a split is split next."""
    groups = np.zeros(len(traits), np.int64)
    for count in range(1, len(traits) + 1):
        yield groups
        splits = (_bisected(traits, shares, np.flatnonzero(groups == k)) for k in range(count))
        gain, leaving = max(splits, key=lambda split: split[0])
        if gain <= 0:
            return
        groups = groups.copy()
        groups[leaving] = count
        for _ in range(LLOYD_ROUNDS):
            nearest = vq(traits, _centres(traits, shares, groups), check_finite=False)[0]
            if (nearest == groups).all() or not np.bincount(nearest, minlength=count + 1).all():
                break
            groups = nearest.astype(np.int64)


def _bisected(traits: Floats, shares: Floats, rows: Ints) -> tuple[float, Ints]:
    """The best split of some rows along their principal axis: its gain, and those on one side."""
    if len(rows) < 2:
        return 0.0, rows
    weights = shares[rows]
    centred = traits[rows] - weights @ traits[rows] / weights.sum()
    axis = np.linalg.svd(centred * np.sqrt(weights)[:, None], full_matrices=False).Vh[0]
    order = np.argsort(centred @ axis)
    below, above = weights[order].cumsum()[:-1], weights[order[::-1]].cumsum()[-2::-1]
    sums = (centred * weights[:, None])[order].cumsum(axis=0)[:-1]
    gains = (sums**2).sum(axis=1) * (1 / below + 1 / above)
    return float(gains.max()), rows[order[gains.argmax() + 1 :]]


def _centres(traits: Floats, shares: Floats, groups: Ints) -> Floats:
    sums = np.column_stack([np.bincount(groups, shares * trait) for trait in traits.T])
    centres: Floats = sums / np.bincount(groups, shares)[:, None]
    return centres
