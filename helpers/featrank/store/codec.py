"""featrank's dataclasses as JSON, with their tables and arrays as plain files beside it. No pickles."""

import dataclasses
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_SUFFIXES = {pd.DataFrame: ".parquet", np.ndarray: ".npy", bytes: ".bin"}


def encode(value: Any, name: str, attach: Callable[[str, Any], None]) -> Any:
    """Describe `value` in JSON's terms, calling `attach(file name, part)` for each part that needs a file."""
    for kind, suffix in _SUFFIXES.items():
        if isinstance(value, kind):
            attach(name + suffix, value)
            return {"file": name + suffix}
    if dataclasses.is_dataclass(value):
        fields = {f.name: encode(getattr(value, f.name), f"{name}.{f.name}", attach) for f in dataclasses.fields(value)}
        return {"type": f"{type(value).__module__}:{type(value).__name__}", "fields": fields}
    if isinstance(value, dict):
        # Keys may be the user's text, so files are named by position.
        return {
            "items": {key: encode(item, f"{name}.{place}", attach) for place, (key, item) in enumerate(value.items())}
        }
    if isinstance(value, list):
        return [encode(item, f"{name}.{place}", attach) for place, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def write_part(part: Any, file: Any) -> None:
    if isinstance(part, pd.DataFrame):
        part.to_parquet(file)
    elif isinstance(part, np.ndarray):
        np.save(file, part, allow_pickle=False)
    else:
        file.write(part)


def decode(described: Any, folder: Path) -> Any:
    if isinstance(described, list):
        return [decode(item, folder) for item in described]
    if not isinstance(described, dict):
        return described
    if "file" in described:
        path = folder / Path(described["file"]).name
        if path.suffix == ".npy":
            # Mapped, so that notebooks share one copy of the table in memory.
            return np.asarray(np.load(path, mmap_mode="c"))
        return pd.read_parquet(path) if path.suffix == ".parquet" else path.read_bytes()
    if "items" in described:
        return {key: decode(item, folder) for key, item in described["items"].items()}
    module, _, name = described["type"].partition(":")
    kind = getattr(import_module(module), name, None) if module.startswith("featrank.") else None
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise ValueError(f"{described['type']} is not a type that featrank stores")
    return kind(**{key: decode(item, folder) for key, item in described["fields"].items()})
