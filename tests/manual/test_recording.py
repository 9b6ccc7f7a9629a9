"""The reader behind the examples, on files as people save them."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from recording import read_recording, read_study

CLEAN = "time,hr\n2026-03-14 09:00:00,70\n2026-03-14 09:00:01,71.5\n2026-03-14 09:00:02,\n"
EXPECTED = pd.Series([70, 71.5, np.nan], pd.date_range("2026-03-14 09:00", periods=3, freq="s"))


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
        "Heart rate, over time\n" + CLEAN,
        "Date,Start time,Mean HR,Max HR\n14-03-2026,09:00:00,71,72\n" + CLEAN,
        CLEAN.replace("hr\n", "hr\nlocal,bpm\n"),
        CLEAN.replace("70\n", "70,\n# paused\ntime,hr\n"),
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
        (CLEAN.replace("09:00:01", "9 o'clock"), "line 3.*not read as a time"),
        (CLEAN.replace("09:00:01", "09:00:01+02:00"), "line 3.*only some have a zone"),
        (CLEAN.replace("71.5", "71,5"), "2 fields in line 3, saw 3"),
        (CLEAN.replace("2026-03-14 09:00:01", ""), "line 3.*has no time"),
        (CLEAN.removeprefix("time,hr\n"), "no header"),
        ("t;rr\n1;980\n2;1,020\n", "line 3.*decimals or thousands.*--decimal"),
        ("time,a,b\n1,2,3\n", "--column"),
        ("time,hr\n23:59:59,60\n00:00:00,61\n", "line 3.*midnight"),
        ("time,hr\n" + "2026-03-14 09:00,60\n" * 30, "with their seconds"),
        ("time,hr\n" + "1.71051E+12,60\n" * 30, "with their seconds"),
        ("time,hr\n12:59:59,60\n01:00:00,61\n", "line 3.*12-hour clock"),
        ("time,hr\n15.03.26 12:58:00,60\n", "line 2.*--time-format"),
        ("time,hr\n43728.590313,60\n43728.590324,61\n", "spreadsheet's day number"),
        ("time,hr\n141058,60\n141059,61\n141100,62\n141101,63\n", "line 4.*--time-format"),
        ("time,hr\n190909141045,60\n", "line 2.*--time-format"),
        ("time,hr\n12:30,60\n12:31,61\n", "line 2.*--time-format"),
        ("time,hr\n01:00:00,60\n01:00:01 PM,61\n", "line 3.*not read as a time"),
        ("time,hr\n11:59:59 PM,60\n12:00:00 AM,61\n", "line 3.*midnight"),
        ("Ride\n\n" + CLEAN.replace("71.5", "71,5"), "line 5, saw 3"),
        ("Ride\n\n" + CLEAN.replace("71.5", "high"), "line 5: 'high'"),
        ("time,hr\n1,\n2,\n", "'hr' holds no values"),
        ("time,hr\n", "no header"),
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
    text = "at,a (1),b\n141059,60,1\n141100,61,2\n"
    hr = read(tmp_path, text, time="at", column="a (1)", time_format="%H%M%S")
    assert dict(zip(hr.index.strftime("%X"), hr, strict=True)) == {"14:10:59": 60, "14:11:00": 61}


def test_another_encoding(tmp_path):
    (tmp_path / "hr.csv").write_text(CLEAN, "utf-16")
    assert read_recording(tmp_path / "hr.csv", encoding="utf-16").iloc[1] == 71.5


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("20190920141045", pd.Timestamp("2019-09-20 14:10:45")),
        ("20190920141045250", pd.Timestamp("2019-09-20 14:10:45.25")),
        ("20190920141045.25", pd.Timestamp("2019-09-20 14:10:45.25")),
        ("201909201410", pd.Timestamp("2019-09-20 14:10")),
        ("20190920", pd.Timestamp("2019-09-20")),
        ("20190920T141045Z", pd.Timestamp("2019-09-20 14:10:45Z")),
        ("2019-09-20 14:10:03 UTC", pd.Timestamp("2019-09-20 14:10:03Z")),
        ("20.09.2019 14:10:03 GMT", pd.Timestamp("2019-09-20 14:10:03Z")),
        ("2019-09-20 14:10:03 GMT+2", pd.Timestamp("2019-09-20 12:10:03Z")),
        ("2019-09-03 02:10:03 PM", pd.Timestamp("2019-09-03 14:10:03")),
        ("9/20/2019 2:10:03 pm UTC", pd.Timestamp("2019-09-20 14:10:03Z")),
        ("02:10:03 PM", pd.Timedelta("14:10:03")),
        ("12:10 am", pd.Timedelta("00:10:00")),
        ("25:10:03.5", pd.Timedelta("25:10:03.5")),
        ("1568988645", 1568988645),
        ("0.5", 0.5),
    ],
)
def test_spellings_of_a_time(written, meant, tmp_path):
    assert read(tmp_path, f"time,hr\n{written},60\n").to_dict() == {meant: 60}
    with pytest.raises(ValueError, match="line 3: 'Total' in column 'time'"):
        read(tmp_path, f"time,hr\n{written},60\nTotal,60\n")


@pytest.mark.parametrize("day", ["2019-10-27T", "2019-10-27 ", "27.10.2019 "])
@pytest.mark.parametrize("offset", ["+0{}:00", " +0{}00", "+0{}", " UTC+0{}:00"])
def test_the_end_of_summer_time(day, offset, tmp_path):
    text = f"time,hr\n{day}02:59:59{offset.format(2)},60\n{day}02:00:00{offset.format(1)},61\n"
    expected = pd.date_range("2019-10-27 00:59:59Z", periods=2, freq="s")
    assert read(tmp_path, text).index.tolist() == expected.tolist()


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_a_compressed_file(suffix, module, tmp_path):
    (tmp_path / f"hr.csv.{suffix}").write_bytes(module.compress(CLEAN.encode()))
    assert read_recording(tmp_path / f"hr.csv.{suffix}").iloc[1] == 71.5


@pytest.mark.parametrize("name", ["hr.csv.zip", "hr.xlsx", "ride.fit.gz"])
def test_other_formats_are_not_blamed_on_the_encoding(name, tmp_path):
    (tmp_path / name).write_bytes(b"PK\x03\x04\xff")
    with pytest.raises(ValueError, match="is not text"):
        read_recording(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "812.5\n790\n",
        "8.125e+02\n7.9e+02\n",
        "rr\n812.5\n\n790\n",
        "rr\nms\n812.5\n790\n",
        "RR (ms)\r\n812,5\r\n790\r\n",
        'Monday, at rest\n"intervals",\n"812.5",\nNA\n790,\n',
    ],
)
def test_a_file_of_intervals_alone(text, tmp_path):
    assert read(tmp_path, text, needs_times=False).to_dict() == {0: 812.5, 1: 790}
    with pytest.raises(ValueError, match="one column, and no times"):
        read(tmp_path, text)


@pytest.mark.parametrize("first", ["about 800", "#DIV/0!", "800 ms"])
def test_a_faulty_first_interval_is_not_taken_for_a_title(first, tmp_path):
    with pytest.raises(ValueError, match=r"line 2.*is not a number"):
        read(tmp_path, f"rr\n{first}\n812\n790\n", needs_times=False)


def test_times_alone_are_not_taken_for_intervals(tmp_path):
    with pytest.raises(ValueError, match="'time_s', only rises"):
        read(tmp_path, "\n".join(["time_s", *map(str, range(1200))]), needs_times=False)


@pytest.mark.parametrize("cells", [("1,037.5", "800.5"), ("1.037,5", "800,5")])
def test_the_last_mark_is_the_decimal_one(cells, tmp_path):
    text = "time;rr\n1;{}\n2;{}\n".format(*cells)
    assert read(tmp_path, text).tolist() == [1037.5, 800.5]


def test_two_columns_are_not_taken_for_decimals(tmp_path):
    with pytest.raises(ValueError, match="no header"):
        read(tmp_path, "My ride\n1,70\n2,71\n", needs_times=False)
    assert read(tmp_path, "s,hr\n1,70\n2,71\n", time="s").tolist() == [70, 71]


STUDY = "subject,time_s,rr_ms\n2,0.5,800\n2,1.5,810.5\n1.1,0.5,700\n1.10,0.5,600\n"


def study(tmp_path, text, on="time_s", column="rr_ms"):
    (tmp_path / "study.csv").write_text(text, "utf-8")
    return read_study(tmp_path / "study.csv", on, column, ["subject"])


@pytest.mark.parametrize(
    "text",
    [
        STUDY,
        STUDY.replace(",", "\t"),
        STUDY.replace(",", ";").replace(".5", ",5"),
        STUDY.replace(",", " , "),
        STUDY.upper(),
        STUDY.replace("time_s", "Time s"),
        "A study, of rest\n\n" + STUDY + ",,\n",
    ],
)
def test_a_study_as_people_save_it(text, tmp_path):
    beats = study(tmp_path, text)
    assert beats.to_dict("list") == {
        "subject": ["2", "2", "1.1", "1.10"],
        "time_s": [0.5, 1.5, 0.5, 0.5],
        "rr_ms": [800, 810.5, 700, 600],
    }
    assert beats["subject"].cat.categories.tolist() == ["2", "1.1", "1.10"]


@pytest.mark.parametrize("blank", ["", "  ", '" "', "NA"])
def test_a_row_with_no_subject_is_refused(blank, tmp_path):
    with pytest.raises(ValueError, match=r"line 3.*has no 'subject'"):
        study(tmp_path, STUDY.replace("2,1.5", f"{blank},1.5"))


def test_each_subject_has_a_clock_of_its_own(tmp_path):
    text = "subject,t,2m\na,20:00:00,1\na,20:00:01,2\nb,06:00:00,3\n"
    assert study(tmp_path, text, "t", "2m")["t"].dt.seconds.tolist() == [72000, 72001, 21600]
