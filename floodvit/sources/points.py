"""Read places from a table of names, latitudes and longitudes, as people type it and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from floodvit.errors import InputError

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

#: Each row's cells, with its number in the file.
Rows = list[tuple[int, list[str]]]
#: The column that says why a row has no position. No title in a file can have its line break.
FAULT = "fault\n"
#: Titles of the longitude and the latitude, the surer kind first.
_TITLES = ((r"(.*\b)?(lon|long|lng|longitude)(\b.*)?", r"(.*\b)?(lat|latitude)(\b.*)?"), ("(point )?x", "(point )?y"))
_ROWS_ABOVE_TITLES = 30
_NUMBER = r"\d+(?:\.\d*)?(?:e[+-]?\d+)?"
#: 26.18, 26.18° N or 26° 10' 48" N.
_ANGLE = re.compile(
    rf"""([nsew+-]?)\s*({_NUMBER})\s*(?:[°º]\s*(?:({_NUMBER})\s*['\u2032\u2019]\s*"""
    rf"""(?:({_NUMBER})\s*(?:''|["\u2033\u201d])\s*)?)?)?([nsew]?)"""
)
_BLANKS = ("", "na", "n/a", "#n/a", "null", "nan", "none", "-")
_TOTAL = re.compile(r"(\w+[ -]?)?totals?(\W.*)?|sum|कुल( योग)?|योग|মুঠ|মোট", re.I)


def split_rows(text: str) -> Rows:
    """The rows of delimited text, by the delimiter that shows titles of coordinates. There are none if none does."""
    lines = io.StringIO(text.rstrip("\x1a"), newline=None).readlines()
    for delimiter in ",;\t|":

        def cells(line: str, delimiter: str = delimiter) -> list[str]:
            return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])

        # Each line is tried alone, since a heading above the titles may have a stray quote.
        if found := _find_titles([cells(line) for line in lines[:_ROWS_ABOVE_TITLES]]):
            break
    else:
        return []
    rows, skipped = Rows(), found[0]
    reader, first = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True), skipped
    for row in reader:
        own = lines[first : skipped + reader.line_num]
        # A quote that is never closed takes in the rows after it.
        fits = bool(rows) and len(row) == len(rows[0][1])
        runs_on = not fits and any(cell.count(delimiter) > 1 and "\n" in cell for cell in row)
        rows += enumerate(map(cells, own) if runs_on else [row], first + 1)
        first += len(own)
    return rows


def find_points(path: Path, rows: Rows) -> Callable[..., GeoDataFrame] | None:
    """A function that gives the rows as points in WGS 84, if they have titles of coordinates.

    A row whose position is empty or cannot be read has no shape, and the reason in the column `FAULT`. Rows of totals
    are left out, and ``attrs["notes"]`` says so.
    """
    if not (found := _find_titles([cells for _, cells in rows[:_ROWS_ABOVE_TITLES]])):
        return None
    return lambda **_: _read_points(path, rows[found[0] :], *found[1:])


def _find_titles(rows: list[list[str]]) -> tuple[int, list[int], list[int]] | None:
    """The index of the row of titles, and of its longitudes and its latitudes."""
    for patterns in _TITLES:
        for number, cells in enumerate(rows):
            titles = [" ".join(cell.lower().replace("_", " ").split()) for cell in cells]
            lon, lat = ([at for at, title in enumerate(titles) if re.fullmatch(p, title)] for p in patterns)
            if lon and lat and not {*lon} & {*lat}:
                return number, lon, lat
    return None


def _read_points(path: Path, rows: Rows, lon: list[int], lat: list[int]) -> GeoDataFrame:
    import geopandas

    if len(axes := lon + lat) > 2:
        raise InputError(path, "it has several longitudes or latitudes a row", "Keep one of each")
    (_, titles), *body = ((number, [cell.strip() for cell in cells]) for number, cells in rows)
    kept, positions, faults, totals = [], [], [], []
    for number, row in body:
        if not any(row) or row == titles:
            continue
        row += [""] * (len(titles) - len(row))
        position, fault = (math.nan, math.nan), ""
        try:
            if any(row[len(titles) :]):
                raise ValueError("the row has more cells than titles")
            position = _position(*(row[axis] for axis in axes))
        except ValueError as error:
            fault = f"line {number}: {error}"
        # The sums of a few rows' coordinates may be valid ones, so a bare "Total" is enough.
        label = next(filter(None, row))
        is_total = any(map(_TOTAL.fullmatch, row)) if math.isnan(position[0]) else label.lower().rstrip(":") == "total"
        if is_total:
            totals.append(str(number))
        else:
            kept.append(row)
            positions.append(position)
            faults.append(fault)
    if not kept:
        raise InputError(path, "the table has no rows", "Check that it is the right file")
    if not (placed := np.isfinite(positions).all(axis=1)).any():
        cause = f"no row has a position ({next(filter(None, faults), 'the cells are empty')})"
        raise InputError(path, cause, "Give degrees, such as 26.1445, and quote any name that holds the delimiter")
    columns = {title: [row[at] for row in kept] for at, title in enumerate(titles) if at not in axes}
    shapes = np.where(placed, shapely.points(positions), np.array(None))
    frame = geopandas.GeoDataFrame(columns | {FAULT: faults}, geometry=shapes, crs=4326)
    frame.attrs["notes"] = [f"The totals in line {', '.join(totals)} of {path.name} were left out."] if totals else []
    return frame


def _position(lon: str, lat: str) -> tuple[float, float]:
    """Longitude and latitude in degrees, or NaN for both. Raises `ValueError` with the reason."""
    try:
        position = _degrees(lon, "longitude", "ew", 180), _degrees(lat, "latitude", "ns", 90)
    except ValueError as error:
        cause = str(error)
        with suppress(ValueError):
            if math.isfinite(_degrees(lat, "longitude", "ew", 180) + _degrees(lon, "latitude", "ns", 90)):
                cause += ", so the two may be swapped"
        raise ValueError(cause) from error
    # Registers write 0, 0 for a place that was never surveyed.
    return position if any(position) and math.isfinite(sum(position)) else (math.nan, math.nan)


def _degrees(text: str, axis: str, hemispheres: str, limit: int) -> float:
    if text.lower() in _BLANKS:
        return math.nan
    # No angle has a thousands separator, so a comma is a decimal mark.
    if match := _ANGLE.fullmatch(text.lower().removeprefix("'").replace(",", ".").replace("\u2212", "-")):
        before, degrees, minutes, seconds, after = match.groups("0")
        angle, sign = float(degrees) + float(minutes) / 60 + float(seconds) / 3600, before + after
        if angle <= limit and max(float(minutes), float(seconds)) <= 60 and sign in ("", "+", "-", *hemispheres):
            return -angle if sign in ("-", "s", "w") else angle
    raise ValueError(f"{text[:30]!r} is not a {axis}")
