"""Step 2 for waveforms: do fewer links cross a cut than join blocks as far apart on one side of it?

This is a two-sample test of nearest neighbours, as a regression on pairs of blocks. Each distance
in time has its own constant, so a waveform that drifts is no change.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.linalg import orth

from ..inference.evidence import FTest
from ..kernels.jit import Floats
from .graph import Graph

# The stretch around a cut has this many blocks. Those under MEMORY apart may share their noise.
BLOCKS, MEMORY = 32, 3
# The views are weighed by their noise on squares of this many blocks.
SQUARE = 2

_LAGS = np.abs(np.arange(BLOCKS) - np.arange(BLOCKS)[:, None])
_BARTLETT = np.maximum(1 - _LAGS / MEMORY, 0)
# The number of independent pairs of blocks, from which the noise is estimated.
RESIDUAL_DF = BLOCKS**2 / 2 / (_BARTLETT[BLOCKS // 2] ** 2).sum() ** 2


class Score(NamedTuple):
    """The test of one cut. Each field may also be an array, for many cuts."""

    z: Any  # the links that do not cross it, in standard errors
    df: Any  # the directions in which their noise varies
    memory: Any  # how many times its own variance that noise has in the long run
    window: Any  # the shorter side of the stretch, in samples

    def f_test(self, inflation: Floats | float = 1.0) -> FTest:
        """The effect is a quadratic form, and so a sum of squares less its mean. The fewer
        directions its noise has, the longer is its tail (Satterthwaite 1946)."""
        statistic = np.maximum(1 + self.z * np.sqrt(2 / self.df / inflation), 0)
        ones = np.ones_like(statistic)
        return FTest(statistic, self.df, RESIDUAL_DF * ones, self.window, ones)


def score(graph: Graph, lo: int, cut: int, hi: int) -> Score:
    before, window = round(BLOCKS * (cut - lo) / (hi - lo)), min(cut - lo, hi - cut)
    edges = np.interp(np.arange(BLOCKS + 1), [0, before, BLOCKS], [lo, cut, hi])
    similarity, band = graph.similarity(edges, SQUARE)

    net, contrast = _net(similarity, band), _contrast(before, band)
    effect = np.vdot(net, contrast)
    residuals = net - effect * contrast
    smoothed = residuals @ _BARTLETT
    squared = smoothed @ smoothed
    if (long_run := np.trace(squared)) <= 0:
        return Score(0.0, 1.0, 1.0, window)
    pairs = (BLOCKS - band) * (BLOCKS - band - 1) / 2
    return Score(
        z=effect / np.sqrt(long_run / pairs),
        df=max(long_run**2 / np.vdot(squared, squared.T), 1.0),
        memory=max(long_run / np.vdot(residuals, residuals), 1.0),
        window=window,
    )


@cache
def _nuisance(band: int) -> Floats:
    """An orthonormal basis for a constant of each block and of each lag."""
    own = np.eye(BLOCKS)
    terms = np.concatenate([own[:, :, None] + own[:, None], own[_LAGS].transpose(2, 0, 1)])
    basis: Floats = orth((terms * (band < _LAGS)).reshape(len(terms), -1).T)
    return basis


def _net(matrix: Floats, band: int) -> Floats:
    """What those constants leave of a matrix."""
    basis = _nuisance(band)
    net: Floats = matrix - (basis @ (matrix.reshape(-1) @ basis)).reshape(matrix.shape)
    return net


@cache
def _contrast(before: int, band: int) -> Floats:
    """Whether two blocks lie on one side of the cut, net of the constants, with a length of 1."""
    later = np.arange(BLOCKS) >= before
    contrast = _net(1.0 * (later == later[:, None]) * (band < _LAGS), band)
    return contrast / np.linalg.norm(contrast)
