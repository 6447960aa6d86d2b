"""What a reader works out from a product's names and metadata, before any pixel is checked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from floodvit.errors import InputError, listed
from floodvit.sources.bands import Band
from floodvit.sources.config import IngestConfig
from floodvit.sources.files import File
from floodvit.sources.quality import QualityMask, is_quality_layer
from floodvit.sources.sampling import Sampler


@dataclass
class Product:
    """The bands, masks and pass time of one product. ``notes`` say how it was read; ``warnings`` go on the report."""

    sensor: str
    bands: list[Band]
    #: False leaves the bands' units, and a reflectance scale, to be told from their values.
    calibrated: bool = True
    #: The format allows no other units, so --units may not change them.
    fixed_units: bool = False
    masks: list[QualityMask] = field(default_factory=list)
    acquired: datetime | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Sentinel-2's cirrus band is nearly black over any ground, so it shows whether there is an offset.
    cirrus: Band | None = None
    sampler: Sampler = field(default_factory=Sampler)

    def update_bands(self, note: str | None = None, **changes: Any) -> None:
        """Change these fields of every band, and record the reason."""
        self.bands = [replace(band, **changes) for band in self.bands]
        if note:
            self.notes.append(note)

    def name_unused(self, labels: Iterable[str]) -> None:
        """Say which of the product's layers are not read. A quality layer is a warning if no other mask is applied."""
        labels = [label for label in labels if label != "-"]
        if labels:
            self.notes.append(f"Not used: {listed(labels)}.")
        masked = any(mask.kind != "dataMask" for mask in self.masks)
        if not masked and (quality := list(filter(is_quality_layer, labels))):
            self.warnings.append(f"The quality layer {listed(quality)} was not applied: what it flags is mapped too.")


def refuse_band_names(source: str, config: IngestConfig) -> None:
    """The files of a product name their own bands, so --bands would go unheeded."""
    if config.bands:
        cause = "--bands names the bands of one raster, not of a product"
        raise InputError(source, cause, "Leave it out, or give a raster")


class Candidate(NamedTuple):
    """A product that a reader has found by its file names."""

    name: str
    files: list[File]  #: giving any one of these means this product
    read: Callable[[], Product]
