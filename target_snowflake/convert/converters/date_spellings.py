"""Reading a date or time in any spelling that can mean one thing only."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from target_snowflake.convert.converters.base import BadValueError, Problem

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])} | {"sept": 9}
_RFC_2822_HOURS = {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_LONGEST = 100
# Snowflake reads digits as seconds below this number, and as a finer unit for each factor of 1,000 above.
_EPOCH_SECONDS_LIMIT = 31_536_000_000
_YEARS_OF_TEXT_EPOCHS = range(1980, 2101)

_MONTH = rf"(?P<month_name>{'|'.join(_MONTH_NUMBERS)})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_ZONE_REMARK = r"(?: utc| ?\[[\w/+-]+\]| \([\w ]+\))?"
_OFFSET = rf"(?: ?(?:utc?|gmt)? ?(?P<offset>[+-]\d\d?(?::?\d\d){{0,2}}){_ZONE_REMARK}| ?(?P<utc>z|utc?|gmt))?"
_FRACTION = r"(?:[.,](?P<fraction>\d+))?"
_CLOCK = rf"(?P<hour>\d+):(?P<minute>\d\d?)(?::(?P<second>\d\d?){_FRACTION})?(?: ?(?P<half>[ap])\.?m\.?)?"
_BASIC_CLOCK = rf"(?P<hour>\d\d)(?:(?P<minute>\d\d)(?:(?P<second>\d\d){_FRACTION})?)?"
_THEN_CLOCK = rf"(?:(?:t|,? |, at | at ){_CLOCK})?"
_US_ZONE = rf"(?: (?P<zone>{'|'.join(_RFC_2822_HOURS)}))?"
_ISO_DATE = r"(?P<year>[+-]?\d{4,})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"

_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_ISO_DATE}(?:(?:t|,? ){_CLOCK}{_OFFSET}|z|[+-]\d\d:\d\d)?(?P<bc> bc)?",
        rf"{_ISO_DATE}[t ]{_BASIC_CLOCK}{_OFFSET}",
        rf"(?P<year>\d{{4}})(?P<month>\d\d)(?P<day>\d\d)t{_BASIC_CLOCK}{_OFFSET}",
        rf"(?P<year>\d{{4}})-?w(?P<week>\d\d)-?(?P<weekday>\d){_THEN_CLOCK}{_OFFSET}",
        rf"(?P<year>\d{{4}})-(?P<day_of_year>\d{{3}}){_THEN_CLOCK}{_OFFSET}",
        rf"(?P<first>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{{4}}){_THEN_CLOCK}{_OFFSET}",
        rf"{_WEEKDAY}{_DAY}[-/ ]{_MONTH}[-/ ,]+(?P<year>\d{{4}}){_THEN_CLOCK}{_OFFSET}{_US_ZONE}",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? (?P<year>\d{{4}}){_THEN_CLOCK}{_OFFSET}",
        rf"{_WEEKDAY}{_MONTH} {_DAY} {_CLOCK}{_OFFSET} (?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}{_THEN_CLOCK}{_OFFSET}",
        rf"(?P<duration>-|-?\d+ days?,? )?t?{_CLOCK}{_OFFSET}",
    )
]
_COMPACT = re.compile(rf"(?P<year>\d{{4}})(?P<month>\d\d)(?P<day>\d\d)(?:{_BASIC_CLOCK})?", re.ASCII)
_DIGITS = re.compile(r"(-?)(\d+)(?:\.(\d+))?", re.ASCII)
_DOT_NET = re.compile(r"\\?/date\((-?)(\d{1,18})([+-]\d{4})?\)\\?/", re.ASCII)
_ZERO_DATE = re.compile(r"0000[-/]?00[-/]?00[0 T:.Z+-]*")
_LIKE_A_DATE = re.compile(r"\d{4}|\d\D+\d+\D+\d|\d(?::|h|\s?[ap]m)|\d.*[^\x00-\x7f]")
_NAMES_A_MONTH = re.compile(rf"(?<![a-z]){_MONTH}(?![a-z])")


class ParsedTime(NamedTuple):
    day: date | None
    clock: time | None
    fraction: str
    """The decimals of the second, all of them."""
    offset: int | None
    """Seconds east of UTC."""


def not_storable() -> BadValueError:
    return BadValueError("names no date or time that Snowflake can store", Problem.NO_VALUE)


def unreadable(reason: str) -> BadValueError:
    return BadValueError(reason, Problem.UNREADABLE)


def read_date_or_time(text: str, date_order: str | None) -> ParsedTime | None:
    """None for blank text."""
    text = " ".join(text[: 100 * _LONGEST].lower().split()).replace("\N{MINUS SIGN}", "-")
    if not text:
        return None
    try:
        if len(text) <= _LONGEST and (parsed := _read(text, date_order)):
            return parsed
    except (ValueError, OverflowError):
        raise not_storable() from None
    text = text[:_LONGEST]
    if _LIKE_A_DATE.search(text) or (_NAMES_A_MONTH.search(text) and re.search(r"\d", text)):
        raise unreadable("may be a date or time, but is in no spelling that can be read with certainty; send ISO 8601")
    raise not_storable()


def read_epoch(json_number: str) -> ParsedTime:
    try:
        number = Decimal(json_number)
        if found := abs(number.adjusted()) < _LONGEST and _DIGITS.fullmatch(f"{number:f}"):
            return _since_epoch(*found.groups(""))
    except (ValueError, ArithmeticError):
        pass
    raise not_storable()


def is_zero_date(text: str) -> bool:
    return bool(_ZERO_DATE.fullmatch(text))


def offset_seconds(offset: str) -> int:
    """Read `+05:30`, `+0530`, `+05` or `+5:30`, and seconds if there are any."""
    digits = offset[1:].replace(":", "")
    digits = digits.zfill(len(digits) + len(digits) % 2).ljust(6, "0")
    clock = time(int(digits[:2]), int(digits[2:4]), int(digits[4:]))
    return (-1 if offset[0] == "-" else 1) * (clock.hour * 3600 + clock.minute * 60 + clock.second)


def _read(text: str, date_order: str | None) -> ParsedTime | None:
    if digits := _DIGITS.fullmatch(text):
        return _read_digits(*digits.groups(""))
    if dot_net := _DOT_NET.fullmatch(text):
        sign, milliseconds, offset = dot_net.groups()
        return _at(int(sign + milliseconds), 3, offset_seconds(offset) if offset else 0)
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    return _assemble(found.groupdict(), date_order) if found else None


def _read_digits(sign: str, whole: str, fraction: str) -> ParsedTime:
    """Text of digits may be a compact date, an epoch or a counter, so it is read only where just one is plausible."""
    if sign:
        raise ValueError
    if len(whole) == 14 or (len(whole) == 8 and not fraction):
        return _compact(whole)._replace(fraction=fraction)
    parsed = _since_epoch("", whole, fraction)
    is_plausible = not whole.startswith("0") and parsed.day and parsed.day.year in _YEARS_OF_TEXT_EPOCHS
    if not is_plausible or (len(whole) in (10, 12) and _is_also_a_date(whole)):
        raise ValueError
    return parsed


def _is_also_a_date(digits: str) -> bool:
    """Only years from 1900 count. Otherwise many epochs before 2030 would look like an hour in an earlier year."""
    try:
        _compact(digits)
    except (ValueError, OverflowError):
        return False
    return digits >= "19"


def _compact(digits: str) -> ParsedTime:
    found = _COMPACT.fullmatch(digits)
    assert found
    return _assemble(found.groupdict(), None)


def _since_epoch(sign: str, whole: str, fraction: str) -> ParsedTime:
    decimals = next((places for places in (0, 3, 6) if int(whole) < _EPOCH_SECONDS_LIMIT * 10**places), 9)
    return _at(int(sign + whole + fraction), decimals + len(fraction), 0)


def _at(ticks: int, decimals: int, offset: int) -> ParsedTime:
    """The local time at this UTC offset. `ticks` count from 1970, each 10^-decimals of a second."""
    seconds, rest = divmod(ticks, 10**decimals)
    local = datetime.combine(date(1970, 1, 1), time()) + timedelta(seconds=seconds + offset)
    return ParsedTime(local.date(), local.time(), f"{rest:0{decimals}}" if decimals else "", offset)


def _assemble(found: dict[str, str | None], date_order: str | None) -> ParsedTime:
    parts = {name: text for name, text in found.items() if text}
    if "bc" in parts or "duration" in parts:
        raise ValueError
    day = _day(parts, date_order) if "year" in parts else None
    if "hour" not in parts:
        return ParsedTime(day, None, "", None)
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    fraction = parts.get("fraction", "")
    if "half" in parts and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    if day and (hour, minute, second) == (24, 0, 0) and not fraction.strip("0"):
        day, hour = day + timedelta(days=1), 0
    return ParsedTime(day, time(hour, minute, second), fraction, _offset(parts))


def _day(parts: dict[str, str], date_order: str | None) -> date:
    year = int(parts["year"])
    if "week" in parts:
        return date.fromisocalendar(year, int(parts["week"]), int(parts["weekday"]))
    if "day_of_year" in parts:
        day = date(year, 1, 1) + timedelta(days=int(parts["day_of_year"]) - 1)
        if day.year != year:
            raise ValueError
        return day
    if "first" in parts:
        return _day_or_month_first(year, int(parts["first"]), int(parts["other"]), date_order)
    month = _MONTH_NUMBERS[parts["month_name"]] if "month_name" in parts else int(parts["month"])
    return date(year, month, int(parts["day"]))


def _day_or_month_first(year: int, first: int, other: int, date_order: str | None) -> date:
    smaller, larger = sorted((first, other))
    likeliest = date(year, smaller, larger)
    month, day = (other, first) if date_order == "dmy" else (first, other)
    if date_order and month > 12:
        raise unreadable(f"is a date, but not in the order that date_order gives ({date_order})")
    if date_order:
        return date(year, month, day)
    if smaller != larger <= 12:
        raise unreadable("may have its day or its month first; set date_order to mdy or dmy")
    return likeliest


def _offset(parts: dict[str, str]) -> int | None:
    if "offset" in parts:
        return offset_seconds(parts["offset"])
    if "zone" in parts:
        return _RFC_2822_HOURS[parts["zone"]] * 3600
    return 0 if "utc" in parts else None
