"""Put one folder in the place of another, so that a reader finds either of them whole."""

import ctypes
import glob
import sys
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def swap(new: Path, target: Path, old: Path) -> None:
    """Move ``target`` to ``old``, and ``new`` to ``target``, all on one disk.

    On Linux ``target`` is never missing. Elsewhere it is for an instant. After a kill, call `finish_swap`.
    """
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if renameat2:
        _note(new).write_bytes(b"")
        try:
            if renameat2(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0:
                return
        finally:
            finish_swap(new, old)
    target.rename(old)
    new.rename(target)


def finish_swap(new: Path, old: Path) -> None:
    """See to it that ``new``, if it is still there, is the new folder, and not the one that it was exchanged with."""
    for note in new.parent.glob(f"{glob.escape(new.name)}.inode-*"):
        if new.exists() and note != _note(new):
            new.rename(old)
        note.unlink()


def _note(new: Path) -> Path:
    """An empty file whose name tells which folder this is."""
    return new.with_name(f"{new.name}.inode-{new.stat().st_ino}")
