"""Changes of rhythm or waveform beside the best peer, states, and how their cost grows."""

from functools import partial

import numpy as np
import pandas as pd
import peers
from accuracy import covering, f1, matches
from scipy.signal import lfilter, sawtooth, square
from sklearn.metrics import adjusted_mutual_info_score

from child import python
from signals import white

RUNS = 20
SIZES = (900, 1100, 1000)
# The model that suits each labelled set.
SETS = {"tssb": "shape", "mocap": "shape", "hapt": "meanvar", "afdb": "meanvar"}
NAMES = {"tssb": "TSSB", "mocap": "motion capture", "hapt": "phone", "afdb": "fibrillation"}
# Each size runs in a process of its own. The peak of its memory is reset before the call.
COST = """
import time, numpy as np, pandas as pd, numba, fdpv_accessor
numba.set_num_threads(1)
status = lambda key: int(open("/proc/self/status").read().split(key)[1].split()[0]) / 1024
rng, t = np.random.default_rng(0), np.arange({n})
x = pd.Series({values})
x[:10**4].fdpv.segment({options})
open("/proc/self/clear_refs", "w").write("5")
before, start = status("VmRSS:"), time.process_time()
rows = len(x.fdpv.segment({options}))
print(rows, time.process_time() - start, status("VmHWM:") - before)
"""
TEETH = "(t / 37.3 % 1 - 0.5) * (-1) ** (t // 1000) + 0.05 * rng.normal(size=len(t))"
LEVELS = "5.0 * (t // 100 % 3) + rng.normal(size=len(t))"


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


def mean_covering(series, truths, found):
    return np.mean([covering(t, f, len(x)) for x, t, f in zip(series, truths, found, strict=True)])


def mean_f1(series, truths, found):
    """The start of a series counts as a change that every detector finds."""
    cases = zip(series, truths, found, strict=True)
    return np.mean([f1([0, *t], [0, *f], len(x) / 100) for x, t, f in cases])


def ours(series, model):
    detect = peers.ours_jointly(model=model)
    return [detect(x).tolist() for x in series]


def theirs(series, truths, clasps=("ClaSP",)):
    """The changes that each peer finds. A tuned peer gets the setting that covers best."""
    answers = {name: peers.run(name, peers.Peer(("CLASP", name)), series)[0] for name in clasps}
    for name in peers.group("TUNED"):
        if name == "ruptures AR" and series[0].ndim > 1:
            continue
        setups = peers.group("TUNED", name).items()
        tried = [peers.run(f"{name}, {setting}", peer, series)[0] for setting, peer in setups]
        answers[f"{name}, tuned"] = max(tried, key=partial(mean_covering, series, truths))
    return answers


def best_of(scores):
    name = max(scores, key=scores.get)
    return {"best peer": f"{scores[name]:.2f}", "which": name}


def simulated():
    rng, changes, kinds = np.random.default_rng(11), np.cumsum(SIZES)[:-1], CHANGING | STEADY
    series = [draw(rng) for draw in kinds.values() for _ in range(RUNS)]
    truths = [changes if kind in CHANGING else [] for kind in kinds for _ in range(RUNS)]

    def by_kind(found):
        pairs = zip(truths, found, strict=True)
        scores = [f1(t, f, sum(SIZES) / 100) if len(t) else not f for t, f in pairs]
        return np.reshape(scores, (-1, RUNS)).mean(axis=1)

    own = {f"`{model}`": by_kind(ours(series, model)) for model in ("shape", "spectrum")}
    answers = theirs(series, truths, peers.group("CLASP"))
    others = {name: by_kind(found) for name, found in answers.items()}
    return pd.DataFrame(
        {"series": kind}
        | {model: f"{scores[k]:.2f}" for model, scores in own.items()}
        | best_of({name: scores[k] for name, scores in others.items()})
        for k, kind in enumerate(kinds)
    )


def labelled(folder, name):
    """The series, their changes, and the states of their segments where those are known."""
    arrays = np.load(folder / "labelled" / f"{name}.npz")
    keys = [key for key in arrays if "." not in key]
    series = [arrays[key].astype(float) for key in keys]
    truths = [arrays[f"{key}.changes"].tolist() for key in keys]
    return series, truths, [arrays.get(f"{key}.states") for key in keys]


def real(folder):
    rows = []
    for name in ("tssb", "mocap", "hapt"):
        series, truths, _ = labelled(folder, name)
        own, others = ours(series, SETS[name]), theirs(series, truths)
        for measure, score in {"covering": mean_covering, "F1": mean_f1}.items():
            scores = {peer: score(series, truths, found) for peer, found in others.items()}
            row = {"set": NAMES[name], "model": f"`{SETS[name]}`", "measure": measure}
            rows.append(row | {"fdpv": f"{score(series, truths, own):.2f}"} | best_of(scores))
    return pd.DataFrame(rows)


def lasting(truth, n):
    """The changes between two rhythms of 100 beats or more."""
    lengths = np.diff([0, *truth, n])
    return np.array(truth, int)[(lengths[:-1] >= 100) & (lengths[1:] >= 100)]


def fibrillation(folder):
    series, truths, _ = labelled(folder, "afdb")
    found = ours(series, SETS["afdb"])
    clear = [lasting(truth, len(x)) for x, truth in zip(series, truths, strict=True)]
    hits = sum(matches(t, f, 30) for t, f in zip(clear, found, strict=True))
    beats = sum(map(len, series)) / sum(map(len, found))
    return (
        f"`meanvar` finds {hits} of the {sum(map(len, clear))} lasting changes, "
        f"and lists one boundary for every {beats:.0f} beats."
    )


def state_of_each_sample(x, model):
    frame = pd.DataFrame(x)
    table = frame.fdpv.segment(model=model, states="auto", joint=x.ndim > 1)
    own = table[table["variable"] == 0]
    return own["state"].repeat(own["stop_pos"] - own["start_pos"])


def states(folder):
    rows = []
    for name, model in SETS.items():
        scores = [
            adjusted_mutual_info_score(
                known.repeat(np.diff([0, *truth, len(x)])), state_of_each_sample(x, model)
            )
            for x, truth, known in zip(*labelled(folder, name), strict=True)
            if known is not None
        ]
        row = {"set": NAMES[name], "model": f"`{model}`", "series": len(scores)}
        rows.append(row | {"agreement": f"{np.mean(scores):.2f}"})
    return pd.DataFrame(rows)


def growth():
    cases = [('model="shape"', TEETH, 10**power) for power in range(4, 8)]
    cases += [('states="auto"', LEVELS, 10**power) for power in range(5, 8)]
    rows = []
    for options, values, n in cases:
        printed = python(COST.format(options=options, values=values, n=n))
        count, seconds, megabytes = map(float, printed.split())
        row = {"call": f"`{options}`", "samples": f"{n:,}", "rows": f"{count:,.0f}"}
        row |= {"seconds": f"{seconds:.3g}", "µs per sample": f"{1e6 * seconds / n:.2f}"}
        rows.append(row | {"peak MB": f"{megabytes:.0f}"})
    return pd.DataFrame(rows)
