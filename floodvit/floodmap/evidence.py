"""What speaks for and against each patch of water, and which patches an analyst should look at."""

from dataclasses import dataclass

import numpy as np

from floodvit import strip as bands
from floodvit.classes import UNSEEN, WET, FloodClass, depth_band
from floodvit.floodmap.flood_map import FloodMap, RunSums
from floodvit.floodmap.regions import in_group
from floodvit.strip import MapBand

#: The columns of a polygon, and their types. A cell that is not known is masked.
COLUMNS = {
    "class": object,
    "area_ha": float,
    "confidence": float,
    "connected": bool,
    "height_m": float,
    "wet_pct": float,
    "seen_by": object,
    "excluded": object,
    "corrected": bool,
    "review": bool,
    "doubt": object,
    "reason": object,
    "depth": object,
}
DISPUTE = "radar and optical disagree"
_DOUBTS = (
    "the network is unsure",
    DISPUTE,
    "it lies well above the drainage",
    "it is dark and level, but too high for a flood",
    "it may hold water that the satellite cannot see",
)
#: Every combination of the doubts, indexed by a number with a bit for each.
_DOUBT_TEXTS = np.array(
    ["; ".join(text for bit, text in enumerate(_DOUBTS) if code >> bit & 1) for code in range(2 ** len(_DOUBTS))],
    object,
)
#: Why ground is possible water. Of equal shares, the first is given.
_REASONS = (bands.ALWAYS_DARK, bands.BELOW_FLOOD, bands.BRIGHTENED, bands.UNSURE)
#: The bands that `Evidence.columns` needs the sums of.
SUMMED = (
    *(bands.PROBABILITY, bands.HAND, bands.OCCURRENCE, bands.DEPTH),
    *(bands.MARKED_WATER, bands.STEEP, bands.HIGH, bands.DISPUTED, bands.RADAR, bands.OPTICAL, *_REASONS),
)
_LABELS = np.full(256, None)
_LABELS[list(FloodClass)] = [flood_class.label for flood_class in FloodClass]
_SURE = 0.7
#: Few floods stand this far above their drainage, in metres.
_DOUBTFUL_HAND_M = 5
#: A smaller patch of possible water is not worth an analyst's time.
_REVIEWED_POSSIBLE_HA = 2
#: Nor is one of a smaller mean width, in metres. That is the fringe of a shore, and no water of its own.
_REVIEWED_POSSIBLE_WIDTH_M = 50


@dataclass(frozen=True)
class PatchSums:
    """A map's bands, added up over each of some patches."""

    pixels: np.ndarray
    perimeter: np.ndarray  #: in pixels' sides
    sums: RunSums  #: with an entry for each patch

    def share(self, flag: MapBand) -> np.ndarray:
        """The share of each patch that is flagged. A flag that the map lacks is set nowhere."""
        return self.sums.get((flag, "known"), 0) / self.pixels

    def mean(self, band: MapBand) -> np.ma.MaskedArray:
        """In the band's unit, and masked where it has no value."""
        if (band, "total") not in self.sums:
            # `masked_all` leaves the memory as it was, and rounding that can overflow.
            return np.ma.array(np.zeros(len(self.pixels)), mask=True)
        return np.ma.divide(self.sums[band, "total"] * band.step, self.sums[band, "known"])


@dataclass(frozen=True)
class Evidence:
    flood_map: FloodMap
    seen_by: str | None  #: radar or optical, unless the map's bands tell
    connected: np.ndarray | None  #: whether each region joins normal water; masked where that cannot be told

    @classmethod
    def about(cls, flood_map: FloodMap, modality: str | None) -> Evidence:
        seen_by = {"sar": "radar", "optical": "optical"}.get(str(modality))
        # Only a reference shows normal water, so without one there is no connection to look for.
        if bands.KNOWN_WATER not in flood_map.bands:
            return cls(flood_map, seen_by, None)
        regions = flood_map.regions
        classes = regions.flood_class
        body = regions.join(np.isin(classes, WET))
        connected = in_group(body, classes == FloodClass.NORMAL_WATER) > 0
        # Water that runs on out of sight, or that no reference covers, may yet reach the river.
        unsure = regions.contact(np.isin(classes, UNSEEN)) + regions.exposed + (classes == FloodClass.WATER)
        return cls(flood_map, seen_by, np.ma.array(connected, mask=~connected & (in_group(body, unsure) > 0)))

    def columns(
        self, classes: np.ndarray, area_ha: np.ndarray, sample: np.ndarray, sums: PatchSums
    ) -> dict[str, np.ndarray]:
        """`COLUMNS` for some patches. ``sample`` is the number of one pixel of each."""
        wet, possible = np.isin(classes, WET), classes == FloodClass.POSSIBLE_WATER
        confidence = np.ma.masked_where(~wet & ~possible, sums.mean(bands.PROBABILITY) / 100).round(2)
        hand, corrected = sums.mean(bands.HAND).round(1), sums.share(bands.MARKED_WATER) >= 0.5
        steep, high = sums.share(bands.STEEP), sums.share(bands.HIGH)
        excluded = ~wet & (steep + high >= 0.5)
        # Normal water is where it should be, however it looks.
        at_stake = wet & (classes != FloodClass.NORMAL_WATER) & ~corrected
        width_m = 2 * sums.pixels / sums.perimeter * np.mean(self.flood_map.grid.pixel_m)
        doubts = (
            at_stake & (confidence.filled(1) < _SURE),
            at_stake & (sums.share(bands.DISPUTED) >= 0.5),
            at_stake & (hand.filled(0) > _DOUBTFUL_HAND_M),
            excluded & (steep < high),
            possible & (area_ha >= _REVIEWED_POSSIBLE_HA) & (width_m >= _REVIEWED_POSSIBLE_WIDTH_M),
        )
        doubt = np.packbits(doubts, axis=0, bitorder="little")[0]
        sensors = np.array([self.seen_by, "radar", "optical", "radar + optical"], object)
        seen_by = sensors[(sums.share(bands.RADAR) > 0) + 2 * (sums.share(bands.OPTICAL) > 0)]
        reasons = np.array([sums.share(flag) for flag in _REASONS])
        reason = np.array([flag.name for flag in _REASONS], object)[reasons.argmax(axis=0)]
        return {
            "class": _LABELS[classes],
            "area_ha": area_ha.round(4),
            "confidence": confidence,
            "connected": np.ma.masked_where(~wet, self._connected(sample)),
            "height_m": hand,
            "wet_pct": np.ma.masked_where(~wet, sums.mean(bands.OCCURRENCE).round(1)),
            "seen_by": np.ma.array(seen_by, mask=~(wet | possible) | ~seen_by.astype(bool)),
            "excluded": np.ma.array(np.where(steep >= high, "steep", "high"), object, mask=~excluded),
            "corrected": corrected,
            "review": doubt > 0,
            "doubt": np.ma.array(_DOUBT_TEXTS[doubt], mask=doubt == 0),
            "reason": np.ma.array(reason, mask=~possible | ~reasons.any(axis=0)),
            "depth": depth_band(sums.mean(bands.DEPTH)),
        }

    def _connected(self, pixels: np.ndarray) -> np.ndarray:
        if self.connected is None:
            return np.ma.masked_all(len(pixels), bool)
        return self.connected[self.flood_map.regions.at(pixels)]
