"""The monitor beside online detectors, and its memory and speed. All times are CPU times."""

import itertools
import math
import time
from functools import cache, partial

import numpy as np
import pandas as pd
from accuracy import matches
from changepoint_online import Focus, Gaussian
from events import protocols
from river import drift

from child import python
from fdpv_accessor import Monitor
from signals import LONG_MEMORY, NOISES, white

STEADY = {name: NOISES[name] for name in ("white", "ar0.5", "ar0.9", "heavy", "spiky", "rounded")}
STEADY |= {name: LONG_MEMORY[name] for name in ("pink", "walk")}
LENGTH, RUNS, P1 = 5000, 100, 0.05
# The monitor is fast enough for more.
OWN_RUNS = 500
# The noise, the step in standard deviations, and the samples before it.
STEPS = [
    *(("white", size, 2000) for size in (0.5, 1, 2, 4)),
    *((noise, size, 2000) for noise in ("ar0.5", "ar0.9") for size in (1, 2)),
    ("ar0.5", 2, 300),
]
# A change that is missed counts as this many samples late.
PATIENCE = 2000
LONG_STREAM = """
import json, numpy as np, pandas as pd, fdpv_accessor
monitor, rng = fdpv_accessor.Monitor(), np.random.default_rng(0)
for k in range(1, 1001):
    monitor.update(pd.Series(rng.standard_normal(10**5)))
    if k in (1, 10, 100, 1000):
        peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        print(k * 10**5, peak / 1000, len(json.dumps(monitor.to_dict())) / 1000)
"""


def first_drift(detector, x):
    for k, value in enumerate(x.tolist()):
        detector.update(value)
        if detector.drift_detected:
            return k
    return math.inf


def adwin(scale, threshold, x):
    return first_drift(drift.ADWIN(math.exp(-threshold), clock=1), scale * x)


def page_hinkley(delta, threshold, x):
    return first_drift(drift.PageHinkley(delta=delta, threshold=threshold), x)


def focus(threshold, x):
    detector = Focus(Gaussian())
    for k, value in enumerate(x.tolist()):
        detector.update(value)
        if detector.statistic() > threshold:
            return k
    return math.inf


def monitor(x, **options):
    raised = pd.Series(x).fdpv.monitor(**options).changes["detected_pos"]
    return min(raised, default=math.inf)


# Each set-up gives the place of the first alarm, from a threshold and a stream.
PEERS = {
    "ADWIN": [partial(adwin, scale) for scale in (1, 10)],
    "Page-Hinkley": [partial(page_hinkley, delta) for delta in (0.25, 0.5, 1, 2)],
    "FOCuS": [focus],
}


def streams(noise, seed, n=LENGTH, runs=RUNS):
    rng = np.random.default_rng(seed)
    return (STEADY[noise](rng, n) for _ in range(runs))


@cache
def tuned(setup, noise):
    """The set-up at the lowest threshold that keeps this noise as quiet as the monitor should."""
    loud = list(streams(noise, seed=0))
    for threshold in (1.1**k for k in itertools.count()):
        loud = [x for x in loud if setup(threshold, x) < math.inf]
        if len(loud) <= P1 * RUNS:
            return partial(setup, threshold)


def quiet_share(first_alarm, noises):
    return np.mean([first_alarm(x) == math.inf for x in noises])


def mean_delay(first_alarm, changed, at):
    """Streams with an alarm before the change are left out."""
    delays = np.array([first_alarm(x) for x in changed]) - at + 1
    return delays[delays > 0].clip(max=PATIENCE).mean()


def quiet():
    """The peers are tuned to white noise, and are given each stream with a variance of 1."""
    rows = []
    for noise in STEADY:
        row = {"monitor": quiet_share(monitor, streams(noise, 1, runs=OWN_RUNS))}
        scaled = [x / x.std() for x in streams(noise, 1)]
        for name, setups in PEERS.items():
            row[name] = max(quiet_share(tuned(setup, "white"), scaled) for setup in setups)
        rows.append({"noise": noise} | {name: f"{share:.2f}" for name, share in row.items()})
    return pd.DataFrame(rows)


def other_noises():
    """The monitor alone, on the rest of the noises on which `segment` is measured."""
    rng, rows = np.random.default_rng(7), []
    for name, noise in (NOISES | LONG_MEMORY).items():
        if name not in STEADY:
            share = quiet_share(monitor, (noise(rng, LENGTH) for _ in range(RUNS)))
            band = "0.90 or more" if share >= 0.9 else "less"
            rows.append({"quiet in": band, "noises": f"{name} ({share:.2f})"})
    return pd.DataFrame(rows).groupby("quiet in", as_index=False).agg(", ".join)


