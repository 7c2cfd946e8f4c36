"""Collecting the parameters of a running notebook: those that its parameters cell sets, and no other variable."""

import ast
import os
import symtable
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, NoneType
from typing import Any

from featrank.errors import Caution
from featrank.facts import fact
from featrank.params.model import KEYS

# A kernel is not told a cell's tags, so the parameters cell is known by this comment,
MARK = "# Only this cell sets keys."
# and the cell that papermill puts after it by this first line.
_PAPERMILL_MARK = "# Parameters\n"
# The runner names its params file in this variable of the kernel's environment.
RUN_PARAMS = "FEATRANK_RUN_PARAMS"
# It sets this one while it makes the summary ahead of the slower stages.
RUN_EARLY = "FEATRANK_RUN_EARLY"
# And this one to the address of the cluster that reads all rows of the run's table, if one does.
RUN_SCHEDULER = "FEATRANK_RUN_SCHEDULER"
_SEEN = "_featrank_parameters"


@dataclass
class _Seen:
    values: dict[str, Any] | None = None
    just_now: bool = False


def watch_parameters() -> None:
    """Note what the parameters cell sets whenever it runs, so that no other variable is taken for a key.

    Call it in a cell above the parameters cell, which is the one with the comment `# Only this cell sets keys.`
    Outside IPython it does nothing.
    """
    from IPython import get_ipython

    if shell := get_ipython():
        shell.user_ns.setdefault(_SEEN, _Seen())
        shell.events.register("post_run_cell", _after_cell)


def _after_cell(result: Any) -> None:
    from IPython import get_ipython

    shell: Any = get_ipython()
    if (seen := shell.user_ns.get(_SEEN)) is None:
        return
    source = result.info.raw_cell
    is_own = any(line.startswith(MARK) for line in source.splitlines())
    is_injected = seen.just_now and source.startswith(_PAPERMILL_MARK)
    seen.just_now = is_own
    if (is_own or is_injected) and not result.error_before_exec:
        values = {name: shell.user_ns.get(name) for name in _assigned(shell.transform_cell(source))}
        seen.values = values if is_own else seen.values | values


def _assigned(source: str) -> list[str]:
    """The names that a cell assigns, but for its own steps: `frame` in `frame = load(); data = frame.dropna()`."""
    symbols = symtable.symtable(source, "cell", "exec").get_symbols()
    # The table's own flag misses a name that only a comprehension or a function reads.
    names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    return [
        symbol.get_name()
        for symbol in symbols
        if symbol.is_assigned()
        and not symbol.is_namespace()
        and (symbol.get_name() in KEYS or not (symbol.get_name() in read or symbol.get_name().startswith("_")))
    ]


def under_runner() -> bool:
    """Whether this kernel runs a notebook for `featrank run`."""
    return bool(os.environ.get(RUN_PARAMS))


def is_early() -> bool:
    """Whether this kernel makes a summary of a run whose other stages are still to come."""
    return bool(os.environ.get(RUN_EARLY))


def run_scheduler() -> str | None:
    return os.environ.get(RUN_SCHEDULER) or None


def notebook_values(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The runner's parameters, or else those of the parameters cell, known keys or not."""
    if under_runner():
        return {"params": os.environ[RUN_PARAMS]}
    values = namespace.get(_SEEN, _Seen()).values
    if values is None:
        # A notebook that does not watch its cell lists every key there. A later cell may have run `import time`.
        values = {key: namespace[key] for key in KEYS if not isinstance(namespace.get(key), NoneType | ModuleType)}
    values = {key: value for key, value in values.items() if value is not None or key not in KEYS}
    if "params" in values and Path(str(values["params"])).is_file():
        values["params"] = Path(str(values["params"])).absolute()
    if values.keys() & {"params", "data"}:
        return values
    if namespace.get("data") is not None:
        warnings.warn(Caution(fact("params.data_elsewhere")), stacklevel=3)
    return values | {"data": "demo"}
