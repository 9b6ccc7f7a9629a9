"""The valid samples of many series, in units that are safe to square, and their outliers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..batch.chunks import Chunk
from ..kernels.jit import Flags, Floats, Ints, frozen
from .local import LocalNoise
from .outliers import MOST_REACH, Outliers, find_outliers, no_outliers
from .weights import beyond_their_errors, relative

# Values outside this range are rescaled, by a power of two, so that their fourth powers are finite.
SMALLEST, LARGEST = 1e-30, 1e50
NO_CLOCK = frozen(np.empty(0))


@dataclass(frozen=True)
class Samples:
    """Series that are not empty, laid end to end."""

    values: Floats
    offsets: Ints
    clock: Floats  # ticks from the start of each one's group; empty unless it is needed
    exog: Floats  # covariates × samples
    scales: Floats  # by which each series was multiplied
    weights: Floats | None  # with a mean of 1 in each series
    skips: Ints  # the samples that follow missing ones
    extreme: bool = False  # some values were too large or too small to square
    bounded: bool = True  # no value is over LARGEST

    @classmethod
    def of(cls, chunk: Chunk, clocked: bool) -> Samples:
        values, offsets, largest = chunk.values, chunk.offsets, chunk.magnitudes
        if np.count_nonzero(chunk.lengths) < len(largest):
            offsets, largest = offsets[ragged.distinct(offsets)], largest[chunk.lengths > 0]
        given = offsets, chunk.clock if clocked else NO_CLOCK, chunk.exog
        extreme = ((largest > LARGEST) | ((largest < SMALLEST) & (largest > 0))).nonzero()[0]
        scales = np.ones(len(largest))
        weights = chunk.row_weights
        weights = None if weights is None else relative(chunk.per_sample(weights), offsets)
        if not len(extreme):
            return cls(values, *given, scales, weights, chunk.skips)
        for s in extreme:
            own = np.abs(values[offsets[s] : offsets[s + 1]])
            typical = np.quantile(own[own > 0], 0.5, method="lower")  # a fill value is not
            scales[s] = np.ldexp(
                1.0, min(-np.frexp(typical)[1], 960 - np.frexp(largest[s])[1], 1000)
            )
        values = frozen(values * scales.repeat(ragged.lengths_of(offsets)))
        bounded = not (largest * scales > LARGEST).any()
        return cls(values, *given, scales, weights, chunk.skips, True, bounded)

    @cached_property
    def lengths(self) -> Ints:
        return ragged.lengths_of(self.offsets)

    def with_values(self, values: Floats) -> Samples:
        return replace(self, values=frozen(values))


@dataclass
class Clean:
    """Samples whose outliers have given way to the median around them."""

    samples: Samples
    local: LocalNoise
    outliers: Outliers
    robust: bool  # False if the noise is taken as white and Gaussian, and outliers are left in
    uncleaned: Floats
    derived: dict[str, Floats] = field(default_factory=dict)  # what a model needs more than once

    @classmethod
    def of(
        cls,
        samples: Samples,
        robust: bool,
        longest: int = MOST_REACH,
        keep_ends: bool = False,
        skewed: Flags | bool = False,
        sensor: LocalNoise | None = None,
    ) -> Clean:
        """Clean bursts of at most `longest`. With `keep_ends`, one that ends a series is data."""
        if not samples.bounded:
            samples = samples.with_values(samples.values.clip(-LARGEST, LARGEST))
        local = LocalNoise(samples.values, Blocks(samples.offsets), sensor)
        outliers = find_outliers(local, longest, skewed)
        if samples.weights is not None and len(outliers.places):
            outliers = beyond_their_errors(outliers, samples.values, samples.weights, local.blocks)
        if keep_ends:
            outliers = _inner(outliers, samples.offsets)
        uncleaned = samples.values
        if robust and len(outliers.places):
            values = ragged.in_tiles(lambda tile: uncleaned[tile.own], samples.offsets)
            values[outliers.places] = outliers.medians
            samples = samples.with_values(values)
            local = LocalNoise(samples.values, local.blocks, sensor)
        return cls(samples, local, outliers, robust, uncleaned)

    def like(self, samples: Samples) -> Clean:
        """Other samples of the same series, which need no cleaning."""
        outliers = no_outliers(0)._replace(reach=self.outliers.reach, bound=self.outliers.bound)
        return Clean(
            samples,
            LocalNoise(samples.values, Blocks(samples.offsets)),
            outliers,
            self.robust,
            samples.values,
        )

    @property
    def least(self) -> Ints:
        """A segment is longer than a burst of outliers."""
        return self.outliers.reach * self.robust + 1


def _inner(outliers: Outliers, offsets: Ints) -> Outliers:
    places = outliers.places
    series = ragged.run_of(offsets, places)
    opens = (np.diff(places, prepend=-2) > 1) | (places == offsets[series])
    burst = opens.cumsum() - 1
    at_end = (
        np.bincount(burst, (places == offsets[series]) | (places + 1 == offsets[series + 1])) > 0
    )
    kept = ~(at_end & (np.bincount(burst) > 1))[burst]
    reach = outliers.reach.copy()
    reach[series[~kept]] = 1
    return outliers._replace(places=places[kept], medians=outliers.medians[kept], reach=reach)
