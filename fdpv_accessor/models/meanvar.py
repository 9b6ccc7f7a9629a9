"""A level and a spread, either of which may change."""

from ..noise.samples import Clean
from ..search.channels import stacked
from ..search.signal import Signal
from .base import DATA, NUMBER, Canvas, Columns, Cost, Model, Pieces, Unit, before, levels
from .mean import stabilised
from .variance import draw_spread, noise_std, spread_signal


class MeanVar(Model):
    name = "meanvar"
    telling = ("level", "noise_std", "noise_ratio")
    least_size = 5
    level_share = 0.5
    fits_level_only = True

    @property
    def columns(self) -> dict[str, Unit]:
        return {"level": DATA, "noise_std": DATA, "noise_ratio": NUMBER}

    @classmethod
    def draw(cls, canvas: Canvas) -> None:
        draw_spread(canvas)

    def signal(self, clean: Clean) -> Signal:
        return stacked(self.plain(stabilised(clean)), spread_signal(clean))

    def cost(self, clean: Clean) -> Cost:
        return super().cost(clean)._replace(logarithmic=True)

    def fit(self, pieces: Pieces) -> Columns:
        std = noise_std(pieces)
        ratio = std / before(std)
        ratio[pieces.opens] = float("nan")
        return levels(pieces) | {"noise_std": std, "noise_ratio": ratio}
