"""tiles/index.json in a context folder: the ground that the folder covers, and the tiles that were downloaded for it.

With it, a run resumes without asking the publishers again, and a tile that was lost is not taken for the sea.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from floodvit.errors import InputError
from floodvit.writing import write_whole

FORMAT_VERSION = 1
#: The folder of the index, with a folder in it for each downloaded data set.
TILES = "tiles"


class Box(NamedTuple):
    """A part of one cell of 1 x 1 degree, in tenths of a degree."""

    west: int
    south: int
    east: int
    north: int

    @property
    def cell(self) -> str:
        """The cell's south-west corner, such as N26E090."""
        lon, lat = self.west // 10, self.south // 10
        return f"{'NS'[lat < 0]}{abs(lat):02}{'EW'[lon < 0]}{abs(lon):03}"

    def joined(self, other: Box | None) -> Box:
        """The smallest box that holds both."""
        other = other or self
        return Box(*map(min, self[:2], other[:2], strict=True), *map(max, self[2:], other[2:], strict=True))

    def holds(self, other: Box) -> bool:
        return self.joined(other) == self


def _box(stored: list[int]) -> Box:
    if not all(isinstance(side, int) and abs(side) <= 1800 for side in stored):
        raise ValueError(stored)
    return Box(*stored)


class Tile(NamedTuple):
    box: Box
    size: int | None  #: the file's bytes, or None where the publisher has no tile


@dataclass
class Index:
    folder: Path  #: the context folder
    ground: dict[str, Box] = field(default_factory=dict)  #: by cell, as of the last run that finished
    follows_districts: bool = True  #: no area was ever named, so the ground grows with the districts
    tiles: dict[str, dict[str, Tile]] = field(default_factory=dict)  #: by the data set's name, then by cell

    @classmethod
    def read(cls, folder: Path) -> Index:
        """An empty one, if the folder has none."""
        path = folder / TILES / "index.json"
        if not path.exists():
            return cls(folder)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] != FORMAT_VERSION:
                raise InputError(path, "it was written by a later floodvit", "Upgrade floodvit")
            tiles = {
                name: {cell: Tile(_box(box), size) for cell, (box, size) in cells.items()}
                for name, cells in stored["tiles"].items()
            }
            ground = {cell: _box(box) for cell, box in stored["ground"].items()}
            return cls(folder, ground, stored["follows_districts"], tiles)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(path, "it is damaged", "Copy it again, or delete it and stock the folder anew") from error

    def write(self) -> None:
        stored = {"format_version": FORMAT_VERSION} | {key: v for key, v in vars(self).items() if key != "folder"}
        (self.folder / TILES).mkdir(exist_ok=True)
        write_whole(self.folder / TILES / "index.json", json.dumps(stored).encode())

    def path(self, name: str, cell: str) -> Path:
        return self.folder / TILES / name / f"{name}_{cell}.tif"

    def has(self, name: str, box: Box) -> bool:
        """Whether the data set's tile holds the box and is whole on the disk, or the publisher has none."""
        tile, path = self.tiles.get(name, {}).get(box.cell), self.path(name, box.cell)
        if tile is None or tile.size is None:
            return tile is not None
        return tile.box.holds(box) and path.is_file() and path.stat().st_size == tile.size

    def is_whole(self, name: str) -> bool:
        return bool(self.ground) and all(self.has(name, box) for box in self.ground.values())
