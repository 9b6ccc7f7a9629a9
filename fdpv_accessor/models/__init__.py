"""What can change. Each model is one file."""

from collections.abc import Sequence
from typing import Any

from .base import Model
from .mean import Mean
from .meanvar import MeanVar
from .regression import Regression
from .response import Response
from .slope import Slope
from .spectrum import Spectrum
from .variance import Variance

MODELS: dict[str, type[Model]] = {
    model.name: model for model in (Mean, Slope, Variance, MeanVar, Regression, Response, Spectrum)
}
# A column that tells a model's tables from those of the models after it.
_TELLING = {
    "slope": Slope,
    "tau": Response,
    "rmssd": Spectrum,
    "noise_ratio": MeanVar,
    "noise_std": Variance,
    "intercept": Regression,
}


def model_of(columns: Sequence[Any]) -> str:
    """The model of a table, told by its columns. Those before `variable` are the user's keys."""
    own = columns[columns.index("variable") :] if "variable" in columns else columns
    return next((model for name, model in _TELLING.items() if name in own), Mean).name
