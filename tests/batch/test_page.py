"""The event's page, in a real browser."""

import re
import shutil

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from floodvit.products.publish.report.themes import RAMP
from tests.batch.office import Office, ago, named
from tests.browser import overflow, printed, screenshot, serious_faults
from tests.layers import HOSTILE, write_layer
from tests.publish.test_report import colour_at
from tests.scenes import square

VILLAGES = {"Left": (85, 120), "Stays": (140, 120), "रामपुर": (192, 120), "Dry": (220, 30)}


@pytest.fixture(scope="module")
def event(tmp_path_factory):
    """Two passes, four days apart, between which the flood moves east and grows. A strip lies in no district."""
    office = Office(tmp_path_factory.mktemp("event"))
    write_layer(office.districts, [shapely.box(0, 0, 128, 256), shapely.box(128, 0, 210, 256)], [HOSTILE, "ধুবুৰী"])
    places = write_layer(office.folder / "villages.geojson", shapely.points([*VILLAGES.values()]), [*VILLAGES])
    (
        office.put(named(196, " #1 %41_20240704T115725_054614_06A5E1_9C2B_Orb_Cal_TC"), square(left=60)),
        office.put(named(100), square(left=110, side=120)),
    )
    assert office.run("--places", places, "event.max_data_age_h=120") == 0
    return office


def test_the_top_gives_the_districts_total_its_age_and_what_has_changed(event, visit):
    page = visit(event.out / "index.html", 390, 800)
    expect(page.locator("h1")).to_have_text("120 ha flooded")
    expect(page.locator("header")).to_contain_text(re.compile(r"Outside the districts: 24\.\d ha more"))
    expect(page.locator("#newest")).to_contain_text("4 days ago")
    expect(page.locator("#changes")).to_contain_text(
        re.compile(r"flood is rising.*1 newly in water: रामपुर\.\s+1 no longer in water: Left\.", re.S)
    )
    assert page.locator(".districts tbody button").all_inner_texts() == [
        "ধুবুৰী",
        HOSTILE[:79] + "…" * (len(HOSTILE) > 80),
    ]
    assert (page.locator(".districts .chart").count(), page.locator(".days li").count()) == (2, 2)
    assert (page.evaluate("window.hacked"), overflow(page)) == (None, 0)
    page.locator("#changes button").first.click()
    expect(page.locator("#card")).to_contain_text(re.compile("रामपुर.*In water"))
    assert "<h1>120 ha flooded</h1>" in (event.now.folder / "report.html").read_text(encoding="utf-8")
    assert serious_faults(page) == []


def test_the_map_shows_change_and_duration_and_a_refresh_keeps_the_view(event, visit):
    page = visit(event.out / "index.html")
    page.get_by_label("Days under water").check()
    assert [colour_at(page, *at)[:3] for at in ((120, 150), (75, 150))] == [RAMP[1], RAMP[0]]
    page.get_by_label("Change", exact=True).check()
    assert [colour_at(page, *at)[:3] for at in ((220, 170), (120, 150))] == [(150, 0, 75), (230, 159, 0)]
    page.locator(".districts tbody button").first.click()
    page.click(".leaflet-control-zoom-in")
    expect(page).to_have_url(re.compile("view="))
    page.mouse.move(0, 0)
    before = np.array(screenshot(page.locator("#map")))
    page.reload()
    expect(page.locator("#card h2")).to_have_text("ধুবুৰী")
    assert (np.array(screenshot(page.locator("#map"))) == before).all(axis=2).mean() > 0.9


def test_a_district_leads_to_its_villages_and_its_report_and_every_report_leads_back(event, visit):
    page = visit(event.out / "index.html")
    page.locator(".label.unit", has_text="ধুবুৰী").click(force=True)
    assert sorted(page.locator("#list b").all_inner_texts()) == ["Stays", "रामपुर"]
    for link, words in (("#card a >> nth=0", "ধুবুৰী: 98"), (".passes a >> nth=1", "100 ha flooded")):
        page.click(link)
        expect(page.locator("h1")).to_contain_text(words)
        page.get_by_role("link", name="The whole event").click()
        expect(page.locator("h1")).to_have_text("120 ha flooded")


def test_a_districts_sheet_tells_its_own_changes_and_trend(event, visit):
    west, east = (visit(path, 360, 640) for path in sorted(event.out.glob("event/now/sheets/*.html")))
    expect(west.locator("#changes")).to_have_text(
        re.compile(r"falling by 46.*found\s+1 no longer in water: Left\.\s*$", re.S)
    )
    expect(east.locator("#changes")).to_have_text(
        re.compile(r"rising by 66.*found\s+1 newly in water: रामपुर\.\s*$", re.S)
    )
    days = [f"{row['flood_ha']:.1f}" for row in event.situation["history"] if row["name"] == "ধুবুৰী"]
    assert east.locator(".days b span").all_text_contents() == [f" {hectares}" for hectares in days]
    assert east.locator(".briefing tr", has_text="(new)").locator("b").all_inner_texts() == ["रामपुर"]
    assert (west.evaluate("window.hacked"), overflow(east), serious_faults(east)) == (None, 0, [])


def test_a_sheet_tells_of_no_change_in_a_district_that_the_newest_pass_did_not_see(office):
    places = write_layer(office.folder / "villages.geojson", shapely.points([*VILLAGES.values()]), [*VILLAGES])
    office.put(named(30)), office.put(named(5), square()[:, :100])
    assert office.run("--places", places) == 0
    west, east = (path.read_text(encoding="utf-8") for path in sorted(office.out.glob("event/now/sheets/*.html")))
    assert ("found no place changed" in west, 'id="changes"' in east) == (True, False)


def test_a_page_that_nobody_updates_comes_to_say_so(event, visit):
    page = visit(event.out / "index.html")
    expect(page.locator("[data-shown-after]:visible")).to_have_count(0)
    page.add_init_script(f"Date.now = () => {ago(-48).timestamp() * 1000}")
    page.reload()
    expect(page.locator("[data-shown-after]:visible")).to_have_text([re.compile("stopped"), re.compile("No pass")])


def test_it_prints_with_absolute_dates(event, visit):
    text = "".join(sheet.get_textpage().get_text_range() for sheet in printed(visit(event.out / "index.html")))
    assert re.search("newly in water.*2 places in water or possibly cut off.*over time", text, re.S)
    assert " ago" not in text


def test_no_column_is_cut_off_on_paper(event, visit):
    """The width is that of A4 within its margins."""
    page = visit(event.out / "index.html", 710, 1000)
    page.emulate_media(media="print")
    table = page.locator(".districts")
    assert table.locator("thead th").count() == 12
    assert table.bounding_box()["width"] <= 710


def test_without_a_map_the_page_still_gives_the_ledgers_figures(office, visit):
    office.run()
    expect(visit(office.out / "index.html").locator("h1")).to_have_text("No pass yet")
    office.put(named(30))
    office.run()
    shutil.rmtree(office.out / "event/now")
    office.districts.unlink()
    assert office.run() != 0
    page = visit(office.out / "index.html")
    expect(page.locator("header")).to_contain_text(re.compile("100 ha flooded.*30 h ago.*Mapping has stopped", re.S))
    assert page.locator(".districts tbody th").all_inner_texts() == ["East", "West"]
