"""classes.tif and probability.tif, as Cloud Optimized GeoTIFFs."""

from pathlib import Path

import rasterio
import rasterio.shutil

from floodvit.grid import Grid
from floodvit.mapping.classes import UNKNOWN, Cover
from floodvit.mapping.flood_map import FloodMap

FORMAT_VERSION = 1
#: From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = {
    Cover.DRY: (245, 240, 225, 255),
    Cover.FLOOD: (213, 94, 0, 255),
    Cover.NORMAL_WATER: (86, 180, 233, 255),
    Cover.WATER: (0, 114, 178, 255),
    Cover.NOT_OBSERVED: (153, 153, 153, 255),
    Cover.OUTSIDE: (0, 0, 0, 0),
}
_RAW_VRT = """<VRTDataset rasterXSize="{width}" rasterYSize="{height}">
<GeoTransform>{transform}</GeoTransform>
<VRTRasterBand dataType="Byte" band="1" subClass="VRTRawRasterBand">
<SourceFilename relativeToVRT="1">{name}</SourceFilename><NoDataValue>{nodata}</NoDataValue>
</VRTRasterBand></VRTDataset>"""


def write_rasters(flood_map: FloodMap, folder: Path) -> None:
    _write_cog(flood_map.classes, flood_map.grid, folder / "classes.tif", "class", COLOURS)
    _write_cog(flood_map.percent, flood_map.grid, folder / "probability.tif", "water probability (%)")


def _write_cog(raw: Path, grid: Grid, path: Path, description: str, colours: dict | None = None) -> None:
    header = raw.with_suffix(".vrt")
    transform = ", ".join(map(str, grid.transform.to_gdal()))
    header.write_text(
        _RAW_VRT.format(width=grid.width, height=grid.height, transform=transform, name=raw.name, nodata=UNKNOWN)
    )
    with rasterio.open(header, "r+") as source:
        source.crs = grid.crs
        source.set_band_description(1, description)
        source.update_tags(FLOODVIT_FORMAT_VERSION=FORMAT_VERSION)
        if colours:
            source.write_colormap(1, colours)
        rasterio.shutil.copy(
            source,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            num_threads="all_cpus",
            resampling="nearest",
            bigtiff="if_safer",
        )
