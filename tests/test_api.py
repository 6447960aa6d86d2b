"""The Python calls, with what a notebook holds."""

import os
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import geopandas
import nbformat
import numpy as np
import pandas
import pytest
import rasterio
import rioxarray
import shapely
import xarray
from nbclient import NotebookClient
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from shapely import LineString, box

import floodvit
from floodvit.cli import main
from tests.layers import about, lonlat, on_ground, write_halves, write_layer, write_river
from tests.scenes import DATA, OPTICAL, UTM, counts, optical, radar, square, write, write_radar

THRESHOLD = ["segment.method=threshold"]


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_radar(Path("a.tif")), write_river(Path("river.tif")), write_halves(Path("d.geojson"), ("=West", "007"))


def array():
    return rioxarray.open_rasterio("a.tif", masked=True)


def in_memory():
    dataset = MemoryFile().open(
        driver="GTiff", count=2, height=256, width=256, dtype="float32", crs=32646, transform=UTM
    )
    dataset.write(radar())
    dataset.descriptions = "VV", "VH"
    return dataset


def scaled(scales=(2.75e-5,) * 6):
    stored = counts(optical(), np.array(scales)[:, None, None], -0.2)
    return write(Path("o.tif"), stored, OPTICAL, attributes={"scales": scales, "offsets": [-0.2] * 6}, nodata=0)


SCENES = {
    "dataset": lambda: rasterio.open("a.tif"),
    "in memory": in_memory,
    "warped": lambda: WarpedVRT(rasterio.open("a.tif"), crs="EPSG:32646"),
    "array": array,
    "bands swapped": lambda: array().isel(band=[1, 0]),
    "one band": lambda: array().sel(band=2),
    "bands last": lambda: array().transpose("y", "x", "band"),
    "named bands": lambda: array().drop_attrs(deep=False).assign_coords(band=["vv", "vh"]),
    "variables": lambda: array().drop_attrs(deep=False).assign_coords(band=["VV", "VH"]).to_dataset("band"),
    "in chunks": lambda: array().chunk(100),
    "south up": lambda: array().sortby("y"),
    "lat and lon": lambda: array().rename(y="lat", x="lon"),
    "half floats": lambda: array().astype("float16"),
    "one named band": lambda: array().assign_coords(band=["VV", "VH"]).sel(band="VH"),
    "opened by xarray": lambda: xarray.open_dataset("a.tif", engine="rasterio"),
    "scaled variables": lambda: rioxarray.open_rasterio(scaled(), band_as_variable=True),
    "scaled on opening": lambda: rioxarray.open_rasterio(scaled(), mask_and_scale=True),
    "a scale for each band": lambda: rioxarray.open_rasterio(scaled([1e-4] * 3 + [2e-5] * 3)).sel(band=[5, 4, 3, 2]),
    "another format": lambda: rasterio.open(write(Path("a.img"), radar(), ("VV", "VH"), driver="HFA")),
    "one time": lambda: array().expand_dims(time=[np.datetime64("2024-07-04")]),
}


@pytest.mark.filterwarnings("ignore:Scales differ")
@pytest.mark.parametrize("form", SCENES)
def test_a_scene_may_be_an_open_dataset_or_an_array(form):
    results = [
        floodvit.map_scene(SCENES[form](), reference_water=rioxarray.open_rasterio("river.tif"), overrides=THRESHOLD)
        for _ in range(2)
    ]
    assert (results[0].area_ha["flood"], results[0].area_ha["normal_water"]) == (about(90), about(10))
    assert results[0].folder == results[1].folder


