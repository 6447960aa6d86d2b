"""Possible water where the network is unsure or the ground has changed, and the map's check on itself."""

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy.ndimage import binary_dilation, binary_erosion, label
from shapely import Point, box

from floodvit import InputError, map_scene
from floodvit.cli import main
from floodvit.grid import Grid
from floodvit.stages.neighbourhood import PATCH
from floodvit.stages.possible import PossibleWater
from floodvit.strip import Strip
from tests.cli.test_correct import delivered
from tests.layers import about, column, mapped, table, write_halves, write_layer
from tests.scenes import HAND_LABELLED, OPTICAL, UTM, band, counts, features, optical, radar, square, write, write_radar

CROPS, FAR, SAND = square(top=90, left=180, side=40), square(top=0, left=0, side=20), square(top=200, left=20, side=30)


def marked(probability, rows):
    """The classes of a map with these probabilities, given to the stage so many rows at a time."""
    classes, stage = np.where(probability >= 35, 3, 0).astype("uint8"), PossibleWater
    strips = [
        Strip(classes[top : top + rows], probability[top : top + rows], top=top) for top in range(0, len(classes), rows)
    ]
    done = stage(Grid(CRS.from_epsg(32646), UTM, *classes.shape), 0.1, False).apply(strips, None)
    return np.concatenate([strip.classes for strip in done])


def test_an_unsure_patch_or_shore_is_possible_water_and_speckle_is_not():
    unsure = square(top=200, left=20, side=20) | (binary_dilation(square()) & ~square())
    probability = 90 * square().astype("uint8")
    probability[unsure] = probability[10:60:7, ::9] = probability[240:244, 240:244] = 20
    np.testing.assert_array_equal(marked(probability, 256), 3 * square() + 6 * unsure)


@given(st.integers(0, 99), st.integers(1, 40))
def test_patches_do_not_depend_on_where_strips_meet(seed, rows):
    unsure = np.random.default_rng(seed).random((90, 30)) < 0.5
    patch = label(unsure)[0]
    expected = unsure & (np.bincount(patch.ravel()) >= PATCH)[patch]
    np.testing.assert_array_equal(marked(20 * unsure.astype("uint8"), rows) == 6, expected)


def passes(folder, time="115700"):
    """Since June the square has flooded, and crops beside it and far from it have brightened by 5 dB."""
    rng = np.random.default_rng(0)
    june, july = radar(SAND), radar(square() | SAND)
    july[0, CROPS | FAR] += 5
    for values in (june, july):
        values[0] += 10 * np.log10(rng.gamma(4.4, 1 / 4.4, values[0].shape))
    before = write(folder / f"S1A_IW_20240622T{time}.tif", june, ("VV", "VH"))
    return {"scene": write(folder / "S1A_IW_20240704T115700.tif", july, ("VV", "VH")), "before": before}


def reasons(result):
    return {f["properties"]["reason"] for f in features(result) if f["properties"]["class"] == "possible_water"}


def test_ground_near_the_flood_that_brightened_is_possible_water_and_never_flood(tmp_path):
    result = mapped(tmp_path, **passes(tmp_path))
    possible = band(result) == 6
    assert possible[CROPS].mean() > 0.85
    assert not possible[~binary_dilation(CROPS, iterations=3)].any()
    assert (result.area_ha["flood"], result.area_ha["normal_water"]) == (about(100), about(9))
    assert reasons(result) == {"brightened"}


def test_a_pass_from_another_track_is_not_compared_and_the_user_is_told(tmp_path):
    result = mapped(tmp_path, **passes(tmp_path, "234700"))
    assert result.area_ha["possible_water"] == 0
    assert "another track" in result.summary["warnings"][0]


def test_known_land_that_is_as_dark_in_both_passes_is_not_normal_water(tmp_path):
    land = write(tmp_path / "occurrence.tif", np.zeros((256, 256), "uint8"))
    result = mapped(tmp_path, reference_water=land, **passes(tmp_path))
    assert (band(result)[SAND] == 6).all()
    assert (result.area_ha["flood"], result.area_ha["normal_water"]) == (about(100), 0)
    assert reasons(result) == {"brightened", "always_dark"}
    before = write(tmp_path / "june.tif", radar(SAND) + 4 * SAND, ("VV", "VH"))
    darker = mapped(tmp_path, scene=write_radar(tmp_path / "b.tif", SAND), before=before, reference_water=land)
    assert (band(darker)[binary_erosion(SAND, iterations=3)] == 1).all()


