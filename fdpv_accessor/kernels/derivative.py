"""The filtered derivative on block means, at scales that double."""

import math

from .blocks import halve
from .jit import Flags, Floats, Ints, helper, index, kernel

# The two variances that `scan` gives at each scale.
RELATIVE, TYPICAL = range(2)


@helper
def _add_energy(a: Floats, weights: Floats, energy: Floats, first: bool) -> None:
    w1, w2, w3 = weights[1], weights[2], weights[3]
    for i in range(len(energy)):
        origin = a[i]  # the weights sum to 0
        contrast = w1 * (a[i + 1] - origin) + w2 * (a[i + 2] - origin) + w3 * (a[i + 3] - origin)
        energy[i] = contrast * contrast + (0.0 if first else energy[i])


@helper
def _mean_root(energy: Floats) -> float:
    total = 0.0
    for i in range(len(energy)):
        total += math.sqrt(energy[i])
    return total / len(energy)


@helper
def _standardise(energy: Floats, local: Floats, scale: float, cap: float) -> float:
    """Divide each window's energy by its local variance. Returns their mean, cut at `cap`."""
    total = 0.0
    for i in range(len(energy)):
        value = energy[i] * 4 * scale / (local[i] + local[i + 1] + local[i + 2] + local[i + 3])
        energy[i] = value
        total += value if value < cap else cap
    return total / len(energy)


@kernel
def scan(
    means: Floats,
    firsts: Ints,
    sizes: Ints,
    wanted: Ints,
    contrasts: Floats,
    raised: Floats,
    cap: float,
    least: float,
    spare: Floats,
    energy: Floats,
    variances: Floats,
    peaks: Flags,
) -> None:
    """Mark the peaks of the squared filtered derivative at every scale, and measure its variance.

    `means` has a row of block means for each channel, then one of local variances; it is
    overwritten. A window is four blocks, on which the `contrasts` are orthonormal, and its energy
    is their mean square. On blocks of 2 ** j, `variances[s, RELATIVE, j]` gets the mean energy in
    local variances, winsorised at `cap` times that of the scale before, and at `least` that.
    At the scales `wanted[s]` and the next, TYPICAL gets the squared mean of its roots, unscaled.
    A peak must pass the level that about √N of N windows would pass under white noise,
    or under noise whose V is `raised[s]`.
    """
    channels = len(means) - 1
    df = channels * len(contrasts)
    for s in range(len(sizes)):
        first, count, level = firsts[s], firsts[s + 1] - firsts[s], 0
        here, there, at, other = means, spare, first, 0
        variance = float(sizes[s])
        while count >= 2:
            # No window fits nearer to an end, so the place next to each is always tried.
            peaks[first + (1 << level)] = peaks[first + ((count - 1) << level)] = True
            if count < 4:
                break
            own, scale = energy[: count - 3], (sizes[s] << level) / df
            for c in range(channels):
                for k in range(len(contrasts)):
                    _add_energy(here[c, at:], contrasts[k], own, c + k == 0)
            if 0 <= level - wanted[s] <= 1:
                variances[s, TYPICAL, level] = _mean_root(own) ** 2 * scale
            variance = max(_standardise(own, here[channels, at:], scale, cap * variance), least)
            variances[s, RELATIVE, level] = variance

            limit = (
                (math.sqrt(df) - 1 + math.sqrt(math.log(count))) ** 2
                * min(variance, raised[s])
                / df
            )
            for lo in range(0, count - 3, 32):  # most stretches hold no peak
                hi, over = min(lo + 32, count - 3), 0
                for i in range(hi - lo):
                    over += own[index(lo + i)] > limit
                for i in range(lo, hi if over else lo):
                    beside = max(own[max(i - 1, 0)], own[min(i + 1, count - 4)])
                    if own[i] > limit and own[i] * (1 + 1e-9) >= beside:  # rounding breaks no tie
                        peaks[first + ((i + 2) << level)] = True

            count, level = count // 2, level + 1
            for c in range(channels + 1):
                halve(here[c, at:], there[c, other : other + count])
            here, there, at, other = there, here, other, at
