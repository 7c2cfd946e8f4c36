"""Loading and saving the user's own model. No file can run code, unless the caller's own process wrote it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle

from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.libraries import DEFAULT, library, names, native_file

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav")
_OBJECT_SUFFIX = ".object"
# The hashes of the pickles that this process made of its own objects. The kernels that it starts inherit them.
_OWN_OBJECTS = "FEATRANK_OWN_OBJECTS"


def load_model(path: Path) -> Any:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(fact("models.unreadable", path=str(path), cause=error.strerror)) from None
    if path.suffix == _OBJECT_SUFFIX:
        if hashlib.sha256(content).hexdigest() not in os.environ.get(_OWN_OBJECTS, "").split():
            raise InputError(fact("models.object_elsewhere"))
        return cloudpickle.loads(content)
    start = content[:64].lstrip()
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
    with suppress(Exception):  # skops cannot save every object, and each fails in a way of its own
        return native_file(model) or library(DEFAULT).as_skops(model)
    return saved_object(model)


def saved_object(model: Any) -> tuple[bytes, str]:
    """The same as a pickle, which only this process and its kernels will load."""
    try:
        content = cloudpickle.dumps(model)
    except Exception as error:  # the model is the user's code, and may raise anything
        raise InputError(fact("models.cannot_save", cause=str(error))) from None
    digest = hashlib.sha256(content).hexdigest()
    os.environ[_OWN_OBJECTS] = " ".join({*os.environ.get(_OWN_OBJECTS, "").split(), digest})
    return content, f"-{digest[:8]}{_OBJECT_SUFFIX}"
