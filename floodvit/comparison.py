"""Score a delivery against another map or against points from the field, on the ground that both saw."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import shapely
import xxhash

from floodvit.classes import LAND, OBSERVED, WET, FloodClass
from floodvit.errors import InputError, NoOverlapError, listed
from floodvit.fields import files, option, switch
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.zonal import Breakdown, Zones, pixels_at, zonal_statistics
from floodvit.memory import small_gdal_cache
from floodvit.products.impact.levels import AdminLevel, place_levels
from floodvit.products.publish.agreement import Agreement, write_agreement_map, write_points
from floodvit.products.publish.delivery import Delivery
from floodvit.products.publish.manifest import refusing_edits, write_summary
from floodvit.products.publish.tables import write_table
from floodvit.recorded import Recorded
from floodvit.scores import scores
from floodvit.sources import IngestConfig
from floodvit.sources.admin import read_boundaries
from floodvit.sources.area import read_area
from floodvit.sources.mask import Mask, MaskConfig, mask_of, read_shapes
from floodvit.sources.overlay import RasterFile, chunks, reproject_to_match
from floodvit.sources.vectors import Kind, Layer, all_shapes, all_warnings, split_choice
from floodvit.sources.verdicts import as_classes, read_verdicts
from floodvit.strip import CLASSES, MapBand, Strip

FORMAT_VERSION = 1
_AGREEMENT = MapBand("agreement")


@dataclass
class CompareConfig:
    """conf/compare.yaml explains each key."""

    ingest: IngestConfig
    mask: MaskConfig
    districts: Annotated[list[str], files("--districts", "units to score; by default, the delivery's", "FILE[:COLUMN]")]
    flood_only: Annotated[bool, switch("--flood-only", "leave normal water out, where the truth shows only flood")]
    output_dir: Annotated[str | None, option("--output", "where the comparison's folder goes", "DIR")]


@dataclass(frozen=True)
class Comparison:
    folder: Path  #: where its table and its map are
    summary: dict[str, Any]  #: the overall ``iou``, ``precision`` and ``recall``, and under ``units`` each unit's


def compare_with(delivery: Path, truth: str, config: CompareConfig) -> Comparison:
    with refusing_edits(delivery):
        return _compare(delivery, truth, config)


def _compare(delivery: Path, truth: str, config: CompareConfig) -> Comparison:
    recorded, path = Recorded.open(delivery), split_choice(truth)[0]
    ours = RasterFile.open(delivery / "classes.tif")
    grid, agreement = ours.grid, _agreement_table(config.flood_only)
    levels, warnings = _levels(recorded, config, ours)
    layers = read_shapes(truth, Kind.POLYGON, Kind.POINT)
    reading = replace(config.ingest, districts=config.districts or recorded.districts)
    are_points = bool(layers) and not (shapely.get_dimensions(all_shapes(layers)) == Kind.POLYGON).any()
    points, mask = (layers, None) if are_points else (None, mask_of(truth, layers, config.mask, reading, grid))
    identity = xxhash.xxh3_64_hexdigest(ascii((recorded.summary["scene_id"], truth, config)).encode())
    output_dir = Path(config.output_dir or recorded.folder.parent)

    with small_gdal_cache(), Delivery(output_dir, f"{recorded.folder.name}-vs-{path.stem}", identity) as made:
        flood_map = FloodMap.store(_strips(ours, mask, agreement), grid, made.scratch, summed=False)
        zonings = [Zones.whole(grid), *(level.zones for level in levels)]
        if points:
            shapes, pixels, truths = _place(points, flood_map)
            if (area := read_area(reading)) is not None:
                pixels[~shapely.intersects(shapely.union_all(area), shapes)] = -1
            found = agreement[np.where(pixels < 0, FloodClass.OUTSIDE, flood_map.sample(CLASSES, pixels)), truths]
            # Each kind of agreement has the value of some class, and so a column.
            sums = [zones.count_points(pixels, found, grid)[:, : len(Agreement)] for zones in zonings]
            warnings += [*all_warnings(points), *_left_out(points, shapes, found)]
            write_points(shapes, found, made.files)
            write_agreement_map(flood_map, CLASSES, made.files, (pixels, found))
        elif mask:
            by = Breakdown("agreement", _AGREEMENT, np.arange(256, dtype=np.uint8) % len(Agreement), OBSERVED)
            sums = [some["ha_by_agreement"] for some in zonal_statistics(flood_map, {}, zonings, [by])]
            warnings += mask.warnings
            write_agreement_map(flood_map, _AGREEMENT, made.files)
        unit = "points" if points else "ha"
        if not (overall := _scored(sums[0][0], unit))[f"compared_{unit}"]:
            raise NoOverlapError(
                path, "it saw none of the ground that the delivery saw", "Check that it is the right file"
            )
        units = [
            {"name": name, "level": level.name, "within": level.within[row], **_scored(amounts[row], unit)}
            for level, amounts in zip(levels, sums[1:], strict=True)
            for row, name in enumerate(level.names)
        ]
        rows = [{"name": "All", "level": None, "within": None, **overall}, *units]
        write_table(made.files / "agreement.csv", rows[0], rows, {"format_version": FORMAT_VERSION})
        names = {"scene_id": identity, "delivery": recorded.summary["scene"], "truth": path.name}
        summary = {"format_version": FORMAT_VERSION, **names, **overall, "units": units, "warnings": warnings}
        summary = write_summary(summary, made.files)
        return Comparison(made.commit(), summary)


def _agreement_table(flood_only: bool) -> np.ndarray:
    """The `Agreement` of each class of the delivery (rows) with each of the truth's (columns)."""
    table = np.full((256, 256), Agreement.NOT_COMPARED, np.uint8)
    table[np.ix_(LAND, LAND)], table[np.ix_(WET, WET)] = Agreement.BOTH_DRY, Agreement.BOTH_WATER
    table[np.ix_(WET, LAND)], table[np.ix_(LAND, WET)] = Agreement.FALSE_WATER, Agreement.MISSED
    table[FloodClass.POSSIBLE_WATER, list(WET)] = Agreement.MISSED_BUT_POSSIBLE
    if flood_only:
        table[FloodClass.NORMAL_WATER] = Agreement.NOT_COMPARED
    return table


