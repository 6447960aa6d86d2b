"""event/now/: the event as one delivery, what has changed in it, and how long the water has stood."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from floodvit.batch.event import source
from floodvit.classes import FloodClass
from floodvit.cli import main
from floodvit.stages.possible import STAGE as POSSIBLE
from tests.batch.office import about, ago, named
from tests.layers import column, mapped, on_ground, table, write_layer
from tests.scenes import UTM, features, square, write, write_radar

VILLAGES = {"Wet": (90, 90), "Island": (128, 128), "Dry": (220, 30), "Late": (220, 220)}


def moat():
    """The square of water, round an island."""
    return square() & ~square(top=108, left=108, side=40)


@pytest.fixture
def villages(office):
    path = write_layer(office.folder / "villages.geojson", shapely.points([*VILLAGES.values()]), [*VILLAGES])
    office.layers += ["--places", path]
    return path


def test_two_slices_give_the_tables_access_and_routes_of_the_whole_scene(office, villages):
    circles = [shapely.box(x, y, x + 64, y + 128) for x in range(0, 256, 64) for y in (0, 128)]
    circles = write_layer(office.folder / "circles.geojson", circles, [f"Circle {n}" for n in range(8)])
    ghat = write_layer(office.folder / "ghat.geojson", [shapely.Point(170, 176)], ["Ghat"])
    dem = write(office.folder / "dem.tif", np.where(moat(), 49, 50).astype("float32"))
    office.put(named(5), moat()[:140])
    office.put(named(4.99), moat()[140:], transform=UTM @ Affine.translation(0, 140))
    assert office.run("--districts", circles, "--launch", ghat, "--dem", dem, f"terrain.cache_dir={office.folder}") == 0
    layers = {"districts": [office.districts, circles], "places": villages, "launch": ghat, "dem": dem}
    scene = write_radar(office.folder / f"{named(5)}.tif", moat())
    cache = f"terrain.cache_dir={office.folder}"
    whole, now = (
        mapped(office.folder / "whole", cache, scene=scene, reference_water=office.reference, **layers),
        office.now,
    )

    assert {*whole.summary["files"]} - {*now.summary["files"]} == {"probability.tif"}
    assert column(table(now), "flood_ha") == pytest.approx(column(table(whole), "flood_ha"), abs=0.02)
    assert column(table(now, "priorities"), "access") == column(table(whole, "priorities"), "access")
    routes = column(table(now, "priorities"), "route_km")
    assert routes["Island"] == pytest.approx(column(table(whole, "priorities"), "route_km")["Island"], abs=0.1)
    assert [one["properties"]["area_ha"] for one in features(now)] == [about(84)]
    assert now.area_ha["flood"] == about(office.situation["headline"]["flood_ha"])


def test_the_ledger_and_the_delivery_measure_the_same_hectares(office):
    """Far from its zone's meridian, a cell's true area changes across a tile."""
    place = Affine(20, 0, 204_960, 0, -20, 2_900_000)
    office.layers = []
    office.put(named(5), square(side=170), transform=place)
    assert office.run() == 0
    water = pytest.approx(office.now.area_ha["water"], abs=0.011)
    assert (office.whole["water_ha"], table(office.now, "duration")[0]["ever_wet_ha"]) == (water, water)


def test_the_headline_has_the_possible_water_that_only_the_joined_flood_shows(office):
    """Low ground lies across a slice's edge from the flood."""
    low = square() | square(top=178, left=108, side=20)
    dem = write(office.folder / "dem.tif", np.where(low, 47, 50).astype("float32"))
    office.put(named(5), square()[:178])
    office.put(named(4.99), square()[178:], transform=UTM @ Affine.translation(0, 178))
    assert office.run("--dem", dem, f"terrain.cache_dir={office.folder}") == 0
    possible = column(table(office.now), "possible_water_ha")
    assert possible["East"] > office.cells("latest").get(FloodClass.POSSIBLE_WATER, 0)
    assert column(office.situation["districts"], "possible_water_ha") == possible
    assert office.situation["headline"]["possible_water_ha"] == about(office.now.area_ha["possible_water"])


def test_each_row_has_its_age_and_an_old_observation_ranks_under_todays(office, villages):
    north = np.zeros((256, 256), bool)
    north[:190] = True
    office.put(named(245)), office.put(named(5), square(top=210, left=210, side=20), unseen=north)
    office.run()
    rows = [row for row in table(office.now, "priorities") if row["kind"] == "place"]
    assert [(row["name"], row["age_h"], row["old"]) for row in rows if row["name"] in ("Late", "Wet")] == [
        ("Late", 0, "False"),
        ("Wet", 240, "True"),
    ]


