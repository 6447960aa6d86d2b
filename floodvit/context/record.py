"""context.yaml, which lists the layers of a context folder, and the settings that `--context` takes from it."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from floodvit.context.index import TILES, Index
from floodvit.errors import InputError
from floodvit.fields import declared, value_of, with_value
from floodvit.shell import quoted
from floodvit.sources.vectors import split_choice
from floodvit.writing import write_whole

FORMAT_VERSION = 1
RECORD = "context.yaml"
#: Each layer, by its option's name, and the settings that it may stand for. A command takes the first that it has.
LAYERS = {
    "districts": ("impact.districts", "ingest.districts"),
    "places": ("impact.places",),
    "roads": ("impact.roads",),
    "population": ("impact.population",),
    "launch": ("rescue.launch",),
    "reference_water": ("reference.water",),
    "dem": ("terrain.dem", "ingest.dem"),
    "land_cover": ("land_cover.files",),
}
_HEADING = """\
# The layers that `--context` stands for, each under the name of its option. You may edit this file.
# Paths start from this folder, and may end in :LAYER or :COLUMN. Delete a line to leave that file out.
"""


@dataclass
class Record:
    folder: Path
    layers: dict[str, list[str]] = field(default_factory=dict)  #: paths from the folder, with forward slashes
    reference_kind: str = "auto"  #: reference.kind, for the user's own raster of normal water

    @classmethod
    def read(cls, folder: Path) -> Record:
        path = folder / RECORD
        stored = _read_mapping(path)
        if stored.pop("format_version", None) != str(FORMAT_VERSION):
            cause = f"its format_version is not {FORMAT_VERSION}"
            raise InputError(path, cause, "Put that line back, or upgrade floodvit if a later one wrote the file")
        record = cls(folder, reference_kind=str(stored.pop("reference_kind", "auto")))
        for layer, value in stored.items():
            entries = value if isinstance(value, list) else [] if value in ("", "null", "~") else [value]
            if layer not in LAYERS or not all(entry and isinstance(entry, str) for entry in entries):
                remedy = f"List one path a line, under any of {', '.join(LAYERS)}"
                raise InputError(path, f"what it has under {layer} is not understood", remedy)
            record.layers[layer] = [entry.replace("\\", "/") for entry in entries]
        return record

    def text(self) -> str:
        stored: dict[str, Any] = {"format_version": FORMAT_VERSION}
        stored |= {layer: self.layers[layer] for layer in LAYERS if self.layers.get(layer)}
        stored |= {} if self.reference_kind == "auto" else {"reference_kind": self.reference_kind}
        return _HEADING + yaml.safe_dump(stored, allow_unicode=True, sort_keys=False, width=2**16)

    def write(self) -> None:
        write_whole(self.folder / RECORD, self.text().encode())

    def downloaded(self, layer: str) -> list[str]:
        """The names of the downloaded data sets that are listed under a layer."""
        return [Path(entry).name for entry in self.layers.get(layer, ()) if Path(entry).parent == Path(TILES)]

    def paths(self, layer: str) -> list[str]:
        """A layer's files as its option takes them. One that is missing, wholly or in part, is refused."""
        for name in self.downloaded(layer):
            if not Index.read(self.folder).is_whole(name):
                remedy = f"Copy the whole folder again, or run `floodvit context -o {quoted(self.folder)}`"
                raise InputError(self.folder / TILES / name, "some of its tiles are missing or cut short", remedy)
        paths = [os.path.join(self.folder, entry) for entry in self.layers.get(layer, ())]  # noqa: PTH118
        for path in paths:
            if not os.path.exists(split_choice(path)[0]):  # noqa: PTH110
                raise InputError(path, f"it is listed in {RECORD}, but is not there", "Put it back, or delete its line")
        return paths


def with_context[T](config: T, folder: Path, given: Collection[str]) -> T:
    """``config`` with the folder's layers, but for those that it has already, or whose dotted keys were ``given``."""
    if not (folder / RECORD).is_file():
        cause = "its download did not finish" if (folder / TILES).is_dir() else f"it is not a folder with a {RECORD}"
        raise InputError(folder, cause, "Give --context a folder for which `floodvit context` has run to its end")
    record, known = Record.read(folder), {key for key, _, _ in declared(config)}
    for layer, keys in LAYERS.items():
        key = next((key for key in keys if key in known), None)
        if key and key not in given and not value_of(config, key):
            config = with_value(config, key, record.paths(layer))
            if layer == "reference_water" and value_of(config, "reference.kind") == "auto":
                config = with_value(config, "reference.kind", record.reference_kind)
    return config


def _read_mapping(path: Path) -> dict[str, Any]:
    """Every value is read as text, so that a file may be called 2024 or no."""
    remedy = "Write each path on a line of its own, after a dash and a space, and save the file as UTF-8"
    try:
        loader = yaml.BaseLoader(path.read_bytes())
        node = loader.get_single_node()
        stored = loader.construct_document(node) if isinstance(node, yaml.MappingNode) else {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(path, f"{f'line {mark.line + 1}' if mark else 'it'} is not valid YAML", remedy) from error
    if isinstance(node, yaml.MappingNode) and len(stored) < len(node.value):
        raise InputError(path, "a layer has two headings, so one would be dropped", "List its files under one")
    return stored
