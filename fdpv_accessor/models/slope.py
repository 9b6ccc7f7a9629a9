"""Lines whose slope changes, and that may have to meet."""

from dataclasses import replace

import numpy as np
lazy from scipy.linalg import cho_solve_banded, cholesky_banded
lazy from scipy.special import stdtrit

from ..batch import ragged
from ..batch.ragged import first_later
from ..inference.chow import test_boundaries
from ..inference.evidence import two_sided
from ..kernels.jit import Floats, Ints, frozen
from ..kernels.published import SLOPE
from ..noise.local import LocalNoise
from ..noise.samples import Clean, Samples
from ..search.boundaries import Boundaries, weakest
from ..search.ladder import Rungs, noise_within
from ..search.least_squares import Regressions
from ..search.rules import Rules
from ..search.signal import Form, Signal
from .base import DATA, KNOTS, NUMBER, RATE, Columns, Model, Pieces, Unit, before
from .knots import best_knots


class Slope(Model):
    name = "slope"
    least_size = 3
    telling = ("slope", "slope_se", "intercept", "jump")
    needs_time = True
    exact = takes_weights = has_rates = fits_lines = True
    estimate = SLOPE
    change_unit = RATE

    @property
    def columns(self) -> dict[str, Unit]:
        knots = dict.fromkeys(KNOTS if self.options.continuous else (), Unit(per="label"))
        return {
            "slope": RATE,
            "slope_se": RATE,
            "slope_p_value": NUMBER,
            "intercept": DATA,
            "jump": DATA,
        } | knots

    def design(self, samples: Samples) -> Floats:
        return samples.clock[None]

    def plain(self, clean: Clean) -> Signal:
        form = Form(lines=True, continuous=self.options.continuous)
        return replace(super().plain(clean), form=form)

    def prune(self, found: Boundaries, signal: Signal, rules: Rules, clock: Floats) -> Boundaries:
        options = self.options
        searched = options.at is None and options.n_changes is None and not options.exact
        return (
            _without_doubles(found, signal, clock, options.p1)
            if options.continuous and searched
            else found
        )

    def refine(
        self, found: Boundaries, signal: Signal, rules: Rules, noise: Rungs, clock: Floats
    ) -> Boundaries:
        """Let lines meet between samples, where the two free lines cross."""
        if not self.options.continuous or not len(free := found.cuts.free):
            return found
        found = found[np.ones(len(found.at), bool)]  # a copy
        if self.options.at is not None:
            found.knots[free] = clock[found.at[free], None]
            return found
        found = replace(found, at=best_knots(signal, found.cuts, rules))
        at = found.at
        crossings, variances = _crossings(signal, at, free)
        knots = np.clip(np.nan_to_num(crossings, nan=np.inf), clock[at[free] - 1], clock[at[free]])
        found.knots[free, 0] = knots

        if not signal.white and signal.weights is None:
            # The search took the kinks, and its own misplacing, for noise.
            signal = _with_residual_noise(signal, at)
            noise = noise_within(signal, found.cuts)
        tests = test_boundaries(signal, found.cuts, noise, found.knots[:, 0])
        reach = stdtrit(tests.df_denom[free], 0.975) * np.sqrt(tests.variance[free] * variances)
        reach = np.nan_to_num(reach, nan=np.inf)
        first, last = at[free - 1], at[free + 1] - 1
        lo = found.knots[free, 1] = np.maximum(knots - reach, clock[first])
        hi = found.knots[free, 2] = np.minimum(knots + reach, clock[last])
        found.bounds[free, 0] = np.minimum(first_later(clock, first, last, lo) - 1, at[free])
        found.bounds[free, 1] = np.maximum(
            first_later(clock, first, last, np.nextafter(hi, -np.inf)), at[free]
        )
        return found

    def fit(self, pieces: Pieces) -> Columns:
        lines = pieces.regressions(pieces.clock[None])
        known, rows, joined = (
            lines.known[:, 0],
            np.arange(len(pieces.starts)),
            ~np.isnan(pieces.knots),
        )
        slope, intercept = lines.slopes[:, 0, 0], lines.line_at(rows, pieces.starts)[:, 0]
        unit_variance = 1 / lines.xx[:, 0, 0]
        change_variance = unit_variance + before(unit_variance)
        slope_variance: Floats = pieces.own_variance * unit_variance
        df = pieces.own_df
        if joined.any():
            slope, intercept, slope_variance, df = _joined_lines(pieces, lines)
            # The variance of the change of slope in a hinge on the two segments alone.
            own, knots = rows[joined], pieces.knots[joined]
            both = sum((knots - lines.mean_x[k, 0]) * unit_variance[k] for k in (own - 1, own))
            change_variance[own] -= both**2 / lines.jump_variances(own, knots)
        jump = (
            intercept - before(intercept) - before(slope) * (pieces.starts - before(pieces.starts))
        )
        jump[joined], jump[pieces.opens] = 0, np.nan
        shown = np.where(known, slope, np.nan)
        return {
            "slope": shown,
            "slope_se": np.where(known, np.sqrt(slope_variance), np.nan),
            "slope_p_value": two_sided(
                np.where(slope == 0, 0 * shown, shown / np.sqrt(slope_variance)), df
            ),
            "intercept": intercept,
            "jump": jump,
            "change": shown - before(shown),
            "change_se": np.sqrt(pieces.variance * change_variance),
            "rate": slope,
            "since": pieces.starts,
        }

    def predict(self, fits: Columns, segment: Ints, clock: Floats, exog: Floats) -> Floats:
        line: Floats = fits["intercept"][segment] + fits["rate"][segment] * (
            clock - fits["since"][segment]
        )
        return line


