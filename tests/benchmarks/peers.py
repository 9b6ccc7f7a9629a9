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


def significant(x):
    table = fdpv_accessor.segment(pd.Series(x))
    return table["start_pos"][table["significant"]].to_numpy()


def z_scored(x):
    return ((x - x.mean()) / (x.std() or 1))[:, None]


def unit_noise(x):
    """Scaled by the noise in the differences, for peers that assume unit variance."""
    steps = np.diff(x)
    sigma = (1.4826 * np.median(np.abs(steps - np.median(steps))) or steps.std() or 1) / np.sqrt(2)
    return ((x - x.mean()) / sigma)[:, None]


def kernel_cpd(scaled):
    search = ruptures.KernelCPD("linear")
    return lambda x: search.fit_predict(scaled(x), pen=2 * np.log(len(x)))[:-1]


def autoregressive(x):
    """AR(1) with an intercept, which `detect_ar` lacks and a change of level needs."""
    z = z_scored(x)[:, 0]
    lagged = np.column_stack([z[1:], np.ones(len(z) - 1), z[:-1]])
    return fastcpd.detect_lm(lagged, cp_only=True).cp_set + 1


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
        "ruptures": kernel_cpd(unit_noise),
    },
    "slope": {
        "fastcpd": lines,
        "skchange": lambda x: window(ContinuousLinearTrendScore())(unit_noise(x)[:, 0]),
    },
    "variance": {"fastcpd": variances, "skchange": window(CostChangeScore(GaussianCost()))},
}

# For changes of the mean under noise that is not white and Gaussian.
ROBUST = {
    "fastcpd ranks": lambda x: fastcpd.detect_rank(x, cp_only=True).cp_set,
    "fastcpd AR": lambda x: fastcpd.detect_ar(z_scored(x), order=1, cp_only=True).cp_set,
    "fastcpd AR+level": autoregressive,
    "fastcpd z": lambda x: (
        fastcpd.detect_mean(z_scored(x), cp_only=True, variance_estimation=np.eye(1)).cp_set
    ),
    "skchange z": lambda x: FPOP().fit_predict(z_scored(x)),
    "ruptures z": kernel_cpd(z_scored),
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
