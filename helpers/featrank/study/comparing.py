"""Two runs side by side, with the tests of the change stage where both of their tables are at hand."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from featrank.errors import InputError
from featrank.params.files import unfolded
from featrank.params.fingerprint import table_hash
from featrank.params.model import INPUTS, Params, checked
from featrank.preparation import paired
from featrank.report.views.compare import Comparison, compared
from featrank.store.files import Scratch
from featrank.store.folder import NOTEBOOK_PARAMS
from featrank.store.saved_run import SavedRun
from featrank.study.session import Session
from featrank.wording import Language

if TYPE_CHECKING:
    from featrank.report.views.change import ChangeView


def compare(before: str | PathLike[str], after: str | PathLike[str], *, language: Language | None = None) -> Comparison:
    """Compare the run's folder `before` with the folder `after`. Either may be one of a run's history/.

    The sentences are in the `language` of the second, unless one is given.
    A feature rose or fell only if its held-out importance moved by more than the two runs' uncertainty.
    Where both tables are still there, the first is the second's `baseline`, and `change` says what changed in them.
    """
    comparison = compared(before, after, language)
    earlier, later = map(_params_of, comparison.runs)
    if earlier and later and earlier.target == later.target and not comparison.is_of_same_rows:
        with suppress(InputError):  # the tables have too few rows, or too little in common
            comparison.change = _change(earlier, later.model_copy(update={"language": comparison.language}))
    return comparison


def _change(earlier: Params, later: Params) -> "ChangeView":
    from featrank.methods.change import compute
    from featrank.report.views.change import ChangeView

    session = Session(later)
    pair = partial(paired, (earlier, None), (later, None), session.memory.remember, None)
    context = replace(session.context, pair=pair)
    return ChangeView(compute(context), context)


def _params_of(run: SavedRun) -> Params | None:
    """With the run's table, if a file has its content. A folder may have come by mail, so its model is never loaded."""
    folder = run.folder.parents[1] if run.folder.parent.name == "history" else run.folder
    given, content = run.manifest["parameters"], run.manifest["data_hash"]
    name = str(given["data"])
    places = [name, *Scratch(folder.parent).path.glob(f"{INPUTS}/{content[:16]}/*")]
    with suppress(InputError, KeyError):
        latest = unfolded({"params": folder / NOTEBOOK_PARAMS}, folder)[0]["data"]
        places += [latest, Path(latest).parent / name]
    for place in map(str, places):
        with suppress(InputError):
            if table_hash(place) == content:
                return checked(given | {"data": place, "model": None, "baseline": None, "methods": None})
    return None
