"""Renders the templates in assets/ as single files, with their styles, script and data inside."""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from floodvit.products.publish import words

FORMAT_VERSION = 1
_ASSETS = Path(__file__).with_name("assets")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.M)
_BLOCK = re.compile(r'<script type="application/json" id="([\w-]+)">([^<]*)</script>')


def render(template: str, **context: Any) -> bytes:
    """Every value is escaped. Text that is not valid Unicode gets question marks."""
    return _environment().get_template(template).render(context).encode(errors="replace")


def as_block(value: Any) -> str:
    """JSON for a script element. With no "<" in it, no name can close that element."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")


def size_of(block: str) -> int:
    """In bytes."""
    return len(block.encode(errors="replace"))


def read_blocks(page: Path) -> dict[str, str]:
    """The `as_block` texts in a page, by their ids."""
    return dict(_BLOCK.findall(page.read_text(encoding="utf-8")))


@cache
def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def script(entry: str) -> str:
    """A module and those that it imports, in one function and in order, after Leaflet if they use it.

    A page that is one file cannot import. So no two modules may have a top-level name in common.
    """
    modules: dict[str, str] = {}

    def include(name: str) -> None:
        source = asset(f"scripts/{name}")
        for imported in _IMPORT.findall(source):
            if imported not in modules:
                include(imported)
        modules[name] = _IMPORT.sub("", source).replace("\nexport ", "\n")

    include(entry)
    leaflet = asset("leaflet/leaflet.js") if "map.js" in modules else ""
    return leaflet + '\n(() => {\n"use strict";\n' + "".join(modules.values()) + "})();\n"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = words.figure, words.shortened, words.counted, words.duration, words.local_time, words.day_and_time
    environment.filters |= {function.__name__: function for function in filters}
    environment.globals |= {
        "format_version": FORMAT_VERSION,
        "asset": asset,
        "script": lambda entry: Markup(script(entry)),
        "script_hash": lambda entry: base64.b64encode(hashlib.sha256(script(entry).encode()).digest()).decode(),
    }
    return environment
