"""From what the user gave to a `Scene`: the checks and choices that every product goes through."""

from pathlib import Path

from floodvit.errors import InputError
from floodvit.grid import Grid
from floodvit.sources import readers
from floodvit.sources.area import crop_to_area, read_area
from floodvit.sources.bands import ESSENTIAL_OPTICAL_BANDS, OPTICAL_BANDS, SAR_BANDS, Band
from floodvit.sources.config import IngestConfig
from floodvit.sources.files import local_file
from floodvit.sources.grd.product import RawGrd
from floodvit.sources.product import Product
from floodvit.sources.quality import QualityMask
from floodvit.sources.raster import grid_of, open_raster, require_placed
from floodvit.sources.remote import display
from floodvit.sources.scene import Scene
from floodvit.sources.times import parse_time
from floodvit.sources.units import settle_units

_MODEL_PIXEL_M = 10.0
#: Pixel sizes that the models take as they are.
_NATIVE_PIXEL_M = (7.5, 32.0)


def open_scene(source: str | Path, config: IngestConfig) -> Scene:
    """Recognise a file, folder, archive, STAC item or URL. It samples a few blocks; the rest is read later."""
    scene = locate_scene(source, config)
    scene.require_readable()
    return scene


def locate_scene(source: str | Path, config: IngestConfig) -> Scene:
    """As `open_scene`, for a caller that needs only the name and the grid. A raw GRD then needs no DEM."""
    return crop_to_area(whole_scene(source, config), read_area(config), config)


def whole_scene(source: str | Path, config: IngestConfig) -> Scene:
    """As `locate_scene`, but not yet cut to any area."""
    name, product = readers.read_product(str(source), config)
    return _assemble(name, display(str(source)), product, config, placed=True)


def open_chip(path: Path, config: IngestConfig) -> Scene:
    """Open one raster for training or scoring. It need not be georeferenced."""
    file = local_file(path.absolute())
    return _assemble(file.stem, str(path), readers.stack.read(file.path, config), config, placed=False)


def _assemble(name: str, source: str, product: Product, config: IngestConfig, placed: bool) -> Scene:
    _check_bands(source, product)
    if others := [band.label for band in product.bands if band.label in ("HH", "HV", "RH", "RV")]:
        product.warnings.append(f"The shipped model learned from VV and VH; this scene has {' and '.join(others)}.")
    if len(product.bands) == 1:
        product.warnings.append("Only one polarisation was found. The model misses more water than with two.")
    if isinstance(product, RawGrd):
        return product.scene(name, source, config)
    grid = _shared_grid(product, placed)
    factors = _fit_scale(source, grid, product, config) if grid.crs else (1, 1)
    settle_units(source, product, config)
    return Scene(
        name,
        source,
        product.sensor,
        grid,
        tuple(product.bands),
        tuple(product.masks),
        parse_time(config.acquired) or product.acquired,
        tuple(product.notes),
        tuple(product.warnings),
        factors=factors,
    )


def _check_bands(source: str, product: Product) -> None:
    names = [band.name for band in product.bands]
    if not names:
        raise InputError(source, "the product has no image of a band that floodvit uses", "Download it whole")
    radar = set(names) & set(SAR_BANDS)
    if len(set(names)) < len(names) or (radar and radar != set(names)):
        labels = ", ".join(band.label for band in product.bands)
        raise InputError(
            source,
            f"the bands {labels} are not of one pass by one sensor",
            "Choose with --bands, writing - for each to skip",
        )
    if missing := [] if radar else [name for name in ESSENTIAL_OPTICAL_BANDS if name not in names]:
        cause = f"an optical scene needs green, red and near infrared, and this one lacks {', '.join(missing)}"
        raise InputError(source, cause, "Give the multispectral product with all its files")
    product.bands.sort(key=lambda band: (*SAR_BANDS, *OPTICAL_BANDS).index(band.name))


def _shared_grid(product: Product, placed: bool) -> Grid:
    """The finest of the bands' grids. Every file must cover just that ground."""
    grids = {}
    parts: list[Band | QualityMask] = [*product.bands, *product.masks]
    for path in dict.fromkeys(part.path for part in parts):
        last = max(part.index for part in parts if part.path == path)
        with open_raster(path) as dataset:
            if placed and any(band.path == path for band in product.bands):
                require_placed(dataset)
            if last > dataset.count or "complex" in dataset.dtypes[0]:
                cause = f"it has no real-valued band {last}"
                raise InputError(display(path), cause, "Give the product's own, detected image")
            grids[path] = grid_of(dataset)
    finest = max((grids[band.path] for band in product.bands), key=lambda grid: grid.width)
    for path, grid in grids.items():
        if not finest.covers_same_ground(grid):
            raise InputError(
                display(path),
                "it does not cover the same ground as the product's other files",
                "Crop or warp all of them alike",
            )
    return finest


def _fit_scale(source: str, grid: Grid, product: Product, config: IngestConfig) -> tuple[int, int]:
    """How many rows and columns to average, to come near the scale that the models know."""
    if not grid.is_on_earth:
        raise InputError(
            source, "its coordinates are no place on Earth in its CRS", "Assign the right CRS with gdal_edit -a_srs"
        )
    size = max(grid.pixel_m)
    if size > config.max_pixel_m * 1.02:
        cause = f"pixels of {size:,.0f} m are too coarse to map floods (the limit is {config.max_pixel_m:g} m)"
        raise InputError(source, cause, "Give the full-resolution product")
    if size > _NATIVE_PIXEL_M[1]:
        product.warnings.append(
            f"Pixels of {size:.0f} m are coarser than the model knows; narrow water will be missed."
        )
    if size >= _NATIVE_PIXEL_M[0]:
        return 1, 1
    rows, columns = (max(2, round(_MODEL_PIXEL_M / side)) for side in grid.pixel_m)
    product.notes.append(f"Pixels of {size:.2g} m are averaged {rows} x {columns}, to the model's scale.")
    return rows, columns