def delays():
    """The peers are tuned to the very noise of each row."""
    rows = []
    for noise, size, at in STEPS:
        step = np.repeat([0, size], [at, PATIENCE])
        changed = [x + step for x in streams(noise, 2, len(step), OWN_RUNS)]
        row = {"monitor": mean_delay(monitor, changed, at)}
        for name, setups in PEERS.items():
            row[name] = min(mean_delay(tuned(s, noise), changed[:RUNS], at) for s in setups)
        case = {"noise": noise, "step, sd": size, "after": at}
        rows.append(case | {name: f"{delay:.0f}" for name, delay in row.items()})
    return pd.DataFrame(rows)


def levels():
    rng, rows = np.random.default_rng(3), []
    tripled = [white(rng, 4000) * np.repeat([1, 3], 2000) for _ in range(OWN_RUNS)]
    cases = [("mean", 0.01), ("mean", P1), ("mean", 0.2), ("variance", P1), ("meanvar", P1)]
    for model, p1 in cases:
        first_alarm, row = partial(monitor, model=model, p1=p1), {"model": f"`{model}`", "p1": p1}
        for n in (LENGTH, 10 * LENGTH):
            shares = [quiet_share(first_alarm, streams(noise, 4, n, 200)) for noise in STEADY]
            row[f"quiet in {n:,}"] = f"{np.mean(shares):.3f} ({min(shares):.2f})"
        delay = "" if model == "mean" else f"{mean_delay(first_alarm, tripled, 2000):.0f}"
        rows.append(row | {"delay for a tripled spread": delay})
    return pd.DataFrame(rows)


def real_events(folder):
    rows = []
    for kind, series, truth in protocols(folder / "heart"):
        values, row = series.dropna().to_numpy(float), [kind, len(truth)]
        for size in (1, 5):
            means = values[: len(values) // size * size].reshape(-1, size).mean(axis=1)
            raised = size * pd.Series(means).fdpv.monitor().changes["detected_pos"]
            found = matches(truth, raised.tolist(), 120)
            row += [found, len(raised) - found]
        rows.append(row)
    columns = ["events", "count", "found", "other alarms", "found in means of 5", "others there"]
    return pd.DataFrame(rows, columns=columns).groupby("events", sort=False).sum().reset_index()


def memory():
    lines = map(str.split, python(LONG_STREAM).splitlines())
    rows = [[f"{int(n):,}", *(f"{float(size):.0f}" for size in sizes)] for n, *sizes in lines]
    return pd.DataFrame(rows, columns=["samples", "peak memory, MB", "saved state, kB"])


def seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def speed():
    x = pd.Series(np.random.default_rng(5).normal(np.arange(10**6) // 20_000 % 2))
    values, few = x.tolist(), x[:20_000].to_numpy()
    chunks = [x[k : k + 50_000] for k in range(0, len(x), 50_000)]
    timed = list(zip(values, pd.date_range("2026", periods=1000, freq="s"), strict=False))
    calls = {
        "`update`, in chunks of 50,000": (len(x), lambda: list(map(Monitor().update, chunks))),
        "`push(value)`": (len(x), lambda: list(map(Monitor().push, values))),
        "`push(value, time)`": (len(timed), lambda: list(itertools.starmap(Monitor().push, timed))),
        "ADWIN, by default": (len(x), lambda: list(map(drift.ADWIN().update, values))),
        "Page-Hinkley": (len(few), lambda: page_hinkley(0.5, math.inf, few)),
        "FOCuS": (len(few), lambda: focus(math.inf, few)),
    }
    rows = [
        [name, f"{min(seconds(call) for _ in range(5)) / n * 1e9:,.0f}"]
        for name, (n, call) in calls.items()
    ]
    return pd.DataFrame(rows, columns=["call", "ns per sample"])


def groups(count=10_000, each=5, updates=200):
    rng = np.random.default_rng(6)

    def chunk(k):
        group, step = np.divmod(np.arange(count * each), each)
        return pd.DataFrame({"group": group, "t": k * each + step, "y": white(rng, len(step))})

    watcher = chunk(0).fdpv.monitor("y", on="t", by="group")
    taken = [seconds(watcher.update, chunk(k)) for k in range(1, updates)]
    row = {
        "groups": f"{count:,}",
        "samples each, per update": each,
        "median update, ms": f"{1000 * np.median(taken):.0f}",
        "slowest, ms": f"{1000 * max(taken):.0f}",
        "`to_dict`, s": f"{seconds(watcher.to_dict):.1f}",
    }
    return pd.DataFrame([row])
