"""List the files of a folder, a zip or a tar alike. Archives are read in place and never extracted."""

import hashlib
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from floodvit.errors import InputError
from floodvit.sources.limits import MAX_METADATA_BYTES, limited
from floodvit.sources.remote import PREFIX, display, fetch

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2")
ARCHIVE_SUFFIXES = (".zip", ".tar")
#: Folders inside a product, whose metadata lies above them.
INNER_FOLDER = re.compile(r"scene_[a-z]{2}|GRANULE|DATASTRIP|IMG_DATA|R[126]0m|measurement|annotation", re.I)
_MAX_FILES = 20_000
_MAX_ARCHIVE_BYTES = 64 * 2**30
_DAMAGED = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, LookupError, RuntimeError, UnicodeDecodeError),
)


@dataclass(frozen=True)
class File:
    """A file on disk or in an archive."""

    path: str  #: as GDAL opens it

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def is_raster(self) -> bool:
        return self.name.lower().endswith(RASTER_SUFFIXES)

    def under(self, folder: str) -> bool:
        return self.path.startswith(f"{folder}/")

    def read_bytes(self) -> bytes:
        """The content of a metadata file. One that a STAC item names may be remote."""
        if self.path.startswith(PREFIX):
            return fetch(self.path)
        with open_local(self.path) as (stream, _):
            return limited(display(self.path), stream.read(MAX_METADATA_BYTES + 1))


def named(files: Iterable[File], pattern: str) -> list[File]:
    """The files whose whole name matches ``pattern``, in any case."""
    expression = re.compile(pattern, re.I)
    return [file for file in files if expression.fullmatch(file.name)]


def folder_name(folder: str) -> str:
    """What to call a product that is a whole folder, or the top of an archive."""
    return re.sub(r"(\.safe)?(\.zip|\.tar)?$", "", folder.rpartition("/")[2], flags=re.I)


def stamp(path: str) -> tuple[str | int, ...]:
    """A file's real path, member name, size and time of change, which tell it from its own earlier versions."""
    if path.startswith("/vsicurl/"):
        return (path,)
    on_disk, member = locate_member(path)
    status = on_disk.stat()
    return str(on_disk.resolve()), str(member), status.st_size, status.st_mtime_ns


def identity_of(*facts: object) -> str:
    """A short name for an input, from its files' stamps and whatever else decides its map."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def locate_member(path: str) -> tuple[Path, Path]:
    """The file on disk that holds a GDAL path, and the path inside it, which is "." unless it is an archive."""
    whole = Path(re.sub("^/vsi(zip|tar)/", "", path))
    on_disk = next(filter(Path.is_file, (whole, *whole.parents)), whole)
    return on_disk, whole.relative_to(on_disk)


@contextmanager
def open_local(path: str) -> Iterator[tuple[IO[bytes], int]]:
    """Open a file on disk or in an archive, by the path that GDAL knows it by. Gives it with its size in bytes."""
    on_disk, member = locate_member(path)
    with _refusing(on_disk):
        if path.startswith("/vsizip/"):
            with zipfile.ZipFile(on_disk) as zipped:
                zip_info = {_member_path(info.filename): info for info in zipped.infolist()}[PurePosixPath(member)]
                with zipped.open(zip_info) as stream:
                    yield stream, zip_info.file_size
        elif path.startswith("/vsitar/"):
            with tarfile.open(on_disk, "r:") as archive:
                info = {_member_path(info.name): info for info in archive if info.isfile()}[PurePosixPath(member)]
                yield tarfile.ExFileObject(archive, info), info.size
        else:
            with on_disk.open("rb") as stream:
                yield stream, on_disk.stat().st_size


def one_each[K](pairs: Iterable[tuple[K, File]]) -> dict[K, File]:
    """The file of each band. Two for one band are two products mixed up."""
    found: dict[K, File] = {}
    for band, file in pairs:
        if found.setdefault(band, file) != file:
            cause = f"it and {found[band].name} are both the product's band {band}"
            raise InputError(display(file.path), cause, "Keep each product in a folder of its own")
    return found


def require_file(path: Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise InputError(path, "no such file", "Check the path")


def local_file(path: Path | str) -> File:
    """A file on disk. A path given as text must have forward slashes, and is far quicker in a folder of thousands."""
    return File(path if isinstance(path, str) else path.as_posix())


def list_beside(path: Path) -> list[File]:
    """The files in ``path``'s folder, and in those below it that are parts of a product."""
    with _refusing(path.parent):
        names = [name for name in sorted(os.listdir(path.parent)) if name[0] != "." or name == path.name]  # noqa: PTH208
    inner = [file for name in names if INNER_FOLDER.fullmatch(name) for file in list_folder(path.parent / name)]
    folder = path.parent.as_posix().rstrip("/")
    return [local_file(f"{folder}/{name}") for name in names] + inner


