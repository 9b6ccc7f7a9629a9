"""Maxima that vectorise, and a comparison that rounding does not decide.

LLVM will not vectorise the maximum of floats, but floats that are not negative have the same
order as their bits.
"""

import numpy as np

from .jit import Floats, inlined, plain

# Whole numbers give costs that are equal but for rounding, which differs with the units.
TIED_COSTS = 1e-12


@inlined
def is_cheaper(cost: float, other: float) -> bool:
    return cost + TIED_COSTS * abs(cost) < other


@inlined
def to_bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@plain
def largest(values: Floats) -> float:
    """The largest of `values`, or 0 if that is more."""
    most = 0
    for i in range(len(values)):
        most = max(most, to_bits(values[i]))
    return from_bits(most)


@plain
def extent(values: Floats) -> tuple[float, float]:
    """The value nearest to 0, or 0 if they lie on both sides of it; and the largest size."""
    low = high = to_bits(values[0])
    most = 0
    for i in range(len(values)):
        low, high = min(low, to_bits(values[i])), max(high, to_bits(values[i]))
        most = max(most, to_bits(abs(values[i])))
    return 0.0 if low < 0 <= high else from_bits(low), from_bits(most)


@plain
def least_step(values: Floats) -> float:
    """The smallest difference between neighbours that is not 0; 0 if there is none."""
    none = least = to_bits(np.inf)
    for i in range(len(values) - 1):
        step = to_bits(abs(values[i + 1] - values[i]))
        least = min(least, step if step else none)
    return from_bits(least) if least < none else 0.0
