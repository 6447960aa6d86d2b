"""Find the one product that the user means, and read its metadata.

A product family is one module with ``find(files) -> Iterator[Candidate]`` in `_FAMILIES`.
Its ``may_claim(raster)`` goes by one name alone, and spares other rasters a search of their folder.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from floodvit.errors import InputError, listed
from floodvit.sources import remote
from floodvit.sources.config import IngestConfig
from floodvit.sources.files import (
    ARCHIVE_SUFFIXES,
    INNER_FOLDER,
    RASTER_SUFFIXES,
    File,
    list_archive,
    list_beside,
    list_folder,
    local_file,
)
from floodvit.sources.product import Candidate, Product, refuse_band_names
from floodvit.sources.readers import browser, isro, landsat, planet, sentinel1, sentinel2, stac, stack

#: In order of precedence, where two claim one file.
_FAMILIES = (browser, isro, landsat, sentinel2, planet, sentinel1)
_OTHER_ARCHIVES = (".gz", ".tgz", ".7z", ".rar")


class Found(NamedTuple):
    """Files that belong together."""

    source: File  #: the one to give `read_product`
    files: list[File]


def find_products(files: list[File], config: IngestConfig) -> Iterator[Found]:
    """Sort a folder's files into the scenes that `read_product` would make of them. Others are left out."""
    rasters = {file.path: file for file in files if file.is_raster}
    candidates = [] if config.bands else _candidates(files)
    claimed = {file for candidate in candidates for file in candidate.files}
    imaged: set[str] = set()
    for file in (file for file in files if file.name.lower().endswith(".json") and file not in claimed):
        if (images := stac.images_of(file)) and images <= rasters.keys():
            imaged |= images
            yield Found(file, [file, *(rasters[path] for path in sorted(images))])
    for candidate in candidates:
        if not any(file.path in imaged for file in candidate.files):
            yield Found(min(candidate.files, key=lambda file: not file.is_raster), candidate.files)
    for file in files:
        if (
            file not in claimed
            and file.path not in imaged
            and (file.is_raster or file.name.lower().endswith(ARCHIVE_SUFFIXES))
        ):
            yield Found(file, [file])


def read_product(source: str, config: IngestConfig) -> tuple[str, Product]:
    """The product's name, and what its metadata says."""
    if "://" in source and not os.path.lexists(source):
        return _read_remote(remote.admit(source), config)
    path = Path(os.path.abspath(source))  # noqa: PTH100 - resolving a link would change its name
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise InputError(source, "no such file or folder", "Check the path")
    if path.suffix.lower() in _OTHER_ARCHIVES:
        raise InputError(source, "only zip and plain tar archives are read in place", "Unpack it, and give the folder")
    # From inside a product, climb to its top, where the metadata is.
    inner = [part for part in (path, *path.parents[:4]) if INNER_FOLDER.fullmatch(part.name)]
    if path.is_dir():
        files = list_folder(path)
        return _read_container(source, files, list_beside(inner[-1]) if inner else files, config)
    if path.suffix.lower() in ARCHIVE_SUFFIXES:
        files = list_archive(path)
        return _read_container(source, files, files, config)

    file = local_file(path)
    may_be_part = inner or any(family.may_claim(file) for family in _FAMILIES)
    # Naming a raster's bands takes it out of its product.
    if not file.is_raster or (may_be_part and not config.bands):
        owners = _owners(tuple(list_beside(inner[-1] if inner else path)))
        if file in owners:
            return _read_candidate(source, owners[file], config)
    if path.suffix.lower() in (".json", ".geojson"):
        return stac.read(file.path, file.read_bytes(), config)
    return file.stem, stack.read(file.path, config, placed=True)


@lru_cache(maxsize=1)
def _owners(files: tuple[File, ...]) -> dict[File, Candidate]:
    """Each file's product. It follows from the names alone, so the many scenes of one folder share the work."""
    return {file: candidate for candidate in reversed(_candidates(list(files))) for file in candidate.files}


def _candidates(files: list[File]) -> list[Candidate]:
    found: list[Candidate] = []
    for family in _FAMILIES:
        found += family.find(files)
        claimed = {file for candidate in found for file in candidate.files}
        files = [file for file in files if file not in claimed]
    return found


def _read_candidate(source: str, candidate: Candidate, config: IngestConfig) -> tuple[str, Product]:
    refuse_band_names(source, config)
    return candidate.name, candidate.read()


def _read_container(source: str, files: list[File], around: list[File], config: IngestConfig) -> tuple[str, Product]:
    """The one product that has any of ``files``, and perhaps more of its own ``around`` them."""
    given = set(files)
    found = [candidate for candidate in _candidates(around) if given.intersection(candidate.files)]
    rasters = [file for file in files if file.is_raster]
    unclaimed = given.difference(*(candidate.files for candidate in found))
    if len(found) <= 1 and len(items := stac.local_items(unclaimed, rasters)) == 1:
        return stac.read(items[0].path, items[0].read_bytes(), config)
    if len(rasters) == 1 and (config.bands or not found):
        return rasters[0].stem, stack.read(rasters[0].path, config, placed=True)
    if len(found) == 1:
        name, product = _read_candidate(source, found[0], config)
        if others := [file.name for file in rasters if file in unclaimed]:
            product.warnings.append(f"These rasters are no part of {name}, and were not read: {listed(others)}.")
        return name, product
    if names := [candidate.name for candidate in found] or [file.name for file in rasters]:
        cause = f"it holds {len(names)} {'products' if found else 'rasters'}, such as {names[0]} and {names[1]}"
        raise InputError(
            source,
            cause,
            "Give one, or any one file of it" if found else "Give one, or stack the bands of one pass in a GeoTIFF",
        )
    raise InputError(
        source, "it holds no image that floodvit knows", "Give a GeoTIFF, or a whole product's own folder or zip"
    )


def _read_remote(url: str, config: IngestConfig) -> tuple[str, Product]:
    shown = remote.display(url)
    suffix = PurePosixPath(shown).suffix.lower()
    if not remote.is_url(url) or suffix in (*ARCHIVE_SUFFIXES, *_OTHER_ARCHIVES):
        raise InputError(
            shown, "only rasters and STAC items are read remotely, over http, https or s3", "Download it first"
        )
    if suffix in RASTER_SUFFIXES:
        return unquote(PurePosixPath(shown).stem), stack.read(f"/vsicurl/{url}", config, placed=True)
    return stac.read(url, remote.fetch(url), config)
