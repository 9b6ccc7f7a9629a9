"""Segment a heart-rate recording, print the table and save the plot.

    python examples/heartbeat.py [CSV]

The CSV has a header, a column of times (dates, clock times or seconds) and one of heart rates or
beat intervals. It may be compressed as .gz, .bz2 or .xz. The default is a real bike ride: see
data/README.md.
"""

import argparse
from pathlib import Path

from recording import add_format_options, explaining, read_recording

import fdpv_accessor  # noqa: F401  (registers .fdpv)

RIDE = Path(__file__).parent / "data" / "ride.csv"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("csv", nargs="?", type=Path, default=RIDE)
    parser.add_argument("--time", help="the column of times")
    parser.add_argument("--column", help="the column to segment")
    add_format_options(parser)
    parser.add_argument("--plot", type=Path, default=Path("heartbeat.png"), help="where to save it")
    args = parser.parse_args()
    with explaining(args.csv):
        how = args.time_format, args.decimal, args.encoding
        hr = read_recording(args.csv, args.time, args.column, *how)
        table = hr.fdpv.segment()

    columns = ["start", "duration", "n", "level", "std", "change", "p_adjusted", "significant"]
    print(
        table[columns].to_string(
            float_format="{:.1f}".format, formatters={"p_adjusted": "{:.1g}".format}
        )
    )
    hr.fdpv.plot(table).figure.savefig(args.plot, dpi=110)
    print(f"Saved the plot as {args.plot}")


if __name__ == "__main__":
    main()
