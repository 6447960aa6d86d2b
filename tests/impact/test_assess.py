import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from floodvit import InputError
from floodvit.classes import FloodClass
from tests.layers import about, column, found, lonlat, mapped, stored, table, write_halves, write_layer, write_river
from tests.scenes import UTM, radar, square, write, write_radar


def assessed(flood_map, districts=(), population=None):
    return found(flood_map, districts=list(districts), population=population).impact


@pytest.fixture(autouse=True)
def short_strips(monkeypatch):
    """So that small maps are added up in several strips, as large ones are."""
    monkeypatch.setattr("floodvit.sources.overlay._CHUNK_PIXELS", 256 * 45)


class TestDistricts:
    def test_covered_wholly_partly_and_not_at_all(self, tmp_path):
        boxes = [shapely.box(400, 0, 500, 100), shapely.box(156, 0, 406, 100), shapely.box(0, 0, 156, 256)]
        districts = write_layer(tmp_path / "d.geojson", boxes, ["None", "Part", "Whole"])
        rows = table(mapped(tmp_path, districts=districts, reference_water=write_river(tmp_path / "river.tif")))
        assert [(row["name"], row["observed_pct"]) for row in rows] == [("Whole", 100), ("Part", 40), ("None", 0)]
        assert [row["flood_ha"] for row in rows[:2]] == pytest.approx([68, 4.84], abs=0.06)
        assert [row["flooded_pct"] for row in rows] == [17.03, 4.84, None]
        assert [rows[2][key] for key in ("flood_ha", "water_ha", "normal_water_ha", "observed_ha")] == [None] * 4

    def test_ground_without_data_is_not_counted_as_dry(self, tmp_path):
        values = radar()
        values[:, :, :108] = values[:, 128:] = np.nan
        scene = write(tmp_path / "a.tif", values, ("VV", "VH"))
        layers = {"districts": write_halves(tmp_path / "d.gpkg"), "reference_water": write_river(tmp_path / "r.tif")}
        east, west = table(mapped(tmp_path, scene=scene, **layers))
        assert (east["observed_pct"], east["flooded_pct"]) == (50, round(100 * 3000 / (148 * 128), 2))
        assert (west["observed_pct"], west["flood_ha"]) == (0, None)

    def test_without_a_reference_flood_is_unknown_and_not_zero(self, tmp_path):
        rows = table(mapped(tmp_path, districts=write_halves(tmp_path / "d.geojson")))
        assert [(row["name"], row["flood_ha"], row["flooded_pct"]) for row in rows] == [
            ("East", None, None),
            ("West", None, None),
        ]
        assert column(rows, "water_ha") == about({"East": 70, "West": 30})

    def test_levels_go_from_the_largest_and_repeated_names_stay_apart(self, tmp_path):
        boxes = [shapely.box(80, 80, 90, 90), shapely.box(150, 80, 170, 100), shapely.box(150, 80, 160, 90)]
        villages = write_layer(tmp_path / "villages.geojson", boxes, ["Rampur"] * 3)
        result = mapped(tmp_path, districts=[villages, write_halves(tmp_path / "circles.geojson")])
        assert [(row["level"], row["within"], row["water_ha"], row["feature"]) for row in table(result)] == [
            ("circles", None, 70.06, 2),
            ("circles", None, 30.02, 1),
            ("villages", "East", 4, 2),
            ("villages", "West", 1, 1),
            ("villages", "East", 1, 3),
        ]

    def test_across_the_antimeridian(self, tmp_path):
        scene = write_radar(tmp_path / "a.tif", crs="EPSG:4326", transform=Affine(1e-4, 0, 179.9872, 0, -1e-4, -17))
        sides = [shapely.box(179, -18, 180, -16), shapely.box(-180, -18, -179, -16)]
        geopandas.GeoDataFrame({"name": ["A", "B"]}, geometry=sides, crs=4326).to_file(tmp_path / "d.geojson")
        result = mapped(tmp_path, scene=scene, districts=tmp_path / "d.geojson")
        assert [row["water_ha"] for row in table(result)] == about([result.area_ha["water"] / 2] * 2)

    @pytest.mark.parametrize("mask", ["derived_barpeta_2023-07-07.tif", "derived_upper_assam_2016-04-26.tif"])
    def test_real_hectares_agree_with_exactextract_and_add_up(self, real, tmp_path, mask, monkeypatch):
        exact_extract = pytest.importorskip("exactextract").exact_extract
        monkeypatch.undo()
        circles, mask = (
            real / "samples/admin/civicdatalab/assam_rc_2024-11_reduced.json",
            real / "samples/nrsc_bhuvan_flood" / mask,
        )
        with rasterio.open(mask) as raster:
            flood_map = stored(raster.read(1), tmp_path, raster.crs, raster.transform)
            frame = shapely.box(*raster.bounds)
        # What the circles leave of the raster is one more unit, so that the units fill it.
        units = geopandas.read_file(circles)[["revenue_ci", "geometry"]]
        rest = frame.buffer(0.01).difference(units.union_all())
        geopandas.GeoDataFrame({"name": ["Rest"]}, geometry=[rest], crs=4326).to_file(tmp_path / "rest.gpkg")
        impact = assessed(flood_map, [f"{circles}:revenue_ci", tmp_path / "rest.gpkg"])
        rows = [row for level in impact.units for row in level]
        assert sum(row["flood_ha"] or 0 for row in rows) == pytest.approx(flood_map.area_ha[FloodClass.FLOOD], rel=1e-4)

        near = units[units.intersects(frame)]
        cells = exact_extract(str(mask), near, ["sum", "center_y", "coverage", "values"], output="pandas")
        ours = {row["feature"] - 1: row["flood_ha"] for row in rows if row["name"] != "Rest"}
        for index, (_, unit) in zip(near.index, cells.iterrows(), strict=True):
            # The area of a cell on the WGS 84 ellipsoid, from its radii of curvature.
            latitude, (across, down) = np.radians(unit.center_y), np.radians(raster.res)
            cell_m2 = 6356752.3**2 * np.cos(latitude) / (1 - 0.00669438 * np.sin(latitude) ** 2) ** 2 * across * down
            exact = (unit["values"] * unit.coverage * cell_m2).sum() / 1e4
            assert (ours[index] or 0) == pytest.approx(exact, rel=0.001, abs=1)
        assert (cells["sum"] > 1000).sum() > 5


