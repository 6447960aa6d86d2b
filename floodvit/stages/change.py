"""What two radar passes show that their two maps do not: ground that brightened, and ground that is always dark.

Water under crops or between walls bounces the pulse straight back, so flooded vegetation and streets get brighter.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np

from floodvit.classes import HARMFUL, LAND, NODATA, FloodClass, is_any
from floodvit.floodmap.flood_map import FloodMap
from floodvit.grid import Grid
from floodvit.sources.source import Source
from floodvit.stages.lasting import LASTING
from floodvit.stages.neighbourhood import PATCH, in_patches, with_margin
from floodvit.stages.segment import BACKSCATTER
from floodvit.strip import ALWAYS_DARK, BRIGHTENED, KNOWN_WATER, MARKED_DRY, MARKED_WATER, MapBand, Strip

#: It is water in both maps, on ground that a layer knows as land. `compare_passes` takes this flag away again.
WET_BEFORE_ON_LAND = MapBand("wet_before_on_land", is_flag=True)
#: Speckle is averaged out over a square of this many pixels.
_LOOKS = (7, 7)
_NEAR_FLOOD_M = 500
#: Ground that is darker by less than this is as dark as it was.
_DARKER_DB = 3
#: A track is flown at one time of day, and the next track eight minutes from it.
_SAME_TRACK = timedelta(minutes=3)


def is_same_track(earlier: Source, later: Source) -> bool:
    """Whether all their scenes looked from the same side and angle. Undated ones are taken to."""
    scenes = (scene for source in (earlier, later) for scene in getattr(source, "scenes", [source]))
    times, day = [scene.acquired for scene in scenes if scene.acquired], timedelta(days=1)
    gaps = ((time - times[0]) % day for time in times)
    return all(min(gap, day - gap) <= _SAME_TRACK for gap in gaps)


def compare_passes(strips: Iterable[Strip], grid: Grid, earlier: FloodMap, brighter_db: float) -> Iterator[Strip]:
    """Both maps have `BACKSCATTER`, which the strips then lose."""
    import cv2

    reach = round(_NEAR_FLOOD_M / max(grid.pixel_m))

    def planes(strip: Strip) -> np.ndarray:
        before = earlier.reprojected(BACKSCATTER, grid.rows(strip.top, len(strip.classes)))
        return np.stack([strip.auxiliary[BACKSCATTER], before, strip.classes])

    for strip, (now, before, classes), own in with_margin(strips, planes, reach + PATCH, grid.height):
        bands, both = dict(strip.auxiliary), (now != NODATA) & (before != NODATA)
        del bands[BACKSCATTER]
        rise_db = cv2.blur(np.subtract(now, before, dtype=np.float32) * both, _LOOKS) * BACKSCATTER.step
        near_flood = cv2.dilate(is_any(classes, HARMFUL).view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
        brightened = in_patches((rise_db >= brighter_db) & both & (near_flood > 0))[own] & is_any(strip.classes, LAND)
        on_land = bands.pop(WET_BEFORE_ON_LAND) & both[own]
        if LASTING in bands:
            on_land &= ~bands[LASTING]
        for marked in bands.keys() & {MARKED_DRY, MARKED_WATER}:
            brightened, on_land = brightened & ~bands[marked], on_land & ~bands[marked]
        # Sand and tarmac are dark in every pass, and darker still under water.
        always_dark = on_land & ~in_patches(rise_db <= -_DARKER_DB)[own]
        strip.classes[on_land] = FloodClass.FLOOD
        strip.classes[brightened | always_dark] = FloodClass.POSSIBLE_WATER
        bands |= {BRIGHTENED: brightened, ALWAYS_DARK: always_dark, KNOWN_WATER: bands[KNOWN_WATER] & ~on_land}
        yield strip._replace(auxiliary=bands)
