"""The monitor's loop: the filtered derivative of a stream, at windows that double.

Nothing here looks ahead of the latest row, so it cannot matter where a chunk ends.
"""

import math

import numpy as np

from .allan import DF, ENERGY, PAIRS
from .jit import Floats, Ints, routine, scalar, scalar_kernel
from .local import MEAN_ROOT
from .stream_limits import adjusted_p
from .stream_samples import OPENING, admit, despiked, enqueue, level_noise, open_stream, spread_of
from .stream_state import (
    EDGES,
    NO_TIME,
    POSITION,
    QUEUE,
    REFERENCES,
    STARTS,
    WINDOWS,
    Record,
    Records,
    slot,
)

# Two blocks count as noise only once this many more have passed with no alarm, so that a change is
# tested before it is learnt.
PROBATION = 2
# The sums of an octave are halved at this many pairs, so that old noise fades. Their error is then
# about 5%.
MOST_PAIRS = 1024
# A window of up to this many samples is also tested against its own scatter. It is twice the local
# variance's short memory, which has caught up with a burst by then. The queue holds that many.
LONGEST_BURST = 16
# Why a stream needs its caller, as bits.
ALARM, REFIT = 1, 2
# For each number of blocks before a window: the longest of the REFERENCES that fits, or -1.
_LONGEST = np.searchsorted(REFERENCES, np.arange(EDGES), "right") - 1


@scalar
def _learn(octave: Record, end: int, rounding: float) -> None:
    """Add the two blocks before `end` to the Allan variance. They hold this much `rounding`."""
    sums, variances, allan = octave["sums"], octave["variances"], octave["allan"]
    difference = (
        sums[slot(end, EDGES)] - 2 * sums[slot(end - 1, EDGES)] + sums[slot(end - 2, EDGES)]
    )
    local = max(variances[slot(end, EDGES)] - variances[slot(end - 2, EDGES)], rounding)
    allan[ENERGY] += min((difference * difference + rounding) / local, octave["most_energy"])
    allan[PAIRS] += 1
    allan[DF] += 0.5  # the pairs overlap
    if allan[PAIRS] >= MOST_PAIRS:
        for k in range(len(allan)):
            allan[k] /= 2


@scalar
def _excess(octave: Record, end: int, size: int, w: int, r: int, usual: float) -> float:
    """A test's squared statistic over its limit, or 0 if it is under that.

    The local variance is the largest of the window's, the reference's and the `usual` one.
    """
    window, reference = WINDOWS[w], octave["references"][w, r]
    now, split, first = (
        slot(end, EDGES),
        slot(end - window, EDGES),
        slot(end - window - reference, EDGES),
    )
    sums, variances = octave["sums"], octave["variances"]
    # Each mean is multiplied by this, which spares the divisions.
    common = float(window * reference * size)
    difference = (sums[now] - sums[split]) * reference - (sums[split] - sums[first]) * window
    square, limit = difference * difference, octave["limits"][w, r] * common
    if square <= limit * usual * common:
        return 0.0
    before = (variances[split] - variances[first]) * window
    after = (variances[now] - variances[split]) * reference
    limit *= max(before, after, usual * common)
    return float(square / limit) if square > limit > 0 else 0.0


@routine
def _sides(
    stream: Record, channel: Records, j: int, first: int, i: int, block: int
) -> tuple[float, float]:
    """A channel's means from block `first` of octave j to a `block` of octave i, and since then."""
    n, split = stream["length"], block << i
    at_split = channel[i]["sums"][slot(block, EDGES)]
    before = (at_split - channel[j]["sums"][slot(first, EDGES)]) / (split - (first << j))
    after = (channel[0]["sums"][slot(n, EDGES)] - at_split) / (n - split)
    return before, after


@routine
def _is_burst(stream: Record, channel: Records, j: int, w: int, r: int, p1: float) -> bool:
    """Whether the raw samples of a short window scatter too much for its mean to show a change.

    A burst of noise outruns the local variance, and its spikes' medians can look like a level.
    """
    window, split = WINDOWS[w] << j, (stream["length"] >> j) - WINDOWS[w]
    if window > LONGEST_BURST:
        return False
    before, after = _sides(stream, channel, j, split - channel[j]["references"][w, r], j, split)
    level, squares = after + stream["origin"][0], 0.0
    for k in range(window):
        squares += (stream["values"][slot(stream["n_judged"] - k, QUEUE)] - level) ** 2
    # Chernoff's limit for a known variance. The test itself has allowed for the doubt about that.
    limit = -2 * math.log(p1 / channel[j]["tries"])
    return bool((after - before) ** 2 * window * (window - 1) < limit * squares)


@routine
def _place(stream: Record, octaves: Records, c: int, j: int, first: int) -> float:
    """Record the change at the block that best parts a channel, from block `first` of octave j on.

    Returns the channel's own change there. The level and change that it records are the first's.
    """
    n, best, moved = stream["length"], -1.0, 0.0
    for i in range(j + 1):
        for block in range(max((first << j - i) + 1, (n >> i) - STARTS + 1), n >> i):
            before, after = _sides(stream, octaves[c], j, first, i, block)
            gain = (after - before) ** 2 * ((block << i) - (first << j)) * (n - (block << i))
            if gain <= best * (1 + 1e-9):  # or the units would settle a tie
                continue
            best, moved = gain, after - before
            stream["start_row"] = octaves[c, i]["rows"][slot(block, STARTS)]
            stream["start_tick"] = octaves[c, i]["ticks"][slot(block, STARTS)]
            before, after = _sides(stream, octaves[0], j, first, i, block)
            before, after = before + stream["origin"][0], after + stream["origin"][0]
            if stream["spread_channel"] == 0:
                before, after = (before / MEAN_ROOT) ** 2, (after / MEAN_ROOT) ** 2
            stream["level"], stream["change"] = after, after - before
    return moved


