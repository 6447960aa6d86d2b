"""Several scenes as one source.

The scenes of one pass are `Stitched`. Different passes show different water, so each is mapped alone, and the
maps are joined.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import shapely
from rasterio.windows import Window

from floodvit.errors import InputError, NoOverlapError, listed
from floodvit.grid import Grid
from floodvit.sources.area import crop_around, crop_to_area, read_area
from floodvit.sources.bands import Modality
from floodvit.sources.config import IngestConfig
from floodvit.sources.export_tiles import exports_of
from floodvit.sources.opening import whole_scene
from floodvit.sources.scene import Scene
from floodvit.sources.source import Source
from floodvit.sources.stitched import Stitched, describe_scenes, joint_identity
from floodvit.sources.times import SAME_PASS_MINUTES, utc_text

_SAME_PASS = timedelta(minutes=SAME_PASS_MINUTES)
_MAX_SIDE = 200_000
_PERCENTAGE = re.compile(r"(?<= )(\d+)%")
#: Memory grows with a scene's width, so a wider pass is mapped in panels, with a margin for the network's context.
_MAX_WIDTH, _PANEL_WIDTH, _PANEL_MARGIN = 33_000, 21_000, 256


class Part(NamedTuple):
    scene: Scene
    used: Grid  #: the ground for which its map counts


@dataclass(frozen=True)
class Mosaic:
    """Parts that are mapped one at a time: passes from the earliest, or the panels of a very wide one."""

    name: str
    grid: Grid
    scenes: tuple[Scene, ...]  #: as the user gave them, from the earliest
    parts: tuple[Part, ...]
    warnings: tuple[str, ...]

    @property
    def source(self) -> str:
        return self.scenes[-1].source

    @property
    def modality(self) -> Modality:
        return self.scenes[-1].modality

    @property
    def identity(self) -> str:
        return joint_identity(self.scenes)

    @property
    def acquired(self) -> datetime | None:
        return self.scenes[-1].acquired

    @property
    def pass_times(self) -> list[datetime]:
        """From the earliest. The band `PASS` counts through them, and so has room only for the latest 255."""
        return sorted({part.scene.acquired for part in self.parts if part.scene.acquired})[-255:]

    @property
    def pass_facts(self) -> dict[str, str | None]:
        return self.scenes[-1].pass_facts | {"sensor": _sensors(self.scenes)}

    def describe(self) -> dict[str, Any]:
        times = {"pass_times_utc": list(map(utc_text, self.pass_times))}
        return self.scenes[-1].describe() | self.grid.describe() | describe_scenes(self.scenes) | times


def open_mosaic(
    sources: Sequence[str], config: IngestConfig, name: str | None = None, near: Source | None = None
) -> Scene | Mosaic:
    """Open scenes as one source, cut to the surroundings of ``near`` if that is given.

    Without a ``name`` it has its first scene's. Any one of Earth Engine's export tiles stands for them all. A scene
    that lies beyond the area is left out, with a warning. Any other refusal stops the whole.
    """
    exports = exports_of(sources)
    sources = list(dict.fromkeys(tile for export in exports for tile in export.tiles))
    scenes, left_out, area = dict[str, Scene](), list[tuple[str, ...]](), read_area(config)
    for source in sources:
        try:
            scene = whole_scene(source, config)
            scene = crop_to_area(scene.aligned_with(next(iter(scenes.values()), scene)), area, config)
            scene.require_readable()
            scenes[scene.identity] = crop_around(scene, near) if near else scene
        except NoOverlapError as error:
            left_out.append(error.args)
    if not scenes:
        raise NoOverlapError(*left_out[-1])
    first = next(iter(scenes.values()))
    if len(sources) == 1:
        return replace(first, name=name) if name else first
    reasons = [f"{subject}: {cause}" for subject, cause, _ in left_out]
    warnings = [f"Left out of the mosaic: {listed(reasons, 4)}."] if name and reasons else []
    return mosaic_of(list(scenes.values()), name or exports[0].name or first.name, warnings)


def open_whole(source: str, config: IngestConfig) -> Scene:
    """One scene, or the export that it is a tile of, for a command that reads its pixels."""
    if not isinstance(scene := open_mosaic([source], config), Scene):
        raise InputError(source, "its tiles are too wide to read as one", "Narrow it with --bbox")
    return scene


def open_companion(
    sources: Sequence[str], config: IngestConfig, near: Source, option: str, group: str
) -> Scene | Mosaic:
    """Open the scenes that ``option`` names to go with ``near``. A refusal says that their keys are under ``group``."""
    try:
        return open_mosaic(sources, config, None, near)
    except InputError as error:
        subject, cause, remedy = error.args
        if "--" in remedy or "ingest." in remedy:
            remedy += f". For the {option} scene the keys start with {group}, as in {group}.ingest.bands=[VV,VH]"
        raise type(error)(subject, cause, remedy) from error


def mosaic_of(scenes: list[Scene], name: str, warnings: Sequence[str] = ()) -> Scene | Mosaic:
    """Undated scenes count as the earliest, in the order given."""
    scenes = sorted(scenes, key=lambda scene: scene.acquired.timestamp() if scene.acquired else -math.inf)
    grid, passes = _common_grid(scenes, name), list[list[Scene]]()
    for scene in scenes:
        same = next((some for some in passes if _same_pass(some[-1], scene)), None)
        passes.append([scene]) if same is None else same.append(scene)
    said = (*warnings, *_time_warnings(scenes), *_own_warnings(scenes))
    stitched = [_stitched(some, name) for some in passes]
    if len(stitched) == 1 and grid.width <= _MAX_WIDTH:
        return replace(stitched[0], warnings=said)
    return Mosaic(name, grid, tuple(scenes), tuple(part for one in stitched for part in _panels(one)), said)


def _same_pass(one: Scene, other: Scene) -> bool:
    together = (
        other.acquired - one.acquired <= _SAME_PASS
        if one.acquired and other.acquired
        else one.acquired == other.acquired
    )
    return together and one.band_names == other.band_names


def _common_grid(scenes: Sequence[Scene], name: str) -> Grid:
    """The pixels of the finest scene, or of the largest among equals."""
    grids = [scene.grid for scene in scenes]
    finest = min(grids, key=lambda grid: (round(math.sqrt(math.prod(grid.pixel_m))), -grid.width * grid.height))
    apart = max(finest.metres_to(grid) for grid in grids)
    if apart > _MAX_SIDE * min(finest.pixel_m) or max((grid := finest.extended_to(grids)).shape) > _MAX_SIDE:
        cause = f"its scenes lie {apart / 1000:,.0f} km apart, past the limit of {_MAX_SIDE:,} pixels a side"
        raise InputError(f"--mosaic {name}", cause, "Make a mosaic for each region")
    return grid


def _stitched(scenes: list[Scene], name: str) -> Stitched:
    last, notes = scenes[-1], tuple(dict.fromkeys(note for scene in scenes for note in scene.notes))
    grid = _common_grid(scenes, name)
    return Stitched(
        name, last.source, _sensors(scenes), grid, last.bands, last.masks, last.acquired, notes, scenes=tuple(scenes)
    )


def _panels(scene: Scene) -> Iterable[Part]:
    grid = scene.grid
    width = grid.width if grid.width <= _MAX_WIDTH else math.ceil(grid.width / math.ceil(grid.width / _PANEL_WIDTH))
    for left in range(0, grid.width, width):
        used = Window(left, 0, width, grid.height).intersection(grid.window)
        read = Window(left - _PANEL_MARGIN, 0, width + 2 * _PANEL_MARGIN, grid.height).intersection(grid.window)
        yield Part(replace(scene, area=read), grid.crop(used))


def _sensors(scenes: Iterable[Scene]) -> str:
    return " + ".join(dict.fromkeys(scene.sensor for scene in scenes))


def _own_warnings(scenes: Sequence[Scene]) -> Iterable[str]:
    """Each is said once. Those that differ only in a percentage, as of a DEM's gap in each slice, give its range."""
    alike = defaultdict[str, dict[int, str]](dict)
    for number, scene in enumerate(scenes):
        for text in scene.warnings:
            alike[_PERCENTAGE.sub("%", text, 1)][number] = text
    for texts in alike.values():
        shares = sorted({int(found[1]) for text in texts.values() if (found := _PERCENTAGE.search(text))})
        text = next(iter(texts.values()))
        text = _PERCENTAGE.sub(f"{shares[0]}% to {shares[-1]}%", text, 1) if len(shares) > 1 else text
        yield text if len(texts) == len(scenes) else f"{listed([scenes[number].name for number in texts])}: {text}"


