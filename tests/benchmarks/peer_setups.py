"""The peers behind one signature: values in, change positions out.

They have no build for the project's Python, so `peers.py` runs this file as a server, in one of the
environments that `make-peers` makes.
"""

import os
import pickle
import sys
import time
from functools import partial
from importlib.metadata import version

import fastcpd
import numpy as np
import ruptures
from scipy.signal import spectrogram
from skchange.detectors import FPOP, PELT, MovingWindow, SeededBinarySegmentation
from skchange.interval_scorers import (
    ContinuousLinearTrendScore,
    CostChangeScore,
    GaussianCost,
    LinearTrendCost,
    RankScore,
)

WINDOW = 300


def z_scored(x):
    x = x.reshape(len(x), -1)
    return (x - x.mean(axis=0)) / np.where(x.std(axis=0), x.std(axis=0), 1)


def unit_noise(x):
    """Scaled by the noise in the differences, for peers that assume unit variance."""
    steps = np.diff(x)
    sigma = (1.4826 * np.median(np.abs(steps - np.median(steps))) or steps.std() or 1) / np.sqrt(2)
    return ((x - x.mean()) / sigma)[:, None]


def unit_shocks(x, order):
    """Scaled by the residuals of one autoregression over the whole series."""
    z = z_scored(x)
    lagged = np.lib.stride_tricks.sliding_window_view(z[:, 0], order + 1)
    past = np.column_stack([lagged[:, :-1], np.ones(len(lagged))])
    shocks = lagged[:, -1] - past @ np.linalg.lstsq(past, lagged[:, -1])[0]
    return z / (shocks.std() or 1)


def schwarz(search, prepared, parameters):
    """ruptures at the Schwarz criterion, which counts a segment's parameters and its start."""
    return lambda x: search().fit_predict(prepared(x), pen=(parameters + 1) * np.log(len(x)))[:-1]


def kernel_cpd(scaled):
    search = ruptures.KernelCPD("linear")
    return lambda x: search.fit_predict(scaled(x), pen=2 * np.log(len(x)))[:-1]


def autoregressive(x):
    """AR(1) with an intercept, which `detect_ar` lacks and a change of level needs."""
    z = unit_shocks(x, 1)[:, 0]
    lagged = np.column_stack([z[1:], np.ones(len(z) - 1), z[:-1]])
    return fastcpd.detect_lm(lagged, cp_only=True, variance_estimation=np.eye(1)).cp_set + 1


def window(score=None, bandwidth=None):
    return lambda x: MovingWindow(score, bandwidth=bandwidth).fit_predict(x[:, None])


def variances(x):
    return fastcpd.detect_variance(x, cp_only=True).cp_set


def with_trend(x):
    return np.column_stack([x, np.ones(len(x)), np.arange(len(x)) / len(x)])


def lines(x):
    return fastcpd.detect_lm(with_trend(x), cp_only=True).cp_set


def fpop(x):
    return FPOP(penalty=3 * np.log(len(x))).fit_predict(x[:, None])


def clasp(x, **options):
    # Only one of the environments has it, because it pins old libraries.
    from claspy.segmentation import BinaryClaSPSegmentation

    return BinaryClaSPSegmentation(n_jobs=1, **options).fit_predict(x)


def resonances(x, factor, order, jump=10):
    search = ruptures.Binseg("ar", jump=jump, min_size=2 * order + 3, params={"order": order})
    return search.fit_predict(unit_shocks(x, order), pen=factor * (order + 2) * np.log(len(x)))[:-1]


def moments(x, factor):
    z = z_scored(x)
    beta = factor * (z.shape[1] * (z.shape[1] + 1) + 2) * np.log(len(x)) / 2
    return fastcpd.detect_meanvariance(z, beta=beta, cp_only=True).cp_set


def spectra(x, factor, frame):
    """Changes in the mean of the log spectrogram, whose frames overlap by half."""
    _, centres, power = spectrogram(z_scored(x).T, 1, "hann", frame, frame // 2, detrend=False)
    features = np.log(power + 1e-6).reshape(-1, len(centres)).T
    penalty = factor * (features.shape[1] + np.log(len(centres)))
    ends = ruptures.KernelCPD("linear").fit_predict(features, pen=penalty)[:-1]
    return centres[ends] - frame // 4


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
        "ruptures": schwarz(
            partial(ruptures.Pelt, "linear", jump=10), lambda x: with_trend(unit_noise(x)), 2
        ),
    },
    "variance": {
        "fastcpd": variances,
        "skchange": window(CostChangeScore(GaussianCost())),
        "ruptures": schwarz(partial(ruptures.Binseg, "normal"), z_scored, 2),
    },
}

