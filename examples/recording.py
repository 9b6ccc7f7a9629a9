"""Reading a recording from a CSV as people and spreadsheets save it, or saying why not."""

import io
import re
import warnings
from pathlib import Path

import pandas as pd
from pandas.tseries.api import guess_datetime_format

TIME_NAMES = r"(?i)time|date|^t$|elapsed|second"
HEART_NAMES = r"(?i)heart|pulse|bpm|(?<![a-z])(hr|rr|ibi)(?![a-z])"
MISSING = ["-", "--", "na", "none"]  # besides those that pandas knows


def read_recording(
    path: Path,
    time: str | None = None,
    column: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.Series:
    """The values, indexed by their times. A ValueError names the line at fault and the way out."""
    time_names = f"^{re.escape(time)}$" if time else TIME_NAMES
    value_names = f"^{re.escape(column)}$" if column else HEART_NAMES
    cells = _table(path.read_text(encoding).split("\n"), [time_names, value_names])
    times = _pick(cells, time_names, "--time")
    rest = cells.drop(columns=times.name)
    values = _pick(rest, "" if rest.shape[1] == 1 and not column else value_names, "--column")
    if values.isna().all():
        raise ValueError(f"the column {values.name!r} holds no values.")
    _refuse(values, times.isna() & values.notna(), "has no time. Add one, or delete the line")
    index = _times(times.dropna(), time_format, decimal)
    return _numbers(values.dropna(), decimal).reindex(index.index).set_axis(pd.Index(index))


def _table(lines: list[str], wanted: list[str]) -> pd.DataFrame:
    """The text under the header, indexed by line number."""
    # A row of data, unlike a header, has a cell that starts with a digit.
    data = [bool(re.search(r'(^|[\t;|,])[ "]*[-+]?\.?\d', line)) for line in lines[:1000]]
    ranks = {}
    for row, line in enumerate(lines[: len(data) - 1]):
        sep = next((sep for sep in "\t;|," if sep in line), None)
        if sep and not data[row] and any(data[row:]):
            names = [name.strip(' "') for name in line.split(sep)]
            found = sum(sum(bool(re.search(w, name)) for name in names) == 1 for w in wanted)
            ranks[row, sep] = found, data[row + 1]  # a title may hold the wanted names too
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
    start = data.index(True, row) + 1  # below any row of units
    return cells.loc[start:, names.index].set_axis(names, axis=1)


def _pick(cells: pd.DataFrame, pattern: str, option: str) -> pd.Series:
    found = [name for name in cells if re.search(pattern, name)]
    if len(found) != 1:
        raise ValueError(f"choose one of the columns {list(cells)} with {option}.")
    return cells[found[0]]


def _numbers(text: pd.Series, decimal: str | None) -> pd.Series:
    if decimal is None:
        decimal = "," if text.str.contains(",").any() else "."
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


def _times(text: pd.Series, time_format: str | None, decimal: str | None) -> pd.Series:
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
        step = times.diff().quantile(0.5)
        days = times.between(25_569, 73_051) & (step < 0.01)  # 1970 to 2100
        _refuse(text, days, "looks like a spreadsheet's day number. Save it as a date and time")
        packed = (times % 100 < 60).all() & (times.diff() == step + 40)  # 141059, then 141100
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
        wraps = times.diff().abs() > pd.Timedelta("11h")
        _refuse(text, wraps, "passes midnight, or 13:00 on a 12-hour clock. Save the dates too")
    if len(times) > 10 and times.nunique() < len(times) / 5:
        _refuse(text, times.duplicated(), "repeats, as most do. Save the times with their seconds")
    return times


def _dates(text: pd.Series) -> pd.Series:
    # As plain offsets, since pandas would take GMT+2 to be west of Greenwich.
    plain = text.str.replace(r" ?(?:UTC|GMT)$", "+00:00", regex=True)
    plain = plain.str.replace(r"(?:UTC|GMT)([-+])", r"\1", regex=True)
    plain = plain.str.replace(r"(:\d\d ?[-+]\d\d)$", r"\1:00", regex=True)
    first = plain.iloc[0]
    if re.fullmatch(r"\d{4}-\d\d-\d\d[-+\d:. TZ]*", first):  # its fractions may come and go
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
