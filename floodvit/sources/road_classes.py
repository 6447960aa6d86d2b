"""Tell roads from the other lines in a file. A river, a railway or a footpath is no way out for a vehicle."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from floodvit.errors import InputError, listed
from floodvit.sources.vectors import Layer, all_warnings

_WITH_LINKS = ("motorway", "trunk", "primary", "secondary", "tertiary")
#: The values of OpenStreetMap's highway tag that a motor vehicle can use. Many village roads are tagged as tracks.
DRIVABLE = (
    *(f"{kind}{link}" for kind in _WITH_LINKS for link in ("", "_link")),
    *("unclassified", "residential", "living_street", "service", "road", "track", "busway"),
)
#: The names of layers of roads.
ROAD_LAYERS = r"(?<!rail)(?<!rail[ _])road|highway|street|pmgsy|सड़क|(?<![a-z])([ns]hs?|mdr|odr)(?![a-z])"
#: The titles of columns that say what a line is. A title such as cross_type tells of something else.
CLASS_COLUMNS = (
    r"^(highway|waterway|railway|(f|feat(ure)?|road|rd|line|sub|way|osm)?[ _]?"
    r"(class|type?|kind|cat(eg(ory?)?)?|desc(r|ription)?)|feature|layer|theme)$"
)
_ROAD_WORDS = re.compile(ROAD_LAYERS, re.I)
_OTHER_WORDS = re.compile(
    r"\b(water ?(way|course)?|river|stream|canal|drain(age)?|ditch|channel|creek|nall?ah?|ferry|coastline"
    r"|rail ?(way|road|line)?|tram|subway|monorail|gauge|funicular"
    r"|foot ?(way|path|track|bridge)?|path(way)?|steps|pedestrian|sidewalk|walkway|trail|cycle ?way|bridle ?way"
    r"|power ?(line)?|pipeline|boundary|contour|fence|proposed|construction|abandoned)s?\b",
    re.I,
)


def only_roads(layers: list[Layer]) -> list[Layer]:
    """The layers without the lines that their attributes call something else, and with a warning that counts those."""
    roads, left_out = [], Counter[str]()
    for layer in layers:
        other = _other_kinds(layer)
        left_out.update(other[other != ""].tolist())
        roads += [layer.where(other == "")] if (other == "").any() else []
    shown = listed([f"{count:,} {kind}" for kind, count in left_out.most_common()])
    if not roads:
        raise InputError(layers[0].path, f"it holds no road, only {shown}", "Give a file or a layer of roads")
    warnings = [*all_warnings(layers)]
    warnings += [f"These lines in {layers[0].path.name} are not roads, and were left out: {shown}."] if shown else []
    return [replace(layer, warnings=() if index else (*warnings,)) for index, layer in enumerate(roads)]


def _other_kinds(layer: Layer) -> np.ndarray:
    """What each line is, if it is not a road, and otherwise nothing."""
    columns = {title.lower(): np.array(values, object) for title, values in layer.columns.items()}
    other = np.full(len(layer.shapes), "", object)
    for title, values in columns.items():
        # With these two tags, any value says what the line is.
        is_tag = title in ("waterway", "railway")
        kinds = {value: value for value in {*values} if _is_other(value)}
        kinds |= dict.fromkeys({*values} - {"", "no"}, title) if is_tag else {}
        other = np.where(other == "", np.array([kinds.get(value, "") for value in values], object), other)
    # In OpenStreetMap's own lines, the highway tag decides: a road may run on an old railway, and a wall has no tag.
    if "highway" in columns and (drivable := np.isin(highway := columns["highway"], DRIVABLE)).any():
        is_road = drivable | np.array([bool(_ROAD_WORDS.search(value)) for value in highway])
        other = np.select([is_road, highway != "", other != ""], ["", highway, other], "with no highway tag")
    return other


def _is_other(value: str) -> bool:
    words = value.replace("_", " ")
    return bool(_OTHER_WORDS.search(words)) and not _ROAD_WORDS.search(words)
