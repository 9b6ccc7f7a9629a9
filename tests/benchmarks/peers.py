"""This package and its peers behind one signature: values in, change positions out."""

import os
import pickle
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import PIPE, Popen

import joblib
import numpy as np
import pandas as pd

import fdpv_accessor

HERE = Path(__file__).parent
WINDOW = 300


@cache
def server(environment):
    python = HERE.parents[1] / f".venv-{environment}" / "bin" / "python"
    if not python.exists():
        raise SystemExit(f"The peers are not installed. Run {HERE / 'make-peers'} first.")
    return Popen([python, "-W", "ignore", HERE / "peer_setups.py"], stdin=PIPE, stdout=PIPE)


def ask(environment, function, *arguments):
    """Call a function of `peer_setups.py`, in the process of an environment."""
    process = server(environment)
    pickle.dump((function, arguments), process.stdin)
    process.stdin.flush()
    reply = pickle.load(process.stdout)
    if isinstance(reply, Exception):
        raise reply
    return reply


@dataclass(frozen=True)
class Peer:
    path: tuple

    def run(self, series):
        """The changes in each series, and the seconds that all took, less the transfer."""
        return ask("clasp" if self.path[0] == "CLASP" else "peers", "run", self.path, series)

    def __call__(self, x):
        return self.run([x])[0][0]


def group(*path):
    """The peers in one dict of `peer_setups.py`, by name."""
    return {name: Peer((*path, name)) for name in ask("peers", "names", path)}


def timed(name, detect, series):
    """The changes in each series, and the seconds per series once it has compiled."""
    detect(series[0][:2000])
    if isinstance(detect, Peer):
        found, seconds = detect.run(series)
        return found, seconds / len(series)
    start = time.perf_counter()
    found = [[int(change) for change in detect(x)] for x in series]
    return found, (time.perf_counter() - start) / len(series)


remembered = joblib.Memory(os.environ.get("PEER_CACHE"), verbose=0).cache(timed, ignore=["detect"])


def run(name, detect, series):
    """Peers' answers are kept, by name and data, in the folder that PEER_CACHE names, if any."""
    return (timed if name.startswith("fdpv") else remembered)(name, detect, series)


def ours(**options):
    return lambda x: fdpv_accessor.segment(pd.Series(x), **options)["start_pos"].to_numpy()[1:]


def ours_jointly(**options):
    def detect(x):
        if x.ndim == 1:
            return ours(**options)(x)
        return np.unique(pd.DataFrame(x).fdpv.segment(joint=True, **options)["start_pos"])[1:]

    return detect


def significant(x, **options):
    table = fdpv_accessor.segment(pd.Series(x), **options)
    return table["start_pos"][table["significant"]].to_numpy()