def list_folder(folder: Path) -> list[File]:
    """Every file at any depth, except hidden ones and floodvit's own deliveries."""
    found = (
        Path(parent, name)
        for parent, _, names in os.walk(folder)
        if not is_our_output(names)
        for name in names
        if name[0] != "."
    )
    paths = list(islice(found, _MAX_FILES + 1))
    _check_size(folder, len(paths), 0)
    return [local_file(path) for path in sorted(paths)]


def list_archive(path: Path) -> list[File]:
    """The members of a file that ends in one of ARCHIVE_SUFFIXES."""
    return list_zip(path) if path.suffix.lower() == ".zip" else _list_tar(path)


def _list_tar(path: Path) -> list[File]:
    with _refusing(path), tarfile.open(path, "r:") as archive:
        members = list(islice(archive, _MAX_FILES + 1))
    _check_size(path, len(members), 0)
    # GDAL does not see the names in a pax header.
    if any(len(info.name) > 100 or not info.name.isascii() for info in members if "path" in info.pax_headers):
        raise InputError(path, "its files' names are too long, or not ASCII", "Unpack it, and give the folder")
    return _members(path, "vsitar", {info.name: info.size for info in members if info.isfile()})


def list_zip(path: Path) -> list[File]:
    with _refusing(path), zipfile.ZipFile(path) as zipped:
        sizes = {info.filename: info.file_size for info in zipped.infolist() if not info.is_dir()}
    return _members(path, "vsizip", sizes)


def _members(path: Path, handler: str, sizes: dict[str, int]) -> list[File]:
    """An archive's files, by way of GDAL's ``handler``. One that is too large, or points outside it, is refused."""
    _check_size(path, len(sizes), sum(sizes.values()))
    files = []
    for name in sorted(sizes):
        member = _member_path(name)
        if member.is_absolute() or ".." in member.parts or re.match("[A-Za-z]:", name):
            raise InputError(
                path, f"the member {name!r} points outside the archive", "Get the product again from its source"
            )
        if not member.name.startswith("."):
            files.append(File(f"/{handler}/{path.as_posix()}/{member}"))
    return files


def _member_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def is_our_output(names: Iterable[str]) -> bool:
    """Whether a folder with these files is a delivery."""
    return {"classes.tif", "probability.tif", "summary.json"} <= set(names)


def _check_size(path: Path, count: int, size: int) -> None:
    if count > _MAX_FILES or size > _MAX_ARCHIVE_BYTES:
        cause = f"past the limit of {_MAX_FILES:,} files or {_MAX_ARCHIVE_BYTES >> 30} GiB unpacked"
        raise InputError(path, cause, "Give one product at a time")


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot be read ({error.strerror or error})"
        raise InputError(path, cause, "Check the file and its permissions") from error
    except _DAMAGED as error:
        raise InputError(path, "the archive is truncated, damaged or encrypted", "Download it again") from error
