"""Samples of known precision, as samples that count alike."""

import math

from .jit import Floats, Ints, index, scalar_kernel


@scalar_kernel
def even_steps(values: Floats, weights: Floats, offsets: Ints, out: Floats) -> None:
    """Each series from 0 on, with its steps scaled to the noise of samples of weight 1."""
    for s in range(len(offsets) - 1):
        start, total = offsets[s], 0.0
        out[start] = 0.0
        for i in range(offsets[s + 1] - start - 1):
            before, t = index(start + i), index(start + i + 1)
            precision = 2 * weights[t] * weights[before] / (weights[t] + weights[before])
            total += (values[t] - values[before]) * math.sqrt(precision)
            out[t] = total


@scalar_kernel
def cell_means(
    values: Floats, weights: Floats, cuts: Ints, totals: Floats, cells: Ints, out: Floats
) -> None:
    """Part the weight `totals[k]` of segment k evenly among the cells from `cells[k]` on, and give
    each its weighted mean. A sample that straddles an edge counts on both sides."""
    for k in range(len(totals)):
        cell, last, origin = cells[k], cells[k + 1] - 1, values[cuts[k]]
        width = totals[k] / (last + 1 - cell)
        room, total = width, 0.0
        for i in range(cuts[k + 1] - cuts[k]):
            value, weight = values[index(cuts[k] + i)] - origin, weights[index(cuts[k] + i)]
            while weight > room and cell < last:
                out[index(cell)] = origin + (total + room * value) / width
                cell, weight, room, total = cell + 1, weight - room, width, 0.0
            room, total = room - weight, total + weight * value
        out[last] = origin + total / width