def test_every_option_is_a_keyword_and_shapes_may_be_frames():
    districts = geopandas.read_file("d.geojson").to_crs(3857)
    places = geopandas.GeoDataFrame(
        {"name": ["Wet"], "tags": [["a"]]},
        geometry=geopandas.points_from_xy(*zip(lonlat(90, 90), strict=True)),
        crs=4326,
    )
    roads = geopandas.read_file(write_layer(Path("r.gpkg"), [LineString([(0, 150), (80, 150)])])).geometry
    when = datetime(2024, 7, 4, 11, 57, tzinfo=UTC)
    layers = {"districts": districts, "places": places, "roads": roads, "reference_water": "river.tif"}
    result = floodvit.map_scene(
        "a.tif", acquired=when, formats="kml", min_area=1, bands=["VV", "VH"], overrides=THRESHOLD, **layers
    )
    assert result.summary["acquired_utc"] == "2024-07-04T11:57:00Z"
    assert result.districts.set_index("name")["flood_ha"].to_dict() == {"=West": about(30), "007": about(60)}
    assert result.districts.to_crs(32646).area.sum() == about(2560**2)
    assert result.polygons.query("`class` == 'flood'")["area_ha"].sum() == about(90)
    assert "Wet" in result.priorities["name"].tolist()
    assert result.routes.query("name == 'Wet'").geom_type.tolist() == ["LineString"]
    assert (result.classes.transform, result.classes.crs) == (UTM, "EPSG:32646")
    np.testing.assert_array_equal(result.probability.values, square())
    assert result.depth is None
    assert result._repr_png_().startswith(b"\x89PNG")
    assert main(["correct", str(result.folder), str(write_layer(Path("f.kml"), [box(0, 0, 10, 10)], ["water"]))]) == 0
    assert floodvit.Result.open(result.folder).area_ha["flood"] == about(91)


@pytest.mark.parametrize("area", ["007", lambda frame: frame[1:], lambda frame: frame.geometry[1]])
def test_an_area_may_be_a_name_a_frame_or_a_shape(area):
    frame = geopandas.read_file("d.geojson")
    result = floodvit.map_scene(
        "a.tif", districts=frame, area=area(frame) if callable(area) else area, overrides=THRESHOLD
    )
    assert result.area_ha["water"] == about(70)


def test_an_arrays_time_is_its_pass_time():
    june = (array() * 0 - 9).assign_coords(time=np.datetime64("2024-06-22T11:57"))
    july = array().expand_dims(time=[np.datetime64("2024-07-04T11:57")])
    result = floodvit.map_scene([july, june], units="dB", min_area=np.int64(1), overrides=THRESHOLD)
    assert (result.area_ha["water"], result.summary["acquired_utc"]) == (about(100), "2024-07-04T11:57:00Z")


@pytest.mark.parametrize("long_names", [("Radar backscatter",) * 2, ("VV", "VV"), ("VH", "VV")])
def test_a_datasets_variables_name_its_bands_whatever_their_long_names(long_names):
    vv, vh = (array().isel(band=n, drop=True).assign_attrs(long_name=long_names[n]) for n in range(2))
    bands = floodvit.map_scene(xarray.Dataset({"vh": vh, "vv": vv}), overrides=THRESHOLD).summary["input"]["bands"]
    assert {name: band["index"] for name, band in bands.items()} == {"copol": 2, "crosspol": 1}


def test_a_boolean_array_is_a_mask_and_a_second_geometry_is_no_obstacle():
    districts = geopandas.read_file("d.geojson")
    districts["seat"] = districts.representative_point()
    assert floodvit.assess(array().sel(band=1) < -17, districts=districts).districts["water_ha"].sum() == about(100)


def test_assess_and_compare():
    made = floodvit.assess(rioxarray.open_rasterio(write(Path("m.tif"), square().astype("uint8"))), credit="NRSC")
    assert (made.area_ha["water"], made.probability, made.districts) == (about(100), None, None)
    truth = geopandas.read_file(write_layer(Path("t.gpkg"), [box(78, 78, 128, 178)]))
    assert floodvit.compare(made, truth).summary["iou"] == about(0.5)


