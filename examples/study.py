"""Segment every subject of a study in one call.

    python examples/study.py [CSV --column rr_ms --on time_s --by subject]

The CSV is a long table, as pandas writes it. Without one, the study is simulated.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fdpv_accessor  # noqa: F401  (registers .fdpv)

PANELS = 4


def simulate(subjects: int = 200) -> pd.DataFrame:
    """Beat intervals of rest, exercise and recovery, with breathing and missed beats."""
    rng, parts = np.random.default_rng(0), []
    for subject in range(1, subjects + 1):
        rr = np.repeat(rng.normal((900, 520, 760), 30), rng.integers(300, 700, 3))
        rr *= 1 + 0.03 * np.sin(1.3 * np.arange(len(rr))) + rng.normal(0, 0.02, len(rr))
        rr[rng.random(len(rr)) < 0.003] *= 2
        parts.append(pd.DataFrame({"subject": subject, "time_s": rr.cumsum() / 1000, "rr_ms": rr}))
    return pd.concat(parts, ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("csv", nargs="?", type=Path)
    parser.add_argument("--column", default="rr_ms", help="the column to segment")
    parser.add_argument("--on", default="time_s", help="the column of times: numbers or ISO dates")
    parser.add_argument("--by", default="subject", help="the column of subjects")
    parser.add_argument("--model", default="mean")
    parser.add_argument("--plot", type=Path, default=Path("study.png"), help="where to save it")
    args = parser.parse_args()
    keys = {"on": args.on, "by": args.by}
    try:
        if args.csv is None:
            print("No file given: these data are simulated.")
            beats = simulate()
        else:
            beats = pd.read_csv(args.csv, index_col=False).dropna(how="all")
        if args.on in beats and not pd.api.types.is_numeric_dtype(beats[args.on]):
            beats[args.on] = pd.to_datetime(beats[args.on], format="ISO8601")
        table = beats.fdpv.segment(args.column, model=args.model, progress=True, **keys)
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"Cannot segment {args.csv}: {error}")

    level = "level" if "level" in table else "mean"  # not every model has a level
    columns = [args.by, "segment", "start", "n", level, "change", "significant", "n_outliers"]
    print(table[columns].to_string(max_rows=20, float_format="{:.5g}".format))
    print("Subjects by their number of segments:")
    print(table.groupby(args.by).size().value_counts().sort_index().to_string())
    first = beats[beats[args.by].isin(beats[args.by].unique()[:PANELS])]
    first.fdpv.plot(table, **keys)[0].figure.savefig(args.plot, dpi=110)
    print(f"Saved the plot as {args.plot}")


if __name__ == "__main__":
    main()
