"""A map's check on itself: a scene that misses the permanent water will have missed flood too."""

from typing import NamedTuple

from floodvit.classes import OBSERVED, WET
from floodvit.floodmap.flood_map import FloodMap
from floodvit.strip import MapBand

#: A layer shows water here all year.
PERMANENT = MapBand("permanent", is_flag=True)
#: The check needs this much, and fails under this share. Channels shift, and narrow ones are missed in any weather.
_CHECKED_HA, _LEAST_FOUND = 30, 0.5


class SelfCheck(NamedTuple):
    in_view_ha: float  #: of permanent water
    found: float | None  #: the share of it that the map has as water, or None if there is too little to tell

    @classmethod
    def of(cls, flood_map: FloodMap) -> SelfCheck:
        in_view = flood_map.flagged_ha(PERMANENT, OBSERVED) if PERMANENT in flood_map.bands else 0
        return cls(in_view, flood_map.flagged_ha(PERMANENT, WET) / in_view if in_view >= _CHECKED_HA else None)

    @property
    def has_failed(self) -> bool:
        """If so, the map's water stands, but its dry ground is not known to be dry."""
        return self.found is not None and self.found < _LEAST_FOUND
