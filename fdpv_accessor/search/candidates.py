"""Step 1: the peaks of the filtered derivative at every scale, and its variance there."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..batch import ragged
from ..batch.blocks import NO_ROWS, Runs
from ..batch.pool import BLOCK_WORK
from ..kernels.derivative import RELATIVE, scan
from ..kernels.jit import Floats, Ints, frozen
from ..noise.curve import interpolate
from .signal import Signal

# Orthonormal contrasts of four blocks. The first compares two means. The other two are blind to a
# line, and see a kink and a jump.
STEP = np.array([[-1.0, -1, 1, 1]]) / 2
KINK_AND_JUMP = np.array([[1, -1, -1, 1] / np.sqrt(4), [-1, 3, -3, 1] / np.sqrt(20)])
# Fast noise is measured with windows of this share of the time scale, to which slower variation
# adds little.
FAST = 1 / 6
# The penalty of a change grows with the length, and with it the shortest window that can tell one.
# At each of these lengths, the finest blocks double.
LONGER_BLOCKS_FROM = np.array([768, 1 << 17])
# A long series is scanned in tiles of this many blocks, which stay in the cache, and then as a
# whole from this many octaves higher on.
TILE_BLOCKS, TILE_OCTAVES = 1 << 14, 10


@dataclass
class Candidates:
    places: Ints
    fast_variance: Floats  # V at FAST times the time scale, changes and all
    typical_variance: Floats  # the same of a typical window, in the data's units
    least_variance: Floats  # the V under which no change is sought
    total_variance: Floats  # of all channels, on the finest blocks


class _Scan(NamedTuple):
    places: Ints
    spreads: Floats  # as the kernel gives them
    means: Floats  # channels × runs
    squares: Floats  # the sums of squares about those


def find_candidates(
    signal: Signal, time_scales: Floats, windows: Ints | None, raised: Floats
) -> Candidates:
    """Scan from about a quarter of the `windows` on, or else from the finest scale that pays.

    No change is sought under noise whose V is `raised`, if the derivative shows as much.
    """
    n, rows, scores = signal.lengths, signal.blocks.series, _scores(signal)
    if windows is None:
        octaves = LONGER_BLOCKS_FROM.searchsorted(n, "right")
    else:
        octaves = ragged.octaves(np.minimum(windows, n) // 8)
    # The moments of a candidate grow with the square of the regressors, and so does its least size.
    octaves = np.maximum(octaves, ragged.octaves(np.minimum(len(signal.design), n // 8)))
    runs, blocks = signal.blocks.runs(octaves), n >> octaves
    last = np.maximum(ragged.octaves(np.minimum(blocks, TILE_BLOCKS)) - 2, 0)
    fast = np.minimum(np.maximum(np.log2(time_scales * (FAST / 2)) - octaves, 0), last)
    tiles, wanted = runs.tiled(TILE_BLOCKS), fast.astype(np.int64)
    places, spreads, means, squares = _scan(scores, tiles, wanted, raised)
    if tiles is not runs:
        spreads, squares = _pooled(spreads, means, squares, tiles)
        long = (blocks >= 2 * TILE_BLOCKS).nonzero()[0]
        coarse = signal.blocks.runs(octaves[long] + TILE_OCTAVES, long)
        places = np.concatenate([places, _scan(scores, coarse, wanted, raised).places])

    logs = np.log(spreads + 1e-150)
    relative, log_root, _ = interpolate(logs, 0 * octaves, last, rows, 2**fast)
    # The squared mean root of χ² / df is about 1 / (1 + 0.57 / df): 2 / π for one.
    typical = np.exp(2 * log_root) * (1 + 0.57 / signal.df)
    # Where events are sparse, most windows are empty, and the mean root says too little.
    typical = np.maximum(typical, np.minimum(relative, 1) * signal.mean_variance)
    # Only the scales that have many windows can show that V is under 1.
    least = np.minimum.accumulate(spreads[RELATIVE], axis=1)[rows, np.maximum(last - 3, 0)]
    total = squares.sum(axis=0) / blocks
    return Candidates(places, relative, typical, np.minimum(least, 1) * raised, total)


def _scan(scores: Signal, runs: Runs, wanted: Ints, raised: Floats) -> _Scan:
    counts, channels = ragged.lengths_of(runs.firsts), len(scores.channels)
    most, contrasts = int(counts.max()), KINK_AND_JUMP if scores.form.lines else STEP
    moments = np.empty((2, channels, len(counts)))
    spreads = np.ones((2, len(counts), max(most.bit_length() - 2, 1)))

    def job(first: int, stop: int) -> Ints:
        part = runs.part(first, stop)
        series, starts, octaves, firsts = part
        means, peaks = scores.means(part, most // 2), np.zeros(firsts[-1] + 1, bool)
        for c in range(channels):
            moments[:, c, first:stop] = ragged.moments(means[c], firsts)
        given = firsts, octaves, scores.lengths[series], wanted[series], raised[series]
        scan(means, *given, contrasts, np.empty(most), spreads, peaks, first)
        block = peaks.nonzero()[0]
        run = ragged.run_of(firsts, block)
        places: Ints = starts[run] + ((block - firsts[run]) << octaves[run])
        return places

    places = scores.blocks.share(job, len(counts), BLOCK_WORK * channels * runs.firsts[-1])
    return _Scan(np.concatenate(places), spreads, moments[0], moments[1])


def _pooled(spreads: Floats, means: Floats, squares: Floats, tiles: Runs) -> tuple[Floats, Floats]:
    """The spreads and the sums of squares of whole series, from those of their tiles."""
    ends, counts = tiles.series.searchsorted(np.arange(tiles.series[-1] + 2)), np.diff(tiles.firsts)
    blocks = ragged.sums(counts, ends)
    centres = ragged.sums(counts * means, ends) / blocks
    squares = ragged.sums(squares + counts * (means - centres[:, tiles.series]) ** 2, ends)
    pooled = ragged.sums(counts * spreads.mT, ends) / blocks
    return np.ascontiguousarray(pooled.mT), squares


def _scores(signal: Signal) -> Signal:
    """Channels whose means move when a parameter does: for a coefficient, regressor × residual."""
    if signal.form.lines or not len(signal.design):
        return signal
    (q, c), offsets = signal.shape, signal.offsets
    z_means = np.array([ragged.moments(z, offsets)[0] for z in signal.channels])
    x_means, squares = np.array([ragged.moments(x, offsets) for x in signal.design]).swapaxes(0, 1)
    units = 1 / (np.sqrt(squares / signal.lengths) + 1e-300)

    def compute(tile: ragged.Tile) -> Floats:
        z = signal.channels[:, tile.own] - tile.spread(z_means)
        x = (signal.design[:, tile.own] - tile.spread(x_means)) * tile.spread(units)
        return np.concatenate([z, (x[:, None] * z).reshape(q * c, -1)])

    scores = ragged.in_tiles(compute, offsets, (signal.df,))
    return replace(signal, channels=frozen(scores), design=NO_ROWS)
