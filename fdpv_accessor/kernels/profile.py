"""The noise variance along the series, from the differences between neighbours."""

from typing import NamedTuple

import numpy as np

from .jit import Floats, allocating, implements, inlined, per_model
from .models.interface import Model, roughness
from .models.variance import GAUSSIAN_NOISE, Variance
from .spikes import BLOCK, Guard, block_count, block_span

# A block takes the noisier of the averages over this many blocks up to it and from it on, so
# that the noisy side of a change in variance is not underrated.
NEAR_BLOCKS = 3
# But the quiet side is overrated by no more than this factor.
BLUR_LIMIT = 4.0
# A dip below the averages over FAR_BLOCKS on both sides is put down to chance, up to DIP_LIMIT
# times. Under skewed noise, such a dip comes with a low mean that would pass for a change.
FAR_BLOCKS, DIP_LIMIT = 16, 2.0
# Nor is it rated under this share of its own estimate, which catches a short noisy burst.
OWN_SHARE = 0.9
# Differences are cut at this share of the limit for spikes. That costs Gaussian noise 2% of its
# variance, and keeps frequent changes from passing for noise.
CUT_SHARE = 0.65
# A stuck sensor is not infinitely precise: no block is quieter than this share of the average.
QUIETEST = 1e-6
EPSILON = float(np.finfo(np.float64).eps)


class Profile(NamedTuple):
    cumulative: Floats  # the variances of the blocks, summed
    variances: Floats  # of each block
    fill: float  # the share of the profile that the differences show; floors make up the rest
    rounding: float  # a variance that arithmetic alone can fake


@inlined
def variance_at(profile: Profile, position: int) -> float:
    return profile.variances[min(position // BLOCK, len(profile.variances) - 1)]


@inlined
def variance_over(profile: Profile, lo: int, hi: int) -> float:
    """The average noise variance of the blocks that hold samples lo to hi."""
    blocks = len(profile.variances)
    first, last = min(lo // BLOCK, blocks - 1), min((hi - 1) // BLOCK, blocks - 1)
    if first == last:
        return profile.variances[first]
    total = profile.cumulative[last + 1] - profile.cumulative[first]
    return max(total / (last + 1 - first), profile.rounding)


@allocating
def _from_variances(variances: Floats, fill: float, rounding: float) -> Profile:
    cumulative = np.empty(len(variances) + 1)
    cumulative[0] = 0.0
    for block in range(len(variances)):
        cumulative[block + 1] = cumulative[block] + variances[block]
    return Profile(cumulative, variances, fill, rounding)


@allocating
def flat_profile(n: int, variance: float, rounding: float) -> Profile:
    variances = np.empty(block_count(n))
    for block in range(len(variances)):
        variances[block] = max(variance, rounding)
    return _from_variances(variances, 1.0, rounding)


@inlined
def _sides(cumulative: Floats, block: int, width: int) -> tuple[float, float]:
    """The averages over `width` blocks up to this one and from it on, shifted to fit."""
    blocks = len(cumulative) - 1
    width = min(width, blocks)
    earlier, later = max(block + 1 - width, 0), min(block, blocks - width)
    before = cumulative[earlier + width] - cumulative[earlier]
    return before / width, (cumulative[later + width] - cumulative[later]) / width


@per_model(allocates=True)
def noise_profile(model: Model, guard: Guard, local: bool) -> Profile:
    """The profile of a series; unless `local`, its average everywhere."""
    n, blocks = len(model.y), len(guard.limits)
    raw, smooth = np.empty(blocks), np.empty(blocks)
    total, magnitude = 0.0, 1.0
    for block in range(blocks):
        lo, hi = block_span(block, n)
        raw[block] = roughness(model, max(lo - 1, 0), hi, CUT_SHARE * guard.limits[block])
        total += raw[block]
        magnitude = max(magnitude, max(abs(model.y[lo]), abs(model.y[hi - 1])))
    magnitude += abs(guard.units.origin) * guard.units.scale
    rounding = (n + 100) * (EPSILON * magnitude) ** 2
    if not local or total <= rounding * blocks:
        return flat_profile(n, total / blocks, rounding)

    smooth_total, cumulative = 0.0, _from_variances(raw, 1.0, rounding).cumulative
    for block in range(blocks):
        sides = _sides(cumulative, block, NEAR_BLOCKS)
        near = min(max(sides), BLUR_LIMIT * max(min(sides), raw[block], guard.resolution**2))
        far = min(min(_sides(cumulative, block, FAR_BLOCKS)), DIP_LIMIT * near)
        smooth[block] = max(max(near, far), OWN_SHARE * raw[block])
        smooth_total += smooth[block]

    average = total / blocks
    floor = max(min(guard.resolution**2 / 12, average), max(QUIETEST * average, rounding))
    fill = 0.0
    for block in range(blocks):
        smooth[block] = max(smooth[block] * total / smooth_total, floor)
        fill += raw[block] / smooth[block] / blocks
    return _from_variances(smooth, min(fill, 1.0), rounding)


@implements(noise_profile, Variance)
def _profile_of_squares(model: Variance, guard: Guard, local: bool) -> Profile:
    return flat_profile(len(model.y), GAUSSIAN_NOISE, 0.0)
