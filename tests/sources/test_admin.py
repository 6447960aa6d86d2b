"""--area as the name of an admin unit."""

import json
import re

import pytest
import shapely

from floodvit import InputError
from floodvit.cli import main
from floodvit.sources.admin import find_unit, read_boundaries
from tests.layers import about, column, mapped, table, write_layer, write_river


@pytest.fixture
def districts(tmp_path):
    """Barpeta has 70 ha of the square, and half of it lies beyond the scene."""
    halves = [shapely.box(0, 0, 108, 256), shapely.box(108, 0, 404, 256) - shapely.box(108, 0, 128, 20)]
    circles = {"Rampur": (0, 0, 109, 128), "Nalbari": (0, 128, 108, 256), "Baghbar": (108, 20, 256, 128)}
    boxes = [shapely.box(*box) for box in (*circles.values(), (108, 128, 256, 200), (108, 200, 256, 256))]
    return [
        str(write_layer(tmp_path / "districts.geojson", halves, ["Nalbari", "Barpeta"])),
        str(write_layer(tmp_path / "circles.geojson", boxes, [*circles, "Rampur", "Rampur"])),
    ]


def test_tables_are_of_the_unit_and_its_subdivisions(tmp_path, districts, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "BARPETA").mkdir()
    places = write_layer(tmp_path / "v.gpkg", shapely.points([(150, 100), (115, 10), (90, 90)]), ["In", "Near", "Out"])
    layers = {"districts": districts, "places": places, "reference_water": write_river(tmp_path / "river.tif")}
    result = mapped(tmp_path, area="BARPETA", **layers)
    rows = [(row["name"], row["feature"], row["flood_ha"]) for row in table(result)]
    assert rows == [("Barpeta", 2, about(60)), ("Baghbar", 3, about(30)), ("Rampur", 4, about(30)), ("Rampur", 5, 0)]
    assert result.area_ha["flood"] == about(60)
    assert result.summary["area"] == {"name": "Barpeta", "area_ha": about(753.76), "observed_pct": about(49.73)}
    assert "ha flooded; 50% of the district not seen</h1>" in (result.folder / "report.html").read_text("utf-8")
    assert [*column(table(result, "places"), "status")] == ["In"]
    assert {*column(table(result, "priorities"), "access")} == {"In", "Baghbar", "Rampur"}

    marks = write_layer(tmp_path / "marks.geojson", [shapely.box(168, 78, 178, 178)], verdict=["dry"])
    assert main(["correct", str(result.folder), str(marks)]) == 0
    assert table(result)[0]["flood_ha"] == about(50)
    assert json.loads((result.folder / "summary.json").read_text())["area"] == result.summary["area"]


def test_a_smaller_unit_has_one_row(tmp_path, districts):
    (row,) = table(mapped(tmp_path, area="baghbar", districts=districts))
    assert (row["within"], row["observed_pct"], row["water_ha"]) == ("Barpeta", 100, about(35))


@pytest.mark.parametrize(("name", "units"), [("rampur", [(1, 0), (1, 3), (1, 4)]), ("Nalbari", [(0, 0), (1, 1)])])
def test_each_choice_for_a_shared_name_leads_to_its_unit(districts, name, units):
    levels = read_boundaries(districts)
    with pytest.raises(InputError, match=f"{len(units)} units have this name") as refusal:
        find_unit(name, levels)
    assert [find_unit(choice, levels)[:2] for choice in re.findall('"(.*?)"', str(refusal.value))] == units


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Borpeta", "mean one of these: Barpeta"),
        ("Xyz", "one of: Nalbari, Barpeta"),
        ("Barpeta, Bihar", '"Barpeta, districts"'),
    ],
)
def test_a_near_miss_lists_the_close_names(tmp_path, districts, name, words):
    with pytest.raises(InputError, match=words):
        mapped(tmp_path, area=name, districts=districts)


def test_a_name_needs_districts(tmp_path):
    with pytest.raises(InputError, match="give --districts"):
        mapped(tmp_path, area="Barpeta")


def test_real_districts_and_circles(real):
    admin = real / "samples/admin"
    levels = read_boundaries(
        [f"{admin}/ht/assam_district.zip", f"{admin}/civicdatalab/assam_rc_2024-11_reduced.json:revenue_ci"]
    )
    assert find_unit(" dima  hasao", levels).name == "Dima Hasao"
    assert find_unit("barpeta, assam_district", levels).level == 0
