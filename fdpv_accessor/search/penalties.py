"""What a boundary must gain to be listed: to stand out from the noise, or to describe its drift."""

import numpy as np
lazy from scipy.special import betaincinv, ndtri

from ..kernels.jit import Floats
from .candidates import FAST
from .ladder import chi_square_like
from .survey import Survey

# A boundary is listed by a looser test than makes it significant: as if V had this many degrees of
# freedom at least.
LISTING_DF = 40.0
# A boundary describes nothing unless it gains the variance of this share of a time scale's samples.
NEGLIGIBLE = FAST / 4


def testing_penalty(survey: Survey) -> Floats:
    """The gain, in h V, that each series' noise reaches anywhere with chance p1 (Bonferroni)."""
    signal, noise = survey.signal, survey.noise
    places = np.maximum(signal.lengths / noise.correlation_times, 4)
    df_num = signal.df * noise.curves.independent
    df_denom = np.maximum(noise.curves.at(signal.blocks.series, noise.lengths).df, LISTING_DF)
    # The upper quantile of F, by the lower one of a beta, which keeps its precision.
    odds = 1 / betaincinv(df_denom / 2, df_num / 2, survey.p1 / places) - 1
    penalty: Floats = signal.df * odds * df_denom / df_num
    return penalty


def describing_penalty(survey: Survey) -> Floats:
    """For each series, the gain that noise would reach if it forgot within the time scale."""
    signal, candidates, form = survey.signal, survey.candidates, survey.signal.form
    if signal.white:
        return np.full(len(signal.lengths), np.inf)
    level = survey.p1 * np.minimum(survey.time_scales / signal.lengths, 1)
    quantile = chi_square_like(ndtri(level / 2) ** 2, signal.df)
    penalty: Floats = form.growth * candidates.typical_variance * quantile
    if form.levels:  # a smooth trend would be cut ever more finely
        penalty = np.maximum(penalty, candidates.total_variance * survey.time_scales * NEGLIGIBLE)
    # Noise that grows less than drift does has none to describe, however bursty it is.
    return penalty * np.maximum(form.drift / survey.growth, 1) ** 2