class TestPeople:
    def test_they_are_counted_by_class_and_district(self, tmp_path):
        people = np.full((32, 32), 64, "float32")
        people[12, 12] = -99999
        population = write(tmp_path / "p.tif", people, transform=UTM @ Affine.scale(8), nodata=-99999)
        layers = {"districts": write_halves(tmp_path / "d.gpkg"), "reference_water": write_river(tmp_path / "r.tif")}
        result = mapped(tmp_path, population=population, **layers)
        assert column(table(result), "people_in_flood") == {"East": 6000, "West": 3000 - 64}
        totals = result.summary["impact"]["people"]
        assert (totals["flood"], totals["normal_water"], sum(totals.values())) == (9000 - 64, 1000, 256**2 - 64)

    @settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
    @given(st.floats(0.00003, 0.005), st.floats(-40, 40), st.integers(0, 99))
    def test_nobody_is_lost_or_doubled_at_any_cell_size_or_angle(self, tmp_path, degrees, angle, seed):
        rng = np.random.default_rng(seed)
        people = rng.gamma(0.2, 50, (int(0.01 / degrees),) * 2).astype("float32")
        transform = (
            Affine.translation(*lonlat(128, 128))
            @ Affine.rotation(angle)
            @ Affine(degrees, 0, -0.005, 0, -degrees, 0.005)
        )
        population = write(tmp_path / "p.tif", people, crs="EPSG:4326", transform=transform)
        flood_map = stored(rng.choice(list(FloodClass), (32, 32)).repeat(8, 0).repeat(8, 1), tmp_path)
        assert sum(assessed(flood_map, population=population).totals["people"].values()) == pytest.approx(
            people.sum(dtype=float), abs=0.01
        )

    def test_worldpop_is_conserved(self, real, tmp_path):
        population = real / "samples/population/abw_ppp_2020_UNadj_constrained.tif"
        flood_map = stored(np.ones((1000, 1000)), tmp_path, "EPSG:32619", Affine(30, 0, 380_000, 0, -30, 1_399_000))
        with rasterio.open(population) as raster:
            everyone = raster.read(1, masked=True).sum(dtype=float)
        assert assessed(flood_map, population=population).totals["people"]["flood"] == pytest.approx(everyone, abs=0.01)

    def test_a_district_beyond_the_raster_has_no_figure(self, tmp_path):
        population = write(tmp_path / "p.tif", np.ones((256, 100), "float32"))
        result = mapped(tmp_path, population=population, districts=write_halves(tmp_path / "d.gpkg"))
        assert column(table(result), "people_in_water") == {"East": None, "West": 2200}
        assert "covers only 39%" in result.summary["warnings"][0]

    @pytest.mark.parametrize(
        ("name", "value", "cause"),
        [
            ("p.tif", -99999, "not people"),
            ("ind_pd_2020_1km.tif", 1, "square kilometre"),
        ],
    )
    def test_what_is_no_count_of_people_is_refused(self, tmp_path, name, value, cause):
        with pytest.raises(InputError, match=cause):
            mapped(tmp_path, population=write(tmp_path / name, np.full((256, 256), value, "float32")))


