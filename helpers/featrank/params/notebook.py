"""Collecting the parameters of a running notebook."""

import ast
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType, NoneType
from typing import Any

from featrank.params.model import KEYS


def notebook_values(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the parameters cell, with whatever papermill injected, known keys or not."""
    values = {key: namespace.get(key) for key in (*KEYS, *_injected_names(namespace))}
    # A later cell may have run `import time`.
    values = {key: value for key, value in values.items() if not isinstance(value, NoneType | ModuleType)}
    if "params" in values and Path(str(values["params"])).is_file():
        values["params"] = Path(str(values["params"])).absolute()
    return values if values.keys() & {"params", "data"} else values | {"data": "demo"}


def _injected_names(namespace: Mapping[str, Any]) -> list[str]:
    """papermill only warns of an unknown parameter, so its cell is read from IPython's history."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    lines = cells[-1].splitlines()[1:] if cells else []
    try:
        statements = ast.parse("\n".join(lines)).body
    except SyntaxError:
        return []
    targets = [statement.targets[0] for statement in statements if isinstance(statement, ast.Assign)]
    return [target.id for target in targets if isinstance(target, ast.Name)]
