"""flood.geojson, written as its polygons arrive."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import shapely

FORMAT_VERSION = 1


class Written(NamedTuple):
    polygons: int
    area_ha: dict[str, float]


def write_geojson(batches: Iterable[geopandas.GeoDataFrame], shared: dict[str, Any], path: Path) -> Written:
    """Write one feature a line, each with its own columns and the ``shared`` properties."""
    count, area = 0, Counter[str]()
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{"type":"FeatureCollection","format_version":{FORMAT_VERSION},"features":[')
        for batch in batches:
            table = batch.drop(columns="geometry").assign(**shared)
            properties = table.to_json(orient="records", lines=True).splitlines()
            for facts, geometry in zip(properties, shapely.to_geojson(batch.geometry.to_numpy()), strict=True):
                file.write(f'{"," if count else ""}\n{{"type":"Feature","properties":{facts},"geometry":{geometry}}}')
                count += 1
            area.update(table.groupby("class")["area_ha"].sum().to_dict())
        file.write("\n]}\n")
    return Written(count, dict(area))
