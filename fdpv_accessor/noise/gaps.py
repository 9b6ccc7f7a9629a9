"""Filling the gaps of joint channels, without making or hiding a change."""

import numpy as np

from ..kernels.blocks import BLOCK
from ..kernels.jit import Flags, Floats


def _level_for(y: Floats, variance: float) -> int:
    """How many leading samples hold no change, by binary segmentation at twice the BIC."""
    while (n := len(y)) > 1:
        k = np.arange(1, n)
        gains = (y - y.mean()).cumsum()[:-1] ** 2 * n / (k * (n - k))
        if gains.max() <= 4 * np.log(n + 1) * variance:
            break
        y = y[: gains.argmax() + 1]
    return len(y)


def step_variance(y: Floats) -> float:
    return float(np.pi / 4 * np.abs(np.diff(y)).mean() ** 2) if len(y) > 1 else 0.0


def filled(values: Floats, missing: Flags) -> Floats:
    """Rows whose gaps follow the line between the means on both sides, over as many samples.

    Beside a long gap, those means stop at the nearest change.
    """
    values = values.copy()
    for row, absent in zip(values, missing, strict=True):
        if absent.all() or not absent.any():
            row[absent] = 0
            continue
        known, gaps = np.flatnonzero(~absent), np.flatnonzero(absent)
        # How many known samples come before each gap, and how many it lacks.
        after, own, width = np.unique(
            gaps - np.arange(len(gaps)), return_inverse=True, return_counts=True
        )
        y = row[known] - row[known[0]]
        lo, hi = np.maximum(after - width, 0), np.minimum(after + width, len(y))
        variance = step_variance(y)
        for k in np.flatnonzero(width >= BLOCK):
            lo[k] = after[k] - _level_for(y[lo[k] : after[k]][::-1], variance)
            hi[k] = after[k] + _level_for(y[after[k] : hi[k]], variance)
        sums = np.zeros((2, len(y) + 1))
        np.cumsum([y, known], axis=1, out=sums[:, 1:])
        # At an end, one side serves as both.
        (left, left_at), (right, right_at) = (
            ((sums[:, b] - sums[:, a]) / (b - a))[:, own]
            for a, b in (
                (lo, np.where(after > 0, after, hi)),
                (np.where(after < len(y), after, lo), hi),
            )
        )
        share = np.clip((gaps - left_at) / np.maximum(right_at - left_at, 1e-9), 0, 1)
        row[gaps] = row[known[0]] + left + (right - left) * share
    return values
