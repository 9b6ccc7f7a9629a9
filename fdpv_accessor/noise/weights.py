"""Samples of known precision."""

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.local import GROSS_SIGMAS
from ..kernels.weights import even_steps
from .local import LocalNoise
from .outliers import Outliers


def relative(weights: Floats, offsets: Ints) -> Floats:
    """With a mean of 1 in each series, so that their sums count like samples."""
    lengths = ragged.lengths_of(offsets)
    weights = weights / ragged.spread(np.maximum.reduceat(weights, offsets[:-1]), lengths)
    weights /= ragged.spread(ragged.means(weights, offsets), lengths)
    # What weighs less would be lost in the rounding of sums.
    return frozen(weights.clip(min=1e-12, out=weights))


def unit_noise(values: Floats, weights: Floats, blocks: Blocks) -> LocalNoise:
    """The local noise of a sample of weight 1, from steps that are scaled to their precision."""
    steps = np.empty(len(values))
    even_steps(values, weights, blocks.offsets, steps)
    return LocalNoise(frozen(steps), blocks)


def beyond_their_errors(
    outliers: Outliers, values: Floats, weights: Floats, blocks: Blocks
) -> Outliers:
    """A sample that is known to be imprecise may lie far out, and is no artefact then."""
    places = outliers.places
    std = unit_noise(values, weights, blocks).robust_std[ragged.run_of(blocks.edges, places)]
    series = ragged.run_of(blocks.offsets, places)[:, None]
    around = np.clip(
        places[:, None] + np.arange(-2, 3), blocks.offsets[series], blocks.offsets[series + 1] - 1
    )
    distances = np.abs(values[places] - outliers.medians) * np.sqrt(weights[around].min(axis=1))
    kept = distances > GROSS_SIGMAS * std
    no_bound = np.full(len(outliers.bound), np.nan)
    return Outliers(places[kept], outliers.medians[kept], outliers.reach, no_bound)
