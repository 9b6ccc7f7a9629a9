"""What a model gives in place of a signal, if its changes are not those of least squares."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..inference.significance import adjusted
from ..inputs.options import Options
from ..kernels.jit import Flags, Floats, Ints
from .boundaries import Boundaries
from .signal import Cuts


class Findings(NamedTuple):
    """Boundaries that hold their final evidence. The arrays are cuts × channels."""

    found: Boundaries
    change: Floats
    change_se: Floats
    share: Floats

    def changes(self, p1: float) -> Ints:
        """The boundaries that are significant, with the fixed ones."""
        found = self.found
        return found.at[found.fixed | (adjusted(found.evidence, np.zeros_like(found.at)) < p1)]


class Detector(ABC):
    """Steps 1 and 2 for one series, or for one set of joint channels."""

    def find(self, known: Cuts | None, options: Options) -> Findings:
        if known is not None:
            return self.test(known)
        return (
            self.search(options.p1)
            if options.n_changes is None
            else self.strongest(options.n_changes)
        )

    @abstractmethod
    def search(self, p1: float) -> Findings:
        """The boundaries that are worth listing."""

    @abstractmethod
    def strongest(self, count: int) -> Findings:
        """That many boundaries, or as many as fit."""

    @abstractmethod
    def test(self, cuts: Cuts) -> Findings:
        """Boundaries at known times."""

    @abstractmethod
    def without(self, findings: Findings, dropped: Flags) -> Findings:
        """The rest, with the neighbours of the `dropped` ones tested again."""

    @abstractmethod
    def states(self, at: Ints, differs: Flags, most: int | None) -> Ints:
        """For each segment, a number that it shares with those that are like it.

        Some are known to `differ` from the one before. There are at most `most` numbers.
        """
