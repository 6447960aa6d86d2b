import shutil

import apprise
import numpy as np
import pytest
import requests
import shapely
from affine import Affine

from floodvit.batch.channels import Channel
from tests.batch.office import about, named
from tests.layers import write_halves, write_layer
from tests.scenes import UTM, square, write


def test_one_pass_raises_one_alert_for_each_threshold_however_it_arrives(office, told):
    scene = office.put(named(5))
    assert office.run() == 0
    shutil.copy(scene, office.inbox / named(5, "_copy.tif"))
    for hours, side in ((4.99, 100), (4.97, 130), (4.95, 140)):
        office.put(named(hours), square(left=18, side=side), transform=UTM @ Affine.translation(60, 0))
        assert [office.run(), office.run("alerts.repeat=true")] == [0, 0]
    assert [(alert["district"], alert["flood_ha"], alert["threshold_ha"]) for alert in told] == [
        ("East", about(70), 50),
        ("East", about(130), 100),
    ]
    assert (office.out / told[0]["report"]).exists()
    assert told[0]["id"] != told[1]["id"]


def test_an_alert_gives_the_pages_figures_and_says_how_much_of_them_is_new(office, told):
    office.put(named(125))
    office.run()
    south = np.zeros((256, 256), bool)
    south[64:] = True
    office.put(named(5), square(top=0, left=108, side=90), unseen=south)
    office.run()
    (alert,), row = told, office.situation["districts"][0]
    assert [alert[key] for key in ("flood_ha", "observed_pct")] == [row["flood_ha"], row["observed_pct"]]
    assert [alert[key] for key in ("flood_ha", "last_pass_flood_ha", "last_pass_pct")] == [
        about(127.6),
        about(57.6),
        25,
    ]
    assert "Those passes saw 100 % of it. The newest saw 25 %, with 57.6 ha of the flood." in alert["text"]


@pytest.mark.parametrize("names", [("_a", "_b"), ("_b", "_a")])
def test_an_alert_links_to_the_slice_that_saw_the_district(office, told, names):
    office.put(named(5, names[0]), square()[:, :112])
    office.put(named(5, names[1]), square()[:, 108:], transform=UTM @ Affine.translation(108, 0))
    office.run("alerts.base_url=https://floods.example/assam/")
    assert told[0]["report"] == f"{named(5, names[1])}/report.html"
    assert told[0]["text"].endswith(" https://floods.example/assam/event/now/sheets/2_East.html")
    assert (office.out / told[0]["sheet"]).with_suffix(".png").is_file()


