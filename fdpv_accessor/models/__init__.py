"""What can change. Each model is one file."""

from typing import Any

from .base import Model
from .mean import Mean
from .meanvar import MeanVar
from .regression import Regression
from .response import Response
from .shape import Shape
from .slope import Slope
from .spectrum import Spectrum
from .variance import Variance

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (Mean, Slope, Variance, MeanVar, Regression, Response, Spectrum, Shape)
}


def model_of(table: Any) -> type[Model]:
    """The model that a table records or, if it has lost its `attrs`, that its columns tell."""
    names = list(table)
    own = names[names.index("variable") :] if "variable" in names else names  # keys come before
    recorded = MODELS.get(getattr(table, "attrs", {}).get("model", ""))
    return recorded or max(MODELS.values(), key=lambda model: model.likeness(own))
