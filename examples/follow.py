"""Follow a growing CSV of heart rates, print each alarm, and go on after a restart.

    python examples/follow.py CSV

The CSV is as for heartbeat.py, and a row counts once its line has ended. The whole file is read
again whenever it grows, and the monitor skips the rows that it has seen. Stop it with Ctrl-C.
To try it on a real bike ride:

    python examples/follow.py examples/data/ride.csv --once
"""

import argparse
import contextlib
import json
import sys
import time
from pathlib import Path

import pandas as pd
from recording import add_format_options, explaining, read_recording

from fdpv_accessor import Monitor


def load(state: Path, source: str) -> Monitor:
    """The saved monitor, or a new one. That of another stream would take these rows for late."""
    if not state.exists():
        return Monitor()
    match json.loads(state.read_text(encoding="utf-8")):
        case {"source": saved, "monitor": monitor} if saved == source:
            return Monitor.from_dict(monitor)
        case {"source": saved}:
            raise ValueError(f"it follows {saved}, not {source}. Give another --state.")
    raise ValueError("this script did not write it. Give another --state.")


def save(state: Path, source: str, monitor: Monitor) -> None:
    """By way of a draft, so that a crash cannot leave half a state."""
    draft = state.with_name(state.name + ".draft")
    draft.write_text(json.dumps({"source": source, "monitor": monitor.to_dict()}), encoding="utf-8")
    draft.replace(state)


def report(values: pd.Series, csv: Path, state: Path) -> None:
    """Print the alarms that the new rows raise, and save the monitor."""
    source = f"{values.name!r} in {csv.name}"
    with explaining(state, "go on from"):
        monitor = load(state, source)
    with explaining(csv, "follow"):
        alarms = monitor.update(values)
    # Printed before it is saved, so that a crash may repeat an alarm but cannot lose one.
    for alarm in alarms.itertuples():
        print(
            f"{alarm.detected}: {values.name} changed by {alarm.change:+.3g} to {alarm.level:.4g}, "
            f"starting at {alarm.start} (p = {alarm.p_adjusted:.1g})",
            flush=True,
        )
    with explaining(state, "save"):
        save(state, source, monitor)


def read(args: argparse.Namespace) -> pd.Series:
    how = args.time_format, args.decimal, args.encoding
    return read_recording(args.csv, args.time, args.column, *how, growing=True)


def follow(args: argparse.Namespace, state: Path) -> None:
    """A file that cannot be read may yet be written or mended, so that only gets a message."""
    last_size, last_problem = None, None
    while True:
        try:
            if (size := args.csv.stat().st_size) != last_size:
                report(read(args), args.csv, state)
                last_size, last_problem = size, None
        except (OSError, EOFError, ValueError) as error:
            if str(error) != last_problem:
                print(f"Waiting for {args.csv}: {error}", file=sys.stderr, flush=True)
            last_problem = str(error)
        time.sleep(args.every)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("csv", type=Path)
    parser.add_argument("--time", help="the column of times")
    parser.add_argument("--column", help="the column to watch")
    add_format_options(parser)
    parser.add_argument("--state", type=Path, help="where to save it; NAME.monitor.json by default")
    parser.add_argument("--every", type=float, default=1.0, help="the seconds between two looks")
    parser.add_argument("--once", action="store_true", help="read the new rows, and stop")
    args = parser.parse_args()
    if not args.every > 0:
        parser.error(f"--every must be more than 0 seconds, not {args.every:g}")
    state = args.state or Path(f"{args.csv.stem}.monitor.json")
    if args.once:
        with explaining(args.csv, "follow"):
            report(read(args), args.csv, state)
        return
    with contextlib.suppress(KeyboardInterrupt):
        follow(args, state)


if __name__ == "__main__":
    main()
