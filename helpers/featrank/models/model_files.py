"""Loading and saving the user's own model, in formats that cannot run code."""

from pathlib import Path
from typing import Any

from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.libraries import extra, library, names, native_file

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav")


def load_model(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(64).lstrip()
    except OSError as error:
        raise InputError(fact("models.unreadable", path=str(path), cause=error.strerror)) from None
    if start.startswith(b"\x80") or path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(fact("models.pickle", file=path.name, quoted=repr(path.name)))
    for adapter in map(library, names()):
        if hasattr(adapter, "load") and start.startswith(adapter.SIGNATURE):
            try:
                return adapter.load(path)
            except InputError:
                raise
            except Exception:  # each library has errors of its own for a file that is not its model
                continue
    raise InputError(fact("models.not_a_model_file", file=path.name))


def saved_model(model: Any) -> tuple[bytes, str]:
    """A model object as the content and the suffix of a file, so that a kernel can load it."""
    return native_file(model) or (extra("skops.io").dumps(model), ".skops")
