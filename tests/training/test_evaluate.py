import json

import numpy as np
import pytest

from floodvit import map_scene
from floodvit.cli import main
from floodvit.ingest.raster import open_raster
from floodvit.training.scoring import confusion, scores
from tests.scenes import HAND_LABELLED, band, iou, square, write


@pytest.fixture
def evaluate(capsys):
    def run(folder, *more):
        status = main(["evaluate", str(folder), "--json", *more])
        output = capsys.readouterr()
        return json.loads(output.out) if status == 0 else output.err

    return run


def test_scores_are_pooled_and_unseen_water_is_missed():
    chips = [([1, 1, 1, 0, 255], [3, 4, 0, 3, 3]), ([1, 0, 2, 2], [3, 0, 4, 3])]
    assert scores(confusion(np.uint8(label), np.uint8(classes)) for label, classes in chips) == {
        "water_iou": 0.4,
        "precision": 0.6667,
        "recall": 0.5,
        "ground_called_unseen": 0.1667,
        "hidden_called_unseen": 0.5,
        "hidden_called_water": 0.5,
    }


@pytest.mark.parametrize(
    "listing", [b"c1\nc2\n", b"\xef\xbb\xbfc1.tif\r\n\r\n c2.tif \r\n", b'"c1",\nimages\\c2.tif,x']
)
def test_lists_are_read_as_people_save_them(chips, evaluate, listing):
    (chips / "valid.txt").write_bytes(listing)
    report = evaluate(chips, "segment.method=threshold")
    assert (report["chips"], report["water_iou"]) == (2, 1)


def test_a_mask_whose_background_is_tagged_nodata_still_has_dry_ground(chips, evaluate):
    write(chips / "labels/c0.tif", square((96, 96), 0, 10, 20).astype("uint8"), crs=None, transform=None, nodata=0)
    assert evaluate(chips, "segment.method=threshold", "data.exclude=['c[1-4]']")["water_iou"] == 0.25


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda chips: (chips / "labels/c1.tif").unlink(), "c1.tif: it has no label"),
        (lambda chips: write(chips / "labels/c1.tif", np.full((96, 96), 7, "uint8")), "value 7 has no meaning"),
        (lambda chips: write(chips / "labels/c1.tif", np.zeros((90, 96), "uint8")), "not on its image's grid"),
        (lambda chips: (chips / "valid.txt").write_text("c9"), "'c9' is not in images/"),
        (
            lambda chips: [(chips / f"{split}.txt").write_text("c1") for split in ("train", "valid")],
            "also in train.txt",
        ),
        (lambda chips: (chips / "images").rename(chips / "pictures"), "not a data set"),
    ],
)
def test_a_faulty_data_set_is_refused(chips, evaluate, spoil, cause):
    spoil(chips)
    assert cause in evaluate(chips)


def test_water_marked_255_is_not_quietly_ignored(chips, evaluate):
    for number in range(5):
        write(chips / f"labels/c{number}.tif", square((96, 96), 8 * number, 10, 40) * np.uint8(255))
    assert "data.water=[255]" in evaluate(chips)
    assert evaluate(chips, "data.water=[255]", "segment.method=threshold")["water_iou"] == 1


@pytest.mark.parametrize(("folder", "count", "floor"), [("sen1floods11", 55, 0.60), ("optical-water", 44, 0.70)])
def test_the_shipped_weights_reach_their_floor(real, evaluate, folder, count, floor):
    report = evaluate(real / "data" / folder)
    assert report["chips"] == count
    assert report["water_iou"] >= floor


def test_training_chips_are_never_scored(real, evaluate):
    assert "no chip that the model was not trained on" in evaluate(real / "data/sen1floods11", "--split", "train")


def test_the_score_is_that_of_the_delivered_map(real, evaluate, tmp_path):
    chips, name = real / HAND_LABELLED, "India_1050276"
    others = [path.name.removesuffix("_S1Hand.tif") for path in chips.glob("S1Hand/*") if name not in path.name]
    report = evaluate(real / "data/sen1floods11", f"data.exclude=[{','.join(others)}]")
    with open_raster(str(chips / f"LabelHand/{name}_LabelHand.tif")) as dataset:
        label = dataset.read(1)
    water = band(map_scene(chips / f"S1Hand/{name}_S1Hand.tif", tmp_path)) == 3
    assert report["water_iou"] == pytest.approx(iou(water & (label >= 0), label == 1), abs=1e-4)
