"""Read the boundaries, water, roads and places that users bring, as valid shapes in WGS 84.

A layer is one table of features: a GeoJSON file, a shapefile, a sheet of a workbook, or one table of a GeoPackage.
Users name one as ``FILE[:LAYER][:COLUMN]``, and `read_layers` is the one place where that is understood.
"""

import csv
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import shapely
from pyproj.exceptions import ProjError

from floodvit.errors import InputError, NoOverlapError, listed
from floodvit.fields import comma_list
from floodvit.grid import Grid
from floodvit.sources.points import FAULT
from floodvit.sources.shapes import off_earth, to_wgs84
from floodvit.sources.vector_files import FORMATS_REMEDY, StoredLayer, list_layers

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

KML_SUFFIXES = (".kml", ".kmz")
#: A layer with nothing this close to a scene is the wrong layer.
NEAR_DEGREES = 0.25


class Kind(IntEnum):
    """A shape's number of dimensions."""

    POINT = 0
    LINE = 1
    POLYGON = 2


@dataclass(frozen=True)
class Layer:
    """Features in the file's order. `shapes` and each of `columns` have an entry for every one."""

    path: Path
    name: str
    shapes: np.ndarray  #: valid, in WGS 84; None for a feature that has no shape
    columns: dict[str, list[str]]  #: the attributes as text; empty where a feature has no value
    column: str | None = None  #: the title of the one that the user chose
    faults: tuple[str, ...] = ()  #: why each point's position could not be read, where any could not
    warnings: tuple[str, ...] = ()  #: what else of the file was left out

    def where(self, kept: np.ndarray) -> Self:
        """The features for which ``kept`` is true."""
        indices = np.flatnonzero(kept).tolist()
        columns = {title: [values[index] for index in indices] for title, values in self.columns.items()}
        faults = tuple(self.faults[index] for index in indices) if self.faults else ()
        return replace(self, shapes=self.shapes[kept], columns=columns, faults=faults)


def split_choice(source: str | Path) -> tuple[Path, str]:
    """The file of ``FILE[:LAYER][:COLUMN]``, and what follows its colon. A colon in the file's own name is kept."""
    text = str(source)
    for end in (len(text), *(match.start() for match in re.finditer(":", text))):
        if os.path.isfile(text[:end]):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            return Path(text[:end]), text[end + 1 :]
    return Path(text), ""


def read_layers(
    source: str | Path,
    *kinds: Kind,
    attributes: bool | str = True,
    takes_column: bool = False,
    several: bool = False,
    one_kind: bool = False,
    prefer: str | None = None,
) -> list[Layer]:
    """The layers that ``FILE[:LAYER][:COLUMN]`` names, with only their shapes of these kinds.

    LAYER and COLUMN are in any letter case, and each may be a list with commas. ``*`` is every layer. With no LAYER,
    all those whose name matches the pattern ``prefer`` are meant. Failing that it is the one layer of the first of
    ``kinds``, and a file with more is refused with their names, unless ``several`` are welcome. The first layer's
    warnings name any that could have been used and was not.

    ``attributes`` is false where none is needed, or a pattern for the titles of those that are. A COLUMN is refused
    unless the caller ``takes_column``. With ``one_kind``, only the first of ``kinds`` that the layers have is kept.
    """
    path, choice = split_choice(source)
    with refusing(path):
        stored = list_layers(path)
        named, columns = _parse_choice(choice, stored)
        fitting = [layer for layer in named or stored if layer.dimensions in (*kinds, None)]
        if choice and not named and not takes_column:
            raise ask_for_layer(path, f"it has no layer {choice}", fitting or stored)
        if columns and not takes_column:
            raise InputError(source, "no column is read from this file", "Give it as FILE or FILE:LAYER")
        by_name = [layer for layer in fitting if prefer and re.search(prefer, layer.name, re.I)]
        by_kind = [layer for layer in fitting if layer.dimensions in (kinds[0], None)]
        meant = fitting if named or several else by_name or by_kind or fitting
        options: dict[str, list[str]] = {} if attributes else {"columns": []}
        frames = [(one.name, one.read(**options)) for one in meant]
        for tried in [(kind,) for kind in kinds] if one_kind else [kinds]:
            if layers := [layer for one in frames if (layer := layer_of(path, *one, tried, attributes))]:
                break
    if not layers:
        what = choice if named else "the file"
        raise InputError(path, f"{what} holds no {kinds[0].name.lower()}", "Check that it is the right file and layer")
    # People sort one set of places or units into a KML file's folders.
    if len(layers) > 1 and path.suffix.lower() in KML_SUFFIXES and (several or Kind.POINT in tried):
        layers = [_merge(layers)]
    if takes_column:
        # FILE:NAME may name both a layer and its column.
        layers = [_with_column(layer, columns or comma_list(choice), bool(columns), stored) for layer in layers]
    if len(layers) > 1 and not (named or several or by_name):
        raise ask_for_layer(path, f"it has {len(layers)} layers that could be meant", layers)
    if others := [layer.name for layer in fitting if layer not in meant]:
        note = f"Of {path.name}, {listed(others)} was not used. To use a layer, give it as {path.name}:LAYER."
        layers[0] = replace(layers[0], warnings=(*layers[0].warnings, note))
    return layers


