"""The examples, run as a user runs them."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from recording import read_recording

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(folder, script, *arguments):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize(
    ("command", "says", "picture"),
    [
        (["heartbeat.py"], "2019-09-20 14:10:03", "heartbeat.png"),
        (["hrv.py"], "simulated", "hrv.png"),
        (["paper.py", "--runs", "5"], "FDpV refined", "hats.png"),
        (["study.py"], "simulated", "study.png"),
        (["grid.py"], "simulated", "grid.png"),
    ],
)
def test_each_example_runs(command, says, picture, tmp_path):
    done = run(tmp_path, *command)
    assert done.returncode == 0, done.stderr
    assert says in done.stdout
    assert (tmp_path / picture).stat().st_size > 5000


def test_the_examples_take_files(tmp_path, rng):
    values = rng.normal(0, 0.3, (2, 2, 120)) + np.repeat([0, 5], 60) * np.eye(2)[..., None]
    time = pd.date_range("2000", periods=120, freq="MS")
    array = xr.DataArray(values, {"time": time}, ("y", "x", "time"), "t2m")
    array.to_netcdf(tmp_path / "t.nc")
    assert "2 of 4 cells" in run(tmp_path, "grid.py", "t.nc").stdout
    array[0].to_dataframe().to_csv(tmp_path / "t.csv")
    done = run(tmp_path, "study.py", "t.csv", "--column", "t2m", "--on", "time", "--by", "x")
    assert "2005-01-01" in done.stdout
    assert (
        "'rr_ms' is not a column"
        in run(tmp_path, "study.py", "t.csv", "--on", "time", "--by", "x").stderr
    )


@pytest.mark.parametrize("unit", [1, 1000], ids=["ms", "s"])
def test_hrv_reports_a_known_power_in_ms(unit, tmp_path, rng):
    seconds = np.arange(1200) * 0.8
    breathing = np.repeat([40, 10], 600) * np.sin(2 * np.pi * 0.25 * seconds)
    rr = (800 + breathing + rng.normal(0, 3, 1200)) / unit
    rr[300] *= 2  # a missed beat
    pd.DataFrame({"time_s": seconds, "rr": rr}).to_csv(tmp_path / "rr.csv", index=False)
    done = run(tmp_path, "hrv.py", "rr.csv")
    assert done.returncode == 0, done.stderr
    assert "simulated" not in done.stdout
    rows = [line for line in done.stdout.splitlines() if line.count(" ") > 8 and "," not in line]
    table = pd.read_csv(io.StringIO("\n".join(rows)), sep=r"\s+")
    assert len(table) <= 3
    assert table["power_hf"].iloc[[0, -1]].tolist() == pytest.approx(
        [40**2 / 2, 10**2 / 2], rel=0.2
    )


def test_hrv_explains_itself(tmp_path):
    assert "RMSSD" in run(tmp_path, "hrv.py", "--help").stdout
    assert "not beat intervals" in run(tmp_path, "hrv.py", EXAMPLES / "data" / "ride.csv").stderr


def test_the_ride_has_its_efforts_and_rests():
    hr = read_recording(EXAMPLES / "data" / "ride.csv")
    table = hr.fdpv.segment()
    assert 10 < len(table) < 30
    assert (hr - hr.fdpv.fitted(table)).std() < hr.std() / 2.5
    assert 5 < len(hr.fdpv.segment(A="5min")) < len(table)


@pytest.fixture
def beats(rng):
    """Intervals with a breathing rhythm whose power is 800 ms²."""
    rr = 800 + 40 * np.sin(2 * np.pi * 0.2 * np.arange(400)) + rng.normal(0, 3, 400)
    return pd.Series(rr.round(1), rr.cumsum() / 1000, name="rr")


@pytest.mark.parametrize(("name", "seconds"), [("time_min", 60), ("Time (ms)", 1e-3), (None, 1)])
def test_hrv_finds_the_times_of_the_beats(name, seconds, beats, tmp_path):
    beats.index = (beats.index / seconds).rename(name)
    beats.to_csv(tmp_path / "rr.csv.gz", index=bool(name), header=bool(name))
    done = run(tmp_path, "hrv.py", "rr.csv.gz")
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(io.StringIO(done.stdout), sep=r"\s+", nrows=1)
    assert table["power_hf"].iloc[0] == pytest.approx(800, rel=0.2)


def test_hrv_refuses_times_that_do_not_fit_the_beats(beats, tmp_path):
    beats.set_axis(beats.index / 60).rename_axis("time").to_csv(tmp_path / "rr.csv")
    assert "Give its --time-unit" in run(tmp_path, "hrv.py", "rr.csv").stderr


def test_a_study_of_several_recordings_for_each_subject(beats, tmp_path):
    recording = beats.rename("RR_MS").rename_axis("TIME_S")
    keys = [("1.1", "rest"), ("1.1", "walk"), ("1.10", "rest")]
    study = pd.concat(dict.fromkeys(keys, recording), names=["SUBJECT", "TASK"])
    study.to_csv(tmp_path / "study.csv", sep=";")
    refusal = run(tmp_path, "study.py", "study.csv").stderr
    assert "starts again" in refusal and "--by" in refusal and "Traceback" not in refusal
    done = run(tmp_path, "study.py", "study.csv", "--by", "subject", "--by", "task")
    assert done.returncode == 0, done.stderr
    assert [tuple(line.split()[1:3]) for line in done.stdout.splitlines()[1:4]] == keys
