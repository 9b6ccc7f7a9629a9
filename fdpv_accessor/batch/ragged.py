"""Arithmetic on many runs that are laid end to end, and that start at `offsets`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.moments import means_and_squares
from ..kernels.room import search_runs
from .pool import share

# Elements that `in_tiles` takes at once.
TILE = 1 << 15
_POWERS_OF_TWO = 2 << np.arange(62)


def offsets_of(counts: Ints) -> Ints:
    offsets = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


def lengths_of(offsets: Ints) -> Ints:
    return offsets[1:] - offsets[:-1]


def owners(counts: Ints) -> Ints:
    """The run of each element."""
    return np.arange(len(counts)).repeat(counts)


def ranks(counts: Ints) -> Ints:
    """The place of each element within its run."""
    if len(counts) == 1:
        return np.arange(counts[0])
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def run_of(offsets: Ints, places: Ints) -> Ints:
    return offsets.searchsorted(places, "right") - 1


def first_later(clock: Floats, starts: Ints, stops: Ints, times: Floats) -> Ints:
    """In each run of samples, the first that is later than its time; else the run's stop."""
    out = np.empty(len(times), np.int64)
    search_runs(clock, starts, stops, np.ascontiguousarray(times), out)
    return out


def tiled(offsets: Ints, size: int) -> tuple[Ints, Ints]:
    """The offsets of tiles of `size` to 2 `size` elements, or of whole runs, and each one's run."""
    if offsets[-1] < 2 * size or (counts := np.maximum(lengths_of(offsets) // size, 1)).max() < 2:
        return offsets, np.arange(len(offsets) - 1)
    owner = owners(counts)
    return np.append(offsets[owner] + size * ranks(counts), offsets[-1]), owner


def elements(offsets: Ints, runs: Ints) -> Ints:
    """The numbers of the elements of some runs, in turn."""
    counts = lengths_of(offsets)[runs]
    return offsets[runs].repeat(counts) + ranks(counts)


def selected(values: Floats, offsets: Ints, runs: Ints) -> tuple[Floats, Ints]:
    """A copy of some runs, and their offsets."""
    if len(runs) == len(offsets) - 1:
        return values.copy(), offsets
    return values[elements(offsets, runs)], offsets_of(lengths_of(offsets)[runs])


def distinct(ordered: Ints) -> Flags:
    """Which elements differ from the one before."""
    flags = np.empty(len(ordered), bool)
    flags[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=flags[1:])
    return flags


def offsets_where_new(ordered: Ints) -> Ints:
    """The offsets of the runs of equal elements."""
    return np.append(distinct(ordered).nonzero()[0], len(ordered))


def union(*parts: Ints) -> Ints:
    """`np.union1d`, which is many times slower on parts that are in order."""
    values = np.concatenate(parts)
    values.sort(kind="stable")
    return values[distinct(values)]


def sums(values: NDArray[Any], offsets: Ints) -> Floats:
    """The sum of each run along the last axis. No run may be empty."""
    totals: Floats = np.add.reduceat(values, offsets[:-1], axis=-1, dtype=np.float64)
    return totals


def means(values: NDArray[Any], offsets: Ints) -> Floats:
    return sums(values, offsets) / lengths_of(offsets)


def order_within(values: Floats, owner: Ints) -> Ints:
    """The order that sorts the values of each run. It is several times faster than `np.lexsort`,
    but does not keep the order of equal values."""
    order = values.argsort()
    return order[owner[order].argsort(kind="stable")]


def medians(values: Floats, owner: Ints, runs: int) -> Floats:
    """The upper median of the values of each run; NaN if it has none."""
    counts = np.bincount(owner, minlength=runs)
    ordered = np.append(values[order_within(values, owner)], np.nan)
    return np.where(counts > 0, ordered[counts.cumsum() - (counts + 1) // 2], np.nan)


def octaves(values: NDArray[Any]) -> Ints:
    """The whole part of log2, and 0 for values under 1."""
    return _POWERS_OF_TWO.searchsorted(values, "right")


def spread(per_run: NDArray[Any], counts: Ints) -> NDArray[Any]:
    """A value for each element, along the last axis. That of a lone run is left to broadcast."""
    return per_run if len(counts) == 1 else per_run.repeat(counts, axis=-1)


class Tile(NamedTuple):
    """Some consecutive elements."""

    own: slice
    runs: slice  # those that it meets
    counts: Ints  # of its elements in each

    @classmethod
    def of(cls, offsets: Ints, lo: int, hi: int) -> Tile:
        runs = slice(offsets.searchsorted(lo, "right") - 1, offsets.searchsorted(hi))
        edges = offsets[runs.start : runs.stop + 1].copy()
        edges[0], edges[-1] = lo, hi
        return cls(slice(lo, hi), runs, lengths_of(edges))

    def spread(self, per_run: NDArray[Any]) -> NDArray[Any]:
        return spread(per_run[..., self.runs], self.counts)


def in_tiles(
    compute: Callable[[Tile], Floats], offsets: Ints, shape: tuple[int, ...] = ()
) -> Floats:
    """A value, or an array of some `shape`, for each element. The elements are the last axis.

    Tile by tile, temporaries stay in the cache, and the cores can share the work.
    """
    total = int(offsets[-1])
    values = np.empty((*shape, total))

    def job(first: int, stop: int) -> None:
        for lo in range(first, stop, TILE):
            hi = min(lo + TILE, stop)
            values[..., lo:hi] = compute(Tile.of(offsets, lo, hi))

    share(job, total, total)
    return values


def without(values: Floats, places: Ints) -> Floats:
    """`np.delete` along the last axis, for a few places that are in order."""
    before = places - np.arange(len(places))

    def compute(tile: Tile) -> Floats:
        first, stop = before.searchsorted([tile.own.start, tile.own.stop - 1], "right")
        own = values[..., tile.own.start + first : tile.own.stop + stop]
        return (
            own
            if first == stop
            else np.delete(own, places[first:stop] - tile.own.start - first, -1)
        )

    return in_tiles(compute, np.array([0, values.shape[-1] - len(places)]), values.shape[:-1])


def moments(values: Floats, offsets: Ints) -> Floats:
    """Two rows: the mean of each run, and its sum of squares about that. NaN if it is empty."""
    out = np.empty((2, len(offsets) - 1))
    share(partial(means_and_squares, frozen(values), offsets, out), out.shape[1], len(values))
    return out


def highest(rows: Ints, scores: Floats, owner: Ints) -> Ints:
    """Of some rows, each owner's that scores highest."""
    order = rows[np.lexsort((-scores, owner[rows]))]
    return order[distinct(owner[order])]


def running_maxima(values: Floats, owner: Ints) -> Floats:
    """Within each run. Complex numbers sort by their real part first."""
    return np.maximum.accumulate(owner + 1j * np.minimum(values, 1e300)).imag


def last_under(values: Floats, owner: Ints, limits: Floats, runs: Ints) -> Ints:
    """In each of some `runs` of rising values, the last under its limit, or else the first."""
    rows = (owner + 1j * values).searchsorted(runs + 1j * np.minimum(limits, 1e300)) - 1
    return np.maximum(rows, owner.searchsorted(runs))
