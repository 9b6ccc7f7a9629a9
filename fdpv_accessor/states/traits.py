"""What tells the segments of a signal apart, in standard deviations of its noise."""

import numpy as np

from ..batch import ragged
from ..kernels.jit import Floats, Ints
from ..search.least_squares import Regressions
from ..search.signal import Signal

# Data with no noise still have rounding errors, of this share of their traits.
ROUNDING = 1e-9


def traits_of(signal: Signal, at: Ints) -> tuple[Floats, Floats]:
    """Segments × traits, and the weight of each segment.

    Each channel's traits are its level, and the effect of each regressor over its usual spread
    within a segment. Lines in time have no level to speak of, so they differ by slope alone.
    """
    fits, firsts = (
        Regressions(signal.moments(at)[:-1], *signal.shape),
        at.searchsorted(signal.offsets),
    )
    counts = ragged.lengths_of(firsts)
    totals = ragged.sums(fits.n, firsts)

    def pooled(sums: Floats) -> Floats:
        """From sums over each segment, on the first axis, to means over its series."""
        return (ragged.sums(sums.T, firsts) / totals).T.repeat(counts, axis=0)

    # These are segments × regressors × channels.
    spreads = np.sqrt(pooled(fits.xx.diagonal(axis1=1, axis2=2)))
    traits = fits.slopes * spreads[..., None]
    if not signal.form.lines:
        shifts = pooled(fits.mean_x * fits.n[:, None]) - fits.mean_x
        levels = fits.mean_z + (fits.slopes * shifts[..., None]).sum(axis=1)
        traits = np.concatenate([levels[:, None], traits], axis=1)

    squares = np.empty(fits.mean_z.shape)
    for channel, values in enumerate(signal.channels):
        left = fits.residuals(channel, values, signal.design, at) ** 2
        squares[:, channel] = ragged.sums(
            left if signal.weights is None else left * signal.weights, at
        )
    rounding = ROUNDING * pooled(np.abs(traits).max(axis=1) * fits.n[:, None])
    noise = np.maximum(np.sqrt(pooled(squares)), rounding)[:, None]
    return np.where(noise > 0, traits / noise, 0).reshape(len(traits), -1), fits.n
