"""What decides a map, besides its scene: the model, the layers and the settings.

The ledger keeps each map's recipe, so that a run can tell which maps `--reprocess` would change.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from floodvit.batch.ledger import Ledger, digest
from floodvit.errors import InputError
from floodvit.fields import declared, files_in
from floodvit.settings import PredictConfig
from floodvit.sources import Modality
from floodvit.sources.area import is_unit_name
from floodvit.sources.remote import display, is_url
from floodvit.sources.vectors import split_choice
from floodvit.stages.segment import checkpoint_path

#: A recipe knows the weights by their content, as its model.
_WEIGHTS = "segment.checkpoint"
#: The name, size and time of modification of each file of a layer.
Version = list[tuple[str, int, int]]


@dataclass(frozen=True)
class Recipe:
    model: str  #: the checkpoint's SHA-256, or the method's name
    settings: str  #: `deciding_settings`, as JSON

    @classmethod
    def of(cls, model: str, settings: dict[str, Any]) -> Recipe:
        return cls(model, json.dumps(settings, sort_keys=True))

    @property
    def name(self) -> str:
        return digest(self.model, self.settings)


def read_recipes(config: PredictConfig) -> dict[str, Recipe]:
    """The recipe for each modality. A layer that is missing is refused, since a map without it would mislead."""
    settings = deciding_settings(config)
    return {modality: Recipe.of(_model(config, modality), settings) for modality in Modality}


def deciding_settings(config: PredictConfig) -> dict[str, Any]:
    """The settings by dotted key, less those of one computer. Each file is its name and `Version`, wherever it lies."""
    settings, files = dict(_dotted(asdict(config))), files_in(config)
    for key, setting, _ in declared(config):
        if setting.is_local or key == _WEIGHTS:
            del settings[key]
        elif setting.is_file:
            settings[key] = [_identify(text, "NAME" in setting.metavar) for text in files.get(key, ())]
    return settings


def upgrade_recipes(ledger: Ledger, recipe: Recipe, defaults: Callable[[], PredictConfig]) -> None:
    """Restate the recipes that another release stored in the keys of this ``recipe``. The caller commits.

    A setting that the other release lacked counts as at its default, so adding one outdates no map.
    """
    keys = json.loads(recipe.settings).keys()
    in_use = "SELECT DISTINCT recipe, model, settings FROM acquisitions JOIN recipes USING (recipe) WHERE NOT withdrawn"
    for name, model, text in ledger.all(in_use):
        if (stored := json.loads(text)).keys() != keys:
            config = defaults()
            known = deciding_settings(config) | (_from_version_1(stored, config) if "layers" in stored else stored)
            restated = Recipe.of(model, {key: known[key] for key in keys if key in known})
            ledger.run("REPLACE INTO recipes VALUES (?, ?)", restated.name, restated.settings)
            ledger.run("UPDATE acquisitions SET recipe = ? WHERE recipe = ?", restated.name, name)
            ledger.run("UPDATE facts SET value = replace(value, ?, ?) WHERE key GLOB 'recipes *'", name, restated.name)


def layer_files(config: PredictConfig) -> list[Path]:
    """The local files and folders that the settings name."""
    return [split_choice(path)[0] for paths in files_in(config).values() for path in paths if not is_url(path)]


def version_of(path: Path) -> Version:
    """What changes when a layer does, be it a file, a shapefile's several, or a folder of tiles."""
    try:
        if path.is_dir():
            # A GIS leaves statistics and overviews beside the tiles that it has shown.
            parts = [part for part in path.rglob("[!.]*") if not part.name.endswith((".aux.xml", ".ovr"))]
        else:
            path.open("rb").close()
            is_shapefile = path.suffix.lower() == ".shp"
            parts = [part for part in path.parent.iterdir() if part.stem == path.stem] if is_shapefile else [path]
        statuses = [(part.name, part.stat()) for part in sorted(parts) if part.is_file()]
    except OSError as error:
        remedy = "Put it back, or take it out of the settings: nothing is mapped without it"
        raise InputError(path, f"it cannot be read ({error.strerror})", remedy) from error
    return [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]


def _identify(text: str, may_be_name: bool) -> tuple[str, Version]:
    path = split_choice(text)[0]
    is_no_file = is_url(text) or (may_be_name and is_unit_name(text))
    return os.path.basename(display(text)), [] if is_no_file else version_of(path)  # noqa: PTH119 - or an address


def _dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _from_version_1(stored: dict[str, Any], config: PredictConfig) -> dict[str, Any]:
    """A ledger of that version nests the settings, and lists the versions of all layers apart from their names."""
    settings = dict(_dotted(stored))
    versions = {part[0]: version for version in settings.pop("layers") for part in version}
    for key in settings.keys() & {key for key, setting, _ in declared(config) if setting.is_file}:
        names = [settings[key]] if isinstance(settings[key], str) else settings[key] or []
        settings[key] = [(name, versions.get(name) or versions.get(name.rpartition(":")[0], [])) for name in names]
    return settings


def _model(config: PredictConfig, modality: Modality) -> str:
    if config.segment.method != "network":
        return config.segment.method
    path = checkpoint_path(modality, config.segment)
    return _sha256(path.absolute(), *version_of(path))


@lru_cache(maxsize=4)
def _sha256(path: Path, *version: object) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
