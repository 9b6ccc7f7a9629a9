"""Levels that are approached with a lag: y(t) = level + gap · exp(−t / tau) + drift · t."""

from dataclasses import replace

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
from .approaches import Approaches
from .base import DATA, RATE, Columns, Model, Pieces, Unit, before

# Onsets are tried on a grid of this many places.
PLACES = 33
# Before that, a boundary is tried further back by these shares of the segment before it.
SHIFTS = (0, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)
# The curves of this many cuts are fitted at once, for all shifts, and stay in the cache.
CUTS_PER_TILE = 32
# In each round, that grid has this many steps in 1.5 time constants.
ROUNDS = (16, 128)
# Nothing is approached unless the gap is this many standard errors.
CLEAR_GAP = 3.0
# Nor unless the segment lasts this many time constants, by which 86% of the gap is closed.
LEAST_TAUS = 2.0
# One time constant is enough if its standard error is under this share of it.
SURE_TAU = 0.05
TIME = Unit(per="time")


class Response(Model):
    name = "response"
    telling = ("level", "tau", "tau_se")
    least_size = 4
    has_rates, linear = True, False
    needs_time = True

    @property
    def columns(self) -> dict[str, Unit]:
        return {"level": DATA, "tau": TIME, "tau_se": TIME, "drift": RATE}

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
        fits = Approaches.of(*given, self.options.creeps)
        residuals = fits.residuals(*given)
        sensor = pieces.clean.local
        noise = _residual_noise(residuals, pieces.cuts, pieces.opens, pieces.robust, sensor)
        covariances = fits.unit_covariances() * noise[:, None, None]
        tau_variance = covariances[:, 2, 2] / fits.gap**2
        clear = fits.gap**2 > CLEAR_GAP**2 * noise * fits.gap_variances()
        # Otherwise the curve may be a line, whose plateau could be anywhere.
        clear &= (tau_variance < 1) & (pieces.n >= self.least_size)
        taus = (pieces.clock[pieces.cuts[1:] - 1] - fits.since) / fits.tau
        # No tau longer than the segment is tried, so one that reaches it is only a bound.
        sure = (tau_variance < SURE_TAU**2) & (taus > 1 + SURE_TAU)
        clear &= sure | (taus > LEAST_TAUS)
        if pieces.curved is not None:
            clear = pieces.curved
        level = np.where(clear, fits.level, pieces.means)
        drift = np.where(clear & (fits.drift != 0), fits.drift, 0.0)
        tau = np.where(clear, fits.tau, np.nan) * (self.axis.tick_seconds or 1.0)

        # Where each segment was heading when the next began.
        duration = np.diff(fits.since, append=fits.since[-1])
        heading = level + drift * duration
        level_variance = covariances[:, 0, 0]
        heading_variance = level_variance + duration * (
            2 * covariances[:, 0, 3] + duration * covariances[:, 3, 3]
        )
        level_variance, heading_variance = np.where(
            clear, (level_variance, heading_variance), noise / pieces.n
        )
        return {
            "level": level,
            "tau": tau,
            "tau_se": tau * np.sqrt(tau_variance),
            "drift": drift,
            "change": level - before(heading),
            "change_se": np.sqrt(level_variance + before(heading_variance)),
            "curve": np.column_stack([fits.since, fits.gap * clear, fits.tau]),
        }

    def predict(self, fits: Columns, segment: Ints, clock: Floats, exog: Floats) -> Floats:
        since, gap, tau = fits["curve"][segment].T
        elapsed = np.maximum(clock - since, 0)
        plateau = fits["level"][segment] + fits["drift"][segment] * elapsed
        curve: Floats = plateau + gap * np.exp(-elapsed / tau)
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
    for lo in range(0, len(rows), CUTS_PER_TILE):
        tile = slice(lo, lo + CUTS_PER_TILE)
        for values in signal.channels:
            gains[:, tile] += _split_gains(values, clock, first[tile], places[:, tile], stop[tile])
    return rules.moved(at, rows, places[gains.argmax(axis=0), np.arange(len(rows))])


def _split_gains(values: Floats, clock: Floats, first: Ints, places: Ints, stop: Ints) -> Floats:
    """What two curves gain over one mean, if each run is split at each in its column of places."""
    edges = np.stack(np.broadcast_arrays(first, places, stop))
    fits = Approaches.between(values, clock, edges[:-1].ravel(), edges[1:].ravel())
    earlier, later = fits.mean.reshape(2, *places.shape)
    weight = (places - first) * (stop - places) / (stop - first)
    gains: Floats = fits.gain.reshape(2, *places.shape).sum(axis=0)
    return gains + weight * (later - earlier) ** 2


def _fits(signal: Signal, clock: Floats, at: Ints) -> list[Approaches]:
    return [Approaches.of(values, clock, at) for values in signal.channels]


def _noises(fits: list[Approaches], signal: Signal, clock: Floats, at: Ints) -> Floats:
    """The long-run variance that the curves leave after each cut, in the mean of the channels."""
    opens, total = np.isin(at[:-1], signal.offsets), np.zeros(len(at))
    for values, fit in zip(signal.channels, fits, strict=True):
        residuals = fit.residuals(values, clock, at)
        sensor = LocalNoise(values, signal.blocks)
        total[:-1] += _residual_noise(residuals, at, opens, not signal.white, sensor)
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


def _residual_noise(
    residuals: Floats, cuts: Ints, opens: Flags, robust: bool, sensor: LocalNoise
) -> Floats:
    """The long-run variance that the curves leave in each segment."""
    offsets = np.append(cuts[:-1][opens], cuts[-1])
    residuals = frozen(residuals.clip(-LARGEST, LARGEST, out=residuals))
    # Residuals hide the sensor's rounding, so a run of equal values would seem to have no noise.
    local = LocalNoise(residuals, Blocks(offsets), sensor)
    signal = Signal.of(local, Form(), white=not robust)
    curves = noise_within(signal, Cuts(cuts, np.append(opens, True))).curves
    # The three parameters take up the slowest scales, so the noise is read an octave or two below.
    variance = curves.at(opens.cumsum() - 1, np.maximum(np.diff(cuts) / 4, 1)).variance
    noise: Floats = variance * signal.local_variances(cuts)
    return noise
