"""One adapter for each library of models, in a file named after its package. docs/models.md says what one holds."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.protocol import Model

# Any other model is taken to follow this library's conventions.
DEFAULT = "sklearn"


@cache
def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def library(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def maker(model: Any) -> str:
    """The package whose code makes the model's predictions. A subclass that changes them is not its parent's."""
    predicting = (kind for kind in type(model).__mro__ if vars(kind).keys() & {"predict", "predict_proba"})
    return next(predicting, object).__module__.partition(".")[0]


def adapt(model: Any) -> Model:
    """The adapter of a fitted model, or of a search's best estimator."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "predict"):
        raise InputError(fact("models.not_a_model", kind=type(model).__name__))
    return library(maker(model) if maker(model) in names() else DEFAULT).adapt(model)


def native_file(model: Any) -> tuple[bytes, str] | None:
    """The model in its library's own format, as a file's content and suffix, if it has such a format."""
    dumps = getattr(library(maker(model)), "dumps", None) if maker(model) in names() else None
    return dumps(model) if dumps else None


def extra(module: str) -> Any:
    """A library that featrank does not itself depend on."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(fact("models.needs_extra", library=module.partition(".")[0])) from None