def _levels(recorded: Recorded, config: CompareConfig, ours: RasterFile) -> tuple[list[AdminLevel], list[str]]:
    """The admin levels to score, and a warning if the delivery's own can no longer be read."""
    try:
        return place_levels(read_boundaries(config.districts or recorded.districts), ours.grid), []
    except InputError as error:
        if config.districts:
            raise
        return [], [f"No unit is scored: {error.args[0]}: {error.args[1]}. Give --districts."]


def _place(layers: list[Layer], flood_map: FloodMap) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, the number of each one's pixel or -1, and the class that each was marked as."""
    shapes, grid = shapely.centroid(all_shapes(layers)), flood_map.grid
    placed = grid.to_pixels(shapes)
    truths = np.concatenate([as_classes(read_verdicts(layer)) for layer in layers])
    return shapes, pixels_at(shapely.get_x(placed), shapely.get_y(placed), grid), truths


def _left_out(layers: list[Layer], shapes: np.ndarray, found: np.ndarray) -> Iterator[str]:
    """Warnings of the points that were not compared."""
    unplaced = np.count_nonzero(shapely.is_missing(shapes))
    if unplaced:
        faults = [fault for layer in layers for fault in layer.faults if fault]
        why = f": {listed(faults)}" if faults else ""
        yield f"No position can be used for {unplaced} of the {len(found)} points{why}."
    if left := np.count_nonzero(found == Agreement.NOT_COMPARED) - unplaced:
        yield f"{left} of the {len(found)} points have no verdict, or lie off the ground that was mapped."


def _strips(ours: RasterFile, truth: Mask | None, agreement: np.ndarray) -> Iterator[Strip]:
    """The delivery's classes, with their agreement with the truth's pixel under each one's centre."""
    finer = max(1, math.prod(ours.grid.pixel_m) / math.prod((truth or ours).grid.pixel_m))
    usual = next(chunks(ours.grid.window))
    # A finer truth has more pixels under each of ours.
    for window in chunks(ours.grid.window, pixels=math.ceil(usual.width * usual.height / finer)):
        strip = Strip(ours.read(window, masked=FloodClass.OUTSIDE).astype(np.uint8), top=window.row_off)
        if truth:
            theirs = np.full_like(strip.classes, FloodClass.OUTSIDE)
            reproject_to_match(truth.read, truth.grid, ours.grid.crop(window), theirs)
            strip = strip.with_bands({_AGREEMENT: agreement[strip.classes, theirs]})
        yield strip


def _scored(amounts: np.ndarray, unit: str) -> dict[str, Any]:
    """Scores and amounts, from the hectares or the number of points of each `Agreement`."""
    dry, water, false, missed, possible = amounts[: Agreement.NOT_COMPARED].tolist()
    scored = scores([np.array([[dry, false, 0], [missed + possible, water, 0], [0, 0, 0]])])
    parts = {"compared": dry + water + false + missed + possible, "both_water": water, "false_water": false}
    parts |= {"missed": missed + possible, "missed_but_possible": possible}
    amounts_by_name = {f"{name}_{unit}": round(amount, 2 if unit == "ha" else None) for name, amount in parts.items()}
    return {"iou": scored["water_iou"], "precision": scored["precision"], "recall": scored["recall"], **amounts_by_name}
