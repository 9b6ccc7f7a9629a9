"""The window test: the filtered derivative at a boundary, against the same away from all of them.

It sees a change that is larger or more abrupt than the series makes elsewhere, at any one window.
"""

import numpy as np

from ..batch import ragged
from ..kernels.derivative import LEAST_RELATIVE
from ..kernels.jit import Floats
from ..kernels.moments import BRIEF
from ..kernels.windows import LONGEST_SUMMED, NOISE_PLACES, derivative_energies
from ..search.signal import Signal
from .evidence import FTest, Sites

# A window is tried while this share of the places lies at least that far from every boundary.
LEAST_SHARE = 0.3
# The derivative of real noise has heavier tails than a Gaussian, so it gets no more degrees of
# freedom than these.
MOST_DF = 30.0
# The derivative passes a level about as often as this many independent values per window would.
PLACES_PER_WINDOW = 3.0
# A brief excursion may be one of the noise's own shocks. The variance is multiplied by
# 1 + excess kurtosis × (SHOCK_SAMPLES / the length of the shorter segment)².
SHOCK_SAMPLES = 8.0


def window_tests(signal: Signal, sites: Sites, sought: Floats) -> list[tuple[FTest, Floats]]:
    """The best window of the best channel and, among several, that of their sum.

    Each comes with its number of tries along the `sought` samples in which the boundary may lie.
    """
    channels, series = len(signal.channels), sites.series
    shares, (size, energy, squared_energy), peaks = _energies(signal, sites)
    windows = 2.0 ** np.arange(shares.shape[1])[:, None]

    # The arrays are series, or sites, × windows × channels.
    share = shares[..., None]
    floor = 2 * LEAST_RELATIVE * signal.mean_variance[:, None, None] * windows
    spread = squared_energy / np.maximum(energy, floor) ** 2
    # Boundaries take the places where the derivative is largest, which leaves too little noise.
    robust = np.minimum(np.maximum(floor / LEAST_RELATIVE, np.pi / 2 * size**2), energy)
    df = np.minimum(
        np.maximum(share * (signal.lengths[:, None, None] / windows / 2 - 1), 1), MOST_DF
    )
    # A held value or a burst of spikes would fill a shorter window.
    tried = windows >= signal.least[:, None, None] // 2
    ratios = peaks * (tried * np.sqrt(share) / np.maximum(robust, floor))[series]
    df, window_count = df[series], np.sqrt(np.maximum((shares > 0).sum(axis=1), 1))[series]
    places = np.maximum(sought[:, None, None] / windows, 1.5)

    if len(brief := (sites.shorter < BRIEF).nonzero()[0]):
        # A shock that fades is no level, and its own spread shows that.
        moments = signal.tested_moments(sites.cuts.at)
        gains, local, _ = signal.gains(moments, sites.rows[brief], series[brief])
        ratios[brief] = np.minimum(ratios[brief], (gains / local)[:, None, None])
    kurtosis = np.maximum(spread[..., :channels] - 3, 0)[series]
    tails = kurtosis * (SHOCK_SAMPLES / sites.shorter[:, None, None]) ** 2
    tails += (1 + np.sqrt(signal.kurtosis[:, None, None] / windows))[series]
    largest = (ratios[..., :channels] / tails).max(axis=2, keepdims=True)
    tests = [_best(largest, np.ones_like(df), df, places, window_count * channels)]
    if channels > 1:
        # Satterthwaite's degrees of freedom, which allow for channels that move together.
        df_num = np.clip(2 / np.maximum(spread[..., -1:] - 1, 1e-9), 1, channels)[series]
        summed = ratios[..., -1:] / tails.mean(axis=2, keepdims=True)
        tests.append(_best(summed, df_num, df * df_num, places, window_count))
    return tests


def _energies(signal: Signal, sites: Sites) -> tuple[Floats, Floats, Floats]:
    """The `shares`, `noise` and `peaks` of `derivative_energies`, the last for the sites alone."""
    channels, at = len(signal.channels), sites.cuts.at
    rows = channels + (channels > 1)
    scales = max(int(ragged.lengths_of(at).max()).bit_length() - 1, 1)
    longest = int(signal.lengths.max())
    shares = np.zeros((len(signal.lengths), scales))
    noise = np.zeros((3, *shares.shape, rows))
    peaks = np.zeros((len(at), scales, rows))
    derivative_energies(
        signal.channels,
        signal.octets,
        signal.blocks.table,
        at,
        at.searchsorted(signal.offsets),
        LEAST_SHARE,
        np.empty((channels, max(min(longest, LONGEST_SUMMED), longest // 8) + 1)),
        np.empty(2 * NOISE_PLACES, np.int64),
        np.empty((3, 2 * NOISE_PLACES)),
        shares,
        noise,
        peaks,
    )
    # Boundaries within a window of each other see the same change. It goes to the higher peak.
    tried = max(int(shares.any(axis=0).sum()), 1)
    peaks, windows = peaks[:, :tried], 2 ** np.arange(tried)[:, None]
    own = peaks[sites.rows]
    whole = peaks[..., -1:]
    beaten = (sites.before[:, None, None] < windows) & (whole[sites.rows - 1] >= own[..., -1:])
    beaten |= (sites.after[:, None, None] < windows) & (whole[sites.rows + 1] > own[..., -1:])
    return shares[:, :tried], noise[:, :, :tried], own * ~beaten


def _best(
    statistic: Floats, df_num: Floats, df_denom: Floats, places: Floats, tries: Floats
) -> tuple[FTest, Floats]:
    """For each site, the window whose p-value times its places is about the least."""
    chi_square = df_denom * np.log1p(statistic * df_num / df_denom)
    z = np.maximum(np.sqrt(chi_square) - np.sqrt(df_num) + 1, 0)
    scale = np.where(statistic > 0, z * z / 2 - np.log(places), -np.inf).argmax(axis=1)[:, 0]
    best = np.arange(len(scale)), scale, 0
    known = tries * PLACES_PER_WINDOW
    test = FTest(statistic[best], df_num[best], df_denom[best], 2.0**scale, known)
    return test, places[best]
