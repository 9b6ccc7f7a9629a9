"""Reading a recording from a CSV as people and spreadsheets save it, or saying why not."""

import csv
import re
import warnings
from pathlib import Path

import pandas as pd
from pandas.tseries.api import guess_datetime_format

TIME_NAMES = re.compile(r"time|date|^t$|elapsed|second", re.IGNORECASE)
HEART_NAMES = re.compile(r"heart|pulse|bpm|(^|[^a-z])(hr|rr|ibi)([^a-z]|$)", re.IGNORECASE)
SERIAL_DAYS = (25_569, 73_051)  # 1970 to 2100, as spreadsheets count
CLOCK_WRAP = pd.Timedelta("11h")  # a step this long is a clock that starts again
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--"}


def read_recording(
    path: Path, time=None, column=None, time_format=None, decimal=None, encoding="utf-8-sig"
) -> pd.Series:
    """The values, indexed by their times. A ValueError names the line at fault and the way out."""
    try:
        lines = path.read_text(encoding).splitlines()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it is not {encoding} text. Give its --encoding.") from error
    cells = _cells(lines)
    time = _pick(cells, time, TIME_NAMES, "--time")
    column = _pick(cells.drop(columns=time), column, HEART_NAMES, "--column")
    values = _numbers(cells[column], decimal)
    if values.isna().all():
        raise ValueError(f"the column {column!r} holds no values.")
    if (untimed := cells[time].isna() & values.notna()).any():
        raise ValueError(
            f"line {untimed.idxmax()} has a value but no time. Add one, or delete the line."
        )
    return values.set_axis(pd.Index(_times(cells[time], time_format, decimal), name=time))


def _cells(lines: list[str]) -> pd.DataFrame:
    """The text under the header, indexed by line number. Titles and empty rows are left out."""
    readings = [_under_header(lines, separator) for separator in ",;\t|"]
    header, rows = max(
        readings,
        key=lambda reading: sum(len(row) == len(reading[0]) for row in reading[1].values()),
    )
    if not rows:
        raise ValueError(
            "found no header above rows of data. It needs two named columns, such as "
            "'time,heart_rate', parted by commas, semicolons or tabs."
        )
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise ValueError(f"line {line} has more cells than the header {header}: {row}.")
    padded = [(row + [""] * len(header))[: len(header)] for row in rows.values()]
    cells = pd.DataFrame(padded, list(rows), header, dtype=object)
    return cells.mask(cells.map(str.lower).isin(MISSING))


def _under_header(lines: list[str], separator: str) -> tuple[list[str], dict[int, list[str]]]:
    """The last row of names before the first row of numbers, and the rows after it."""
    header, rows = [], {}
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        row = [cell.strip() for cell in row]
        filled = [cell for cell in row if cell]
        if not filled or row == header or filled[0].startswith("# "):
            continue
        names = not any(re.match(r"[-+]?[.,]?\d", cell) for cell in filled)
        # Lines such as "Age,42" above the header look like data.
        if names and len(filled) > 1 and (not rows or _usual_names(row) > _usual_names(header)):
            header, rows = row, {}
        elif names and not rows:
            continue
        elif header:
            rows[reader.line_num] = row
    return header, rows


def _usual_names(row: list[str]) -> int:
    return sum(any(map(names.search, row)) for names in (TIME_NAMES, HEART_NAMES))


def _pick(cells: pd.DataFrame, chosen: str | None, usual: re.Pattern, option: str) -> str:
    names = [name for name in cells if name]
    found = [name for name in names if (name == chosen if chosen else usual.search(name))]
    if not chosen and len(names) == 1:
        found = names
    if len(found) != 1:
        raise ValueError(f"choose one of the columns {names} with {option}.")
    return found[0]


