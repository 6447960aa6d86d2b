"""Sentinel-2 L1C and L2A as a file for each band: a SAFE folder, or loose band files."""

import re
from collections.abc import Iterator
from functools import partial

from floodvit.ingest import naming
from floodvit.ingest.bands import S2_OFFSET, Band
from floodvit.ingest.files import File, folder_name, named
from floodvit.ingest.metadata import Fields
from floodvit.ingest.product import Candidate, Product
from floodvit.ingest.quality import QualityMask
from floodvit.ingest.raster import open_raster
from floodvit.ingest.readers import stac, stack
from floodvit.ingest.times import parse_time, time_in_name

_BAND_FILE = re.compile(r"(?:(.*)[_.-])?(B0[1-9]|B1[0-2]|B8A|SCL|TCI|AOT|WVP)(?:_(\d\d)m)?\.(?:tiff?|jp2)", re.I)
_METADATA = r"MTD_MSIL(1C|2A)\.xml"


def find(files: list[File]) -> Iterator[Candidate]:
    for metadata in named(files, _METADATA):
        near = [
            f
            for f in files
            if f.folder == metadata.folder
            or f.path.startswith((f"{metadata.folder}/GRANULE/", f"{metadata.folder}/DATASTRIP/"))
        ]
        members = [
            file for file in near if not file.is_raster or _BAND_FILE.fullmatch(file.name) or "QI_DATA" in file.folder
        ]
        name = folder_name(metadata.folder)
        yield Candidate(name, members, partial(_read, name, members))
        files = sorted(set(files) - set(members), key=lambda file: file.path)

    groups: dict[tuple[str, str], list[File]] = {}
    for file in files:
        if match := _BAND_FILE.fullmatch(file.name):
            groups.setdefault((re.sub(r"/R\d\dm$", "", file.folder), match[1] or ""), []).append(file)
    for (folder, prefix), members in groups.items():
        # Other missions number their bands B01 and so on too, and a B10 alone is Landsat's.
        if {"B08", "B8A"} & _images(members).keys() and not re.match(r"HLS\.L30|L[COTE]0\d_", prefix):
            name = prefix or folder_name(folder)
            items = [file for file in files if file.folder == folder and file.name == f"{name}.json"]
            yield Candidate(name, members + items, partial(_read, name, members + items))


def _images(files: list[File]) -> dict[str, File]:
    """The finest file of each band."""
    matches = [
        (match, file) for file in files if "QI_DATA" not in file.folder and (match := _BAND_FILE.fullmatch(file.name))
    ]
    return {match[2].upper(): file for match, file in sorted(matches, key=lambda pair: pair[0][3] or "", reverse=True)}


def _read(name: str, files: list[File]) -> Product:
    images = _images(files)
    product = Product("Sentinel-2", [], acquired=time_in_name(name))
    for (label, file), band in zip(images.items(), naming.identify(list(images), naming.SENTINEL2), strict=True):
        if band:
            with open_raster(file.path) as dataset:
                product.bands.append(stack.tagged_band(dataset, 1, band, label))
    product.update_bands(zero_is_fill=True)
    product.masks = [QualityMask("SCL", images["SCL"].path)] if "SCL" in images else []
    product.cirrus = Band("cirrus", "B10", images["B10"].path) if "B10" in images else None

    baseline = re.search(r"_N(\d{4})_", name)
    if metadata := named(files, _METADATA):
        fields = Fields.from_xml(metadata[0].path, metadata[0].read_bytes())
        key = next(
            filter(fields.all, ("BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE")), "QUANTIFICATION_VALUE"
        )
        scale = 1 / fields.within(key, 100, 100_000)
        # Every band has had the same offset; green's is the third.
        offset = fields.number("BOA_ADD_OFFSET", 2) or fields.number("RADIO_ADD_OFFSET", 2) or 0
        product.update_bands(
            f"{metadata[0].name} gives the scale and an offset of {offset:g}.", scale=scale, offset=offset * scale
        )
        product.sensor = fields.text("SPACECRAFT_NAME") or product.sensor
        product.acquired = parse_time(fields.text("PRODUCT_START_TIME")) or product.acquired
    elif items := named(files, re.escape(f"{name}.json")):
        item = stac.Item(items[0].path, items[0].read_bytes())
        product.acquired = item.acquired
        product.calibrated = item.sentinel2_offset is not None
        if product.calibrated:
            product.update_bands(
                f"{items[0].name} gives the processing baseline.", scale=1e-4, offset=item.sentinel2_offset
            )
    elif baseline:
        offset = S2_OFFSET if baseline[1] >= "0400" else 0.0
        product.update_bands(f"The name gives processing baseline {baseline[1]}.", scale=1e-4, offset=offset)
    else:
        product.calibrated = all(band.scale != 1 for band in product.bands)
        product.notes.append("Sentinel-2 band files, without their metadata.")
    return product
