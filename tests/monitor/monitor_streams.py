"""Streams for the monitor's tests."""

import json

import numpy as np
import pandas as pd

from fdpv_accessor import Monitor
from signals import ar

STEPS = [600, 1200, 1800]


def steps(seed=0):
    """A pulse at one sample a second, with clear changes at STEPS, two spikes and a gap."""
    x = np.repeat([70, 82, 66, 90], 600) + 2 * ar(0.5)(np.random.default_rng(seed), 2400)
    x[[300, 1500]] = 250
    x[900:905] = np.nan
    return pd.Series(x, pd.date_range("2026-03-01", periods=2400, freq="s"), name="hr")


def study():
    """Three subjects in order of time, of whom the last joins late."""
    subjects = {
        name: pd.DataFrame({"hr": steps(k), "power": -3 * steps(k + 10)})[start:]
        for k, (name, start) in enumerate({"ann": 0, "bo": 0, "cy": 1000}.items())
    }
    frame = pd.concat(subjects, names=["subject", "time"]).reset_index()
    return frame.sort_values("time", kind="stable", ignore_index=True)


def restored(monitor):
    return Monitor.from_dict(json.loads(json.dumps(monitor.to_dict(), allow_nan=False)))
