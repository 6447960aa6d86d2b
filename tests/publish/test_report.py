"""The page, in a real browser, and the quick-look."""

import re
from itertools import combinations

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from floodvit import map_scene, pipeline
from floodvit.classes import COLOURS, FloodClass
from floodvit.config import load_config
from floodvit.products.publish.report import quicklook
from floodvit.products.publish.report.lettering import lettered, shape
from floodvit.products.publish.report.paths import Paths
from floodvit.products.publish.report.themes import RAMP, class_inks
from floodvit.products.publish.words import figure
from floodvit.settings import PredictConfig
from floodvit.simulation import write_demo
from tests.browser import overflow, printed, screenshot, serious_faults
from tests.layers import HOSTILE, lonlat, mapped, table, write_halves, write_layer, write_river
from tests.scenes import OPTICAL, UTM, counts, optical, radar, square, write, write_radar


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    scene, values = write_demo(folder)
    values |= {"output_dir": str(folder), "segment.method": "threshold"}
    return pipeline.run(scene, load_config(PredictConfig, "predict", values=values))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A report with every layer, whose names all try to be markup."""
    folder = tmp_path_factory.mktemp("full")
    scl = np.where(square(top=200, left=0, side=50), 9, 4).astype("uint16")
    return mapped(
        folder,
        "ingest.acquired='2024-07-04T23:57Z'",
        scene=write(folder / "<b>&.tif", np.vstack([counts(optical()), scl[None]]), (*OPTICAL, "SCL")),
        reference_water=write_river(folder / "river.tif"),
        districts=write_halves(folder / "<img src=y>.geojson", ("পশ্চিম", HOSTILE)),
        places=write_layer(folder / "p.geojson", [shapely.Point(160, 165)], [HOSTILE]),
        roads=write_layer(folder / "r.geojson", [shapely.LineString([(0, 90), (256, 90)])]),
        population=write(folder / "people.tif", np.ones((256, 256), "float32")),
    )


def spot(page, column, row):
    """Where a pixel of a 256 px scene is on a map that shows all of it."""
    box = page.locator("#map").bounding_box()
    scale = min(box["width"], box["height"]) / 256
    return {"x": box["width"] / 2 + (column - 128) * scale, "y": box["height"] / 2 + (row - 128) * scale}


def colour_at(page, column, row):
    return screenshot(page.locator("#map")).getpixel(tuple(map(round, spot(page, column, row).values())))


def test_the_top_says_what_where_and_when(full, visit):
    header = visit(full).locator("header")
    expect(header.locator("h1")).to_have_text("90.1 ha flooded")
    for words in (
        f"Worst in {HOSTILE} and পশ্চিম",
        "5 Jul 2024, 05:27 IST (4 Jul, 23:57 UTC)",
        "days ago",
        "96% of the image observed",
        "optical",
        "9,000 people",
    ):
        expect(header).to_contain_text(words)


def test_a_cloudy_scene_says_so_in_its_headline(tmp_path):
    scl = np.where(square(top=0, left=0, side=192), 9, 4).astype("uint16")
    scene = write(tmp_path / "a.tif", np.vstack([counts(optical()), scl[None]]), (*OPTICAL, "SCL"))
    page = (mapped(tmp_path, scene=scene).folder / "report.html").read_text(encoding="utf-8")
    assert "<h1>No water seen; 56% of the image is hidden</h1>" in page


def test_the_classes_are_drawn_in_place_and_can_be_hidden(full, visit):
    page = visit(full)
    assert [colour_at(page, *at) for at in ((90, 160), (125, 160))] == [
        COLOURS[FloodClass.FLOOD],
        COLOURS[FloodClass.NORMAL_WATER],
    ]
    assert colour_at(page, 20, 220) in (COLOURS[FloodClass.NOT_OBSERVED], (255, 255, 255, 255))
    red, green, blue, _ = colour_at(page, 220, 40)
    assert green > max(red, blue) + 4
    page.locator("[data-layer=flood]").uncheck()
    assert colour_at(page, 90, 160) != COLOURS[FloodClass.FLOOD]
    expect(page.locator(".leaflet-control-scale-line")).to_have_text("500 m")


def test_a_click_gives_a_polygons_facts(full, visit):
    page = visit(full)
    page.locator("#map").click(position=spot(page, 90, 160))
    popup = page.locator("#card")
    expect(popup).to_contain_text("Flood, 42.0 ha")
    lat, lon = map(float, re.search(r"(26\.\d+), (93\.\d+)", popup.inner_text()).groups())
    assert (lon, lat) == pytest.approx(lonlat(90, 160), abs=1e-4)
    popup.get_by_role("button", name="পশ্চিম").click()
    expect(popup).to_contain_text("Flood, ha30.0")


def test_the_tables_lead_to_the_map_and_a_hostile_name_stays_text(full, visit):
    page = visit(full)
    assert page.locator("tbody button").all_inner_texts() == [HOSTILE, HOSTILE, "পশ্চিম"]
    for button, fact in ((1, "Flood, ha60.0"), (0, "In water. It lies in flood.")):
        page.locator("tbody button").nth(button).click()
        expect(page.locator("#card h2")).to_have_text(HOSTILE)
        expect(page.locator("#card")).to_contain_text(fact)
    expect(page.locator(".label.launch")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#card h2")).to_have_text(HOSTILE)
    assert page.evaluate("[window.hacked, document.querySelectorAll('img, b b, h1 b').length]") == [None, 0]


def test_it_fits_a_phone(full, visit):
    page = visit(full, 360, 640)
    assert overflow(page) == 0
    assert colour_at(page, 90, 160) == COLOURS[FloodClass.FLOOD]


def spot_of_demo(page, column, row):
    return spot(page, column / 4, row / 4)


@pytest.mark.parametrize("name", ["Village 5", "Central circle"])
def test_a_card_names_marks_and_gives_both_ends_of_a_route(demo, visit, name):
    (row,) = (row for row in table(demo, "priorities") if row["name"] == name)
    page = visit(demo)
    page.locator("tbody button", has_text=name).click()
    facts = dict(zip(*(page.locator(f"#card {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))
    for title, end, words in (("Launch point", "launch", row["launch_near"]), ("Landing", "landing", row["landing"])):
        assert (
            facts[title]
            .lower()
            .endswith(f"{words} {row[f'{end}_latitude']:.5f}, {row[f'{end}_longitude']:.5f}".lower())
        )
        expect(page.locator(f".label.{end}")).to_be_in_viewport()
    own = facts["The place itself" if row["kind"] == "place" else "Its middle"]
    assert own == f"{row['latitude']:.5f}, {row['longitude']:.5f}"
    assert (facts["Depth"], facts["People in water or cut off"]) == (row["depth"], f"{row['people_exposed']:,.0f}")
    expect(page.locator("#card")).to_contain_text(f"Rank {row['rank']:.0f}")


def test_the_centre_of_a_ring_gives_the_same_card_as_the_list_and_the_address_keeps_it(demo, visit):
    page = visit(demo)
    page.locator("#map").click(position=spot_of_demo(page, 720, 640))
    expect(page.locator("#card")).to_contain_text(re.compile("Village 6.*Possibly cut off.*Launch point"))
    expect(page.locator("#list [aria-current=true]")).to_contain_text("Village 6")
    expect(page.locator("tr[aria-current=true]")).to_contain_text("Village 6")
    card, sent = page.inner_text("#card"), visit(demo, fragment="#" + page.url.partition("#")[2])
    assert sent.inner_text("#card") == card
    sent.click("#close-card")
    expect(sent.locator("#card")).to_be_hidden()
    sent.locator("#list button", has_text="Village 6").click()
    assert sent.inner_text("#card") == card
    expect(sent.locator(".label.selected")).to_have_text("3 Village 6")


def test_the_keyboard_alone_finds_an_unharmed_village(demo, visit):
    page = visit(demo)
    page.focus("#search")
    page.keyboard.type("village 9")
    expect(page.locator("#list li")).to_have_count(1)
    for _ in range(3):
        if not page.evaluate("document.activeElement.closest('#list')"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#card")).to_be_focused()
    expect(page.locator("#card")).to_contain_text("No cut seen. It was not seen in water or cut off.")
    page.keyboard.press("Escape")
    expect(page.locator("#list button")).to_be_focused()
    page.fill("#search", "Atlantis")
    expect(page.locator("#list-note")).to_contain_text("unknown, not safe")
    page.fill("#search", "26.61498, 92.85535")
    page.keyboard.press("Enter")
    expect(page.locator("#card h2")).to_contain_text("Flood, ")


def test_the_wheel_scrolls_the_page_and_a_button_shows_the_whole_map_again(demo, visit):
    page = visit(demo)
    scale = page.locator(".leaflet-control-scale-line")
    whole = scale.inner_text()
    page.mouse.move(400, 400)
    page.mouse.wheel(0, 300)
    page.wait_for_function("() => scrollY > 0")
    expect(scale).to_have_text(whole)
    expect(page.locator(".leaflet-control-zoom-out")).to_have_attribute("aria-disabled", "true")
    page.click(".leaflet-control-zoom-in")
    expect(page).to_have_url(re.compile("view="))
    closer = scale.inner_text()
    page.reload()
    assert scale.inner_text() == closer != whole
    page.click("#whole-map")
    expect(scale).to_have_text(whole)


def test_depth_is_shown_in_bands_and_possible_water_apart_from_the_flood(demo, visit):
    page, area = visit(demo), demo.area_ha
    expect(page.locator("h1")).to_have_text(
        f"{area['flood']:,.0f} ha flooded, and up to {figure(area['possible_water'])} more"
    )
    expect(page.locator(".figures")).to_contain_text("in seasonal water")
    page.get_by_label("Depth").check()
    expect(page.locator("#legend [data-theme=depth]")).to_contain_text("0.5 to 1.5 m")
    assert (
        screenshot(page.locator("#map")).getpixel(tuple(map(round, spot_of_demo(page, 600, 540).values())))[:3] in RAMP
    )
    page.locator("tbody button", has_text="Central circle").click()
    expect(page.locator("#card")).to_contain_text(re.compile("Water by depth, haUnder 0.5 m: .*Road by depth, km"))


def test_a_village_that_was_hardly_seen_is_unknown_and_counted_at_the_top(tmp_path, visit):
    scl = np.where(square(top=0, left=0, side=125), 9, 4).astype("uint16")
    scene = write(
        tmp_path / "a.tif", np.vstack([counts(optical(square(top=200, side=20))), scl[None]]), (*OPTICAL, "SCL")
    )
    places = write_layer(tmp_path / "p.gpkg", [shapely.Point(100, 40), shapely.Point(220, 60)], ["Cloudy", "Clear"])
    result = mapped(tmp_path, scene=scene, places=places)
    cloudy = next(row for row in table(result, "priorities") if row["name"] == "Cloudy")
    assert (0 < cloudy["observed_pct"] < 10, cloudy["water_pct"]) == (True, 0)
    page = visit(result)
    expect(page.locator(".figures .unknown")).to_contain_text("1 unknown")
    water = page.locator("td[data-heading^=Water]")
    assert water.all_inner_texts() == ["Unknown", "0"]


def test_a_warning_the_title_and_the_credits_are_on_the_page(tmp_path, visit):
    scene = write_radar(tmp_path / "S1A_IW_GRDH_1SDV_20240704T115700.tif", square(side=0))
    result = mapped(
        tmp_path, scene=scene, reference_water=write(tmp_path / "sea.tif", square().astype("uint8")), title="বান <1>"
    )
    page = visit(result)
    expect(page.locator("header .title")).to_have_text("বান <1>")
    expect(page.locator("header .warning").first).to_contain_text("permanent water")
    expect(page.locator("footer")).to_contain_text("Contains modified Copernicus Sentinel data 2024")


def test_a_mosaic_gives_its_span_of_times_and_a_named_area_leads_the_headline(tmp_path):
    scenes = [write_radar(tmp_path / f"S1_2024070{day}T115700.tif") for day in (1, 4)]
    districts, overrides = write_halves(tmp_path / "d.gpkg"), ["segment.method=threshold"]
    result = map_scene(scenes, tmp_path, mosaic="both", overrides=overrides, districts=districts, area="east")
    page = (result.folder / "report.html").read_text(encoding="utf-8")
    assert "<h1>East: 70.1 ha of water" in page
    assert "Seen from 1 Jul 2024, 17:27 to 4 Jul 2024, 17:27 IST" in page


def test_namesakes_are_told_apart_by_direction(tmp_path, visit):
    page = visit(mapped(tmp_path, districts=write_halves(tmp_path / "assam_rc_2024-11.gpkg", ["Lakhipur"] * 2)))
    assert page.locator("tbody button").all_inner_texts() == ["Lakhipur (east)", "Lakhipur (west)"]
    expect(page.locator("#list-title")).to_have_text("Circles to reach first")


@pytest.mark.parametrize("width", [360, 1366])
def test_axe_finds_nothing_serious(demo, visit, width):
    page = visit(demo, width)
    page.locator("#list button").first.click()
    assert serious_faults(page) == []


def test_classes_differ_in_grey_by_shade_or_by_pattern():
    def look(ink):
        return Image.new("RGB", (1, 1), ink.colour).convert("L").getpixel((0, 0)), ink.pattern

    inks = class_inks(dict.fromkeys(FloodClass, 1)).values()
    for (grey, pattern), (other_grey, other_pattern) in combinations(map(look, inks), 2):
        assert abs(grey - other_grey) >= 35 or pattern != other_pattern


def test_the_demo_prints_on_one_sheet_with_dates_and_not_ages(demo, visit):
    (sheet,) = printed(visit(demo))
    text = sheet.get_textpage().get_text_range()
    assert sheet.get_size() == pytest.approx((595, 842), abs=1)
    assert re.search("4 Jul 2024, 17:27 IST.*3 places in water or possibly cut off.*not been checked", text, re.S)
    assert " ago" not in text
    assert (np.array(sheet.render().to_pil().convert("RGBA")) == COLOURS[FloodClass.FLOOD]).all(axis=2).sum() > 2000


def test_indian_scripts_are_shaped_for_the_picture():
    """The vowel sign i is typed after its consonant and drawn before it, and ksha is one letter of three."""
    for consonant, vowel, conjunct in (("क", "ि", "क्ष"), ("ৰ", "ি", "ক্ষ")):
        glyphs, alone = ([glyph.number for glyph in shape(text)[0]] for text in (consonant + vowel, consonant))
        assert glyphs[1:] == alone
        assert len(shape(conjunct)[0]) == 1
    names = "ধুবুৰী पटना ਪਟਿਆਲਾ સુરત କଟକ கடலூர் గుంటూరు ಉಡುಪಿ കൊല്ലം ꯏꯝꯐꯥꯜ ᱥᱟᱱᱛᱟᱲᱤ سرینگر Nāgaon"
    assert all(glyph.number for glyph in shape(names)[0])
    assert lettered(names, 16).getextrema() == (0, 255)


def test_the_picture_has_the_units_the_first_places_and_the_share_observed(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(quicklook, "lettered", lambda text, *style: written.append(text) or lettered(text, *style))
    places = write_layer(tmp_path / "p.gpkg", [shapely.Point(160, 165)], ["रामपुर"])
    scene = write_radar(tmp_path / "S1A_IW_GRDH_1SDV_20240704T115700.tif")
    mapped(
        tmp_path, scene=scene, places=places, districts=write_halves(tmp_path / "d.gpkg", ("পশ্চিম", "পূব")), title="বান"
    )
    wanted = {
        "বান",
        "रामपुर",
        "পশ্চিম",
        "70.1 ha",
        "100%",
        "of the image observed",
        "Contains modified Copernicus Sentinel data 2024",
    }
    assert wanted <= {*written}


@pytest.mark.parametrize(
    ("values", "headline"),
    [
        (radar(), "100 ha of water, rivers included"),
        (radar(square(side=0)), "No water seen"),
        (radar() * np.nan, "Nothing was observed"),
    ],
)
def test_without_a_reference_nothing_is_called_flood(tmp_path, visit, values, headline):
    scene = write(tmp_path / "a.tif", values, ("VV", "VH"))
    page = visit(mapped(tmp_path, scene=scene, districts=write_halves(tmp_path / "d.gpkg")))
    expect(page.locator("h1")).to_have_text(headline)
    expect(page.locator("header")).to_contain_text("Pass time unknown")
    expect(page.locator(".caveats")).to_contain_text("under-reports water in towns")
    assert "Flood, ha" not in page.locator("main").inner_text()


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.scale(1, -1), Affine.rotation(90), Affine.rotation(180)])
def test_north_is_up_whichever_way_the_pixels_lie(tmp_path, visit, turn):
    transform = UTM @ Affine.translation(128, 128) @ turn @ Affine.translation(-128, -128)
    east, north = transform @ tuple(np.indices((256, 256))[::-1] + 0.5)
    scene = write_radar(tmp_path / "a.tif", (east > 501_280) & (north > 2_898_720), transform=transform)
    result = mapped(tmp_path, scene=scene)
    page, corners = visit(result), [(190, 60), (60, 60), (190, 190), (60, 190)]
    assert [colour_at(page, *at) == COLOURS[FloodClass.WATER] for at in corners] == [True, False, False, False]
    with Image.open(result.folder / "quicklook.png") as picture:
        pixels = np.array(picture.convert("RGBA"))
    # The map starts at the first row that has no white.
    top = np.flatnonzero((pixels[:, 20:820, :3] < 255).any(axis=2).mean(axis=1) > 0.99)[0]
    shown = [tuple(pixels[top + 3 * y, 20 + 3 * x]) for x, y in corners]
    assert [colour == COLOURS[FloodClass.WATER] for colour in shown] == [True, False, False, False]


def test_a_wide_speckled_scene_stays_under_the_limit(tmp_path, visit):
    rng = np.random.default_rng(0)
    water = rng.random((1100, 9000)) < 0.15
    water[:, :8500] |= np.arange(1100)[:, None] > 900
    scene = write(tmp_path / "a.tif", radar(water) + rng.normal(0, 1, water.shape).astype("float32"), ("VV", "VH"))
    result = mapped(tmp_path, "vectorize.min_area_ha=0.1", scene=scene)
    assert (result.folder / "report.html").stat().st_size < 5e6
    expect(visit(result).locator("#detail")).to_contain_text("drawn at 20 m")


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), max_size=30), max_size=9), st.integers(0, 99)
)
def test_thinned_lines_fit_their_budget_and_keep_only_their_own_points(lines, budget):
    shapes = np.array([shapely.LineString(line if len(line) > 1 else None) for line in lines], object)
    paths = Paths.of_lines(shapes, np.arange(len(lines))).fit(budget, 2)
    assert paths.sizes.sum() == len(paths.points) <= budget
    for point, owner in zip(paths.points.tolist(), np.repeat(paths.owners, paths.sizes), strict=True):
        assert tuple(point) in lines[owner]


def test_a_briefing_of_one_pass_gives_one_time_and_names_the_districts_that_it_did_not_see(tmp_path, visit):
    scenes = [write_radar(tmp_path / f"S1_20240704T11{minute}00.tif") for minute in (56, 57)]
    shapes = [shapely.box(0, 0, 256, 256), shapely.box(400, 0, 600, 256)]
    districts = write_layer(tmp_path / "districts.gpkg", shapes, ["Near", "Far"])
    page = visit(
        map_scene(scenes, tmp_path, mosaic="pass", overrides=["segment.method=threshold"], districts=districts)
    )
    expect(page.locator(".when")).to_contain_text(
        re.compile("Not seen at all: 1 of 2 districts.*Seen 4 Jul 2024, 17:27")
    )
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#paper")).to_contain_text("Not seen, and so unknown: Far.")


def test_the_people_at_the_top_are_as_many_as_in_the_table(tmp_path):
    """There are 5.6 in flood and 5.6 in seasonal water, so their sum is 11 and not 12."""
    people = write(tmp_path / "people.tif", square().astype("float32") * 11.2 / 10_000)
    usual = write(tmp_path / "occurrence.tif", np.tile(np.repeat(np.uint8([0, 30]), 128), (256, 1)))
    district = write_layer(tmp_path / "district.geojson", [shapely.box(0, 0, 256, 256)], ["All"])
    result = mapped(tmp_path, population=people, reference_water=usual, districts=district)
    assert table(result)[0]["people_in_any_water"] == 11
    assert re.search(r">11</\w+> people in water", (result.folder / "report.html").read_text("utf-8"))
