"""Rerun the simulation study of Bertrand, Fhima and Guillin (2010).

    python examples/paper.py [--runs 1000]

The paper gives n, the change points and the range of the jumps. The levels within that range and
the window for the mean are ours, so the comparison with its figures is approximate.
"""

import argparse
import time
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import fdpv_accessor  # noqa: F401  (registers .fdpv)

P1, P2 = 0.05, 1e-5


@dataclass
class Experiment:
    model: str
    cuts: tuple[int, ...]
    levels: tuple[float, ...]
    sigma: float
    A: int

    @property
    def signal(self) -> np.ndarray:
        parameter = np.repeat(self.levels, np.diff(self.cuts))
        return parameter.cumsum() if self.model == "slope" else parameter

    def draw(self, rng: np.random.Generator) -> pd.Series:
        return pd.Series(rng.normal(self.signal, self.sigma))


KINKS = (0, 250, 550, 850, 1150, 1400)
EXPERIMENTS = {
    "means": Experiment(
        "mean", (0, 647, 1616, 2766, 3300, 4000, 5000), (0, 1.25, 0.25, 0.75, 1.5, 0.5), 1, 300
    ),
    "slopes": Experiment("slope", KINKS, (1, -2, 3, -1, 2.5), 30, 100),
    "small slopes": Experiment("slope", KINKS, (0.2, 1.2, 0.4, -0.35, 0.55), 30, 100),
}


def as_published(series: pd.Series, experiment: Experiment) -> pd.DataFrame:
    candidates = series.fdpv.candidates(experiment.A, P1, model=experiment.model, noise="iid")
    starts = candidates["start_pos"][candidates["p_value"] < P2].tolist()
    table = pd.DataFrame({"start_pos": [0, *starts], "stop_pos": [*starts, len(series)]})
    return table.assign(slope=np.nan) if experiment.model == "slope" else table


METHODS = {
    "FDpV as published": as_published,
    "FDpV refined": lambda series, e: series.fdpv.segment(e.A, P1, P2, model=e.model),
    "PLSC": lambda series, e: series.fdpv.plsc(model=e.model),
}


def measure(method, experiment: Experiment, runs: int, bar: tqdm) -> dict[str, str]:
    rng, truth = np.random.default_rng(0), np.array(experiment.cuts[1:-1])
    method(experiment.draw(rng), experiment)  # compiles
    errors, fits, seconds = [], [], []
    for _ in range(runs):
        series = experiment.draw(rng)
        start = time.perf_counter()
        table = method(series, experiment)
        seconds.append(time.perf_counter() - start)
        fits.append(((series.fdpv.fitted(table) - experiment.signal) ** 2).mean())
        if len(table) == len(truth) + 1:
            errors.append(table["start_pos"].to_numpy()[1:] - truth)
        bar.update()
    tracemalloc.start()
    method(series, experiment)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    squared = np.mean(np.square(errors)) if errors else np.nan
    return {
        "right count": f"{len(errors) / runs:.1%}",
        "SECP": f"{squared * len(truth) / len(series) ** 2:.1e}",
        "RMSE, samples": f"{np.sqrt(squared):.1f}",
        "MISE": f"{np.mean(fits):.2g}",
        "memory, MB": f"{peak / 1e6:.2f}",
        "time, ms": f"{1e3 * np.median(seconds):.2f}",
    }


def study(runs: int = 1000) -> pd.DataFrame:
    with tqdm(total=runs * len(EXPERIMENTS) * len(METHODS), unit="run") as bar:
        rows = [
            {"experiment": name, "method": label} | measure(method, experiment, runs, bar)
            for name, experiment in EXPERIMENTS.items()
            for label, method in METHODS.items()
        ]
    return pd.DataFrame(rows)


def draw_hats(path: Path) -> None:
    """Each change in the mean leaves a hat of width 2A in the filtered derivative."""
    means = EXPERIMENTS["means"]
    series = means.draw(np.random.default_rng(1)).rename("X").rename_axis("k")
    table = series.fdpv.segment(means.A, P1, P2, noise="iid")
    series.fdpv.plot(table, derivative=True).figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--plot", type=Path, default=Path("hats.png"), help="where to save it")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    print(study(args.runs).to_string(index=False))
    draw_hats(args.plot)
    print(f"Saved the plot as {args.plot}")
