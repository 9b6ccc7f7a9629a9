"""The least-squares curve of a response: y(t) = level + gap · exp(−t / tau) + drift · t."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..batch import ragged
from ..kernels.jit import Floats, Ints

# A segment is fitted through its means over this many bins, which are finest at its onset.
BINS = 40
# Time constants from a third of a sample to the segment's length are tried on a grid of this many,
# which is then narrowed.
TAUS = 9
# A drift is clear if it gains this many times the variance that it leaves in the bins, and if the
# rise is over in the first half of the segment, so that the two can be told apart.
CLEAR_DRIFT, TAUS_BEFORE_DRIFT = 25.0, 6.0


@dataclass
class Approaches:
    """The least-squares fit of each segment."""

    since: Floats
    level: Floats
    gap: Floats
    tau: Floats
    drift: Floats
    mean: Floats
    gain: Floats  # how much less the curve leaves of the squares than the mean does
    # For the standard errors: each bin's count, its time since the onset, and exp(−time / tau).
    counts: Floats
    times: Floats
    decays: Floats

    @classmethod
    def of(cls, values: Floats, clock: Floats, cuts: Ints, creeps: bool = True) -> Approaches:
        return cls.between(values, clock, cuts[:-1], cuts[1:], creeps)

    @classmethod
    def between(
        cls, values: Floats, clock: Floats, starts: Ints, stops: Ints, creeps: bool = True
    ) -> Approaches:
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
        deviations = y - mean[:, None]
        duration = np.maximum(clock[stops - 1] - since, 1e-100)
        tau, gap, drift, gain = _curves(counts, times, deviations, duration, drifting=False)
        if creeps:
            other = _curves(counts, times, deviations, duration, drifting=True)
            df = np.count_nonzero(counts, axis=1) - 4
            left = ((counts * deviations**2).sum(axis=1) - other[3]) / np.maximum(df, 1)
            clear = (other[3] - gain > CLEAR_DRIFT * np.maximum(left, 1e-9 * gain)) & (df > 4)
            clear &= TAUS_BEFORE_DRIFT * other[0] < duration
            tau, gap, drift, gain = np.where(clear, other, (tau, gap, drift, gain))
        decays = np.exp(np.maximum(-times / tau[:, None], -40))
        level = (
            mean - (counts * (gap[:, None] * decays + drift[:, None] * times)).sum(axis=1) / n[:, 0]
        )
        return cls(since, level, gap, tau, drift, mean, gain, counts, times, decays)

    def at(self, segment: Ints, times: Floats) -> Floats:
        """The curves, carried back before their onsets if need be."""
        return self._curve(lambda own: own[segment], times)

    def residuals(self, values: Floats, clock: Floats, cuts: Ints) -> Floats:
        def compute(tile: ragged.Tile) -> Floats:
            return values[tile.own] - self._curve(tile.spread, clock[tile.own])

        return ragged.in_tiles(compute, cuts)

    def _curve(self, pick: Callable[[Floats], Floats], times: Floats) -> Floats:
        elapsed = times - pick(self.since)
        decay = np.exp((-elapsed * pick(1 / self.tau)).clip(-40, 4))
        curve: Floats = pick(self.level) + pick(self.gap) * decay + pick(self.drift) * elapsed
        return curve

    def unit_covariances(self) -> Floats:
        """Of the level, the gap, the gap times log tau, and the drift, under unit noise."""
        duration = self.times.max(axis=1, keepdims=True) + 1e-100
        slopes = np.stack(
            [
                np.ones_like(self.decays),
                self.decays,
                self.decays * self.times / self.tau[:, None],
                self.times / duration * (self.drift != 0)[:, None],
            ],
            axis=1,
        )
        information = (slopes * self.counts[:, None]) @ slopes.mT + 1e-9 * np.eye(4)
        units = np.ones((len(duration), 4))
        units[:, 3] = (self.drift != 0) / duration[:, 0]
        covariances: Floats = np.linalg.inv(information) * units[:, None] * units[..., None]
        return covariances

    def gap_variances(self) -> Floats:
        """Under unit noise. Whether there is a gap at all is judged at the best time constant."""
        n = self.counts.sum(axis=1)
        sums, squares = ((self.counts * self.decays**k).sum(axis=1) for k in (1, 2))
        variances: Floats = 1 / np.maximum(squares - sums**2 / n, 1e-9)
        return variances


def _curves(
    counts: Floats, times: Floats, deviations: Floats, duration: Floats, drifting: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """The tau, gap, drift and gain of the best curve through each row of bins."""
    n = counts.sum(axis=1, keepdims=True)
    # Time as a regressor of unit length. It is taken out of the values and of the decays.
    line = (times - (counts * times).sum(axis=1, keepdims=True) / n) * drifting
    length = np.sqrt((counts * line**2).sum(axis=1, keepdims=True)) + 1e-100
    line /= length
    rise = (counts * line * deviations).sum(axis=1)
    weighted = counts * (deviations - rise[:, None] * line)

    # The grids need no more than single precision, which is twice as fast.
    shares = (times / duration[:, None]).astype(np.float32)
    largest = np.abs(weighted).max(axis=1, keepdims=True) + 1e-300
    weights = np.stack([counts, counts * line, weighted / largest], axis=2).astype(np.float32)
    least, most = np.log(duration / n[:, 0] / 3), np.log(duration)
    lo, hi, rows = least, most, np.arange(len(n))
    for _ in range(2):
        step = (hi - lo) / (TAUS - 1)
        logs = lo[:, None] + step[:, None] * np.arange(TAUS)
        grid = shares[:, None] * -np.exp(most[:, None] - logs).astype(np.float32)[..., None]
        np.exp(np.maximum(grid, -30, out=grid), out=grid)
        sums, tilts, products = (grid @ weights).astype(float).transpose(2, 0, 1)
        spreads = (np.square(grid, out=grid) @ weights)[..., 0] - sums**2 / n - tilts**2
        scores = products**2 / np.maximum(spreads, 1e-6)
        best = scores.argmax(axis=1)
        lo = np.maximum(logs[rows, best] - step, least)
        hi = np.minimum(logs[rows, best] + step, most)
    inner = best.clip(1, TAUS - 2)
    left, middle, right = (scores[rows, inner + k] for k in (-1, 0, 1))
    vertex = np.nan_to_num((right - left) / (4 * middle - 2 * left - 2 * right)).clip(-1, 1)
    tau = np.exp(logs[rows, best] + step * vertex * (inner == best))

    decays = np.exp(np.maximum(-times / tau[:, None], -40))
    decays -= (counts * decays).sum(axis=1, keepdims=True) / n
    tilt = (counts * line * decays).sum(axis=1)
    spread = (counts * decays**2).sum(axis=1) - tilt**2
    gap = (weighted * decays).sum(axis=1) / np.maximum(spread, 1e-9)
    return tau, gap, (rise - gap * tilt) / length[:, 0], rise**2 + gap**2 * spread
