"""List the layers in a GIS file, a zip or a workbook, so that only the wanted ones need be read.

GDAL is given each file's content and never its path. It reads meaning into paths, and it picks a driver by content,
so the content is checked first: some formats that it knows would send it to the network.
"""

import io
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from floodvit.errors import InputError
from floodvit.sources.files import list_zip, require_file
from floodvit.sources.points import find_points, split_rows

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MAX_BYTES = 256 * 2**20
FORMATS_REMEDY = "Give GeoJSON, GeoPackage, KML or a shapefile with all its parts"
_JSON = rb"\W*\{(?!.*gdal_streamed_alg)"
#: How each format begins.
_SIGNATURES = {
    ".geojson": _JSON,
    ".json": _JSON,
    ".gpkg": rb"SQLite format 3",
    ".fgb": rb"fgb",
    ".kml": rb"\W*(<\?.*?\?>\s*|<!--.*?-->\s*)*<(kml|Document)",
    ".gpx": rb"\W*(<\?.*?\?>\s*|<!--.*?-->\s*)*<gpx",
    ".shp": rb"\x00\x00\x27\x0a",
}
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_TEXT_TABLES, _WORKBOOKS = (".csv", ".tsv", ".txt"), (".xlsx", ".xlsm", ".ods")
TABLE_SUFFIXES = (*_TEXT_TABLES, *_WORKBOOKS)
SUFFIXES = (*_SIGNATURES, ".zip", ".kmz", *TABLE_SUFFIXES)
#: A DBF's language driver byte for "whatever Windows uses", which GDAL would take for Latin-1.
_ANSI = 0x57


@dataclass(frozen=True)
class StoredLayer:
    """A layer that has not been read yet."""

    name: str  #: the file's own name, unless the file has several layers
    title: str  #: what the file calls it
    dimensions: int | None  #: 0 for points, 1 for lines and 2 for polygons, where the file declares it
    read: Callable[..., GeoDataFrame]  #: takes options of `geopandas.read_file`


class _Member(NamedTuple):
    """A file on disk or in a zip."""

    name: PurePosixPath
    size: int
    read: Callable[..., bytes]  #: all of it, or so many bytes


def list_layers(path: Path) -> list[StoredLayer]:
    """The layers of shapes in a file. For a table or a workbook, they are the sheets that have coordinates."""
    require_file(path)
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return _tables(path)
    if suffix not in SUFFIXES:
        remedy = "Save it as .xlsx or CSV" if suffix == ".xls" else FORMATS_REMEDY
        raise InputError(path, "not a kind of file that floodvit reads here", remedy)
    if (log := Path(f"{path}-wal")).is_file() and log.stat().st_size:
        cause = f"its latest edits are still in {log.name}"
        raise InputError(path, cause, "Close it in QGIS, or open and close it there, and try again")
    members, layers = _members(path), list[StoredLayer]()
    for member in members:
        if member.name.suffix.lower() == ".shp":
            layers.append(_shapefile(path, member, members))
        elif member.name.suffix.lower() in _SIGNATURES:
            layers += _layers_in(path, member)
    return layers


@contextmanager
def ogr_settings(settings: dict[str, str]) -> Iterator[None]:
    """Configure the GDAL that reads shapes, which is not rasterio's."""
    import pyogrio

    before = {key: pyogrio.get_gdal_config_option(key) for key in settings}
    pyogrio.set_gdal_config_options(settings)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)


def parts_of(path: Path) -> list[Path]:
    """The file, and if it is a shapefile, its other parts."""
    beside = path.parent.iterdir() if path.suffix.lower() == ".shp" else ()
    return [path, *(file for file in beside if file.stem == path.stem and file.suffix.lower() in _SHAPEFILE_PARTS[1:])]