@pytest.mark.parametrize("layer", ["places", "population", "empty places", "empty population"])
@pytest.mark.parametrize("kind", ["seasonal_water", "water"])
def test_other_water_alerts_only_where_places_or_people_stand_in_it(office, told, kind, layer):
    # The reference calls the whole square seasonal, or does not reach it.
    occurrence = np.full((256, 256 if kind == "seasonal_water" else 20), 30, "uint8")
    occurrence[:4], occurrence[-4:] = 100, 0
    office.layers[1] = write(office.folder / "occurrence.tif", occurrence)
    column, people = 230 if "empty" in layer else 150, np.zeros((32, 32), "float32")
    people[16, column // 8] = 500
    files = {
        "places": write_layer(office.folder / "villages.geojson", [shapely.Point(column, 130)], ["Majgaon"]),
        "population": write(office.folder / "people.tif", people, transform=UTM @ Affine.scale(8)),
    }
    office.put(named(5))
    assert office.run(f"--{layer.split()[-1]}", files[layer.split()[-1]]) == 0
    assert [(alert["district"], alert[f"{kind}_ha"]) for alert in told] == [("East", about(70))] * (
        "empty" not in layer
    )
    if "empty" not in layer:
        measure, amount = ("places", 1) if layer == "places" else ("people", 500)
        assert office.situation["districts"][0][f"{measure}_in_{kind}"] == amount
        assert office.situation["headline"][f"{measure}_in_any_water"] == amount
        assert told[0]["title"] == "Water in East: 70.1 ha"


def put_seasonal(office):
    occurrence = np.full((256, 256), 30, "uint8")
    occurrence[:4], occurrence[-4:] = 100, 0
    office.layers[1] = write(office.folder / "occurrence.tif", occurrence)


@pytest.mark.parametrize("referenced", [True, False])
def test_a_village_in_other_water_alerts_under_any_threshold_once_until_it_is_seen_dry(office, told, referenced):
    put_seasonal(office)
    office.layers = office.layers[0 if referenced else 2 :]
    village = write_layer(office.folder / "villages.geojson", [shapely.Point(150, 130)], ["Majgaon"])
    counts = []
    for hours, side in ((50, 60), (40, 60), (30, 20), (20, 60), (10, 100)):
        office.put(named(hours), square(top=90, left=110, side=side))
        assert office.run("--places", village) == 0
        counts.append(len(told))
    assert counts == [1, 1, 1, 2, 3]
    assert [alert["threshold_ha"] for alert in told] == [0, 0, 100]
    assert ("with places or people in the water" in told[0]["text"], told[0]["places"][0]["name"]) == (True, "Majgaon")


@pytest.mark.parametrize("layer", ["places", "population"])
def test_a_village_in_flood_alerts_under_any_threshold(office, told, layer):
    people = np.zeros((32, 32), "float32")
    people[16, 18] = 500
    files = {
        "places": write_layer(office.folder / "villages.geojson", [shapely.Point(150, 130)], ["Majgaon"]),
        "population": write(office.folder / "people.tif", people, transform=UTM @ Affine.scale(8)),
    }
    counts = []
    for hours, side in ((50, 20), (30, 60), (10, 60)):
        office.put(named(hours), square(top=90, left=110, side=side))
        assert office.run(f"--{layer}", files[layer]) == 0
        counts.append(len(told))
    assert (counts, told[0]["title"], told[0]["threshold_ha"]) == ([0, 1, 1], "Flood in East: 36.0 ha", 0)


@pytest.mark.parametrize(("more", "expected"), [((), [(100, 1), (0, 2)]), (("--backfill",), [(100, 1)])])
def test_a_pass_that_finds_another_village_in_water_alerts_once_between_thresholds(office, told, more, expected):
    points = [shapely.Point(150, 60), shapely.Point(220, 200)]
    places = "--places", write_layer(office.folder / "villages.geojson", points, ["Majgaon", "Kalpara"])
    office.put(named(50), square(top=10, left=110, side=110))
    office.run(*places)
    office.put(named(30), square(top=10, left=110, side=110) | square(top=180, left=200, side=40))
    assert [office.run(*places, *more), office.run(*places)] == [0, 0]
    assert [(alert["threshold_ha"], alert["in_water"]) for alert in told] == expected
    assert more or "Newly in water: Kalpara." in told[1]["text"]


def test_a_village_in_seasonal_water_alerts_after_the_districts_flood_has(office, told):
    occurrence = np.zeros((256, 256), "uint8")
    occurrence[:4], occurrence[200:] = 100, 30
    office.layers[1] = write(office.folder / "occurrence.tif", occurrence)
    village = write_layer(office.folder / "villages.geojson", [shapely.Point(150, 230)], ["Majgaon"])
    for hours, side in ((30, 0), (5, 40)):
        office.put(named(hours), square() | square(top=210, left=130, side=side))
        assert [office.run("--places", village) for _ in range(2)] == [0, 0]
    assert [(alert["threshold_ha"], alert["in_water"]) for alert in told] == [(50, 0), (0, 1)]


@pytest.mark.parametrize("village", [0, 40])
def test_a_thin_background_of_people_on_a_paddy_raises_none(office, told, village):
    put_seasonal(office)
    people = np.full((32, 32), 0.64, "float32")  # One to the hectare.
    people[16, 18] += village
    office.put(named(5))
    assert office.run("--population", write(office.folder / "people.tif", people, transform=UTM @ Affine.scale(8))) == 0
    east = office.situation["districts"][0]
    assert (east["people_in_seasonal_water"], east["people_settled_in_seasonal_water"]) == (
        70 + village,
        41 * bool(village),
    )
    assert len(told) == bool(village)


@pytest.mark.parametrize(("area", "expected"), [("West", []), ("East", [("East", 1)])])
def test_a_batch_of_one_named_district_counts_and_alerts_for_that_one(office, told, area, expected):
    village = write_layer(office.folder / "villages.geojson", [shapely.Point(150, 130)], ["Majgaon"])
    office.put(named(5))
    assert office.run("--places", village, "--area", area) == 0
    assert [(alert["district"], alert["in_water"]) for alert in told] == expected
    assert office.situation["districts"][0]["name"] == area


def test_a_name_cannot_call_a_whole_channel_or_make_a_link(office, told):
    name = "@everyone <!channel> <@U1> [here](http://a.example)"
    write_halves(office.districts, ("West", name))
    village = write_layer(office.folder / "villages.geojson", [shapely.Point(150, 130)], ["@here"])
    office.put(named(5))
    office.run("--places", village)
    assert told[0]["district"] == name
    assert ("everyone" in told[0]["title"], "here" in told[0]["text"].partition("Most urgent")[2]) == (True, True)
    assert not {*"@<>[]"} & {*told[0]["title"], *told[0]["text"]}


def test_a_district_is_reported_as_it_crosses_each_threshold_and_again_after_it_has_dried(office, told):
    cloud = np.zeros((256, 256), bool)
    cloud[:, 108:] = True
    sides = [(100, None), (100, None), (0, cloud), (101, None), (120, None), (0, None), (100, None)]
    counts = []
    for number, (side, unseen) in enumerate(sides):
        office.put(named(60 - 8 * number), square(side=side), unseen)
        office.run()
        counts.append(len(told))
    assert counts == [1, 1, 1, 1, 2, 2, 3]
    assert [alert["threshold_ha"] for alert in told] == [50, 100, 50]


def test_a_map_that_cannot_alert_for_want_of_a_pass_time_is_an_error_once(office, told, capfd):
    office.put("undated")
    assert ([office.run(), office.run()], office.delivered, told) == ([2, 0], ["undated"], [])
    assert capfd.readouterr().err.count("it can raise no alert") == 1


def test_on_request_every_pass_over_the_threshold_is_reported(office, told):
    for hours in (30, 5):
        office.put(named(hours))
        office.run("alerts.repeat=true"), office.run("alerts.repeat=true", "event.trend_days=9")
    assert len({alert["id"] for alert in told}) == len(told) == 2


def test_backfill_raises_none_and_does_not_silence_the_next_live_pass(office, told):
    office.put(named(200))
    office.run()
    office.put(named(20))
    office.run("--backfill")
    office.put(named(40))  # Recent, but a later pass has already seen its ground.
    office.run()
    office.run("--min-area", 1, "--reprocess")
    assert (told, len(office.delivered)) == ([], 3)
    office.put(named(5))
    office.run()
    assert len(told) == 1


def test_only_the_channel_that_failed_is_tried_again_and_no_address_is_shown(office, services, told, capfd, caplog):
    with (office.folder / "alerts.txt").open("a") as file:
        print(f"json://user:SECRET@127.0.0.1:{services.server_port}/apprise/SECRET", file=file)
    services.faults["hook"], services.faults["apprise"] = [(302,)], [(500, "SECRET"), (500,)]
    office.put(named(5))
    assert (office.run(), office.delivered, office.status["alerts"]["pending"]) == (1, [named(5)], 1)
    assert [office.run() for _ in range(3)] == [1, 0, 0]
    assert [alert["message"] for alert in services.received["apprise"]] == [alert["text"] for alert in told]
    assert office.status["alerts"] == {"sent": 1, "pending": 0, "expired": 0}
    with pytest.raises(SystemExit):
        office.run("--show-config")
    out, err = capfd.readouterr()
    assert "to the address on line 2: not sent (HTTP 302)" in err
    assert "SECRET" not in out + err + caplog.text
    assert not office.holds_anywhere("SECRET")


def test_an_alert_that_could_not_be_sent_for_days_is_dropped(office, services, told, wait):
    services.faults["hook"] = [(503,)]
    office.put(named(5))
    office.run()
    wait(72 * 3600)
    assert (office.run(), told, office.status["alerts"]["expired"]) == (1, [], 1)


@pytest.mark.parametrize(
    "address",
    [
        "tgram:/SECRET",
        "SECRET",
        "https:///SECRET",
        "# SECRET",
        "json://127.0.0.1/a, tgrm://SECRET",
        "http://127.0.0.1/SECRET # the office",
    ],
)
def test_a_mistyped_address_is_refused_at_once(office, told, capfd, address):
    (office.folder / "alerts.txt").write_text(address)
    assert office.run() == 2
    out, err = capfd.readouterr()
    assert ("alerts.txt: " in err, "SECRET" in out + err) == (True, False)


def test_alerts_need_a_reference_or_someone_to_stand_in_the_water(office, told, capsys):
    office.layers = office.layers[2:]
    assert office.run() == 2
    assert "--reference-water" in capsys.readouterr().err


def test_a_chat_services_own_https_address_gets_that_services_format(monkeypatch):
    sent = []
    monkeypatch.delattr(requests, "post")
    monkeypatch.setattr(apprise.Apprise, "notify", lambda self, *words, **_: not sent.append(self[0].service_name))
    channel = Channel(1, f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 64}")
    assert (channel.is_valid(), channel.send({"id": "a", "title": "b", "text": "c"}), sent) == (True, None, ["Discord"])
