"""Features that someone marked as water or dry: an analyst's polygons, or points from the field."""

import re
from dataclasses import replace

import numpy as np

from floodvit.classes import FloodClass
from floodvit.errors import InputError
from floodvit.sources.vectors import Layer

VERDICT = "verdict"
_IS_WATER = dict.fromkeys(("water", "flood", "flooded", "wet"), True) | dict.fromkeys(
    ("dry", "land", "not flooded"), False
)
#: These answer a column's title, so they count only in one that the user chose, or that is called water or the like.
_ANSWERS = dict.fromkeys(("1", "yes", "y", "true"), True) | dict.fromkeys(("0", "no", "n", "false"), False)
#: What a map's polygons call ground that was not seen.
_CLOUD = {"cloud", "clouds", "cloud shadow"}
#: These could also stand in a column of names, so they count only in one that says water or dry.
_UNSEEN = {*_CLOUD, "shadow", "no data", "nodata", "not observed", "not analysed", "unknown"}
#: What GDAL, ArcGIS, Earth Engine and rasterio call the pixel value when they polygonize a raster.
_PIXEL_VALUES = ("dn", "gridcode", "label", "value", "raster_val")
#: A layer with these columns is a copy of floodvit's own polygons.
_OURS = {"class", "area_ha", "confidence"}


def verdict_columns(layer: Layer) -> list[str]:
    """The titles of the columns that could say water or dry."""
    if named := [title for title in layer.columns if title.casefold() == (layer.column or VERDICT).casefold()]:
        return named
    ours = _OURS if {*map(str.casefold, layer.columns)} >= _OURS else set()
    return [
        title
        for title, values in layer.columns.items()
        if title.casefold() not in ours and {*map(_word, values)} & _meanings(layer, title).keys()
    ]


def classes_of(layer: Layer) -> np.ndarray:
    """The class of each polygon of a map. floodvit's own polygons state it."""
    by_label = {flood_class.label: flood_class for flood_class in FloodClass}
    if not layer.column and {*(labels := layer.columns.get("class", [""]))} <= by_label.keys():
        return np.array([by_label[label] for label in labels], np.uint8)
    return as_classes(_water_or_not(layer))


def _water_or_not(layer: Layer) -> list[bool | None]:
    """For a map's polygons: whether each is water, or None for one that shows cloud or the like.

    They are all water unless a column says otherwise, in words or as the 0 and 1 of a mask that was polygonized.
    """
    if layer.column:
        return read_verdicts(layer)
    for title, cells in layer.columns.items():
        if title.casefold() in _PIXEL_VALUES and len(codes := {*cells}) > 1 and all(map(str.isdigit, codes)):
            if codes != {"0", "1"}:
                cause = f"what the codes in its column {title} mean ({', '.join(sorted(codes)[:12])}) is unclear"
                raise InputError(layer.path, cause, "Keep only the polygons of water, or give the raster itself")
            return read_verdicts(replace(layer, column=title))
    for title in verdict_columns(layer):
        words = list(map(_word, layer.columns[title]))
        if {*words} & _UNSEEN or any(_meanings(layer, title).get(word) is False for word in words):
            cells = ["" if word in _UNSEEN else word for word in words]
            return read_verdicts(replace(layer, columns=layer.columns | {title: cells}))
    cloudy = ([_word(cell) in _CLOUD for cell in cells] for cells in layer.columns.values())
    return [None if any(row) else True for row in zip([False] * len(layer.shapes), *cloudy, strict=True)]


def read_verdicts(layer: Layer) -> list[bool | None]:
    """Whether each feature is marked as water, or None where its cell is empty. Any other word is refused."""
    if len(titles := verdict_columns(layer)) != 1:
        cause = f"which column of {layer.name} says water or dry is unclear"
        raise InputError(layer.path, cause, f"Call it {VERDICT}, or give the file as {layer.path.name}:COLUMN")
    meanings, cells = _meanings(layer, titles[0]), layer.columns[titles[0]]
    for number, cell in enumerate(cells, 1):
        if cell and _word(cell) not in meanings:
            remedy = f"Give each one's {titles[0]} as water or dry, or leave it empty"
            raise InputError(layer.path, f"feature {number} is marked {cell.casefold()!r}", remedy)
    return [meanings.get(_word(cell)) for cell in cells]


def as_classes(verdicts: list[bool | None]) -> np.ndarray:
    """Ground with no verdict was not observed."""
    classes = {True: FloodClass.WATER, False: FloodClass.DRY, None: FloodClass.NOT_OBSERVED}
    return np.array([classes[is_water] for is_water in verdicts], np.uint8)


def _meanings(layer: Layer, title: str) -> dict[str, bool]:
    asks_if_wet = title == layer.column or _IS_WATER.get(title.casefold().removeprefix("is_").rstrip("?"))
    return _IS_WATER | _ANSWERS if asks_if_wet and title.casefold() not in ("dry", "land") else _IS_WATER


def _word(cell: str) -> str:
    """A GPS wants each waypoint's name to differ, so a number after the word is dropped."""
    return re.sub(r"(?<=[a-z])[ _-]*\d+$", "", cell.casefold())
