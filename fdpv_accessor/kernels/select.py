"""Choosing the changes and the noise together.

Too few changes inflate the noise that they leave, too many hide it. So the search starts from
white noise, and raises the price of a change until the noise that is left agrees with it.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import Ints, plain, stage
from .levels import penalty
from .locate import sharpen
from .models.interface import Model, coarsen, traits
from .noise import Noise, measure_noise
from .partition import Partition, Price, best_partition, fit_segments, weigh
from .profile import Profile, flat_profile, variance_over
from .rules import Rules
from .spikes import BLOCK

# The pool of candidates is what survives this share of the white-noise price. The noise is
# first measured at a low price too, so that changes of doubtful size do not pass for noise.
POOL_SHARE, FIRST_SHARE = 0.5, 0.6
# A larger pool is thinned to the last choice as the price rises, so that all rounds cost O(n).
LARGE_POOL = 400
# The price has settled once it rises by less than this factor.
SETTLED = 1.01
# A short series cannot show its tails. Its noise level is trusted as little as if it had the
# excess kurtosis 2 * UNSEEN_TAILS / n, and as much again for each spike.
UNSEEN_TAILS = 25.0

# A series that spans NOISE_SPANS correlation times has only noise besides its steps; one that
# spans DRIFT_SPANS or fewer drifts, and its drift is signal. The promise of p1 starts at 100
# spans; the margin is for smooth noise and for the error in the estimate.
NOISE_SPANS, DRIFT_SPANS = 44.0, 30.0
# Correlation over this few samples is not drift, however short the series.
LEAST_MEMORY = 3.0
# Drift has no true count of changes. One is kept if it explains DRIFT_PRICE samples' worth of
# the drift's variance; but always if it explains an eighth, never if less than half a percent.
DRIFT_PRICE, MOST_SHARE, LEAST_SHARE = 50.0, 1 / 8, 0.005


class Choice(NamedTuple):
    pool: Partition  # weighted by the profile
    chosen: Partition
    profile: Profile
    noise: Noise
    price: Price
    drift: float  # from 0, steps in stationary noise, to 1


@plain
def _price(model: Model, noise: Noise, p1: float, spikes: int) -> Price:
    n, correlation_time = len(model.y), noise.long_run / noise.variance
    length, df = max(n / correlation_time, 2.0), noise.df / (1 + UNSEEN_TAILS * (1 + spikes) / n)
    level = penalty(length, traits(model).parameters, p1, df)
    tails = math.sqrt(noise.kurtosis * correlation_time * level / 2) / 3
    return Price(level * noise.long_run, tails)


@plain
def _drift(noise: Noise, n: int) -> float:
    slowness = (noise.memory - LEAST_MEMORY) / n * NOISE_SPANS
    return min(max((slowness - 1) / (NOISE_SPANS / DRIFT_SPANS - 1), 0.0), 1.0)


@plain
def _drift_price(price: Price, noise: Noise, n: int, drift: float) -> Price:
    as_signal = min(max(DRIFT_PRICE, LEAST_SHARE * n), MOST_SHARE * n) * noise.variance
    return Price(price.penalty * min(as_signal / price.penalty, 1.0) ** drift, 0.0)


@stage
def sift(
    model: Model, candidates: Ints, profile: Profile, rules: Rules, price: float, reach: int
) -> Partition:
    """The candidates worth `price` under white noise, each moved to the best sample in reach."""
    atoms = fit_segments(model, candidates)
    weigh(model, atoms, profile)
    parts = fit_segments(model, best_partition(model, atoms, rules, Price(price, 0.0)).cuts)
    sharpen(model, parts, rules, reach, np.empty(min(2 * reach, rules.n) + 1))
    return parts


@stage
def choose(
    model: Model,
    candidates: Ints,
    profile: Profile,
    rules: Rules,
    p1: float,
    correlated: bool,
    spikes: int,
    reach: int,
) -> Choice:
    """The changes among `candidates`, and the noise about them."""
    n, parameters = rules.n, traits(model).parameters
    coarse = coarsen(model, BLOCK, np.empty(n // BLOCK * parameters))
    white = penalty(float(n), parameters, p1, max(n - 1.0, 1.0))
    pool = sift(model, candidates, profile, rules, POOL_SHARE * white, reach)
    weigh(model, pool, profile)

    chosen = best_partition(model, pool, rules, Price(FIRST_SHARE * white, 0.0))
    current, price = pool, Price(0.0, 0.0)
    while True:
        noise = measure_noise(model, coarse, chosen, profile, correlated, 0.0)
        asked = _price(model, noise, p1, spikes)
        if asked.penalty <= SETTLED * price.penalty and asked.tails <= SETTLED * price.tails:
            break
        if price.penalty > 0 and len(current.fits) > LARGE_POOL:
            current = chosen
        price = Price(max(asked.penalty, price.penalty), max(asked.tails, price.tails))
        segments, chosen = len(chosen.fits), best_partition(model, current, rules, price)
        if len(chosen.fits) == segments:
            break

    drift = _drift(noise, n)
    if drift > 0:
        # Differences say nothing about where a drift is uncertain, so all samples count alike.
        profile = flat_profile(n, variance_over(profile, 0, n), profile.rounding)
        noise = measure_noise(model, coarse, chosen, profile, correlated, 0.0)
        price = _drift_price(_price(model, noise, p1, spikes), noise, n, drift)
        pool = fit_segments(model, pool.cuts)
        weigh(model, pool, profile)
        chosen = best_partition(model, pool, rules, price)
        noise = measure_noise(model, coarse, chosen, profile, correlated, drift)
    return Choice(pool, chosen, profile, noise, price, drift)
