"""Kills, full disks and runs that overlap. Nothing may be lost, doubled or half published."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import rasterio

from floodvit import pipeline
from floodvit.products.publish.manifest import edited_files
from floodvit.stages.fuse import Fusion
from tests.batch import children
from tests.batch.office import Office, about, named
from tests.scenes import square

KILLS = int(os.environ.get("FLOODVIT_TEST_KILLS", 6))
#: A few more steps than a run takes to map one scene.
_STEPS = 128


def put(office, hours, side):
    """A small scene, whose flood is ``side`` squared over 100 hectares."""
    office.put(named(hours), square((64, 64), 4, 4, side))
    return named(hours)


def assert_in_order(office, sides):
    assert {name: office.summary(name)["area_ha"]["flood"] for name in office.delivered} == {
        name: about(side**2 / 100) for name, side in sides.items()
    }
    assert office.sql("SELECT folder FROM acquisitions WHERE NOT withdrawn ORDER BY folder") == [*zip(sorted(sides))]
    assert office.whole["flood_ha"] == about(sides[max(sides)] ** 2 / 100)
    assert office.whole["maximum_ha"] == about(max(sides.values()) ** 2 / 100)
    assert office.cells("latest")[1] == about(sides[max(sides)] ** 2 / 100)
    assert office.now.area_ha["flood"] == about(sides[max(sides)] ** 2 / 100)
    with rasterio.open(office.out / "event/last_wet.vrt") as dates:
        assert (dates.read(1) > 0).sum() * 0.04 == about(max(sides.values()) ** 2 / 100)
    assert [path.name for path in office.out.glob("event/*") if path.name[0] == "." or path.name == "edited"] == []
    page = (office.out / "index.html").read_text()
    assert page.endswith("</html>")
    assert [page.count(f"{name}/report.html") for name in sides] == [1] * len(sides)
    assert list((office.out / ".floodvit/staging").iterdir()) == []
    assert office.sql("PRAGMA integrity_check") == [("ok",)]


def test_kills_at_random_moments(office, services):
    (alerts := office.folder / "alerts.txt").write_text(f"{services.url}/hook")
    words = "alerts.flood_ha=[0.1]", "alerts.repeat=true"
    command, chance, sides, kills, hours = office.words(*words, "--alerts", alerts), random.Random(0), {}, 0, 70
    while kills < KILLS:
        # Every third scene or so is a correction of the one before.
        hours -= 0.6 * (not sides or chance.random() > 0.3)
        side = chance.choice([side for side in range(10, 58, 2) if side != sides.get(named(hours))])
        sides[put(office, hours, side)] = side
        death = {"step": chance.randrange(_STEPS), "delay": chance.choice([0, chance.uniform(0, 0.01)])}
        kills += children.finish(children.start(command, **death)) == -signal.SIGKILL
        assert set(office.delivered) <= set(sides)
        assert not (office.out / "event/now").exists() or office.now
        assert office.run(*words, "--alerts", alerts) == 0
        assert_in_order(office, sides)
    # A kill between sending an alert and noting so repeats it, under the same id.
    assert len({alert["id"] for alert in services.received["hook"]}) == len(sides)


@pytest.mark.parametrize(
    ("at", "step"), [("copytree", 0), (".inode-", 0), ("os.rename", 1), ("commit in deliver_staged", 0)]
)
def test_a_kill_in_the_midst_of_a_correction_keeps_the_users_files(office, at, step):
    name = put(office, 5, 40)
    office.run()
    (office.out / name / "notes.txt").write_text("mine")
    (office.out / name / "link").symlink_to("notes.txt")
    put(office, 5, 20)
    assert children.finish(children.start(office.words(), at=at, step=step)) == -signal.SIGKILL
    assert office.sql("SELECT count(*) FROM acquisitions WHERE staged IS NOT NULL") == [(1,)]
    assert office.run() == 0
    assert_in_order(office, {name: 20})
    assert (office.out / name / "link").read_text() == "mine"


@pytest.mark.parametrize(
    ("at", "step"),
    [*((".now-", step) for step in range(8)), ("commit in update", 1), ("event/districts.csv", 0), ("/duration/", 0)],
)
def test_a_kill_while_the_events_files_are_replaced_leaves_them_whole_and_loses_no_edit(office, at, step):
    sides = {put(office, 30, 20): 20}
    office.run()
    (office.out / "event/now/notes.txt").write_text("mine")
    for name in ("event/now/districts.csv", "event/districts.csv"):
        (office.out / name).write_text("evacuated")
    sides[put(office, 5, 40)] = 40
    assert children.finish(children.start(office.words(), at=at, step=step)) == -signal.SIGKILL
    summary = office.summary("event/now")
    assert set(edited_files(office.out / "event/now", summary)) <= {"districts.csv"}
    assert all((office.out / "event/now" / name).exists() for name in summary["files"])
    assert office.run() == 0
    kept = {path.parent.name == "now": path.read_text() for path in office.out.glob("event/edited/**/*.*")}
    assert (kept, (office.now.folder / "notes.txt").read_text()) == ({True: "evacuated", False: "evacuated"}, "mine")
    shutil.rmtree(office.out / "event/edited")
    assert_in_order(office, sides)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=["full", "killed"])
def test_the_totals_and_alerts_do_not_wait_for_a_delivery_that_cannot_be_made(office, told, monkeypatch, error):
    sides = {put(office, 30, 20): 20}
    office.run()
    sides[put(office, 5, 40)] = 40
    with monkeypatch.context() as patch:
        patch.setattr("floodvit.batch.event.now.write_table", mock.Mock(side_effect=error))
        assert [office.run("alerts.flood_ha=[10]") for _ in range(3)] == [1] * 3
    assert (office.whole["flood_ha"], office.now.area_ha["flood"]) == (about(16), about(4))
    assert [(alert["flood_ha"], alert["sheet"]) for alert in told] == [(about(16), None)]
    assert (office.status["stale"], "evacuation list is out of date" in office.page) == (True, True)
    assert (office.run("alerts.flood_ha=[10]"), office.status["stale"], len(told)) == (0, False, 1)
    assert_in_order(office, sides)


def test_a_map_that_was_recorded_but_then_lost_is_made_again(office):
    name = put(office, 5, 40)
    children.finish(children.start(office.words(), at="os.rename", step=0))
    assert office.sql("SELECT count(*) FROM acquisitions") == [(1,)]
    shutil.rmtree(office.out / ".floodvit/staging")
    assert office.run() == 0
    assert_in_order(office, {name: 40})


def test_a_scene_that_kills_every_run_goes_last_and_is_then_set_aside(office, monkeypatch, capsys):
    deadly, good = put(office, 30, 20), put(office, 5, 40)
    real = Fusion.open

    def open_fusion(scene, *rest):
        if scene.name == deadly:
            raise KeyboardInterrupt
        return real(scene, *rest)

    monkeypatch.setattr(Fusion, "open", open_fusion)
    assert [office.run("batch.interruptions=2") for _ in range(2)] == [1, 1]
    assert f"{good}/report.html" in (office.out / "index.html").read_text()
    assert [office.run("batch.interruptions=2") for _ in range(2)] == [1, 0]
    assert f"{deadly}.tif: set aside" in capsys.readouterr().err
    assert_in_order(office, {good: 40})


def test_two_runs_at_once_deliver_and_alert_once(office, services):
    (alerts := office.folder / "alerts.txt").write_text(f"{services.url}/hook")
    sides = {put(office, hours, side): side for hours, side in ((30, 20), (5, 40))}
    command = office.words("alerts.flood_ha=[10]", "--alerts", alerts)
    assert list(map(children.finish, [children.start(command) for _ in range(2)])) == [0, 0]
    assert_in_order(office, sides)
    assert (len(services.received["hook"]), office.sql("SELECT count(*) FROM acquisitions")) == (1, [(2,)])


def test_an_error_of_the_machine_uses_no_attempt(office, monkeypatch, capsys):
    sides = {put(office, hours, 10 + 2 * hours): 10 + 2 * hours for hours in range(1, 5)}

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "write_manifest", full_disk)
        assert (office.run("batch.attempts=1"), office.delivered, office.status["stale"]) == (1, [], True)
    assert capsys.readouterr().err.count("No space left") == 3
    assert office.run("batch.attempts=1") == 0
    assert_in_order(office, sides)


def test_a_disk_that_is_really_full_or_read_only(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.call([*private, "mount", "-t", "tmpfs", "tmpfs", tmp_path]):
        pytest.skip("a small disk cannot be mounted here")
    subprocess.run([*private, sys.executable, "-m", __name__, tmp_path], cwd=Path(__file__).parents[2], check=True)


def _fill_a_small_disk(folder):
    office, sides = Office(folder), {}
    office.out.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", office.out], check=True)
    for number, kilobytes in enumerate((0, 0, 40, 200, 900)):
        sides[put(office, 50 - number, 20 + 2 * number)] = 20 + 2 * number
        (filler := office.out / "filler").write_bytes(bytes(shutil.disk_usage(office.out).free - 1024 * kilobytes))
        assert office.run("batch.attempts=1") != 0
        assert office.delivered == sorted(sides)[:-1]
        filler.unlink()
        assert office.run("batch.attempts=1") == 0
        assert_in_order(office, sides)
    # With a little more room the scene is delivered, and the disk fills while the event's files are written.
    statuses = set()
    for number, kilobytes in enumerate(range(1200, 3000, 300)):
        sides[put(office, 40 - number, 30 + 2 * number)] = 30 + 2 * number
        filler.write_bytes(bytes(shutil.disk_usage(office.out).free - 1024 * kilobytes))
        statuses.add((office.run("batch.attempts=1"), office.delivered == sorted(sides)))
        assert office.now
        filler.unlink()
        assert office.run("batch.attempts=1") == 0
        assert_in_order(office, sides)
    assert (1, True) in statuses
    sides[put(office, 5, 50)] = 50
    for mode, status in (("ro", 2), ("rw", 0)):
        subprocess.run(["mount", "--options-mode=ignore", "-o", f"remount,{mode}", office.out], check=True)
        assert office.run("batch.attempts=1") == status
        assert office.status["delivered"] == len(sides) - (mode == "ro")
    assert_in_order(office, sides)


if __name__ == "__main__":
    _fill_a_small_disk(Path(sys.argv[1]))
