"""The files that an operator copies."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from floodvit.cli import main
from tests.batch.office import named
from tests.scenes import square, write

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.mark.parametrize("name", ["floodvit.service", "crontab"])
def test_the_scheduled_command_takes_the_example_settings_and_overrides_prevail(name, capsys):
    text = (
        (PIPELINES / name).read_text().replace("/etc/floodvit/assam.yaml", shlex.quote(str(PIPELINES / "assam.yaml")))
    )
    words = shlex.split(re.search(r"bin/floodvit (batch [^>\n]*)", text)[1])
    with pytest.raises(SystemExit):
        main([*words, "alerts.flood_ha=[7]", "-o", "elsewhere", "--show-config"])
    shown = yaml.safe_load(capsys.readouterr().out)
    assert (shown["alerts"]["file"], shown["alerts"]["flood_ha"]) == ("/etc/floodvit/alerts.txt", [7])
    assert (shown["output_dir"], shown["batch"]["settle_s"]) == ("elsewhere", 120)


def test_systemd_accepts_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on the PATH")
    for unit in PIPELINES.glob("floodvit.*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/floodvit/bin/floodvit", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (checked.returncode, "floodvit." in checked.stderr) == (0, False), checked.stderr


def test_a_worker_may_use_most_of_a_machine_with_many_cores(tmp_path):
    memory = pytest.importorskip("distributed.worker_memory", reason="the dask extra is not installed")
    (tmp_path / "dask").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "dask").chmod(0o700)
    command = ["bash", PIPELINES / "cluster.sh", "worker", "127.0.0.1"]
    words = subprocess.check_output(command, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, text=True).split()
    limit, threads = (words[words.index(option) + 1] for option in ("--memory-limit", "--nthreads"))
    assert memory.parse_memory_limit(limit, int(threads), 32, logger=logging.root) > 0.8 * memory.system.MEMORY_LIMIT


def test_the_manuals_first_commands_work_as_written(office, services, monkeypatch, wait):
    folder, _, status = (PIPELINES.parent / "docs/batch.md").read_text().split("```")[1].strip().splitlines()
    monkeypatch.chdir(office.folder)
    office.put(named(5), square(side=140))
    office.inbox.rename("inbox")
    write(office.folder / "water.tif", square(side=2).astype("uint8"))
    Path("alerts.txt").write_text(f"{services.url}/hook")
    wait(121)
    assert main([*folder.split()[1:], "segment.method=threshold"]) == 0
    assert main(status.split()[1:]) == 0
    assert [alert["district"] for alert in services.received["hook"]] == ["East"]
