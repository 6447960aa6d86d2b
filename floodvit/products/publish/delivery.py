"""Build a scene's folder out of sight, then move it into place in one step."""

import errno
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self

from floodvit.errors import InputError
from floodvit.products.publish.manifest import edited_files, list_files, read_summary
from floodvit.products.publish.review import APPLIED
from floodvit.products.publish.swap import finish_swap, swap

_PREFIX = ".floodvit-partial-"
#: Where a delivery goes when it is replaced, beside the files that replace it.
_EARLIER = "earlier"
_ABANDONED_AFTER_S = 24 * 3600
#: What GDAL and SQLite keep beside a file. They go with it.
_SIDECARS = (".ovr", ".aux.xml", "-wal", "-shm")

#: The size and time of each file in a folder, by which a change to any of them is noticed.
Snapshot = dict[str, tuple[int, int]]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


class Delivery:
    """A context manager. Write the outputs to ``files`` and call `commit`; anything else leaves no trace."""

    def __init__(self, output_dir: Path, name: str, *scene_ids: str) -> None:
        self._output_dir, self._name, self._scene_ids = output_dir, name, scene_ids

    def __enter__(self) -> Self:
        try:
            self._output_dir.mkdir(parents=True, exist_ok=True)
            self.scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=self._output_dir.absolute()))
        except OSError as error:
            raise InputError(
                self._output_dir, f"cannot write here ({error.strerror})", "Choose another folder with -o"
            ) from error
        self.files = self.scratch / "files"
        self.files.mkdir()
        self._sweep()
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def commit(self) -> Path:
        """Publish under the scene's name. Only an earlier map of this very scene is replaced, if nobody edited it."""
        flush(self.files)
        return move_into_place(self.files, self._output_dir, self._name, self._scene_ids)

    def _sweep(self) -> None:
        """Remove what killed runs left behind."""
        for path in self._output_dir.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S and not (path / _EARLIER).exists():
                    shutil.rmtree(path)


def flush(folder: Path) -> None:
    """Put a folder's files on the disk."""
    for name in list_files(folder):
        with (folder / name).open("rb+") as file:
            os.fsync(file.fileno())


def move_into_place(files: Path, output_dir: Path, name: str, replacing: Collection[str]) -> Path:
    """Move ``files`` to ``name``, or name-2 and so on where a scene whose id is not in ``replacing`` has it.

    The folder that holds ``files`` is scratch space. After a kill, call this again if `is_waiting`.
    """
    return next(
        target
        for target in _targets(output_dir, name)
        if _move(files, target)
        or ((found := _replaceable(target, replacing)) is not None and replace_folder(files, target, found))
    )


def is_waiting(files: Path) -> bool:
    """Whether ``files`` have still to be moved into place, however a kill left them."""
    finish_swap(files, files.with_name(_EARLIER))
    return files.exists()


def find_delivered(output_dir: Path, name: str, scene_id: str) -> Path | None:
    """Where `move_into_place` put a scene."""
    taken = takewhile(os.path.lexists, _targets(output_dir, name))
    return next((target for target in taken if _summary_in(target).get("scene_id") == scene_id), None)


def plain_name(name: str, max_bytes: int = 240) -> str:
    """A scene's name as a file's. A STAC item's id, and so that name, can be any text."""
    plain = re.sub(r"[/\\\x00-\x1f\ud800-\udfff]", "_", name).lstrip(".")
    return plain.encode()[:max_bytes].decode(errors="ignore") or "scene"


def _targets(output_dir: Path, name: str) -> Iterator[Path]:
    name = plain_name(name)
    return (output_dir / (name if number == 1 else f"{name}-{number}") for number in count(1))


def _move(files: Path, target: Path) -> bool:
    try:
        files.rename(target)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR) and not target.is_symlink():
            raise
        return False
    return True


def snapshot(folder: Path) -> Snapshot:
    files = ((name, (folder / name).stat()) for name in list_files(folder))
    return {name: (status.st_size, status.st_mtime_ns) for name, status in files}


def with_sidecars(names: Iterable[str]) -> set[str]:
    return {name + suffix for name in names for suffix in ("", *_SIDECARS)}


def with_pending_edits(found: Snapshot) -> set[str]:
    """The GeoPackages that are open in a GIS, with edits that still wait in their logs."""
    return {name.removesuffix("-wal") for name, (size, _) in found.items() if size and name.endswith("-wal")}


def _summary_in(folder: Path) -> dict[str, Any]:
    try:
        return read_summary(folder)
    except InputError:
        return {}


def _replaceable(folder: Path, scene_ids: Collection[str]) -> Snapshot | None:
    """The folder as it stands, if it is empty, or holds an uncorrected and unedited map of one of these scenes."""
    summary = _summary_in(folder)
    if summary.get("scene_id") not in scene_ids:
        return {} if folder.is_dir() and not any(folder.iterdir()) else None
    found = snapshot(folder)
    pending = with_pending_edits(found).intersection(summary["files"])
    return None if pending or APPLIED in found or any(edited_files(folder, summary)) else found


def replace_folder(files: Path, target: Path, found: Snapshot) -> bool:
    """Put ``files`` in place of the delivery ``target``, with the files that the user added to that.

    Nothing is replaced if it is no longer as it was ``found``, or if a file of the user's has a name that we now need.
    """
    if target.is_symlink():
        # The folder itself may be on another disk, and only a move within one disk is a single step.
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=target.resolve().parent) as scratch:
            flush(copy := shutil.copytree(files, Path(scratch, "files"), symlinks=True))
            return replace_folder(copy, target.resolve(), found)
    written, ours = (set(_summary_in(folder).get("files", ())) for folder in (target, files))
    folders = {name.partition("/")[0] for name in ours if "/" in name}
    needed = (ours - written) | {name for name in folders if not _is_folder(target / name)}
    if any(os.path.lexists(target / name) for name in needed):
        return False
    # Our earlier files go, whether or not there are new ones.
    stale = with_sidecars(written)

    def ignore(folder: str, names: list[str]) -> list[str]:
        inner = Path(folder).relative_to(target)
        # A link cannot be copied over itself, as it would be on a second call.
        return [name for name in names if (inner / name).as_posix() in stale or (files / inner / name).is_symlink()]

    earlier = files.with_name(_EARLIER)
    try:
        shutil.copytree(target, files, symlinks=True, dirs_exist_ok=True, ignore=ignore)
        for path in list(files.iterdir()):
            if _is_folder(path) and any(name.startswith(f"{path.name}/") for name in written):
                with suppress(OSError):
                    path.rmdir()
        if snapshot(target) == found:
            swap(files, target, earlier)
            # Once the folder has moved, nobody can save into it, so this look is the last word.
            if snapshot(earlier) == found:
                return True
            swap(earlier, target, files)
    except FileNotFoundError, shutil.Error:
        if target.exists() and snapshot(target) == found:
            raise
    finally:
        if earlier.exists() and files.exists():
            next(free for free in _targets(target.parent, target.name) if _move(earlier, free))
    return False
