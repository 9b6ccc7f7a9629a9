"""States that were saved in format 1 must open, and go on, in every later release."""

import json
from pathlib import Path

import pandas as pd
import pytest
from monitor_streams import STEPS, steps, study

from fdpv_accessor import Monitor

FOLDER = Path(__file__).parent / "format1"


def stored(name):
    return Monitor.from_dict(json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")))


def test_a_series_goes_on():
    hr, monitor = steps().tz_localize("Asia/Tokyo"), stored("series")
    assert monitor.changes["start"].tolist() == [pd.Timestamp("2026-03-01 00:10+09:00")]
    assert monitor.update(hr)["start_pos"].tolist() == pytest.approx(STEPS[1:], abs=2)
    assert monitor.n_late == 1190


def test_a_study_goes_on_with_its_options():
    monitor = stored("study")
    monitor.update(study())
    assert monitor.n_late == 1900
    found = monitor.changes.groupby("subject")["start_pos"].agg(list)
    assert found["ann"] == pytest.approx([600, 1800], abs=2)
    assert found["cy"] == pytest.approx([800], abs=2)
