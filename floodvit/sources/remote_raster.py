"""A raster on the web or in S3, which GDAL reads as a Python file.

GDAL itself never goes to the network. So it sees no token, looks for no credentials of its own, and a read outlasts
a broken connection or the end of a token without the dataset's knowing.
"""

import io
from collections.abc import Callable, Sequence
from contextvars import Context
from itertools import count, groupby
from typing import Any
from weakref import WeakValueDictionary

import rasterio
from rasterio.abc import MultiByteRangeResourceContainer
from rasterio.io import DatasetReader

from floodvit.sources import remote
from floodvit.sources.transfer import Download

_PAGE_BYTES = 2**15
#: While a file is read in order, each request is twice as long as the last, up to this many pages.
_MAX_AHEAD = 128
#: Look for no side files, and decode in the calling thread: rasterio finds a Python file only from there.
_OPTIONS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO", "GDAL_NUM_THREADS": 1}
_BLANK = b"""<VRTDataset rasterXSize="1" rasterYSize="1">
<GeoTransform>0, 2, 0, 0, 0, -2</GeoTransform><VRTRasterBand/></VRTDataset>"""


class _Pages:
    """A remote file's bytes, downloaded in pages as they are wanted.

    The pages of one read may be kept through the next, so a row of blocks that two strips share is downloaded once.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.error: BaseException | None = None
        head = Download(address, 0, _PAGE_BYTES - 1)
        self._head = b"".join(head)
        self._version = head.version
        self.size = (head.version and head.version[0]) or 0
        self._used: dict[int, bytes] = {0: self._head}
        self._earlier: dict[int, bytes] = {}
        self._unread: dict[int, bytes] = {}  #: downloaded ahead, oldest first
        self._next, self._ahead = 0, 0

    def read(self, spans: Sequence[tuple[int, int]], ahead: bool = False) -> list[bytes]:
        """The bytes of each (offset, length). Nothing can be raised through GDAL, so a failure is kept in `error`."""
        numbers = [range(at // _PAGE_BYTES, -(-min(at + size, self.size) // _PAGE_BYTES)) for at, size in spans]
        try:
            if not self.error:
                self._have(sorted({number for pages in numbers for number in pages}), ahead)
                joined = (b"".join(self._used[number] for number in pages) for pages in numbers)
                return [data[at % _PAGE_BYTES :][:size] for data, (at, size) in zip(joined, spans, strict=True)]
        except BaseException as error:
            self.error = error
        return [b"" for _ in spans]

    def finish_read(self, keep: bool) -> None:
        self._used, self._earlier = {0: self._head}, self._used if keep else {}
        self._unread = dict(list(self._unread.items())[-6 * _MAX_AHEAD :])

    def _have(self, numbers: list[int], ahead: bool) -> None:
        stores = self._earlier, self._unread
        for store in stores:
            self._used.update({number: store.pop(number) for number in numbers if number in store})
        missing = [number for number in numbers if number not in self._used]
        for _, pairs in groupby(enumerate(missing), lambda pair: pair[1] - pair[0]):
            run = [number for _, number in pairs]
            first, end = run[0], run[-1] + 1
            self._ahead = min(2 * self._ahead or len(run), _MAX_AHEAD) if ahead and first == self._next else 0
            while end < run[-1] + 1 + self._ahead and not any(end in store for store in (self._used, *stores)):
                end += 1
            download = Download(self.address, first * _PAGE_BYTES, min(end * _PAGE_BYTES, self.size) - 1)
            download.version, self._next = self._version, end
            content = b"".join(download)
            for number, offset in enumerate(range(0, len(content), _PAGE_BYTES), first):
                (self._used if number <= run[-1] else self._unread)[number] = content[offset : offset + _PAGE_BYTES]


class _File(io.RawIOBase):
    def __init__(self, pages: _Pages) -> None:
        self._pages, self._position = pages, 0

    def read(self, size: int = -1) -> bytes:
        (content,) = self._pages.read([(self._position, size)], ahead=True)
        self._position += len(content)
        return content

    def get_byte_ranges(self, offsets: Sequence[int], sizes: Sequence[int]) -> list[bytes]:
        # rasterio copies each whole size, whatever it is given.
        contents = self._pages.read(list(zip(offsets, sizes, strict=True)))
        if any(len(content) < size for content, size in zip(contents, sizes, strict=True)):
            self._pages.error = self._pages.error or rasterio.RasterioIOError("the file ends early")
        return [content.ljust(size, b"\0") for content, size in zip(contents, sizes, strict=True)]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._pages.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


class _Folder(MultiByteRangeResourceContainer):
    """The open remote files, by names that say nothing of their addresses."""

    def __init__(self) -> None:
        self.files: WeakValueDictionary[str, _Pages] = WeakValueDictionary()

    def open(self, path: str, mode: str = "rb", **options: Any) -> io.IOBase:
        return io.BytesIO(_BLANK) if path == "remote/blank" else _File(self._find(path))

    def size(self, path: str) -> int:
        return self._find(path).size

    def isfile(self, path: str) -> bool:
        return path.rpartition("/")[2] in self.files

    def isdir(self, path: str) -> bool:
        return False

    def ls(self, path: str) -> list[str]:
        return []

    def mtime(self, path: str) -> int:
        return 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)

    def _find(self, path: str) -> _Pages:
        if not self.isfile(path):
            raise FileNotFoundError(path)
        return self.files[path.rpartition("/")[2]]


_FOLDER, _NUMBERS, _CONTEXT = _Folder(), count(), Context()
# `rasterio.open(opener=...)` adds a file system to GDAL for each dataset, which is not safe while other threads read.
# So one blank raster is opened that way and stays open, and all the others are found beside it.
_KEPT_OPEN = _CONTEXT.run(rasterio.open, "remote/blank", opener=_FOLDER, driver="VRT")


class RemoteDataset(DatasetReader):
    """Its `name` is the path that it was opened by. Read its pixels through `reading`."""

    def __init__(self, path: str, drivers: list[str]) -> None:
        self._path, self._context = path, _CONTEXT.copy()
        self._pages = _Pages(path.removeprefix(remote.PREFIX))
        name = f"{_KEPT_OPEN.name}{next(_NUMBERS)}"
        _FOLDER.files[name.rpartition("/")[2]] = self._pages
        self.reading(lambda: DatasetReader.__init__(self, name, driver=drivers))

    @property
    def name(self) -> str:
        return self._path

    def reading[T](self, action: Callable[[], T], keep: bool = True) -> T:
        """Run one read. A failed download is raised as itself, even where GDAL made do without the bytes.

        ``keep``: the next read may want the same blocks.
        """
        try:
            with rasterio.Env(**_OPTIONS):
                return self._context.run(action)
        finally:
            self._pages.finish_read(keep)
            error, self._pages.error = self._pages.error, None
            if error:
                raise error from None

    def close(self) -> None:
        self._context.run(super().close)
