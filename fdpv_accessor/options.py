"""The users' options, checked once and before any work."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any, Literal

import numpy as np
import pandas as pd

from . import durations
from .durations import Duration, parse_duration
from .models import MODELS, ModelInfo

ModelName = Literal["mean", "slope", "variance"]
NoiseName = Literal["auto", "iid"]
Span = str | timedelta | np.timedelta64
Size = int | Span
Windows = Size | Sequence[Size] | None

# Counts are cut here to fit the kernels' integers; no series is longer.
LARGEST_COUNT = 2**60


@dataclass
class Options:
    """Every option of every method. What a method does not take keeps its default."""

    model: ModelInfo = MODELS["mean"]
    exact: bool = False  # penalised least squares, not the filtered derivative
    A: tuple[int | Duration, ...] = ()
    p1: float = 0.05
    p2: float | None = None
    noise: str = "auto"
    n_changes: int | None = None
    penalty: float | None = None
    min_size: int | Duration | None = None
    min_change: float | None = None
    max_gap: float | Duration | None = None
    continuous: bool = False
    time_unit: Duration | None = None
    slope_per: float | Duration | None = None

    def as_json(self) -> dict[str, Any]:
        """The options that are set, for the record in `attrs`."""
        record: dict[str, Any] = {"method": "plsc" if self.exact else "segment"}
        for field in _FIELDS:
            if (value := getattr(self, field)) is not None:
                record[field] = value.text if isinstance(value, Duration) else value
        record["model"] = self.model.name
        record["A"] = [a.text if isinstance(a, Duration) else a for a in self.A] or None
        return record


_FIELDS = [field.name for field in fields(Options) if field.name != "exact"]


def segment_options(
    A: Windows = None,
    p1: float = 0.05,
    p2: float | None = None,
    *,
    model: ModelName = "mean",
    noise: NoiseName = "auto",
    n_changes: int | None = None,
    min_size: Size | None = None,
    min_change: float | None = None,
    max_gap: float | Span | None = None,
    continuous: bool = False,
    time_unit: str | None = None,
    slope_per: float | Span | None = None,
) -> Options:
    info = MODELS[_choice("model", model, MODELS)]
    if not isinstance(continuous, bool | np.bool_):
        raise TypeError(f"continuous={continuous!r} must be True or False.")
    if continuous and not info.needs_time:
        raise ValueError(f"continuous=True joins lines, so it needs model='slope', not {model!r}.")
    _not_both("n_changes", n_changes, "min_change", min_change)
    return Options(
        model=info,
        A=_windows(A, info),
        p1=_level("p1", p1),
        p2=None if p2 is None else _level("p2", p2),
        noise=_choice("noise", noise, ("auto", "iid")),
        n_changes=None if n_changes is None else count("n_changes", n_changes, 0),
        min_size=None if min_size is None else _size("min_size", min_size, 1),
        min_change=None if min_change is None else _amount("min_change", min_change),
        max_gap=_distance("max_gap", max_gap),
        continuous=bool(continuous),
        time_unit=None if time_unit is None else _time_unit(time_unit),
        slope_per=_distance("slope_per", slope_per),
    )


def plsc_options(
    *,
    model: ModelName = "mean",
    n_changes: int | None = None,
    penalty: float | None = None,
    min_size: Size | None = None,
    time_unit: str | None = None,
    slope_per: float | Span | None = None,
) -> Options:
    _not_both("n_changes", n_changes, "penalty", penalty)
    options = segment_options(
        model=model,
        noise="iid",
        n_changes=n_changes,
        min_size=min_size,
        time_unit=time_unit,
        slope_per=slope_per,
    )
    options.exact = True
    options.penalty = None if penalty is None else _amount("penalty", penalty)
    return options


def window_options(A: Size, p1: float = 0.05, **others: Any) -> Options:
    """The options of the methods that take exactly one window."""
    options = segment_options(A, p1, **others)
    if len(options.A) != 1:
        raise TypeError(f"A={A!r} must be one window here: a number of samples or a duration.")
    return options


def derivative_options(
    A: Size,
    *,
    model: ModelName = "mean",
    time_unit: str | None = None,
    slope_per: float | Span | None = None,
) -> Options:
    return window_options(A, model=model, time_unit=time_unit, slope_per=slope_per)


def count(name: str, value: Any, least: int, alternative: str = "") -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name}={value!r} must be a whole number{alternative}.")
    if int(value) < least:
        raise ValueError(f"{name}={value!r} must be at least {least}.")
    return min(int(value), LARGEST_COUNT)


def _size(name: str, value: Any, least: int) -> int | Duration:
    if isinstance(value, durations.TYPES):
        return parse_duration(name, value)
    return count(name, value, least, " of samples, or a duration such as '5min'")


def _windows(A: Any, model: ModelInfo) -> tuple[int | Duration, ...]:
    if A is None:
        return ()
    if not pd.api.types.is_list_like(A):
        return (_size("A", A, model.least_window),)
    if not (windows := tuple(_size("A", a, model.least_window) for a in A)):
        raise ValueError(f"A={A!r} holds no window. Use A=None for every scale.")
    return windows


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name}={value!r} must be a number.")
    return float(value)


def _level(name: str, value: Any) -> float:
    if not 0 < (level := _number(name, value)) < 1:
        raise ValueError(f"{name}={value!r} must be a probability between 0 and 1, such as 0.05.")
    return level


def _amount(name: str, value: Any) -> float:
    if not 0 <= (amount := _number(name, value)) < math.inf:
        raise ValueError(f"{name}={value!r} must be finite and not negative.")
    return amount


def _distance(name: str, value: Any) -> float | Duration | None:
    if value is None:
        return None
    if isinstance(value, durations.TYPES):
        return parse_duration(name, value)
    if not 0 < (distance := _number(name, value)) < math.inf:
        raise ValueError(f"{name}={value!r} must be positive and finite.")
    return distance


def _time_unit(value: Any) -> Duration:
    if not isinstance(value, durations.TYPES):
        raise TypeError(f"time_unit={value!r} must name a unit, such as 's' or 'ms'.")
    return parse_duration("time_unit", value)


def _choice(name: str, value: Any, known: Any) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"{name}={value!r} is unknown. Choose from {', '.join(map(repr, known))}.")
    return value


def _not_both(name: str, value: Any, other_name: str, other: Any) -> None:
    if value is not None and other is not None:
        raise ValueError(
            f"{name}={value!r} fixes the number of changes, so {other_name}={other!r} "
            "cannot apply. Give one of them."
        )
