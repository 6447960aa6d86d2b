"""The settings of `floodvit context`. conf/context.yaml and conf/download/default.yaml explain each key."""

from dataclasses import dataclass
from typing import Annotated

from floodvit.context.datasets import WATER
from floodvit.errors import require
from floodvit.fields import comma_list, files, option
from floodvit.sources import IngestConfig
from floodvit.sources.remote import is_url
from floodvit.sources.water_kinds import KINDS

#: The layers that can be downloaded, by the word that --download takes.
_WORDS = {"water": "reference_water", "dem": "dem", "land-cover": "land_cover"}
_CHOICE = "FILE[:LAYER][:COLUMN]"


@dataclass
class DownloadConfig:
    cache_dir: Annotated[str | None, option("--output", "the folder to stock", "DIR")]
    layers: Annotated[list[str] | None, option("--download", "of water, dem, land-cover; or none", "LIST", comma_list)]
    water_version: Annotated[str | None, option("--water-version", f"JRC's release: {' or '.join(WATER)}", "VERSION")]
    water_url: str | None
    dem_url: str | None
    land_cover_url: str | None

    def __post_init__(self) -> None:
        require(self.cache_dir != "", "download.cache_dir", "a folder")
        known = self.layers == ["none"] or {*(self.layers or ())} <= {*_WORDS}
        require(known, "download.layers", f"any of {', '.join(_WORDS)}; or none")
        require(self.water_version in (None, *WATER), "download.water_version", " or ".join(WATER))
        for key in ("water_url", "dem_url", "land_cover_url"):
            require((url := getattr(self, key)) is None or is_url(url), f"download.{key}", "an http or https address")

    @property
    def asked_for(self) -> set[str]:
        """The layers that the user asked for by name."""
        words = {*(self.layers or ()), *(["water"] if self.water_version else [])}
        return {layer for word, layer in _WORDS.items() if word in words}

    @property
    def mirrors(self) -> dict[str, str | None]:
        return {"reference_water": self.water_url, "dem": self.dem_url, "land_cover": self.land_cover_url}


@dataclass
class LayersConfig:
    """The user's own files."""

    districts: Annotated[list[str], files("--districts", "districts, circles, villages or wards", _CHOICE)]
    places: Annotated[list[str], files("--places", "villages or facilities", _CHOICE)]
    roads: Annotated[list[str], files("--roads", "roads, as lines or an .osm.pbf", "FILE[:LAYER]")]
    population: Annotated[list[str], files("--population", "a raster of people per cell, whole or in tiles")]
    launch: Annotated[list[str], files("--launch", "where boats can be put in", _CHOICE)]
    reference_water: Annotated[list[str], files("--reference-water", "your own normal water, in place of JRC's")]
    dem: Annotated[list[str], files("--dem", "your own heights, in place of the Copernicus DEM")]
    land_cover: Annotated[list[str], files("--land-cover", "your own land cover, in place of WorldCover")]


@dataclass
class ContextConfig:
    ingest: IngestConfig
    download: DownloadConfig
    layers: LayersConfig
    reference: dict[str, str]

    def __post_init__(self) -> None:
        kinds = ("auto", *KINDS)
        require([*self.reference] == ["kind"] and self.reference["kind"] in kinds, "reference.kind", " or ".join(kinds))
