"""An intercept and the coefficients of covariates, which change."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ..inputs.options import Options
from ..inputs.timeline import Timeline
from ..kernels.jit import Floats, Ints
from ..noise.samples import Clean, Samples
from ..search.signal import Form, Signal
from .base import DATA, Axis, Columns, Model, Pieces, Unit, before

COEFFICIENT = Unit(1, "covariate")


class Regression(Model):
    name = "regression"
    telling = ("intercept",)
    exact = regresses = takes_weights = True
    level_share = 0.0

    @classmethod
    def likeness(cls, columns: Collection[Any]) -> tuple[float, int]:
        has_coefficients = any(str(name).startswith("coef_") for name in columns)
        return super().likeness(columns if has_coefficients else ())

    def __init__(self, options: Options, axis: Axis, covariates: tuple[str, ...]) -> None:
        super().__init__(options, axis, covariates)
        self.least_size = len(covariates) + 2

    def check(self, timeline: Timeline) -> None:
        super().check(timeline)
        if not self.covariates:
            raise ValueError(
                "model='regression' needs covariates. Give them as exog=, as for its table."
            )

    @property
    def columns(self) -> dict[str, Unit]:
        names = (f"coef_{name}{end}" for name in self.covariates for end in ("", "_se"))
        return {"intercept": DATA} | dict.fromkeys(names, COEFFICIENT)

    def design(self, samples: Samples) -> Floats:
        return samples.exog

    def plain(self, clean: Clean) -> Signal:
        signal = super().plain(clean)
        return replace(signal, form=Form(), least=np.maximum(signal.least, 2 * self.least_size))

    def fit(self, pieces: Pieces) -> Columns:
        fits = pieces.regressions(pieces.exog)
        slopes, means = fits.slopes[..., 0], fits.mean_x
        intercept = fits.mean_z[:, 0] - (slopes * means).sum(axis=1)
        errors = np.sqrt(pieces.own_variance[:, None] * fits.inverse.diagonal(axis1=1, axis2=2))
        columns = {"intercept": intercept, "slopes": slopes}
        for j, name in enumerate(self.covariates):
            columns[f"coef_{name}"] = np.where(fits.known[:, j], slopes[:, j], np.nan)
            columns[f"coef_{name}_se"] = np.where(fits.known[:, j], errors[:, j], np.nan)

        # The gap between the two fits, squared and summed over the samples of both segments.
        shift, turn = intercept - before(intercept), slopes - before(slopes)
        squares = np.einsum("ki,kij,kj->k", turn, fits.xx + before(fits.xx), turn)
        for n, centre in ((fits.n, means), (before(fits.n), before(means))):
            squares += n * (shift + (turn * centre).sum(axis=1)) ** 2
        return columns | {"change": np.sqrt(squares / (fits.n + before(fits.n)))}

    def predict(self, fits: Columns, segment: Ints, clock: Floats, exog: Floats) -> Floats:
        total: Floats = fits["intercept"][segment]
        for x, slopes in zip(exog, fits["slopes"].T, strict=True):
            total += slopes[segment] * x
        return total
