"""Choosing the changes and the noise together.

Too few changes inflate the noise that they leave, too many hide it. So the search starts from
white noise, and raises the price of a change until the noise that is left agrees with it.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import Ints, allocating, implements, per_model, plain
from .levels import penalty
from .locate import sharpen
from .models import Slope
from .models.interface import Model, coarsen, cost, summarise, traits
from .moments import load, moment_table, store
from .noise import MANY_CHANGES, Noise, measure_noise, sparseness
from .partition import Partition, Price, best_partition, fit_segments, weigh
from .profile import Profile, flat_profile, variance_over
from .rules import Rules, untied
from .scan import grid_spacing
from .spikes import BLOCK

# The pool of candidates is what survives this share of the white-noise price. The noise is
# first measured at a low price too, so that changes of doubtful size do not pass for noise.
POOL_SHARE, FIRST_SHARE = 0.5, 0.6
# A line of up to this many samples may hide a jump, so the pool gets every place in it.
SHORT_RAMP = 7
# A larger pool is thinned to the last choice as the price rises, so that all rounds cost O(n).
LARGE_POOL = 400
# The price has settled once it rises by less than this factor.
SETTLED = 1.01
# A short series cannot show its tails. Its noise level is trusted as little as if it had the
# excess kurtosis 2 * UNSEEN_TAILS / n, and as much again for each spike.
UNSEEN_TAILS = 25.0

# Among many steps of all sizes, those too small to find leave correlation, which raises the price,
# which loses more steps, until all pass for noise. So an earlier round stands if it explains the
# series better than the last, by the price of CLEAR_LEAD changes. Noise that comes in bursts is
# likelier than its Gaussian score says: each unit of excess kurtosis adds BURST_DOUBT to the
# price of every extra change.
# For variances, each sample of correlation time adds SKEW_DOUBT.
CLEAR_LEAD, BURST_DOUBT, SKEW_DOUBT = 2.0, 0.2, 2.0
# Its segments must also span this many correlation times: a staircase fitted to drift does not.
STEP_SPANS = 5.0
# And against drift, this share of its changes must survive the next round, as real steps do.
STURDY_SHARE = 0.7

# A series that spans NOISE_SPANS correlation times has only noise besides its steps; one that
# spans DRIFT_SPANS or fewer drifts, and its drift is signal. The promise of p1 starts at 100
# spans; the margin is for smooth noise and for the error in the estimate.
NOISE_SPANS, DRIFT_SPANS = 44.0, 36.0
# Correlation over this few samples is not drift, however short the series.
LEAST_MEMORY = 3.0
# Drift has no true count of changes. One is kept if it explains DRIFT_PRICE samples' worth of
# the drift's variance; but always if it explains an eighth, never if less than half a percent.
DRIFT_PRICE, MOST_SHARE, LEAST_SHARE = 50.0, 1 / 8, 0.005


class Round(NamedTuple):
    score: float  # the Schwarz criterion of its changes and its noise together
    segments: int
    noise: Noise
    price: Price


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


@allocating
def _round(model: Model, parts: Partition, noise: Noise, price: Price, white: float) -> Round:
    n = len(model.y)
    score = n * noise.entropy + white * len(parts.fits)
    if not traits(model).additive:  # residuals are relative to the fits, whose cost comes on top
        score -= n * math.log(noise.variance)
        for k in range(len(parts.fits)):
            score += cost(model, load(parts.fits, k))
    return Round(score, len(parts.fits), noise, price)


@plain
def _overrules(model: Model, earlier: Round, next_segments: int, last: Round, white: float) -> bool:
    """Whether an earlier round, with many more changes, is the better account of the series."""
    n, noise, extra = len(model.y), earlier.noise, earlier.segments - last.segments
    # Missed steps lengthen the correlation time, but not the one that neighbours suggest.
    of_pairs = min(noise.by_scale[1] / noise.variance, 1.999)
    short_run, long_run = of_pairs / (2 - of_pairs), noise.long_run / noise.variance
    spans = n / earlier.segments / math.sqrt(short_run * long_run)
    # The Gaussian score underrates noise that comes in bursts, and the correlation of squares.
    doubt = (
        BURST_DOUBT * last.noise.kurtosis if traits(model).additive else SKEW_DOUBT * (long_run - 1)
    )
    # Drift is a poor fit by any score, and gets segments of its own.
    drift = _drift(last.noise, n)
    error = math.sqrt(1 + max(extra, 0) * (sparseness(n) - 1))  # in prices, from sampling
    margin = white * (CLEAR_LEAD * error + extra * (doubt + drift))
    return (
        extra >= MANY_CHANGES
        and spans >= STEP_SPANS
        and next_segments >= drift * STURDY_SHARE * earlier.segments
        and earlier.score + margin < last.score
    )


@plain
def _drift(noise: Noise, n: int) -> float:
    slowness = (noise.memory - LEAST_MEMORY) / n * NOISE_SPANS
    return min(max((slowness - 1) / (NOISE_SPANS / DRIFT_SPANS - 1), 0.0), 1.0)


@plain
def _drift_price(price: Price, noise: Noise, n: int, drift: float) -> Price:
    as_signal = min(max(DRIFT_PRICE, LEAST_SHARE * n), MOST_SHARE * n) * noise.variance
    return Price(price.penalty * min(as_signal / price.penalty, 1.0) ** drift, 0.0)


@allocating
def sift(
    model: Model, candidates: Ints, profile: Profile, rules: Rules, price: float, windows: Ints
) -> Partition:
    """The candidates worth `price` under white noise, each moved to the best sample in reach."""
    atoms = fit_segments(model, candidates)
    weigh(model, atoms, profile)
    parts = fit_segments(model, best_partition(model, atoms, rules, Price(price, 0.0)).cuts)
    reach = grid_spacing(model, windows)
    space = np.empty(min(2 * reach, rules.n) + 1)
    sharpen(model, parts, rules, reach, False, len(windows) > 0, space)
    return parts


@per_model(allocates=True)
def _widen_pool(model: Model, pool: Partition, rules: Rules) -> Partition:
    """Add the places that the model's derivative is apt to miss."""
    return pool


