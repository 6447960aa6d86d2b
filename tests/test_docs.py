"""The manual's commands, run as written on the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

from floodvit.cli import main
from tests.grd.simulate import Pass, write_dem, zipped
from tests.layers import lonlat, write_halves, write_layer, write_river
from tests.scenes import radar, square, write, write_radar
from tests.stages.test_terrain import terrace

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
#: Not floodvit's own commands, or ones that would run these very tests.
OTHERS = r"(source|curl|sudo|git) |make (setup|test|lint)$"
#: These download, or train at full length. Their options and settings are checked, and other tests run the rest.
SETTINGS_ONLY = r"floodvit batch https:|floodvit train(?! my_chips --finetune)|floodvit evaluate chips/"
#: Added to a command, so that it neither waits, downloads nor takes minutes.
HURRY = {"batch": ["batch.settle_s=0", "batch.patience_s=0"], "train": ["fit.steps_per_epoch=1"]}
HURRY["status"] = ["max_data_age_h=null"]
HURRY["context"] = ["--download=none"]


def blocks(page, language):
    return [code for kind, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.S) if kind == language]


def commands(page):
    for line in "".join(blocks(page, "")).replace("\\\n", "").replace("$SETTINGS", "").splitlines():
        words = shlex.split(line, comments=True)
        if words and not re.match(OTHERS, " ".join(words)):
            if words[0] == "make":
                # The Makefile passes on DATA and ARGS.
                words = ["floodvit", words[1], *(part for word in words[2:] for part in word.partition("=")[2].split())]
            yield words


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = write_radar(tmp_path / "scene.tif")
    (tmp_path / "inbox").mkdir()
    for copy in ("India_1050276_S1Hand.tif", "inbox/S1_20240704T115700_a.tif"):
        shutil.copy(scene, copy)
    write_river(tmp_path / "water.tif")
    write(tmp_path / "official.tif", square(left=90).astype("uint8"))
    write(tmp_path / "dem.tif", terrace())
    write(tmp_path / "people.tif", np.ones((256, 256), "float32"))
    for name in ("districts", "wards"):
        write_halves(tmp_path / f"{name}.geojson", ("Barpeta", "East") if name == "districts" else ("West", "East"))
    write_layer(tmp_path / "roads.gpkg", [shapely.LineString([(0, 90), (256, 90)])])
    write_layer(tmp_path / "corrections.geojson", [shapely.box(80, 80, 99, 99)], verdict=["dry"])
    for name, at in (("villages", (100, 150)), ("ghats", (70, 100))):
        Path(f"{name}.csv").write_text("name,longitude,latitude\nHere,{},{}\n".format(*lonlat(*at)))
    Path("chips").mkdir()
    for name in ("sen1floods11", "sen1floods11-noisy", "optical-water", "eurosat", "cloudy-clear"):
        Path("chips", name).symlink_to("../my_chips")
    Path("alerts.txt").write_text("http://127.0.0.1:9/never-called")
    for number in range(5):
        water = square((64, 64), 4 * number, 9, 30)
        write(tmp_path / f"my_chips/images/c{number}.tif", radar(water), ("VV", "VH"))
        write(tmp_path / f"my_chips/labels/c{number}.tif", water.astype("int16"))


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_the_commands_work_in_order(page, files):
    for program, command, *words in commands(page):
        assert program == "floodvit"
        if re.match(SETTINGS_ONLY, " ".join([program, command, *words])):
            with pytest.raises(SystemExit, match="0"):
                main([command, *words, "--show-config"])
        else:
            if "S1C_IW_GRDH_*.zip" in words:
                words[words.index("S1C_IW_GRDH_*.zip")] = str(zipped(Pass().write(Path.cwd())))
                # The folder was stocked without downloads.
                words += ["--dem", str(write_dem(Path("heights.tif")))]
            assert main([command, *words, *HURRY.get(command, [])]) == 0, words
    for code in blocks(page, "python"):
        exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
