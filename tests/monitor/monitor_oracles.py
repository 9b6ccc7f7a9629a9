"""The monitor's kernels as slow, plain loops over the whole stream, sharing no code with them."""

import numpy as np
from scipy.linalg import toeplitz


def running_mean(first, values, weights):
    means = []
    for value, weight in zip(values, weights, strict=True):
        first += weight * (value - first)
        means.append(first)
    return np.array(means)


def running_variances(x):
    """The variances with a short, a middle and a long memory, and the rounding."""
    k, steps = np.arange(len(x)), np.abs(np.diff(x, prepend=x[0]))
    resolution = np.array([steps[1 : max(i + 1, 16)].min() for i in k])
    rounding = resolution**2 / 12
    opening = (np.minimum(steps[3:16], steps[1:14]).mean() / 0.661) ** 2
    energy = steps**2 / 2
    short = running_mean(opening, energy, np.full(len(x), 1 / 8))
    recent = running_mean(opening, energy, 1 / np.minimum(k + 17, 256))
    long = running_mean(opening, energy, 1 / np.minimum(k + 16, 2048))
    return short, recent, long, rounding


def local_variances(x):
    """Each sample's variance, its rounding, and the usual variance, if no step is gross."""
    short, recent, long, rounding = running_variances(x)
    return np.maximum(recent, short / 1.5) + rounding, rounding, long + rounding


def peaks(x):
    """The mean fourth power of how far a sample stands out from both neighbours."""
    _, recent, _, rounding = running_variances(x)
    total = 0.0
    for k in range(1, len(x) - 1):
        rise, fall = x[k] - x[k - 1], x[k] - x[k + 1]
        if rise * fall > 0:
            total += min(abs(rise), abs(fall)) ** 4 / (recent + rounding)[k + 1] ** 2
    return total / (len(x) + 15)


def allan_energy(x, size, most):
    """The mean energy of neighbouring blocks, but for the last two, and the number of pairs."""
    local, rounding, _ = local_variances(x)
    energies = []
    for stop in range(2 * size, len(x) - 2 * size + 1, size):
        first, split = stop - 2 * size, stop - size
        square = (x[split:stop].sum() - x[first:split].sum()) ** 2
        square += 2 * size * rounding[stop + 2 * size - 1]
        energies.append(min(square / local[first:stop].sum(), most))
    return np.mean(energies), len(energies)


def first_alarm(x, tests):
    """The number of samples at the first alarm, and the first sample of its test.

    `tests(n)` gives the window, the reference and the limit of each test after n samples.
    """
    local, _, usual = local_variances(x)
    for n in range(1, len(x) + 1):
        for window, reference, limit in tests(n):
            before, after = slice(n - window - reference, n - window), slice(n - window, n)
            variance = max(local[before].mean(), local[after].mean(), usual[n - 1])
            if (x[after].mean() - x[before].mean()) ** 2 > limit * variance:
                return n, before.start
    return None


def best_split(x, first, places):
    """Of `places`, the one that leaves the least squares in x[first:]."""

    def squares(k):
        return sum(((part - part.mean()) ** 2).sum() for part in (x[first:k], x[k:]))

    return min(places, key=squares)


def contrast_variance(phi, window, reference):
    """That of the difference between two neighbouring means of AR(1) noise of variance 1."""
    weights = np.repeat([-1 / reference, 1 / window], [reference, window])
    return weights @ toeplitz(phi ** np.arange(len(weights))) @ weights
