"""Pass times, from metadata and from product names."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

#: A satellite crosses India in ten minutes, and comes round again in a hundred.
SAME_PASS_MINUTES = 30
_MISSION_STAMP = re.compile(r"(?:^|_)(?:S[12][A-D]?|OPERA|T\d\d[A-Z]{3})(?:_\S*?)?_(\d{8}T\d{6})", re.I)
#: HLS counts the day of the year.
_HLS_STAMP = re.compile(r"HLS\.[SL]30\.\w+\.(20\d\d)([0-3]\d\d)(T\d{6})", re.I)
#: Not TIFFTAG_DATETIME, which is when the file was written.
_TAGS = ("ACQUISITION_DATETIME", "ACQUISITION_TIME", "ACQUIRED", "SENSING_TIME", "ZERO_DOPPLER_START_TIME", "DATETIME")


def utc_text(time: datetime | float) -> str:
    """A time, or seconds since 1970, as every output states it."""
    utc = time.astimezone(UTC) if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    return f"{utc:%Y-%m-%dT%H:%M:%SZ}"


def describe_pass(sensor: str, acquired: datetime | None) -> dict[str, str | None]:
    """The sensor and the pass time, as every output states them."""
    return {"sensor": sensor, "acquired_utc": utc_text(acquired) if acquired else None}


def parse_time(text: object) -> datetime | None:
    """An ISO 8601 date and time in UTC, which it is taken to be in unless it says otherwise.

    A date alone gives None: midnight would be an invented pass time.
    """
    if not isinstance(text, str) or not re.search(r"\d[Tt ]\d\d", text):
        return None
    try:
        time = datetime.fromisoformat(text.strip().upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None


def time_in_name(name: str) -> datetime | None:
    """The first time stamp in a Sentinel or HLS product's name. In other names it may be anything."""
    if hls := _HLS_STAMP.search(name):
        new_year = parse_time(f"{hls[1]}0101{hls[3]}")
        return new_year and new_year + timedelta(days=int(hls[2]) - 1)
    match = _MISSION_STAMP.search(name)
    return parse_time(match[1]) if match else None


def time_in_tags(tags: Mapping[str, str]) -> datetime | None:
    """The pass time in a raster's tags. Of a list, as HLS gives for a tile made of two scenes, it is the first."""
    first = {key.upper(): re.split(r";| \+ ", value)[0] for key, value in tags.items()}
    return next(filter(None, (parse_time(first.get(tag)) for tag in _TAGS)), None)


def parse_day_month_year(text: str) -> datetime | None:
    """A UTC time as ISRO and SNAP write it, such as 13-SEP-2023 12:58:08.213000000, whatever the locale."""
    months = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
    match = re.match(rf"(\d\d)-?({'|'.join(months)})-?(\d{{4}}|\d\d)\s+(\d\d:\d\d:\d\d)", text.upper())
    if not match:
        return None
    day, month, year, clock = match.groups()
    return parse_time(f"{year if len(year) == 4 else '20' + year}-{months.index(month) + 1:02}-{day}T{clock}")
