"""`floodvit status`, and `--watch`."""

import json
import subprocess
import sys

import filelock

from floodvit.batch import ledger
from floodvit.cli import batch, main
from tests.batch.office import ago, named


def test_status_shows_the_backlog_and_failures_and_turns_stale(office, capsys, wait):
    assert main(["status", str(office.out)]) == 2
    office.put(named(5))
    (office.inbox / "bad.tif").write_text("text"), (office.inbox / "empty.tif").touch()
    office.run()
    capsys.readouterr()
    assert main(["status", "-o", str(office.out), "--json"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert (status["delivered"], status["newest_pass_utc"]) == (1, f"{ago(5):%Y-%m-%dT%H:%M:%SZ}")
    assert [entry["name"] for key in ("backlog", "failures") for entry in status[key]] == ["empty.tif", "bad.tif"]
    assert main(["status", str(office.out), "max_data_age_h=4"]) == 1
    assert "STALE. No pass from the last 4 h" in capsys.readouterr().out
    wait(4 * 3600)
    assert main(["status", str(office.out)]) == 1
    text = capsys.readouterr().out
    assert f"STALE. No run on {office.inbox}" in text
    assert "bad.tif: not a readable GeoTIFF" in text


def test_one_source_that_works_does_not_hide_one_that_is_down(office):
    office.run(source=office.folder / "unmounted")
    office.run()
    assert ["unmounted" in reason for reason in office.status["reasons"]] == [True]


def test_a_run_gives_up_waiting_for_another_but_status_does_not_wait(office, capsys):
    office.run()
    with filelock.FileLock(office.out / ".floodvit/lock"):
        assert office.run("batch.wait_s=0") == 1
        assert not office.status["stale"]
    assert "another run" in capsys.readouterr().err


def test_status_is_not_locked_out_by_a_write_larger_than_sqlites_cache(office, monkeypatch):
    office.run()
    monkeypatch.setattr(ledger, "_BUSY_S", 0)
    with ledger.open_ledger(office.out, create=False) as writer:
        writer.run("INSERT INTO spans VALUES ('large', randomblob(10000000))")
        assert not office.status["stale"]
        assert writer.one("PRAGMA synchronous")[0] == 3  # EXTRA


def test_a_watch_takes_what_arrives_and_outlasts_a_failed_run(office, monkeypatch, capsys):
    away = office.folder / "away"
    happenings = [
        lambda: (office.put(named(5)), office.reference.rename(away)),
        lambda: away.rename(office.reference),
    ]

    def sleep(seconds):
        if not happenings:
            raise KeyboardInterrupt
        happenings.pop(0)()

    monkeypatch.setattr(batch.time, "sleep", sleep)
    assert (office.run("--watch"), office.delivered) == (1, [named(5)])
    assert "pond.geojson" in capsys.readouterr().err
    assert office.run("--watch", source=office.folder / "mistyped") == 2


def test_a_run_with_nothing_new_loads_nothing_heavy(office):
    office.put(named(5))
    office.run()
    program = "import sys; from floodvit.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, *office.words()], text=True).split()
    assert "floodvit.batch.run" in loaded
    assert not {"torch", "openvino", "pandas", "pystac", "apprise", "distributed", "jinja2"} & set(loaded)


def test_a_long_wait_for_a_pass_is_told_in_days(office, capsys):
    office.put(named(14 * 24))
    office.run()
    assert main(["status", str(office.out)]) == 1
    assert "STALE. No pass from the last 13 days has been mapped." in capsys.readouterr().out