# Exact searches for changes of the mean, on a robust scale that dense changes do not inflate.
EXACT = {
    "fastcpd MAD": lambda x: (
        fastcpd.detect_mean(unit_noise(x), cp_only=True, variance_estimation=np.eye(1)).cp_set
    ),
    "skchange FPOP": lambda x: FPOP().fit_predict(unit_noise(x)),
}

# For changes of the mean under noise that is not white and Gaussian.
ROBUST = {
    "fastcpd ranks": lambda x: fastcpd.detect_rank(x, cp_only=True).cp_set,
    "ruptures ranks": schwarz(partial(ruptures.Binseg, "rank"), z_scored, 1),
    "fastcpd AR": lambda x: fastcpd.detect_ar(z_scored(x), order=1, cp_only=True).cp_set,
    "fastcpd AR+level": autoregressive,
    "ruptures AR": partial(resonances, factor=1, order=1, jump=5),
    "fastcpd z": lambda x: (
        fastcpd.detect_mean(z_scored(x), cp_only=True, variance_estimation=np.eye(1)).cp_set
    ),
    "skchange z": lambda x: FPOP().fit_predict(z_scored(x)),
    "ruptures z": kernel_cpd(z_scored),
}

# For real series, which have trends and no known kind of noise. ruptures' README has that penalty.
GENERAL = {
    "skchange ranks": lambda x: SeededBinarySegmentation(RankScore()).fit_predict(x[:, None]),
    "skchange trend z": lambda x: PELT(LinearTrendCost()).fit_predict(z_scored(x)),
    "ruptures RBF": lambda x: ruptures.KernelCPD("rbf").fit_predict(x, pen=10)[:-1],
}

# No default suits waveforms, so each of these is scored at the best of its settings.
FACTORS = (0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256)
TUNED = {
    "ruptures AR": {
        f"factor {f}, order {p}": partial(resonances, factor=f, order=p)
        for f in (0.5, 1, 4, 16)
        for p in (4, 12)
    },
    "fastcpd meanvar": {f"factor {f}": partial(moments, factor=f) for f in FACTORS},
    "ruptures spectrogram": {
        f"factor {f}, frame {w}": partial(spectra, factor=f, frame=w)
        for f in FACTORS
        for w in (32, 64, 128, 256)
    },
}
CLASP = {
    "ClaSP": clasp,
    "ClaSP, ACF window": partial(clasp, window_size="acf"),
    "ClaSP, Euclidean": partial(clasp, distance="euclidean_distance"),
}

# At their fastest: told that the noise is white with unit variance, and given the window.
FASTEST = {
    "mean": {
        "fastcpd": lambda x: (
            fastcpd.detect_mean(x, cp_only=True, variance_estimation=np.eye(1)).cp_set
        ),
        "skchange FPOP": fpop,
        "skchange window": window(bandwidth=WINDOW),
    },
    "slope": {"skchange window": window(ContinuousLinearTrendScore(), WINDOW)},
    "variance": {
        "fastcpd": variances,
        "skchange window": window(CostChangeScore(GaussianCost()), WINDOW),
    },
    "plsc": {"skchange FPOP": fpop},
    "joint": {
        "fastcpd": lambda x: (
            fastcpd.detect_mean(x, cp_only=True, variance_estimation=np.eye(x.shape[1])).cp_set
        )
    },
    "meanvar": {"fastcpd": lambda x: fastcpd.detect_meanvariance(x, cp_only=True).cp_set},
    "spectrum": {"fastcpd": lambda x: fastcpd.detect_ar(x, order=2, cp_only=True).cp_set},
    "regression": {"fastcpd": lambda x: fastcpd.detect_lm(x, cp_only=True).cp_set},
    "five": {"ruptures": lambda x: ruptures.KernelCPD("linear").fit_predict(x, n_bkps=5)[:-1]},
}


def entry(path):
    """The set-up, or the dict of them, at a path such as ("DEFAULT", "mean", "fastcpd")."""
    found = globals()
    for key in path:
        found = found[key]
    return found


def names(path):
    return list(entry(path))


def run(path, series):
    """The changes in each series, and the seconds that all took."""
    detect, start = entry(path), time.perf_counter()
    found = [detect(x) for x in series]
    seconds = time.perf_counter() - start
    return [[int(change) for change in changes] for changes in found], seconds


def versions(libraries):
    listed = ", ".join(f"{name} {version(name)}" for name in libraries)
    return f"Python {sys.version.split()[0]}, {listed}"


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a peer prints must not reach the replies
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = globals()[function](*arguments)
        except ValueError as error:
            reply = ValueError(str(error))
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
