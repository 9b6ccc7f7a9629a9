"""Views of a weighted signal in which all samples count alike, as the tests of Step 2 need."""

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..kernels.jit import Floats, frozen
from ..kernels.weights import cell_means
from ..search.signal import Cuts, Signal, signal_like


def by_weight(signal: Signal, cuts: Cuts) -> tuple[Signal, Cuts]:
    """Each segment in cells of equal weight, each about as heavy as a precise sample.

    Imprecise samples share a cell, and a precise one may reach into two.
    """
    weights = signal.weights
    assert weights is not None
    series = ragged.run_of(signal.offsets, cuts.at[:-1])
    totals = ragged.sums(weights, cuts.at)
    means, squares = ragged.moments(weights, signal.offsets)
    typical = means + squares / (means * signal.lengths)  # Σ w² / Σ w
    at = ragged.offsets_of(np.maximum(np.round(totals / typical[series]), 1).astype(np.int64))

    def in_cells(rows: Floats) -> Floats:
        cells = np.empty((len(rows), at[-1]))
        for values, out in zip(rows, cells, strict=True):
            cell_means(values, weights, cuts.at, totals, at, out)
        return frozen(cells)

    channels, design = in_cells(signal.channels), in_cells(signal.design)
    blocks = Blocks(at[cuts.at.searchsorted(signal.offsets)])
    return signal_like(signal, channels, design, blocks), Cuts(at, cuts.fixed)


def unweighted(signal: Signal) -> Signal:
    """It shows a large change among samples that weigh next to nothing."""
    return signal_like(signal, signal.channels, signal.design, signal.blocks)
