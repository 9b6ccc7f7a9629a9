"""The method for one series and the mean model, in plain NumPy and statsmodels.

It follows docs/method.md from top to bottom, with the same names, and `test_plain.py` holds the
package to its boundaries and p-values. It is written to be read, and takes quadratic time.

It leaves out what Gaussian noise of one loudness does not need: outliers, rounding, the guards
for segments of under 16 samples, and the proposals of jumps, lagged steps and quiet stretches. It
lists no boundary merely to describe wander, and reads the noise curve without smoothing it.
"""

from itertools import pairwise

import numpy as np
from scipy import fft, stats
from statsmodels.stats.contrast import ContrastResults
from statsmodels.stats.multitest import fdrcorrection

LEAST_SIZE = 3  # a shorter excursion is an outlier
LOWEST_PENALTY = 1.5  # times log n: under the Schwarz criterion, so that no change is lost
CONVINCING = 21.0  # twice what boundaries gain that are fitted to Gaussian noise
LEAST_PAIRS = 16  # a scale of the noise curve is measured if it has this many pairs of blocks
LISTING_DF = 40.0

LEAST_SHARE = 0.3  # of the places must lie a window away from every boundary
MOST_DF = 30.0
PLACES_PER_WINDOW = 3.0
SHOCK_SAMPLES = 8.0

SIDE_BLOCKS = 32
WHITE_WEIGHT, HIDDEN_WEIGHT = 6.0, 0.3
MOST_NEIGHBOURS, OWN_SHARE = 4.0, 0.003
CHANGE_ODDS, SURE_MARGIN = 8.0, 1.8
SEARCH_RATE_OF_FREE_END = 1.5


def segment(y, p1=0.05):
    """The boundaries of `y`, and the `p_value` and `p_adjusted` of each."""
    h = local_variance(y)
    rungs = ladder(y, candidates(y), h)
    convincing = [cuts for cuts in rungs if margin(y, cuts, h) >= 1]
    noise_cuts = convincing[0] if convincing else [0, len(y)]
    cuts = placed(y, select(y, rungs[0], testing_penalty(y, noise_cuts, h, p1)))
    margins = [
        max([margin(y, rung, h) for rung in rungs if cut in rung], default=0) for cut in cuts[1:-1]
    ]
    return cuts[1:-1], *p_values(y, cuts, np.array(margins))


# Step 1. A list of `cuts` holds 0, the boundaries, and the length of the series.


def local_variance(y):
    """h: half the variance of successive differences, without those that are changes."""
    steps = np.diff(y)
    return steps[np.abs(steps) < 5 * stats.median_abs_deviation(steps, scale="normal")].var() / 2


def derivative(y, m):
    """D(k, m) at every k from 0 to n; 0 where the windows do not fit."""
    sums = np.append(0, np.cumsum(y - y[0]))
    out = np.zeros(len(sums))
    out[m:-m] = (sums[2 * m :] - 2 * sums[m:-m] + sums[: -2 * m]) / m
    return out


def windows(longest):
    return 2 ** np.arange(int(longest).bit_length())


