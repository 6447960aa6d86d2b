"""PlanetScope's analytic products of four or eight bands, with their unusable-data masks."""

import re
from collections.abc import Iterator
from functools import partial

from floodvit.errors import InputError
from floodvit.ingest.bands import Band
from floodvit.ingest.files import File, named
from floodvit.ingest.metadata import Fields
from floodvit.ingest.product import Candidate, Product
from floodvit.ingest.quality import QualityMask
from floodvit.ingest.raster import open_raster
from floodvit.ingest.remote import display
from floodvit.ingest.times import parse_time

_IMAGE = re.compile(r"((\d{8})_(\d{6})_\w+?)_3B_AnalyticMS(?!.*udm)\w*\.tiff?", re.I)
#: Where blue, green, red and near infrared lie. The files' own colour interpretation is wrong.
_ORDER = {4: (1, 2, 3, 4), 8: (2, 4, 6, 8)}


def find(files: list[File]) -> Iterator[Candidate]:
    groups: dict[tuple[str, str], list[File]] = {}
    for file in files:
        if match := _IMAGE.fullmatch(file.name):
            groups.setdefault((file.folder, match[1]), []).append(file)
    for (folder, name), images in groups.items():
        image = max(images, key=lambda file: "_SR" in file.name.upper())
        sidecars = named((f for f in files if f.folder == folder), rf"{name}(_.*udm.*\.tiff?|(_.*)?\.(xml|json))")
        yield Candidate(name, images + sidecars, partial(_read, image, sidecars))


def _read(image: File, sidecars: list[File]) -> Product:
    with open_raster(image.path) as dataset:
        count = dataset.count
    if count not in _ORDER:
        raise InputError(display(image.path), f"PlanetScope has 4 or 8 bands, not {count}", "Name them with --bands")
    if "_SR" in image.name.upper():
        scales, note = [1e-4] * 4, "PlanetScope surface reflectance, by its name."
    elif metadata := named(sidecars, r".*metadata.*\.xml"):
        fields = Fields.from_xml(metadata[0].path, metadata[0].read_bytes())
        scales = [fields.within("reflectanceCoefficient", 1e-7, 1e-2, index - 1) for index in _ORDER[count]]
        note = f"PlanetScope radiance: reflectance by the coefficients in {metadata[0].name}."
    else:
        raise InputError(
            display(image.path), "radiance cannot be calibrated without its metadata.xml", "Keep it beside the image"
        )
    bands = [
        Band(name, f"band {index}", image.path, index, scale=scale)
        for name, index, scale in zip(("blue", "green", "red", "nir"), _ORDER[count], scales, strict=True)
    ]
    # UDM2 has a band each for shadow, heavy haze and cloud.
    masks = [
        QualityMask("UDM2", file.path, index) for file in named(sidecars, r".*udm2.*\.tiff?")[:1] for index in (3, 5, 6)
    ]
    masks = masks or [QualityMask("UDM", file.path) for file in named(sidecars, r".*udm.*\.tiff?")[:1]]
    return Product(
        "PlanetScope", bands, masks=masks, acquired=parse_time(image.name[:15].replace("_", "T")), notes=[note]
    )
