"""Each form that a GRD comes in, each command that takes one, and what is refused."""

import json
import re
import shlex
import zipfile

import numpy as np
import pytest
import rasterio

from floodvit.cli import main
from floodvit.config import load_config
from floodvit.errors import InputError
from floodvit.sources import InspectConfig, locate_scene
from floodvit.sources.grd import measurement
from floodvit.sources.grd.zipped import open_deflated
from tests.grd.simulate import DESCENDING, NAME, Pass, box, plain, write_dem, zipped
from tests.scenes import band, opened, optical, thresholded, write

AREA = box(1500)
COG = {"tiled": True, "compress": "zstd"}


@pytest.fixture
def dem(tmp_path):
    return write_dem(tmp_path / "layers/dem.tif")


def aws(folder):
    return Pass().write(folder, "iw-{}", name=NAME, **COG)


def item(top, root=""):
    """As Earth Search writes it: with no annotation among its assets."""
    hrefs = {label: f"measurement/iw-{label}.tiff" for label in ("vv", "vh")}
    hrefs |= {
        "schema-noise-vv": "annotation/calibration/noise-iw-vv.xml",
        "schema-product-vv": "annotation/rfi/rfi-iw-vv.xml",
    }
    assets = {key: {"href": root.format(href) or href} for key, href in hrefs.items()}
    properties = {"datetime": "2024-07-04T11:57:00Z", "platform": "sentinel-1a"}
    (path := top / "item.json").write_text(
        json.dumps({"type": "Feature", "id": NAME, "properties": properties, "assets": assets})
    )
    return path


