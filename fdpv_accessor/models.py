"""What the Python layers know about each model. Its arithmetic is in `kernels.models`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .kernels.jit import Floats
from .kernels.models import Mean, Slope, Variance
from .kernels.models.interface import Traits, traits
from .kernels.models.slope import WORK


@dataclass(frozen=True)
class ModelInfo:
    name: str
    blank: Callable[[Floats, bool], Any]  # the kernels' model, from a buffer and `continuous`
    columns: tuple[str, ...]  # what it adds to the table
    least_window: int
    # What the exact search takes to compare two samples; 0 if it is not quadratic.
    seconds_per_pair: float
    needs_time: bool = False

    @property
    def traits(self) -> Traits:
        return traits(self.blank(np.empty(0), False))


MODELS = {
    model.name: model
    for model in (
        ModelInfo("mean", lambda y, _: Mean(y), (), 1, 0.0),
        ModelInfo(
            "slope",
            lambda y, continuous: Slope(y, y[:0], continuous, np.zeros(WORK)),
            ("slope", "slope_se", "intercept", "jump"),
            2,
            6e-9,
            needs_time=True,
        ),
        ModelInfo("variance", lambda y, _: Variance(y, 0.0), ("noise_std",), 2, 8e-9),
    )
}


def model_of(columns: Collection[Any]) -> ModelInfo:
    """The model of a result, told by its columns."""
    telling = (m for m in MODELS.values() if m.columns and m.columns[0] in columns)
    return next(telling, MODELS["mean"])
