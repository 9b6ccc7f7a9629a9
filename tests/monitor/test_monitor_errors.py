"""Bad input gets an error that names the cause, and the monitor loses nothing."""

import json

import pandas as pd
import pytest
from monitor_streams import steps, study

from fdpv_accessor import Monitor

HR = steps()
NEXT = HR[1000:1010]


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda m: m.update(NEXT.astype(object).mask(NEXT > 80, "off")), "real numbers.*'off'"),
        (lambda m: m.update(NEXT.reset_index(drop=True)), "same kind of time"),
        (lambda m: m.update(NEXT.tz_localize("UTC")), "with a time zone"),
        (lambda m: m.update(NEXT.set_axis(list("abcdefghij"))), "pd.to_datetime"),
        (lambda m: m.update(NEXT.to_frame()), "reads a Series"),
        (lambda m: m.update([70, 71]), "pd.Series"),
        (lambda m: m.push("off", NEXT.index[0]), "real numbers.*'off'"),
        (lambda m: m.push([70, 71]), "one value"),
        (lambda m: m.push(70.0), "same kind of time"),
    ],
)
def test_a_refused_chunk_loses_nothing(call, says):
    monitor = HR[:1000].fdpv.monitor()
    before = monitor.to_dict()
    with pytest.raises((TypeError, ValueError), match=says):
        call(monitor)
    assert monitor.to_dict() == before


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda m, rows: m.update(rows.drop(columns="hr")), "'hr'"),
        (lambda m, rows: m.update(rows.assign(hr="off")), "real numbers.*'off'"),
        (lambda m, rows: m.update(rows.assign(subject=b"dee")), "cannot save the label"),
        (lambda m, rows: m.push(70), "update"),
    ],
)
def test_a_refused_frame_adds_no_group(call, says):
    frame = study()
    monitor = frame[:1000].fdpv.monitor("hr", on="time", by="subject")
    before = monitor.to_dict()
    with pytest.raises((KeyError, TypeError, ValueError), match=says):
        call(monitor, frame[1000:])
    assert monitor.to_dict() == before


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"model": "slope"}, "cannot be monitored"),
        ({"direction": "left"}, "direction='left'"),
        ({"p1": 2}, "p1=2"),
        ({"period": 24}, "period"),
        ({"A": "5min"}, "needs times"),
        ({"min_change": {"hr": 1}}, "only on a DataFrame"),
    ],
)
def test_bad_options(options, says):
    with pytest.raises((TypeError, ValueError), match=says):
        pd.Series([70, 71]).fdpv.monitor(**options)


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (json.dumps, "json.loads"),
        (lambda state: {}, "no 'format'"),
        (lambda state: state | {"format": 99}, "format 99"),
        (lambda state: {k: v for k, v in state.items() if k != "octaves"}, "no 'octaves'"),
        (lambda state: state | {"streams": state["streams"] | {"shape": [2]}}, "checksum"),
    ],
)
def test_a_damaged_state(damage, says):
    with pytest.raises((TypeError, ValueError), match=says):
        Monitor.from_dict(damage(HR.fdpv.monitor().to_dict()))