def all_shapes(layers: Sequence[Layer]) -> np.ndarray:
    return np.concatenate([layer.shapes for layer in layers])


def all_warnings(layers: Sequence[Layer]) -> tuple[str, ...]:
    return tuple(warning for layer in layers for warning in layer.warnings)


def require_near(layers: list[Layer], grid: Grid) -> None:
    """A state's rivers or roads may have a gap where a scene lies, so it is their extent that must be near."""
    extent = shapely.multipoints(shapely.total_bounds(all_shapes(layers)).reshape(2, 2))
    if not grid.buffered_bounds(NEAR_DEGREES).intersects(extent.envelope):
        raise grid.no_overlap(layers[0].path)


def read_near(files: list[str], read: Callable[[str], list[Layer]], grid: Grid) -> tuple[list[Layer], list[str]]:
    """The layers of the files that are near a grid, and what to warn of. Raises `NoOverlapError` if none is near."""
    near, notes = list[Layer](), list[str]()
    for file in dict.fromkeys(files):
        try:
            require_near(layers := read(file), grid)
        except NoOverlapError as error:
            notes.append(error.as_warning())
        else:
            near += layers
    if not near:
        raise grid.no_overlap(", ".join(files))
    return near, [*notes, *all_warnings(near)]


def ask_for_column(layer: Layer, cause: str, titles: Sequence[str]) -> InputError:
    shown = listed([f"{title} ({max(layer.columns[title][:9], key=bool)[:24]!r})" for title in titles])
    file = layer.path.name if layer.name == layer.path.stem else f"{layer.path.name}:{layer.name}"
    return InputError(layer.path, cause, f"Give it as {file}:COLUMN, with one of: {shown or 'none'}")


def ask_for_layer(path: Path, cause: str, layers: Sequence[Layer | StoredLayer]) -> InputError:
    names = listed([layer.name for layer in layers], 40)
    return InputError(path, cause, f"Give it as {path.name}:LAYER, or :LAYER,LAYER for several, from: {names}")


@contextmanager
def refusing(path: Path, remedy: str = FORMATS_REMEDY) -> Iterator[None]:
    """Turn what goes wrong in reading a file of shapes into its refusal."""
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnicodeError as error:
        raise InputError(path, "its text is not in the encoding that it declares", "Save it as UTF-8") from error
    except csv.Error as error:
        raise InputError(path, f"the file cannot be read ({error})", "Check that its quotes are closed") from error
    except (DataSourceError, DataLayerError, ProjError, shapely.errors.ShapelyError, NotImplementedError) as error:
        raise InputError(path, "the file cannot be read", remedy) from error
    except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(path, "the file cannot be read", "Check its permissions, or copy it again") from error


