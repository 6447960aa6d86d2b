"""An analyst's ways to settle doubtful patches: on the page, and in a GIS."""

import base64
import io
import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from floodvit.classes import COLOURS, DRAWN
from floodvit.cli import main
from floodvit.products.publish.report.doubts import review_data
from floodvit.products.publish.report.kit import read_blocks
from floodvit.sources.overlay import RasterFile
from floodvit.sources.vectors import Kind, read_layers
from tests.browser import screenshot
from tests.layers import mapped, write_layer
from tests.scenes import OPTICAL, band, counts, optical, square, write, write_radar

#: Three patches of water, from the largest, as (top, left, side).
PATCHES = ((40, 40, 40), (120, 300, 30), (200, 180, 20))
#: Without depth, which would find possible water round each patch.
STAGES = "stages=[segment,fuse,corrections,reference,terrain]"


def doubtful(folder, width=512, is_optical=False):
    """A delivery whose patches are doubtful, because they lie on a terrace over the drainage."""
    water = sum(square((256, width), *patch) for patch in PATCHES) > 0
    if is_optical:
        scene = write(folder / "a.tif", counts(optical(water)), OPTICAL)
    else:
        scene = write_radar(folder / "a.tif", water)
    heights = np.where(np.indices(water.shape)[1] % 128 < 12, 100, 108).astype("float32")
    return mapped(folder, STAGES, scene=scene, dem=write(folder / "dem.tif", heights))


def is_water(result):
    return [bool(band(result)[top : top + side, left : left + side].any()) for top, left, side in PATCHES]


def close_ups(result):
    found = json.loads(read_blocks(result.folder / "report.html")["close-ups"])
    return [(one["step"], Image.open(io.BytesIO(base64.b64decode(one["url"].partition(",")[2])))) for one in found]


def test_marks_made_on_the_page_survive_a_reload_and_correct_the_map(tmp_path, visit):
    result = doubtful(tmp_path)
    page = visit(result)
    expect(page.locator("#patch-title")).to_contain_text("1 of 3")
    for button in ("Dry", "Water", "Dry", "Dry"):
        page.locator("#review").get_by_role("button", name=button).click()
    # The last was pressed twice, which took it back.
    page.reload()
    expect(page.locator("#marked")).to_have_text("2 patches marked.")
    expect(page.locator("#patch-title")).to_contain_text("3 of 3")
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip("Playwright is not told of Firefox's downloads")
    with page.expect_download() as download:
        page.click("#save-marks")
    download.value.save_as(marks := tmp_path / download.value.suggested_filename)
    saved, own = geopandas.read_file(marks), geopandas.read_file(result.folder / "review.geojson")
    assert shapely.equals(saved.geometry.values, own.geometry.values[:2]).all()
    assert main(["correct", str(result.folder), str(marks), STAGES]) == 0
    assert is_water(result) == [False, True, True]


@pytest.mark.parametrize("is_optical", [False, True])
def test_a_large_scene_has_close_ups_at_its_own_pixels_which_a_correction_keeps(tmp_path, visit, is_optical):
    result = doubtful(tmp_path, 3000, is_optical)
    before = close_ups(result)
    assert [(step, image.mode) for step, image in before] == [(1, "RGB" if is_optical else "L")] * 3
    page = visit(result)
    pane = np.array(screenshot(page.locator(".pane canvas").first)).astype(int)
    # The patch is in the middle, looks unlike the ground beside it, and has a yellow line round it.
    assert np.abs(pane[200:240, 200:240].mean((0, 1)) - pane[20:60, 20:60].mean((0, 1))).max() > 15
    assert (pane[220, :, 0] - pane[220, :, 2] > 120).sum() >= 2

    marks = write_layer(tmp_path / "marks.gpkg", [shapely.box(40, 40, 80, 80)], verdict=["dry"])
    (tmp_path / "a.tif").unlink()
    assert main(["correct", str(result.folder), str(marks), STAGES]) == 0
    for (_, old), (step, new) in zip(before[1:], close_ups(result), strict=True):
        assert step == 1
        assert np.abs(np.array(old, int) - np.array(new.convert(old.mode))).mean() < 2


@pytest.mark.parametrize("options", [{}, {"RFC7946": "YES"}, {"COORDINATE_PRECISION": "15", "WRITE_BBOX": "YES"}])
def test_review_geojson_comes_back_through_gdals_writer(tmp_path, options):
    """QGIS saves by rewriting the file, with null for an empty cell and a polygon as a MultiPolygon."""
    result = doubtful(tmp_path)
    review = geopandas.read_file(path := result.folder / "review.geojson")
    review["verdict"] = [None, "Dry", "water"]
    review.to_file(path, driver="GeoJSON", promote_to_multi=True, **options)
    assert main(["correct", str(result.folder), STAGES]) == 0
    assert is_water(result) == [True, False, True]


def test_the_geopackage_has_a_default_style_with_the_colour_of_each_class(tmp_path):
    path = mapped(tmp_path, "publish.formats=[gpkg]").folder / "flood.gpkg"
    with closing(sqlite3.connect(path)) as package:
        query = "SELECT f_table_name, f_geometry_column, styleQML FROM layer_styles WHERE useAsDefault"
        ((*layer, text),) = package.execute(query)
        assert [tuple(layer)] == package.execute("SELECT table_name, column_name FROM gpkg_geometry_columns").fetchall()
    style = ElementTree.fromstring(text).find("renderer-v2[@attr='class']")
    colours = {
        category.get("value"): style.find(f"symbols/*[@name='{category.get('symbol')}']//prop[@k='color']").get("v")
        for category in style.iter("category")
    }
    assert colours == {flood_class.label: ",".join(map(str, COLOURS[flood_class])) for flood_class in DRAWN}
    assert [layer.name for layer in read_layers(path, Kind.POLYGON)] == ["flood"]


def test_fifty_patches_are_offered_though_the_first_are_too_intricate(tmp_path):
    result = doubtful(tmp_path)
    grid, row = RasterFile.open(result.folder / "classes.tif").grid, next(doubts_of(result))
    lace = row | {"shape": row["shape"].segmentize(row["shape"].length / 7_100)}
    patches = review_data([lace] * 3 + [row] * 60, grid, backdrop=None).patches
    assert [patch["rank"] for patch in patches] == list(range(4, 54))


def doubts_of(result):
    for feature in json.loads((result.folder / "review.geojson").read_bytes())["features"]:
        yield feature["properties"] | {"shape": shapely.geometry.shape(feature["geometry"])}
