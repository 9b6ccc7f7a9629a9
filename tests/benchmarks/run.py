"""Rewrite the manual's tables and pictures."""

import argparse
import os
import re
import sys
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "tests"), str(ROOT / "examples")]

import accuracy  # noqa: E402
import events  # noqa: E402
import matplotlib.pyplot as plt  # noqa: E402
import paper  # noqa: E402
import peers  # noqa: E402
import resources  # noqa: E402
import speed  # noqa: E402
import streams  # noqa: E402
import waveforms  # noqa: E402

import pages  # noqa: E402

LIBRARIES = ("numpy", "pandas", "numba")


def machine(environment="peers", others=("fastcpd", "skchange", "ruptures")):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    if environment:
        theirs = peers.ask(environment, "versions", ("numba", *others))
    else:
        theirs = "the same Python, with " + ", ".join(f"{name} {version(name)}" for name in others)
    return (
        f"Measured on {date.today()} on {cores} core{'s' * (cores > 1)} of an "
        f"{processor[1] if processor else os.uname().machine}, "
        f"with Python {sys.version.split()[0]}, {versions}. The peers ran on {theirs}."
    )


def pictures():
    for page in pages.PAGES:
        for block, _ in pages.run_page(page):
            if block["image"]:
                plt.savefig(page.parent / block["image"], dpi=90)
    paper.draw_hats(ROOT / "docs" / "images" / "hats.png")


TABLES = {
    "machine": machine,
    "peers": speed.against_peers,
    "slowdowns": speed.slowdowns,
    "groups": speed.groups,
    "variants": speed.variants,
    "methods": speed.methods,
    "first-use": resources.first_use,
    "memory": resources.memory,
    "cluster": resources.cluster,
    "laws": events.random_cases,
    "clean": accuracy.clean_signals,
    "rough": accuracy.rough_noise,
    "false": accuracy.false_changes,
    "honesty": accuracy.honesty,
    "stability": accuracy.stability,
    "promise": accuracy.promise,
    "calibration": accuracy.calibration,
    "paper": partial(paper.study, 500),
    "waveforms-machine": partial(machine, "clasp", ["claspy"]),
    "waveforms": waveforms.simulated,
    "waveforms-growth": waveforms.growth,
    "stream-quiet": streams.quiet,
    "stream-noises": streams.other_noises,
    "stream-delays": streams.delays,
    "stream-levels": streams.levels,
    "stream-memory": streams.memory,
    "stream-speed": streams.speed,
    "stream-groups": streams.groups,
    "stream-machine": partial(machine, None, ["river", "changepoint-online"]),
    "pictures": pictures,
}


def available(data):
    if not data:
        return TABLES
    real = {"real": partial(accuracy.real, data), "events": partial(events.real_events, data)}
    real["stream-events"] = partial(streams.real_events, data)
    labelled = {
        "waveforms-real": partial(waveforms.real, data),
        "fibrillation": partial(waveforms.fibrillation, data),
        "states": partial(waveforms.states, data),
    }
    return TABLES | real | labelled


def publish(name, result):
    """Put a text or a table between the markers of that name, in whichever page has them."""
    text = result
    if not isinstance(result, str):
        text = result.to_markdown(index=False, disable_numparse=True)
    print(f"\n{name}\n{text}", flush=True)
    for page in pages.PAGES:
        before, opening, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        if opening:
            rest = rest[rest.index("<!-- end -->") :]
            page.write_text(f"{before}{opening}\n{text}\n\n{rest}", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="as the page's markers name them, or pictures")
    parser.add_argument("--data", type=Path, help="the folder of real recordings")
    args = parser.parse_args()
    tables = available(args.data)
    if unknown := set(args.tables) - set(tables):
        parser.error(
            f"no table {sorted(unknown)} among {', '.join(tables)}; real recordings need --data"
        )
    for name in args.tables or tables:
        if (result := tables[name]()) is not None:
            publish(name, result)
            if name in accuracy.GRIDS:
                publish(f"{name}-best", accuracy.against_the_best(result))


if __name__ == "__main__":
    main()