@pytest.mark.parametrize("runs", ["one by one", "all at once", "the newest first"])
def test_what_changed_since_the_last_pass_is_the_same_however_the_passes_arrive(office, villages, runs):
    passes = [
        (55, square(side=0)),
        (30, square(side=24)),
        (5, moat() & ~square(side=24) | square(top=200, left=200, side=40)),
    ]
    for hours, water in passes[:: -1 if runs == "the newest first" else 1]:
        office.put(named(hours), water)
        if runs != "all at once":
            office.run()
    office.run()
    expected = {"Late": "newly_in_water", "Island": "newly_cut_off", "Wet": "no_longer_in_water"}
    assert column(table(office.now, "changes"), "change") == column(office.situation["places"], "change") == expected
    assert [office.situation["headline"][change] for change in (*expected.values(), "no_longer_cut_off")] == [
        1,
        1,
        1,
        0,
    ]


def test_a_windy_pass_does_not_take_a_village_out_of_the_water(office, villages):
    lake = square(top=190, left=0, side=60)
    office.layers[1] = write(office.folder / "lake.tif", lake.astype("uint8"))
    office.put(named(30), square() | lake), office.put(named(5), square(side=0))
    office.run()
    assert set(column(table(office.now, "places"), "status").values()) == {"unconfirmed"}
    assert not table(office.now, "changes")


@pytest.mark.parametrize("is_windy", [True, False])
def test_a_windy_pass_does_not_say_that_the_flood_is_falling(office, is_windy):
    lake = square(top=190, left=0, side=60)
    office.layers[1] = write(office.folder / "lake.tif", lake.astype("uint8"))
    office.put(named(30), square() | lake), office.put(named(5), lake & (not is_windy))
    office.run()
    assert office.situation["headline"]["direction"] == (None if is_windy else "falling")
    assert ("flood is falling" in office.page) != is_windy


def put_part(office, hours, water, rows=slice(0, 256), columns=slice(0, 256)):
    office.put(named(hours), water[rows, columns], transform=UTM @ Affine.translation(columns.start, rows.start))


@pytest.fixture
def lakes(office):
    """A large one in the north and a small one in the south-west."""
    north, south = np.indices((256, 256))[0] < 25, square(top=196, left=0, side=60)
    office.layers[1] = write(office.folder / "lakes.tif", (north | south).astype("uint8"))
    return north | south


@pytest.mark.parametrize("is_windy", [True, False])
def test_one_windy_pass_among_good_ones_leaves_only_its_own_villages_unconfirmed(office, villages, lakes, is_windy):
    office.put(named(30), lakes | square(top=200, left=200, side=40))
    office.run()
    put_part(office, 5, lakes & (not is_windy), slice(190, 256))
    office.run()
    south, access = ("unconfirmed", "unknown") if is_windy else ("dry", "no_cut_seen")
    assert office.now.summary["permanent_water_found_pct"] > 60
    assert column(table(office.now, "places"), "status") == {"Wet": "dry", "Island": "dry", "Dry": "dry", "Late": south}
    states = column(table(office.now, "priorities"), "access")
    assert (states["Dry"], states["Late"]) == ("no_cut_seen", access)
    assert column(table(office.now, "changes"), "change") == ({} if is_windy else {"Late": "no_longer_in_water"})
    assert (f"The pass of {ago(5):%Y-%m-%d %H:%M} UTC missed most" in office.page) == is_windy


def test_a_windy_pass_stays_failed_when_a_later_one_covers_its_lake_and_until_it_is_itself_covered(
    office, villages, lakes
):
    """Its eastern slice has no permanent water of its own."""
    office.put(named(55), lakes)
    put_part(office, 30, square(side=0), slice(190, 256), slice(0, 128))
    put_part(office, 29.9, square(side=0), slice(190, 256), slice(128, 256))
    put_part(office, 5, lakes, columns=slice(0, 100))
    office.run()
    expected = {"Wet": "dry", "Island": "dry", "Dry": "dry", "Late": "unconfirmed"}
    assert office.now.summary["permanent_water_found_pct"] == 100
    assert column(table(office.now, "places"), "status") == expected
    marks = write_layer(office.folder / "marks.gpkg", [shapely.box(150, 50, 160, 60)], ["water"])
    assert main(["correct", str(office.now.folder), str(marks)]) == 0
    assert column(table(office.now, "places"), "status") == expected
    office.put(named(2), lakes)
    office.run()
    assert set(column(table(office.now, "places"), "status").values()) == {"dry"}
    assert "missed most" not in office.page


