"""How a settings class says that one of its fields is a command-line option, or names files.

For example: ``dem: Annotated[list[str], files("--dem", "heights")]``.
The commands, the Python call, the summary and a batch's record of its inputs all work from these declarations.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Annotated, Any, get_args, get_origin


@dataclass(frozen=True)
class Setting:
    flag: str | None = None  #: such as --dem
    help: str = ""
    metavar: str = "FILE"  #: empty for an option that takes no value
    parse: Callable[[str], Any] = str  #: from the option's text
    is_file: bool = False  #: it names a file, folder or address, or a list of them
    keyword: str | None = None  #: in the Python call, where it is not the flag's own name
    is_local: bool = False  #: it belongs to one computer, and does not decide the map


def option(flag: str, help: str, metavar: str, parse: Callable[[str], Any] = str, is_local: bool = False) -> Setting:
    """The field is also an option. If it is a list, the option may be repeated."""
    return Setting(flag, help, metavar, parse, is_local=is_local)


def switch(flag: str, help: str) -> Setting:
    """The field is a boolean, which an option with no value turns on."""
    return Setting(flag, help, metavar="")


def files(flag: str | None = None, help: str = "", metavar: str = "FILE", keyword: str | None = None) -> Setting:
    """The field names inputs, and may have an option."""
    return Setting(flag, help, metavar, is_file=True, keyword=keyword)


def local() -> Setting:
    """The field belongs to one computer, as a cache's folder does."""
    return Setting(is_local=True)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def numbers(text: str) -> list[float]:
    return [float(item) for item in comma_list(text)]


def declared(schema: Any, prefix: str = "") -> Iterator[tuple[str, Setting, bool]]:
    """The dotted key of each declared field of a settings class and its groups, and whether it takes a list."""
    for member in fields(schema):
        if is_dataclass(member.type):
            yield from declared(member.type, f"{prefix}{member.name}.")
        elif get_origin(member.type) is Annotated:
            kind, setting = get_args(member.type)
            yield prefix + member.name, setting, get_origin(kind) is list


def value_of(config: Any, key: str) -> Any:
    for name in key.split("."):
        config = getattr(config, name)
    return config


def with_value[T](config: T, key: str, value: Any) -> T:
    """A copy with one dotted key set. A list may be given as its one item."""
    head, _, rest = key.partition(".")
    if rest:
        value = with_value(getattr(config, head), rest, value)
    elif isinstance(getattr(config, head), list) and not isinstance(value, list):
        value = [value]
    return replace(config, **{head: value})  # type: ignore[type-var]


def files_in(config: Any) -> dict[str, list[str]]:
    """The inputs that some settings name, by dotted key."""
    values = {key: value_of(config, key) for key, setting, _ in declared(config) if setting.is_file}
    return {key: value if isinstance(value, list) else [value] for key, value in values.items() if value}


def with_files[T](config: T, change: Callable[[str], str]) -> T:
    """A copy in which each of `files_in` has been through ``change``."""
    for key, paths in files_in(config).items():
        changed = list(map(change, paths))
        config = with_value(config, key, changed if isinstance(value_of(config, key), list) else changed[0])
    return config
