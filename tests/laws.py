"""Random cases of each model, option, length and noise, for the tests and the benchmarks."""

import numpy as np
import pandas as pd

from signals import LONG_MEMORY, NOISES, ar

# Noise of about unit spread, and the samples that it takes to forget.
MEMORIES = {"white": 1, "ar0.5": 3, "ar0.9": 19, "wander": 10, "heavy": 2, "spiky": 2}
# The shortest segment in which each setting must see a change under white noise.
SHORTEST = {"mean": 10, "at": 10, "exog": 20, "period": 30, "joint": 10, "meanvar": 20}
SHORTEST |= {"slope": 20, "regression": 40, "variance": 100, "spectrum": 400}


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def case(rng, setting, draw, n, segments, size):
    """The data, the options of the call, and the changes that it must find."""
    truth = np.arange(1, segments) * n // segments
    odd = truth.searchsorted(np.arange(n), "right") % 2
    noise, steps, cause = draw(rng, n), size * odd, ar(0.8)(rng, n)
    period = int(log_uniform(rng, 6, max(n / 2.5, 7)))
    cycle = 4 * noise.std() * np.sin(2 * np.pi * np.arange(n) / period)
    if setting == "joint":
        return pd.DataFrame({"a": noise + steps, "b": draw(rng, n)}), {"joint": True}, truth
    early = (truth if len(truth) else np.array([n // 2])) - n // segments // 30
    values, options = {
        "mean": (noise + steps, {}),
        "at": (noise + steps, {"at": early.tolist()}),
        "exog": (noise + steps + 3 * noise.std() * cause, {"exog": cause}),
        "period": (noise + steps + cycle, {"period": period}),
        "meanvar": (noise + steps, {"model": setting}),
        "slope": (noise + (2 * odd - 1).cumsum() * 3 * size * segments / n, {"model": setting}),
        "regression": (noise + (1 + steps) * cause, {"model": setting, "exog": cause}),
        "variance": (noise * (1 + steps / 2), {"model": setting}),
        "spectrum": (noise + steps / 2 * np.sin(0.9 * np.arange(n)), {"model": setting}),
    }[setting]
    return pd.Series(values), options, truth


def significant(data, **options):
    table = data.fdpv.segment(**options)
    return np.unique(table.loc[table["significant"], "start_pos"])


def is_seen(rng, setting, longest):
    """Whether the significant boundaries have an F1 of 0.9, for changes of 6 to 40 deviations."""
    name = rng.choice(list(MEMORIES))
    least = max(SHORTEST[setting], 5 * MEMORIES[name]) * (1 if name == "white" else 2)
    n = int(log_uniform(rng, 2 * least, longest))
    segments, size = int(log_uniform(rng, 2, n / least + 1)), log_uniform(rng, 6, 40)
    data, options, truth = case(rng, setting, NOISES[name], n, segments, size)
    found, margin = significant(data, **options), n / segments / 4
    hits = found.searchsorted(truth + margin, "right") > found.searchsorted(truth - margin)
    return 2 * hits.sum() >= 0.9 * (len(truth) + len(found))


def is_silent(rng, setting, longest):
    """Whether nothing is significant where nothing changes."""
    draws = [*(NOISES[name] for name in MEMORIES), *LONG_MEMORY.values(), NOISES["rain"]]
    n = int(log_uniform(rng, 2 * SHORTEST[setting], longest))
    data, options, _ = case(rng, setting, draws[rng.integers(len(draws))], n, 1, 0)
    return not len(significant(data, **options))
