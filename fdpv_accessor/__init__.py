"""Change points by the Filtered Derivative with p-value, as `.fdpv` on pandas and xarray objects.

Importing the package registers the accessors.
"""

from .api import segment
from .monitor.monitor import Monitor

__all__ = ["Monitor", "segment"]
__version__ = "0.3.0"
