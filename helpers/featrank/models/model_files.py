"""Loading and saving the user's own model, in formats that cannot run code."""

import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import xgboost

from featrank.errors import InputError
from featrank.words import listed

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav")
# Types of these libraries are trusted in a skops file. Anything else could be the file's own code.
_TRUSTED_PREFIXES = (
    "sklearn.",
    "xgboost.",
    "lightgbm.",
    "numpy.dtype",
    "scipy.sparse.",
    "collections.OrderedDict",
    "collections.defaultdict",
)


def load_model(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Check `model`.") from None
    if start.startswith(b"\x80") or path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(
            f"{path.name} is a pickle, and opening one can run any code. If you trust it, convert it: "
            f"python -c \"import joblib, skops.io; skops.io.dump(joblib.load({path.name!r}), 'model.skops')\""
        )
    if zipfile.is_zipfile(path):
        return _load_skops(path)
    try:
        if start.startswith(b"tree"):
            return _extra("lightgbm").Booster(model_str=path.read_text(encoding="utf-8"))
        return xgboost.Booster(model_file=bytearray(path.read_bytes()) if start else path)
    except InputError:
        raise
    except Exception:  # each library has errors of its own for a file that is not its model
        raise InputError(
            f"{path.name} is not a model that featrank can open. Save it with XGBoost's or LightGBM's "
            "`save_model`, or with `skops.io.dump`."
        ) from None


def _load_skops(path: Path) -> Any:
    skops = _extra("skops.io")
    try:
        types = skops.get_untrusted_types(file=path)
    except (KeyError, ValueError):
        raise InputError(
            f"{path.name} is an archive, and not a skops file. Save the model with `skops.io.dump`."
        ) from None
    if foreign := [name for name in types if not name.startswith(_TRUSTED_PREFIXES)]:
        raise InputError(
            f"{path.name} holds {listed(foreign)}, which featrank does not load from a file. Load the model "
            "yourself and pass the object: featrank.Study(table, model=model)."
        )
    return skops.load(path, trusted=types)


def saved_model(model: Any) -> tuple[bytes, str]:
    """A model object as the content and the suffix of a file, so that a kernel can load it."""
    if isinstance(model, xgboost.Booster):
        return bytes(model.save_raw("ubj")), ".ubj"
    if hasattr(model, "model_to_string"):
        return model.model_to_string().encode(), ".txt"
    return _extra("skops.io").dumps(model), ".skops"


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"This model needs {module.split('.')[0]}. Install featrank's extra `models`.") from None
