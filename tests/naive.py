"""The algorithms as slow, plain loops, written from their formulas."""

import itertools

import numpy as np


def estimate(model, y, t):
    if model == "mean":
        return y.mean()
    if model == "variance":
        return y.var(ddof=1)
    return np.polyfit(t - t[0], y, 1)[0]


def derivative(model, y, t, A):
    d = np.zeros(len(y))
    for k in range(A, len(y) - A + 1):
        after, before = slice(k, k + A), slice(k - A, k)
        d[k] = estimate(model, y[after], t[after]) - estimate(model, y[before], t[before])
    return d


def candidates(d, A, threshold):
    size, found = np.abs(d), []
    while size.max() > threshold:
        found.append(int(size.argmax()))
        size[max(found[-1] - A, 0) : found[-1] + A + 1] = 0
    return sorted(found)


def cost(model, y, t):
    """For the variance, `y` holds residuals about the mean."""
    if model == "mean":
        return ((y - y.mean()) ** 2).sum()
    if model == "variance":
        return len(y) * np.log((y**2).mean())
    t = t - t.mean()
    return ((y - y.mean() - t * (t @ y) / (t @ t)) ** 2).sum()


def total_cost(model, y, t, starts):
    cuts = itertools.pairwise([*starts, len(y)])
    return sum(cost(model, y[a:b], t[a:b]) for a, b in cuts)


def best_starts(model, y, t, allowed, penalty=0.0, n_changes=None):
    """Dynamic programming over every segment (a, b) that is `allowed`."""
    n = len(y)
    costs = np.full((n + 1, n + 1), np.inf)
    for a, b in itertools.combinations(range(n + 1), 2):
        if allowed(a, b):
            costs[a, b] = cost(model, y[a:b], t[a:b])
    best = [(0.0, [])] + [(np.inf, [])] * n
    for _ in range(1 if n_changes is None else n_changes + 1):
        known = best if n_changes is None else list(best)
        for b in range(1, n + 1):
            a = min(range(b), key=lambda a: known[a][0] + costs[a, b])
            best[b] = (known[a][0] + costs[a, b] + penalty, [*known[a][1], a])
        best[0] = (np.inf, [])
    return best[n][1]


def least_penalised_squares(y, penalty):
    """The minimum for the mean by the plain quadratic recursion, fast enough for 3000 samples."""
    sums, squares = np.append(0, y.cumsum()), np.append(0, (y**2).cumsum())
    best = np.zeros(len(y) + 1)
    for b in range(1, len(y) + 1):
        rss = squares[b] - squares[:b] - (sums[b] - sums[:b]) ** 2 / (b - np.arange(b))
        best[b] = (best[:b] + rss).min() + penalty
    return best[-1]


def hinge_fit(y, t, knots):
    design = np.column_stack([np.ones(len(t)), t, *[(t - knot).clip(0) for knot in knots]])
    return design @ np.linalg.lstsq(design, y)[0]
