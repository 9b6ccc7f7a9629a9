"""The examples, run as a user runs them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from recording import read_recording

EXAMPLES = Path(__file__).parents[1] / "examples"
CLEAN = "time,hr\n2026-03-14 09:00:00,70\n2026-03-14 09:00:01,71.5\n2026-03-14 09:00:02,\n"
EXPECTED = pd.Series([70, 71.5, np.nan], pd.date_range("2026-03-14 09:00", periods=3, freq="s"))


def run(folder, script, *arguments):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize(
    ("command", "says", "picture"),
    [
        (["heartbeat.py"], "2019-09-20 14:10:03", "heartbeat.png"),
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


def test_the_ride_has_its_efforts_and_rests():
    hr = read_recording(EXAMPLES / "data" / "ride.csv")
    table = hr.fdpv.segment()
    assert 10 < len(table) < 30
    assert (hr - hr.fdpv.fitted(table)).std() < hr.std() / 2.5
    assert 10 < len(hr.fdpv.segment(A="5min", p2=1e-5)) < 30


def read(tmp_path, text, **options):
    (tmp_path / "hr.csv").write_bytes(text.encode())
    return read_recording(tmp_path / "hr.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("71.5", '"71,5"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My ride,\nExported,2026-03-15\n,\n" + CLEAN.replace("70\n", "70\n\n,\n"),
        "Name,Bob\nAge,42\n\n" + CLEAN,
        CLEAN.replace("2026-03-14", "14.03.2026"),
        CLEAN.replace("2026-03-14", "3/14/2026"),
        CLEAN.replace("2026-03-14", "14 Mar 2026"),
        CLEAN.replace(",\n", ",N/A\n").replace("time,hr", " Timestamp , Heart rate (bpm)"),
        "hr,power,time\n70,1,2026-03-14T09:00:00\n71.5,2,2026-03-14T09:00:01\n,3,2026-03-14T09:00:02",
    ],
)
def test_a_csv_as_people_save_it(text, tmp_path):
    pd.testing.assert_series_equal(
        read(tmp_path, text), EXPECTED, check_names=False, check_freq=False, check_index_type=False
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("2026-03-14", "03/04/2026"),
            "line 2.*day or the month first.*--time-format",
        ),
        (CLEAN.replace("71.5", "high"), "line 3: 'high'.*not a number"),
        (CLEAN.replace("09:00:01", "9 o'clock"), "line 3.*not a time"),
        (CLEAN.replace("09:00:01", "09:00:01+02:00"), "line 3: only some times have a zone"),
        (CLEAN.replace("71.5", "71,5"), "line 3 has more cells"),
        (CLEAN.replace("2026-03-14 09:00:01", ""), "line 3 has a value but no time"),
        (CLEAN.removeprefix("time,hr\n"), "no header"),
        ("t;rr\n1;980\n2;1,020\n", "line 3.*decimals or thousands"),
        ("time,a,b\n1,2,3\n", "--column"),
        ("time,hr\n23:59:59,60\n00:00:00,61\n", "line 3.*midnight"),
        ("time,hr\n" + "2026-03-14 09:00,60\n" * 30, "seconds were probably lost"),
        ("time,hr\n" + "1.71051E+12,60\n" * 30, "seconds were probably lost"),
        ("time,hr\n12:59:59,60\n01:00:00,61\n", "line 3.*12-hour clock"),
        ("time,hr\n15.03.26 12:58:00,60\n", "line 2: cannot tell.*--time-format"),
        ("time,hr\n43728.590313,60\n43728.590324,61\n", "spreadsheet's day number"),
        ("", "no header"),
    ],
)
def test_a_csv_that_could_be_misread_is_refused(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_an_afternoon_on_a_12_hour_clock(tmp_path):
    text = "time,hr\n3/15/2026 12:59:59 PM,60\n3/15/2026 1:00:00 PM,61\n"
    assert read(tmp_path, text).index.strftime("%H:%M").tolist() == ["12:59", "13:00"]
    with pytest.raises(ValueError, match="midnight"):
        read(tmp_path, "t,hr\n11:59:59 PM,60\n12:00:00 AM,61\n", time_format="%I:%M:%S %p")


def test_options_settle_what_is_ambiguous(tmp_path):
    text = CLEAN.replace("2026-03-14", "03/04/2026")
    assert read(tmp_path, text, time_format="%d/%m/%Y %H:%M:%S").index[0].month == 4
    assert read(tmp_path, "t;rr\n1;980\n2;1,020\n", decimal=".").tolist() == [980, 1020]
