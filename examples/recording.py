"""Reading recordings from a CSV as people and spreadsheets save it, or saying why not.

All the examples that take a CSV read it here. A ValueError names the line at fault and the way out.
"""

import argparse
import bz2
import gzip
import io
import lzma
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from pandas.tseries.api import guess_datetime_format

TIME_NAMES = r"(?i)time|date|^t$|elapsed|second|^t_|^(sec|min(ute)?s?|hours?)$"
HEART_NAMES = r"(?i)heart|pulse|bpm|(?<![a-z])(hr|rr|ibi)(?![a-z])"
MISSING = ["-", "--", "na", "none"]  # besides those that pandas knows
OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
NOT_TEXT = {".zip", ".zst", ".tar", ".xls", ".xlsx", ".ods", ".fit", ".parquet", ".nc"}


def add_format_options(parser: argparse.ArgumentParser) -> None:
    """The options that settle how a file is written."""
    parser.add_argument("--time-format", help="such as '%%d/%%m/%%Y %%H:%%M:%%S'")
    parser.add_argument("--decimal", choices=[".", ","], help="the decimal mark")
    parser.add_argument("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16")


@contextmanager
def explaining(path: Path | None, verb: str = "segment") -> Iterator[None]:
    """End the program with a message, and no traceback, if the file cannot be used."""
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, TypeError, ValueError) as error:
        message = f"Cannot {verb} {path}: {error}"
        if "starts again" in message:  # the library's advice is for those who call it
            message += (
                "\nIn a file, save local times with their UTC offsets. For several recordings, "
                "run study.py with one --by for each column that tells them apart."
            )
        sys.exit(message)


def read_recording(
    path: Path,
    time: str | None = None,
    column: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    needs_times: bool = True,
    growing: bool = False,
) -> pd.Series:
    """The values, indexed by their times. A file of values alone gives a RangeIndex."""
    time_names = _spellings(time) if time else TIME_NAMES
    value_names = _spellings(column) if column else HEART_NAMES
    lines = _lines(path, encoding)
    if growing:
        lines[-1] = ""  # until its line ends, 7 may be the start of 72
    cells = _table(lines, [time_names, value_names])
    if cells.shape[1] == 1 and not time:
        if needs_times:
            raise ValueError("it has one column, and no times. For beat intervals, use hrv.py.")
        values = _pick(cells, value_names if column else "", "--column", column)
        numbers = _numbers(values.dropna(), decimal).reset_index(drop=True)
        if len(numbers) > 10 and (numbers.diff()[1:] > 0).all():
            raise ValueError(f"its one column, {values.name!r}, only rises. Add the intervals.")
        return numbers
    times = _pick(cells, time_names, "--time", time)
    rest = cells.drop(columns=times.name)
    value_names = "" if rest.shape[1] == 1 and not column else value_names
    values = _pick(rest, value_names, "--column", column)
    index, numbers = _timed(times, values, time_format, decimal)
    if len(index) > 10 and index.nunique() < len(index) / 5:
        _refuse(times, index.duplicated(), "repeats, as most do. Save the times with their seconds")
    return numbers.set_axis(pd.Index(index))


