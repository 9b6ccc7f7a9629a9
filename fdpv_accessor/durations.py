"""Lengths of time, as users write them."""

import datetime
import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SECONDS_PER_YEAR = 365.25 * 86400
# No run of whole months is more than this over its average length.
CALENDAR_SLACK = 2 * 86400
_CALENDAR = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*(year|month)s?\s*", re.IGNORECASE)
TYPES = (str, datetime.timedelta, np.timedelta64, pd.offsets.BaseOffset)


class Duration(NamedTuple):
    seconds: float
    text: str  # as the user gave it

    @property
    def longest(self) -> "Duration":
        """For a count of months or years, the most that it can be on the calendar."""
        if _CALENDAR.fullmatch(self.text) and self.seconds >= SECONDS_PER_YEAR / 12:
            return Duration(self.seconds + CALENDAR_SLACK, self.text)
        return self


def parse_duration(name: str, value: Any) -> Duration:
    """A Timedelta, a string that it parses, a bare unit, or a count of years or months."""
    try:
        seconds = _seconds(value)
    except (ValueError, TypeError, OverflowError):
        seconds = math.nan
    if not seconds > 0:
        raise ValueError(
            f"{name}={value!r} is not a positive duration. "
            "Give a number with its unit, such as '30s', '5min', '1 month' or '2 years'."
        )
    return Duration(seconds, str(value))


def _seconds(value: Any) -> float:
    if isinstance(value, str):
        if calendar := _CALENDAR.fullmatch(value):
            return (
                float(calendar[1] or 1) * SECONDS_PER_YEAR / (1 if calendar[2][0] in "yY" else 12)
            )
        if not re.search("[A-Za-zµ:]", value):
            return math.nan  # pandas would read a bare number as nanoseconds
        if value.strip().isalpha():
            value = f"1{value.strip()}"
    return float(pd.Timedelta(value) / pd.Timedelta(1, "s"))
