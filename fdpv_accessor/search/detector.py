"""What a model gives in place of a signal, if least squares cannot find its changes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..inference.significance import adjusted
from ..kernels.jit import Flags, Floats, Ints
from .boundaries import Boundaries
from .signal import Cuts


@dataclass(frozen=True)
class Findings:
    """The boundaries of one series, which hold their final evidence."""

    found: Boundaries
    # Three columns of the table, as cuts × channels.
    change: Floats
    change_se: Floats
    share: Floats

    @property
    def p_adjusted(self) -> Floats:
        """For boundaries that were searched for."""
        return adjusted(self.found.evidence, np.zeros_like(self.found.at))


class Detector[F: Findings](ABC):
    """Steps 1 and 2 for one series, or for one set of joint channels.

    Its own kind of findings may keep more of each test.
    """

    @abstractmethod
    def search(self) -> F:
        """The boundaries that are worth listing."""

    @abstractmethod
    def strongest(self, count: int) -> F:
        """That many boundaries, or as many as fit."""

    @abstractmethod
    def test(self, cuts: Cuts) -> F:
        """Boundaries at known times."""

    @abstractmethod
    def without(self, findings: F, dropped: Flags) -> F:
        """The rest, with the neighbours of the `dropped` ones tested again."""

    @abstractmethod
    def states(self, at: Ints, differs: Flags, most: int | None) -> Ints:
        """For each segment, a number that it shares with those that are like it.

        A segment that `differs` is known to be unlike the one before.
        """

    def find(self, known: Cuts | None, count: int | None) -> F:
        if known is not None:
            return self.test(known)
        return self.search() if count is None else self.strongest(count)
