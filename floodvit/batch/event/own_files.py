"""Replace the event's files and event/now/ in one step each, and never over a person's work.

They have to keep their names and stay current, so a file that someone has edited is first moved to event/edited/TIME/.
"""

import logging
import os
import shutil
import time
from collections.abc import Mapping
from itertools import count
from pathlib import Path

import xxhash

from floodvit.batch.folder import Folder
from floodvit.batch.ledger import Ledger
from floodvit.errors import InputError
from floodvit.products.publish.delivery import snapshot, with_pending_edits, with_sidecars
from floodvit.products.publish.manifest import SUMMARY, edited_files, read_summary
from floodvit.products.publish.review import APPLIED
from floodvit.products.publish.swap import finish_swap, swap
from floodvit.writing import write_whole

#: Beside now/: the new delivery while it is copied from another disk, and then the old one until it is cleared.
_ARRIVING, _LEAVING = ".now-arriving", ".now-leaving"
log = logging.getLogger(__name__)


def write_own(contents: Mapping[str, bytes | None], folder: Folder, ledger: Ledger) -> None:
    """Write files, by their path from the output folder. One whose content is None is removed."""
    written, due = ledger.recall("written") or {}, dict[Path, bytes | None]()
    for name, content in contents.items():
        path = folder.path / name
        found = path.read_bytes() if path.is_file() else None
        if found and found != content and not is_own(name, found, ledger):
            kept = _place_for_edited(folder, path.name)
            write_whole(kept, found, folder.staging)
            log.warning("%s is not as this floodvit wrote it, so it is kept as %s", path, kept)
        written[name] = [_checksum(version) for version in (found, content) if version]
        due |= {path: content} if found != content else {}
    # Both versions are noted first, so that a kill leaves nothing that looks edited.
    with ledger:
        ledger.remember("written", written)
    for path, content in due.items():
        if content is None:
            path.unlink()
        else:
            write_whole(path.resolve(), content, None if path.is_symlink() else folder.staging)


def is_own(name: str, content: bytes, ledger: Ledger) -> bool:
    """Whether a file of `write_own` is as it was written."""
    return _checksum(content) in (ledger.recall("written") or {}).get(name, ())


def corrections_stamp(delivery: str | Path) -> str | None:
    """What changes whenever a delivery is corrected. None if it never was."""
    try:
        status = os.stat(f"{delivery}/{APPLIED}")  # noqa: PTH116 - a Path for each of thousands of folders is slow
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"


def replace_now(files: Path | None, folder: Folder, taken_in: str | None) -> bool:
    """Put the delivery ``files`` in place of event/now/, or with None remove that.

    Nothing is done if it holds a correction other than the one whose `corrections_stamp` was ``taken_in``.
    """
    target = folder.now.resolve()
    if corrections_stamp(target) not in (None, taken_in):
        return False
    clear_earlier_now(folder)
    arriving, leaving = target.with_name(_ARRIVING), target.with_name(_LEAVING)
    if files:
        shutil.move(files, arriving)
        if target.exists():
            swap(arriving, target, leaving)
        else:
            arriving.rename(target)
    elif target.exists():
        target.rename(leaving)
    clear_earlier_now(folder)
    return True


def clear_earlier_now(folder: Folder) -> None:
    """Delete what we wrote of the delivery that was replaced, and save the rest. A run that is killed leaves it."""
    target = folder.now.resolve()
    arriving, leaving = target.with_name(_ARRIVING), target.with_name(_LEAVING)
    finish_swap(arriving, leaving)
    shutil.rmtree(arriving, ignore_errors=True)
    if leaving.exists():
        _save_work(leaving, target, folder)
    if leaving.exists():
        # Under the other name it is known to hold nothing but our own files, however little of it a kill leaves.
        leaving.rename(arriving)
        shutil.rmtree(arriving, ignore_errors=True)


def _save_work(earlier: Path, target: Path, folder: Folder) -> None:
    """Files that were added move on to the new delivery. Edited ones, and all of a corrected one, are set aside."""
    names = snapshot(earlier)
    try:
        summary = read_summary(earlier)
        edited = {*edited_files(earlier, summary)}
    except InputError:
        summary, edited = {"files": []}, {*names}
    edited |= with_pending_edits(names)
    if APPLIED in names or SUMMARY in edited:
        shutil.move(earlier, kept := _place_for_edited(folder, target.name))
        log.warning("%s had been corrected or edited, and is kept as %s", target, kept)
        return
    ours, theirs = with_sidecars({*summary["files"]} - edited), with_sidecars(edited)
    for name in (name for name in names if name not in ours):
        place = target / name
        if name in theirs or os.path.lexists(place) or not target.exists():
            place = _place_for_edited(folder, f"{target.name}/{name}")
            log.warning("%s is not as floodvit wrote it, so it is kept as %s", target / name, place)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(earlier / name, place)


def _place_for_edited(folder: Folder, name: str) -> Path:
    """A free path, in a folder that is named by the time."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time()))
    paths = (folder.event / "edited" / f"{stamp}{f'-{number}' * (number > 1)}" / name for number in count(1))
    path = next(path for path in paths if not os.path.lexists(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _checksum(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)
