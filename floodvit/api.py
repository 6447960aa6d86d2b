"""The Python calls. Each is one of the commands, and takes that command's options as keywords."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floodvit import pipeline
from floodvit.comparison import CompareConfig, Comparison, compare_with
from floodvit.config import load_config
from floodvit.errors import InputError, require
from floodvit.fields import Setting, declared
from floodvit.in_memory import as_paths, naming_arguments
from floodvit.result import Result
from floodvit.settings import AssessConfig, PredictConfig
from floodvit.sources.mask import open_mask
from floodvit.stages.stage import Progress

#: A path or an address, an open rasterio dataset, a rioxarray array, or a GeoDataFrame where shapes are taken.
Input = Any

#: The options that a command's settings declare, but that mean nothing to it.
_NOT_TAKEN = {"assess": ("--bands", "--units", "--with"), "compare": ("--bands", "--units", "--acquired", "--credit")}
_log = logging.getLogger(__name__)


@naming_arguments()
def map_scene(
    scene: Input | Sequence[Input],
    output_dir: str | Path | None = None,
    *,
    mosaic: str | None = None,
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Map the water in ``scene``, and write its folder under ``output_dir`` (by default ``outputs``).

    ``options`` are those of `floodvit predict`, such as ``reference_water`` for --reference-water, and ``fuse_with``
    for --with. One that may be repeated takes a list. ``overrides`` are the command's ``key=value`` settings. A list
    of scenes is mapped as one, under the name ``mosaic``. The network stays loaded between calls.
    Raises `InputError`, having delivered nothing, if the scene or a setting is refused. Warnings are logged.
    """
    config = _settings(PredictConfig, "predict", overrides, output_dir, options)
    scenes = as_paths(scene, "scene")
    require(bool(scenes), "scene", "at least one")
    name = None if mosaic is None and len(scenes) == 1 else str(mosaic or "mosaic")
    source = pipeline.open_source(scenes, config, name) if name else scenes[0]
    return _logged(pipeline.run(source, config, progress or _silent))


@naming_arguments()
def assess(
    mask: Input,
    output_dir: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Make a delivery from someone else's map, as `floodvit assess` does. The arguments are as for `map_scene`."""
    config = _settings(AssessConfig, "assess", overrides, output_dir, options)
    source = open_mask(_one_path(mask, "mask"), config.mask, config.reading(config.ingest))
    return _logged(pipeline.run(source, config, progress or _silent))


@naming_arguments()
def compare(
    delivery: Result | str | Path,
    truth: Input,
    output_dir: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    **options: Any,
) -> Comparison:
    """Score a delivery against a raster, polygons, field points or another `Result`, as `floodvit compare` does."""
    config = _settings(CompareConfig, "compare", overrides, output_dir, options)
    require(isinstance(delivery, Result | str | os.PathLike), "delivery", "a Result or its folder")
    folder = delivery.path("classes.tif").parent if isinstance(delivery, Result) else Path(delivery).expanduser()
    return _logged(compare_with(folder, _one_path(truth, "truth"), config))


def _settings[T](
    schema: type[T], command: str, overrides: Sequence[str], output_dir: str | Path | None, options: dict[str, Any]
) -> T:
    """The command's settings, from the arguments of its call."""
    keywords = {
        setting.keyword or setting.flag[2:].replace("-", "_"): (key, setting, many)
        for key, setting, many in declared(schema)
        if setting.flag and key.count(".") < 2 and setting.flag not in _NOT_TAKEN.get(command, ())
    }
    if unknown := options.keys() - keywords.keys():
        raise TypeError(f"{min(unknown)!r} is not an option. The options are {', '.join(sorted(keywords))}")
    if output_dir is not None and options.setdefault("output", output_dir) != output_dir:
        raise TypeError("'output' and 'output_dir' are the same option, so give one")
    require(not isinstance(overrides, Mapping), "overrides", 'a list such as ["segment.threshold=0.3"]')
    values = {}
    for keyword, given in options.items():
        key, setting, many = keywords[keyword]
        if given is not None and setting.is_file:
            values[key] = as_paths(given, keyword) if many else _one_path(given, keyword)
        elif given is not None:
            values[key] = _parsed(given, setting, keyword)
    return load_config(schema, command, [overrides] if isinstance(overrides, str) else overrides, values)


def _one_path(value: Input, keyword: str) -> str:
    require(len(paths := as_paths(value, keyword)) == 1, keyword, "one input, not a list of them")
    return paths[0]


def _parsed(value: Any, setting: Setting, keyword: str) -> Any:
    """The value of an option that names no file, read as its text would be on the command line."""
    if not setting.metavar:
        require(isinstance(value, bool | np.bool_), keyword, "True or False")
        return bool(value)
    if hasattr(value, "__array__"):
        value = np.asarray(value).ravel()
    items = value if isinstance(value, Collection) and not isinstance(value, str) else [value]
    text = ",".join(map(str, items))
    try:
        parsed = setting.parse(text) if len(items) else None
    except ValueError as error:
        remedy = f"Give numbers, as for {setting.flag} {setting.metavar}"
        raise InputError(keyword, f"{text[:40]!r} cannot be used", remedy) from error
    return os.path.expanduser(text) if setting.metavar == "DIR" else parsed  # noqa: PTH111 - "" must stay empty


def _logged[Made: (Result, Comparison)](made: Made) -> Made:
    for warning in made.summary["warnings"]:
        _log.warning(warning)
    return made


def _silent(stage: str, done: float) -> None:
    """Show no progress."""