def flooded_twice(folder, day="20240622", sensor="radar", occurrence=0):
    """The square is under water in both passes, and the sand looks so."""
    name = folder / (f"{'S1A_IW' if sensor == 'radar' else 'S2A_MSIL2A'}_{day}T115700.tif" if day else "june.tif")
    water = square() | SAND
    before = write_radar(name, water) if sensor == "radar" else write(name, counts(optical(water)), OPTICAL)
    layers = {"scene": write_radar(folder / "S1A_IW_20240704T115700.tif", water), "before": before}
    if occurrence is not None:
        layers["reference_water"] = write(folder / "occurrence.tif", np.full((256, 256), occurrence, "uint8"))
    return layers


@pytest.mark.parametrize(("sensor", "occurrence", "sand"), [("radar", 0, 6), ("radar", 3, 2), ("optical", 0, 2)])
def test_flood_that_the_pass_of_days_before_saw_too_is_still_flood(tmp_path, monkeypatch, sensor, occurrence, sand):
    monkeypatch.setattr("floodvit.sources.overlay._CHUNK_PIXELS", 256 * 20)
    result = mapped(tmp_path, **flooded_twice(tmp_path, sensor=sensor, occurrence=occurrence))
    np.testing.assert_array_equal(band(result), square() + sand * SAND)
    assert "only 12 days older, and seems to have been flooded too: 100 ha" in result.summary["warnings"][-1]
    marks = write_layer(tmp_path / "f.gpkg", [box(78, 78, 88, 178)], ["dry"])
    assert main(["correct", str(result.folder), str(marks)]) == 0
    assert delivered(result.folder).area_ha["flood"] == about(90)


@pytest.mark.parametrize(
    ("day", "overrides"), [("20240301", []), (None, []), ("20240622", ["reference.same_flood_days=0"])]
)
def test_wide_sand_in_a_dry_season_pass_is_not_flood_and_the_user_is_told(tmp_path, day, overrides):
    result = mapped(tmp_path, *overrides, **flooded_twice(tmp_path, day))
    np.testing.assert_array_equal(band(result), 6 * (square() | SAND))
    assert "109 ha that are usually land" in result.summary["warnings"][-1]


@pytest.mark.parametrize("sensor", ["radar", "optical"])
def test_a_corrected_map_still_tells_of_the_water_that_the_earlier_pass_kept_out_of_the_flood(tmp_path, sensor):
    result = mapped(tmp_path, **flooded_twice(tmp_path, "20240301", sensor, occurrence=3))
    (told,) = (warning for warning in result.warnings if warning.startswith("109 ha that are usually land"))
    assert main(["correct", str(result.folder), str(write_layer(tmp_path / "f.gpkg", [box(0, 0, 9, 9)], ["dry"]))]) == 0
    assert told in delivered(result.folder).warnings


@pytest.mark.parametrize(("day", "is_told"), [("20240622", True), ("20240301", False)])
def test_with_no_layer_the_water_of_a_recent_pass_is_normal_and_the_user_is_told(tmp_path, day, is_told):
    result = mapped(tmp_path, **flooded_twice(tmp_path, day, occurrence=None))
    assert result.area_ha["normal_water"] == about(109)
    assert any("only 12 days older, and the 109 ha" in warning for warning in result.summary["warnings"]) == is_told


def test_always_dark_ground_that_an_analyst_marks_as_water_is_flood(tmp_path):
    result = mapped(
        tmp_path, reference_water=write(tmp_path / "m.tif", np.zeros((256, 256), "uint8")), **passes(tmp_path)
    )
    assert (
        main(["correct", str(result.folder), str(write_layer(tmp_path / "f.kml", [box(20, 200, 50, 230)], ["water"]))])
        == 0
    )
    assert (band(result)[SAND] == 1).all()


def test_a_mosaic_of_several_passes_is_compared_too_and_must_be_later_throughout(tmp_path):
    scene, before = passes(tmp_path).values()
    later = write_radar(tmp_path / "S1A_IW_20240716T115700.tif", square((20, 256), side=0))
    options = {"output_dir": tmp_path, "before": before, "overrides": ["segment.method=threshold"]}
    assert (band(map_scene([scene, later], **options))[CROPS] == 6).mean() > 0.85
    with pytest.raises(InputError, match="not from before"):
        map_scene([later.rename(tmp_path / "S1A_IW_20240610T115700.tif"), scene], **options)


def test_a_correction_keeps_possible_water_and_its_reason_but_where_it_says_dry(tmp_path):
    layers = passes(tmp_path)
    result = mapped(tmp_path, **layers)
    expected = band(result)
    expected[:110, 180:] = 0
    layers["before"].unlink()
    assert (
        main(["correct", str(result.folder), str(write_layer(tmp_path / "f.gpkg", [box(180, 0, 256, 110)], ["dry"]))])
        == 0
    )
    np.testing.assert_array_equal(band(result), expected)
    assert reasons(delivered(result.folder)) == {"brightened"}