@pytest.mark.parametrize("sites", ["places", "wards"])
def test_a_windy_pass_that_sees_only_a_ring_of_water_takes_no_site_out_of_it(office, lakes, sites):
    shape = shapely.Point(128, 128) if sites == "places" else shapely.box(112, 112, 144, 144)
    layer = write_layer(
        office.folder / "sites.geojson", [shape, shapely.affinity.translate(shape, 90)], ["Isle", "Far"]
    )
    office.layers += ["--places" if sites == "places" else "--districts", layer]
    office.put(named(30), square() | lakes), office.put(named(5), moat())
    office.run()
    assert column(table(office.now, "priorities"), "access")["Isle"] == "possibly_cut_off"
    assert not table(office.now, "changes")


def test_a_second_slice_adds_to_the_changes_and_an_alert_names_them(office, villages, told, monkeypatch):
    office.put(named(30), square(side=0))
    office.run()
    assert (office.situation["changes_utc"], office.situation["headline"]["newly_in_water"]) == (None, None)
    # The earlier state is remembered, and not worked out again.
    monkeypatch.setattr(
        source.EventMap, "before", property(lambda self: None, lambda self, minute: 1 / (minute is None))
    )
    water = moat() | square(top=200, left=200, side=40)
    for hours, rows in ((5, slice(0, 190)), (4.99, slice(190, 256))):
        office.put(named(hours), water[rows], transform=UTM @ Affine.translation(0, rows.start))
        assert office.run("alerts.flood_ha=[60]") == 0
    assert {*column(table(office.now, "changes"), "change")} == {"Wet", "Island", "Late"}
    west, east = told
    assert "Newly in water: Wet. Most urgent: Wet." in west["text"]
    assert "Newly in water: Late. Newly cut off: Island. Most urgent: " in east["text"]
    assert {place["name"] for place in east["places"]} == {"Late", "Island"}


def test_a_place_that_was_never_seen_before_is_not_called_newly_wet(office, villages):
    office.put(named(30), square(side=0), unseen=square(side=26))
    office.put(named(5), square(side=26))
    office.run()
    assert column(table(office.now, "changes"), "change") == {"Wet": "first_seen_in_water"}


def repaint(monkeypatch, where, flood_class):
    """Give part of each scene's map this class."""

    def apply(self, strips, work):
        for strip in strips:
            if strip.probability is not None:
                strip.classes[where] = flood_class
            yield strip

    monkeypatch.setattr(POSSIBLE, "apply", apply)


def test_possible_water_is_held_and_is_neither_flood_nor_receded(office, monkeypatch):
    office.put(named(30))
    office.run()
    repaint(monkeypatch, np.s_[78:178, 128:178], FloodClass.POSSIBLE_WATER)
    office.put(named(5))
    assert office.run() == 0
    keys = "flood_ha", "possible_water_ha", "receded_ha", "maximum_ha"
    assert [office.whole[key] for key in keys] == [about(50), about(50), 0, about(100)]
    assert (office.cells("latest")[6], office.now.area_ha["possible_water"]) == (50, about(50))
    assert office.situation["headline"]["direction"] == "steady"


def test_cloud_hides_only_ground_that_no_pass_saw(office, monkeypatch):
    office.put(named(30), square()[:128])
    office.run()
    repaint(monkeypatch, np.s_[100:], FloodClass.NOT_OBSERVED)
    office.put(named(5))
    office.run()
    assert [office.now.area_ha[key] for key in ("flood", "not_observed")] == [about(50), about(655.36 / 2)]
    assert office.cells("latest") == {FloodClass.DRY: 277.68, FloodClass.FLOOD: 50}


def test_a_very_wide_event_is_delivered_in_larger_pixels(office, monkeypatch):
    monkeypatch.setattr(source, "_MAX_CELLS", 200_000)
    office.layers = office.layers[:2]
    office.layers[1] = write(
        office.folder / "normal.tif",
        square((9, 400), 0, 0, 1).astype("uint8"),
        transform=UTM @ Affine.translation(-50, -50) @ Affine.scale(50),
    )
    office.put(named(30)), office.put(named(5), transform=UTM @ Affine.translation(9004, 0))
    assert office.run() == 0
    assert (office.now.summary["input"]["pixel_m"], office.now.area_ha["flood"]) == (about(40), about(200))
    assert table(office.now, "duration")[0]["ever_wet_ha"] == about(200)


