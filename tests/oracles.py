"""What each kernel should give, slowly and plainly, for one series or one segment at a time."""

import functools
import itertools
import math

import numpy as np


def centred(rows):
    rows = rows - rows[..., :1]
    return rows - rows.mean(axis=-1, keepdims=True)


def regression(z, x):
    """Slopes (regressors × channels) and residuals. A regressor that adds no rank has slope 0."""
    z, x, used = centred(z), centred(x), []
    for j in range(len(x)):
        if np.linalg.matrix_rank(x[[*used, j]], rtol=1e-6) > len(used):
            used.append(j)
    slopes = np.zeros((len(x), len(z)))
    if used:
        slopes[used] = np.linalg.lstsq(x[used].T, z.T)[0]
    return slopes, z - slopes.T @ x


def rss(z, x, a, b):
    return (regression(z[:, a:b], x[:, a:b])[1] ** 2).sum()


def gain(z, x, a, at, b):
    return rss(z, x, a, b) - rss(z, x, a, at) - rss(z, x, at, b)


def welch(local, a, at, b, kurtosis):
    """The variance of the difference of two means, over what it is under unit noise."""
    n1, n2 = at - a, b - at
    r = kurtosis / min(n1, n2)
    difference = local[a:at].mean() / n1 + local[at:b].mean() / n2
    return (1 + math.sqrt(r) + r) * difference / (1 / n1 + 1 / n2)


def block_means(y, size):
    return np.array([y[i : i + size].mean() for i in range(0, len(y) - size + 1, size)])


def survey(y, edges, gross, tie_share):
    """Rows: smaller step, largest step, ties, variance, fourth moment, magnitude."""
    step, columns, tie = np.diff(y, prepend=y[0]), [], 0.0
    for lo, hi in itertools.pairwise(edges):
        largest, magnitude = np.abs(step[lo:hi]).max(), min(abs(y[lo]), abs(y[hi - 1]))
        t = np.arange(max(lo, 3), hi)
        if not len(t):
            columns.append([largest, 0, 0, 8 * largest**2, 0, magnitude])
            continue
        own = step[t]
        smaller = np.minimum(np.abs(own), np.abs(step[t - 2]))
        heights = np.minimum(np.abs(own), np.abs(step[t - 1])) * (own * step[t - 1] < 0)
        ties, top, extra = (np.abs(own) <= tie).sum(), np.abs(own).max(), 0.0
        tie = max(tie_share * top, tie / 2)
        if top > gross * smaller.mean():
            smaller = np.minimum(smaller, gross / 2 * smaller.mean())
            tops = np.abs(own) >= top * (1 - 1e-9)
            own, extra = own * ~tops, (tops.sum() - 1) * top**2 / len(t)
        variance = (own.var() if len(t) > 2 else (own**2).mean()) + extra
        columns.append([smaller.mean(), largest, ties, variance, (heights**4).mean(), magnitude])
    return np.array(columns).T


def bend_roots(y, least, most, usual):
    """The limits are given for each sample."""
    if len(y) < 3:
        return np.zeros(len(y))
    size = np.abs(np.diff(y, 2)) / math.sqrt(6)
    size = np.select([size <= least[1:-1], size > most[1:-1]], [0, usual[1:-1]], size)
    return np.pad(np.sqrt(size), 1, "edge")


def _triples(values):
    """For each value, the three runs of three that hold it. The ends are repeated."""
    padded = np.pad(values, 2, "edge")
    return np.array([[padded[i + k : i + k + 3] for k in range(3)] for i in range(len(values))])


def louder_side(values):
    return np.maximum(values, _triples(values)[:, [0, 2]].mean(axis=2).max(axis=1))


def opening(values):
    return _triples(values).min(axis=2).max(axis=1)


def pool_blocks(steps, resolution):
    """Each block's robust standard deviation and variance, and two means over the blocks."""
    smaller, _, _, second, _, magnitude = steps
    std = louder_side(np.minimum(smaller, 2 * opening(smaller)) / 0.661).clip(resolution / 2)
    own = np.minimum(second / 2, (5.001 * std) ** 2)
    variance = np.minimum(louder_side(own), 4 * own).clip(max(resolution**2 / 12, 1e-100))
    variance = np.maximum(variance, (1e-11 * (magnitude + 32 * smaller)) ** 2)
    return std, variance, np.mean([variance, second / variance / 2], axis=1)


def step_mean(values, edges, start, stop):
    whole = (edges[:-1] >= start) & (edges[1:] <= stop)
    if whole.sum() >= 2:
        return values[whole].mean()
    return values.repeat(np.diff(edges))[start:stop].mean()


