"""Sets of positions, kept as bits so that they come out sorted and cost n / 8 bytes."""

import numpy as np

from .extremes import to_bits
from .jit import Ints, allocating, inlined

WORD = 64


@allocating
def no_marks(n: int) -> Ints:
    """An empty set of positions from 0 to n."""
    marks = np.empty(n // WORD + 1, np.int64)
    for i in range(len(marks)):
        marks[i] = 0
    return marks


@inlined
def mark(marks: Ints, position: int) -> None:
    marks[position >> 6] |= np.int64(1) << (position & 63)


@inlined
def trailing_zeros(word: int) -> int:
    """The place of the lowest bit that is set: its exponent as a float."""
    return (to_bits(abs(float(word & -word))) >> 52) - 1023


@allocating
def marked(marks: Ints) -> Ints:
    """The marked positions, in order."""
    count = 0
    for i in range(len(marks)):
        word = marks[i]
        while word:
            word &= word - 1
            count += 1
    positions = np.empty(count, np.int64)
    count = 0
    for i in range(len(marks)):
        word = marks[i]
        while word:
            positions[count] = i * WORD + trailing_zeros(word)
            word &= word - 1
            count += 1
    return positions