def read_study(
    path: Path,
    on: str,
    column: str,
    by: list[str],
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """A long table of these columns. The keys in `by` stay text, so 1.1 is not 1.10."""
    cells = _table(_lines(path, encoding), [_spellings(name) for name in (on, column, *by)])
    times = _pick(cells, _spellings(on), "--on", on)
    values = _pick(cells, _spellings(column), "--column", column)
    keys = {name: _pick(cells, _spellings(name), "--by", name) for name in by}
    for name, key in keys.items():
        blank = key.isna() & (times.notna() | values.notna())
        _refuse(times.fillna(values), blank, f"has no {name!r}. Fill that in on every line")
    subjects = pd.DataFrame(keys)[times.notna()]
    # The categories keep the file's order. As text, 10 would come before 2.
    subjects = subjects.apply(lambda key: key.astype(pd.CategoricalDtype(key.unique())))
    index, numbers = _timed(times, values, time_format, decimal, subjects.groupby(by).ngroup())
    return subjects.assign(**{on: index, column: numbers}).reset_index(drop=True)


def _lines(path: Path, encoding: str) -> list[str]:
    suffix = path.suffix.lower()
    kind = Path(path.stem).suffix.lower() if suffix in OPENERS else suffix
    if kind in NOT_TEXT:
        raise ValueError(f"a {kind} file is not text. Unpack it, or export it as CSV.")
    try:
        with OPENERS.get(suffix, open)(path, "rt", encoding=encoding) as file:
            return file.read().split("\n")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{error}. Give its --encoding, such as cp1252 or utf-16.") from error


def _spellings(name: str) -> str:
    """A pattern for a name in any case, with spaces or underscores."""
    words = re.split(r"[ _]", name.strip())
    return f"(?i)^{'[ _]'.join(map(re.escape, words))}$"


def _table(lines: list[str], wanted: list[str]) -> pd.DataFrame:
    """The text under the header, indexed by line number."""
    # A row of data, unlike a header, has a cell that starts with a digit.
    data = [bool(re.search(r'(^|[\t;|,])[ "]*[-+]?\.?\d', line)) for line in lines[:1000]]
    ranks = {}
    for row, line in enumerate(lines[: len(data) - 1]):
        for sep in (sep for sep in "\t;|," if sep in line):
            names = [name.strip(' "\xa0') for name in line.split(sep)]
            found = sum(sum(bool(re.search(w, name)) for name in names) == 1 for w in wanted)
            # A name may start with a digit too, and a title may hold the wanted names.
            if (not data[row] or found == len(wanted)) and any(data[row + 1 :]):
                ranks[row, sep] = found, not data[row], data[row + 1]
    best = max(ranks.values(), default=(0,))
    if best[0] < len(wanted) and (lone := _lone_column(lines, wanted)) is not None:
        return lone
    if not ranks:
        raise ValueError("found no header, such as 'time,heart_rate', above rows of data.")
    row, sep = max(ranks, key=ranks.get)
    header, *body = lines[row:]
    # Emptied and not dropped, so that pandas counts lines as an editor does.
    body = ["" if s == header or s.startswith("# ") else s.rstrip(sep + " ") for s in body]
    text = io.StringIO("\n".join([""] * row + [header, *body]))
    options = {"skipinitialspace": True, "skip_blank_lines": False, "na_values": MISSING}
    cells = pd.read_csv(text, sep=sep, skiprows=row, header=None, dtype="string", **options)
    cells = cells.apply(lambda cell: cell.str.strip()).set_axis(cells.index + row + 1)
    names = cells.iloc[0].dropna()
    start = data.index(True, row + 1) + 1  # below any row of units
    return cells.loc[start:, names.index].set_axis(names, axis=1).replace("", pd.NA)


def _lone_column(lines: list[str], wanted: list[str]) -> pd.DataFrame | None:
    """The same for one number to a line, with or without a header. None for any other file."""
    text = pd.Series(lines, range(1, len(lines) + 1), "string").str.strip(' "\t;,')
    text = text[(text != "") & ~text.str.startswith("# ")]
    # A unit is let through here, so that the error can name its line.
    number = text.str.fullmatch(r"\d*[.,]?\d+([eE][-+]?\d+)?( ?m?s)?")
    if not number.any():
        return None
    above, body = text.loc[: number.idxmax() - 1], text.loc[number.idxmax() :]
    names = [name for name in above if any(re.search(w, name) for w in wanted)]
    name = next(reversed(names or list(above)), "values")
    if names:  # what has a digit below the header is a faulty value, and not a row of units
        below = above.loc[above.eq(name).idxmax() + 1 :]
        body = pd.concat([below[[bool(re.search(r"\d", cell)) for cell in below]], body])
    # 12,70 may be two columns, unless one name heads them.
    split = body.str.contains(",").any() and (not names or "," in name)
    if split or number[body.index].mean() < 0.5 or number.mean() < 0.1:
        return None
    missing = body.str.lower().isin([*MISSING, "nan", "n/a", "null"])
    return body.mask(missing | (body == name)).to_frame(name)


def _pick(cells: pd.DataFrame, pattern: str, option: str, given: str | None) -> pd.Series:
    found = [name for name in cells if name == given]
    found = found or [name for name in cells if re.search(pattern, name)]
    if len(found) != 1:
        absent = f"{given!r} is not a column: " if given and not found else ""
        raise ValueError(f"{absent}choose one of the columns {list(cells)} with {option}.")
    return cells[found[0]]


def _timed(
    times: pd.Series,
    values: pd.Series,
    time_format: str | None,
    decimal: str | None,
    subjects: pd.Series | None = None,
) -> tuple[pd.Series, pd.Series]:
    """The time and the value of each line that has a time."""
    if values.isna().all():
        raise ValueError(f"the column {values.name!r} holds no values.")
    _refuse(values, times.isna() & values.notna(), "has no time. Add one, or delete the line")
    times = times.dropna()
    subjects = pd.Series(0, times.index) if subjects is None else subjects
    index = _times(times, time_format, decimal, subjects)
    return index, _numbers(values.dropna(), decimal).reindex(index.index)


def _numbers(text: pd.Series, decimal: str | None) -> pd.Series:
    if decimal is None:
        decimal = "," if text.str.contains(r",[^.]*$").any() else "."
        marked = text.str.contains(decimal, regex=False)
        # 1,020 is a beat interval or a number near 1. So is 1.020, among whole numbers.
        grouped = text[marked].str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}").all()
        if grouped and (decimal == "," or text.str.fullmatch(r"\d{3}").any()):
            _refuse(text, marked, "may have decimals or thousands. Give the --decimal mark")
    thousands = "." if decimal == "," else ","
    plain = text.astype(object).str.replace(rf"[{thousands}\s'](?=\d{{3}}\b)", "", regex=True)
    numbers = pd.to_numeric(plain.str.replace(decimal, "."), errors="coerce").astype(float)
    _refuse(text, numbers.isna(), "is not a number. Correct it, or delete the line")
    return numbers


