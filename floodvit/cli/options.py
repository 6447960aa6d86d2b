"""What the commands share: options as shorthand for config keys, and one-line complaints."""

import argparse
import glob
import os
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import asdict
from typing import Any, NoReturn

from floodvit.errors import InputError
from floodvit.fields import declared

_SWITCH: dict[str, Any] = {"action": "store_const", "const": True}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)
        # So that "--bbox -96,29,-95,30" and "--bands -,VV,VH" are values, not unknown options.
        self._negative_number_matcher = re.compile(r"-[\d.,]")

    def error(self, message: str) -> NoReturn:
        raise InputError("usage", message, f"See `{self.prog} --help`")


def complain(problem: object) -> None:
    print("floodvit:", problem, file=sys.stderr)


class _Once(argparse.Action):
    """An option that takes one value. A second one would otherwise drop the first without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, flag: Any = None
    ) -> None:
        if getattr(namespace, self.dest) not in (None, self.default, value):
            parser.error(f"{flag} was given twice, and takes only one value")
        setattr(namespace, self.dest, value)


def add_option(parser: argparse.ArgumentParser, *flags: str, key: str, help: str, **more: Any) -> None:
    """An option that sets the config key ``key``, without passing through Hydra's grammar."""
    parser.add_argument(*flags, dest=f"config:{key}", help=f"{help} ({key})", **more)


def add_declared(
    parser: argparse.ArgumentParser, schema: type, only: Collection[str] = (), but: Collection[str] = ()
) -> None:
    """The options that a settings class declares: all of them, ``only`` these flags, or all ``but`` these."""
    for key, setting, many in declared(schema):
        # A second scene is read by a group of its own, which has no options.
        if (flag := setting.flag) and key.count(".") < 2 and flag in (only or [flag]) and flag not in but:
            repeated = {"action": "append" if setting.parse is str else "extend"} if many else {}
            help = setting.help + "; may be repeated" * (many and setting.is_file)
            flags = ["-o", flag] if flag == "--output" else [flag]
            takes = {"metavar": setting.metavar, "type": setting.parse, **repeated}
            add_option(parser, *flags, key=key, help=help, **takes if setting.metavar else _SWITCH)


def add_words(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    parser.add_argument("words", nargs="*", metavar=f"{metavar} | KEY=VALUE", help=f"{help}; or a Hydra override")
    parser.add_argument("--show-config", action="store_true", help="print every setting, and exit")


def add_ingest_options(parser: argparse.ArgumentParser, *more: str) -> None:
    from floodvit.sources import InspectConfig

    add_declared(parser, InspectConfig, only=("--bands", "--units", *more))


def add_scene_words(parser: argparse.ArgumentParser) -> None:
    add_words(parser, "SCENE", "a GeoTIFF, a product's folder, zip or any one file, a STAC item or a URL")


def add_scene_options(parser: argparse.ArgumentParser, *more: str) -> None:
    add_scene_words(parser)
    add_ingest_options(parser, "--acquired", "--bbox", "--area", *more)


def add_data_options(parser: argparse.ArgumentParser) -> None:
    add_words(parser, "FOLDER", "a data set: Sen1Floods11, or a folder with images/ and labels/")
    add_option(
        parser, "--sensor", key="data.sensor", metavar="SENSOR", help="sar or optical, where a data set has both"
    )
    add_ingest_options(parser)


def paths(arguments: argparse.Namespace) -> list[str]:
    return [path for word in arguments.words if not _is_override(word) for path in _expanded(word)]


def _expanded(word: str) -> list[str]:
    """The files that a * stands for, since Windows' shells leave that to the program."""
    if "*" not in word or "://" in word or os.path.lexists(word):
        return [word]
    return sorted(glob.glob("*".join(map(glob.escape, word.split("*"))))) or [word]  # noqa: PTH207 - it may be absolute


def for_each_scene(scenes: list[str], action: Callable[[str], None]) -> int:
    """Go on past any scene that is refused, and return the exit status."""
    if not scenes:
        raise InputError("usage", "no scene was given", "Name one, or try `floodvit demo`")
    status = 0
    for scene in scenes:
        try:
            action(scene)
        except InputError as error:
            complain(error)
            status = 2
    return status


def settings[T](schema: type[T], name: str, arguments: argparse.Namespace, values: dict[str, Any] | None = None) -> T:
    """The command's typed settings. With --show-config, print them and exit."""
    from omegaconf import OmegaConf

    from floodvit.config import load_config
    from floodvit.memory import share_freed

    share_freed()
    overrides = list(filter(_is_override, arguments.words))
    config = load_config(
        schema, name, overrides, _options(arguments) | (values or {}), getattr(arguments, "config", None)
    )
    if arguments.show_config:
        print(OmegaConf.to_yaml(asdict(config)), end="")  # type: ignore[call-overload]
        raise SystemExit(0)
    return config


def keys_given(arguments: argparse.Namespace) -> set[str]:
    """The keys that the options and the overrides set."""
    from floodvit.config import key_of

    return {*map(key_of, filter(_is_override, arguments.words)), *_options(arguments)}


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = ((dest, value) for dest, value in vars(arguments).items() if value is not None)
    return {dest.removeprefix("config:"): value for dest, value in given if dest.startswith("config:")}


def _is_override(word: str) -> bool:
    return bool(re.match(r"[+~]*[A-Za-z_][\w.]*=", word)) and not os.path.lexists(word)
