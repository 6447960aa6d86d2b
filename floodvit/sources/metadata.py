"""Parse metadata files. Whatever is wrong with one, the result is a refusal that names it."""

import json
import math
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from floodvit.errors import InputError
from floodvit.sources.files import File
from floodvit.sources.remote import display

_REMEDY = "Download the product again, and keep its files as they came"


class Fields:
    """A metadata file as keys, in any case, each with its first value."""

    def __init__(self, source: str, pairs: list[tuple[str, str]]) -> None:
        self.source = display(source)
        self._values: dict[str, list[str]] = {}
        for key, value in pairs:
            self._values.setdefault(key.strip().lower(), []).append(value.strip().strip('"'))

    @classmethod
    def from_lines(cls, file: File) -> Fields:
        """Lines of ``key = value``, each perhaps ending in a ``// comment``."""
        lines = file.read_bytes().decode("utf-8-sig", errors="replace").splitlines()
        return cls(file.path, [line.partition("//")[0].partition("=")[::2] for line in lines if "=" in line])

    @classmethod
    def from_xml(cls, source: str, content: bytes) -> Fields:
        """The text of every element, by its name without the namespace."""
        root = parse_xml(source, content)
        return cls(source, [(element.tag.rpartition("}")[2], element.text or "") for element in root.iter()])

    def all(self, key: str) -> list[str]:
        return self._values.get(key.lower(), [])

    def text(self, key: str) -> str:
        return next(iter(self.all(key)), "")

    def number(self, key: str, position: int = 0) -> float | None:
        """The key's value at ``position`` as a number. None if it is absent, empty, NA or -9999."""
        text = "".join(self.all(key)[position : position + 1])
        if text.upper().strip("-") in ("", "NA"):
            return None
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) < 1e12:
            raise InputError(self.source, f"{key} is {text[:40]!r}, not a usable number", _REMEDY)
        return None if -10_000 < value <= -9999 else value

    def within(self, key: str, low: float, high: float, position: int = 0) -> float:
        """The key's value as a number. One that is missing, or outside ``low`` to ``high``, is refused."""
        value = self.number(key, position)
        if value is None or not low <= value <= high:
            problem = "missing" if value is None else f"{value:g}, outside {low:g} to {high:g}"
            raise InputError(self.source, f"{key} is {problem}", _REMEDY)
        return value


def parse_xml(source: str, content: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(display(source), "the metadata is not valid XML", _REMEDY) from error


def parse_json(source: str, content: bytes, on_object: Callable[[Any], Any] | None = None) -> Any:
    try:
        return json.loads(content, object_pairs_hook=on_object)
    except (ValueError, RecursionError) as error:
        raise InputError(
            display(source), "not valid JSON", "Give a STAC item, or the product that it describes"
        ) from error
