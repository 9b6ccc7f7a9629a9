"""One boundary between two waveforms: its place, its test and its size."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import fdtrc

from ..kernels.jit import Floats
from .contrast import Score, score
from .graph import Graph, Waveforms
from .sides import Sides

# A boundary is tested on this many samples to each side, then on GROWTH times as many, and so on
# until a side is its whole segment. No side is over MOST_IMBALANCE times as long as the other.
FIRST_REACH, GROWTH, MOST_IMBALANCE = 2048, 8, 4
# A side that is shorter than this holds too few windows for any test.
LEAST_SIDE = 24
# A window that spanned more than a few of the test's blocks would tie their noise together.
WIDTHS_PER_TEST = 10
# A longer stretch has sparser windows. So the first with a p-value this small places the boundary.
DECISIVE = 1e-6


class Comparison(NamedTuple):
    place: int
    bounds: tuple[int, int]  # its 95% interval
    best: Score
    trials: int  # the stretches that it is the best of
    sizes: Floats  # two rows: each channel's distance, and the standard error of that


def compare(waveforms: Waveforms, lo: int, cut: int, hi: int, least: int | None) -> Comparison:
    """The boundary between two segments. If they have a `least` size, it is placed anew."""
    shorter, sizes = min(cut - lo, hi - cut), np.full((2, len(waveforms.sums)), np.nan)
    trials, place, low, high = [], cut, cut, cut
    for reach in _reaches(shorter):
        first, stop = max(lo, cut - reach), min(hi, cut + reach)
        own = waveforms.within(first, stop)
        if not len(own.channels):
            continue
        graph = own.graph(first, stop, (stop - first) / WIDTHS_PER_TEST)
        if least is not None:
            # It moves by under half a side, so that most of the windows keep theirs.
            earliest = max(lo + least, (first + cut) // 2)
            latest = min(hi - least, (cut + stop) // 2)
            room = range(earliest, latest + 1)
            place, low, high = Sides.of(graph, cut).best_place(first, stop, room)
        trials.append(score(graph, first, place, stop))
        sizes[:, own.channels] = _sizes(own, graph, first, place, stop)
        if _p_value(trials[-1]) < DECISIVE:
            cut, least = place, None

    untested = Score(-np.inf, 1.0, 1.0, shorter)
    best = min(trials, key=lambda trial: _p_value(trial) / trial.window, default=untested)
    bounds = max(low, lo + 1), min(high, hi - 1)
    return Comparison(place, bounds, best, max(len(trials), 1), sizes)


def _p_value(trial: Score) -> float:
    """To choose among stretches. The table's are computed all at once, which is far quicker."""
    test = trial.f_test()
    return float(fdtrc(test.df_num, test.df_denom, test.statistic))


def _reaches(shorter: int) -> list[int]:
    if shorter < LEAST_SIDE:
        return []
    reaches = [FIRST_REACH]
    while reaches[-1] < shorter:
        reaches.append(GROWTH * reaches[-1])
    return [min(reach, MOST_IMBALANCE * shorter) for reach in reaches]


def _sizes(waveforms: Waveforms, graph: Graph, lo: int, cut: int, hi: int) -> Floats:
    """Joint channels share a graph, but each has a distance of its own."""
    if len(waveforms.channels) == 1:
        return np.array([Sides.of(graph, cut).distance()]).T
    graphs = (waveforms.only(k).graph(lo, hi, graph.widths[-1]) for k in waveforms.channels)
    return np.array([Sides.of(own, cut).distance() for own in graphs]).T
