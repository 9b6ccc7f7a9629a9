"""Lengths of time, as users write them. pandas' own parser misreads "1,5h", "P1M" and "MS"."""

import datetime
import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

DAY = 86400.0
TYPES = (str, datetime.timedelta, np.timedelta64, pd.offsets.BaseOffset)

# Each unit's spellings, of which UDUNITS reads the first, and its (seconds, days, months).
_UNITS: dict[tuple[str, ...], tuple[float, float, float]] = {
    ("ns", "n", "nano", "nanosecond"): (1e-9, 0, 0),
    ("us", "u", "µs", "micro", "microsecond"): (1e-6, 0, 0),
    ("ms", "l", "milli", "millisecond"): (1e-3, 0, 0),
    ("s", "sec", "second"): (1, 0, 0),
    ("min", "m", "t", "minute"): (60, 0, 0),
    ("h", "hr", "hour"): (3600, 0, 0),
    ("day", "d"): (0, 1, 0),
    ("week", "w", "wk"): (0, 7, 0),
    ("month", "mo"): (0, 0, 1),
    ("year", "y", "yr"): (0, 0, 12),
}
_SPELLINGS = {
    spelling: size
    for names, size in _UNITS.items()
    for name in names
    for spelling in ([name, name + "s"] if len(name) > 1 and name[-1] != "s" else [name])
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_TERM = re.compile(rf"[\s+]*({_NUMBER})?\s*([a-zµ]+)(?:,\s)?", re.IGNORECASE)
_CLOCK = re.compile(r"[\s+]*(\d+):(\d\d):(\d\d\.?\d*)\s*$")
_ISO = re.compile("P{0}Y)?{0}M)?{0}W)?{0}D)?(?:T{0}H)?{0}M)?{0}S)?)?".format(f"(?:({_NUMBER})"))
_OFFSETS = {
    "Day": (1, "D"),
    "Week": (7, "D"),
    "Month": (1, "month"),
    "Quarter": (3, "month"),
    "Year": (1, "year"),
}
# The months of four years, in each calendar of the CF conventions.
_COMMON_YEAR = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
_LEAP_YEAR = [31, 29, *_COMMON_YEAR[2:]]
_MONTHS = {"360_day": [30] * 48, "noleap": _COMMON_YEAR * 4, "all_leap": _LEAP_YEAR * 4}


class Duration(NamedTuple):
    """Elapsed seconds, days of the local clock and months of the calendar, which add up."""

    elapsed: float
    days: float
    months: float
    text: str

    def seconds(self, calendar: str = "standard", extreme: Any = np.mean) -> float:
        """Its length, with the months at their mean, or at their `np.min` or `np.max`."""
        if not self.months:
            return self.elapsed + self.days * DAY
        lengths = np.array(_MONTHS.get(calendar, _COMMON_YEAR * 3 + _LEAP_YEAR))
        whole = int(self.months) % len(lengths)
        runs = np.tile(lengths, 2).cumsum()
        days = extreme(runs[whole : whole + len(lengths)] - runs[: len(lengths)])
        return float(
            self.elapsed + (self.days + days + (self.months - whole) * lengths.mean()) * DAY
        )

    def udunits(self, calendar: str = "standard") -> str:
        """As a unit of the CF conventions, in which a year is never one of 360 or 365 days."""
        for (name, *_), size in reversed(_UNITS.items()):
            unit = Duration(*size, name)
            count = self.seconds(calendar) / unit.seconds()
            if math.isclose(count, round(count)) and (not unit.months or self.months):
                if unit.days == 7 and not self.days:
                    continue
                return name if round(count) == 1 else f"{round(count)} {name}"
        return f"{self.seconds(calendar):g} s"


SECOND = Duration(1, 0, 0, "s")


def parse_duration(name: str, value: Any) -> Duration:
    text = _as_text(value)
    duration = Duration(*_parts(text), text)
    if not 0 < duration.seconds() < math.inf:
        raise ValueError(
            f"{name}={value!r} is not a positive duration. Give a number with its unit, such as "
            "'30s', '1.5h', '2 weeks', '1 month' or '2 years'."
        )
    return duration


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, np.timedelta64):
        unit = np.datetime_data(value.dtype)[0]
        if unit in ("Y", "M"):
            return f"{value.astype('m8[M]').astype(int)} months"
        return "" if unit == "generic" else str(pd.Timedelta(value))
    if isinstance(value, datetime.timedelta | pd.offsets.Tick):
        return str(pd.Timedelta(value))
    if type(value) is pd.DateOffset:
        return " ".join(
            f"{value.n * count} {unit}" for unit, count in (value.kwds or {"days": 1}).items()
        )
    count, unit = _OFFSETS.get(re.sub("Begin|End", "", type(value).__name__), (0, ""))
    return f"{count * value.n} {unit}"


def _parts(text: str) -> tuple[float, float, float]:
    """(seconds, days, months), or zeros for text that has no sure meaning."""
    if iso := _ISO.fullmatch(text.strip()):
        units = ("year", "month", "week", "day", "h", "min", "s")
        text = " ".join(
            f"{count}{unit}" for count, unit in zip(iso.groups(), units, strict=True) if count
        )
    total, at = np.zeros(3), 0
    if clock := _CLOCK.search(text):
        total[0], text = (
            np.dot([float(part) for part in clock.groups()], [3600, 60, 1]),
            text[: clock.start()],
        )
    text = text.rstrip().removesuffix(",")
    while at < len(text):
        term = _TERM.match(text, at)
        # In pandas' frequencies a capital M is a month.
        if (
            not term
            or term[2].lower() not in _SPELLINGS
            or term[2] in ("M", "MS", "Ms")
            or (at and not term[1])
        ):
            return 0, 0, 0
        total, at = total + float(term[1] or 1) * np.array(_SPELLINGS[term[2].lower()]), term.end()
    return float(total[0]), float(total[1]), float(total[2])
