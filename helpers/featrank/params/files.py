"""Reading and writing params files, and resolving the paths in them."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.model import BUILT_IN_TABLES, Params, checked, is_built_in, is_moment
from featrank.params.workspace import workspace_of

# Room for a list of 50,000 feature names.
MAX_FILE_BYTES = 2_000_000
# The deepest real value, a list of constraints in xgboost_params, is four levels down.
MAX_DEPTH = 20
# Aliases can make a small file unfold to any size, so values are counted with each repeat.
MAX_VALUES = 200_000
# How many files may stand in a chain of `params` keys.
MAX_CHAIN = 10
_PATH_KEYS = ("params", "data", "out", "model", "baseline")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML 1.1 reads the stock code 000651 as octal, 425, and the time 13:30 as 810. Here they stay text."""

    def whole_number(self, node: yaml.ScalarNode) -> int | str:
        return node.value if re.fullmatch(r"0\d+|.*:.*", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.whole_number)


def resolve(values: Mapping[str, Any], base: Path) -> Params:
    """Check values whose relative paths start at `base`, laid over the file that `params` names."""
    given, home = unfolded(values, base)
    return checked({"out": str(home / "reports")} | given)


def unfolded(values: Mapping[str, Any], base: Path) -> tuple[dict[str, Any], Path]:
    """The values with those of their params files beneath them, and the workspace of the last file."""
    given = _anchored(values, base)
    home = base
    for _ in range(MAX_CHAIN):
        if (file := given.pop("params", None)) is None:
            return given, home
        home = workspace_of(Path(file).parent)
        given = _anchored(read_file(Path(file)), home) | given
    raise InputError(fact("params.long_chain", limit=MAX_CHAIN))


def _anchored(values: Mapping[str, Any], base: Path) -> dict[str, Any]:
    given = {key: value for key, value in values.items() if value is not None}
    for key in _PATH_KEYS:
        path = given.get(key)
        if isinstance(path, str | int | os.PathLike) and is_path(key, path):
            given[key] = _absolute(base, str(path))
    return given


def is_path(key: str, value: object) -> bool:
    is_table = key in ("data", "baseline") and isinstance(value, str) and is_built_in(value)
    return not (is_table or (key == "baseline" and is_moment(value)))


def _absolute(base: Path, path: str) -> str:
    return os.path.normpath(base.resolve() / Path(path).expanduser())


def read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(fact("params.unreadable", path=str(path), cause=error.strerror)) from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(fact("params.too_large", file=path.name, limit=MAX_FILE_BYTES))
    values = parse_yaml(content, path.name)
    if not isinstance(values, dict):
        raise InputError(fact("params.no_mapping", file=path.name))
    return values


def parse_yaml(content: bytes | str, origin: str | Fact) -> Any:
    try:
        _check_structure(content, origin, _Loader)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        with suppress(yaml.YAMLError):  # libyaml looks far ahead, and may have met its own limit of depth before ours
            _check_structure(content, origin, yaml.SafeLoader)
        line = error.problem_mark and error.problem_mark.line + 1
        raise InputError(fact("params.bad_yaml", origin=origin, line=line, cause=error.problem)) from None
    except yaml.YAMLError:
        raise InputError(fact("params.no_text", origin=origin)) from None
    except InputError:
        raise
    except ValueError as error:  # a date such as 2024-13-01
        raise InputError(fact("params.bad_yaml_value", origin=origin, cause=str(error))) from None


def _check_structure(content: bytes | str, origin: str | Fact, loader: Any) -> None:
    """Measure depth and unfolded size from the parser's events, before anything is built."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    top_level: list[Any] = []
    count, is_mapping = 0, False
    for event in yaml.parse(content, loader):
        is_mapping |= not opened and isinstance(event, yaml.MappingStartEvent)
        if len(opened) == 1 and isinstance(event, yaml.NodeEvent):
            top_level.append(getattr(event, "value", None))
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # an alias to it from inside would never end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(fact("params.past_limit", origin=origin, depth=MAX_DEPTH, values=MAX_VALUES))
    keys = top_level[::2] if is_mapping else []
    if len(set(keys)) < len(keys) < 1000:
        twice = next(key for key in keys if keys.count(key) > 1)
        raise InputError(fact("params.key_twice", origin=origin, key=twice))


def as_yaml(params: Params, folder: Path) -> str:
    """The text of a params file that gives `params` when it lies in `folder`, with no absolute path."""
    values = params.model_dump(exclude_defaults=True) | {"name": params.name, "out": params.out}
    for key in _PATH_KEYS:
        if key in values and is_path(key, values[key]):
            values[key] = _relative(values[key], workspace_of(folder))
    return yaml.safe_dump(values, allow_unicode=True, sort_keys=False)


def _relative(path: str, base: Path) -> str:
    try:
        relative = Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, base)).as_posix()
    except ValueError:  # another drive, on Windows
        return path
    return (
        f"./{relative}" if relative in BUILT_IN_TABLES or relative.startswith("~") or is_moment(relative) else relative
    )
