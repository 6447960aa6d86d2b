"""Where an analyst has said that the ground is dry, so that event/now does not call it possible water again."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from rasterio.features import rasterize

from floodvit.batch.event import cells
from floodvit.batch.event.cells import SIDE
from floodvit.batch.event.event_grid import EventGrid, corner
from floodvit.batch.event.store import Event
from floodvit.classes import FloodClass
from floodvit.floodmap.runs import find_runs
from floodvit.sources.times import SAME_PASS_MINUTES
from floodvit.sources.verdicts import VERDICT


@dataclass(frozen=True)
class MarkedDry:
    event: Event
    grid: EventGrid
    shapes: dict[int, np.ndarray]  #: by acquisition, the WGS 84 polygons that were marked dry on its map

    @classmethod
    def open(cls, event: Event) -> Self | None:
        """None if neither a scene's map nor event/now was ever corrected."""
        rows = event.ledger.all("SELECT id, corrections FROM acquisitions WHERE corrections NOTNULL AND NOT withdrawn")
        if not (event.grid and (rows or event.ledger.one("SELECT 1 FROM marks"))):
            return None
        return cls(event, event.grid, {number: _dry_shapes(text) for number, text in rows})

    def runs(self, tile: str) -> np.ndarray:
        """`RUN`s that cover the tile, of class 1 where a cell is dry by a mark on the pass that last saw it."""
        ledger, grid, marks = self.event.ledger, self.grid.grid(*corner(tile)), list[tuple[int, np.ndarray]]()
        for number, minute in ledger.all("SELECT acquisition, minute FROM layers WHERE tile = ?", tile):
            if number in self.shapes and (placed := list(filter(None, grid.to_pixels(self.shapes[number])))):
                marks.append((minute, rasterize(placed, (SIDE, SIDE), all_touched=True, dtype="uint8") == 1))
        for minute, layer in ledger.all("SELECT minute, runs FROM marks WHERE tile = ?", tile):
            marks.append((minute, cells.from_layer(np.frombuffer(layer, cells.LAYER)) == FloodClass.DRY))
        marked, state = np.zeros((SIDE, SIDE), bool), self.event.state(tile)
        for minute, where in marks:
            of_pass = np.abs(cells.minute_of(state["latest"]).astype(np.int64) - minute) < SAME_PASS_MINUTES
            marked |= where & cells.paint(state, of_pass & (cells.class_of(state["latest"]) == FloodClass.DRY))
        return find_runs(marked.view(np.uint8), 0)


def _dry_shapes(geojson: str) -> np.ndarray:
    """Those of a delivery's applied corrections. A file that someone has spoiled has none."""
    try:
        features = [one for one in json.loads(geojson)["features"] if one["properties"][VERDICT] == "dry"]
        return shapely.from_geojson([json.dumps(one["geometry"]) for one in features], on_invalid="ignore")
    except ValueError, KeyError, TypeError:
        return np.zeros(0, object)