def _times(
    text: pd.Series, time_format: str | None, decimal: str | None, subjects: pd.Series
) -> pd.Series:
    first = text.iloc[0]
    if time_format:
        times = pd.to_datetime(text, format=time_format, errors="coerce", utc=True)
        times = times if "%z" in time_format.lower() else times.dt.tz_localize(None)
    elif re.fullmatch(r"\d\d(0\d|1[0-2])\d{8}", first):  # 190920141045: is the year 19 or 1909?
        times = pd.Series(pd.NaT, text.index)
    elif re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6}(\d{3}|\.\d+)?)?", first):
        digits = text.str.replace(".", "").str.ljust(17, "0")
        times = pd.to_datetime(digits, format="%Y%m%d%H%M%S%f", errors="coerce")
    elif re.fullmatch(r"(?i)[-+]?[\d,]*\.?[\d,]+(e[-+]?\d+)?", first):
        times = _numbers(text, decimal)
        steps = times.groupby(subjects).diff()
        step = steps.abs().quantile(0.5)
        days = times.between(25_569, 73_051) & (step < 0.01)  # 1970 to 2100
        _refuse(text, days, "looks like a spreadsheet's day number. Save it as a date and time")
        packed = (times % 100 < 60).all() & (steps == step + 40)  # 141059, then 141100
        _refuse(text, packed, "looks like a clock time. Give --time-format, such as '%H%M%S'")
    elif re.fullmatch(r"\d+:\d\d:\d\d([.,]\d+)?", first):
        clock = text.where(text.str.fullmatch(r"[\d:.,]+"))  # to_timedelta would ignore a PM
        times = pd.to_timedelta(clock.str.replace(",", "."), errors="coerce")
    elif re.fullmatch(r"(?i)[\d:.]+\s?[AP]M", first):
        times = pd.to_datetime("2000-01-01 " + text, format="mixed", errors="coerce")
        times -= pd.Timestamp("2000-01-01")
    else:
        times = _dates(text)
    _refuse(text, times.isna(), "is not read as a time. Delete the line, or give --time-format")
    if times.dtype.kind == "m" or (time_format and not re.search("%[djcx]", time_format)):
        wraps = times.groupby(subjects).diff().abs() > pd.Timedelta("11h")
        _refuse(text, wraps, "passes midnight, or 13:00 on a 12-hour clock. Save the dates too")
    return times


def _dates(text: pd.Series) -> pd.Series:
    # As plain offsets, since pandas would take GMT+2 to be west of Greenwich.
    plain = text.str.replace(r" ?(?:UTC|GMT)$", "+00:00", regex=True)
    plain = plain.str.replace(r"(?:UTC|GMT)([-+])", r"\1", regex=True)
    plain = plain.str.replace(r"(:\d\d ?[-+]\d\d)$", r"\1:00", regex=True)
    first = plain.iloc[0]
    if re.fullmatch(r"\d{4}-\d\d(-\d\d[-+\d:. TZ]*)?", first):  # its fractions may come and go
        zoned = plain.str[10:].str.contains("[-+Z]")
        times = pd.to_datetime(plain, format="ISO8601", errors="coerce", utc=True)
        _refuse(text, times.notna() & (zoned != zoned.iloc[0]), "is odd: only some have a zone")
        return times if zoned.iloc[0] else times.dt.tz_localize(None)
    morning = re.sub(r"(?i)\d+(:[\d:.]+\s?)[AP]M", r"09\1AM", first)  # pandas guesses no PM
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on the order that fails
        orders = [False] if re.match(r"\d{4}", first) else [False, True]
        formats = sorted({guess_datetime_format(morning, dayfirst=o) for o in orders} - {None})
    readings = [pd.to_datetime(plain, format=f, errors="coerce", utc="%z" in f) for f in formats]
    if len(readings) == 2 and all(reading.notna().all() for reading in readings):
        problem = "may have the day or the month first. Give --time-format {!r} or {!r}"
        _refuse(text, readings[0] != readings[1], problem.format(*formats))
    return max(readings, key=pd.Series.count, default=pd.Series(pd.NaT, text.index))


def _refuse(text: pd.Series, faulty: pd.Series, problem: str) -> None:
    if faulty.any():
        line = faulty.idxmax()
        raise ValueError(f"line {line}: {text[line]!r} in column {text.name!r} {problem}.")