def _time_warnings(scenes: Sequence[Scene]) -> Iterable[str]:
    times = [scene.acquired for scene in scenes if scene.acquired]
    if times and len(times) < len(scenes):
        undated = listed([scene.name for scene in scenes if not scene.acquired])
        yield f"The time of {undated} is unknown, so that is used only where no dated scene saw the ground."
    if repeats := _on_same_ground([scene for scene in scenes if not scene.acquired]):
        yield (
            f"{listed(repeats)} show the same ground, and have no pass time, so only the last given counts there. "
            "If they are different passes, put each one's time in its name, as in S1_20240704T115700_east.tif."
        )
    if times and times[-1] - times[0] > _SAME_PASS:
        span = f"{times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC"
        yield f"This map joins passes from {span}. Each spot is shown as it was last seen."


def _on_same_ground(scenes: Sequence[Scene]) -> list[str]:
    """The names of the scenes that share most of their ground with another, or most of another's."""
    if len(scenes) < 2:
        return []
    tree = shapely.STRtree([scene.grid.footprint for scene in scenes])
    pairs = tree.query(tree.geometries)
    pairs = pairs[:, pairs[0] < pairs[1]]
    both = tree.geometries[pairs]
    mostly = shapely.area(shapely.intersection(*both)) > shapely.area(both).min(axis=0) / 2
    return [scenes[index].name for index in sorted({*pairs[:, mostly].flat})]
