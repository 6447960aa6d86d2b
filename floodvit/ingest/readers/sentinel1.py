"""Radar with a file for each polarisation: HyP3, OPERA, Planetary Computer, and any export named alike."""

import re
from collections.abc import Iterator
from functools import partial

from floodvit.errors import InputError
from floodvit.ingest import naming
from floodvit.ingest.files import File, folder_name, named
from floodvit.ingest.product import Candidate, Product
from floodvit.ingest.quality import QualityMask
from floodvit.ingest.raster import GEOCODE_RADAR
from floodvit.ingest.readers import stack
from floodvit.ingest.remote import display
from floodvit.ingest.times import time_in_name

_POLARISATION = re.compile(r"(?:^|[^a-z0-9])(VV|VH|HH|HV)(?![a-z0-9])", re.I)
_SIDECARS = r"_(mask|ls_map|inc_map|dem|area|rgb)\.tiff?|[._].*\.(xml|txt|png|kmz|h5|log)|\.(xml|txt|png|kmz|h5|log)"


def find(files: list[File]) -> Iterator[Candidate]:
    groups: dict[tuple[str, str], dict[str, File]] = {}
    for file in files:
        if file.is_raster and len(found := _POLARISATION.findall(file.stem)) == 1:
            # In a SAFE folder the polarisations' names also end in different numbers.
            key = "" if file.folder.endswith("/measurement") else _POLARISATION.sub("", file.stem).strip("_-. ")
            groups.setdefault((file.folder, key), {})[found[0].upper()] = file
    sidecars = named(files, f".*({_SIDECARS})")
    for (folder, key), images in groups.items():
        name = key or folder_name(folder.removesuffix("/measurement"))
        members = [
            f
            for f in sidecars
            if f.folder == folder and f.name.startswith(name) and re.fullmatch(_SIDECARS, f.name[len(name) :], re.I)
        ]
        if not key:
            members = [file for file in files if file.under(folder.removesuffix("/measurement")) and not file.is_raster]
        if len(images) == 1 and key and not re.match(r"OPERA|S1\w+_RTC\d\d_", name):
            name = next(iter(images.values())).stem
        yield Candidate(name, [*images.values(), *members], partial(_read, name, images, members))
    for manifest in named(files, r"manifest\.safe"):
        if folder_name(manifest.folder).startswith("S1") and not any(
            folder.startswith(manifest.folder) for folder, _ in groups
        ):
            yield Candidate(
                folder_name(manifest.folder), [f for f in files if f.under(manifest.folder)], partial(_refuse, manifest)
            )


def _read(name: str, images: dict[str, File], sidecars: list[File]) -> Product:
    parts = [stack.read(images[label].path, placed=True) for label in naming.best_polarisations(images)]
    product = parts[0]
    if len(parts) == 2 and any(len(part.bands) > 1 for part in parts):
        cause = "it and its partner are named for one polarisation each, but hold more"
        raise InputError(display(product.bands[0].path), cause, "Rename them, or read one alone with --bands")
    if len(parts) == 2:
        if parts[0].bands[0].units != parts[1].bands[0].units:
            raise InputError(
                display(parts[1].bands[0].path),
                "its units are not those of the other polarisation",
                "Export both alike",
            )
        product.bands += parts[1].bands
    product.acquired = product.acquired or time_in_name(name)
    if re.match(r"S1[A-D]_|OPERA", name):
        product.sensor = "Sentinel-1"
    if name.upper().startswith("OPERA"):
        product.masks = [QualityMask("OPERA mask", file.path) for file in named(sidecars, r".*_mask\.tiff?")]
    product.masks += [QualityMask("HyP3 ls_map", file.path) for file in named(sidecars, r".*_ls_map\.tiff?")]
    return product


def _refuse(manifest: File) -> Product:
    raise InputError(display(manifest.folder), "a Sentinel-1 SAFE product is not geocoded", GEOCODE_RADAR)
