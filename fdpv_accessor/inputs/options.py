"""The users' options: their types, their defaults, and the checks that come before any work."""

import difflib
import math
import numbers
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from . import durations
from .durations import Duration, parse_duration
lazy from ..models import MODELS

ModelName = Literal[
    "mean", "slope", "variance", "meanvar", "regression", "response", "spectrum", "shape"
]
Numbering = Literal["segment", "state"]
Span = str | timedelta | np.timedelta64
Size = int | Span
Windows = Size | Sequence[Size] | None
Names = Hashable | Sequence[Hashable] | None
type Covariates = pd.Series | pd.DataFrame | xr.DataArray | xr.Dataset | NDArray[Any] | Names

# Counts are cut here to fit the kernels' integers; no series is longer.
LARGEST_COUNT = 2**60
# The bands of heart-rate variability, in Hz (Task Force of the ESC and NASPE, 1996).
HRV_BANDS = frozendict(lf=(0.04, 0.15), hf=(0.15, 0.4))


class Units(TypedDict, total=False):
    time_unit: str | None
    slope_per: float | Span | None


class DerivativeOptions(Units, total=False):
    model: ModelName


class CandidateOptions(DerivativeOptions, total=False):
    noise: Literal["auto", "iid"]


class FitOptions(Units, total=False):
    period: Windows
    exog: Covariates
    weights: Covariates


class SharedOptions(DerivativeOptions, total=False):
    n_changes: int | None
    min_size: Size | None
    exog: Covariates
    weights: Covariates


class PlscOptions(SharedOptions, total=False):
    penalty: float | None


class ModelOptions(SharedOptions, CandidateOptions, FitOptions, total=False):
    min_change: float | Mapping[Hashable, float] | None
    max_gap: float | Span | None
    continuous: bool
    at: Any
    states: Literal["auto"] | int | None
    bands: Literal["hrv"] | Mapping[str, tuple[float, float]] | None


class SegmentOptions(ModelOptions, total=False):
    A: Windows
    p1: float
    p2: float | None


class MonitorOptions(TypedDict, total=False):
    model: Literal["mean", "variance", "meanvar"]
    A: Windows
    min_change: float | Mapping[Hashable, float] | None
    direction: Literal["both", "up", "down"]
    time_unit: str | None


def count(name: str, value: Any, least: int = 0, alternative: str = "") -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name}={value!r} must be a whole number{alternative}.")
    if int(value) < least:
        raise ValueError(f"{name}={value!r} must be at least {least}.")
    return min(int(value), LARGEST_COUNT)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}={value!r} must be True or False.")
    return bool(value)


def _size(name: str, value: Any, least: int = 1) -> int | Duration:
    if isinstance(value, durations.TYPES):
        return parse_duration(name, value)
    return count(name, value, least, " of samples, or a duration such as '5min'")


def _sizes(name: str, value: Any, least: int = 1) -> tuple[int | Duration, ...]:
    values = list(value) if pd.api.types.is_list_like(value) else [value]
    if not values:
        raise ValueError(f"{name}={value!r} holds no window or period. Leave it out, or use None.")
    return tuple(_size(name, each, least) for each in values)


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


def _amounts(name: str, value: Any) -> float | dict[Hashable, float]:
    if isinstance(value, Mapping):
        return {key: _amount(f"{name}[{key!r}]", each) for key, each in value.items()}
    return _amount(name, value)


def _distance(name: str, value: Any) -> float | Duration:
    if isinstance(value, durations.TYPES):
        return parse_duration(name, value)
    if not 0 < (distance := _number(name, value)) < math.inf:
        raise ValueError(f"{name}={value!r} must be positive and finite.")
    return distance


def _unit(name: str, value: Any) -> Duration:
    if not isinstance(value, durations.TYPES):
        raise TypeError(f"{name}={value!r} must name a unit, such as 's' or 'ms'.")
    return parse_duration(name, value)


def _choice(name: str, value: Any, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"{name}={value!r} is unknown. Choose from {', '.join(map(repr, known))}.")
    return value


def _model(name: str, value: Any) -> str:
    return _choice(name, value, MODELS)


def _states(name: str, value: Any) -> int | str:
    return (
        value
        if isinstance(value, str) and value == "auto"
        else count(name, value, 1, ", or 'auto'")
    )


def _bands(name: str, value: Any) -> dict[str, tuple[float, float]]:
    if isinstance(value, str) and value == "hrv":
        return dict(HRV_BANDS)
    if not isinstance(value, Mapping) or not value:
        raise TypeError(f"{name}={value!r} must be 'hrv', or a dict such as {{'alpha': (8, 12)}}.")
    bands = {}
    for key, edges in value.items():
        where = f"{name}[{key!r}]"
        if np.ndim(edges) != 1 or len(edges) != 2:
            raise TypeError(f"{where}={edges!r} must be a pair of frequencies, (low, high).")
        low, high = bands[str(key)] = _amount(where, edges[0]), _amount(where, edges[1])
        if low >= high:
            raise ValueError(f"{where}={edges!r} must have its lower frequency first.")
    return bands


