"""The keys of a running notebook: its variables that are named as keys, which is all that papermill can set."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import Any

from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.params.files import is_path, read_file, unfolded
from featrank.params.model import KEYS
from featrank.params.workspace import bundled, workspace_of

# The runner names its params file in this variable of the kernel's environment.
RUN_PARAMS = "FEATRANK_RUN_PARAMS"
# It sets this one while it makes the summary ahead of the slower stages.
RUN_EARLY = "FEATRANK_RUN_EARLY"
# And this one to the address of the cluster that reads all rows of the run's table, if one does.
RUN_SCHEDULER = "FEATRANK_RUN_SCHEDULER"
# A cell may have run `import time`, or `from time import time`.
_IMPORTED = ModuleType | FunctionType | BuiltinFunctionType | type


def clear_keys() -> None:
    """Delete the notebook's variables that are named as keys, so that those of the next cell are the only ones."""
    variables = sys._getframe(1).f_globals
    for key in variables.keys() & KEYS:
        if not isinstance(variables[key], _IMPORTED):
            del variables[key]


watch_parameters = clear_keys  # as the notebooks of 0.2 call it


def under_runner() -> bool:
    """Whether this kernel runs a notebook for `featrank run`."""
    return bool(os.environ.get(RUN_PARAMS))


def is_early() -> bool:
    """Whether this kernel makes a summary of a run whose other stages are still to come."""
    return bool(os.environ.get(RUN_EARLY))


def run_scheduler() -> str | None:
    return os.environ.get(RUN_SCHEDULER) or None


def _keys_in(namespace: Mapping[str, Any]) -> dict[str, Any]:
    if under_runner():
        return {"params": os.environ[RUN_PARAMS]}
    values = {key: namespace[key] for key in KEYS if not isinstance(namespace.get(key), NoneType | _IMPORTED)}
    for key in values.keys() & {"params", "data", "model", "baseline"}:
        if isinstance(values[key], str | Path) and is_path(key, values[key]):
            values[key] = _located(Path(values[key]).expanduser(), key)
    return values


def key_marks(namespace: Mapping[str, Any]) -> dict[str, object]:
    """For each key, something that differs once the notebook or its params file sets another value."""
    values, _ = unfolded(_keys_in(namespace), workspace_of(Path.cwd()))
    plain = str | int | float | list | tuple | dict | Path
    return {key: repr(value) if isinstance(value, plain) else id(value) for key, value in values.items()}


def notebook_values(namespace: Mapping[str, Any], example: str) -> dict[str, Any]:
    """The runner's parameters, or else the notebook's. With no table, they lie over those of an example."""
    if "In" in namespace and not under_runner():
        _check_cell_before(namespace["In"])
    values = _keys_in(namespace)
    if values.keys() & {"params", "data"}:
        return values
    if "In" in namespace and "data" not in namespace:  # not even as None, so its cell did not get that far
        raise InputError(fact("params.no_table"))
    return ({"data": "demo"} if example == "demo" else read_file(bundled() / "params" / f"{example}.yaml")) | values


def _check_cell_before(inputs: list[str]) -> None:
    """If the parameters were set just now, refuse a cell that failed, and a name that is neither a key nor a step."""
    from IPython import get_ipython

    source = next((cell for cell in reversed(inputs) if cell != inputs[-1]), "")
    names = re.findall(r"^([^\W_]\w*) *=[^=]", source, re.MULTILINE)
    if not ({"data", "params"} & set(names) or source.startswith("# Parameters\n")):  # papermill's heading
        return
    if source == inputs[-2] and not get_ipython().last_execution_succeeded:
        raise InputError(fact("params.cell_failed"))
    words = re.findall(r"\w+", re.sub(r"(?m)^#.*|  # .*", "", source))
    for name in names:
        if name not in KEYS and words.count(name) == 1:
            raise unknown("key", name, KEYS)


def _located(path: Path, key: str) -> Path:
    """A path starts at the workspace, or beside the notebook, where JupyterLab's button uploads a file."""
    here, workspace = Path.cwd(), workspace_of(Path.cwd())
    for start in (here, workspace) if key == "params" else (workspace, here):
        if (start / path).exists():
            return start / path
    for folder in () if path.is_absolute() else workspace.glob("[!.]*/"):
        if os.path.isfile(found := folder / path.name):  # noqa: PTH113 (Path's raises on a folder that is locked)
            raise InputError(fact("params.elsewhere", key=key, given=str(path), found=f"{folder.name}/{found.name}"))
    return path
