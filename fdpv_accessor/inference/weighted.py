"""Views of a weighted signal in which all samples count alike, as the tests of Step 2 need."""

import numpy as np

from ..batch import ragged
from ..batch.blocks import NO_ROWS, Blocks
from ..kernels.jit import Floats, frozen
from ..search.signal import Cuts, Signal, signal_like


def by_weight(signal: Signal, cuts: Cuts) -> tuple[Signal, Cuts]:
    """Each segment in cells of equal weight, each about as heavy as a precise sample.

    Imprecise samples share a cell, and a precise one may reach into two.
    """
    weights = signal.weights
    assert weights is not None
    series = ragged.run_of(signal.offsets, cuts.at[:-1])
    typical = ragged.sums(weights**2, signal.offsets) / ragged.sums(weights, signal.offsets)
    totals = ragged.sums(weights, cuts.at)
    counts = np.maximum(np.round(totals / typical[series]), 1).astype(np.int64)

    # The edges of the cells, on an axis along which each segment has the length 1.
    segment = ragged.owners(counts)
    edges = np.append(segment + ragged.ranks(counts) / counts[segment], len(counts))
    lengths = ragged.lengths_of(cuts.at)
    shares = weights / totals.repeat(lengths)
    axis = np.append(0, shares.cumsum())

    def cell_means(values: Floats) -> Floats:
        means = ragged.sums(values * shares, cuts.at)
        sums = np.append(0, (shares * (values - means.repeat(lengths))).cumsum())
        return means[segment] + np.diff(np.interp(edges, axis, sums)) * counts[segment]

    at = ragged.offsets_of(counts)
    channels = frozen(np.array([cell_means(row) for row in signal.channels]))
    design = frozen(np.array([*map(cell_means, signal.design)])) if len(signal.design) else NO_ROWS
    blocks = Blocks(at[cuts.at.searchsorted(signal.offsets)])
    return signal_like(signal, channels, design, blocks), Cuts(at, cuts.fixed)


def unweighted(signal: Signal) -> Signal:
    """It shows a large change among samples that weigh next to nothing."""
    return signal_like(signal, signal.channels, signal.design, signal.blocks)