def test_a_delivery_from_the_release_opens_wherever_it_is(tmp_path):
    result = floodvit.Result.open(shutil.copytree(DATA / "delivery_v1/delivered/a", tmp_path / "far/away/a"))
    assert result.districts.geom_type.tolist() == ["Point"] * 2
    assert result.districts["flood_ha"].sum() == about(result.polygons.query("`class` == 'flood'")["area_ha"].sum())


@pytest.mark.parametrize(
    ("scene", "options", "cause"),
    [
        (lambda: np.zeros((2, 9, 9)), {}, "where on Earth"),
        (lambda: array().drop_vars("spatial_ref"), {}, "no CRS"),
        (lambda: array().expand_dims(time=2), {}, "one pass"),
        (lambda: "a.tif", {"districts": geopandas.GeoSeries([box(0, 0, 1, 1)])}, "no CRS"),
        (lambda: "a.tif", {"districts": geopandas.GeoDataFrame({"a": [1]})}, "no geometry"),
        (lambda: array().isel(x=np.r_[:100, 200:256]), {}, "not evenly spaced"),
        (lambda: array().isel(x=slice(0)), {}, "empty"),
        (lambda: array().isel(x=0), {}, "no dimensions y and x"),
        (lambda: array().sel(band=1, drop=True), {}, "^scene: one unnamed band"),
        (lambda: "a.tif", {"bbox": box(0, 0, 1, 1)}, "^bbox: .* --bbox W,S,E,N"),
        (lambda: "a.tif", {"area": ["d.geojson"] * 2}, "^area: .* one input"),
    ],
)
def test_what_has_no_place_or_several_times_is_refused(scene, options, cause):
    with pytest.raises(floodvit.InputError, match=cause):
        floodvit.map_scene(scene(), **options)


def test_a_misspelt_keyword_lists_the_options():
    with pytest.raises(TypeError, match=r"'district' is not an option.* districts"):
        floodvit.map_scene("a.tif", district="d.geojson")


