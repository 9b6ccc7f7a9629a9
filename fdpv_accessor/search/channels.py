"""Several channels as one signal, in which each has the same noise and none repeats another."""

from dataclasses import replace

import numpy as np

from ..batch import ragged
from ..batch.blocks import Blocks
from ..kernels.jit import Flags, Floats, frozen
from ..kernels.local import LEAST_VARIANCE
from ..noise.gaps import filled, step_variance
from ..noise.local import LocalNoise
from .rules import Rules
from .signal import Signal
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
# Channels are scaled by their slow noise if their roughness differs this many times.
UNEVEN_ROUGHNESS = 1.5


def _scales(signal: Signal, variance: Floats) -> Floats:
    """For each series of one channel, 1 over the root of a variance; 0 if it is constant."""
    values, starts = signal.channels[0], signal.offsets[:-1]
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
    (slow_level, level_drifts), (slow_spread, spread_drifts) = map(_slow_noise, signals)
    slow = np.maximum(slow_level, level.mean_variance / 4), slow_spread
    tested, drifts = _scaled(signals, fast if level.white else slow), level_drifts | spread_drifts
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


def joined(signal: Signal, missing: Flags | None = None) -> tuple[Signal, Floats]:
    """Series of one length as the channels of one series, and the same before they are mixed."""
    n = int(signal.lengths[0])
    rows = signal.channels.reshape(-1, n)
    if len(rows) > MOST_FEATURES:
        raise ValueError(
            f"joint would compare {len(rows)} features, {len(signal.channels)} for each channel; "
            f"the limit is {MOST_FEATURES}. Select or average some channels."
        )
    least = np.zeros(len(rows))
    if missing is not None and missing.any():
        missing = np.tile(missing, (len(signal.channels), 1))
        rows = filled(rows, missing)
        # Filled values are smooth, but the mean of a stretch is no surer than its known samples.
        for k in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
            least[k] = step_variance(rows[k, ~missing[k]]) / (1 - missing[k].mean())
    each = _each_row(signal, rows)
    scales = _capped(_scales(each, each.mean_variance), least)
    places = np.arange(1, n, n // MOST_STEPS + 1)
    steps = (rows[:, places] - rows[:, places - 1]) / np.sqrt(2)
    steps -= steps.mean(axis=1, keepdims=True) if n > 1 else 0
    joint, standard = _mixed(signal, rows, steps, scales)
    if (
        signal.stride > 1
        or signal.white
        or each.roughness.max() < UNEVEN_ROUGHNESS * each.roughness.min()
    ):
        return joint, standard
    # Channels that forget soon would hide from the tests the memory of one that wanders. So each is
    # scaled by its slow noise, and the drift is described apart.
    design = frozen(np.tile(signal.design, len(signal.channels)))
    slow, drifts = _slow_noise(replace(each, design=design))
    tested, standard = _mixed(signal, rows, steps, _capped(_scales(each, slow), least))
    return replace(tested, drifting=(joint, np.ones(1, bool)) if drifts.any() else None), standard


def _mixed(signal: Signal, rows: Floats, steps: Floats, scales: Floats) -> tuple[Signal, Floats]:
    """The scaled rows, decorrelated by their steps, and the same before that."""
    n, standard = rows.shape[1], rows - rows[:, :1]
    standard *= scales[:, None]
    kept = np.flatnonzero(scales) if scales.any() else np.zeros(1, np.int64)
    mixing, own = _whitening(steps[kept] * scales[kept, None], signal.form.shrinkage)
    mixed = frozen(mixing @ (standard if len(mixing) == len(rows) else standard[kept[own]]))

    each = _each_row(signal, mixed)
    return replace(
        signal,
        channels=mixed,
        blocks=Blocks(np.array([0, n])),
        variance=each.variance.reshape(len(mixed), -1).mean(axis=0),
        kurtosis=each.kurtosis.mean(keepdims=True) / len(mixed),
        roughness=each.roughness.mean(keepdims=True),
        least=signal.least.min(keepdims=True),
        design=frozen(signal.design[:, :n]),
        weights=None if signal.weights is None else signal.weights[:n],
        drifting=None,
    ), standard


def _each_row(signal: Signal, rows: Floats) -> Signal:
    """The rows as series of their own."""
    values = frozen(rows).reshape(-1)
    local = LocalNoise(values, Blocks(np.arange(len(rows) + 1) * rows.shape[1]))
    weights = signal.weights
    if weights is not None:  # the channels share them
        weights = frozen(np.tile(weights[: rows.shape[1]], len(rows)))
    each = Signal.of(local, signal.form, white=signal.white, weights=weights)
    each.stride = signal.stride
    return each


def _whitening(steps: Floats, least_shrinkage: float) -> tuple[Floats, Flags]:
    """The matrix that decorrelates the channels that repeat no other, and which those are.

    Correlations are shrunk by the share of their squares that is error (Schäfer and Strimmer 2005).
    """
    steps = steps / np.sqrt(np.maximum((steps**2).mean(axis=0) / USUAL_ENERGY, 1))
    unit = steps / (np.sqrt((steps**2).sum(axis=1, keepdims=True)) + 1e-300)
    correlations = unit @ unit.T
    np.fill_diagonal(correlations, 0)
    own = ~np.tril(np.abs(correlations) > 1 - 1e-12).any(axis=1)
    correlations, squares = correlations[np.ix_(own, own)], unit[own] ** 2
    total = (correlations**2).sum() + 1e-300
    # Neighbouring steps overlap, which raises the error by half.
    error = 1.5 * (
        (squares.sum(axis=0) ** 2).sum() - (squares**2).sum() - total / max(steps.shape[1], 1)
    )
    shrinkage = np.clip(error / total, least_shrinkage, 1)
    values, vectors = np.linalg.eigh((1 - shrinkage) * correlations + np.eye(own.sum()))
    return (vectors / np.sqrt(values)) @ vectors.T, own
