"""Find where heart-rate variability changes, and give each segment's LF, HF and RMSSD.

    python examples/hrv.py [CSV]

The CSV has a header, a column of times (dates, clock times or seconds) and one of beat intervals,
in milliseconds or seconds. Without one, the recording is simulated. RMSSD is given in ms, and the
powers in ms squared.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from recording import read_recording

import fdpv_accessor  # noqa: F401  (registers .fdpv)

# Five minutes each: the mean interval, and the amplitudes at 0.1 Hz and 0.25 Hz, all in ms.
PHASES = [(900, 15, 45), (750, 40, 10), (850, 15, 35)]


def simulate() -> pd.Series:
    """Beat intervals of lying, standing and lying again."""
    rng, now, beats = np.random.default_rng(0), 0.0, {}
    while now < 300 * len(PHASES):
        mean, lf, hf = PHASES[int(now // 300)]
        waves = lf * np.sin(2 * np.pi * 0.1 * now) + hf * np.sin(2 * np.pi * 0.25 * now)
        interval = rng.normal(mean + waves, 10)
        now += interval / 1000
        beats[now] = interval
    return pd.Series(beats, name="rr_ms").rename_axis("time_s")


def in_milliseconds(rr: pd.Series) -> pd.Series:
    if 0.25 <= rr.median() <= 2.5:
        return (rr * 1000).rename("rr_ms")
    if 250 <= rr.median() <= 2500:
        return rr
    raise ValueError(
        f"the values of {rr.name!r}, around {rr.median():g}, are not beat intervals in ms or s. "
        "Choose another --column, or use heartbeat.py for heart rates."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("csv", nargs="?", type=Path)
    parser.add_argument("--time", help="the column of times")
    parser.add_argument("--column", help="the column of beat intervals")
    parser.add_argument("--time-format", help="such as '%%d/%%m/%%Y %%H:%%M:%%S'")
    parser.add_argument("--time-unit", default="s", help="of times that are numbers, such as ms")
    parser.add_argument("--decimal", choices=[".", ","], help="the decimal mark")
    parser.add_argument("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16")
    parser.add_argument("--plot", type=Path, default=Path("hrv.png"), help="where to save it")
    args = parser.parse_args()
    try:
        if args.csv is None:
            print("No file given: these data are simulated.")
            rr = simulate()
        else:
            how = args.time, args.column, args.time_format, args.decimal, args.encoding
            rr = in_milliseconds(read_recording(args.csv, *how))
        unit = args.time_unit if pd.api.types.is_numeric_dtype(rr.index) else None
        # LF needs about two minutes of beats.
        table = rr.fdpv.segment(model="spectrum", bands="hrv", min_size="2min", time_unit=unit)
    except (UnicodeError, LookupError) as error:
        sys.exit(f"{args.csv}: {error}. Give its --encoding, such as cp1252 or utf-16.")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot segment {args.csv}: {error}")

    columns = ["start", "n", "power_lf", "power_hf", "lf_hf", "rmssd", "significant"]
    print(table[columns].to_string(index=False, float_format="{:.2f}".format))
    rr.fdpv.plot(table).figure.savefig(args.plot, dpi=110)
    print(f"Saved the plot as {args.plot}")


if __name__ == "__main__":
    main()
