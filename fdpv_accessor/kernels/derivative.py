"""The filtered derivative on block means, at scales that double."""

import math

from .jit import Flags, Floats, Ints, helper, index, kernel

# The two measures of its spread that `scan` gives at each scale.
RELATIVE, TYPICAL = range(2)
# Its variance is winsorised at this many times that of the scale before. Smooth noise grows
# eightfold from one to the next, so what is larger still is a change.
WINSOR = 20.0
# V is never less than this, so that rounding cannot make changes in data that have no noise.
LEAST_RELATIVE = 0.01


@helper
def halve(rows: Floats, stop: int, source: int, target: int, count: int) -> None:
    """In the rows up to `stop`, write the means of `count` pairs to other columns."""
    for r in range(stop):
        for i in range(count):
            t = source + 2 * i
            rows[r, index(target + i)] = (rows[r, index(t)] + rows[r, index(t + 1)]) / 2


@kernel
def scan(
    means: Floats,
    firsts: Ints,
    octaves: Ints,
    lengths: Ints,
    wanted: Ints,
    raised: Floats,
    contrasts: Floats,
    energy: Floats,
    spreads: Floats,
    peaks: Flags,
    row: int,
) -> None:
    """Mark the peaks of the squared filtered derivative at every scale, and measure its variance.

    `means` has a row of block means for each channel, then one of local variances, and spare
    columns for half a run; it is overwritten. Run s has blocks of 2 ** octaves[s] samples.
    A window is four blocks, on which the `contrasts` are orthonormal, and its energy is their mean
    square. On 2 ** j blocks, `spreads[RELATIVE, row + s, j]` gets the winsorised mean energy in
    local variances. At the scales `wanted[s]` and the next, TYPICAL gets its mean root, unscaled.
    A peak must pass the level that about √N of the N windows in `lengths[s]` samples would pass
    under white noise, or under noise whose V is `raised[s]`.
    """
    channels = len(means) - 1
    df = channels * len(contrasts)
    for s in range(len(octaves)):
        first, count, level = firsts[s], firsts[s + 1] - firsts[s], 0
        at, other, variance = first, firsts[len(octaves)], float(1 << octaves[s])
        while count >= 2:
            # No window fits nearer to an end, so the place next to each is always tried.
            peaks[index(first + (1 << level))] = peaks[index(first + (count - 1 << level))] = True
            if count < 4:
                break
            windows, scale = count - 3, (1 << octaves[s] + level) / df
            for j in range(df):
                c, k = index(j // len(contrasts)), index(j % len(contrasts))
                w1, w2, w3 = contrasts[k, 1], contrasts[k, 2], contrasts[k, 3]
                for i in range(windows):
                    t = at + i
                    origin = means[c, index(t)]  # the weights sum to 0
                    contrast = w1 * (means[c, index(t + 1)] - origin)
                    contrast += w2 * (means[c, index(t + 2)] - origin)
                    contrast += w3 * (means[c, index(t + 3)] - origin)
                    energy[i] = contrast * contrast + (energy[i] if j else 0.0)
            if 0 <= level - wanted[s] <= 1:
                total = 0.0
                for i in range(windows):
                    total += math.sqrt(energy[i])
                spreads[TYPICAL, row + s, level] = total / windows * math.sqrt(scale)
            total, cap, c = 0.0, WINSOR * variance, index(channels)
            for i in range(windows):
                t = at + i
                local = means[c, index(t)] + means[c, index(t + 1)]
                local += means[c, index(t + 2)] + means[c, index(t + 3)]
                value = energy[i] = energy[i] * 4 * scale / local
                total += value if value < cap else cap
            variance = spreads[RELATIVE, row + s, level] = max(total / windows, LEAST_RELATIVE)

            root = math.sqrt(df) - 1 + math.sqrt(math.log(lengths[s] >> octaves[s] + level))
            limit, i = root * root * min(variance, raised[s]) / df, 0
            while i < windows:
                value = energy[index(i)]
                if value > limit:
                    beside = max(energy[index(i - (i > 0))], energy[index(i + (i + 1 < windows))])
                    if value * (1 + 1e-9) >= beside:  # rounding breaks no tie
                        peaks[index(first + (i + 2 << level))] = True
                i += 1

            count, level = count // 2, level + 1
            halve(means, channels + 1, at, other, count)
            at, other = other, at
