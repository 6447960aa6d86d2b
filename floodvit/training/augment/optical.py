"""Sand, drawn water, silt, marsh, glint, snow, cloud and its shadow, haze, calibration error and swath edges."""

import math

import torch
from torch import Tensor

from floodvit.sources.bands import ESSENTIAL_OPTICAL_BANDS
from floodvit.training.augment.batch import Batch, Effect, RandomGenerator, apply
from floodvit.training.augment.drawing import blur, depth_inside_line, mean_where, straight_lines, water_shapes
from floodvit.training.labels import AIR_IN_GREEN, DARKEST_BLUE_WITH_AIR, Label, shallows

#: The bands of Cartosat MX, LISS-4 and LISS-3, and how often a tile has only those.
SUBSETS = {
    ("blue", *ESSENTIAL_OPTICAL_BANDS): 0.35,
    ESSENTIAL_OPTICAL_BANDS: 0.15,
    (*ESSENTIAL_OPTICAL_BANDS, "swir16"): 0.06,
}
_WAVELENGTH_UM = {"blue": 0.49, "green": 0.56, "red": 0.665, "nir": 0.84, "swir16": 1.61, "swir22": 2.2}
_CLEAR_WATER = {"blue": 0.025, "green": 0.035, "red": 0.022, "nir": 0.016, "swir16": 0.01, "swir22": 0.007}
#: Silt brightens water towards the reflectance of mud, half way at the second table's load. Water absorbs long waves
#: more, so they need a heavier load: first the water turns green, then brown, then bright in the infrared.
_MUD = {"blue": 0.12, "green": 0.19, "red": 0.28, "nir": 0.42, "swir16": 0.3, "swir22": 0.25}
_HALF_LOAD = {"blue": 0.2, "green": 0.28, "red": 0.6, "nir": 4.0, "swir16": 90.0, "swir22": 180.0}
#: In the near infrared.
_BRIGHTEST_WATER = 0.29
_LEAVES = {"blue": 0.025, "green": 0.055, "red": 0.035, "nir": 0.27, "swir16": 0.12, "swir22": 0.05}
_STRAW = {"blue": 0.02, "green": 0.025, "red": 0.05, "nir": 0.0, "swir16": 0.08, "swir22": 0.06}
#: How many times brighter bare ground is in each band than in the one before, at least and at most.
_SAND_STEPS = {"green": (1.1, 1.65), "red": (1.1, 1.6), "nir": (1.03, 1.25), "swir16": (1, 1.45), "swir22": (0.75, 1)}
_SNOW = {"blue": 0.9, "green": 0.87, "red": 0.85, "nir": 0.76, "swir16": 0.07, "swir22": 0.06}


def vary(batch: Batch, rng: RandomGenerator, clouds: bool) -> None:
    apply(_GROUND | (_COVER if clouds else {}) | _AIR, batch, rng)
    # Mud, glint and thin cloud together can make water look just like sand, and sand is far more common.
    batch.label.masked_fill_((batch.label == Label.WATER) & (_band(batch, "nir") > _BRIGHTEST_WATER), Label.UNKNOWN)


def _darkest(batch: Batch) -> Tensor:
    return batch.values.nan_to_num(1).amin(dim=(2, 3), keepdim=True)


def _band(batch: Batch, name: str) -> Tensor:
    return batch.values[:, batch.bands.index(name), None]


def _haze_in(batch: Batch) -> Tensor:
    """The reflectance of the air that a chip already has, judged by its darkest pixel."""
    blue = _darkest(batch)[:, :1].clamp(0, 0.1)
    return 0.85 * blue * (blue > DARKEST_BLUE_WITH_AIR) * (batch.per_band(_WAVELENGTH_UM) / 0.49) ** -3


