"""Find the labelled chips in a folder, in any of the layouts that training accepts."""

import csv
import hashlib
import os
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from floodvit.errors import InputError, require
from floodvit.training.config import DataConfig

SEN1FLOODS11_SPLITS = "splits/flood_handlabeled"
SEN1FLOODS11_CHIPS = "data/flood_events/HandLabeled"
SEN1FLOODS11_IMAGES = {"sar": "S1Hand", "optical": "S2Hand"}
_SUFFIXES = (".tif", ".tiff", ".jp2", ".png")


@dataclass(frozen=True)
class ClearDay:
    """In place of a label: a cloudless image of the chip's ground, from which rules label it. It may be the chip."""

    image: Path


@dataclass(frozen=True)
class Chip:
    name: str
    image: Path
    label: Path | ClearDay | bool  #: a bool says whether the whole chip is water
    split: str | None  #: None where the folder has no lists
    data_set: str
    folder: str = ""  #: as the user gave it
    to_correct: bool = False  #: its label is to be corrected from its image

    @property
    def event(self) -> str:
        """India for India_25540. A name without an underscore gives the data set's."""
        return self.name.rpartition("_")[0] or self.data_set

    def fingerprint(self) -> str:
        with self.image.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:12]


def find_chips(config: DataConfig) -> list[Chip]:
    """Every chip of every split in ``config.folders``, less those excluded by name."""
    names = {folder: folder_name(folder) for folder in config.folders}
    known = set(config.correct_labels) <= set(names.values())
    require(known, "data.correct_labels", f"some of the folders' names: {', '.join(names.values())}")
    chips = [
        replace(chip, folder=folder, to_correct=names[folder] in config.correct_labels)
        for folder in config.folders
        for chip in _in_folder(Path(folder), config.sensor)
    ]
    return [chip for chip in chips if not any(fnmatchcase(chip.name, pattern) for pattern in config.exclude)]


def folder_name(folder: str) -> str:
    """The last part of the path as it was given, even if that is a link."""
    return Path(os.path.abspath(folder)).name  # noqa: PTH100


def sen1floods11_names(listing: Path) -> list[str]:
    """The chips, such as India_25540, in one of Sen1Floods11's split files."""
    return [Path(entry).name.rsplit("_", 1)[0] for entry in _entries(listing)]


def _in_folder(folder: Path, sensor: str | None) -> list[Chip]:
    if not folder.is_dir():
        raise InputError(folder, "no such folder", "Check the path, or run `make data` to download Sen1Floods11")
    for root in (folder, folder / "v1.1"):
        if (root / SEN1FLOODS11_SPLITS).is_dir():
            return _sen1floods11(root, sensor or "sar")
    if (folder / "images").is_dir():
        return _images_and_labels(folder)
    if (folder / "cloudy").is_dir():
        return _cloudy_and_clear(folder)
    if any(folder.rglob("SeaLake_*.tif")) and not any(folder.glob("*/images")):
        return _eurosat(folder)
    raise InputError(
        folder,
        "not a data set",
        "Give each data set's own folder: one with images/ and labels/, or Sen1Floods11's with v1.1/",
    )


def _sen1floods11(root: Path, sensor: str) -> list[Chip]:
    kind = SEN1FLOODS11_IMAGES[sensor]
    chips = []
    for listing in sorted((root / SEN1FLOODS11_SPLITS).glob("flood_*_data.csv")):
        for name in sen1floods11_names(listing):
            image = root / SEN1FLOODS11_CHIPS / kind / f"{name}_{kind}.tif"
            label = root / SEN1FLOODS11_CHIPS / "LabelHand" / f"{name}_LabelHand.tif"
            # Copies of the data set often hold Sentinel-2 for some chips only.
            if sensor == "sar" or image.exists():
                chips.append(Chip(name, image, label, listing.name.split("_")[1], "Sen1Floods11"))
    return chips


def _images_and_labels(folder: Path) -> list[Chip]:
    images, labels = _rasters(folder / "images"), _rasters(folder / "labels")
    splits: dict[str, str | None] = {}
    for split in ("train", "valid", "test"):
        listing = folder / f"{split}.txt"
        for entry in _entries(listing) if listing.exists() else []:
            name = entry if entry in images else Path(entry.replace("\\", "/")).stem
            if name not in images:
                raise InputError(listing, f"{entry!r} is not in images/", "List one chip's name a line")
            if splits.setdefault(name, split) != split:
                raise InputError(listing, f"{name} is also in {splits[name]}.txt", "Keep each chip in one list")
    if not (folder / "train.txt").exists():
        splits = (dict.fromkeys(images.keys() & labels, "train") | splits) if splits else dict.fromkeys(images)
    if unlabelled := sorted(splits.keys() - labels.keys()):
        raise InputError(images[unlabelled[0]], "it has no label", "Put a raster of the same name in labels/")
    return [Chip(name, images[name], labels[name], splits[name], folder.resolve().name) for name in sorted(splits)]


def _cloudy_and_clear(folder: Path) -> list[Chip]:
    """Pairs of one place on two days. Their labels come from rules, so they are all in the training split."""
    days = {day: _rasters(folder / day) for day in ("clear", "cloudy")}
    if alone := sorted(days["cloudy"].keys() - days["clear"]):
        raise InputError(days["cloudy"][alone[0]], "it has no clear image", "Put one of the same name in clear/")
    return [
        Chip(f"{name}_{day}", image, ClearDay(days["clear"][name]), "train", folder.resolve().name)
        for day, images in days.items()
        for name, image in images.items()
    ]


def _eurosat(folder: Path) -> list[Chip]:
    """EuroSAT labels a chip as a whole, which is too rough to score on. Its rivers are part land."""
    images = [image for image in sorted(folder.rglob("*_*.tif")) if not image.name.startswith("River_")]
    return [Chip(image.stem, image, image.name.startswith("SeaLake_"), "train", "EuroSAT") for image in images]


def _rasters(folder: Path) -> dict[str, Path]:
    return {p.stem: p for p in sorted(folder.glob("[!.]*")) if p.suffix.lower() in _SUFFIXES}


def _entries(listing: Path) -> list[str]:
    """The first column of a list, without blank lines."""
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(listing, "the list is not UTF-8 text", "Save it as UTF-8") from error
    return [row[0].strip() for row in csv.reader(lines) if row and row[0].strip()]
