"""Levels that are approached exponentially: y(t) = level + gap · exp(−(t − onset) / tau)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.local import LocalNoise
from ..noise.samples import LARGEST
from ..search.boundaries import Boundaries, weakest
from ..search.ladder import CONVINCING, Rungs, chi_square_like, noise_within
from ..search.rules import Rules
from ..search.signal import Cuts, Form, Signal
from .base import DATA, Columns, Model, Pieces, Unit, before

# A segment is fitted through its means over this many bins, which are finest at its onset.
BINS = 40
# Time constants from a third of a sample to the segment's length are tried on a grid of this many,
# which is then narrowed, and onsets on a grid of this many places.
TAUS, PLACES = 9, 33
# Before that, a boundary is tried further back by these shares of the segment before it.
SHIFTS = (0, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)
# In each round, that grid has this many steps in 1.5 time constants.
ROUNDS = (16, 128)
# Nothing is approached unless the gap is this many standard errors.
CLEAR_GAP = 3.0
TIME = Unit(per="time")


@dataclass
class Approaches:
    """The least-squares fit of each segment."""

    since: Floats
    level: Floats
    gap: Floats
    tau: Floats
    mean: Floats
    gain: Floats  # how much less the curve leaves of the squares than the mean does
    # For the standard errors: each bin's count, its time since the onset, and exp(−time / tau).
    counts: Floats
    times: Floats
    decays: Floats

    @classmethod
    def of(cls, values: Floats, clock: Floats, cuts: Ints) -> Approaches:
        return cls.between(values, clock, cuts[:-1], cuts[1:])

    @classmethod
    def between(cls, values: Floats, clock: Floats, starts: Ints, stops: Ints) -> Approaches:
        n, since = (stops - starts)[:, None], clock[starts]
        grid = np.linspace(0, 1, BINS + 1)
        edges = starts[:, None] + np.maximum(
            np.round(n * grid**2.5), np.minimum(np.arange(BINS + 1), n)
        ).astype(np.int64)
        counts = np.diff(edges).astype(float)
        # What lies between one run's last edge and the next run's first is not used.
        bins = np.append(edges, 0)
        y, times = (
            np.where(counts > 0, ragged.moments(own, bins)[0].reshape(edges.shape)[:, :-1], 0)
            for own in (values, clock)
        )
        times = np.maximum(times - since[:, None], 0)
        mean = (counts * y).sum(axis=1) / n[:, 0]
        weighted = counts * (y - mean[:, None])

        duration = np.maximum(clock[stops - 1] - since, 1e-100)
        least, most = np.log(duration / n[:, 0] / 3), np.log(duration)
        lo, hi, rows = least, most, np.arange(len(n))
        # The grids need no more than single precision, which is twice as fast.
        shares, weights = (
            (times / duration[:, None]).astype(np.float32),
            np.empty((len(n), BINS, 2), np.float32),
        )
        weights[..., 0], weights[..., 1] = (
            counts,
            weighted / (np.abs(weighted).max(axis=1, keepdims=True) + 1e-300),
        )
        for _ in range(2):
            step = (hi - lo) / (TAUS - 1)
            logs = lo[:, None] + step[:, None] * np.arange(TAUS)
            decays = shares[:, None] * -np.exp(most[:, None] - logs).astype(np.float32)[..., None]
            np.exp(np.maximum(decays, -30, out=decays), out=decays)
            sums, products = (decays @ weights).astype(float).transpose(2, 0, 1)
            spreads = (np.square(decays, out=decays) @ weights)[..., 0] - sums**2 / n
            scores = products**2 / np.maximum(spreads, 1e-6)
            best = scores.argmax(axis=1)
            lo, hi = (
                np.maximum(logs[rows, best] - step, least),
                np.minimum(logs[rows, best] + step, most),
            )
        inner = best.clip(1, TAUS - 2)
        left, middle, right = (scores[rows, inner + k] for k in (-1, 0, 1))
        vertex = np.nan_to_num((right - left) / (4 * middle - 2 * left - 2 * right)).clip(-1, 1)
        tau = np.exp(logs[rows, best] + step * vertex * (inner == best))

        decays = np.exp(np.maximum(-times / tau[:, None], -40))
        centre = (counts * decays).sum(axis=1) / n[:, 0]
        spread = (counts * (decays - centre[:, None]) ** 2).sum(axis=1)
        gap = (weighted * decays).sum(axis=1) / np.maximum(spread, 1e-9)
        return cls(
            since, mean - gap * centre, gap, tau, mean, gap**2 * spread, counts, times, decays
        )

    def at(self, segment: Ints, times: Floats) -> Floats:
        """The curves, carried back before their onsets if need be."""
        return self._curve(lambda own: own[segment], times)

    def residuals(self, values: Floats, clock: Floats, cuts: Ints) -> Floats:
        def compute(tile: ragged.Tile) -> Floats:
            return values[tile.own] - self._curve(tile.spread, clock[tile.own])

        return ragged.in_tiles(compute, cuts)

    def _curve(self, pick: Callable[[Floats], Floats], times: Floats) -> Floats:
        exponent = ((pick(self.since) - times) * pick(1 / self.tau)).clip(-40, 4)
        curve: Floats = pick(self.level) + pick(self.gap) * np.exp(exponent)
        return curve

    def unit_variances(self) -> Floats:
        """Three rows: the variances of the level, of the gap and of log tau, under unit noise."""
        slopes = np.stack(
            [np.ones_like(self.decays), self.decays, self.decays * self.times / self.tau[:, None]],
            axis=1,
        )
        information = (slopes * self.counts[:, None]) @ slopes.mT + 1e-9 * np.eye(3)
        variances = np.linalg.inv(information).diagonal(axis1=1, axis2=2).T.copy()
        variances[2] /= self.gap**2
        # Whether there is a gap at all is judged at the best time constant.
        variances[1] = 1 / np.maximum(
            information[:, 1, 1] - information[:, 0, 1] ** 2 / information[:, 0, 0], 1e-9
        )
        return variances


class Response(Model):
    name = "response"
    least_size = 4
    needs_time = True
    exact = False

    @property
    def columns(self) -> dict[str, Unit]:
        return {"level": DATA, "tau": TIME, "tau_se": TIME}

    def prune(self, found: Boundaries, signal: Signal, rules: Rules, clock: Floats) -> Boundaries:
        """Keep one boundary for each approach, near its onset."""
        if self.options.at is not None:
            return found
        lagged = (found.onsets >= 0) & (found.onsets != found.at)
        series = ragged.run_of(signal.offsets[:-1], found.at)
        # Where lagged steps explain a series, its other boundaries only trace the approaches.
        found = found[
            found.fixed | (found.onsets >= 0) | (np.bincount(series, lagged) == 0)[series]
        ]
        if not len(free := found.cuts.free):
            return found
        onsets = np.where(found.onsets >= 0, found.onsets, found.at)
        found = replace(found, at=rules.moved(found.at, free, onsets[free]))
        at = _gone_back(found, signal, rules, clock)
        at = rules.moved(at, free, self._onsets(signal, clock, at, free, PLACES // 2)[0])
        found = replace(found, at=at)
        if self.options.n_changes is None:
            found = _without_repeats(found, signal, clock)
            found = replace(found, at=_gone_back(found, signal, rules, clock))
        # The search is not to move them again.
        return replace(found, onsets=np.where(found.fixed, -1, found.at))

    def refine(
        self, found: Boundaries, signal: Signal, rules: Rules, noise: Rungs, clock: Floats
    ) -> Boundaries:
        """Move each boundary to its onset, where the curves on its two sides meet."""
        if self.options.at is not None or not len(free := found.cuts.free):
            return found
        at, bounds = found.at, found.bounds.copy()
        for fineness in ROUNDS:
            onsets, lags, gaps = self._onsets(signal, clock, at, free, fineness)
            at = rules.moved(at, free, onsets)
        # The fit's first value has about 4 / tau of the long-run variance, and rises by gap / tau.
        left = _noises(_fits(signal, clock, at), signal, clock, at)[free]
        error = np.sqrt(left * 4 * lags * np.minimum(lags, 16) / gaps)
        reach = np.minimum(np.round(2 * error), 2 * lags).astype(np.int64)
        bounds[free, 0] = np.maximum(at[free] - reach, at[free - 1] + 1)
        bounds[free, 1] = np.minimum(at[free] + reach, at[free + 1] - 1)
        return replace(found, at=at, bounds=bounds)

    @staticmethod
    def _onsets(
        signal: Signal, clock: Floats, at: Ints, free: Ints, fineness: int
    ) -> tuple[Ints, Floats, Floats]:
        """The best places under the present curves, their lags in samples, and squared gaps."""
        fits = _fits(signal, clock, at)
        spacing = (clock[at[free + 1] - 1] - clock[at[free - 1]]) / (
            at[free + 1] - at[free - 1] - 1
        ) + 1e-100
        gaps = np.array([fit.gap[free] ** 2 for fit in fits]) + 1e-300
        lags = np.average([fit.tau[free] for fit in fits], axis=0, weights=gaps) / spacing
        stride = np.ceil(np.minimum(1.5 * lags, (at[free] - at[free - 1]) / 2) / fineness).astype(
            np.int64
        )
        places = at[free, None] + stride[:, None] * (np.arange(PLACES) - PLACES // 2)
        inside = (places > at[free - 1, None]) & (places < at[free + 1, None])
        places = np.where(inside, places, at[free, None])
        # What each sample gains if it follows the earlier curve.
        gains = np.zeros(places.shape)
        for values, fit in zip(signal.channels, fits, strict=True):
            own, times = values[places], clock[places]
            gains += (own - fit.at(free[:, None], times)) ** 2 - (
                own - fit.at(free[:, None] - 1, times)
            ) ** 2
        totals = np.where(inside, (gains * inside).cumsum(axis=1) - gains, -np.inf)
        best = places[np.arange(len(free)), totals.argmax(axis=1)]
        return best, lags, gaps.sum(axis=0)

    def fit(self, pieces: Pieces) -> Columns:
        given = pieces.values, pieces.clock, pieces.cuts
        fits = Approaches.of(*given)
        noise = _residual_noise(fits.residuals(*given), pieces.cuts, pieces.opens, pieces.robust)
        level_variance, gap_variance, tau_variance = fits.unit_variances() * noise
        clear = (fits.gap**2 > CLEAR_GAP**2 * gap_variance) & (pieces.n >= self.least_size)
        clear &= tau_variance < 1  # else the curve may be a line, whose plateau could be anywhere
        level = np.where(clear, fits.level, pieces.means)
        level_variance = np.where(clear, level_variance, noise / pieces.n)
        tau = np.where(clear, fits.tau, np.nan) * (self.axis.tick_seconds or 1.0)
        return {
            "level": level,
            "tau": tau,
            "tau_se": tau * np.sqrt(tau_variance),
            "change": level - before(level),
            "change_se": np.sqrt(level_variance + before(level_variance)),
            "curve": np.column_stack([fits.since, fits.gap * clear, fits.tau]),
        }

    def predict(self, fits: Columns, segment: Ints, clock: Floats, exog: Floats) -> Floats:
        since, gap, tau = fits["curve"][segment].T
        curve: Floats = fits["level"][segment] + gap * np.exp(np.minimum((since - clock) / tau, 0))
        return curve


def _gone_back(found: Boundaries, signal: Signal, rules: Rules, clock: Floats) -> Ints:
    """The cuts, with those that have no onset at the earlier place where two curves fit best.

    A step is placed halfway up an approach. The curves that are fitted from there on would keep it.
    """
    at, rows = found.at, (~found.fixed & (found.onsets < 0)).nonzero()[0]
    if not len(rows):
        return at
    first, stop, room = at[rows - 1], at[rows + 1], at[rows] - at[rows - 1]
    places = at[rows] - (room * np.array(SHIFTS)[:, None]).astype(np.int64)
    gains = np.zeros(places.shape)
    for gain, place in zip(gains, places, strict=True):
        for values in signal.channels:
            earlier = Approaches.between(values, clock, first, place)
            later = Approaches.between(values, clock, place, stop)
            weight = (place - first) * (stop - place) / (stop - first)
            gain += earlier.gain + later.gain + weight * (later.mean - earlier.mean) ** 2
    return rules.moved(at, rows, places[gains.argmax(axis=0), np.arange(len(rows))])


def _fits(signal: Signal, clock: Floats, at: Ints) -> list[Approaches]:
    return [Approaches.of(values, clock, at) for values in signal.channels]


def _noises(fits: list[Approaches], signal: Signal, clock: Floats, at: Ints) -> Floats:
    """The long-run variance that the curves leave after each cut, in the mean of the channels."""
    opens, total = np.isin(at[:-1], signal.offsets), np.zeros(len(at))
    for values, fit in zip(signal.channels, fits, strict=True):
        residuals = fit.residuals(values, clock, at)
        total[:-1] += _residual_noise(residuals, at, opens, not signal.white)
    return total / len(signal.channels)


def _without_repeats(found: Boundaries, signal: Signal, clock: Floats) -> Boundaries:
    """Drop the boundaries across which one curve fits about as well as two."""
    apart = _fits(signal, clock, found.at)
    noise = _noises(apart, signal, clock, found.at)
    penalty = chi_square_like(CONVINCING, 3 * len(signal.channels))
    while True:
        at, gains = found.at, np.zeros(len(found.at))
        for parity in (0, 1):  # every other boundary is taken out at once
            rows = np.arange(len(at))
            out = ~found.fixed & ((rows - np.maximum.accumulate(rows * found.fixed)) % 2 == parity)
            pooled = (~out).cumsum()[:-1, None] - 1
            for values, own in zip(signal.channels, apart, strict=True):
                times = own.since[:, None] + own.times
                gaps = Approaches.of(values, clock, at[~out]).at(pooled, times) - own.at(
                    rows[:-1, None], times
                )
                squares = np.append((own.counts * gaps**2).sum(axis=1), 0)
                gains += out * (squares + np.roll(squares, 1))
        # Where the curves leave drift, a boundary may still describe it.
        penalties = np.minimum(penalty * np.maximum(noise, np.roll(noise, 1)), found.described / 2)
        margins = np.where(found.fixed, np.inf, gains / penalties)
        if not (dropped := weakest(margins < 1, margins)).any():
            return found
        found, noise = found[~dropped], noise[~dropped]
        apart = _fits(signal, clock, found.at)


def _residual_noise(residuals: Floats, cuts: Ints, opens: Flags, robust: bool) -> Floats:
    """The long-run variance that the curves leave in each segment."""
    offsets = np.append(cuts[:-1][opens], cuts[-1])
    residuals = frozen(residuals.clip(-LARGEST, LARGEST, out=residuals))
    signal = Signal.of(LocalNoise(residuals, Blocks(offsets)), Form(), white=not robust)
    curves = noise_within(signal, Cuts(cuts, np.append(opens, True))).curves
    # The three parameters take up the slowest scales, so the noise is read an octave or two below.
    variance = curves.at(opens.cumsum() - 1, np.maximum(np.diff(cuts) / 4, 1)).variance
    noise: Floats = variance * signal.local_variances(cuts)
    return noise
