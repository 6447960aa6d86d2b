"""The status of each place, judged from the ground round it.

Radar sees no water between houses, so a village in a flood shows as a dry speck. A village's point may also fall in
the river beside it. One pixel therefore tells little.
"""

from typing import NamedTuple

import numpy as np
import shapely

from floodvit.classes import HARMFUL, LAND, OBSERVED, UNSEEN, FloodClass
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.zonal import COLUMN, COLUMN_OF_VALUE, Sums, Zones, find_spans, total
from floodvit.grid import Grid
from floodvit.products.impact.measures import BELOW_FLOOD_HA
from floodvit.stages.self_check import SelfCheck
from floodvit.strip import BELOW_FLOOD, CLASSES, MARKED_DRY

#: The radius of the ground that decides a place's status, in metres.
STATUS_M = 150
#: What covers less than this share of that ground is a speck, and decides nothing.
_SPECK = 0.1
PROBABLY_BELOW_WATER, NO_POSITION = "probably_below_water", "no_position"
#: It looks dry, to a pass that failed the `SelfCheck`.
UNCONFIRMED = "unconfirmed"
#: Every status, in the order of places.csv.
STATUSES = (
    *(flood_class.label for flood_class in HARMFUL),
    PROBABLY_BELOW_WATER,
    *("possible_water", "normal_water", UNCONFIRMED, "not_observed", "outside", NO_POSITION, "dry"),
)


class Statuses(NamedTuple):
    """Each array has an entry for every place."""

    classes: np.ndarray  #: the `FloodClass` of the ground that it stands on
    labels: np.ndarray  #: one of `STATUSES`
    standing: np.ndarray  #: the number of the pixel from which one leaves it, or -1

    @property
    def counted(self) -> np.ndarray:
        """The `FloodClass` that each is counted under. One that is not known to be dry is not counted as dry."""
        return np.where(self.labels == UNCONFIRMED, np.uint8(FloodClass.NOT_OBSERVED), self.classes)


def circles(pixels: np.ndarray, radius_m: float, grid: Grid) -> Zones:
    """A round zone about each of these numbered pixels. That of pixel -1 is empty."""
    rows, columns = np.divmod(pixels, grid.width)
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    rim = np.column_stack([np.cos(turn), np.sin(turn)]) * radius_m / grid.pixel_m[::-1]
    polygons = shapely.polygons(np.column_stack([columns, rows])[:, None] + 0.5 + rim)
    polygons[pixels < 0] = None
    return Zones(find_spans(polygons, grid.shape), len(pixels))


def judge_places(pixels: np.ndarray, sums: Sums, flood_map: FloodMap, check: SelfCheck) -> Statuses:
    """``sums`` are the zonal statistics of the `circles` of `STATUS_M` about the places' pixels."""
    ha, placed = sums["ha"], pixels >= 0
    own = np.where(placed, flood_map.sample(CLASSES, pixels.clip(0)), FloodClass.OUTSIDE)
    wet, unseen, land = total(ha, HARMFUL), total(ha, UNSEEN), total(ha, (*LAND, *HARMFUL))
    speck = _SPECK * ha.sum(axis=1)

    def most_of(classes: tuple[FloodClass, ...]) -> np.ndarray:
        return np.array(classes)[ha[:, COLUMN_OF_VALUE[list(classes)]].argmax(axis=1)]

    def stands_in(classes: tuple[FloodClass, ...]) -> np.ndarray:
        """They cover half of the land that was seen, or the place itself and more than a speck."""
        area = total(ha, classes)
        return (area >= speck) & ((area >= land / 2) | np.isin(own, classes))

    # The first rule that holds gives the class.
    rules = [
        (np.isin(own, UNSEEN) & (unseen >= speck), own),
        (stands_in(HARMFUL) & (wet > 0), most_of(HARMFUL)),
        (stands_in((*HARMFUL, FloodClass.POSSIBLE_WATER)), FloodClass.POSSIBLE_WATER),
        (land >= speck, FloodClass.DRY),
        (unseen > ha[:, COLUMN[FloodClass.NORMAL_WATER]], most_of(UNSEEN)),
        # A place on an islet is on land, however small that is.
        (np.isin(own, (*LAND, *HARMFUL)), own),
    ]
    conditions, choices = zip(*rules, strict=True)
    classes = np.select(conditions, choices, FloodClass.NORMAL_WATER).astype(np.uint8)
    labels = np.array([flood_class.label for flood_class in COLUMN], object)[COLUMN_OF_VALUE[classes]]
    if BELOW_FLOOD_HA in sums:
        hidden, below = (sums[key][:, COLUMN[FloodClass.NOT_OBSERVED]] for key in ("ha", BELOW_FLOOD_HA))
        is_below = (below >= hidden / 2) | (flood_map.sample(BELOW_FLOOD, pixels.clip(0)) & (below >= speck))
        labels[(classes == FloodClass.NOT_OBSERVED) & is_below] = PROBABLY_BELOW_WATER
    standing = _standing_pixels(pixels, classes, flood_map)
    marked = flood_map.sample(MARKED_DRY, pixels.clip(0)) if MARKED_DRY in flood_map.bands else np.False_
    labels[(classes == FloodClass.DRY) & check.fails_at(standing.clip(0)) & ~marked] = UNCONFIRMED
    labels[~placed] = NO_POSITION
    return Statuses(classes, labels, standing)


def _standing_pixels(pixels: np.ndarray, judged: np.ndarray, flood_map: FloodMap) -> np.ndarray:
    """Each place's own pixel, or the nearest that agrees with the class that it was ``judged`` to stand on."""
    grid, on_land = flood_map.grid, np.isin(judged, LAND)

    def disagrees(places: np.ndarray, at: np.ndarray) -> np.ndarray:
        classes = flood_map.sample(CLASSES, at)
        return np.where(on_land[places], ~np.isin(classes, LAND), np.isin(classes, UNSEEN))

    seen = np.flatnonzero(np.isin(judged, OBSERVED))
    astray = seen[disagrees(seen, pixels[seen])]
    steps = np.mgrid[-1:1:15j, -1:1:15j].reshape(2, -1).T
    steps = steps[np.argsort(np.hypot(*steps.T), kind="stable")]
    down, across = (steps[np.hypot(*steps.T) <= 1] * STATUS_M / grid.pixel_m).round().astype(int).T
    rows, columns = np.divmod(pixels[astray, None], grid.width)
    near = (rows + down).clip(0, grid.height - 1) * grid.width + (columns + across).clip(0, grid.width - 1)
    standing = pixels.copy()
    standing[astray] = near[np.arange(len(astray)), disagrees(astray[:, None], near).argmin(axis=1)]
    return standing
