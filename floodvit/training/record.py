"""run.json: the settings and chips of the run that a folder holds."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from floodvit.errors import InputError
from floodvit.model.card import Card
from floodvit.model.checkpoint import upgrade_v2_architecture
from floodvit.training.config import TrainConfig

FORMAT_VERSION = 3
#: Settings that may differ when a run is resumed.
_FREE_ON_RESUME = ("workers", "validate_every", "accelerator", "precision")
#: The SHA-256 of what "shipped" meant in a version 2 run.
_SHIPPED_V2 = {
    "sar": "e0be3738eefe517febf3ecd275aec504cbae17fb319845972ede59ad9d40485e",
    "optical": "47ccb0ec195b15916df24422d307be8aa15a164fc925dd9e9cc93d62578bc4f2",
}


def claim(folder: Path, config: TrainConfig, card: Card, prints: list[str]) -> None:
    """Record the run in its folder, refusing a folder that holds another run's work."""
    settings = asdict(config)
    del settings["output_dir"], settings["data"]["folders"]
    for key in _FREE_ON_RESUME:
        del settings["fit"][key]
    parent = card.provenance.get("finetuned_from", {}).get("sha256")
    path = folder / "run.json"
    if not ((folder / "resume.ckpt").exists() or (folder / "model.safetensors").exists()):
        folder.mkdir(parents=True, exist_ok=True)
        record = {"format_version": FORMAT_VERSION, "settings": settings, "chips": prints, "parent_sha256": parent}
        path.write_text(json.dumps(record, indent=1))
        return
    held = _read(path, card.modality) if path.exists() else {"chips": None}
    if held["chips"] != prints:
        raise InputError(folder, "it holds a run on other chips", "Repeat its command to resume, or choose another -o")
    if config.fit.finetune:
        del settings["model"]  # the checkpoint's network is used instead
        if held["parent_sha256"] not in (None, parent):
            remedy = (
                f"Choose another -o, or give --finetune the file whose SHA-256 starts {held['parent_sha256'][:12]}. "
                f"If that was 'shipped', it is weights/{card.modality}.safetensors of the floodvit that began the run"
            )
            raise InputError(folder, "it holds a fine-tune of other weights", remedy)
        if held["parent_sha256"]:
            del settings["fit"]["finetune"]  # the same weights, wherever they now lie
    if changes := " ".join(_overrides(held["settings"], settings)):
        raise InputError(folder, "it holds a run with other settings", f"Choose another -o, or resume with {changes}")


def _read(path: Path, modality: str) -> dict[str, Any]:
    record = json.loads(path.read_text())
    if not 2 <= record["format_version"] <= FORMAT_VERSION:
        raise InputError(
            path, "this version of floodvit did not write that run", "Upgrade floodvit, or choose another -o"
        )
    if record["format_version"] == 2:
        settings = record["settings"]
        settings["model"] = upgrade_v2_architecture(settings["model"])
        settings["data"] |= {"shares": [], "correct_labels": []}
        fit = settings["fit"]
        fit |= {"cutmix": 0.0 if fit.get("consistency") else 0.5, "band_distillation": 0.0, "train_on_valid": False}
        if fit["finetune"]:
            fit.setdefault("anchor", 0.0)
        record["parent_sha256"] = _SHIPPED_V2[modality] if fit["finetune"] == "shipped" else None
    return record


def _overrides(held: Any, given: Any, key: str = "") -> Iterator[str]:
    """What turns the given settings into the held ones."""
    if isinstance(held, list) and isinstance(given, list) and len(held) == len(given):
        held, given = dict(enumerate(held)), dict(enumerate(given))
    if isinstance(held, dict):
        for name in filter(given.__contains__, held):
            yield from _overrides(held[name], given[name], f"{key}.{name}".lstrip("."))
    elif held != given:
        yield f"{key}={json.dumps(held, separators=(',', ':'))}"