def _without_doubles(found: Boundaries, signal: Signal, clock: Floats, p1: float) -> Boundaries:
    """Make one knot of two that only stand in for a kink between samples."""
    while len(rows := (~found.fixed[:-1] & ~found.fixed[1:]).nonzero()[0]):
        at = found.at.copy()
        lines = Regressions(signal.moments(at, 0), *signal.shape)
        crossings = lines.crossings(rows - 1, rows + 1, clock[at[rows]])[0]
        meet = (crossings >= clock[at[rows] - 1]) & (crossings <= clock[at[rows + 1]])
        if not len(rows := rows[meet]):
            break
        starts, stops, crossings = at[rows], at[rows + 1], crossings[meet]
        places = first_later(clock, starts, stops, crossings)

        # What each segment loses if the lines on both sides of it are carried on until they cross.
        n = stops - starts
        samples = starts.repeat(n) + ragged.ranks(n)
        side = rows.repeat(n) + np.where(samples < places.repeat(n), -1, 1)
        misfits = signal.channels[:, samples].T - lines.line_at(side, clock[samples])
        squares = lines.residual_squares(signal.channels, signal.design, at, signal.weights)
        weights = 1 if signal.weights is None else signal.weights[samples]
        losses = (
            ragged.sums((misfits**2).sum(axis=1) * weights, ragged.offsets_of(n)) - squares[rows]
        )
        # The penalty is that of two parameters under white noise, so no real bend is lost.
        around = rows + np.array([[-1], [0], [1]])
        left = np.maximum((np.diff(at) - 2)[around].sum(axis=0), 1) * len(signal.channels)
        lengths = signal.lengths[ragged.run_of(signal.offsets, starts)]
        penalties = 2 * np.log(lengths / p1) * squares[around].sum(axis=0) / left
        margins = np.full(len(at), np.inf)
        margins[rows] = np.maximum(losses, 0) / (penalties + 1e-300)
        if not (merged := weakest(margins < 1, margins)).any():
            break
        at[merged] = places[merged[rows]]
        found = replace(found, at=at)[~np.roll(merged, 1)]
    return found


def _with_residual_noise(signal: Signal, at: Ints) -> Signal:
    """With the local variance of what the free lines leave."""
    lines = Regressions(signal.moments(at, 0), *signal.shape)
    variances = [
        LocalNoise(frozen(lines.residuals(k, values, signal.design, at)), signal.blocks).variance
        for k, values in enumerate(signal.channels)
    ]
    return replace(signal, variance=np.minimum(signal.variance, np.mean(variances, axis=0)))


def _crossings(signal: Signal, at: Ints, rows: Ints) -> tuple[Floats, Floats]:
    """Where the free lines on both sides of some cuts cross, and its variance under unit noise."""
    lines, times = Regressions(signal.moments(at, 0), *signal.shape), signal.design[0, at[rows]]
    crossings, squares = lines.crossings(rows - 1, rows, times)
    return crossings, lines.jump_variances(rows, times) / squares


def _joined_lines(pieces: Pieces, lines: Regressions) -> tuple[Floats, Floats, Floats, Floats]:
    """Of lines that meet at knots: the slopes, intercepts, slope variances and degrees of freedom.

    The unknowns are the values at both ends of each line, so the normal equations are tridiagonal.
    """
    joined, n, spread = ~np.isnan(pieces.knots), lines.n, lines.xx[:, 0, 0]
    meets_next = np.append(joined[1:], False)
    left = np.where(joined, pieces.knots, pieces.starts)
    width = np.where(meets_next, np.roll(left, -1), pieces.clock[pieces.cuts[1:] - 1]) - left
    width[width <= 0] = 1
    node = np.arange(len(n)) + (~joined).cumsum() - 1  # that at the left end of each line
    chain = (~joined).cumsum() - 1
    origin = lines.mean_z[~joined, 0][chain]
    u, tilt = (lines.mean_x[:, 0] - left) / width, spread / width**2 + 1e-9 * (spread == 0)
    level, rise = n * (lines.mean_z[:, 0] - origin), lines.xz[:, 0, 0] / width

    band, right_side = np.zeros((2, node[-1] + 2)), np.zeros(node[-1] + 2)
    band[0, node] = n * (1 - u) ** 2 + tilt
    band[0, node + 1] += n * u**2 + tilt
    band[1, node] = n * u * (1 - u) - tilt
    right_side[node] = level * (1 - u) - rise
    right_side[node + 1] += level * u + rise
    forward = cholesky_banded(band, lower=True, check_finite=False)
    ends = cho_solve_banded((forward, True), right_side, check_finite=False)
    backward = cholesky_banded(
        np.array([band[0, ::-1], np.roll(band[1], 1)[::-1]]), lower=True, check_finite=False
    )

    slope = (ends[node + 1] - ends[node]) / width
    intercept = origin + ends[node] + slope * (pieces.starts - left)
    # The information on a line's two ends, once all that lies before and after is solved for.
    first, second, cross = forward[0, node] ** 2, backward[0, ::-1][node + 1] ** 2, band[1, node]
    variance, df = pieces.own_variance, pieces.own_df
    if not pieces.robust:  # as OLS has it, from the residuals of the whole chain
        segment = ragged.owners(pieces.n)
        residuals = (
            pieces.values
            - intercept[segment]
            - slope[segment] * (pieces.clock - pieces.starts[segment])
        )
        squares = residuals**2 * (1 if pieces.weights is None else pieces.weights)
        df = (np.bincount(chain, pieces.n - 1) - 1)[chain]
        variance = np.bincount(chain[segment], squares)[chain] / df
    unit_variance = (first + second + 2 * cross) / (first * second - cross**2) / width**2
    return slope, intercept, variance * unit_variance, df