def _silt(batch: Batch, rng: RandomGenerator, lightest: float) -> Tensor:
    """The reflectance that silt adds to water, in plumes, for loads from ``lightest`` to nearly liquid mud."""
    plumes = rng.uniform(batch, 0, 0.5) * rng.fractal(batch, 2, octaves=4)
    load = (rng.uniform(batch, math.log(lightest), math.log(14)) + plumes).exp()
    # Soils are grey, yellow or red.
    visible = (batch.per_band(_WAVELENGTH_UM) / 0.6).clamp(max=1.15)
    colour = rng.uniform(batch, 0.35, 1.08) * visible ** rng.uniform(batch, -0.6, 0.8)
    return batch.per_band(_MUD) * colour * load / (load + batch.per_band(_HALF_LOAD))


def _open_water(batch: Batch) -> Tensor:
    """The share of each pixel that is water, judged by its infrared: labels spill over the bank."""
    water = (batch.label == Label.WATER).float()
    share = ((0.2 - _band(batch, "nir").nan_to_num(1)) / 0.13).clamp(0, 1)
    return share * (2.5 * blur(water, 0.8)).clamp(max=1)


def _lay_sand(batch: Batch, rng: RandomGenerator) -> None:
    """Turn dry ground into desert, a sandbank or bare soil. It is as smooth and brown as a muddy flood."""
    steps = {name: rng.uniform(batch, *limits) for name, limits in _SAND_STEPS.items()}
    sand = {"red": rng.uniform(batch, 0.16, 0.45)}
    sand["green"] = sand["red"] / steps["red"]
    sand["blue"] = sand["green"] / steps["green"]
    # Dim soil is brighter in the near infrared than mud is. Sand may not be, but no mud is as bright.
    sand["nir"] = sand["red"] * (steps["nir"] + 0.9 * (0.32 - sand["red"]).relu())
    sand["swir16"] = sand["nir"] * steps["swir16"]
    sand["swir22"] = sand["swir16"] * steps["swir22"]
    relief = _band(batch, "nir").nan_to_num(0.2).clamp(min=0.02).log()
    relief = (relief - relief.mean((2, 3), keepdim=True)) * 0.6 * rng.uniform(batch) ** 2
    relief = relief + rng.uniform(batch, 0, 0.08) * rng.fractal(batch, 3)
    bare = rng.fractal(batch, 2) > rng.uniform(batch, -4, 0.5)
    share = blur((bare & (batch.label == Label.DRY)).float(), 0.6)
    batch.values.lerp_(torch.cat([sand[name] for name in batch.bands], dim=1) * relief.exp(), share)


def _add_silt(batch: Batch, rng: RandomGenerator) -> None:
    muddy = _haze_in(batch) + _silt(batch, rng, 1.0)
    own = mean_where(batch.values, (batch.label == Label.WATER).float())
    batch.values.add_((muddy - own).relu() * _open_water(batch))


def _flood_lowland(batch: Batch, rng: RandomGenerator) -> tuple[Tensor, Tensor]:
    """As `water_shapes`, but the shore follows the chip's own fields and hedges, as if dark ground lay low."""
    red = "red" if "red" in batch.bands else "nir"
    ground = _band(batch, str(rng.host.choice([red, "nir", batch.bands[-1]]))).nan_to_num(0.1)
    ground = (ground - ground.mean((2, 3), keepdim=True)) / (ground.std((2, 3), keepdim=True) + 0.005)
    height = ground * rng.uniform(batch, 0.3, 1) + rng.fractal(batch, int(rng.host.integers(1, 4)))
    share = (0.5 + (rng.uniform(batch, -1.2, 1.5) - height) * rng.uniform(batch, -0.5, 2).exp()).clamp(0, 1)
    return share > 0.55, share


