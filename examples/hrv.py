"""Find where heart-rate variability changes, and give each segment's LF, HF and RMSSD.

    python examples/hrv.py [CSV]

The CSV has a header, a column of times (dates, clock times or numbers) and one of beat intervals,
in milliseconds or seconds. It may also hold the intervals alone, one to a line. Without a file, the
recording is simulated. RMSSD is given in ms, and the powers in ms squared.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
from recording import add_format_options, explaining, read_recording

import fdpv_accessor  # noqa: F401  (registers .fdpv)

# Five minutes each: the mean interval, and the amplitudes at 0.1 Hz and 0.25 Hz, all in ms.
PHASES = [(900, 15, 45), (750, 40, 10), (850, 15, 35)]
# The words for a unit in the name of a column, such as time_min or "Time (ms)".
UNIT_WORDS = {"ms": "ms|msecs?|milli(second)?s", "min": "mins?|minutes?", "h": "h|hrs?|hours?"}
# The seconds that may pass between rows. Intervals may have been resampled, so there is room.
SHORTEST_STEP, LONGEST_STEP = 0.05, 10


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


def unit_of(times: pd.Index) -> str | None:
    """The unit of times that are numbers, by their name. A wrong one would move every band."""
    if not pd.api.types.is_numeric_dtype(times):
        return None
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(times.name))
    named = (u for u, w in UNIT_WORDS.items() if any(re.fullmatch(w, x.lower()) for x in words))
    unit = next(named, "s")
    steps = np.diff(np.unique(times)) * pd.Timedelta(1, unit).total_seconds()
    if len(steps) and not SHORTEST_STEP <= np.median(steps) <= LONGEST_STEP:
        raise ValueError(
            f"if {times.name!r} is in {unit}, the beats lie {np.median(steps):.3g} s apart. "
            "Give its --time-unit, such as ms or min."
        )
    return unit


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("csv", nargs="?", type=Path)
    parser.add_argument("--time", help="the column of times")
    parser.add_argument("--column", help="the column of beat intervals")
    parser.add_argument("--time-unit", help="of times that are numbers: by default as named, or s")
    add_format_options(parser)
    parser.add_argument("--plot", type=Path, default=Path("hrv.png"), help="where to save it")
    args = parser.parse_args()
    with explaining(args.csv):
        if args.csv is None:
            print("No file given: these data are simulated.")
            rr = simulate()
        else:
            how = args.time_format, args.decimal, args.encoding
            rr = read_recording(args.csv, args.time, args.column, *how, needs_times=False)
            rr = in_milliseconds(rr)
        unit = args.time_unit if pd.api.types.is_numeric_dtype(rr.index) else None
        if rr.index.name is None:  # no times, but each beat ends its interval
            rr, unit = rr.set_axis(pd.Index(rr.cumsum() / 1000, name="time_s")), "s"
        unit = unit or unit_of(rr.index)
        # LF needs about two minutes of beats.
        table = rr.fdpv.segment(model="spectrum", bands="hrv", min_size="2min", time_unit=unit)

    columns = ["start", "n", "power_lf", "power_hf", "lf_hf", "rmssd", "significant"]
    print(table[columns].to_string(index=False, float_format="{:.2f}".format))
    rr.fdpv.plot(table).figure.savefig(args.plot, dpi=110)
    print(f"Saved the plot as {args.plot}")


if __name__ == "__main__":
    main()
