"""A GRD product's files, and the checks that they pass before they become a scene."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from floodvit.errors import InputError
from floodvit.sources import naming
from floodvit.sources.bands import Band, Units
from floodvit.sources.config import IngestConfig
from floodvit.sources.files import File
from floodvit.sources.product import Product
from floodvit.sources.remote import display
from floodvit.sources.times import parse_time

if TYPE_CHECKING:
    from floodvit.sources.grd.scene import GrdScene

#: The path of an image, in a SAFE (with "-cog" in its COG form) or in the layout on AWS and Planetary Computer.
MEASUREMENT = r"(?P<top>.*)/measurement/(s1[a-z]-)?(iw|ew|s|wv)\d?-((grd|slc)-)?(?P<label>[hv][hv])(-[-\w]*)?\.tiff?"
#: Real products are within about half a pixel of their own geolocation grid.
_MAX_MISFIT_PX = 5
#: In early products the range polynomials differ by up to 4 pixels.
_MAX_RANGE_MISFIT_PX = 40


class Documents(NamedTuple):
    """The XML files of one polarisation."""

    annotation: File
    calibration: File
    noise: File


@dataclass
class RawGrd(Product):
    """A product whose bands are still in radar geometry."""

    documents: dict[str, Documents] = field(default_factory=dict)  #: by the name of the band

    def scene(self, name: str, source: str, config: IngestConfig) -> GrdScene:
        """Parse the tables, and the headers of the DEM if there is one. No image is opened yet."""
        # These need OpenCV, which no other scene should wait for.
        from floodvit.sources.dem import Dem
        from floodvit.sources.grd.annotation import DOWNLOAD_AGAIN, read_annotation
        from floodvit.sources.grd.calibration import read_calibration
        from floodvit.sources.grd.geoid import is_ellipsoidal
        from floodvit.sources.grd.geometry import RangeDoppler, map_grid, utm_zone
        from floodvit.sources.grd.scene import GrdScene

        if (config.units, config.scale, config.offset) != (None, None, None):
            cause = "a GRD is calibrated by its own tables"
            raise InputError(source, cause, "Leave out --units, ingest.scale and ingest.offset")
        first = self.documents[self.bands[0].name].annotation
        annotation = read_annotation(first)
        # Impossible numbers give a misfit of infinity or NaN, and NumPy's warnings would add nothing to the refusal.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            model = RangeDoppler(annotation)
            if not model.misfit() <= _MAX_MISFIT_PX:
                raise InputError(display(first.path), "its orbit and its geolocation grid disagree", DOWNLOAD_AGAIN)
            if not model.range_misfit() <= _MAX_RANGE_MISFIT_PX:
                raise InputError(display(first.path), "its slant and ground ranges disagree", DOWNLOAD_AGAIN)
        calibrations = {
            band: read_calibration(own.calibration, own.noise, annotation.shape[1])
            for band, own in self.documents.items()
        }
        if not all(calibration.range_noise.values.any() for calibration in calibrations.values()):
            self.warnings.append("The product's noise table is empty, so thermal noise is left in the darkest water.")
        grid = map_grid(annotation.tie_points, utm_zone(annotation.tie_points))
        dem = Dem.open(config.dem, grid) if config.dem else None
        self.notes.append("A raw GRD: calibrated to sigma0, less its thermal noise.")
        if dem:
            datum = "the ellipsoid" if is_ellipsoidal(dem) else "sea level (EGM96)"
            self.notes.append(f"Terrain-corrected against {dem.layer.name}, taken as heights above {datum}.")
        return GrdScene(
            name,
            source,
            self.sensor,
            grid,
            tuple(self.bands),
            acquired=parse_time(config.acquired) or annotation.start,
            notes=tuple(self.notes),
            warnings=tuple(self.warnings),
            model=model,
            calibrations=calibrations,
            documents=tuple(file.path for own in self.documents.values() for file in own),
            dem=dem,
        )


def raw_grd(images: Mapping[str, str], document: Callable[[str, str], File | None]) -> RawGrd:
    """The product of these ``images``, which are paths by polarisation.

    ``document(polarisation, path)`` is the file at ``path`` below the product's top, if it is there.
    """
    product = RawGrd("Sentinel-1", [])
    for label in naming.best_polarisations(images):
        band = Band(naming.POLARISATIONS[label], label, images[label], units=Units.POWER, zero_is_fill=True)
        stem, found = PurePosixPath(display(band.path)).stem, []
        for prefix in ("", "calibration/calibration-", "calibration/noise-"):
            if not (file := document(label, path := f"annotation/{prefix}{stem}.xml")):
                cause = f"it is not geocoded, and {path} is missing"
                raise InputError(display(band.path), cause, "Download the whole product, with its annotation folder")
            found.append(file)
        product.bands.append(band)
        product.documents[band.name] = Documents(*found)
    return product