@routine
def _confirm(
    stream: Record, octaves: Records, c: int, j: int, w: int, r: int, excess: float, p1: float
) -> float:
    """Record the change of a test that is over its limit. Returns it, or 0 if it does not count."""
    if c != stream["spread_channel"] and _is_burst(stream, octaves[c], j, w, r, p1):
        return 0.0
    octave = octaves[c, j]
    first = (stream["length"] >> j) - WINDOWS[w] - octave["references"][w, r]
    moved = _place(stream, octaves, c, j, first)
    if not moved or abs(stream["change"]) < stream["min_change"]:
        return 0.0
    stream["p_adjusted"] = adjusted_p(p1, excess, octave["tries"], octave["df"][w, r])
    return moved


@scalar
def _extend(
    stream: Record, octaves: Records, c: int, entry: tuple[float, float, float], p1: float
) -> float:
    """Add an entry to a channel, and test each octave whose block it ends.

    An entry holds a value, its local variance, and the part of that which is rounding. Returns the
    change that this shows in the channel, or 0.
    """
    value, local, floor = entry
    n, k = stream["length"], slot(stream["n_judged"], QUEUE)
    if n == 1:
        stream["origin"][c] = value
    total = octaves[c, 0]["sums"][slot(n - 1, EDGES)] + (value - stream["origin"][c])
    variance = octaves[c, 0]["variances"][slot(n - 1, EDGES)] + local
    usual = floor + (stream["long_variance"] if c != stream["spread_channel"] else 0.0)
    row, tick = stream["rows"][k], stream["ticks"][k]
    for j in range(octaves.shape[1]):
        octave, end, size = octaves[c, j], n >> j, 1 << j
        octave["sums"][slot(end, EDGES)], octave["variances"][slot(end, EDGES)] = total, variance
        octave["rows"][slot(end - 1, STARTS)], octave["ticks"][slot(end - 1, STARTS)] = row, tick
        if end >= 2 + PROBATION:
            _learn(octave, end - PROBATION, 2 * size * floor)
        for w in range(len(WINDOWS)):
            r = _LONGEST[min(max(end - WINDOWS[w], 0), EDGES - 1)]
            excess = _excess(octave, end, size, w, r, usual) if r >= 0 else 0.0
            moved = _confirm(stream, octaves, c, j, w, r, excess, p1) if excess else 0.0
            if moved:
                return moved
        if end & 1:
            break
        row, tick = octave["rows"][slot(end - 2, STARTS)], octave["ticks"][slot(end - 2, STARTS)]
    return 0.0


@scalar
def _restart(stream: Record, octaves: Records) -> None:
    """Open a segment. It leaves out the samples before the alarm, as the start is uncertain."""
    stream["length"] = 0
    stream["n_changes"] += 1
    for c in range(octaves.shape[0]):
        for j in range(octaves.shape[1]):
            octaves[c, j]["sums"][0] = octaves[c, j]["variances"][0] = 0.0


@scalar
def _judge(stream: Record, octaves: Records, sample: float, p1: float) -> float:
    """Add a clean sample to each channel. Returns the change that one of them shows, or 0."""
    if not stream["n_judged"]:
        open_stream(stream, sample)
    stream["length"] += 1
    variance, floor = level_noise(stream, sample)
    entry, moved = (sample, variance, floor), 0.0
    for c in range(octaves.shape[0]):
        if c == stream["spread_channel"]:
            entry = spread_of(stream, sample, variance)
        moved = _extend(stream, octaves, c, entry, p1)
        if moved:
            break
    stream["clean"][1], stream["clean"][0] = stream["clean"][0], sample
    stream["n_judged"] += 1
    return moved


@scalar
def _read(stream: Record, octaves: Records, value: float, tick: int, p1: float) -> int:
    """Read one row, and return what the stream needs: ALARM, REFIT, both or 0."""
    if tick == POSITION:
        tick = stream["n_rows"]
    if not admit(stream, tick, value):
        stream["n_late"] += 1
        return 0
    stream["n_rows"] += 1
    if tick == NO_TIME or not math.isfinite(value):
        return 0
    enqueue(stream, value, tick)
    if stream["n_samples"] < OPENING:
        return 0
    while stream["n_judged"] < stream["n_samples"]:
        sample = despiked(stream)
        if math.isnan(sample):
            break
        moved = _judge(stream, octaves, sample, p1)
        if moved:
            _restart(stream, octaves)
            return REFIT if moved * stream["direction"] < 0 else ALARM | REFIT
    return REFIT if stream["n_samples"] >= stream["due"] else 0


@scalar_kernel
def read_rows(
    streams: Records,
    octaves: Records,
    values: Floats,
    ticks: Ints,
    jobs: Ints,
    needs: Ints,
    p1: float,
) -> None:
    """Read rows into streams, each until it `needs` its caller.

    A row of `jobs` holds a stream, the row of `values` that is its variable, and the first and the
    stop of its columns. The first is moved on.
    """
    for job in range(len(jobs)):
        s, variable, at, stop = jobs[job, 0], jobs[job, 1], jobs[job, 2], jobs[job, 3]
        stream, own, need = streams[s], octaves[s], 0
        while at < stop and not need:
            need = _read(stream, own, values[variable, at], ticks[at], p1)
            at += 1
        jobs[job, 2], needs[job] = at, need


@scalar_kernel
def read_row(streams: Records, octaves: Records, value: float, tick: int, p1: float) -> int:
    """Read one row into the first stream, and return what it needs."""
    return _read(streams[0], octaves[0], value, tick, p1)
