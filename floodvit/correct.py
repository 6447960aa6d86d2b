"""Apply an analyst's corrections to a delivery. It works from the stored map, without the scene or the weights."""

import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from floodvit import pipeline
from floodvit.errors import InputError
from floodvit.fields import declared, files_in, with_value
from floodvit.products.publish.delivery import Delivery, Snapshot, flush, replace_folder, snapshot
from floodvit.products.publish.manifest import SUMMARY, edited_files, read_summary
from floodvit.products.publish.review import APPLIED, REVIEW, marked_files
from floodvit.recorded import Recorded
from floodvit.settings import PredictConfig
from floodvit.sources import Scene
from floodvit.sources.remote import is_url
from floodvit.sources.stored import StoredMap
from floodvit.sources.vectors import split_choice
from floodvit.stages.corrections import Corrections
from floodvit.stages.stage import Progress
from floodvit.training.export import export_chips

#: Folders in a corrected delivery: the delivery as it was first made, and the edited files that were taken in.
UNCORRECTED, _TAKEN_IN = "uncorrected", "marked"
_SETTLED = ("ingest.", "tiling.", "segment.", "fuse.", "possible.", "terrain.max_")
_DEVICE_KEYS = ("segment.device", "segment.runtime")


def recorded_scene(recorded: Recorded, given: str | None, config: PredictConfig) -> Scene:
    """The scene that was mapped, or the one ``given`` in its place."""
    described = recorded.summary["input"]
    if described["modality"] is None:
        raise InputError("--chips", "the delivery was not made from a scene, so it has no pixels", "Leave it out")
    sources = [given] if given else [recorded.from_here(one["source"]) for one in described.get("scenes", [described])]
    # An address in somebody's summary is not one that the user gave.
    for source in [] if given else sources:
        if is_url(source):
            raise InputError(recorded.folder, "it was mapped from an address", "Give that again with --scene")
        if not os.path.lexists(source):
            raise InputError(source, "the delivery's scene is no longer here", "Say where it is with --scene")
    scene = pipeline.open_source(sources, config, recorded.summary["scene"] if len(sources) > 1 else None)
    if not isinstance(scene, Scene):
        raise InputError("--chips", "the delivery is a mosaic of several passes", "Correct the map of one pass")
    return scene


def correct(
    delivery: Path,
    files: Sequence[str],
    config: PredictConfig,
    given: Collection[str],
    progress: Progress,
    *,
    afresh: bool = False,
    chips: Path | None = None,
    moved_scene: str | None = None,
) -> tuple[pipeline.Result, int]:
    """Replace the delivery, keeping its earlier corrections unless ``afresh``.

    Only the keys of ``config`` that were ``given`` prevail over the recorded settings. The corrections are also written
    as labelled chips into any folder ``chips``, and their number is returned.
    """
    folder = Recorded.open(delivery).folder
    # Whatever is saved from here on will be noticed, and so not lost.
    found, recorded = snapshot(folder), Recorded.open(folder)
    summary = recorded.summary
    # These decided the map when it was made, and cannot now.
    unused = {key for key in given if key.startswith(_SETTLED) and key not in _DEVICE_KEYS}
    reading = recorded.settings(config, {key for key in given if key not in unused or key.startswith("ingest.")})
    config = recorded.settings(config, {*given} - unused)
    _require_layers(recorded, config, given)
    base = folder / UNCORRECTED if f"{UNCORRECTED}/{SUMMARY}" in found else folder
    # The working folder may be the delivery, which is about to be replaced.
    if (chips := chips and chips.absolute()) and chips.exists() and not chips.is_dir():
        raise InputError(chips, "it is not a folder", "Give --chips a folder")
    edited = list(edited_files(folder, summary)) if "checksums" in summary else []
    if lost := [name for name in edited if name not in (REVIEW, APPLIED, SUMMARY)]:
        cause = "it has been edited, and a correction would replace it"
        raise InputError(folder / lost[0], cause, "Give it another name, under which it is kept, and try again")
    original = read_summary(base)
    if afresh and original["corrections"]:
        raise InputError("--afresh", "the delivery has no map without its corrections", "Map the scene again")
    source = StoredMap.open(base, original | {"input": _moved(summary["input"], recorded)})
    scene = recorded_scene(recorded, moved_scene, reading) if chips else None
    if scene and not (scene.grid.shape == source.grid.shape and scene.grid.covers_same_ground(source.grid)):
        raise InputError(scene.source, "it is not on the delivery's grid", "Give --scene the scene that was mapped")
    # Once a reference has been changed, it stays changed for later corrections.
    sorts_again = summary["input"].get("sorted_again") or any(key.startswith("reference.") for key in given)
    unused -= {key for key in unused if chips and key.startswith("ingest.")}
    warnings = [f"{key} was not used: the stored map is corrected as it stands." for key in sorted(unused)]
    warnings += ["--scene was not used: only --chips needs it."] * bool(moved_scene and not chips)
    if config.terrain.dem and not original.get("terrain") and original["model"]:
        warnings.append("The DEM gives depth, but excludes no hill shadow from a stored map. For that, map it again.")
    if summary["config"]["reference"]["before"] and not config.reference.before and "reference.before" not in given:
        if sorts_again:
            cause = "its water cannot be sorted again without the earlier pass"
            raise InputError(folder, cause, "Say where that is with --before, or drop it with reference.before=null")
        warnings.append("The earlier pass is no longer here, so water that was marked is not compared with it.")
    source = replace(source.unsorted() if sorts_again else source, warnings=(*source.warnings, *warnings))

    kept = [str(path) for path in marked_files(folder) if not (afresh and path.name == APPLIED)]
    config = with_value(config, "corrections.files", [*kept, *config.corrections.files, *files])
    if not config.corrections.files:
        remedy = f"Give a file of polygons marked water or dry, or mark those in its {REVIEW}"
        raise InputError(folder, "there is no correction to apply", remedy)
    corrections = Corrections.open(source, config) if scene else None
    result = pipeline.run(source, config, progress, deliver=partial(_Replacement, recorded, found, edited))
    return result, export_chips(scene, corrections, chips) if scene and corrections and chips else 0


