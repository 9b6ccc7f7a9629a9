"""From a stream's rows to clean samples and their local noise.

These are the rules of `local.py` and `spikes.py`, with running means in place of blocks.
"""

import math

from .jit import scalar
from .local import GROSS_SIGMAS, MEAN_SMALLER_STEP, ROUNDING, bend_root
from .spikes import window_median
from .stream_state import NO_TIME, QUEUE, Record, slot

# The first sample is judged once this many have come, which give the first measure of the noise.
OPENING = 16
# The scale for spikes has this memory, in samples: two of the blocks in which `segment` finds it.
SPIKE_MEMORY = 64
# Spikes are rare. Past this share of the samples they are the way of the data, as showers are of
# rain, and the scale for spikes grows until it holds them.
MOST_SPIKES = 0.2
# The local variance has three memories. The short one follows a rise in the noise at once, and the
# long one keeps a lull from passing for quiet.
SHORT_MEMORY, MEMORY, LONG_MEMORY = 8, 256, 2048
# The short one is this many times too large by chance, at about one standard deviation.
SHORT_MARGIN = 1.5
# Values are clipped at the first, and variances at the second, so that no square leaves the floats.
LARGEST_VALUE, SMALLEST_VARIANCE = 1e130, 1e-260


@scalar
def admit(stream: Record, tick: int, value: float) -> bool:
    """Whether a row is new. After an earlier row, those at the latest time come again too."""
    if tick > stream["latest"]:
        if stream["latest"] == NO_TIME:
            stream["first_tick"], stream["first_value"] = tick, value
        stream["latest"], stream["ties"], stream["repeats"] = tick, 1, 0
        return True
    if tick == NO_TIME:
        return bool(stream["repeats"] == 0)
    if tick < stream["latest"]:
        stream["repeats"] = stream["ties"]
        return False
    if stream["repeats"]:
        stream["repeats"] -= 1
        return False
    stream["ties"] += 1
    return True


@scalar
def _weight(count: int, memory: int) -> float:
    """That of the latest of `count` values in a running mean, which starts as a plain one."""
    return 1 / memory if count >= memory else 1 / count


@scalar
def _robust_std(stream: Record) -> float:
    """A standard deviation that neither spikes nor changes move."""
    return float(max(stream["smaller_step"] * (1 / MEAN_SMALLER_STEP), stream["resolution"] / 2))


@scalar
def _spike_variance(stream: Record) -> float:
    """The robust one takes data that are mostly tied for noiseless, so the raw one counts too."""
    std = _robust_std(stream)
    return float(max(std * std, stream["raw_variance"]))


@scalar
def _is_gross(stream: Record, distance: float) -> bool:
    """Whether Gaussian noise does not cover this distance."""
    return distance * distance > GROSS_SIGMAS**2 * _spike_variance(stream)


@scalar
def _learn_raw(stream: Record, step: float, n: int) -> None:
    """Add the step to sample n to the raw variance."""
    variance = _spike_variance(stream)
    if n == OPENING:
        stream["raw_variance"] = variance
    # A spike makes two steps. With this cap, it takes MOST_SPIKES to sustain any variance.
    energy = min(step * step / 2, variance * (1 / (2 * MOST_SPIKES)))
    stream["raw_variance"] += (energy - stream["raw_variance"]) * _weight(n, LONG_MEMORY)


@scalar
def enqueue(stream: Record, value: float, tick: int) -> None:
    """Store a sample, and update the scale by which spikes are judged."""
    n, values = stream["n_samples"], stream["values"]
    at, value = slot(n, QUEUE), min(max(value, -LARGEST_VALUE), LARGEST_VALUE)
    values[at] = values[at + QUEUE] = value
    stream["rows"][at], stream["ticks"][at] = stream["n_rows"] - 1, tick
    stream["n_samples"] = n + 1
    step = abs(value - values[at + QUEUE - 1]) if n else 0.0
    if not 0 < stream["resolution"] <= step and step > ROUNDING * abs(value):
        stream["resolution"] = step
    if n >= 3:
        # Neither a spike nor a change makes two large steps that lie two samples apart.
        smaller = min(step, abs(values[at + QUEUE - 2] - values[at + QUEUE - 3]))
        if n >= OPENING:
            smaller = min(smaller, _robust_std(stream) * (GROSS_SIGMAS / 2))
        stream["smaller_step"] += (smaller - stream["smaller_step"]) * _weight(n - 2, SPIKE_MEMORY)
    if n >= OPENING:
        _learn_raw(stream, step, n)


