"""Accuracy where a rhythm or a waveform changes, beside ClaSP and tuned set-ups of other peers."""

import numpy as np
import pandas as pd
import peers
from accuracy import covering, f1, matches
from scipy.signal import lfilter, sawtooth, square

from signals import white

RUNS = 20
SIZES = (900, 1100, 1000)
SETS = ("tssb", "mocap", "hapt", "afdb")
# ClaSP takes quadratic time, so every detector gets only the start of each ten-hour record.
AFDB_BEATS = 15_000


def wave(rng, shape=np.sin, period=25, amplitude=1):
    """A wave of unit variance whose phase wanders, under white noise."""
    n = sum(SIZES)
    x = shape(2 * np.pi * (rng.random() + np.cumsum((1 + 0.1 * white(rng, n)) / period)))
    return amplitude * x / x.std() + 0.3 * white(rng, n)


def resonance(rng, period=10):
    """Noise of unit variance that rings, as beat intervals do with breathing."""
    x = lfilter([1], [1, -1.8 * np.cos(2 * np.pi / period), 0.81], white(rng, sum(SIZES)))
    return x / x.std()


MIDDLE = np.repeat([False, True, False], SIZES)
CHANGING = {
    "period": lambda rng: wave(rng, period=np.where(MIDDLE, 20, 25)),
    "amplitude": lambda rng: wave(rng, amplitude=np.where(MIDDLE, 1.5, 1)),
    "shape": lambda rng: wave(rng, lambda t: np.where(MIDDLE, square(t), np.sqrt(2) * np.sin(t))),
    "mirror": lambda rng: wave(rng, lambda t: sawtooth(t) * np.where(MIDDLE, -1, 1)),
    "resonance": lambda rng: np.where(MIDDLE, resonance(rng, 7), resonance(rng)),
}
STEADY = {"steady wave": wave, "steady resonance": resonance}
UNTUNED = {
    "fdpv spectrum": peers.ours_jointly(model="spectrum"),
    "fdpv meanvar": peers.ours_jointly(model="meanvar"),
    "ClaSP": peers.Peer(("CLASP", "ClaSP")),
}


def mean_covering(series, truths, found):
    return np.mean([covering(t, f, len(x)) for x, t, f in zip(series, truths, found, strict=True)])


def answers(series, truths, untuned=UNTUNED):
    """Each detector's name, changes and time. A tuned peer gets the setting that covers best."""
    for name, detect in untuned.items():
        yield name, *peers.run(name, detect, series)
    for name in peers.group("TUNED"):
        if name == "ruptures AR" and series[0].ndim > 1:
            continue
        setups = {f"{name}, {k}": peer for k, peer in peers.group("TUNED", name).items()}
        tried = [(label, *peers.run(label, peer, series)) for label, peer in setups.items()]
        yield max(tried, key=lambda answer: mean_covering(series, truths, answer[1]))
    yield "no change at all", [[] for _ in series], 0


def simulated():
    rng, changes, kinds = np.random.default_rng(11), np.cumsum(SIZES)[:-1], CHANGING | STEADY
    series = [draw(rng) for draw in kinds.values() for _ in range(RUNS)]
    truths = [changes if kind in CHANGING else [] for kind in kinds for _ in range(RUNS)]
    rows = []
    for name, found, seconds in answers(series, truths, UNTUNED | peers.group("CLASP")):
        scores = [
            f1(t, f, sum(SIZES) / 100) if len(t) else not f
            for t, f in zip(truths, found, strict=True)
        ]
        means = np.reshape(scores, (-1, RUNS)).mean(axis=1)
        rows.append([name, *(f"{mean:.2f}" for mean in means), f"{1000 * seconds:.1f}"])
    return pd.DataFrame(rows, columns=["detector", *kinds, "ms per series"])


def labelled(folder, name):
    arrays = np.load(folder / "labelled" / f"{name}.npz")
    keys, most = [key for key in arrays if "." not in key], AFDB_BEATS if name == "afdb" else None
    series = [arrays[key][:most].astype(float) for key in keys]
    truths = [arrays[f"{key}.changes"] for key in keys]
    return series, [t[t < len(x)].tolist() for x, t in zip(series, truths, strict=True)]


def lasting(truth, n):
    """The changes between two rhythms of 100 beats or more."""
    lengths = np.diff([0, *truth, n])
    return np.array(truth, int)[(lengths[:-1] >= 100) & (lengths[1:] >= 100)]


def real(folder, name):
    series, truths = labelled(folder, name)
    rows = []
    for detector, found, seconds in answers(series, truths):
        cases = list(zip(map(len, series), truths, found, strict=True))
        row = {"detector": detector, "covering": f"{mean_covering(series, truths, found):.2f}"}
        row["F1"] = f"{np.mean([f1([0, *t], [0, *f], n / 100) for n, t, f in cases]):.2f}"
        if name == "afdb":
            clear = [(lasting(t, n), f) for n, t, f in cases]
            hits = sum(matches(t, f, 30) for t, f in clear)
            row["lasting changes found"] = f"{hits} of {sum(len(t) for t, _ in clear)}"
        row[f"boundaries ({sum(map(len, truths))} true)"] = sum(map(len, found))
        rows.append(row | {"ms per series": f"{1000 * seconds:.1f}"})
    return pd.DataFrame(rows)
