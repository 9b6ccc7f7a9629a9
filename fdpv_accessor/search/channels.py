"""Several channels as one signal, in which each has the same noise and none repeats another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtri

from ..batch import ragged
from ..batch.blocks import NO_ROWS, Blocks
from ..batch.chunks import UnlikeSets
from ..inference.significance import weigh
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..kernels.local import LEAST_VARIANCE
from ..noise.gaps import filled, step_variance
from ..noise.local import LocalNoise
from .rules import Rules
from .signal import Cuts, Signal
from .survey import survey

# The covariance of c channels takes c² memory and c³ time.
MOST_CHANNELS = 2000
# Each channel may give several features, such as the bands of a spectrum.
MOST_FEATURES = 2 * MOST_CHANNELS
# A step with over this many times the usual energy may hold a change, and is scaled down to that.
USUAL_ENERGY = 4.0
# Neighbouring residuals share samples, which about doubles the long-run variance of their sizes.
SPREAD_MEMORY = 2.0
# The correlations of the channels are estimated from at most this many steps between samples.
MOST_STEPS = 4096
# Channels are scaled by their slow noise if their roughness differs this many times, and by more
# than chance would: the logarithms of like channels span under ROUGHNESS_RANGE / √n.
UNEVEN_ROUGHNESS, ROUGHNESS_RANGE = 1.5, 30.0


def _scales(signal: Signal, variance: Floats) -> Floats:
    """For each series of one channel, 1 over the root of a variance; 0 if it is constant."""
    values, starts = signal.channels[0], signal.offsets[:-1]
    moves = values[starts] != values[signal.offsets[1:] - 1]
    if not moves.all():
        moves = np.maximum.reduceat(values, starts) > np.minimum.reduceat(values, starts)
    return np.where(moves, 1 / np.sqrt(variance), 0)


def _capped(scales: Floats, variance: Floats) -> Floats:
    """The scales of channels whose noise has at least this variance."""
    return scales / np.maximum(scales * np.sqrt(variance), 1)


def _slow_noise(signal: Signal) -> tuple[Floats, Flags]:
    """For each series, its long-run variance at the scale of its changes, and whether it drifts."""
    search = survey(signal, Rules.of(signal))
    rows, noise = signal.blocks.series, search.noise
    return signal.mean_variance * noise.curves.at(rows, noise.lengths).variance, search.drifts


def stacked(level: Signal, spread: Signal) -> Signal:
    """A level and a spread of the same series as one signal.

    Either may wander far more than the other. Each is scaled by its slow noise, or the other would
    hide that memory from the tests. Their drift is described apart, on their fast noise.
    """
    signals = level, spread
    fast = level.mean_variance, SPREAD_MEMORY * spread.mean_variance
    if level.white:
        return _scaled(signals, fast)
    (slow_level, level_drifts), (slow_spread, spread_drifts) = map(_slow_noise, signals)
    slow = np.maximum(slow_level, level.mean_variance / 4), np.maximum(slow_spread, fast[1])
    tested, drifts = _scaled(signals, slow), level_drifts | spread_drifts
    return replace(tested, drifting=(_scaled(signals, fast), drifts) if drifts.any() else None)


def _scaled(signals: tuple[Signal, Signal], noises: tuple[Floats, Floats]) -> Signal:
    level, spread = signals
    channels, variance = np.empty((len(signals), level.offsets[-1])), np.zeros(len(level.variance))
    for row, signal, noise in zip(channels, signals, noises, strict=True):
        scales = _scales(signal, noise)
        np.multiply(signal.channels[0], ragged.spread(scales, signal.lengths), out=row)
        variance += signal.variance * ragged.spread(scales**2, signal.blocks.counts)
    return replace(
        level,
        channels=frozen(channels),
        variance=np.maximum(variance / len(signals), LEAST_VARIANCE),
        kurtosis=np.mean([signal.kurtosis for signal in signals], axis=0),
        least=np.maximum(level.least, spread.least),
    )


class Unmixed(NamedTuple):
    """Each feature of each channel of each set, in that order, as a series of its own."""

    signal: Signal
    scales: Floats  # which give them the same noise
    sets: Ints  # that each belongs to
    uneven: Flags  # of each set: some of its channels wander far more than others

    def gains(self, cuts: Ints, offsets: Ints) -> Floats:
        """What each gains at the start of each of its set's segments; 0 at the first."""
        ends, n = cuts.searchsorted(offsets), offsets[1]
        series = ragged.owners(ragged.lengths_of(ends)[self.sets])
        starts = cuts[ragged.elements(ends, self.sets)] % n
        own = Cuts(
            np.append(series * n + starts, self.signal.offsets[-1]), np.append(starts == 0, True)
        )
        gains = np.zeros(len(starts))
        gains[own.free] = self.signal.gains(
            self.signal.moments(own.at), own.free, series[own.free]
        )[0]
        gains *= self.scales[series] ** 2
        if not self.uneven.any():
            return gains
        # No one scale suits a channel that wanders, so each gets its own test, as a χ² score.
        p_values = np.nan_to_num(weigh(self.signal, own).p_values[:-1], nan=1.0)
        scores = ndtri(np.maximum(p_values, 1e-300) / 2) ** 2
        return np.where(self.uneven[self.sets[series]], scores, gains)