FORMS = {
    "manifest": lambda folder: Pass().write(folder) / "manifest.safe",
    "one image": lambda folder: next(Pass().write(folder).glob("measurement/*vh*")),
    "zip": lambda folder: zipped(Pass().write(folder)),
    "stored zip": lambda folder: zipped(Pass().write(folder), zipfile.ZIP_STORED),
    "big-endian zip": lambda folder: zipped(Pass().write(folder, endianness="big")),
    "COG": lambda folder: Pass().write(folder, "s1a-iw-grd-{}-20240704t115700-001-cog", **COG),
    "zipped COG": lambda folder: zipped(Pass().write(folder, "s1a-iw-grd-{}-20240704t115700-001-cog", **COG)),
    "AWS": aws,
    "STAC item": lambda folder: item(aws(folder)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_safe_folder_does(tmp_path, dem, form):
    scene = opened(FORMS[form](tmp_path / "form"), dem=[dem])
    assert (scene.name, scene.band_names) == (NAME, ("copol", "crosspol"))
    assert scene.pass_facts["acquired_utc"] == "2024-07-04T11:57:00Z"
    np.testing.assert_array_equal(scene.read().values, opened(Pass().write(tmp_path), dem=[dem]).read().values)


def test_a_remote_item_is_read_with_its_token_and_only_in_part(tmp_path, dem, server):
    top = Pass(terrain=plain, shape=(2400, 2400), first_line=-1200).write(server.root, "iw-{}", name=NAME, tiled=True)
    server.demand("sig=secret")
    source = item(top, f"{server.url}/{NAME}/{{}}?sig=secret")
    values = opened(source, dem=[write_dem(tmp_path / "plain.tif", plain)], bbox=box(400)).read().values
    assert np.abs(values[0] + 22).max() < 0.4
    assert sum(size for name, _, size in server.requests() if name == "iw-vv.tiff") < 2400**2 * 2 / 4


@pytest.mark.parametrize("flown", [Pass(), Pass(DESCENDING)])
def test_a_zip_too_large_to_hold_is_read_again_but_seldom(tmp_path, dem, monkeypatch, flown):
    top = flown.write(tmp_path)
    expected, lines, held = opened(top, dem=[dem]).read().values, [], []
    monkeypatch.setattr("floodvit.sources.grd.zipped._CHECKPOINT_BYTES", 20_000)
    monkeypatch.setattr("floodvit.sources.scene._STRIP_ROWS", 16)
    monkeypatch.setattr(measurement._PlainImage, "block", (16, 32))
    monkeypatch.setattr(measurement, "_HELD_PIXELS", 25_000)
    load_row = measurement.Measurement._load_row

    def counted(self, row, columns):
        load_row(self, row, columns)
        lines.append(16), held.append(sum(dn.size for dn in self._held.values()))

    monkeypatch.setattr(measurement.Measurement, "_load_row", counted)
    strips = [pixels.values for pixels in opened(zipped(top), dem=[dem]).strips()]
    np.testing.assert_allclose(np.concatenate(strips, axis=1), expected, atol=1e-3)
    assert sum(lines) < 2 * 560 * 4 and max(held) < 560 * 640 / 2


def test_a_deflated_member_reads_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr("floodvit.sources.grd.zipped._CHECKPOINT_BYTES", 50_000)
    rng = np.random.default_rng(0)
    content = rng.integers(0, 9, 10**6, np.uint8).tobytes() + bytes(10**6)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/a", content)
    with open_deflated(f"/vsizip/{tmp_path.as_posix()}/a.zip/in/a") as member:
        for start in [*rng.integers(0, len(content), 40).tolist(), len(content) - 5, 0]:
            member.seek(start)
            assert member.read(300_000) == content[start : start + 300_000]


def test_one_polarisation_is_mapped_with_a_warning(tmp_path, dem):
    top = Pass().write(tmp_path, numbers={"vv": Pass().numbers()["vv"]})
    result = thresholded(top, tmp_path / "out", f"ingest.dem=[{dem}]")
    assert result.area_ha["water"] == pytest.approx(100, abs=4)
    assert any("one polarisation" in warning for warning in result.summary["warnings"])


def _cut(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def _edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def _with_a_wrong_crc(top, method=zipfile.ZIP_DEFLATED):
    path, image = zipped(top, method), next(top.glob("measurement/*vh*"))
    crc = zipfile.crc32(image.read_bytes()).to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(crc, b"oops"))
    return path


def one(top, pattern):
    return next(top.glob(pattern))


ENDLESS = "<noiseRangeVectorList>" + "<noiseRangeVector/>" * 40_000
FAULTS = {
    "truncated zip": (lambda top: _cut(zipped(top)), "truncated"),
    "damaged zip": (_with_a_wrong_crc, "truncated or damaged"),
    "truncated image": (lambda top: _cut(one(top, "measurement/*vh*")), "truncated"),
    "truncated image in a zip": (lambda top: _cut(one(top, "measurement/*vh*")) and zipped(top), "truncated"),
    "empty image": (lambda top: _cut(one(top, "measurement/*vh*"), 0), "not a readable GeoTIFF"),
    "resized image": (lambda top: write(one(top, "measurement/*vh*"), np.ones((9, 9), "uint16")), "annotation says"),
    "no noise table": (lambda top: one(top, "**/noise*vh*").unlink(), "noise-s1a-iw-grd-vh.* is missing"),
    "no calibration": (lambda top: one(top, "**/calibration-*vv*").unlink(), "calibration-s1a.* is missing"),
    "no annotation": (lambda top: one(top, "annotation/*vv*").unlink(), "annotation/s1a.* is missing"),
    "truncated table": (lambda top: _cut(one(top, "**/noise*vh*")), "damaged or incomplete"),
    "empty table": (lambda top: one(top, "**/noise*vh*").write_text("<noise/>") and None, "no noiseRangeLut"),
    "no orbit": (lambda top: _edit(one(top, "annotation/*vv*"), "orbitList", "other"), "no time"),
    "wrong timing": (lambda top: _edit(one(top, "annotation/*vv*"), "0.00147", "0.002"), "disagree"),
    "wrong ranges": (lambda top: _edit(one(top, "annotation/*vv*"), "<gr0>0<", "<gr0>900<"), "ranges disagree"),
    "endless table": (lambda top: _edit(one(top, "**/noise*vv*"), "<noiseRangeVectorList>", ENDLESS), "too many lines"),
    "another mode": (lambda top: _edit(one(top, "annotation/*vv*"), ">IW<", ">EW<"), "EW GRD"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_product_is_refused(tmp_path, dem, fault):
    spoil, cause = FAULTS[fault]
    top = Pass().write(tmp_path)
    source = spoil(top) or top
    with pytest.raises(InputError, match=cause):
        opened(source, dem=[dem]).read()


@pytest.mark.parametrize("layout", [{}, {"tiled": True}], ids=["plain", "tiled"])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_damaged_zip_is_refused_however_small_the_area(tmp_path, dem, method, layout):
    top = Pass(terrain=plain, shape=(1400, 300), first_line=-100).write(tmp_path, **layout)
    assert np.abs(opened(zipped(top, method), dem=[dem], bbox=box(200)).read().values[0] + 22).max() < 0.4
    with pytest.raises(InputError, match="damaged"):
        opened(_with_a_wrong_crc(top, method), dem=[dem], bbox=box(200)).read()


def test_with_no_dem_the_refusal_has_the_command_that_fetches_one(tmp_path, capsys):
    top = Pass().write(tmp_path / "a b")
    assert main(["predict", str(top), "-o", str(tmp_path / "out")]) == 2
    assert shlex.split(capsys.readouterr().err.split("`")[1]) == ["floodvit", "context", str(top), "-o", "context"]


def test_the_grid_needs_no_dem(tmp_path, dem):
    top, config = Pass().write(tmp_path), load_config(InspectConfig, "inspect", [], {"ingest.bbox": AREA}).ingest
    assert locate_scene(top, config).grid == opened(top, dem=[dem], bbox=AREA).grid


def test_a_dem_of_elsewhere_and_stated_units_are_refused(tmp_path, dem):
    top = Pass().write(tmp_path)
    with pytest.raises(InputError, match="nothing on the ground"):
        opened(top, dem=[write_dem(tmp_path / "far.tif", west=50_000, east=51_000)])
    with pytest.raises(InputError, match="Leave out --units"):
        opened(top, dem=[dem], units="dB")


def test_a_saved_copy_gives_the_same_map(tmp_path, capsys):
    top, dem, copy = Pass().write(tmp_path), write_dem(tmp_path / "dem.tif", east=300), tmp_path / "new/copy.tif"
    assert main(["inspect", str(top), "--dem", dem, "--json"]) == 0
    assert main(command := ["inspect", str(top), "--dem", dem, "--json", "--save", str(copy)]) == 0
    sampled, saved = map(json.loads, capsys.readouterr().out.splitlines())
    assert 0.1 < saved["valid_share"] == pytest.approx(sampled["valid_share"], abs=0.05)
    raw, again = (thresholded(source, tmp_path / "out", f"ingest.dem=[{dem}]") for source in (top, copy))
    assert np.array_equal(band(raw), band(again)) and raw.area_ha["not_observed"] > 1000
    assert again.summary["acquired_utc"] == "2024-07-04T11:57:00Z"
    assert main(command) == 2 and "already exists" in capsys.readouterr().err


def test_an_optical_scene_is_saved_too(tmp_path):
    scene = write(tmp_path / "a.tif", optical(), ("blue", "green", "red", "nir", "swir16", "swir22"))
    assert main(["inspect", str(scene), "--save", str(tmp_path / "b.tif")]) == 0
    np.testing.assert_array_equal(opened(tmp_path / "b.tif").read().values, optical())


def screened(dem):
    """The map's own DEM, which lets the lake lie on its hillside."""
    return f"terrain.dem=[{dem}]", "terrain.max_height_m=999"


def dry(x, y):
    return 0 * x - 8, 0 * x - 15


@pytest.mark.parametrize("heights", [screened, lambda dem: [f"ingest.dem=[{dem}]"]])
def test_it_serves_as_the_pass_before(tmp_path, dem, heights):
    before = Pass(DESCENDING, backscatter=dry).write(tmp_path / "before")
    second = [f"reference.before={before}", "reference.ingest.acquired=2024-06-22T00:00Z"]
    result = thresholded(Pass().write(tmp_path), tmp_path / "out", *heights(dem), *second)
    assert result.area_ha["flood"] == pytest.approx(100, abs=4)


@pytest.mark.parametrize("heights", [screened, lambda dem: [f"ingest.dem=[{dem}]"]])
def test_it_fills_in_under_an_optical_scenes_cloud(tmp_path, dem, heights):
    place = rasterio.Affine(10, 0, 498_720, 0, -10, 2_901_280)
    clouded = np.vstack(
        [optical(np.zeros((256, 256), bool)), np.pad(np.ones((1, 156, 156), "float32"), [(0, 0), (50, 50), (50, 50)])]
    )
    scene = write(
        tmp_path / "a.tif", clouded, ("blue", "green", "red", "nir", "swir16", "swir22", "CLM"), transform=place
    )
    result = thresholded(scene, tmp_path / "out", f"fuse.scene={Pass().write(tmp_path)}", *heights(dem))
    assert result.area_ha["water"] == pytest.approx(100, abs=4)


def test_a_batch_maps_each_product_once(tmp_path, dem):
    inbox, out = tmp_path / "inbox", tmp_path / "out"
    Pass().write(inbox)
    zipped(Pass(DESCENDING, first_line=-200).write(tmp_path, name="S1A_other.SAFE")).rename(inbox / "other.zip")
    settings = ["segment.method=threshold", "batch.settle_s=0", f"ingest.dem=[{dem}]"]
    assert main(["batch", str(inbox), "-o", str(out), *settings]) == 0
    summaries = [json.loads(path.read_text()) for path in out.glob("**/S1A*/summary.json")]
    assert [summary["area_ha"]["water"] for summary in summaries] == pytest.approx([100, 100], abs=4)


def test_slices_that_reach_past_the_dem_get_one_warning_between_them(tmp_path):
    slices = [Pass(terrain=plain, shape=(280, 640), first_line=first) for first in (-280, 0)]
    paths = [str(one.write(tmp_path, name=f"{NAME[:-1]}{n}.SAFE")) for n, one in enumerate(slices)]
    dem = write_dem(tmp_path / "dem.tif", plain, east=0)
    assert main(["predict", *paths, "--mosaic", "both", "-o", str(tmp_path), f"ingest.dem=[{dem}]"]) == 0
    (warning,) = json.loads((tmp_path / "both/summary.json").read_text())["warnings"]
    shares = re.fullmatch(r"The DEM does not cover about (\d+)% to (\d+)% of the scene\..*", warning).groups()
    # The track leans 12 degrees, which moves each slice's middle by 300 m of its 6,400.
    assert list(map(int, shares)) == pytest.approx([45, 55], abs=1)