class TestRoadsAndPlaces:
    def test_a_bridge_is_not_flooded_and_a_shared_stretch_counts_once(self, tmp_path):
        across = shapely.LineString([(-500, 100.5), (700, 100.5)])
        roads = write_layer(
            tmp_path / "roads.gpkg", [across, across.reverse(), shapely.LineString([(90, 0), (90, 100)])]
        )
        layers = {"districts": write_halves(tmp_path / "d.gpkg"), "reference_water": write_river(tmp_path / "r.tif")}
        result = mapped(tmp_path, roads=roads, **layers)
        assert column(table(result), "road_km_in_flood") == pytest.approx({"East": 0.6, "West": 0.52}, abs=0.005)
        totals = result.summary["impact"]["road_km"]
        assert (totals["normal_water"], sum(totals.values())) == pytest.approx((0.1, 3.56), abs=0.005)

    def test_places_are_named_with_their_state_and_the_unseen_are_not_dry(self, tmp_path):
        values = radar()
        values[:, 200:] = np.nan
        positions = {"Dry": (10, 10), "Unseen": (10, 220), "Ferry": (125, 100), "মাজুলী": (150, 100), "Far": (900, 0)}
        villages = write_layer(tmp_path / "villages.kml", shapely.points(list(positions.values())), list(positions))
        (tmp_path / "clinics.csv").write_text("Name,Lon,Lat\nPHC,{},{}\nLost,,\n".format(*lonlat(80, 80)))
        result = mapped(
            tmp_path,
            scene=write(tmp_path / "a.tif", values, ("VV", "VH")),
            places=[villages, tmp_path / "clinics.csv"],
            districts=write_halves(tmp_path / "d.gpkg"),
            reference_water=write_river(tmp_path / "r.tif"),
        )
        assert [(row["name"], row["status"], row["within"]) for row in table(result, "places")] == [
            ("Ferry", "flood", "East"),
            ("মাজুলী", "flood", "East"),
            ("PHC", "flood", "West"),
            ("Unseen", "outside", "West"),
            ("Lost", "no_position", None),
            ("Dry", "dry", "West"),
        ]
        assert column(table(result), "places_in_flood") == {"East": 2, "West": 1}
        assert "1 of the places in clinics.csv has no position" in result.summary["warnings"][0]

    def test_a_unit_counts_the_places_that_are_listed_within_it(self, tmp_path):
        # The border runs through column 108, east of that pixel's centre. The first place is between the two.
        boxes = [shapely.box(0, 0, 108.7, 256), shapely.box(108.7, 0, 256, 256), shapely.box(140, 90, 160, 110)]
        districts = write_layer(tmp_path / "d.gpkg", boxes, ["West", "East", "Town"])
        places = write_layer(tmp_path / "p.gpkg", shapely.points([(108.9, 100), (150, 100)]), ["Border", "Market"])
        result = mapped(tmp_path, places=places, districts=districts)
        assert column(table(result, "places"), "within")["Border"] == "East"
        assert column(table(result), "places_in_water") == {"West": None, "East": 2, "Town": 1}

    def test_a_building_is_a_place_and_a_villages_whole_land_is_not(self, tmp_path):
        school = write_layer(tmp_path / "a.gpkg", [shapely.box(90, 90, 95, 95)], ["School"])
        assert column(table(mapped(tmp_path, places=school), "places"), "status") == {"School": "water"}
        with pytest.raises(InputError, match="--districts"):
            mapped(tmp_path, places=write_halves(tmp_path / "b.gpkg"))

    def test_a_layer_just_beside_the_scene_says_so(self, tmp_path):
        result = mapped(tmp_path, places=write_layer(tmp_path / "a.gpkg", [shapely.Point(300, 0)], ["Near"]))
        assert result.summary["warnings"] == ["The places layer has nothing on the ground that was observed."]
        assert table(result, "places") == []

    def test_real_highways_and_health_centres(self, real, tmp_path):
        admin = real / "samples/admin/civicdatalab"
        with rasterio.open(real / "samples/nrsc_bhuvan_flood/derived_barpeta_2023-07-07.tif") as raster:
            flood_map = stored(raster.read(1), tmp_path, raster.crs, raster.transform)
            centres = geopandas.read_file(admin / "BharatMaps_HealthCenters.geojson").clip(tuple(raster.bounds))
            wet = [value[0] == 1 for value in raster.sample(centres.get_coordinates().to_numpy())]
            highways = geopandas.read_file(admin / "BharatMaps_NHs.geojson").clip(tuple(raster.bounds)).dissolve()
        layers = {"roads": [admin / "BharatMaps_NHs.geojson"], "places": [admin / "BharatMaps_HealthCenters.geojson"]}
        impact = found(flood_map, **layers).impact
        flooded = sorted(row["name"] for row in impact.places if row["status"] == "flood")
        assert flooded == sorted(" ".join(name.split()) for name in centres.facility_n[wet]) != []
        assert sum(impact.totals["road_km"].values()) == pytest.approx(
            highways.to_crs(32646).length.sum() / 1000, rel=0.002
        )


@pytest.mark.parametrize("option", ["districts", "roads", "places", "population"])
@pytest.mark.parametrize("cause", ["no such file", "read", "nothing on the ground"])
def test_a_layer_that_is_missing_or_unreadable_is_refused_and_one_elsewhere_is_named(tmp_path, option, cause):
    path = tmp_path / ("layer.tif" if option == "population" else "layer.geojson")
    far = shapely.box(9000, 0, 9010, 10)
    if cause == "read":
        path.write_text('{"type": "FeatureCollection", "features": [{"ty')
    elif cause != "no such file" and option == "population":
        write(path, square().astype("float32"), transform=UTM @ Affine.translation(9000, 0))
    elif cause != "no such file":
        write_layer(path, [{"districts": far, "roads": far.boundary, "places": far.centroid}[option]], ["Far"])
    if cause == "nothing on the ground" and option != "districts":
        summary = mapped(tmp_path, **{option: path}).summary
        assert (summary["impact"], summary["area_ha"]["water"]) == ({"levels": []}, about(100))
        assert f"{path.name} was not used: it has {cause}" in summary["warnings"][0]
        return
    with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
        mapped(tmp_path, **{option: path})
    assert not (tmp_path / "out").exists()