def _numbers(text: pd.Series, decimal: str | None) -> pd.Series:
    given = text.dropna()
    if decimal is None:
        decimal = "," if given.str.contains(",").any() else "."
        marked = given[given.str.contains(decimal, regex=False)]
        # 1,020 is a beat interval or a number near 1. With a point, only among whole numbers.
        grouped = len(marked) and marked.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}").all()
        if grouped and (decimal == "," or given.str.fullmatch(r"\d{3}").any()):
            raise ValueError(
                f"line {marked.index[0]}: the mark in {marked.iloc[0]!r} may part decimals or "
                "thousands. Give the decimal mark with --decimal."
            )
    thousands = re.escape("." if decimal == "," else ",")
    plain = given.str.replace(rf"(?<=\d)[{thousands}\s'](?=\d{{3}}(?!\d))", "", regex=True)
    numbers = pd.to_numeric(plain.str.replace(decimal, "."), errors="coerce")
    _refuse_unread(given, numbers, "a number. Correct it, or empty the cell")
    return numbers.astype(float).reindex(text.index)


def _times(text: pd.Series, time_format: str | None, decimal: str | None) -> pd.Series:
    given = text.dropna()
    if time_format:
        times = pd.to_datetime(given, format=time_format, errors="coerce", utc="%z" in time_format)
    elif re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", given.iloc[0], re.IGNORECASE):
        times = _numbers(given, decimal)
        if times.between(*SERIAL_DAYS).all() and times.diff().median() < 0.01:
            raise ValueError(
                f"line {given.index[0]}: {given.iloc[0]!r} looks like a spreadsheet's day number. "
                "Format the column as a date and time, and save the file again."
            )
    elif re.fullmatch(r"\d+:\d\d:\d\d([.,]\d+)?", given.iloc[0]):
        times = pd.to_timedelta(given.str.replace(",", "."), errors="coerce")
    else:
        times = _dates(given)
    _refuse_unread(given, times, "a time like the first. Correct it, or give --time-format")
    undated = times.dtype.kind == "m" or (time_format and not re.search("%[djcx]", time_format))
    if undated and (wraps := times.diff().abs() > CLOCK_WRAP).any():
        raise ValueError(
            f"line {wraps.idxmax()}: the clock passes midnight, or 13:00 on a 12-hour clock. "
            "Save the times with their dates, on a 24-hour clock."
        )
    if len(times) > 10 and times.nunique() < len(times) / 5:
        raise ValueError(
            f"most rows share their time with others, as in {given.iloc[0]!r}. The seconds were "
            "probably lost when the file was saved; save it with them."
        )
    return times.reindex(text.index)


def _dates(given: pd.Series) -> pd.Series:
    first = given.iloc[0]
    morning = re.sub(r"\d+(:[\d:.]+ ?)[AP]M$", r"09\1AM", first, flags=re.I)  # pandas guesses no PM
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on each order that it is told
        formats = {guess_datetime_format(morning, dayfirst=order) for order in (False, True)} - {
            None
        }
    if re.match(r"\d{4}-\d\d-\d\d", first):
        formats = {"ISO8601"}
    elif re.match(r"\d{4}", first):
        formats = {f for f in formats if not re.match(r"%Y.?%d", f)}
    if not formats:
        raise ValueError(
            f"line {given.index[0]}: cannot tell how the time {first!r} is spelt. "
            "Give --time-format, such as '%d.%m.%y %H:%M:%S' or '%I:%M:%S %p'."
        )
    zoned = given.str.contains(r"(?:Z|UTC|GMT|:\d\d(?:\.\d+)? ?[-+]\d\d:?\d\d)$")
    if (odd := zoned != zoned.iloc[0]).any():
        raise ValueError(
            f"line {odd.idxmax()}: only some times have a zone. Give it for all or none."
        )
    readings = [
        pd.to_datetime(given, format=f, errors="coerce", utc=bool(zoned.iloc[0]))
        for f in sorted(formats)
    ]
    whole = [reading for reading in readings if reading.notna().all()]
    if len(whole) > 1 and not whole[0].equals(whole[1]):
        raise ValueError(
            f"line {given.index[0]}: {first!r} may have the day or the month first. "
            f"Give --time-format {' or '.join(map(repr, sorted(formats)))}."
        )
    return max(readings, key=pd.Series.count)


def _refuse_unread(given: pd.Series, read: pd.Series, wanted: str) -> None:
    if read.isna().any():
        line = read.isna().idxmax()
        raise ValueError(f"line {line}: {given[line]!r} in column {given.name!r} is not {wanted}.")
