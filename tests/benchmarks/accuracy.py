"""Accuracy with no tuning, on simulated series and, if they are at hand, on annotated real ones."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers

from signals import LONG_MEMORY, MODELS, NOISES, ar, white, with_changes

RIDE = Path(__file__).parents[2] / "examples" / "data" / "ride.csv"
# The tables that have a column for each set-up of each peer.
GRIDS = ("clean", "rough", "false", "honesty", "real")
RUNS = 200
# The first 50 runs stand for the peers: some take half a second on each.
PEER_RUNS = 50
PAPER_SIZES, SLOPE_SIZES = (647, 969, 1150, 534, 700, 1000), (250, 300, 300, 300, 250)
PAPER_MEANS = np.array([0, 1.25, 0.25, 0.75, 1.5, 0.5])

# Model, levels, segment sizes, noise scale. The first five: Fryzlewicz (2014), appendix B.
SIGNALS = {
    "blocks": (
        "mean",
        (0, 14.64, -3.66, 7.32, -7.32, 10.98, -4.39, 3.29, 19.03, 7.68, 15.37, 0),
        (204, 62, 41, 164, 40, 308, 82, 430, 225, 41, 61, 390),
        10,
    ),
    "fms": (
        "mean",
        (-0.18, 0.08, 1.07, -0.53, 0.16, -0.69, -0.16),
        (138, 87, 17, 57, 9, 24, 165),
        0.3,
    ),
    "mix": ("mean", np.outer(range(7, 0, -1), (1, -1)).ravel(), np.repeat(range(10, 80, 10), 2), 4),
    "teeth10": ("mean", (0, 1) * 7, (10,) * 14, 0.4),
    "stairs10": ("mean", range(15), (10,) * 15, 0.3),
    "200 steps of random size": (
        "mean",
        np.random.default_rng(0).normal(0, 3, 200),
        (50,) * 200,
        1,
    ),
    "paper's means": ("mean", PAPER_MEANS, PAPER_SIZES, 1),
    "paper's slopes": ("slope", (1, -2, 3, -1, 2.5), SLOPE_SIZES, 30),
    "paper's small slopes": ("slope", (0.2, 1.2, 0.4, -0.35, 0.55), SLOPE_SIZES, 30),
    "variances": ("variance", (1, 2, 1.2, 0.7, 1.4, 0.9), PAPER_SIZES, 1),
}


def draws(model, levels, sizes, sigma, noise=white, runs=RUNS):
    rng = np.random.default_rng(7)
    return [with_changes(model, levels, sizes, sigma * noise(rng, sum(sizes))) for _ in range(runs)]


def matches(truth, found, margin):
    free = set(found)
    for change in sorted(truth):
        nearest = min(free, key=lambda f: abs(f - change), default=np.inf)
        if abs(nearest - change) <= margin:
            free.remove(nearest)
    return len(set(found)) - len(free)


def f1(truth, found, margin):
    return 2 * matches(truth, found, margin) / (len(truth) + len(found))


def detectors(model="mean", gaussian=False):
    ours = {
        "fdpv": peers.ours(model=model),
        "fdpv, significant": partial(peers.significant, model=model),
    }
    if not gaussian:
        return ours | peers.group("DEFAULT", model) | peers.group("ROBUST")
    told = {"fdpv, iid": peers.ours(model=model, noise="iid")}
    return (
        ours
        | told
        | peers.group("DEFAULT", model)
        | (peers.group("EXACT") if model == "mean" else {})
    )


def scored(detectors, series, score):
    scores = {}
    for name, detect in detectors.items():
        runs = series if name.startswith("fdpv") else series[:PEER_RUNS]
        try:
            found, _ = peers.run(name, detect, runs)
            scores[name] = f"{np.mean([score(changes) for changes in found]):.2f}"
        except ValueError:
            if name not in peers.group("ROBUST"):
                raise
            scores[name] = "error"
    return scores


def f1_row(signal, noise=white, gaussian=False):
    model, _, sizes, _ = signal
    truth, margin = np.cumsum(sizes)[:-1], max(3, min(sizes) / 4)
    return scored(
        detectors(model, gaussian), draws(*signal, noise), lambda found: f1(truth, found, margin)
    )


def coverage(signal, noise=white):
    """How often an interval holds its change, in the runs that find the right number."""
    model, _, sizes, _ = signal
    table = pd.DataFrame(np.transpose(draws(*signal, noise))).fdpv.segment(model=model)
    table = table[table.groupby("variable")["n"].transform("size") == len(sizes)].query(
        "segment > 0"
    )
    truth = np.cumsum(sizes)[table["segment"] - 1]
    return f"{((table['start_lo'] <= truth) & (truth <= table['start_hi'])).mean():.1%}"


def quiet_row(noise, n, runs=RUNS):
    return scored(
        detectors(), draws("mean", [0], [n], 1, noise, runs), lambda found: not len(found)
    )


def false_changes():
    return pd.DataFrame(
        [{"noise": name} | quiet_row(noise, 2000) for name, noise in NOISES.items()]
    )


def honesty():
    cases = [
        ("white", white, 100),
        ("white", white, 2000),
        ("ar0.7", ar(0.7), 100),
        ("ar0.9", ar(0.9), 300),
        ("ar0.9", ar(0.9), 2000),
        ("ar0.98", LONG_MEMORY["ar0.98"], 2000),
        ("pink", LONG_MEMORY["pink"], 2000),
        ("random walk", LONG_MEMORY["walk"], 100),
        ("random walk", LONG_MEMORY["walk"], 2000),
        ("heavy", NOISES["heavy"], 2000),
    ]
    return pd.DataFrame(
        [{"noise": name, "n": n} | quiet_row(noise, n, 1000) for name, noise, n in cases]
    )


def stability(runs=20):
    """How many trivial edits of the ride leave nearly all of its boundaries where they were."""
    ride = pd.read_csv(RIDE, index_col="time", parse_dates=True)["heart_rate"].astype(float)
    rng, rows = np.random.default_rng(10), np.arange(len(ride))
    edits = {
        f"drop the first 1 to {runs} samples": lambda k: ride.iloc[k:],
        f"drop the last 1 to {runs} samples": lambda k: ride.iloc[:-k],
        "drop one sample anywhere": lambda _: ride[rows != rng.choice(rows)],
        "add 1 bpm to one sample": lambda _: ride + (rows == rng.choice(rows)),
        "add noise of 1e-9": lambda _: ride + 1e-9 * white(rng, len(ride)),
        "change the unit and the zero": lambda _: ride * rng.lognormal() + rng.normal(0, 100),
    }
    edited = {name: [edit(k + 1) for k in range(runs)] for name, edit in edits.items()}

    def starts(series, model):
        return series.fdpv.segment(model=model)["start"].iloc[1:]

    def peer(series, name):
        return series.index[np.asarray(peers.group("ROBUST")[name](series.to_numpy()), int)]

    def seconds(times):
        return [(time - ride.index[0]).total_seconds() for time in times]

    finders = {f"fdpv {model}": partial(starts, model=model) for model in MODELS}
    finders |= {name: partial(peer, name=name) for name in ("fastcpd z", "skchange z")}
    table = {"edit": list(edits)}
    for name, find in finders.items():
        before = seconds(find(ride))
        kept = [[f1(before, seconds(find(s)), 5) for s in group] for group in edited.values()]
        table[f"{name}, {len(before)} boundaries"] = [
            f"{np.mean(np.array(scores) >= 0.95):.0%} ({min(scores):.2f})" for scores in kept
        ]
    return pd.DataFrame(table)


def clean_signals():
    rows = [{"signal": name} | f1_row(signal, gaussian=True) for name, signal in SIGNALS.items()]
    return pd.DataFrame(rows).fillna("")


def rough_noise():
    signal = ("mean", 2 * PAPER_MEANS, PAPER_SIZES, 1)
    rows = [
        {"noise": name} | f1_row(signal, noise) | {"fdpv's intervals hold": coverage(signal, noise)}
        for name, noise in list(NOISES.items())[:8]
    ]
    return pd.DataFrame(rows)


def quiet_share(noise, n, runs, background=0, **options):
    rng = np.random.default_rng(8)
    tables = (pd.Series(noise(rng, n) + background).fdpv.segment(**options) for _ in range(runs))
    return f"{np.mean([not table['significant'].any() for table in tables]):.1%}"


def promise():
    trend, steps = 0.05 * np.arange(2000), np.repeat([0, 3, 1, 10], 500)
    cases = {
        "n=300": (300, 500, 0, {}),
        "n=1e5": (10**5, 100, 0, {}),
        "`p1=0.01`": (2000, 500, 0, {"p1": 0.01}),
        "`A=100`": (2000, 500, 0, {"A": 100}),
        "slope, on a trend": (2000, 500, trend, {"model": "slope"}),
        "variance, on steps": (2000, 500, steps, {"model": "variance"}),
    }
    rows = [
        {"case": case}
        | {
            name: quiet_share(NOISES[name], *sizes, **options)
            for name in ("white", "ar0.5", "heavy", "spiky", "binary", "lognormal")
        }
        for case, (*sizes, options) in cases.items()
    ]
    return pd.DataFrame(rows)


def calibration():
    rng, rows = np.random.default_rng(9), []
    signals = dict(zip(MODELS, ("paper's means", "paper's slopes", "variances"), strict=True))
    noise = pd.DataFrame(rng.normal(size=(1000, 2000)))
    for model, signal in signals.items():
        best = noise.fdpv.segment(model=model, n_changes=1, continuous=model == "slope")
        step_one = [len(noise[k].fdpv.candidates(50, model=model, noise="iid")) > 0 for k in noise]
        rows.append(
            {
                "model": model,
                "`candidates` finds any": f"{np.mean(step_one):.1%}",
                "`p_adjusted` < 0.05": f"{(best['p_adjusted'].dropna() < 0.05).mean():.1%}",
                "intervals hold": coverage(SIGNALS[signal]),
            }
        )
    return pd.DataFrame(rows)


def covering(truth, found, n):
    """The best Jaccard overlap of each true segment, weighted by its length."""
    ours, theirs = np.unique([0, *found, n]), np.unique([0, *truth, n])[:, None]
    shared = (np.minimum(theirs[1:], ours[1:]) - np.maximum(theirs[:-1], ours[:-1])).clip(0)
    lengths = np.diff(theirs, axis=0)
    return (shared / (lengths + np.diff(ours) - shared)).max(axis=1) @ lengths[:, 0] / n


def annotated_f1(annotators, found):
    """As van den Burg and Williams (2020) define it: margin 5, and position 0 always counts."""
    marks, found = [{0, *marked} for marked in annotators], {0, *found}
    precision = matches(set().union(*marks), found, 5) / len(found)
    recall = np.mean([matches(marked, found, 5) / len(marked) for marked in marks])
    return 2 * precision * recall / (precision + recall)


def real(folder):
    annotations = json.loads((folder / "tcpd" / "annotations.json").read_text())
    rr = pd.read_csv(folder / "heart" / "tilt_12726_rr.csv")["rr_ms"].to_numpy(float)
    postures = pd.read_csv(folder / "heart" / "tilt_12726_changes.csv")["beat"]
    series = {
        path.stem: pd.read_csv(path)["value"].interpolate().to_numpy(float)
        for path in sorted((folder / "tcpd").glob("*.csv"))
    }
    others = peers.group("GENERAL") | {"no change at all": lambda _: []}
    rows = []
    for name, detect in (detectors() | others).items():
        scores = []
        for key, x in series.items():
            found, marks = [int(c) for c in detect(x)], annotations[key].values()
            scores.append(
                [np.mean([covering(m, found, len(x)) for m in marks]), annotated_f1(marks, found)]
            )
        means = (*np.mean(scores, axis=0), f1(postures, detect(rr), 30))
        rows.append([name, *(f"{mean:.2f}" for mean in means)])
    table = pd.DataFrame(rows, columns=["detector", "TCPD, covering", "TCPD, F1", "tilt test, F1"])
    return table.set_index("detector").T.reset_index(names="score")


def against_the_best(grid):
    """Each row's own columns and ours, and then the best of the peers' set-ups in that row."""
    theirs = grid.filter(regex="^(fastcpd|skchange|ruptures)")
    scores = theirs.apply(pd.to_numeric, errors="coerce")
    best = {
        "best peer": scores.max(axis=1).map("{:.2f}".format),
        "its set-up": scores.idxmax(axis=1),
    }
    return grid.drop(columns=theirs.columns).assign(**best)