def _draw_water(batch: Batch, rng: RandomGenerator) -> None:
    air = AIR_IN_GREEN * (_darkest(batch)[:, :1] < DARKEST_BLUE_WITH_AIR)
    lowland = rng.host.random() < 0.45
    water, share = _flood_lowland(batch, rng) if lowland else water_shapes(batch, rng, most_cells=batch.size // 10)
    surface = batch.per_band(_CLEAR_WATER) * rng.uniform(batch, 0.1, 1.6) + _silt(batch, rng, 0.08) + _haze_in(batch)
    surface = surface * (1 + rng.uniform(batch, 0, 0.03) * rng.normal(*batch.label.shape))
    if rng.host.random() < 0.3:
        embankments = straight_lines(batch, rng, 1, 4)
        water, share = water & (embankments < 0.5), share * (1 - embankments)
    if rng.host.random() < 0.5:
        # Sentinel-2 sees the short-wave infrared in pixels twice the size.
        share = share.lerp(blur(share, 1.0), (batch.per_band(_WAVELENGTH_UM) > 1).float())
    # Crops and soil show through a shallow flood, and the air scatters the banks' light over narrow water.
    batch.values.lerp_(surface, share * (1 - 0.35 * rng.uniform(batch) ** 1.3))
    batch.label.masked_fill_(water, Label.WATER)
    if {"green", "red", "swir16"} <= set(batch.bands):
        # The label follows what can be seen: less water shows on dark mud than on bright ground.
        bands = {name: _band(batch, name) for name in batch.bands}
        faint = bands["swir16"] > (1.2 * (bands["green"] + air)).clamp(min=0.09)
        batch.label.masked_fill_(water & faint, Label.UNKNOWN)
        batch.label.masked_fill_((share[:, :1] > 0.1) & shallows(bands, air), Label.WATER)


def _grow_plants(batch: Batch, rng: RandomGenerator) -> None:
    """Turn water into a dark marsh or a drowned paddy. That has the spectrum of a shadow, but not its smoothness."""
    water, haze = _open_water(batch), _haze_in(batch)
    patches = rng.fractal(batch, int(rng.host.integers(2, 9)), rng.host.uniform(0.6, 0.95))
    plants = (rng.uniform(batch, 0.08, 0.3) + rng.uniform(batch, 0.03, 0.18) * patches).clamp(0, 1)
    leaves = batch.per_band(_LEAVES) * rng.uniform(batch, 0.7, 1.2) + batch.per_band(_STRAW) * rng.uniform(batch) ** 2
    still = batch.per_band(_CLEAR_WATER) * rng.uniform(batch, 0.3, 1.8)
    batch.values.lerp_(haze + still.lerp(leaves, plants), water)
    batch.label.masked_fill_((water > 0) & (plants > 0.4), Label.UNKNOWN)
    batch.label.masked_fill_((water > 0) & (plants > 0.55), Label.DRY)


def _add_glint(batch: Batch, rng: RandomGenerator) -> None:
    """The sun, mirrored on waves, adds nearly as much to every band. Strong glint cannot be told from cloud or snow."""
    strength = 0.25 * rng.uniform(batch) ** 1.5
    glint = strength * (1 + rng.uniform(batch, 0, 0.2) * rng.fractal(batch, 3)) * _open_water(batch)
    batch.values.add_(glint * (batch.per_band(_WAVELENGTH_UM) / 0.55) ** rng.uniform(batch, -0.2, 0.03))
    batch.label.masked_fill_((strength > 0.15) & (batch.label == Label.WATER), Label.HIDDEN)


def _add_snow(batch: Batch, rng: RandomGenerator) -> None:
    """Snow is as dark as water in the short-wave infrared, and in shade it is blue as well."""
    wavelength = batch.per_band(_WAVELENGTH_UM)
    cover = (3 * (rng.fractal(batch, int(rng.host.integers(1, 8))) - rng.uniform(batch, -2.5, 1))).clamp(0, 1)
    sun = (rng.uniform(batch, -0.5, 0.8) + rng.uniform(batch, 0, 0.4) * rng.fractal(batch, 6)).clamp(0, 0.8)
    sky = rng.uniform(batch, 0.3, 0.45) * (wavelength / 0.49).clamp(max=1.8) ** -rng.uniform(batch, 0.6, 1.4)
    batch.values.lerp_(batch.per_band(_SNOW) * (sky + sun), cover)
    batch.label.masked_fill_(cover > 0.1, Label.UNKNOWN).masked_fill_(cover > 0.7, Label.HIDDEN)


def _add_clouds(batch: Batch, rng: RandomGenerator) -> None:
    """Draw a cloud field and, shifted, its shadow. What they hide is labelled hidden."""
    values, label, _ = batch
    size, wavelength = label.shape[-1], batch.per_band(_WAVELENGTH_UM)
    cells = max(1, int(rng.host.choice([1, 2, 3, 5, 8, 14])) * size // 128)
    field = rng.fractal(batch, cells, rng.host.uniform(0.45, 0.7), scale=2)
    level = torch.where(rng.uniform(batch) < 0.85, rng.uniform(batch, 0, 1.4), rng.uniform(batch, -2.5, 0.5))
    depth = (field - level).relu()
    opacity = 1 - (-depth * rng.uniform(batch, 0.2, 2.2).exp()).exp()
    offset = rng.host.integers(size // 16, size * 2 // 3) * rng.host.permutation([1, rng.host.random()])
    down, across = offset.astype(int)
    shade = blur(opacity[..., down : down + size, across : across + size], rng.host.uniform(0.6, 2))
    shade, cover = (shade * 1.4).clamp(max=1), opacity[..., :size, :size]

    # Shadow is lit by the sky alone, which is blue. The air above it is as bright as before.
    skylight = rng.uniform(batch, 0.3, 0.7) * (wavelength / 0.49) ** -rng.uniform(batch, 0.5, 1.1)
    values.lerp_(_haze_in(batch), shade * (1 - skylight))
    # Droplets and ice absorb in the short-wave infrared.
    absorbed = rng.uniform(batch, 0, 0.55) * (wavelength - 0.9).relu() ** 0.7 / 1.2
    tint = (wavelength / 0.55) ** rng.uniform(batch, -0.1, 0.2) * (1 - absorbed)
    relief = 1 + 0.12 * field[..., size:, size:] + 0.25 * depth[..., :size, :size].clamp(max=2)
    values.lerp_((rng.uniform(batch, 0.25, 0.7) * relief).clamp(max=1) * tint, cover)

    dry = (label == Label.DRY) | (label == Label.NOT_WATER)
    label.masked_fill_(dry & ((cover > 0.13) | (shade > 0.25)), Label.NOT_WATER)
    # Water is still plainly water in shadow, and under thin cloud.
    label.masked_fill_((cover > 0.4) | (dry & ((cover > 0.22) | (shade > 0.38))), Label.HIDDEN)


def _add_haze(batch: Batch, rng: RandomGenerator) -> None:
    wavelength = batch.per_band(_WAVELENGTH_UM)
    rayleigh = rng.uniform(batch, 0.04, 0.09) * (wavelength / 0.49) ** -3.5
    aerosol = 0.09 * rng.uniform(batch) ** 3 * (wavelength / 0.55) ** -rng.uniform(batch, 0.5, 1.5)
    # Chips that are top-of-atmosphere already have their haze, and may lose some of it instead.
    added = torch.where(_darkest(batch)[:, :1] < 0.07, 1, rng.uniform(batch, -0.8, 0.8).clamp(max=0))
    haze = rayleigh * added + aerosol
    batch.values.mul_(1 - 1.5 * haze).add_(haze)


def _miscalibrate(batch: Batch, rng: RandomGenerator) -> None:
    count, bands = batch.values.shape[:2]
    batch.values.mul_((0.12 * rng.normal(count, 1, 1, 1) + 0.03 * rng.normal(count, bands, 1, 1)).exp())


def _cut_swath_edge(batch: Batch, rng: RandomGenerator) -> None:
    batch.values.masked_fill_(depth_inside_line(len(batch.label), batch.size, rng, -0.1, 0.48) < 0, torch.nan)


_GROUND: dict[Effect, float] = {_lay_sand: 0.18, _add_silt: 0.3, _draw_water: 0.4, _grow_plants: 0.16, _add_glint: 0.08}
_COVER: dict[Effect, float] = {_add_snow: 0.05, _add_clouds: 0.33}
_AIR: dict[Effect, float] = {_add_haze: 0.7, _miscalibrate: 1, _cut_swath_edge: 0.1}