def _decode(path: Path, content: bytes) -> str:
    """Text as Windows and spreadsheets save it."""
    # The library's own ranking would read short UTF-8 text in an Indian script as Windows-1252.
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    encodings = ["utf_16", "cp1252"]
    matches = from_bytes(content, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(path, "the encoding of its text is unclear", "Save it as UTF-8")
    return str(min(matches, key=lambda match: encodings.index(match.encoding)))


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(path, f"the file is past the limit of {MAX_BYTES >> 20} MiB", "Clip it to your region")


def _members(path: Path) -> list[_Member]:
    def on_disk(file: Path, size: int = -1) -> bytes:
        with file.open("rb") as stream:
            return stream.read(size)

    def zipped(info: zipfile.ZipInfo, size: int = -1) -> bytes:
        with zipfile.ZipFile(path) as archive, archive.open(info) as stream:
            return stream.read(size)

    if path.suffix.lower() in (".zip", ".kmz"):
        list_zip(path.absolute())
        with zipfile.ZipFile(path) as archive:
            infos = [info for info in archive.infolist() if not info.filename.startswith("__MACOSX")]
        return [_Member(PurePosixPath(info.filename), info.file_size, partial(zipped, info)) for info in infos]
    files = parts_of(path)
    return [_Member(PurePosixPath(file.name), file.stat().st_size, partial(on_disk, file)) for file in files]


def _check_signature(path: Path, suffix: str, content: bytes) -> None:
    if not re.match(_SIGNATURES[suffix], content[:4096], re.S):
        raise InputError(path, f"the file cannot be read as {suffix}", FORMATS_REMEDY)


def _read_frame(content: bytes, **options: Any) -> GeoDataFrame:
    import geopandas

    return geopandas.read_file(io.BytesIO(content), force_2d=True, on_invalid="fix", datetime_as_string=True, **options)


def _layers_in(path: Path, member: _Member) -> Iterator[StoredLayer]:
    import geopandas

    _check_size(path, member.size)
    stem, suffix, content = member.name.stem, member.name.suffix.lower(), member.read()
    if suffix.endswith("json"):
        # Listing would parse the whole text, and there is only the one layer.
        yield StoredLayer(stem, stem, None, partial(_read_json, path, content))
        return
    _check_signature(path, suffix, content)
    listed = geopandas.list_layers(io.BytesIO(content)).dropna()
    if suffix == ".gpx":
        # GDAL lists the points of tracks and routes too, even where there are none.
        listed = listed[listed["name"] == "waypoints"]
    for number, title, declared in listed.itertuples():
        dimensions = next((n for n, word in enumerate(("Point", "Line", "Polygon")) if word in declared), None)
        read = partial(_read_frame, content, layer=number)
        yield StoredLayer(title if len(listed) > 1 else stem, title, dimensions, read)


def _read_json(path: Path, content: bytes, **options: Any) -> GeoDataFrame:
    content = _decode(path, content).encode()
    _check_signature(path, ".json", content)
    if re.search(rb'"crs"\s*:\s*\{[^}]*"(href|url)"', content):
        raise InputError(path, "its CRS is a link, which would have to be fetched", "Save it in EPSG:4326")
    frame = _read_frame(content, **options)
    if len(re.findall(rb'"geometry"\s*:\s*\{', content)) > len(frame):
        raise InputError(path, "some features cannot be read", 'Check that each has "type": "Feature"')
    return frame


def _shapefile(path: Path, main: _Member, members: list[_Member]) -> StoredLayer:
    own = {part.name.suffix.lower(): part for part in members if part.name.with_suffix("") == main.name.with_suffix("")}
    own = {suffix: part for suffix, part in own.items() if suffix in _SHAPEFILE_PARTS}
    _check_signature(path, ".shp", header := main.read(100))

    def read(**options: Any) -> GeoDataFrame:
        _check_size(path, sum(part.size for part in own.values()))
        if ".shx" not in own:
            raise InputError(path, "the shapefile has no .shx", "Keep all its parts together")
        # GDAL would read on past the end of a cut file, and give features without shapes.
        if main.size < 2 * int.from_bytes(header[24:28]):
            raise InputError(path, "the shapefile is truncated", "Copy it again")
        parts, packed = {suffix: part.read() for suffix, part in own.items()}, io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for suffix, content in parts.items():
                archive.writestr(f"layer{suffix}", content)
        encoding = None if ".cpg" in parts or ".dbf" not in parts else _code_page(parts[".dbf"])
        frame = _read_frame(packed.getvalue(), encoding=encoding, **options)
        frame.attrs["lacks_dbf"] = ".dbf" not in parts
        return frame

    # The last digit of the shape type is the same with heights or measures as without.
    dimensions = {1: 0, 8: 0, 3: 1, 5: 2}.get(int.from_bytes(header[32:36], "little") % 10)
    return StoredLayer(main.name.stem, main.name.stem, dimensions, read)


def _code_page(dbf: bytes) -> str | None:
    """The encoding of a DBF that has no .cpg, or None for the one that its header declares.

    Many programs declare a code page and write UTF-8, so text that is valid as UTF-8 is taken as that.
    """
    records = dbf[int.from_bytes(dbf[8:10], "little") :]
    if records.decode(errors="ignore").encode() == records:
        return "UTF-8"
    return "CP1252" if dbf[29] in (0, _ANSI) else None


def _tables(path: Path) -> list[StoredLayer]:
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in _TEXT_TABLES:
        sheets = {path.stem: split_rows(_decode(path, path.read_bytes()))}
    else:
        sheets = _read_workbook(path)
    found = {title: read for title, rows in sheets.items() if (read := find_points(path, rows))}
    if not found:
        raise InputError(
            path,
            "it has no columns of longitude and latitude",
            "Title them longitude and latitude, and save it as UTF-8",
        )
    return [StoredLayer(title if len(found) > 1 else path.stem, title, 0, read) for title, read in found.items()]


def _read_workbook(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """The rows of each sheet, as text, each with its number."""
    import geopandas

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(info.file_size for info in archive.infolist()))
    driver = "ODS" if path.suffix.lower() == ".ods" else "XLSX"
    as_text = {f"OGR_{driver}_HEADERS": "DISABLE", f"OGR_{driver}_FIELD_TYPES": "STRING"}
    with tempfile.TemporaryDirectory() as folder, ogr_settings(as_text):
        # GDAL knows a workbook only by its name.
        copy = shutil.copyfile(path, Path(folder, f"book.{driver.lower()}"))
        names = geopandas.list_layers(copy)["name"]
        sheets = {name: geopandas.read_file(copy, layer=name, fid_as_index=True) for name in names}
    return {name: [(row[0], [*row[1:]]) for row in sheet.fillna("").itertuples()] for name, sheet in sheets.items()}
