"""Step 1 for waveforms: the cuts that keep the most links within their segments."""

import numpy as np

from ..kernels.links import best_blocks
from .graph import Waveforms

# A stretch of n samples has this many times √n blocks, up to MOST_BLOCKS. A segment has at least
# LEAST_BLOCKS.
BLOCKS_PER_ROOT, MOST_BLOCKS, LEAST_BLOCKS = 2.0, 256, 4
# The noise is measured by chequerboards whose squares have this many blocks on a side.
SQUARE = 4
# The last part of a tile, of one in this many, has too little after it, and is left to the next.
MARGINS_PER_TILE = 8


def candidates(
    waveforms: Waveforms, lo: int, hi: int, tile: int, least: int, penalty: float
) -> list[int]:
    """The cuts between `lo` and `hi`, tile by tile. They lie about `least` samples apart."""
    found, margin = [], tile // MARGINS_PER_TILE
    while hi - lo > 2 * tile:
        stop = lo + tile
        own = [cut for cut in _cuts(waveforms, lo, stop, least, penalty) if cut < stop - margin]
        found += own
        lo = max([stop - 2 * margin, *own])
    return found + _cuts(waveforms, lo, hi, least, penalty)


def _cuts(waveforms: Waveforms, lo: int, hi: int, least: int, penalty: float) -> list[int]:
    count = min(int(BLOCKS_PER_ROOT * np.sqrt(hi - lo)), MOST_BLOCKS)
    shortest = max(int(np.ceil(least * count / (hi - lo))), LEAST_BLOCKS)
    waveforms = waveforms.within(lo, hi)
    if count < 2 * shortest or not len(waveforms.channels):
        return []
    edges = np.linspace(lo, hi, count + 1)
    similarity, _ = waveforms.graph(lo, hi).similarity(edges, SQUARE)
    previous = np.zeros(count + 1, np.int64)
    best_blocks(similarity, penalty, shortest, previous)
    cuts, block = [], count
    while block := previous[block]:
        cuts.append(round(edges[block]))
    return cuts[::-1]