def _require_layers(recorded: Recorded, config: PredictConfig, given: Collection[str]) -> None:
    """Name at once every recorded layer that is no longer where it was."""
    flags = {key: setting.flag for key, setting, _ in declared(config) if setting.flag and key != "ingest.area"}
    lost = [
        f"{flags[key]} {Path(path).name}"
        for key, paths in files_in(config).items()
        for path in paths
        if key in flags and key not in given and not os.path.lexists(split_choice(path)[0])
    ]
    if lost:
        cause = f"these layers are no longer where it was made from: {', '.join(lost)}"
        raise InputError(recorded.folder, cause, "Say where each is with that option, or give --context")


class _Replacement(Delivery):
    def __init__(
        self, old: Recorded, found: Snapshot, edited: list[str], output_dir: Path, name: str, scene_id: str
    ) -> None:
        super().__init__(output_dir, name, scene_id)
        self._old, self._found, self._edited = old, found, edited

    def commit(self) -> Path:
        old, found = self._old, self._found
        marked = read_summary(self.files)["corrections"]["marked_ha"]
        if not (marked["water"] or marked["dry"]):
            cause = "none of the corrections lies on ground that was seen, and unseen ground stays unknown"
            raise InputError(old.folder, cause, "Mark a pass that saw it, or give your own map to `floodvit assess`")
        is_first = f"{UNCORRECTED}/{SUMMARY}" not in found
        copies = {name: f"{UNCORRECTED}/{name}" for name in old.summary["files"] if is_first}
        # An analyst may have written more in a file than its verdicts.
        for name in self._edited:
            free = (f"{_TAKEN_IN}/{number}_{name}" for number in count(1))
            copies.setdefault(name, next(path for path in free if path not in found))
        try:
            for name in copies.keys() & found.keys():
                (self.files / copies[name]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(old.folder / name, self.files / copies[name])
            flush(self.files)
            if replace_folder(self.files, old.folder, found):
                return old.folder
        except FileNotFoundError:
            pass
        cause = "it changed while it was being corrected, or a file of yours has a name that floodvit now needs"
        raise InputError(old.folder, cause, "Nothing was lost: run the command again, or rename that file")


def _moved(described: dict[str, Any], recorded: Recorded) -> dict[str, Any]:
    """A summary's account of its input, with paths that lead from the working folder."""
    scenes = {"scenes": [_moved(scene, recorded) for scene in described["scenes"]]} if "scenes" in described else {}
    return described | {"source": recorded.from_here(described["source"]), **scenes}
