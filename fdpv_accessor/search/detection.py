"""What the search hands to the tests and to the table."""

from dataclasses import dataclass, replace

import numpy as np

from ..batch import ragged
from ..inference.significance import Evidence, adjusted, weigh
from ..kernels.jit import Ints
from .boundaries import Boundaries
from .detector import Findings
from .ladder import Rungs, noise_within
from .signal import Cuts, Signal
from .survey import Survey


@dataclass(frozen=True)
class Detection:
    signal: Signal  # that was searched
    noise: Rungs
    found: Boundaries
    unrefined: Boundaries  # the same, before the model placed them in its own way
    # Changes that the table does not list. They are no noise either.
    unlisted: Ints
    survey: Survey | None = None  # None if the boundaries were given, or a detector's
    # For known times: the changes that a search finds, and the evidence for them.
    searched: tuple[Cuts, Evidence] | None = None
    findings: Findings | None = None  # those of a model's own detector

    @classmethod
    def given(cls, signal: Signal, cuts: Cuts) -> Detection:
        """Boundaries that another method found."""
        found = Boundaries.of(cuts)
        return cls(signal, noise_within(signal, cuts), found, found, np.empty(0, np.int64))

    @classmethod
    def of(cls, signal: Signal, findings: Findings) -> Detection:
        found = findings.found
        return replace(cls.given(signal, found.cuts), found=found, findings=findings)


def significant(signal: Signal, found: Boundaries, p1: float) -> tuple[Cuts, Evidence]:
    """The boundaries that are significant, with the fixed ones, and the evidence for them."""
    evidence = weigh(signal, found.cuts).or_stronger(found.evidence)
    kept = found.fixed | (adjusted(evidence, ragged.run_of(signal.offsets, found.at)) < p1)
    return found.cuts[kept], evidence[kept]
