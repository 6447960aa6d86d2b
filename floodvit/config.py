"""Compose the files in conf/ and the user's overrides into typed settings. Only this module knows Hydra."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import is_dataclass, make_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast, get_type_hints

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import GrammarParseError, InterpolationResolutionError, OmegaConfBaseException
from yaml import MarkedYAMLError, YAMLError

from floodvit.errors import InputError, require
from floodvit.fields import declared, value_of, with_value
from floodvit.sources.remote import admit

_PACKAGE = Path(__file__).parent
#: A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_HYDRA_LOCK = threading.Lock()
_QUOTE = "Put a path with backslashes in single quotes"


def load_config[T](
    schema: type[T],
    name: str,
    overrides: Sequence[str] = (),
    values: Mapping[str, Any] | None = None,
    file: str | None = None,
) -> T:
    """Settings from conf/``name``.yaml. An unknown key or a value of the wrong type is refused.

    ``overrides`` are in Hydra's grammar. ``values`` maps dotted keys to values that are taken
    literally, as paths must be; None leaves a key as it is. Both prevail over the user's YAML ``file``.
    """
    given = [*map(key_of, overrides), *(key for key, value in (values or {}).items() if value is not None)]
    for key, setting, _ in declared(schema):
        if setting.is_file and given.count(key) > 1:
            remedy = f"Give it once, or repeat {setting.flag or 'it in one list'}"
            raise InputError(key, "it is set twice, so one would be dropped", remedy)
    # A file may change between calls, and so may a variable of the environment.
    build = _build if file or "$" in "".join(overrides) else _build_once
    config = deepcopy(build(schema, name, tuple(overrides), file))
    for key, value in (values or {}).items():
        if value is not None:
            config = with_value(config, key, str(value) if isinstance(value, Path) else value)
    for key in (key for key, setting, _ in declared(schema) if setting.is_file):
        value = value_of(config, key)
        named = value if isinstance(value, list) else [] if value is None else [value]
        require(all(isinstance(path, str) and path for path in named), key, "the path of a file")
    if (folder := getattr(config, "context", None)) is not None:
        from floodvit.context.record import with_context

        require(folder != "", "context", "a folder that `floodvit context` stocked")
        # From here on the settings name plain files, as if each had been given by its own option.
        config = with_context(with_value(config, "context", None), Path(folder), given)
    return cast(T, _admitted(config))


def _build(schema: type, name: str, overrides: tuple[str, ...], file: str | None) -> Any:
    try:
        composed = _compose(name, overrides)
        typed = OmegaConf.structured(_with_stages(schema, tuple(composed.get("stages") or ())))
        # An override may give a list as its one item, or as null.
        for key in (key for key, _, many in declared(schema) if many and key in map(key_of, overrides)):
            if isinstance(value := OmegaConf.select(composed, key, default=[]), str | float | int | None):
                OmegaConf.update(composed, key, [] if value is None else [value])
        theirs = (
            [_tidied(_read_file(file), OmegaConf.to_container(composed), ""), _overridden(composed, overrides)]
            if file
            else []
        )
        return OmegaConf.to_object(OmegaConf.merge(typed, composed, *theirs))
    except (HydraException, OmegaConfBaseException, ValueError, TypeError) as error:
        cause = str(error).strip().splitlines()[0] if str(error).strip() else str(error.__cause__)
        subject = getattr(error, "full_key", None) or " ".join(overrides) or file
        remedy = f"`floodvit {name} --show-config` lists the keys"
        if isinstance(error, GrammarParseError | InterpolationResolutionError):
            remedy = r"Write ${oc.env:NAME} for a variable of the environment, or \${ for those two characters"
        # An alert's address, put in the wrong place, is a secret from end to end.
        raise InputError(subject, re.sub(r"(?<=://)\S+", "…", cause), remedy) from error


_build_once = lru_cache(maxsize=16)(_build)


def _admitted(value: Any) -> Any:
    """The settings with the secrets split off every address in them, in place."""
    if is_dataclass(value):
        vars(value).update({name: _admitted(item) for name, item in vars(value).items()})
    if isinstance(value, list):
        return list(map(_admitted, value))
    return admit(value) if isinstance(value, str) else value


def key_of(override: str) -> str:
    """The dotted key that an override in Hydra's grammar sets."""
    return re.split("[=@]", override.lstrip("+~"))[0]


def _with_stages(schema: type, stages: tuple[str, ...]) -> type:
    """The schema, with a field for the settings of each listed stage that it does not declare."""
    if not stages:
        return schema
    from floodvit.settings import stage_type

    groups = {name: stage_type(str(name)).settings for name in stages if name not in get_type_hints(schema)}
    more = [(name, settings) for name, settings in groups.items() if settings]
    return make_dataclass(schema.__name__, more, bases=(schema,)) if more else schema


def _read_file(file: str) -> Any:
    try:
        with Path(file).open("rb") as stream:
            settings = OmegaConf.load(stream)
    except OSError as error:
        raise InputError(file, f"it cannot be read ({error.strerror or error})", "Give a YAML file") from error
    except MarkedYAMLError as error:
        cause = f"line {error.problem_mark.line + 1 if error.problem_mark else 1} is not valid YAML ({error.problem})"
        raise InputError(file, cause, f"Use plain spaces and no tabs. {_QUOTE}") from error
    except YAMLError as error:
        raise InputError(file, "it is not UTF-8 text", "Save it as UTF-8") from error
    if not (settings and isinstance(settings, DictConfig)):
        raise InputError(file, "it holds no settings", "Write keys as --show-config prints them")
    return OmegaConf.to_container(settings)


def _tidied(value: Any, default: Any, key: str) -> Any:
    """A file's ``value`` as its writer meant it: one item for a list, a heading with nothing under it, or ~/."""
    if isinstance(default, dict) and isinstance(value, dict | None):
        return {name: _tidied(item, default.get(name), f"{key}.{name}") for name, item in (value or {}).items()}
    if isinstance(default, list) and value is None:
        return []
    if isinstance(value, list) or isinstance(default, list):
        return [_tidied(item, None, key) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, str) and re.search(r"[\x00-\x1f\x85\u2028\u2029]", value):
        raise InputError(key[1:], r"it holds a control character, as \n or \t is in double quotes", _QUOTE)
    return os.path.expanduser(value) if isinstance(value, str) else value  # noqa: PTH111 - it may be no path


def _overridden(composed: DictConfig, overrides: Sequence[str]) -> DictConfig:
    """Just the keys that ``overrides`` name."""
    chosen = OmegaConf.create()
    for key in map(key_of, overrides):
        OmegaConf.update(chosen, key, OmegaConf.select(composed, key))
    return chosen


def _compose(name: str, overrides: tuple[str, ...]) -> DictConfig:
    # Hydra keeps one global instance, and the calling program may be using it.
    with _HYDRA_LOCK:
        theirs = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with initialize_config_dir(str(CONF), version_base="1.3"):
                return compose(name, list(overrides))
        finally:
            GlobalHydra.instance().hydra = theirs
