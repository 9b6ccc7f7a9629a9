"""What can change. Each model fills in the functions of `interface`; the searches are shared."""

from .mean import Mean
from .slope import Slope
from .variance import Variance

__all__ = ["Mean", "Slope", "Variance"]
