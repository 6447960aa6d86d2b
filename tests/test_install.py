import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.scenes import write_radar

CHECKOUT = Path(__file__).parents[1]


def test_the_wheel_maps_a_scene_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert sum(path.stat().st_size for path in tmp_path.glob("site/floodvit/weights/*.safetensors")) <= 25e6
    program = "import floodvit, floodvit.config as c; floodvit.map_scene('a.tif'); print(c.CONF)"
    write_radar(tmp_path / "a.tif")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True)
    assert Path(output.strip()) == tmp_path / "site/floodvit/conf"
    assert json.loads((tmp_path / "outputs/a/summary.json").read_text())["area_ha"]["water"] > 95
