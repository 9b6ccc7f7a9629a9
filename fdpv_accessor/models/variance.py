"""A spread about the local mean that changes."""

import numpy as np

from .. import ragged
from ..kernels.jit import Floats, Ints, frozen
from ..least_squares import Regressions
from ..noise.local import GROSS_SIGMAS, ROUNDING, LocalNoise
from ..samples import NO_CLOCK, Clean
from ..search.rules import Rules
from ..search.selection import Search
from ..search.signal import NO_DESIGN, Form, Signal
from ..search.significance import Tests
from .base import DATA, Columns, Cost, Model, Pieces, Unit, before, levels

# E √|Z| for a unit Gaussian Z.
MEAN_ROOT = 0.822
# The sizes of residuals forget sooner than the data do, so they need less room for slow noise.
SPREAD = Form(growth=3.0, drift=0.0)
# Under noise="iid", the local mean takes a step at this level, and a trend at this squared t-score.
STEP_LEVEL, TREND_SQUARE = 0.005, 10.0


def bends(values: Floats, offsets: Ints) -> Floats:
    """Each sample's distance from the mean of its two neighbours, scaled to be σ in white noise.

    A level, a trend and a slow wave leave no trace in it, and a step only in two samples.
    """
    out = np.zeros(len(values))
    inner = np.add(values[:-2], values[2:], out=out[1:-1])
    inner *= -0.5
    inner += values[1:-1]
    inner *= 1.5**-0.5
    first, last = offsets[:-1], offsets[1:] - 1
    long = last - first >= 2
    out[first], out[last] = out[first + long] * long, out[last - long] * long
    return out


def residual_sizes(values: Floats, local: LocalNoise, robust: bool) -> Floats:
    """The absolute residuals about the local mean."""
    if not robust:
        sizes = np.abs(about_steps(values, local))
    else:
        sizes = np.abs(bends(values, local.offsets))
        _mend_steps(sizes, local)
    return sizes


def _mend_steps(sizes: Floats, local: LocalNoise) -> None:
    """Where a step or a sharp turn makes a residual gross, it takes the usual size."""
    usual = np.sqrt(local.variance)
    largest = np.maximum.reduceat(sizes, local.edges[:-1])
    limits = GROSS_SIGMAS * np.maximum(usual, local.robust_std)
    # What is left of a clean ramp is rounding, whose pattern is no change.
    silent = largest <= ROUNDING * local.magnitudes
    block = ((largest > limits) | (silent & (largest > 0))).nonzero()[0]
    counts = local.edges[block + 1] - local.edges[block]
    owner = block.repeat(counts)
    at = local.edges[owner] + ragged.ranks(counts)
    sizes[at] = np.where(sizes[at] > limits[owner], usual[owner], sizes[at]) * ~silent[owner]


def about_steps(values: Floats, local: LocalNoise) -> Floats:
    """Residuals that stay independent: about the steps of the mean, and clear trends between them."""
    signal = Signal.of(values, local, Form(), white=True)
    cuts = (
        Search(signal, Rules(local.offsets, signal.least, NO_CLOCK), None, STEP_LEVEL)
        .boundaries()
        .at
    )
    time = frozen(np.arange(len(values))[None])
    lines = Regressions.of(values, time, cuts)
    explained = lines.slopes[:, 0, 0] * lines.xz[:, 0, 0]
    lines.slopes[
        explained * (lines.n - 2 + TREND_SQUARE) <= TREND_SQUARE * ragged.moments(values, cuts)[1]
    ] = 0
    residuals = lines.residuals(0, values, time, cuts)
    return residuals * (np.abs(residuals) > ROUNDING * np.abs(values))


def spread_signal(clean: Clean) -> Signal:
    """The square roots of the residuals' sizes, which are nearly Gaussian (Cressie and Hawkins)."""
    sizes = residual_sizes(clean.samples.values, clean.local, clean.robust)
    roots = frozen(np.sqrt(sizes, out=sizes))
    signal = Signal.of(
        roots, LocalNoise(roots, clean.samples.offsets), SPREAD, np.maximum(clean.least, 5)
    )
    signal.white = not clean.robust
    return signal


def noise_std(pieces: Pieces) -> Floats:
    """The root mean square of each segment's residuals about the local mean."""
    offsets = np.append(pieces.cuts[:-1][pieces.opens], pieces.cuts[-1])
    values = frozen(pieces.values.clip(-1e50, 1e50))
    local, n = LocalNoise(values, offsets), pieces.n
    if pieces.robust:
        sizes = residual_sizes(values, local, True)
        return np.sqrt(ragged.means(np.square(sizes, out=sizes), pieces.cuts)) / (n > 1) * (n > 1)
    return np.sqrt(ragged.moments(about_steps(values, local), pieces.cuts)[1] / (n - 1))


class Variance(Model):
    name = "variance"
    least_size = 5

    @property
    def columns(self) -> dict[str, Unit]:
        return {"noise_std": DATA}

    def plain(self, clean: Clean) -> Signal:
        return spread_signal(clean)

    def cost(self, clean: Clean) -> Cost:
        return Cost(frozen(about_steps(clean.samples.values, clean.local)), NO_DESIGN, True, True)

    def classical_tests(self, pieces: Pieces) -> Tests:
        """The two-sided F-test."""
        tests, variance, df = (
            Tests.blank(len(pieces.n)),
            noise_std(pieces) ** 2,
            np.maximum(pieces.n - 1.0, 1),
        )
        rises = variance >= before(variance)
        ratio = np.where(rises, variance / before(variance), before(variance) / variance)
        tests.statistic, tests.sides = np.nan_to_num(ratio, nan=1.0, posinf=np.inf), 2
        tests.df_num, tests.df_denom = (
            np.where(rises, df, before(df)),
            np.where(rises, before(df), df),
        )
        return tests

    def fit(self, pieces: Pieces) -> Columns:
        std, n = noise_std(pieces), pieces.n
        if pieces.robust:  # the delta method, from the mean root, which is MEAN_ROOT √σ
            errors = 4 * std / MEAN_ROOT**2 * pieces.own_variance / n
        else:
            errors = std**2 / (2 * (n - 1))
        return levels(pieces) | {
            "noise_std": std,
            "change": std - before(std),
            "change_se": np.sqrt(errors + before(errors)),
        }
