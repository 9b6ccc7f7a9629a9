"""A level and a spread, either of which may change."""

import numpy as np

from ..batch import ragged
from ..kernels.jit import frozen
from ..noise.local import LocalNoise
from ..noise.samples import Clean
from ..search.channels import stacked
from ..search.signal import Signal
from .base import DATA, NUMBER, Canvas, Columns, Cost, Model, Pieces, Unit, before, levels
from .mean import LEAST_QUIET_LEVEL, QUIET_QUANTILE, stabilised
from .variance import SPREAD, draw_spread, noise_std, residual_roots, spread_signal


def log_spread(clean: Clean) -> Signal:
    """The sizes of the residuals, as log(size + their size in the quiet stretches).

    A spread that doubles then counts the same whether it was small or large, so that the loudest
    stretches do not hide the rest. The added size keeps residuals of 0 from becoming outliers.
    """
    blocks, sizes = clean.local.blocks, np.square(residual_roots(clean))
    means = ragged.means(sizes, blocks.edges)
    ordered = means[ragged.order_within(means, ragged.owners(blocks.counts))]
    quiet = ordered[blocks.firsts[:-1] + (QUIET_QUANTILE * blocks.counts).astype(np.int64)]
    quiet = np.maximum(quiet, LEAST_QUIET_LEVEL * ragged.means(means, blocks.firsts))
    sizes /= ragged.spread(np.where(quiet > 0, quiet, 1), blocks.lengths)
    sizes += 1
    logs = frozen(np.log(sizes, out=sizes))
    return Signal.of(LocalNoise(logs, blocks), SPREAD, np.maximum(clean.least, MeanVar.least_size))


class MeanVar(Model):
    name = "meanvar"
    telling = ("level", "noise_std", "noise_ratio")
    least_size = 5
    level_share = 0.5
    exact = fits_level_only = True

    @property
    def columns(self) -> dict[str, Unit]:
        return {"level": DATA, "noise_std": DATA, "noise_ratio": NUMBER}

    @classmethod
    def draw(cls, canvas: Canvas) -> None:
        draw_spread(canvas)

    def signal(self, clean: Clean) -> Signal:
        spread = log_spread(clean) if clean.robust else spread_signal(clean)
        return stacked(self.plain(stabilised(clean)), spread)

    def cost(self, clean: Clean) -> Cost:
        return super().cost(clean)._replace(logarithmic=True)

    def fit(self, pieces: Pieces) -> Columns:
        std = noise_std(pieces)
        ratio = std / before(std)
        ratio[pieces.opens] = float("nan")
        return levels(pieces) | {"noise_std": std, "noise_ratio": ratio}
