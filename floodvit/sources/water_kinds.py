"""Tell what a raster of normal water holds, from its name and its values: a mask, or which of JRC's layers."""

import re

import numpy as np

from floodvit.errors import InputError
from floodvit.sources.overlay import RasterFile

#: The largest value of each kind of raster.
KINDS = {"mask": 1, "extent": 1, "seasonality": 12, "occurrence": 100}
#: JRC's value for no data, which its files do not tag.
JRC_NO_DATA = 255
JRC_NAME = r"jrc|gsw|^(occurrence|seasonality|extent)[_-]\d"
#: The whole name of a tile as JRC serves it.
_JRC_TILE = r"(occurrence|seasonality)_\d+[ew]_\d+[ns](_?v\d_\d+(_\d{4})?)?"
#: A record of occurrence does not have this many pixels of 1 % with none of 2 % or more near them.
_MANY_ONES = 1000


def _title(file: RasterFile) -> str:
    return f"{file.path.stem} {file.description}".lower()


def named_kinds(file: RasterFile) -> list[str]:
    if re.search(r"^extent[_-]\d|max_extent", _title(file)):
        return ["extent"]
    return [kind for kind in ("occurrence", "seasonality") if kind in _title(file)]


def _is_named_mask(file: RasterFile) -> bool:
    return bool(re.search(r"mask|perm|binary|gte?[_\d]", _title(file)))


def has_misleading_name(mask: RasterFile) -> bool:
    """Whether a mask is named as the JRC layer that it was cut from, with no word that says what it is now."""
    return bool(named_kinds(mask)) and not _is_named_mask(mask)


def _require_reference(subject: object, file: RasterFile) -> None:
    if "FLOODVIT_FORMAT_VERSION" in file.tags:
        raise InputError(subject, "it is a map by floodvit, not a reference", "Give that map's scene with --before")
    if re.search(r"recurrence|transition|^change[_-]", _title(file)):
        cause = "this JRC layer does not say how often ground is wet"
        raise InputError(subject, cause, "Give occurrence or seasonality")


def kind_of_ones(subject: object, file: RasterFile, around: np.ndarray) -> str:
    """The kind of a raster that has only 0 and 1 under the map. ``around`` counts its codes in the surroundings.

    A mask that was cut from a JRC layer often keeps the layer's name, and JRC's dry land may have no value over 1.
    """
    _require_reference(subject, file)
    named, stem = named_kinds(file), file.path.stem.lower()
    others = np.flatnonzero(around[2 : KINDS["occurrence"] + 1]) + 2
    if len(named) != 1:
        return "occurrence" if len(others) > KINDS["seasonality"] else "mask"
    if named == ["extent"] or re.fullmatch(_JRC_TILE, stem) or len(others) > 1:
        return named[0]
    if _is_named_mask(file):
        return "mask"
    # A year may well have had no water for longer than a month.
    if len(others) or (named == ["seasonality"] and "seasonality" in stem):
        return named[0]
    if named == ["occurrence"] and around[1] >= _MANY_ONES and not re.search(f"occurrence|{JRC_NAME}", stem):
        return "mask"
    cause = f"it is named {named[0]} but has only 0 and 1, so whether 1 is all-year water is unclear"
    raise InputError(subject, cause, f"Set reference.kind to mask if it is, or else to {named[0]}")


def kind_of(subject: object, file: RasterFile, present: list[int]) -> str:
    """What any other raster's values mean: by its name where JRC's is kept, or else by the values, if they tell."""
    _require_reference(subject, file)
    highest, named = max((value for value in present if value != JRC_NO_DATA), default=0), named_kinds(file)
    if len(named) == 1:
        return named[0]
    # 0 and an untagged 255 could be dry ground with water, or with no data.
    if highest == 0 and JRC_NO_DATA not in present:
        return "mask"
    if highest > KINDS["seasonality"] and 0 in present:
        return "occurrence"
    if highest and "seasonality" in file.path.absolute().parent.name.lower():
        return "seasonality"
    raise InputError(
        subject,
        f"what its values mean ({', '.join(map(str, present[:13]))}{'...' if len(present) > 13 else ''}) is unclear",
        "Set reference.kind to seasonality (months), occurrence (percent) or mask",
    )
