"""Numbers and times, however a provider or a spreadsheet spelt them. What cannot be read is NaN."""

import re
from contextlib import suppress
from datetime import UTC
from functools import lru_cache

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoship.hulls import Floats

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
CLOCK = (
    r"(?i)^(?P<date>.+?)(?:T|_|,?\s+)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]?)(?:\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
YEAR_LAST = re.compile(r"\s*(\d\d?)([-/.]) ?(\d\d?)\2 ?\d\d")
DAY_S = 86400
SPREADSHEET_EPOCH = 25569
"""1970-01-01, as a spreadsheet counts days."""


def numbers(column: pa.Array) -> Floats:
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    text = pc.replace_substring(pc.replace_substring(trimmed(column), ",", "."), "\N{MINUS SIGN}", "-")
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers(pc.if_else(pc.match_substring_regex(text, NUMBER), text, None))


def whole_numbers(column: pa.Array) -> Floats:
    """With any separators of thousands. 2.99E+08 is refused: a spreadsheet has rounded away who it was."""
    with suppress(pa.ArrowInvalid):
        return numbers(column.cast(pa.int64()))
    digits = pc.replace_substring_regex(trimmed(column.cast(pa.string())), r"[.,]00?$|[.,'’\pZ]", "")  # noqa: RUF001
    return numbers(pc.if_else(pc.ascii_is_decimal(digits), digits, None))


def trimmed(column: pa.Array) -> pa.Array:
    return pc.ascii_trim(column, " \t\"'\N{NO-BREAK SPACE}")


def seconds(column: pa.Array, day_first: bool) -> Floats:
    """Since 1970, in UTC unless the value names an offset."""
    if pa.types.is_timestamp(column.type):
        return numbers(column.cast(pa.int64())) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
    if not pa.types.is_string(column.type):
        return _counted(numbers(column))
    # A date alone would pass for midnight.
    if (pc.min(pc.binary_length(column)).as_py() or 0) >= len("2024-01-01T00:00"):
        for zone in None, "UTC":
            with suppress(pa.ArrowInvalid):
                return seconds(column.cast(pa.timestamp("ns", zone)), day_first)
    coded = column.fill_null("").dictionary_encode()
    text = pc.replace_substring_regex(trimmed(coded.dictionary), r"^(20\d{6})[T_ ]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4")
    found = _counted(numbers(text))
    if np.isnan(found).any():
        found = np.where(np.isnan(found), _spelt(text, day_first), found)
    return found[coded.indices.to_numpy()]


def date_orders(column: pa.Array) -> dict[str, str]:
    """An example of each kind of date that has its year last: "day", "month", "either" or "same" comes first."""
    kinds = {}
    for start in texts(pc.binary_slice(trimmed(column.cast(pa.string())).cast(pa.binary()), 0, 10).unique()):
        if parts := YEAR_LAST.match(start):
            first, second = int(parts[1]), int(parts[3])
            # Only countries that put the day first part a date with dots.
            day = first > 12 or parts[2] == "."
            kinds["month" if second > 12 else "day" if day else "same" if first == second else "either"] = start
    return kinds


def texts(column: pa.Array) -> list[str]:
    """A name in another encoding loses its accents rather than its row."""
    raw = column if pa.types.is_binary(column.type) else column.cast(pa.string()).cast(pa.binary())
    return [(value or b"").decode(errors="replace") for value in raw.to_pylist()]


def _counted(count: Floats) -> Floats:
    """Unix time in any unit, or a spreadsheet's days. The years of AIS are few enough to tell them apart."""
    count = count.clip(0, 1e19)
    guesses = [np.round((count - SPREADSHEET_EPOCH) * DAY_S, 3), *(count / 1000.0**power for power in range(4))]
    return np.select([(guess > 9e8) & (guess < 4e9) for guess in guesses], guesses, np.nan)


def _spelt(text: pa.Array, day_first: bool) -> Floats:
    parts = pc.extract_regex(text, CLOCK)
    hour, minute, second, hours, minutes = (
        np.nan_to_num(numbers(parts.field(name))) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half, sign = (pc.ascii_lower(parts.field(name)).to_numpy(zero_copy_only=False) for name in ("half", "sign"))
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    dates = parts.field("date").dictionary_encode()
    midnight = np.array([_midnight(date, day_first) for date in texts(dates.dictionary)])[dates.indices.to_numpy()]
    offset = np.where(sign == "-", -60, 60) * (60 * hours + minutes)
    return np.where((hour < 25) & (minute < 60), midnight + 3600 * hour + 60 * minute + second - offset, np.nan)


@lru_cache(4096)
def _midnight(date: str, day_first: bool) -> float:
    try:
        parsed = dateutil.parser.parse(date, dayfirst=day_first and bool(YEAR_LAST.match(date)))
    except ValueError, OverflowError:
        return np.nan
    return parsed.replace(tzinfo=UTC).timestamp()
