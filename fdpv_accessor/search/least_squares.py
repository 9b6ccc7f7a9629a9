"""The regression of each segment, read from its moments."""

from functools import cached_property, partial

import numpy as np

from ..batch import ragged
from ..batch.pool import share
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.moments import COUNT, MEANS, kernel_shape, moment_table, summarise_segments
from ..kernels.residuals import subtract_regressions


def less_regressions(
    values: Floats, design: Floats, cuts: Ints, levels: Floats, centres: Floats, slopes: Floats
) -> Floats:
    """The values less level + slopes · (regressors − centres), with a row of those per segment."""
    out, fit = np.empty(len(values)), (frozen(levels), frozen(centres), frozen(slopes))
    job = partial(subtract_regressions, frozen(values), frozen(design), cuts, *fit, out)
    share(job, len(out), len(out))
    return out


class Regressions:
    """Of c channels on a constant and q regressors. The first axis of each array is the segment."""

    def __init__(self, moments: Floats, q: int, c: int) -> None:
        self.n = moments[:, COUNT]
        self.mean_z, self.mean_x = (
            moments[:, MEANS : MEANS + c],
            moments[:, MEANS + c : MEANS + c + q],
        )
        given, solved = (
            moments[:, MEANS + c + q :].reshape(len(moments), 2, q, c + q).swapaxes(0, 1)
        )
        self.xz, self.xx, self.slopes = given[..., :c], given[..., c:], solved[..., :c]
        # Which regressors have a coefficient: the others are constant or collinear there.
        self.known: Flags = solved[..., c:].diagonal(axis1=1, axis2=2) > 0.5

    @classmethod
    def of(
        cls, values: Floats, design: Floats, cuts: Ints, weights: Floats | None = None
    ) -> Regressions:
        """Of one channel, on segments that are not empty."""
        return cls.between(values, design, cuts[:-1], cuts[1:], weights)

    @classmethod
    def between(
        cls,
        values: Floats,
        design: Floats,
        starts: Ints,
        stops: Ints,
        weights: Floats | None = None,
    ) -> Regressions:
        moments, shape = moment_table(len(starts), len(design), 1), kernel_shape(len(design), 1)
        given = frozen(values)[None], frozen(design), weights, starts, stops, moments, shape[1]
        share(partial(summarise_segments, *given), len(moments), len(values))
        return cls(moments, len(design), 1)

    @property
    def ranks(self) -> Floats:
        ranks: Floats = 1 + self.known.sum(axis=1, dtype=np.float64)
        return ranks

    @cached_property
    def inverse(self) -> Floats:
        """The covariance of the coefficients under unit noise; 0 for those that are not known."""
        both = self.known[:, :, None] & self.known[:, None, :]
        return np.linalg.inv(np.where(both, self.xx, np.eye(self.xx.shape[1]))) * both

    def residuals(self, channel: int, values: Floats, design: Floats, cuts: Ints) -> Floats:
        fit = self.mean_z[:, channel], self.mean_x, self.slopes[..., channel]
        return less_regressions(values, design, cuts, *fit)

    def residual_squares(
        self, channels: Floats, design: Floats, cuts: Ints, weights: Floats | None
    ) -> Floats:
        total = np.zeros(len(self.n))
        for i, values in enumerate(channels):
            left = self.residuals(i, values, design, cuts)
            squares = np.square(left, out=left)
            total += ragged.sums(squares if weights is None else squares * weights, cuts)
        return total

    def line_at(self, rows: Ints, times: Floats) -> Floats:
        """Each channel's value on the lines of some segments."""
        line: Floats = (
            self.mean_z[rows] + self.slopes[rows, 0] * (times - self.mean_x[rows, 0])[:, None]
        )
        return line

    def jumps(self, rows: Ints, times: Floats) -> Floats:
        """The gaps from the lines before `rows` to their own."""
        return self.line_at(rows, times) - self.line_at(rows - 1, times)

    def crossings(self, earlier: Ints, later: Ints, near: Floats) -> tuple[Floats, Floats]:
        """When pairs of lines come closest over all channels, and their squared change of slope."""
        turns = self.slopes[later, 0] - self.slopes[earlier, 0]
        gaps, squares = (
            self.line_at(later, near) - self.line_at(earlier, near),
            (turns**2).sum(axis=1),
        )
        return near - (gaps * turns).sum(axis=1) / squares, squares

    def jump_variances(self, rows: Ints, times: Floats) -> Floats:
        """The variance of `jumps` under unit noise."""
        before, after = (
            1 / self.n[k] + (times - self.mean_x[k, 0]) ** 2 / self.xx[k, 0, 0]
            for k in (rows - 1, rows)
        )
        total: Floats = before + after
        return total

    def scores(self, rows: Ints, knots: Floats) -> Floats:
        """The first channel's changes at `rows`, as z-scores under unit noise, one in each column.

        Constants have their step. Lines have a jump and, uncorrelated with it, a change of slope:
        that of a hinge if there is a knot.
        """
        if not self.xx.shape[1]:
            step = self.mean_z[rows, :1] - self.mean_z[rows - 1, :1]
            scaled: Floats = step / np.sqrt(1 / self.n[rows] + 1 / self.n[rows - 1])[:, None]
            return scaled
        sides = np.array([rows - 1, rows])
        centres, precision = self.mean_x[sides, 0], 1 / self.xx[sides, 0, 0]
        variance = precision.sum(axis=0)
        # At this time, the gap between two lines says nothing about their slopes.
        times = np.where(np.isnan(knots), (centres * precision).sum(axis=0) / variance, knots)
        spread = np.sqrt(self.jump_variances(rows, times))
        jump = self.jumps(rows, times)[:, 0] / spread
        shared = ((times - centres) * precision).sum(axis=0) / spread
        turn = self.slopes[rows, 0, 0] - self.slopes[rows - 1, 0, 0] - shared * jump
        both = np.array([jump, turn / np.sqrt(variance - shared**2)]).T
        return np.where(np.isfinite(both), both, 0)
