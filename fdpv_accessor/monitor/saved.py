"""A monitor's state as JSON. It is stored data: every later release must open format 1.

`tests/monitor/format1` holds such states. The arrays are saved field by field, as compressed
little-endian bytes, so the format does not depend on the machine or on the order of the fields.
"""

import base64
import datetime
import json
import zlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.options import MonitorOptions, Options, checked
from ..kernels.stream_state import OCTAVE, STREAM, Records
from .bank import CHANGE, Bank
from .clock import Clock
from .layout import Layout

FORMAT = 1
type State = tuple[Options, Layout | None, Clock | None, Bank]

# The labels that JSON has no type for, and how each is read back.
_READERS: dict[str, Callable[[Any], Hashable]] = {
    "tuple": lambda parts: tuple(map(_label_from, parts)),
    "float": float,
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "timedelta": pd.Timedelta,
    "period": lambda parts: pd.Period(*parts),
}


def as_dict(options: Options, layout: Layout | None, clock: Clock | None, bank: Bank) -> dict:
    state = {
        "format": FORMAT,
        "options": _options_as_json(options),
        "layout": layout and _layout_as_json(layout),
        "clock": clock and asdict(clock),
        "streams": _packed(bank.streams),
        "octaves": _packed(bank.octaves),
        "changes": _packed(bank.all_changes()),
    }
    return state | {"checksum": _checksum(state)}


def from_dict(saved: Mapping[str, Any]) -> State:
    state = _verified(saved)
    options = _options_from(state["options"])
    changes = _unpacked(state["changes"], CHANGE)
    bank = Bank(
        options.p1,
        options.model,
        options.direction or "both",
        _unpacked(state["streams"], STREAM),
        _unpacked(state["octaves"], OCTAVE),
        [changes],
        len(changes),
    )
    layout = state["layout"] and _layout_from(state["layout"])
    return options, layout, state["clock"] and Clock(**state["clock"]), bank


def label_as_json(label: Any) -> Any:
    """A column's name or a group's key. It raises for one that cannot be saved."""
    match label:
        case None | str() | int():
            return label
        case np.bool_() | np.integer():
            return label.item()
        case float() | np.floating():
            return {"float": repr(float(label))}
        case tuple():
            return {"tuple": [*map(label_as_json, label)]}
        case datetime.datetime():
            return {"timestamp": label.isoformat()}
        case datetime.date():
            return {"date": label.isoformat()}
        case datetime.timedelta():
            return {"timedelta": str(pd.Timedelta(label))}
        case pd.Period():
            return {"period": [str(label), label.freqstr]}
    raise TypeError(
        f"A monitor cannot save the label {label!r}, of type {type(label).__name__}. Use text, "
        "numbers or dates for names and keys, as with astype(str)."
    )


def _label_from(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    [(kind, content)] = saved.items()
    return _READERS[kind](content)


def _verified(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The kernels trust their arrays, so nothing that is damaged may reach them."""
    if not isinstance(saved, Mapping):
        raise TypeError(
            f"from_dict() takes the dict that to_dict() made, not a {type(saved).__name__}. Read "
            "JSON text with json.loads first."
        )
    state = dict(saved)
    if "format" not in state:
        raise ValueError("This is not a saved monitor, or it is damaged: it has no 'format'.")
    if state["format"] != FORMAT:
        raise ValueError(
            f"This monitor was saved in format {state['format']!r}, but this release reads only "
            f"format {FORMAT}. Upgrade fdpv-accessor."
        )
    for part in ("options", "layout", "clock", "streams", "octaves", "changes", "checksum"):
        if part not in state:
            raise ValueError(f"The saved monitor is damaged: it has no {part!r}.")
    if state.pop("checksum") != _checksum(state):
        raise ValueError(
            "The saved monitor is damaged: its checksum does not match, so it was edited or cut "
            "short. Use an earlier copy, or start a new monitor and let it read the data again."
        )
    return state


def _checksum(state: dict[str, Any]) -> int:
    """A store of JSON may sort the keys, and write 1.0 as 1, so neither counts."""
    plain = json.loads(json.dumps(state, default=repr), parse_int=float)
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())


def _packed(records: Records) -> dict[str, Any]:
    fields = {}
    for name in records.dtype.names or ():
        values = np.ascontiguousarray(records[name], records[name].dtype.newbyteorder("<"))
        fields[name] = base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()
    return {"shape": list(records.shape), "fields": fields}


def _unpacked(packed: dict[str, Any], dtype: np.dtype[np.void]) -> Records:
    records = np.zeros(packed["shape"], dtype)
    for name in dtype.names or ():
        raw, field = zlib.decompress(base64.b64decode(packed["fields"][name])), records[name]
        field[...] = np.frombuffer(raw, field.dtype.newbyteorder("<")).reshape(field.shape)
    return records


def _options_as_json(options: Options) -> dict[str, Any]:
    record = options.as_json()
    saved = {name: record.get(name) for name in ("p1", *sorted(MonitorOptions.__optional_keys__))}
    if isinstance(options.min_change, dict):
        saved["min_change"] = [[label_as_json(k), v] for k, v in options.min_change.items()]
    return saved


def _options_from(saved: dict[str, Any]) -> Options:
    given = dict(saved)
    if isinstance(given["min_change"], list):
        given["min_change"] = {_label_from(k): v for k, v in given["min_change"]}
    p1 = given.pop("p1")
    return checked("Monitor", MonitorOptions, given, p1=p1)


def _layout_as_json(layout: Layout) -> dict[str, Any]:
    return {
        "variables": layout.variables and [*map(label_as_json, layout.variables)],
        "on": label_as_json(layout.on),
        "by": [*map(label_as_json, layout.by)],
        "groups": [[*map(label_as_json, key)] for key in layout.groups],
    }


def _layout_from(saved: dict[str, Any]) -> Layout:
    return Layout(
        saved["variables"] and [*map(_label_from, saved["variables"])],
        _label_from(saved["on"]),
        [*map(_label_from, saved["by"])],
        {tuple(map(_label_from, key)): k for k, key in enumerate(saved["groups"])},
    )
