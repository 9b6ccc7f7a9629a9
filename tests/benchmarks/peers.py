"""This package and its peers behind one signature: values in, change positions out."""

import fastcpd
import numpy as np
import pandas as pd
import ruptures
from skchange.detectors import FPOP, MovingWindow, SeededBinarySegmentation
from skchange.interval_scorers import ContinuousLinearTrendScore, CostChangeScore, GaussianCost

import fdpv_accessor

WINDOW = 300


def ours(**options):
    return lambda x: fdpv_accessor.segment(pd.Series(x), **options)["start_pos"].to_numpy()[1:]


def unit_noise(x):
    """Scaled by the noise in the differences, for peers that assume unit variance."""
    steps = np.diff(x)
    sigma = (1.4826 * np.median(np.abs(steps - np.median(steps))) or steps.std() or 1) / np.sqrt(2)
    return ((x - x.mean()) / sigma)[:, None]


def kernel_cpd(x):
    return ruptures.KernelCPD("linear").fit_predict(unit_noise(x), pen=2 * np.log(len(x)))[:-1]


def window(score=None, bandwidth=None):
    return lambda x: MovingWindow(score, bandwidth=bandwidth).fit_predict(x[:, None])


def variances(x):
    return fastcpd.detect_variance(x, cp_only=True).cp_set


def lines(x):
    trend = np.column_stack([x, np.ones(len(x)), np.arange(len(x)) / len(x)])
    return fastcpd.detect_lm(trend, cp_only=True).cp_set


def fpop(x):
    return FPOP(penalty=3 * np.log(len(x))).fit_predict(x[:, None])


# With no tuning. ruptures has no default penalty, and gets the Schwarz criterion.
DEFAULT = {
    "mean": {
        "fastcpd": lambda x: fastcpd.detect_mean(x, cp_only=True).cp_set,
        "skchange": lambda x: SeededBinarySegmentation().fit_predict(unit_noise(x)),
        "ruptures": kernel_cpd,
    },
    "slope": {
        "fastcpd": lines,
        "skchange": lambda x: window(ContinuousLinearTrendScore())(unit_noise(x)[:, 0]),
    },
    "variance": {"fastcpd": variances, "skchange": window(CostChangeScore(GaussianCost()))},
}

# At their fastest: told that the noise is white with unit variance, and given the window.
FASTEST = {
    "mean": {
        "fastcpd": lambda x: fastcpd.detect_mean(x, cp_only=True, variance_estimation=np.eye(1)),
        "skchange FPOP": fpop,
        "skchange window": window(bandwidth=WINDOW),
    },
    "slope": {"skchange window": window(ContinuousLinearTrendScore(), WINDOW)},
    "variance": {
        "fastcpd": variances,
        "skchange window": window(CostChangeScore(GaussianCost()), WINDOW),
    },
}
