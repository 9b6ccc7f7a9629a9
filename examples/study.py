"""Segment every subject of a study in one call.

    python examples/study.py [CSV --column rr_ms --on time_s --by subject]

The CSV is a long table, with a header and a row for each sample. If a subject has several
recordings, repeat the option: --by subject --by task. Without a file, the study is simulated.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from recording import add_format_options, explaining, read_study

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
    parser.add_argument("--on", default="time_s", help="the column of times")
    parser.add_argument("--by", action="append", help="the column of subjects (default: subject)")
    parser.add_argument("--model", default="mean")
    add_format_options(parser)
    parser.add_argument("--plot", type=Path, default=Path("study.png"), help="where to save it")
    args = parser.parse_args()
    by = args.by or ["subject"]
    keys = {"on": args.on, "by": by}
    with explaining(args.csv):
        if args.csv is None:
            print("No file given: these data are simulated.")
            beats = simulate()
        else:
            how = args.time_format, args.decimal, args.encoding
            beats = read_study(args.csv, args.on, args.column, by, *how)
        table = beats.fdpv.segment(args.column, model=args.model, progress=True, **keys)

    level = "level" if "level" in table else "mean"  # not every model has a level
    columns = [*by, "segment", "start", "n", level, "change", "significant", "n_outliers"]
    print(table[columns].to_string(max_rows=20, float_format="{:.5g}".format))
    print("Subjects by their number of segments:")
    print(table.groupby(by).size().value_counts().sort_index().to_string())
    first = beats[beats.groupby(by, sort=False).ngroup() < PANELS]
    first.fdpv.plot(table, **keys)[0].figure.savefig(args.plot, dpi=110)
    print(f"Saved the plot as {args.plot}")


if __name__ == "__main__":
    main()
