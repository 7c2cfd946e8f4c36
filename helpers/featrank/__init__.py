"""Which features matter, and how sure can one be? Start with `Study` or `run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from featrank.errors import InputError, StageError
from featrank.version import __version__

if TYPE_CHECKING:
    from featrank.methods.permutation import oob_permutation
    from featrank.methods.roc_auc import feature_auc
    from featrank.models.explain import tree_shap
    from featrank.models.explain_pairs import tree_shap_interactions
    from featrank.params.notebook import clear_keys, watch_parameters
    from featrank.runner.batch import run
    from featrank.selector import Selector
    from featrank.study import Study
    from featrank.study.comparing import compare

__all__ = [
    "InputError",
    "Selector",
    "StageError",
    "Study",
    "__version__",
    "clear_keys",
    "compare",
    "feature_auc",
    "oob_permutation",
    "run",
    "tree_shap",
    "tree_shap_interactions",
    "watch_parameters",
]

# Loaded on first use, so that a notebook or a command pays only for the libraries that it needs.
_HOMES = {
    "Selector": "selector",
    "Study": "study",
    "clear_keys": "params.notebook",
    "compare": "study.comparing",
    "feature_auc": "methods.roc_auc",
    "oob_permutation": "methods.permutation",
    "run": "runner.batch",
    "tree_shap": "models.explain",
    "tree_shap_interactions": "models.explain_pairs",
    "watch_parameters": "params.notebook",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featrank' has no attribute {name!r}")
    return getattr(import_module(f"featrank.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