@implements(_widen_pool, Slope)
def _with_jumps(model: Slope, pool: Partition, rules: Rules) -> Partition:
    room = SHORT_RAMP * len(pool.fits)
    cuts, fits, count = np.empty(room + 1, np.int64), moment_table(room), 0
    cuts[0] = 0
    for k in range(len(pool.fits)):
        lo, hi = pool.cuts[k], pool.cuts[k + 1]
        short = hi - lo <= SHORT_RAMP
        while lo < hi:
            stop = untied(rules, lo + 1) if short else hi
            store(fits, count, summarise(model, lo, stop) if short else load(pool.fits, k))
            cuts[count + 1], count, lo = stop, count + 1, stop
    return Partition(cuts[: count + 1], fits[:count])


@allocating
def choose(
    model: Model,
    candidates: Ints,
    profile: Profile,
    rules: Rules,
    p1: float,
    correlated: bool,
    spikes: int,
    windows: Ints,
) -> Choice:
    """The changes among `candidates`, and the noise about them."""
    n, parameters = rules.n, traits(model).parameters
    coarse = coarsen(model, BLOCK, np.empty(n // BLOCK * parameters))
    white = penalty(float(n), parameters, p1, max(n - 1.0, 1.0))
    pool = sift(model, candidates, profile, rules, POOL_SHARE * white, windows)
    pool = _widen_pool(model, pool, rules)
    weigh(model, pool, profile)

    chosen = best_partition(model, pool, rules, Price(FIRST_SHARE * white, 0.0))
    noise = measure_noise(model, coarse, chosen, profile, correlated, 0.0)
    likeliest = _round(model, chosen, noise, Price(white * noise.variance, 0.0), white)
    current, price, after_likeliest = pool, Price(0.0, 0.0), -1
    while True:
        asked = _price(model, noise, p1, spikes)
        if asked.penalty <= SETTLED * price.penalty and asked.tails <= SETTLED * price.tails:
            break
        if price.penalty > 0 and len(current.fits) > LARGE_POOL:
            current = chosen
        price = Price(max(asked.penalty, price.penalty), max(asked.tails, price.tails))
        segments, chosen = len(chosen.fits), best_partition(model, current, rules, price)
        if after_likeliest < 0:
            after_likeliest = len(chosen.fits)
        if len(chosen.fits) == segments:
            break
        noise = measure_noise(model, coarse, chosen, profile, correlated, 0.0)
        latest = _round(model, chosen, noise, price, white)
        if latest.score < likeliest.score:
            likeliest, after_likeliest = latest, -1
    last = _round(model, chosen, noise, price, white)
    if correlated and _overrules(model, likeliest, after_likeliest, last, white):
        noise, price = likeliest.noise, likeliest.price
        chosen = best_partition(model, pool, rules, price)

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
