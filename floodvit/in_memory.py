"""Give files to the objects that a notebook holds: open rasters, xarray arrays and GeoDataFrames.

Everything downstream then reads them as it reads any file. Each is stored by its content, so that mapping the same
array again replaces its delivery, and `floodvit correct` still finds the layers.
"""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import rasterio.shutil
from platformdirs import user_cache_path
from rasterio.io import DatasetReaderBase

from floodvit.arrays import write_array
from floodvit.errors import InputError
from floodvit.products.publish.manifest import checksum
from floodvit.result import Result

#: The arguments that a delivery can do without once it is made, so that their copies expire. The rest are layers.
_SCENES = ("scene", "fuse_with", "mask", "truth")
_KEPT_S = 30 * 86400
#: The formats that floodvit reads where they lie.
_DRIVERS = ("GTiff", "JP2OpenJPEG", "PNG", "VRT")


def as_paths(value: Any, keyword: str) -> list[str]:
    """The argument ``keyword``, which is one input or several, as the command line would give it."""
    items = list(value) if isinstance(value, list | tuple | Iterator) else [value]
    if items and all(_is(item, "shapely", "Geometry") for item in items):
        import geopandas

        items = [geopandas.GeoSeries(items, crs=4326)]
    return [_as_path(item, keyword) for item in items]


@contextmanager
def naming_arguments() -> Iterator[None]:
    """Make a refusal name the caller's argument, and not the copy of it, which the caller has never seen."""
    try:
        yield
    except InputError as error:
        subject, cause, remedy = error.args
        if not any(Path(subject).is_relative_to(_cache(is_scene)) for is_scene in (True, False)):
            raise
        remedy = re.sub(r"Give it as \S+:COLUMN, with one of", 'Rename the right one to "name"', remedy)
        raise type(error)(Path(subject).parent.name, cause, remedy) from error


def _as_path(value: Any, keyword: str) -> str:
    if isinstance(value, str | os.PathLike):
        return os.path.expanduser(value)  # noqa: PTH111 - it may be an address, or a unit's name
    if isinstance(value, Result):
        return str(value.path("classes.tif"))
    if isinstance(value, DatasetReaderBase):
        return _dataset_file(value, keyword)
    if _is(value, "xarray", "DataArray", "Dataset"):
        # Clipping and reprojecting keep an array's source, and arithmetic drops it.
        return _saved(keyword, ".tif", lambda path: write_array(value, path, keyword), value.encoding.get("source"))
    if _is(value, "geopandas", "GeoDataFrame", "GeoSeries"):
        return _shapes_file(value, keyword)
    if _is(value, "pandas", "DataFrame"):
        return _saved(keyword, ".csv", lambda path: _plain_table(value).to_csv(path, index=False))
    cause = f"this {type(value).__name__} does not say where on Earth it lies"
    raise InputError(keyword, cause, "Give a path, an open rasterio dataset, a rioxarray array or a GeoDataFrame")


def _is(value: Any, module: str, *types: str) -> bool:
    """Without importing the module: a caller that has such an object has done so."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], name) for name in types))


def _dataset_file(dataset: DatasetReaderBase, keyword: str) -> str:
    is_stored = os.path.isfile(dataset.name) or dataset.name.startswith("http")  # noqa: PTH113
    # An option of opening, such as an overview's level, makes it another raster than its file.
    if is_stored and dataset.mode == "r" and dataset.driver in _DRIVERS and not dataset.options:
        return dataset.name
    if dataset.closed:
        raise InputError(keyword, "the dataset is closed", "Make the call inside its `with` block")
    source = getattr(dataset, "src_dataset", dataset).name
    return _saved(
        keyword,
        ".tif",
        lambda path: rasterio.shutil.copy(dataset, path, driver="GTiff", tiled=True),
        None if source.startswith("/vsimem") else source,
    )


def _shapes_file(shapes: Any, keyword: str) -> str:
    import geopandas

    frame = shapes if hasattr(shapes, "columns") else geopandas.GeoDataFrame(geometry=shapes.rename(None))
    if frame.active_geometry_name not in frame.columns:
        raise InputError(keyword, "the GeoDataFrame has no geometry column", "Choose one with .set_geometry()")
    if frame.crs is None:
        raise InputError(keyword, "the GeoDataFrame has no CRS", "Give it one with .set_crs()")
    table = _plain_table(frame.select_dtypes(exclude="geometry")).drop(columns="geometry", errors="ignore")
    plain = geopandas.GeoDataFrame(table, geometry=frame.geometry.force_2d().array)
    # FlatGeobuf holds no time of writing, so the same frame gives the same bytes.
    return _saved(keyword, ".fgb", lambda path: plain.to_file(path, SPATIAL_INDEX="NO", promote_to_multi=False))


def _plain_table(frame: Any) -> Any:
    """The columns, and an index that says something, as what any format holds: floats or text, distinctly titled."""
    import pandas

    columns = [*frame.items()]
    for level, title in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        if title is not None or (not columns and labels.inferred_type == "string"):
            columns.append(("name" if title is None else title, labels))
    plain = dict[str, Any]()
    for title, values in columns:
        text = " ".join(map(str, title)).strip() if isinstance(title, tuple) else str(title)
        plain.setdefault(text, values.astype(float if values.dtype.kind == "f" else "string").array)
    return pandas.DataFrame(plain, index=pandas.RangeIndex(len(frame)))


def _cache(is_scene: bool) -> Path:
    return user_cache_path("floodvit") / ("scenes" if is_scene else "layers")


def _saved(keyword: str, suffix: str, write: Callable[[Path], object], source: str | None = None) -> str:
    """The path of a copy. A layer's has the name of its ``source``, which tells JRC's kinds and legends apart.

    A scene's is not: a stack of bands has only the source of its first, whose name would pass for that one band.
    """
    is_scene = keyword in _SCENES
    stem = Path(source.partition("?")[0]).stem if source and keyword not in (*_SCENES, "before") else keyword
    cache = _cache(is_scene)
    cache.mkdir(parents=True, exist_ok=True)
    for folder in cache.iterdir() if is_scene else ():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_S:
                shutil.rmtree(folder)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        write(draft := Path(scratch, stem + suffix))
        folder = cache / checksum(draft)
        copy = folder / keyword / draft.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        if not copy.exists():
            draft.replace(copy)
    return str(copy)
