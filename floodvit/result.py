"""A delivery as Python objects. Each is read from its file when it is first asked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from floodvit.errors import InputError
from floodvit.floodmap.evidence import COLUMNS
from floodvit.products.publish.manifest import read_summary
from floodvit.recorded import Recorded
from floodvit.sources.admin import read_boundaries
from floodvit.sources.overlay import RasterFile
from floodvit.sources.raster import open_raster

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

#: Columns that stay text, even where they hold only digits.
_TEXT = dict.fromkeys(("name", "level", "layer", "within", "launch"), str)


class Raster(NamedTuple):
    values: np.ndarray  #: (row, column)
    transform: Affine
    crs: CRS


@dataclass(frozen=True)
class Result:
    """The frames are in WGS 84. A frame or a raster is None if the delivery has no such file."""

    folder: Path  #: where the files are
    summary: dict[str, Any]  #: what summary.json holds
    #: The working folder when it was made. A relative `folder` leads from there, wherever the program goes next.
    _start: Path = field(default_factory=Path.cwd, compare=False)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """A delivery that was made earlier, by this release or an older one."""
        folder = Path(folder).expanduser()
        return cls(folder, Recorded.open(folder).summary)

    def path(self, name: str) -> Path:
        """Of one of its files. Raises `InputError` if a later map or a correction has replaced that file."""
        folder = self._start / self.folder
        if read_summary(folder).get("checksums", {}).get(name) != self.summary.get("checksums", {}).get(name):
            cause = f"it has been mapped again or corrected, so this result's {name} is gone"
            raise InputError(self.folder, cause, "Use the newer result, or give each map an output_dir of its own")
        return folder / name

    @property
    def area_ha(self) -> dict[str, float]:
        return self.summary["area_ha"]

    @property
    def warnings(self) -> list[str]:
        return self.summary["warnings"]

    @cached_property
    def polygons(self) -> GeoDataFrame | None:
        return self._features("flood.geojson", lambda: [*COLUMNS, "sensor", "acquired_utc"])

    @cached_property
    def routes(self) -> GeoDataFrame | None:
        return self._features("routes.geojson", lambda: getattr(self.priorities, "columns", ()))

    @cached_property
    def places(self) -> GeoDataFrame | None:
        return self._table("places.csv")

    @cached_property
    def priorities(self) -> GeoDataFrame | None:
        return self._table("priorities.csv")

    @cached_property
    def districts(self) -> GeoDataFrame | None:
        """Every unit of every level, with its outline. Where the boundary files have moved or changed, with a point."""
        if (table := self._table("districts.csv")) is None:
            return None
        try:
            levels = read_boundaries(Recorded(self._start / self.folder, self.summary).districts)
        except InputError:
            return table
        outlines = {
            (level.name, feature, name): shape
            for level in levels
            for feature, (name, shape) in enumerate(zip(level.names, level.shapes, strict=True), 1)
        }
        keys = zip(table["level"], table["feature"], table["name"], strict=True)
        return table.set_geometry([outlines.get(key, point) for key, point in zip(keys, table.geometry, strict=True)])

    @cached_property
    def classes(self) -> Raster:
        """The uint8 values of classes.tif."""
        with open_raster(str(self.path("classes.tif"))) as dataset:
            return Raster(dataset.read(1), dataset.transform, dataset.crs)

    @cached_property
    def probability(self) -> Raster | None:
        """Of water, as float32 from 0 to 1, and NaN where the ground was not seen."""
        return self._measurement("probability.tif", 100)

    @cached_property
    def depth(self) -> Raster | None:
        """Of water, as float32 metres, and NaN where there is no estimate."""
        return self._measurement("depth.tif")

    def __repr__(self) -> str:
        areas = ", ".join(f"{name} {area:,.1f} ha" for name, area in self.area_ha.items() if area)
        return f"<floodvit.Result {str(self.folder)!r}: {areas}>"

    def _repr_png_(self) -> bytes | None:
        """A notebook shows the delivery's picture, or its `repr` if that is gone."""
        try:
            return self.path("quicklook.png").read_bytes()
        except InputError, FileNotFoundError:
            return None

    def _features(self, name: str, columns: Callable[[], Iterable[str]]) -> GeoDataFrame | None:
        """A GeoJSON file with no feature names no column, so it gets ``columns``: a query then finds nothing."""
        import geopandas

        if name not in self.summary["files"]:
            return None
        with self.path(name).open("rb") as file:
            frame = geopandas.read_file(file)
        return frame.reindex(columns=[*dict.fromkeys([*columns(), "geometry"])]) if frame.empty else frame

    def _table(self, name: str) -> GeoDataFrame | None:
        import geopandas
        import pandas

        if name not in self.summary["files"]:
            return None
        table = pandas.read_csv(self.path(name), dtype=_TEXT, keep_default_na=False, na_values=[""])
        for column in table.columns.intersection(list(_TEXT)):
            # Without the apostrophe that keeps a spreadsheet from running a name as a formula.
            table[column] = table[column].str.replace(r"(^|;)'(?=[\s\"]*[=+@-])", r"\1", regex=True)
        points = geopandas.points_from_xy(table["longitude"], table["latitude"])
        points[table["longitude"].isna().to_numpy()] = None
        return geopandas.GeoDataFrame(table, geometry=points, crs=4326)

    def _measurement(self, name: str, units: float = 1) -> Raster | None:
        if name not in self.summary["files"]:
            return None
        file = RasterFile.open(self.path(name))
        return Raster(file.read(file.grid.window) / np.float32(units), file.grid.transform, file.grid.crs)