def _option(check: Callable[[str, Any], Any], default: Any = None) -> Any:
    return field(default=default, metadata={"check": check})


@dataclass
class Options:
    """Every option of every method, checked. What a method does not take keeps its default."""

    model: str = _option(_model, "mean")
    A: tuple[int | Duration, ...] = _option(_sizes, ())
    p1: float = _option(_level, 0.05)
    p2: float | None = _option(_level)
    noise: str = _option(partial(_choice, known=("auto", "iid")), "auto")
    n_changes: int | None = _option(count)
    penalty: float | None = _option(_amount)
    min_size: int | Duration | None = _option(_size)
    min_change: float | dict[Hashable, float] | None = _option(_amounts)
    max_gap: float | Duration | None = _option(_distance)
    continuous: bool = _option(flag, False)
    time_unit: Duration | None = _option(_unit)
    slope_per: float | Duration | None = _option(_distance)
    period: tuple[int | Duration, ...] = _option(partial(_sizes, least=2), ())
    bands: dict[str, tuple[float, float]] | None = _option(_bands)
    states: int | str | None = _option(_states)
    direction: str | None = _option(partial(_choice, known=("both", "up", "down")))
    # These three are checked against the data.
    weights: Any = _option(lambda _, value: value)
    exog: Any = _option(lambda _, value: value)
    at: Any = _option(lambda _, value: value)
    creeps: bool = True  # False for a stored table of responses that has no `drift`
    exact: bool = False  # penalised least squares, not the filtered derivative

    def as_json(self) -> dict[str, Any]:
        """The options that are set, for the record in `attrs`."""
        record = {
            name: _as_json(value)
            for name, value in vars(self).items()
            if value is not None and name in _RECORDED
        }
        if not self.period:
            del record["period"]
        return {"method": "plsc" if self.exact else "segment"} | record


_CHECKS = {f.name: f.metadata["check"] for f in fields(Options) if f.metadata}
_RECORDED = _CHECKS.keys() - {"exog", "at", "weights"}
_OPTIONAL = {f.name for f in fields(Options) if f.default in (None, ())}
# Options that fix the boundaries or their number, and what cannot apply then.
_EXCLUSIONS = {
    "n_changes": ("min_change", "penalty", "states"),
    "at": ("A", "p2", "n_changes", "min_size", "min_change"),
}
_ONLY_FOR = {"continuous": "slope", "bands": "spectrum"}


def _as_json(value: Any) -> Any:
    if isinstance(value, Duration):
        return value.text
    if isinstance(value, tuple):
        return [*map(_as_json, value)] or None
    return {str(k): _as_json(v) for k, v in value.items()} if isinstance(value, dict) else value


def checked(method: str, known: Any, given: Mapping[str, Any], **own: Any) -> Options:
    """The `given` options of a method that takes those of the TypedDict `known`, and its `own`."""
    for name in given.keys() - known.__optional_keys__:
        if method == "plsc" and name in SegmentOptions.__optional_keys__:
            raise TypeError(
                f"plsc() got an unexpected keyword argument {name!r}, which is an option of "
                f"segment(). Use segment({name}=...)"
                + (", or pass a sine and a cosine as exog." if name == "period" else ".")
            )
        hints = difflib.get_close_matches(name, known.__optional_keys__, 1)
        raise TypeError(
            f"{method}() got an unexpected keyword argument {name!r}."
            + (f" Did you mean {hints[0]!r}?" if hints else "")
        )
    given = {
        name: value
        for name, value in {**given, **own}.items()
        if value is not None or name not in _OPTIONAL
    }
    options = Options(**{name: _CHECKS[name](name, value) for name, value in given.items()})
    for name in _EXCLUSIONS.keys() & given.keys():
        for other in _EXCLUSIONS[name]:
            if other in given:
                raise ValueError(
                    f"{name} fixes the boundaries or their number, so {other}={given[other]!r} "
                    "cannot apply. Give one of them."
                )
    for name, model in _ONLY_FOR.items():
        if getattr(options, name) and options.model != model:
            raise ValueError(
                f"{name}={given[name]!r} needs model={model!r}, not {options.model!r}."
            )
    if method == "plsc":
        options.exact, options.noise = True, "iid"
    elif method in ("derivative", "candidates") and len(options.A) != 1:
        raise TypeError(f"A={given.get('A')!r} must be one window here: samples or a duration.")
    return options