def value(office, name, column):
    with rasterio.open(office.out / f"event/{name}.vrt") as raster:
        point = on_ground(shapely.Point(column + 0.5, 130.5))
        return next(raster.sample([(point.x, point.y)], masked=True)).tolist()[0]


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (5, 1, 3, 2, 4, 0)])
def test_duration_is_the_least_and_the_most_that_the_passes_allow(office, order):
    # By columns: 0 to 20 are wet from the start, 120 to 160 from day 2 to day 9, and 200 to 220 on day 9 alone.
    wet = {0: [(0, 20)], 2: [(0, 20), (120, 160)], 5: [(120, 160)], 6: None, 9: [(120, 160), (200, 220)], 15: []}
    cover = np.full((256, 256), 30, "uint8")
    cover[:, 120:130] = 40
    office.layers += ["--land-cover", write(office.folder / "worldcover.tif", cover)]
    for day, columns in (list(wet.items())[number] for number in order):
        water = np.zeros((256, 256), bool)
        for left, right in columns or ():
            water[100:200, left:right] = True
        office.put(
            named(5 + 24 * (15 - day)), water, unseen=None if columns is not None else square(top=20, left=0, side=236)
        )
        assert office.run("--timezone", "UTC") == 0

    days = [[value(office, name, at) for name in ("days_least", "days_most")] for at in (10, 140, 210, 60, 300)]
    assert days == [pytest.approx(pair) for pair in ([2, 5], [7, 15], [0, 10], [0, 0])] + [[None, None]]
    dates = [int(f"{ago(5 + 24 * (15 - day)):%Y%m%d}") for day in (2, 9)]
    assert [value(office, name, at) for at in (140, 60) for name in ("first_wet", "last_wet")] == [*dates, None, None]
    rows = {row["name"]: row for row in table(office.now, "duration")}
    keys = "ever_wet_ha", "ha_7_days_least", "ha_7_days_most", "ha_14_days_least", "ha_14_days_most"
    assert [rows["East"][key] for key in keys] == list(map(about, (60, 40, 60, 0, 40)))
    assert [rows["East"][f"cropland_ha_14_days_{bound}"] for bound in ("least", "most")] == [0, about(10)]
    assert [rows[name]["wet_when_first_seen_ha"] for name in ("West", "East")] == [about(20), 0]
    assert [office.situation["headline"][f"longest_days_{bound}"] for bound in ("least", "most")] == [7, 15]


def test_edited_files_are_set_aside_and_added_ones_stay(office, villages, capsys):
    office.put(named(30))
    office.run()
    names = (
        "index.html",
        "event/districts.csv",
        "event/latest.vrt",
        "event/now/priorities.csv",
        "event/now/flood.geojson",
    )
    for name in names:
        with (office.out / name).open("a") as file:
            file.write("evacuated")
    (office.out / "event/now/notes.txt").write_text("mine")
    for hours, side in ((20, 60), (5, 50)):
        office.put(named(hours), square(side=side))
        assert office.run() == 0
    kept = [path for path in office.out.glob("event/edited/**/*") if path.is_file()]
    assert sorted(path.name for path in kept) == sorted(name.rpartition("/")[2] for name in names)
    assert all(path.read_text().endswith("evacuated") for path in kept)
    assert capsys.readouterr().out.count("so it is kept as") == len(names)
    assert (office.now.area_ha["flood"], (office.now.folder / "notes.txt").read_text()) == (about(25), "mine")


@pytest.mark.parametrize("one_step", [True, False])
def test_it_is_written_through_a_link_and_made_again_if_deleted(office, monkeypatch, one_step):
    if not one_step:
        monkeypatch.setattr("floodvit.products.publish.swap._RENAME_EXCHANGE", -1)
    office.put(named(30))
    office.run()
    (office.out / "event/now").rename(served := office.folder / "served")
    assert (office.run(), office.now.area_ha["flood"]) == (0, about(100))
    (office.out / "event/now").rename(office.folder / "gone")
    (office.out / "event/now").symlink_to(served)
    office.put(named(5), square(side=50))
    assert (office.run(), office.now.area_ha["flood"], office.now.folder.is_symlink()) == (0, about(25), True)
    assert list(office.folder.glob(".now*")) == []