def joined(signal: Signal, sets: int, missing: Flags | None = None) -> tuple[Signal, Unmixed]:
    """Each set of series of one length as the channels of one series."""
    n, features = int(signal.lengths[0]), len(signal.channels)
    rows = signal.channels.reshape(-1, n)
    if len(rows) > sets * MOST_FEATURES:
        raise ValueError(
            f"joint would compare {len(rows) // sets} features, {features} for each channel; "
            f"the limit is {MOST_FEATURES}. Select or average some channels."
        )
    least, gapped = np.zeros(len(rows)), missing is not None and missing.any()
    if missing is not None and gapped:
        missing = np.tile(missing, (features, 1))
        rows = filled(rows, missing)
        # Filled values are smooth, but the mean of a stretch is no surer than its known samples.
        for k in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
            least[k] = step_variance(rows[k, ~missing[k]]) / (1 - missing[k].mean())
    each = signal
    if gapped or features > 1:
        each = _each_row(signal, rows, frozen(np.tile(signal.design, features)))

    # Sets × the rows of each.
    members = np.arange(len(rows)).reshape(features, sets, -1).swapaxes(0, 1).reshape(sets, -1)
    owner = np.tile(ragged.owners(np.full(sets, len(signal.lengths) // sets)), features)
    grouped = rows.reshape(features, sets, -1, n).swapaxes(0, 1).reshape(sets, -1, n)
    scales = _capped(_scales(each, each.mean_variance), least)
    joint = _mixed(signal, grouped, scales[members])
    roughness = each.roughness[members]
    limit = max(UNEVEN_ROUGHNESS, np.exp(ROUGHNESS_RANGE / np.sqrt(n)))
    moves = scales[members] > 0
    smoothest = roughness.min(axis=1, where=moves, initial=np.inf)
    uneven = roughness.max(axis=1, where=moves, initial=0) >= limit * smoothest
    uneven &= signal.stride == 1 and not signal.white
    if not uneven.any():
        return joint, Unmixed(each, scales, owner, uneven)

    # Channels that forget soon would hide from the tests the memory of one that wanders. So each is
    # scaled by its slow noise, and the drift is described apart.
    slow, drifts = _slow_noise(each)
    scales = np.where(uneven[owner], _capped(_scales(each, slow), least), scales)
    drifts = drifts[members].any(axis=1) & uneven
    tested = _mixed(signal, grouped, scales[members])
    tested = replace(tested, drifting=(joint, drifts) if drifts.any() else None)
    return tested, Unmixed(each, scales, owner, uneven)


def _mixed(signal: Signal, rows: Floats, scales: Floats) -> Signal:
    """Sets × rows × samples, scaled and then decorrelated by their steps."""
    sets, _, n = rows.shape
    stride = n // MOST_STEPS + 1
    steps = (rows[..., 1::stride] - rows[..., :-1:stride]) * (scales[..., None] / np.sqrt(2))
    steps -= steps.mean(axis=2, keepdims=True) if n > 1 else 0
    mixing, kept = _whitening(steps, scales > 0, signal.form.shrinkage)
    mixed = np.empty((mixing.shape[1], sets, n))
    mixing *= scales[:, None, kept]
    np.matmul(mixing, rows if kept.all() else rows[:, kept], out=mixed.swapaxes(0, 1))

    each, count = _each_row(signal, mixed.reshape(-1, n), NO_ROWS), len(mixed)
    channels, q = frozen(mixed.reshape(count, -1)), len(signal.design)
    design = signal.design.reshape(q, sets, len(signal.lengths) // sets, n)[:, :, 0]
    return replace(
        signal,
        channels=channels,
        known_octets=(channels, each.octets.reshape(count, -1)),
        blocks=Blocks(np.arange(sets + 1) * n),
        variance=each.variance.reshape(count, -1).mean(axis=0),
        kurtosis=each.kurtosis.reshape(count, -1).mean(axis=0) / count,
        roughness=each.roughness.reshape(count, -1).mean(axis=0),
        least=signal.least.reshape(sets, -1).min(axis=1),
        design=frozen(design.reshape(q, sets * n)),
        weights=None if signal.weights is None else signal.weights[:n],
        drifting=None,
    )


def _each_row(signal: Signal, rows: Floats, design: Floats) -> Signal:
    """The rows as series of their own."""
    values = frozen(rows).reshape(-1)
    local = LocalNoise(values, Blocks(np.arange(len(rows) + 1) * rows.shape[1]))
    weights = signal.weights
    if weights is not None:  # the channels share them
        weights = frozen(np.resize(weights[: rows.shape[1]], len(values)))
    each = Signal.of(local, signal.form, design=design, white=signal.white, weights=weights)
    return replace(each, stride=signal.stride)


def _whitening(steps: Floats, moves: Flags, least_shrinkage: float) -> tuple[Floats, Flags]:
    """For each set, the matrix that decorrelates the channels that move and repeat no other; and
    which those are.

    Correlations are shrunk by the share of their squares that is error (Schäfer and Strimmer 2005).
    """
    energy = np.einsum("sct,sct->st", steps, steps) / np.maximum(moves.sum(axis=1), 1)[:, None]
    unit = steps / np.sqrt(np.maximum(energy / USUAL_ENERGY, 1))[:, None]
    unit /= np.sqrt(np.einsum("sct,sct->sc", unit, unit))[..., None] + 1e-300
    correlations = (unit @ unit.mT) * (1 - np.eye(unit.shape[1]))
    own = ~np.tril(np.abs(correlations) > 1 - 1e-12).any(axis=2) & moves
    if not own.all():
        if len(own) > 1:
            raise UnlikeSets
        own[0, 0] |= not own.any()
        correlations, unit = correlations[:, own[0]][..., own[0]], unit[:, own[0]]

    squares = np.square(unit, out=unit)
    total = (correlations**2).sum(axis=(1, 2)) + 1e-300
    products = (squares.sum(axis=1) ** 2).sum(axis=1) - np.einsum("sct,sct->s", squares, squares)
    # Neighbouring steps overlap, which raises the error by half.
    error = 1.5 * (products - total / max(steps.shape[2], 1))
    shrinkage = np.clip(error / total, least_shrinkage, 1)[:, None, None]
    values, vectors = np.linalg.eigh((1 - shrinkage) * correlations + np.eye(unit.shape[1]))
    return (vectors / np.sqrt(values)[:, None]) @ vectors.mT, own[0]