def regrid(values, octave, count):
    if octave > 0:
        return block_means(values, 2**octave)[:count]
    return np.pad(values.repeat(2**-octave), (0, count), "edge")[:count]


def spikes(y, reach, limit):
    """Each spike's place, and the median that stands in for it."""
    n, found = len(y), {}
    for i in range(n):
        median = np.median(y[sorted(range(n), key=lambda j: abs(j - i))[: 2 * reach + 1]])
        suspect = i < reach or abs(y[i] - found.get(i - 1, y[i - 1])) > limit
        if i < reach or i >= n - reach:
            three = y[i : i + 3] if i < reach else y[i - 2 : i + 1]
            suspect &= abs(np.diff(three, 2)[0]) > limit
        if suspect and abs(y[i] - median) > limit:
            found[i] = median
    return found


def short_runs(y, tie, longest):
    """The closing step, length and end of every short run that lies between two steps."""
    moves = [i for i in range(1, len(y)) if abs(y[i] - y[i - 1]) > tie]
    pairs = itertools.pairwise(moves)
    return [(abs(y[b] - y[b - 1]), b - a, b) for a, b in pairs if b - a <= longest]


def scan(z, local, size, contrasts, raised, cap, least):
    """The relative and the typical variance at each scale, and the peaks of all scales."""
    relative, typical, peaks, variance = [], [], set(), size
    df, width = len(z) * len(contrasts), 1
    while (count := len(local) // width) >= 2:
        peaks |= {width, (count - 1) * width}
        if count < 4:
            break
        means, noise = np.array([block_means(y, width) for y in z]), block_means(local, width)
        windows = [slice(i, i + 4) for i in range(count - 3)]
        energy = np.array([((centred(means[:, w]) @ contrasts.T) ** 2).mean() for w in windows])
        energy *= size * width
        typical.append(np.sqrt(energy).mean() ** 2)
        energy /= [noise[w].mean() for w in windows]
        variance = max(np.minimum(energy, cap * variance).mean(), least)
        relative.append(variance)
        limit = (df**0.5 - 1 + math.log(count) ** 0.5) ** 2 / df * min(variance, raised)
        for i, own in enumerate(energy):
            if own > limit and own >= energy[max(i - 1, 0) : i + 2].max() * (1 - 1e-9):
                peaks.add((i + 2) * width)
        width *= 2
    return relative, typical, peaks


def merge_upwards(z, x, local, cuts, fixed, ratio, ceiling, kurtosis, least):
    """For each free cut, the penalty at which it goes and its last local variance."""
    strengths, variances = dict.fromkeys(set(cuts) - set(fixed), np.inf), {}

    @functools.cache
    def score(a, at, b):
        variances[at] = min(welch(local, a, at, b, kurtosis), 2 * variances.get(at, np.inf))
        return gain(z, x, a, at, b) * min(at - a, b - at, least) ** 2 / least**2 / variances[at]

    cuts, penalty = list(cuts), min(0.5, ceiling / 16)
    while penalty < ceiling and set(cuts) - set(fixed):
        kept, grown = cuts[:1], False
        for at, b in itertools.pairwise(cuts[1:]):
            grown = at not in fixed and score(kept[-1], at, b) < penalty and not grown
            if grown:
                strengths[at] = penalty
            else:
                kept.append(at)
        penalty *= ratio if len(kept) + 1 == len(cuts) else 1
        cuts = [*kept, cuts[-1]]
    return strengths, variances


def least_totals(costs):
    """The least sum of costs[a, b] along any path from 0 to each b."""
    best = np.zeros(len(costs))
    for b in range(1, len(costs)):
        best[b] = (best[:b] + costs[:b, b]).min()
    return best


def fits(clock, n, least, span, a, b):
    """Whether the samples from a to b may be a segment, in a series that ends at n."""
    if b - a < least or not len(clock):
        return b - a >= least
    return clock[min(b, n - 1)] - clock[a] >= span and (a == 0 or clock[a] != clock[a - 1])


def hinge_gain(z, x, a, at, b):
    bent = np.vstack([x, (x - x[0, at]).clip(0)])
    return rss(z, x, a, b) - rss(z, bent, a, b)


def likelihood_summary(gains, before, after):
    """The 2.5% point, the mean unless the peak is clear, and the 97.5% point."""
    places, peak = np.arange(len(gains)), int(gains.argmax())
    # A cut that comes early takes samples of the segment before into the one after.
    heights = np.exp((gains - gains[peak]) / np.where(places < peak, after, before) / 2)
    chances = heights / heights.sum()
    centre = round(chances @ places)
    if chances[peak] >= 0.499 or gains[peak] - gains[centre] > 3 * min(before, after):
        centre = peak
    inside = [*places[np.abs(chances.cumsum() - chances / 2 - 0.5) <= 0.475], peak, centre]
    return min(inside), centre, max(inside)


def pack(clock, start, stop, n, least, span):
    places = [start]
    for at in range(start + 1, stop):
        if fits(clock, n, least, span, places[-1], at) and fits(clock, n, least, span, at, stop):
            places.append(at)
    return places[1:]


def allan_sums(z, x, local, cuts, size, scales):
    """Rows: energy, squared energy, pairs and degrees of freedom, at each scale."""
    sums, p = np.zeros((4, scales)), 2 if len(x) else 1
    for a, b in itertools.pairwise(cuts):
        residuals = regression(z[:, a:b], x[:, a:b])[1][:, -a % size :]
        noise, level, df = local[a:b][-a % size :], 0, np.zeros(scales)
        while len(noise) // (width := size * 2**level) >= 2 * p:
            squares = sum(np.diff(block_means(own, width)) ** 2 for own in residuals)
            variances = block_means(noise, width) / width
            energy = squares / (variances[1:] + variances[:-1])
            sums[:3, level] += energy.sum(), (energy**2).sum(), len(energy)
            df[level], level = (b - a) / width / 2, level + 1
        df[max(level - 1, 0)] += (b - a) / size - p - df.sum()
        sums[3] += df
    return sums


def floored(variances, df, fitted):
    """Within `fitted` boundaries, each variance falls only so far from any before it."""
    variances, falls = variances.clip(0.01), 30 / (30 + df / (fitted + 1)) * (fitted > 0)
    return np.array(
        [
            max(variances[i] * falls[i + 1 : j + 1].prod() for i in range(j + 1))
            for j in range(len(df))
        ]
    )


def marginal_variance(variances, octave, length):
    """From V at 2 ** octave samples and at each double of that."""
    below = min(variances[0], 1) * np.geomspace(1, max(variances[0], 1), octave + 1)[:-1]
    sizes = 2.0 ** np.arange(octave + len(variances))
    return (np.append(below, variances) / (2 * sizes))[sizes <= max(length, 2**octave)].sum()


def fit_noise(variances, df, shapes, penalties):
    """The mean and the variance of the log variance at each scale, over all models."""
    scales, top = len(df), np.count_nonzero(df * 2 ** np.arange(len(df)) > df[0] / 10)
    if not top:
        return np.zeros(scales), np.full(scales, 2.0)
    v, df, deviances, logs, errors = variances[:top], 1 / (1 / df[:top] + 1 / 1000), [], [], []
    for free, (kind, shape) in itertools.product(range(top), enumerate(shapes)):
        factor = np.average(v[free:] / shape[: top - free], weights=df[free:])
        model = np.append(v[:free], factor * shape[: scales - free])
        whittle = df @ (np.log(model[:top]) + v / model[:top])
        deviances.append(whittle + free * penalties[0] + (penalties[1] if free or kind else 0))
        logs.append(np.log(model))
        errors.append(2 / np.append(df[:free], np.full(scales - free, df[free:].sum())))
    excess = np.array(deviances) - min(deviances)
    weights = np.exp(-excess / 2) * (excess < 16)
    mean = np.average(logs, axis=0, weights=weights)
    return mean, np.average((logs - mean) ** 2 + errors, axis=0, weights=weights)


def phase_mean(values, trimmed):
    kept = sorted(values)[1:-1] if trimmed and len(values) >= 3 else values
    return np.mean(kept) if len(kept) else 0.0


def window_estimates(y, t):
    """The mean, variance, slope and spread of the times of one window."""
    slope = regression(y[None], t[None])[0][0, 0]
    return y.mean(), centred(y).var(ddof=1), slope, (centred(t) ** 2).sum()


def mean_costs(y):
    """The RSS about the mean of the samples from a to b, for all a < b."""
    costs = np.full((len(y) + 1, len(y) + 1), np.inf)
    for a in range(len(y)):
        own = y[a:] - y[a]
        costs[a, a + 1 :] = (own**2).cumsum() - own.cumsum() ** 2 / np.arange(1, len(own) + 1)
    return costs


def line_costs(y, t):
    """The same about a line, which is flat where all times are equal."""
    costs = mean_costs(y)
    for a in range(len(y)):
        u, v, n = t[a:] - t[a], y[a:] - y[a], np.arange(1, len(y) - a + 1)
        uu, uv = (u * u).cumsum() - u.cumsum() ** 2 / n, (u * v).cumsum()
        uv -= u.cumsum() * v.cumsum() / n
        costs[a, a + 1 :] -= uv**2 / np.where(uu > 0, uu, np.inf)
    return costs