@scalar
def despiked(stream: Record) -> float:
    """The next sample, or its median if it is a spike; NaN if that cannot be known yet.

    A spike lies far from both the last good sample and the local median, so only a sample that
    jumps has to wait.
    """
    k, reach = stream["n_judged"], stream["reach"]
    value: float = stream["values"][slot(k, QUEUE)]
    if k and not _is_gross(stream, value - stream["clean"][0]):
        return value
    if k + reach >= stream["n_samples"]:
        return math.nan
    median = window_median(stream["values"], slot(max(k - reach, 0), QUEUE), reach)
    if not _is_gross(stream, value - median):
        return value
    stream["n_spikes"] += 1
    stream["n_pairs"] += 0 < stream["after_spike"] == k
    stream["after_spike"] = k + 1
    return median


@scalar
def open_stream(stream: Record, value: float) -> None:
    """Take the first sample as its own past, and the first variances from the opening's steps."""
    std = _robust_std(stream)
    stream["clean"][0] = stream["clean"][1] = value
    stream["short_variance"] = stream["variance"] = stream["long_variance"] = std * std
    stream["root"], stream["root_variance"] = math.sqrt(std), std / 12


@scalar
def _floor(square: float, value: float) -> float:
    """Sheppard's q² / 12 for a sensor's step q, and the rounding of floats."""
    return square * (1 / 12) + (ROUNDING * value) ** 2 + SMALLEST_VARIANCE


@scalar
def _recent_weight(stream: Record) -> float:
    """A change may bring other noise, so the past counts only as an opening after one."""
    return _weight(stream["length"] + OPENING, MEMORY)


@scalar
def _peak(stream: Record, value: float, variance: float) -> float:
    """The fourth power of the peak or trough before `value`, if any. A step makes neither."""
    rise, fall = stream["clean"][0] - stream["clean"][1], stream["clean"][0] - value
    height = max(min(rise, fall), -max(rise, fall), 0.0)
    # Clean samples lie within GROSS_SIGMAS of their median. A higher peak is a rise in the noise,
    # which must not pass for heavy tails.
    square = min(height * height / variance, (2 * GROSS_SIGMAS) ** 2)
    return float(square * square)


@scalar
def level_noise(stream: Record, value: float) -> tuple[float, float]:
    """Update the noise with a clean sample. Returns its variance, and the part that is rounding."""
    floor = _floor(stream["resolution"] ** 2, value)
    # The cap keeps a step from explaining itself away.
    most = GROSS_SIGMAS**2 * (max(stream["short_variance"], stream["variance"]) + floor)
    energy = min((value - stream["clean"][0]) ** 2 / 2, most)
    long_weight = _weight(stream["n_judged"] + OPENING, LONG_MEMORY)
    stream["short_variance"] += (energy - stream["short_variance"]) * (1 / SHORT_MEMORY)
    stream["variance"] += (energy - stream["variance"]) * _recent_weight(stream)
    stream["long_variance"] += (energy - stream["long_variance"]) * long_weight
    peak = _peak(stream, value, stream["variance"] + floor)
    stream["peaks"] += (peak - stream["peaks"]) * long_weight
    return max(stream["variance"], stream["short_variance"] * (1 / SHORT_MARGIN)) + floor, floor


@scalar
def spread_of(stream: Record, value: float, variance: float) -> tuple[float, float, float]:
    """The spread at the sample before `value`, with its own local variance and rounding."""
    std, clean = math.sqrt(variance), stream["clean"]
    root = bend_root(clean[1], clean[0], value, ROUNDING * abs(value), GROSS_SIGMAS * std, std)
    energy = (root - stream["root"]) ** 2 / 2
    stream["root"] = root
    # It has no short memory: to allow for a rise in the spread would hide what is sought.
    stream["root_variance"] += (energy - stream["root_variance"]) * _recent_weight(stream)
    floor = _floor(stream["resolution"], root)
    return root, stream["root_variance"] + floor, floor
