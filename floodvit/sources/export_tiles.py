"""Earth Engine cuts a large export into files named NAME-ROW-COLUMN.tif, by each one's first pixel."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_TILE = re.compile(r"(.+?)-?\d{10}-\d{10}\.tiff?", re.I)


class Export(NamedTuple):
    name: str | None  #: None for a scene that is no such export
    tiles: list[str]


def export_name(file_name: str) -> str | None:
    return match[1] if (match := _TILE.fullmatch(file_name)) else None


def exports_of(sources: Iterable[str]) -> list[Export]:
    """Each scene once, however many of an export's tiles are among them."""
    exports, seen = [], set[str]()
    for source in sources:
        if str(Path(source)) not in seen:
            exports.append(export := export_of(source))
            seen.update(export.tiles)
    return exports


def export_of(source: str) -> Export:
    """The export that a file is a tile of, or that a folder holds and nothing else. Any other scene is its one tile."""
    path = Path(source)
    if os.path.isdir(source):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        folder, names = (
            path,
            {export_name(file.name) for file in path.glob("[!.]*.[tT][iI][fF]*") if file.suffix != ".xml"},
        )
    else:
        folder, names = path.parent, {export_name(path.name) if os.path.isfile(source) else None}  # noqa: PTH113
    if len(names) != 1 or (name := names.pop()) is None:
        return Export(None, [source])
    return Export(name, sorted(str(file) for file in folder.iterdir() if export_name(file.name) == name))