def _parse_choice(choice: str, stored: list[StoredLayer]) -> tuple[list[StoredLayer], list[str]]:
    """The layers and the columns in ``[LAYER][:COLUMN]``. The name of either may hold a colon."""
    for end in (len(choice), *(match.start() for match in re.finditer(":", choice))):
        for names in ([choice[:end].casefold()], comma_list(choice[:end].casefold())):
            found = [
                [one for one in stored if name in ("*", one.name.casefold(), one.title.casefold())] for name in names
            ]
            if all(found):
                columns = [*filter(None, comma_list(choice[end + 1 :]))]
                return list(dict.fromkeys(layer for some in found for layer in some)), columns
    return [], [*filter(None, comma_list(choice))]


def _with_column(layer: Layer, columns: list[str], is_required: bool, stored: list[StoredLayer]) -> Layer:
    titles = {title.casefold(): title for title in layer.columns}
    column = next((titles[name.casefold()] for name in columns if name.casefold() in titles), None)
    if is_required and column is None:
        layers = f", and the file's layers are {listed([one.name for one in stored])}" if len(stored) > 1 else ""
        raise ask_for_column(layer, f"{layer.name} has no column {' or '.join(columns)}{layers}", [*layer.columns])
    return replace(layer, column=column)


def layer_of(
    path: Path, name: str, frame: GeoDataFrame, kinds: tuple[Kind, ...], attributes: bool | str = True
) -> Layer | None:
    """The frame's features of these kinds and those with no shape, unless it has none of these kinds."""
    shapes = np.array(frame.geometry.array, object)
    shapes[shapely.is_empty(shapes)] = None
    if not (wanted := np.isin(shapely.get_dimensions(shapes), kinds)).any():
        return None
    if attributes is True and frame.attrs.get("lacks_dbf"):
        raise InputError(path, "the shapefile has no .dbf", "Keep all its parts together")
    if frame.crs is None:
        raise InputError(path, "it has no CRS", "Keep a shapefile's .prj with it, or assign the layer its CRS")
    kept = wanted | shapely.is_missing(shapes)
    table = frame.drop(columns=frame.geometry.name)[kept]
    titles = [t for t in table if attributes is True or (attributes and re.search(attributes, t, re.I))]
    columns = {t: list(map(_text, table[t].to_numpy(object, na_value=None))) for t in titles}
    faults, notes = tuple(columns.pop(FAULT, ())), tuple(frame.attrs.get("notes", ()))
    if others := np.count_nonzero(~kept):
        notes += (f"{others:,} of the features in {name} were left out, since they are not {kinds[0].name.lower()}s.",)
    shapes = shapes[kept]
    if (impossible := off_earth(shapes, frame.crs)).any():
        # A point may have been mistyped. Any other shape was drawn, so its CRS is wrong.
        if impossible.sum() == wanted.sum() or shapely.get_dimensions(shapes[impossible]).any():
            remedy = "Assign it the right CRS, and check that longitude comes first"
            raise InputError(path, "its coordinates are no place on Earth in its CRS", remedy)
        shapes[impossible] = None
        faults = tuple(np.where(impossible, "its coordinates are no place on Earth", "").tolist())
    return Layer(path, name, to_wgs84(shapes, frame.crs), columns, None, faults, notes)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None or isinstance(value, bytes) else str(value).strip()


def _merge(layers: list[Layer]) -> Layer:
    keys = dict.fromkeys(key for layer in layers for key in layer.columns)
    columns = {
        key: [value for layer in layers for value in layer.columns.get(key, [""] * len(layer.shapes))] for key in keys
    }
    return Layer(layers[0].path, layers[0].path.stem, all_shapes(layers), columns, warnings=all_warnings(layers))
