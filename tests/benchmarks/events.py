"""The laws on random cases, and what was done to real people."""

import numpy as np
import pandas as pd
from accuracy import matches

import laws

# The seconds at which the laps of the trainer's file begin.
LAPS = [378, 979, 1350, 1951]


def random_cases(runs=400):
    rng = np.random.default_rng(11)

    def share(holds, setting, longest):
        return f"{np.mean([holds(rng, setting, longest) for _ in range(runs)]):.2f}"

    rows = [
        [
            f"`{setting}`",
            share(laws.is_seen, setting, 10**5),
            share(laws.is_silent, setting, 30_000),
        ]
        for setting in laws.SHORTEST
    ]
    return pd.DataFrame(rows, columns=["model or option", "changes seen", "noise silent"])


def protocols(heart):
    """Each recording's kind, its values, and the samples at which something was done."""
    postures = pd.read_csv(heart / "tilt_12726_changes.csv")["beat"].tolist()
    yield "changes of posture", pd.read_csv(heart / "tilt_12726_rr.csv")["rr_ms"], postures
    yield "laps on a trainer", pd.read_csv(heart / "indoor_trainer_hr.csv")["heart_rate"], LAPS
    for _, test in pd.read_csv(heart / "actes_cycle_tests_rr.csv.gz").dropna().groupby("subject"):
        yield "starts of exercise", test["rr_ms"], [int((test["power_w"] > 0).argmax())]


def in_means(values, size):
    """The significant boundaries in means of `size` samples, counted in samples."""
    means = values[: len(values) // size * size].reshape(-1, size).mean(axis=1)
    return size * laws.significant(pd.Series(means))


def nights(counts, minutes):
    """For each clear night, whether both going to bed and rising are significant."""
    days, hours = counts.reshape(-1, 24, 60).mean(axis=2), in_means(counts, minutes) / 60
    # Days start at 15:00. A night is clear if 02:00 to 05:00 is five times as quiet as the day.
    clear = 5 * days[:, 11:14].mean(axis=1) < days[:, [0, 1, 2, 21, 22, 23]].min(axis=1)
    for own in hours - 24 * np.flatnonzero(clear)[:, None]:
        yield ((own > 4) & (own < 12)).any() and ((own > 13) & (own < 22)).any()


def real_events(folder):
    rows = []
    for kind, series, truth in protocols(folder / "heart"):
        values = series.dropna().to_numpy(float)
        known = laws.significant(pd.Series(values), at=truth)
        ways = in_means(values, 1), in_means(values, 5), known
        rows.append([kind, len(truth), *(matches(truth, found.tolist(), 100) for found in ways)])
    columns = ["events", "count", "by search", "in means of 5", "at known times"]
    table = pd.DataFrame(rows, columns=columns).groupby("events", sort=False).sum()

    people = np.load(folder / "other" / "activity.npz").values()
    found = [[hit for counts in people for hit in nights(counts, size)] for size in (1, 5)]
    table = table.astype(object)
    table.loc["nights in wrist activity"] = len(found[0]), *map(sum, found), ""
    return table.reset_index()
