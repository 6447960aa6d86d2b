"""Write an xarray array as a GeoTIFF of the values that it shows.

rioxarray's own writer first packs them as the file that they came from was packed. That turns NaN into 0 in a clipped
mask of bytes, and rounds away whatever was computed since.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

from floodvit.errors import InputError

#: An array that is not in Dask's chunks is written this many rows at a time.
_ROWS = 1024
#: Attributes that go to each band's own fields, and so not into the file's tags.
_OF_BANDS = ("long_name", "units", "scale_factor", "add_offset", "scales", "offsets", "_FillValue", "nodata")
#: What rioxarray and xarray call the variables that they make of a file's bands.
_UNNAMED = r"band_data|(band_)?\d+"


class _Band(NamedTuple):
    values: Any  #: a DataArray of (y, x)
    name: str
    units: str
    scale: float
    offset: float
    nodata: float | None


def write_array(array: Any, path: Path, argument: str) -> None:
    """``array`` is a DataArray or a Dataset of one pass. A refusal names it as ``argument``."""
    import rioxarray  # noqa: F401 - it gives arrays their `rio`
    import xarray

    array = _with_y_and_x(array, argument)
    is_dataset = hasattr(array, "data_vars")
    variables = [one for one in array.data_vars.values() if {"y", "x"} <= {*one.dims}] if is_dataset else [array]
    if not (variables and variables[0].size):
        raise InputError(argument, "the array is empty", "Check the coordinates that you selected")
    if (crs := variables[0].rio.crs or array.rio.crs) is None:
        raise InputError(argument, "the array has no CRS", "Give it one with .rio.write_crs()")
    bands = [band for variable in variables for band in _bands_of(variable, is_dataset, argument)]
    dtype, nodata = np.result_type(np.uint8, *(band.values.dtype for band in bands)), bands[0].nodata
    if dtype.kind == "f" or any(band.nodata != nodata for band in bands):
        dtype, nodata = np.dtype("float32"), np.nan
    height, width = bands[0].values.shape
    profile = {"count": len(bands), "height": height, "width": width, "dtype": dtype, "nodata": nodata, "crs": crs}
    profile |= {"transform": _transform(variables[0], argument), "tiled": True, "interleave": "band"}
    # One Dataset, so that Dask computes what the bands share once.
    stack = xarray.Dataset({number: band.values.variable for number, band in enumerate(bands)})
    chunks = bands[0].values.chunks
    edges = np.cumsum([0, *chunks[0]]).tolist() if chunks else [*range(0, height, _ROWS), height]
    with rasterio.open(path, "w", driver="GTiff", **profile) as file:
        _, file.descriptions, file.units, file.scales, file.offsets, _ = zip(*bands, strict=True)
        file.update_tags(**_tags(array, variables[0]))
        for top, bottom in pairwise(edges):
            rows = stack.isel(y=slice(top, bottom)).compute()
            for number, band in enumerate(bands):
                values = rows[number].to_numpy()
                if dtype.kind == "f" and band.nodata is not None:
                    values = np.where(values == band.nodata, np.float32("nan"), values)
                file.write(values.astype(dtype, copy=False), number + 1, window=Window(0, top, width, bottom - top))


def _with_y_and_x(array: Any, argument: str) -> Any:
    """The array with its dimensions on the ground called y and x, and without a dimension of one time."""
    from rioxarray.exceptions import MissingSpatialDimensionError

    try:
        names = ("lat", "lon") if {"lat", "lon"} <= {*array.dims} else (array.rio.y_dim, array.rio.x_dim)
    except MissingSpatialDimensionError as error:
        raise InputError(argument, "the array has no dimensions y and x", "Name them so, with .rename()") from error
    array = array.rename({name: axis for name, axis in zip(names, "yx", strict=True) if name != axis})
    return array.squeeze("time") if array.sizes.get("time") == 1 else array


def _bands_of(variable: Any, in_dataset: bool, argument: str) -> Iterator[_Band]:
    others = [dim for dim in variable.dims if dim not in ("y", "x")]
    if len(others) > 1 or others == ["time"]:
        dims = ", ".join(map(str, variable.dims))
        raise InputError(argument, f"the array has the dimensions {dims}", "Select one pass of it")
    if variable.dtype.kind not in "biuf":
        raise InputError(argument, f"its values are of type {variable.dtype}", "Give real numbers")
    dim, count = (others[0], variable.sizes[others[0]]) if others else ("band", 1)
    # A netCDF file's long_name is a description, and a computed variable keeps that of its source.
    is_named = in_dataset and count == 1 and not re.fullmatch(_UNNAMED, str(variable.name))
    for index in range(count):
        values = (variable.isel({dim: index}) if others else variable).transpose("y", "x")
        if variable.dtype == bool:
            # Its attributes describe the array that it was computed from.
            yield _Band(values, "mask", "", 1, 0, None)
            continue
        label = values.coords[dim].item() if dim in values.coords else None
        own = _own_attributes(values.attrs, label, index, count)
        name = variable.name if is_named else own.get("long_name") or (variable.name if count == 1 else None)
        name = label if isinstance(label, str) else name
        scale, offset = own.get("scales", own.get("scale_factor", 1)), own.get("offsets", own.get("add_offset", 0))
        nodata = own.get("_FillValue", own.get("nodata"))
        if nodata is not None and variable.dtype.kind != "f":
            limits = np.iinfo(variable.dtype)
            nodata = nodata if limits.min <= nodata <= limits.max else None
        yield _Band(values, str(name or ""), str(own.get("units") or ""), float(scale), float(offset), nodata)


def _own_attributes(attributes: dict[str, Any], label: object, index: int, count: int) -> dict[str, Any]:
    """Those of the band at ``index`` of ``count``, from attributes that may list a value for each band.

    Selecting or reordering bands leaves the file's whole lists, and each band its number in them as its ``label``.
    """
    own = {}
    for key in attributes.keys() & _OF_BANDS:
        if not np.ndim(value := attributes[key]):
            # Joining files of one band each leaves the first one's name.
            if key != "long_name" or count == 1:
                own[key] = value
        elif isinstance(label, int) and 1 <= label <= len(value):
            own[key] = value[label - 1]
        elif len(value) == count:
            own[key] = value[index]
    return own


def _transform(variable: Any, argument: str) -> Affine:
    """From the coordinates where there are any, since slicing leaves the stored transform as it was."""
    if {"xc", "yc"} <= {*variable.coords} and min(variable["xc"].shape) > 1:
        # A rotated raster has the position of every pixel.
        x, y = (variable[name].transpose("y", "x")[:2, :2].to_numpy() for name in ("xc", "yc"))
        centres = Affine(x[0, 1] - x[0, 0], x[1, 0] - x[0, 0], x[0, 0], y[0, 1] - y[0, 0], y[1, 0] - y[0, 0], y[0, 0])
        return centres @ Affine.translation(-0.5, -0.5)
    for axis in {"x", "y"} & {*variable.coords}:
        places = variable[axis].to_numpy().astype(float)
        even, step = np.linspace(places[0], places[-1], len(places), retstep=True)
        if np.abs(places - even).max() > abs(step) / 2:
            cause = f"the array's {axis} coordinates are not evenly spaced"
            raise InputError(argument, cause, "Mask pixels with .where() rather than dropping them, or use .interp()")
    return variable.rio.transform(recalc=True)


def _tags(array: Any, variable: Any) -> dict[str, str]:
    attributes = {} if variable.dtype == bool else variable.attrs | array.attrs
    tags = {str(key): value for key, value in attributes.items() if key not in _OF_BANDS and isinstance(value, str)}
    tags |= {str(key): str(value) for key, value in attributes.items() if key == "FLOODVIT_FORMAT_VERSION"}
    if "time" in array.coords and array["time"].dtype.kind == "M" and not array["time"].ndim:
        tags["ACQUISITION_DATETIME"] = str(np.datetime_as_string(array["time"].to_numpy(), "s"))
    # These two are the parameters of `update_tags`.
    return {key: value for key, value in tags.items() if key not in ("bidx", "ns")}