@pytest.mark.parametrize(("calm_rows", "alarmed"), [(40, True), (230, False)])
def test_the_map_says_first_of_all_when_it_finds_little_of_the_permanent_water(tmp_path, calm_rows, alarmed):
    rows, columns = np.indices((256, 256))
    sea = write(tmp_path / "sea.tif", (columns < 100).astype("uint8"))
    scene = write(tmp_path / "a.tif", radar((columns < 100) & (rows < calm_rows))[1], ("VH",))
    summary = mapped(tmp_path, scene=scene, reference_water=sea).summary
    assert summary["permanent_water_found_pct"] == pytest.approx(100 * calm_rows / 256, abs=0.1)
    assert ("of permanent water in view was found" in summary["warnings"][0]) == alarmed


@pytest.mark.parametrize("is_windy", [True, False])
def test_no_place_is_dry_on_a_map_that_missed_the_permanent_water_unless_an_analyst_says_so(tmp_path, is_windy):
    sea, flood = np.indices((256, 256))[1] < 40, square(top=20, left=150, side=60)
    points = [Point(180, 50), Point(80, 200), Point(200, 200)]
    result = mapped(
        tmp_path,
        scene=write_radar(tmp_path / "a.tif", flood if is_windy else flood | sea),
        reference_water=write(tmp_path / "sea.tif", sea.astype("uint8")),
        places=write_layer(tmp_path / "v.geojson", points, ["Wet", "Near", "Far"]),
        districts=write_halves(tmp_path / "d.geojson"),
    )
    status, access = ("unconfirmed", "unknown") if is_windy else ("dry", "no_cut_seen")
    assert column(table(result, "places"), "status") == {"Wet": "flood", "Near": status, "Far": status}
    others = dict.fromkeys(("Near", "Far", "West", "East"), access)
    assert column(table(result, "priorities"), "access") == {"Wet": "in_water", **others}
    assert result.summary["impact"]["places"]["dry"] == (0 if is_windy else 2)
    assert column(table(result), "places_in_flood") == {"West": None if is_windy else 0, "East": 1}
    marks = write_layer(tmp_path / "f.gpkg", [box(180, 180, 220, 220)], ["dry"])
    assert main(["correct", str(result.folder), str(marks)]) == 0
    assert column(table(result, "places"), "status") == {"Wet": "flood", "Near": status, "Far": "dry"}


@pytest.mark.parametrize("windy", [None, "20240701", "20240704"])
def test_each_pass_of_a_mosaic_is_checked_and_a_slice_with_no_permanent_water_goes_by_its_pass(tmp_path, windy):
    """Each pass is a half of the map, in two slices. The windy one has the smaller lake, so the whole map passes."""
    rows, columns = np.indices((256, 256))
    halves = {"20240701": slice(0, 128), "20240704": slice(128, 256)}
    in_wind = np.isin(columns, np.arange(256)[halves.get(windy, slice(0))])
    lakes, scenes = rows < np.where(in_wind, 30, 60), []
    for day, half in halves.items():
        for time, part in (("115700", slice(0, 128)), ("115725", slice(128, 256))):
            place = UTM @ Affine.translation(half.start, part.start)
            scenes += [write_radar(tmp_path / f"S1_{day}T{time}.tif", (lakes & ~in_wind)[part, half], transform=place)]
    points = {f"{day} {y}": Point(half.start + 64, y) for day, half in halves.items() for y in (100, 200)}
    result = map_scene(
        scenes,
        tmp_path / "out",
        mosaic="both",
        overrides=["segment.method=threshold"],
        reference_water=write(tmp_path / "lakes.tif", lakes.astype("uint8")),
        places=write_layer(tmp_path / "v.geojson", [*points.values()], [*points]),
        districts=write_halves(tmp_path / "d.geojson"),
    )
    days = {name: name.split()[0] for name in points} | {"West": "20240701", "East": "20240704"}
    statuses = {name: "unconfirmed" if days[name] == windy else "dry" for name in points}
    assert column(table(result, "places"), "status") == statuses
    access = {name: "unknown" if day == windy else "no_cut_seen" for name, day in days.items()}
    assert column(table(result, "priorities"), "access") == access
    assert result.summary["permanent_water_found_pct"] > 60
    named = [warning.split(" missed most")[0] for warning in result.summary["warnings"] if "missed most" in warning]
    assert named == ([f"The pass of 2024-07-{windy[-2:]} 11:57 UTC"] if windy else [])


def test_a_real_chip_has_possible_water_with_its_reason(real, tmp_path):
    result = map_scene(real / HAND_LABELLED / "S1Hand/India_1050276_S1Hand.tif", tmp_path)
    assert reasons(result) == {"unsure"}
    assert (band(result, "probability")[band(result) == 6] < 35).all()
