"""A spread about the local mean that changes."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..batch import ragged
from ..batch.blocks import NO_ROWS
from ..batch.pool import share
from ..inference.chow import Tests
from ..kernels.jit import Floats, frozen
from ..kernels.local import (
    GROSS_SIGMAS,
    LARGEST_STEP,
    MEAN_ROOT,
    ROUNDING,
    bend_roots,
    fourth_powers,
)
from ..kernels.published import VARIANCE
from ..noise.local import LocalNoise
from ..noise.samples import Clean
from ..search.least_squares import Regressions
from ..search.proposals import search
from ..search.rules import Rules
from ..search.signal import Form, Signal
from .base import DATA, Canvas, Columns, Cost, Model, Pieces, Unit, before, levels

# The sizes of residuals forget sooner than the data do, so they need less room for slow noise.
SPREAD = Form(growth=3.0, drift=0.0)
# Under noise="iid", the local mean takes a step at this level, and a trend at this squared t-score.
STEP_LEVEL, TREND_SQUARE = 0.005, 10.0


def residual_roots(clean: Clean) -> Floats:
    """The square roots of the absolute residuals about the local mean.

    That is the mean of a sample's two neighbours, so a level, a trend and a slow wave leave no
    trace, and a step only in two samples. They take the usual size if it makes them gross.
    """
    if "roots" not in clean.derived:
        values, local = clean.samples.values, clean.local
        if clean.robust:
            roots, limits = np.empty(len(values)), np.empty((3, len(local.variance)))
            limits[0], limits[2] = ROUNDING * local.magnitudes, np.sqrt(local.variance)
            limits[1] = GROSS_SIGMAS * np.maximum(limits[2], local.robust_std)
            np.minimum(limits[2], GROSS_SIGMAS * local.robust_std, out=limits[2])
            limits[2] *= limits[2] > ROUNDING * local.steps[LARGEST_STEP]  # else there is no noise
            job = partial(bend_roots, values, local.blocks.table, limits, roots)
            share(job, limits.shape[1], len(values))
        else:
            roots = np.sqrt(np.abs(about_steps(values, local)))
        clean.derived["roots"] = frozen(roots)
    return clean.derived["roots"]


def about_steps(values: Floats, local: LocalNoise) -> Floats:
    """Residuals that stay independent: about the mean's steps, and clear trends between."""
    signal = Signal.of(local, Form(), white=True)
    cuts = search(signal, Rules.of(signal), STEP_LEVEL).at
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
    roots = residual_roots(clean)
    signal = Signal.of(LocalNoise(roots, clean.local.blocks), SPREAD, np.maximum(clean.least, 5))
    return replace(signal, white=not clean.robust)


def noise_std(pieces: Pieces) -> Floats:
    """The root mean square of each segment's residuals about the local mean."""
    clean, cuts = pieces.clean, pieces.whole
    n = ragged.lengths_of(cuts)
    if not pieces.robust:
        return np.sqrt(
            ragged.moments(about_steps(clean.samples.values, clean.local), cuts)[1] / (n - 1)
        )
    out = np.empty(len(n))
    share(partial(fourth_powers, residual_roots(clean), cuts, out), len(n), cuts[-1])
    return np.where(n > 1, np.sqrt(out / n), np.nan)


def draw_spread(canvas: Canvas) -> None:
    segment = ragged.owners(canvas.last + 1 - canvas.first)
    rows = canvas.first[segment] + ragged.ranks(canvas.last + 1 - canvas.first)
    # The ends of the segments, and enough rows between them for a cycle to show.
    shown = np.isin(rows, [canvas.first, canvas.last]) | (rows % (len(rows) // 4000 + 1) == 0)
    rows, spread = rows[shown], 2 * canvas.table["noise_std"].to_numpy(float)[segment[shown]]
    low, high = canvas.fit[rows] - spread, canvas.fit[rows] + spread
    style = {"color": canvas.colour, "alpha": 0.25, "linewidth": 0, "zorder": 2}
    canvas.ax.fill_between(canvas.x[rows], low, high, label="± 2 noise_std", **style)


class Variance(Model):
    name = "variance"
    telling = ("noise_std",)
    estimate = VARIANCE
    least_size = 5
    level_share = 0.0
    exact = fits_level_only = True

    @property
    def columns(self) -> dict[str, Unit]:
        return {"noise_std": DATA}

    @classmethod
    def draw(cls, canvas: Canvas) -> None:
        draw_spread(canvas)

    def plain(self, clean: Clean) -> Signal:
        return spread_signal(clean)

    def cost(self, clean: Clean) -> Cost:
        return Cost(frozen(about_steps(clean.samples.values, clean.local)), NO_ROWS, True, True)

    def classical_tests(self, pieces: Pieces) -> Tests:
        """The two-sided F-test."""
        variance, df = noise_std(pieces) ** 2, np.maximum(pieces.n - 1.0, 1)
        rises = variance >= before(variance)
        ratio = np.where(rises, variance / before(variance), before(variance) / variance)
        return replace(
            Tests.blank(len(pieces.n)),
            statistic=np.nan_to_num(ratio, nan=1.0, posinf=np.inf),
            df_num=np.where(rises, df, before(df)),
            df_denom=np.where(rises, before(df), df),
            sides=2,
        )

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
