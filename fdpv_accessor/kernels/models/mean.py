"""A mean that is constant between changes. The bodies in `interface` are this model's."""

from typing import NamedTuple

from ..jit import Floats, implements
from ..moments import block_means
from .interface import coarsen


class Mean(NamedTuple):
    y: Floats


@implements(coarsen, Mean)
def _coarsen(model: Mean, size: int, space: Floats) -> Mean:
    y = space[: len(model.y) // size]
    block_means(model.y, size, y)
    return Mean(y)
