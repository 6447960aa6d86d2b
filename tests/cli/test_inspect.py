import json

import numpy as np

from floodvit.cli import main
from tests.scenes import power, radar, write


def test_it_says_what_was_recognised_and_why(tmp_path, capsys):
    values = power(radar())[::-1].copy()
    values[:, :64] = 0
    scene = str(write(tmp_path / "S1A_IW_20240704T115700.tif", values, ("Sigma0_VH", "Sigma0_VV")))
    assert main(["inspect", scene]) == 0
    text = capsys.readouterr().out
    for fact in ("Sentinel-1", "2024-07-04T11:57:00Z", "VV as copol, VH as crosspol", "linear power", "of 10 m", "75%"):
        assert fact in text
    assert main(["inspect", scene, "--json", "--acquired", "2024-07-05 05:30+05:30"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["valid_share"], facts["acquired_utc"], facts["bands"]["copol"]["index"]) == (
        0.75,
        "2024-07-05T00:00:00Z",
        2,
    )


def test_a_large_scene_is_judged_from_a_sample(tmp_path, capsys):
    values = np.tile(radar(), (1, 16, 16))
    values[:, np.tri(4096, dtype=bool)] = np.nan
    assert main(["inspect", str(write(tmp_path / "a.tif", values, ("VV", "VH"), tiled=True)), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["sampled_share"] < 0.25
    assert abs(facts["valid_share"] - 0.5) < 0.1