def candidates(y):
    """The peaks of |D| at windows that double."""
    peaks = {0, len(y)}
    for m in windows(len(y) // 2)[1:]:
        size = np.abs(derivative(y, m))
        peaks |= {k for k in range(m, len(y) - m + 1) if size[k] == size[k - m : k + m].max()}
    return sorted(peaks)


def gain(y, start, cut, stop):
    """G: how much less two means leave of the squares than one does."""
    step = y[cut:stop].mean() - y[start:cut].mean()
    return step**2 / (1 / (cut - start) + 1 / (stop - cut))


def gains(y, cuts):
    return np.array([gain(y, *cuts[k - 1 : k + 2]) for k in range(1, len(cuts) - 1)])


def merged(y, cuts, penalty):
    """What remains when the weakest boundary goes, again and again, until all gain the penalty."""
    cuts = list(cuts)
    while len(cuts) > 2 and (own := gains(y, cuts)).min() < penalty:
        del cuts[1 + own.argmin()]
    return cuts


def placed(y, cuts):
    """Each boundary at its best place between its neighbours."""
    cuts = list(cuts)
    for k in range(1, len(cuts) - 1):
        start, stop = cuts[k - 1], cuts[k + 1]
        places = range(start + LEAST_SIZE, stop - LEAST_SIZE + 1)
        cuts[k] = max(places, key=lambda cut: gain(y, start, cut, stop), default=cuts[k])
    return cuts


def ladder(y, cuts, h):
    """Nested segmentations from fine to coarse, at penalties that double."""
    penalty = LOWEST_PENALTY * np.log(len(y)) * h
    rungs = [merged(y, placed(y, merged(y, cuts, penalty)), penalty)]
    while len(rungs[-1]) > 2:
        penalty *= 2
        rungs.append(merged(y, rungs[-1], penalty))
    return rungs


def noise_curve(y, cuts, h):
    """V(m) within the segments, at the longest scale that they hold often enough."""
    variance = 1.0
    for m in windows(len(y)):
        parts = [y[a : b - (b - a) % m].reshape(-1, m).mean(axis=1) for a, b in pairwise(cuts)]
        steps = np.concatenate([np.diff(means) for means in parts])
        if len(steps) >= LEAST_PAIRS:
            variance = max(variance, m * np.mean(steps**2) / (2 * h))
    return variance


def margin(y, cuts, h):
    """How many times the bar a rung's boundaries gain, in the harmonic mean."""
    if len(cuts) == 2:
        return 0.0
    return stats.hmean(gains(y, cuts)) / (CONVINCING * h * noise_curve(y, cuts, h))


def testing_penalty(y, cuts, h, p1):
    """The gain that the noise within `cuts` reaches anywhere with chance p1."""
    variance = noise_curve(y, cuts, h)
    correlation_time = h * variance / np.mean([y[a:b].var() for a, b in pairwise(cuts)])
    return h * variance * stats.f.isf(p1 * max(correlation_time, 1) / len(y), 1, LISTING_DF)


def select(y, pool, penalty):
    """The cuts that minimise the residual sum of squares plus a penalty for each."""
    best = {0: (0.0, [0])}
    for stop in pool[1:]:
        best[stop] = min(
            (cost + (stop - start) * y[start:stop].var() + penalty, [*cuts, stop])
            for start, (cost, cuts) in best.items()
        )
    return best[len(y)][1]


# Step 2.


def p_values(y, cuts, margins):
    """`p_value` and `p_adjusted`. The `margins` are those of the best rung with each boundary."""
    count = len(cuts) - 2
    if not count:
        return np.empty(0), np.empty(0)
    # Each test gives its p-value at a known time, and its number of tries along the series.
    tests = np.array([segment_tests(y, cuts, margins), window_tests(y, cuts)])
    p_value = np.minimum(tests[:, 0].min(axis=0), 1)
    expected = (tests[:, 0] * tests[:, 1]).min(axis=0)
    # The boundaries share the tries, and Benjamini and Hochberg allow for their number.
    return p_value, fdrcorrection(np.clip(expected / count, p_value, 1))[1]


def shorter_sides(cuts):
    return np.minimum(np.diff(cuts)[:-1], np.diff(cuts)[1:])


def f_test(statistic, df):
    return float(ContrastResults(F=statistic, df_num=1, df_denom=df).pvalue)


def window_tests(y, cuts):
    """The peak of D at each boundary, against D away from all of them, at its best window."""
    n, h, results = len(y), local_variance(y), []
    distances = np.abs(np.arange(n + 1)[:, None] - cuts).min(axis=1)
    usable = [m for m in windows(n // 2) if np.sum(distances >= m) >= LEAST_SHARE * n]
    for m in usable:
        d, away = derivative(y, m), distances >= m
        share = away.sum() / (n - 2 * m + 1)
        # The mean size of D resists a change that was missed, but must not fall below white noise.
        mean_square, robust = np.mean(d[away] ** 2), np.pi / 2 * np.mean(np.abs(d[away])) ** 2
        variance = np.clip(2 * h / m, min(robust, mean_square), mean_square)
        # Boundaries take the places where D is largest, which leaves too little noise.
        variance /= np.sqrt(share)
        df = np.clip(share * (n / m - 2) / 2, 1, MOST_DF)
        # A short segment may be one of the noise's own shocks.
        kurtosis = max(np.mean(d[away] ** 4) / mean_square**2 - 3, 0)
        tails = 1 + kurtosis * (SHOCK_SAMPLES / shorter_sides(cuts)) ** 2
        heights = unbeaten(peaks(d**2, cuts, m), cuts, m)
        p = [f_test(ratio, df) for ratio in heights / (variance * tails)]
        known_tries = PLACES_PER_WINDOW * np.sqrt(len(usable))
        results.append([known_tries * np.array(p), np.full(len(p), max(n / m, 1.5))])
    results = np.array(results)
    best = (results[:, 0] * results[:, 1]).argmin(axis=0)
    return results[best, :, np.arange(len(best))].T


def peaks(squares, cuts, m):
    """For each boundary, the highest local maximum within m of it, on a grid of half windows."""
    half, heights = max(m // 2, 1), []
    padded = np.pad(squares, (0, 2 * m))
    for before, cut, after in zip(cuts, cuts[1:], cuts[2:], strict=False):
        height = 0.0
        for k in range(cut - m, cut + m + 1, half):
            room = after - cut if k > cut else cut - before
            is_own = k >= 0 and (room < m or 2 * abs(k - cut) < room)
            if is_own and padded[k] >= max(padded[k - half], padded[k + half]):
                height = max(height, padded[k])
        heights.append(height)
    return np.array(heights)


def unbeaten(heights, cuts, m):
    """Boundaries within a window of each other see the same change. It goes to the higher peak."""
    close = np.diff(cuts[1:-1]) < m
    beaten = np.append(False, close & (heights[:-1] >= heights[1:]))
    beaten |= np.append(close & (heights[1:] > heights[:-1]), False)
    return heights * ~beaten


def noises(count):
    """The spectra of 22 kinds of noise on `count` blocks, and their prior weights."""
    frequency = np.pi * np.arange(1, count) / count
    walk = 1 / (2 - 2 * np.cos(frequency))

    def autoregressive(phi):
        return 1 / (1 + phi**2 - 2 * phi * np.cos(frequency))

    coloured = [autoregressive(phi) for phi in (-0.9, -0.45, 0.25, 0.5, 0.7, 0.85)]
    coloured += [walk**power for power in (0.45, 0.7, 1, 2)]
    coloured += [walk * autoregressive(phi) for phi in (0.3, 0.6, 0.85)]
    steps = 1 / 8, 1 / 4, 1 / 2, 1
    hidden = [1 + (step**2 * walk) ** power for power in (1, 2) for step in steps]
    weights = np.array([WHITE_WEIGHT] + [1] * len(coloured) + [HIDDEN_WEIGHT] * len(hidden))
    return np.array([np.ones(count - 1), *coloured, *hidden]), weights / weights.sum()


def likelihoods(y, cut, shorter):
    """Under each noise, without a step at `cut` and with one; and the number of block means."""
    size = -(-shorter // SIDE_BLOCKS)
    side = shorter // size
    means = y[cut - side * size : cut + side * size].reshape(-1, size).mean(axis=1)
    # Cosines are nearly independent under all these noises. The first is the constant.
    waves, step = (fft.dct(x, norm="ortho")[1:] for x in (means, np.repeat([0.0, 1], side)))
    spectra, _ = noises(2 * side)
    without = (waves**2 / spectra).sum(axis=1)
    explained = (waves * step / spectra).sum(axis=1) ** 2 / (step**2 / spectra).sum(axis=1)
    squares = np.array([without, without - explained])
    logs = -(np.log(spectra).sum(axis=1) + len(waves) * np.log(squares)) / 2
    return np.exp(logs - logs.max()), 2 * side


def segment_tests(y, cuts, margins):
    """The two sides of each boundary, by a likelihood ratio that is averaged over the noises."""
    lengths, results = np.diff(cuts), []
    sites = [likelihoods(y, *given) for given in zip(cuts[1:-1], shorter_sides(cuts), strict=True)]
    odds = np.exp(-CHANGE_ODDS * np.clip(SURE_MARGIN - margins, 0, 1))
    votes = np.log([own[0] + odds[k] * own[1] + 1e-300 for k, (own, _) in enumerate(sites)])

    for k, (own, count) in enumerate(sites):
        # The other boundaries say which noise is likely, but count as only a few.
        prior, others = noises(count)[1], np.delete(votes, k, axis=0)
        vote = others.sum(axis=0) * min(MOST_NEIGHBOURS / max(len(others), 1), 1)
        weights = prior * np.exp(vote - vote.max())
        weights = (1 - OWN_SHARE) * weights / weights.sum() + OWN_SHARE * prior
        without, with_step = own @ weights
        # Under one noise, the ratio is (1 + F / df) ** ((df + 1) / 2).
        df = count - 2
        p = f_test(max((with_step / without) ** (2 / (df + 1)) - 1, 0) * df, df)

        at_an_end = k == 0 if lengths[k] < lengths[k + 1] else k == len(sites) - 1
        results.append([p, search_tries(p, len(y), lengths[k], lengths[k + 1], at_an_end)])
    return np.transpose(results)


def search_tries(p, n, before, after, at_an_end):
    """How many times as likely so small a p-value is anywhere as at one place."""
    square = max(stats.norm.isf(p / 2) ** 2, 1)
    splits = 1 + square * np.log1p((before + after - 1) / square)
    room = before + after if at_an_end else min(before, after) / SEARCH_RATE_OF_FREE_END
    return splits * max(n / room, 1)