@pytest.mark.parametrize(
    ("command", "arguments"), [("predict", ["a.tif"]), ("assess", ["a.tif"]), ("compare", ["outputs/a", "a.tif"])]
)
def test_the_keywords_are_the_commands_options(command, arguments, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = {*re.findall(r"^  (?:-\w.*?, )?--([\w-]+)", capsys.readouterr().out, re.M)}
    with pytest.raises(TypeError) as refusal:
        getattr(floodvit, command.replace("predict", "map_scene"))(*arguments, unknown=1)
    keywords = str(refusal.value).partition("options are ")[2].replace("fuse_with", "with").replace("_", "-")
    assert {*keywords.split(", ")} == flags - {"help", "show-config", "json", "mosaic"}


def test_options_take_what_python_holds(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    when = array().assign_coords(time=np.datetime64("2024-07-04T11:57"))["time"]
    options = {"bands": np.array(["VV", "VH"]), "formats": {"kml"}, "title": 2024, "acquired": when, "output": "~/maps"}
    result = floodvit.map_scene("~/a.tif", overrides=THRESHOLD[0], **options)
    assert (result.folder, result.area_ha["water"]) == (Path("maps/a").absolute(), about(100))
    assert (result.summary["acquired_utc"], "flood.kml" in result.summary["files"]) == ("2024-07-04T11:57:00Z", True)


FRAMES = {
    "index and column": lambda frame: frame.set_index("name", drop=False),
    "bare index": lambda frame: frame.set_index("name").rename_axis(None).geometry,
    "aggregated": lambda frame: frame.assign(people=[1, 2]).dissolve("name", aggfunc=["min", "max"]),
    "odd columns": lambda frame: frame.assign(wait=pandas.to_timedelta([1, 2], "D"), n=1).rename(columns={"n": 0}),
    "some heights": lambda frame: frame.set_geometry([shapely.force_3d(frame.geometry[0]), frame.geometry[1]]),
}


@pytest.mark.parametrize("form", FRAMES)
def test_a_frame_may_have_any_index_and_columns(form):
    result = floodvit.map_scene("a.tif", districts=FRAMES[form](geopandas.read_file("d.geojson")), overrides=THRESHOLD)
    assert result.districts.set_index("name")["water_ha"].to_dict() == {"=West": about(30), "007": about(70)}


def test_places_may_be_a_plain_table_and_warnings_are_logged(caplog):
    places = pandas.DataFrame([("Wet", *lonlat(90, 90)), ("Lost", None, None)], columns=["name", "lon", "lat"])
    result = floodvit.map_scene("a.tif", places=places, overrides=THRESHOLD)
    assert result.places.set_index("name")["status"].to_dict() == {"Wet": "water", "Lost": "no_position"}
    assert caplog.messages == result.warnings
    assert "Lost" in caplog.text


def test_ground_clipped_from_a_reference_is_not_known_to_be_dry():
    north = rioxarray.open_rasterio("river.tif", masked=True).rio.clip([on_ground(box(0, 0, 256, 128))], drop=False)
    area = floodvit.map_scene("a.tif", reference_water=north, overrides=THRESHOLD).area_ha
    assert (area["flood"], area["normal_water"], area["water"]) == (about(45), about(5), about(50))


def test_a_layer_is_known_by_its_files_name_until_something_is_computed_from_it():
    months = rasterio.open("river.tif").read(1) * 3
    seasonality = rioxarray.open_rasterio(write(Path("seasonality_90E_30N.tif"), months, ["seasonality"]))
    for reference, kind in ((seasonality.drop_attrs(deep=False), "seasonal_water"), (seasonality > 1, "normal_water")):
        assert floodvit.map_scene("a.tif", reference_water=reference, overrides=THRESHOLD).area_ha[kind] == about(10)


def test_a_slice_of_a_rotated_array_stays_in_place():
    rotated = UTM @ UTM.rotation(30)
    scene = rioxarray.open_rasterio(write_radar(Path("r.tif"), transform=rotated)).isel(x=slice(100, None))
    placed = floodvit.map_scene(scene, overrides=THRESHOLD).classes.transform
    assert placed.almost_equals(rotated @ UTM.translation(100, 0), 1e-3)


def test_a_result_never_shows_a_later_map_as_its_own():
    first = floodvit.map_scene("a.tif", overrides=THRESHOLD)
    second = floodvit.map_scene("a.tif", reference_water="river.tif", overrides=THRESHOLD)
    assert first.folder == second.folder
    with pytest.raises(floodvit.InputError, match="mapped again"):
        _ = first.polygons
    assert first._repr_png_() is None


def test_a_map_with_no_water_has_empty_frames_that_can_be_queried():
    districts = geopandas.read_file("d.geojson")
    dry = floodvit.map_scene(array() * 0 - 9, units="dB", districts=districts, roads=districts.boundary)
    assert [*dry.polygons.columns] == [*floodvit.map_scene("a.tif").polygons.columns]
    assert dry.polygons.query("`class` == 'flood'")["area_ha"].sum() == dry.routes["route_km"].sum() == 0
    assert dry.polygons.crs == dry.routes.crs == "EPSG:4326"


def test_a_result_is_read_from_any_working_folder(monkeypatch):
    result = floodvit.map_scene("a.tif", districts="d.geojson", overrides=THRESHOLD)
    monkeypatch.chdir("outputs")
    assert result.districts.geom_type.tolist() == ["Polygon"] * 2
    assert floodvit.compare(result, result).summary["iou"] == 1


def test_only_the_copies_of_scenes_expire(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    districts = geopandas.read_file("d.geojson")
    result = floodvit.map_scene(array(), districts=districts, overrides=THRESHOLD)
    for folder in Path("cache/floodvit").glob("*/*"):
        os.utime(folder, (0, 0))
    floodvit.map_scene(array() + 1, districts=districts[:1], overrides=THRESHOLD)
    assert not Path(result.summary["input"]["source"]).exists()
    assert result.districts.geom_type.tolist() == ["Polygon"] * 2


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/example.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output for output in outputs)
