"""The exceptions that floodvit raises on purpose."""

import re
from collections.abc import Sequence

#: An address's user and password, and its query or fragment. `pathlib` leaves one slash of the two.
_SECRET_PARTS = re.compile(
    r"(?i)(?P<scheme>\b(?:https?:/+|\w+://))(?:[^/\s]*@)?(?P<place>[^?#\s]*)(?:[?#]\S*[^\s:.,'\")])?"
)
_QUERY = re.compile(r"\?\w+=\S*[^\s:.,'\")]")


class FloodvitError(Exception):
    """Root of floodvit's exceptions. The message is one line, written for the user.

    Addresses lose their secrets as they enter (`sources.remote.admit`). A message may still quote what never got that
    far, such as a mistyped option, so any password or query in it is dropped here.
    """

    def __init__(self, *texts: str) -> None:
        super().__init__(*map(without_secrets, texts))


class InputError(FloodvitError):
    """An input or a setting was refused. The command line exits with status 2."""

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)

    def __str__(self) -> str:
        subject, cause, remedy = self.args
        return " ".join(f"{subject}: {cause.rstrip('.')}. {remedy}.".splitlines())


class NoOverlapError(InputError):
    """A layer or an area has nothing on the ground of a scene. A caller that can do without it carries on."""

    def as_warning(self) -> str:
        return "{} was not used: {}. {}.".format(*self.args)


class CredentialError(InputError):
    """A login, a key or a consent to pay is missing or was refused. It is no fault of the scene that needed it."""


class DeviceError(FloodvitError):
    """The GPU cannot do the work just now, as when another program has its memory. It is no fault of the scene."""


def without_secrets(text: str) -> str:
    return _QUERY.sub("", _SECRET_PARTS.sub(r"\g<scheme>\g<place>", text))


def listed(names: Sequence[str], most: int = 16) -> str:
    """Some names for a message, with the number of the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def require(condition: bool, key: str, expectation: str) -> None:
    """Refuse the setting ``key`` unless ``condition`` holds."""
    if not condition:
        raise InputError(key, "this value cannot be used", f"Give {expectation}")
