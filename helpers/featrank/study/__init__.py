"""Study: the front that notebooks and Python users share."""

import sys
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.files import resolve, unfolded
from featrank.params.model import OBJECT_KEYS, Params
from featrank.params.notebook import key_marks, notebook_values, under_runner
from featrank.params.signature import takes_keys
from featrank.params.workspace import workspace_of
from featrank.preparation import fingerprints_of, on_disk, split_frame
from featrank.study import publishing
from featrank.study.answers import Answers
from featrank.study.fitted import Fitted
from featrank.study.session import Session
from featrank.study.subsets import Choice
from featrank.wording import wording

if TYPE_CHECKING:
    from featrank.report.html import Html


class Study(Answers, Fitted):
    """A table, a target, and every method's answer to which features matter.

    >>> study = Study(frame, target="churn", seed=1)
    >>> study.importances()              # the merged table
    >>> study.shap().plot_beeswarm()     # each method has a table, an answer and plots
    >>> study.feature("age")             # one feature's card
    >>> study.subset("age > 60").shap()  # within some of the rows
    >>> study.save("reports")            # the pages and tables, as `featrank run` writes them

    The table is read and checked at once. A result is computed when it is first asked for, and kept in memory.
    """

    # A notebook's session reads a DataFrame or a model from a copy in the cache. These are the objects themselves.
    _objects: Mapping[str, Any] = MappingProxyType({})
    _namespace: Mapping[str, Any]
    _marks: dict[str, object]

    @takes_keys
    def __init__(self, data: pd.DataFrame | str | PathLike[str] | None = None, **keys: Any) -> None:
        """The keys are those of a params file, and None means “not given”. A mistake raises InputError."""
        values, frame = split_frame({"data": data, **keys})
        self._session = Session(resolve(values, Path.cwd()), frame)

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any], *, example: str = "demo") -> Self:
        """The study that a notebook's parameters describe. Its results go to `<out>/<name>/`, for the other notebooks.

        Parameters
        ----------
        namespace
            The notebook's `globals()`, or any mapping of keys to values.
        example
            The example of params/ to use if neither `data` nor `params` is given.
        """
        given = notebook_values(namespace, example)
        values, frame = split_frame(given)
        params = resolve(values, workspace_of(Path.cwd()))
        stored = on_disk(params, frame)
        study = cls.__new__(cls)
        study._session, study._in_notebook = Session(stored, in_folder=True), True
        study._objects = {
            key: given[key] for key in ("data", *OBJECT_KEYS) if getattr(stored, key) is not getattr(params, key)
        }
        study._namespace, study._marks = namespace, key_marks(namespace)
        if "In" in namespace:
            publishing.notify(stored, publishing.subject(study._context), style="note")
        return study

    def _params_now(self) -> Params:
        """The parameters, with a new copy of an object that has changed."""
        if not self._objects:
            return self.params
        values, frame = split_frame(self._objects)
        return on_disk(self.params.model_copy(update=values), frame)

    def _with(self, session: Session, replaced: Iterable[str] = ()) -> Self:
        study = type(self).__new__(type(self))
        study._session, study._in_notebook = session, self._in_notebook
        study._objects = {key: self._objects[key] for key in self._objects.keys() - set(replaced)}
        return study

    @property
    def params(self) -> Params:
        """The parameters, with their defaults filled in."""
        return self._session.params

    @takes_keys
    def with_params(self, **keys: Any) -> Self:
        """A study with these keys changed. It recomputes only what depends on them, and writes nothing.

        A file, a DataFrame or a model that has changed since is read again.
        """
        session = self._session
        keys = unfolded({"params": keys.pop("params", None)}, Path.cwd())[0] | keys
        values, frame = split_frame(dict(self._params_now()) | keys)
        params, frame = resolve(values, Path.cwd()), frame if "data" in keys else session.frame
        return self._with(Session(params, frame, parent=session, choices=session.choices), replaced=keys)

    def subset(self, rows: str | Iterable[bool]) -> Self:
        """A study of some rows, with models of its own.

        Parameters
        ----------
        rows
            A query, which selects what `DataFrame.query` does from your table; a boolean Series, aligned by its
            index; or True or False for each row that is used.
        """
        session, caller = self._session, sys._getframe(1)
        choices = [*session.choices, Choice.of(rows, {**caller.f_globals, **caller.f_locals})]
        within = Session(self._params_now(), session.frame, parent=session, choices=choices)
        if within.fingerprints.table_hash != session.fingerprints.table_hash and not isinstance(rows, str | pd.Series):
            raise InputError(fact("study.mask_outdated"))
        return self._with(within)

    def save(self, out: str | PathLike[str] | None = None) -> Path:
        """Write the pages and tables of all `methods`, as `featrank run` does, and return their folder.

        What has been computed is not computed again.

        Parameters
        ----------
        out
            The report goes to `<out>/<name>/`. By default, the key `out`.
        """
        if under_runner():  # a run is writing its pages already, and this would start it again
            return self.params.folder
        params = self._session_now().store(Path(out or self.params.out).expanduser().resolve())
        publishing.write_pages(params)
        return params.folder

    def _session_now(self) -> Session:
        """The session, or a new one if the table or the model has changed."""
        session, params = self._session, self._params_now()
        if fingerprints_of(params, session.frame).data == session.fingerprints.data:
            return session
        return Session(params, session.frame, parent=session, choices=session.choices)

    def write_report(self) -> "Html":
        """In a notebook: write the pages, as `save` does, and link to them."""
        if (recorder := self._session.recorder) is None:
            raise InputError(fact("study.no_notebook"))
        session, marks = self._session_now(), key_marks(self._namespace)
        if not under_runner():
            publishing.write_pages(session.store(Path(self.params.out)))
        changed = [key for key in self._marks | marks if self._marks.get(key) != marks.get(key)]
        changes = [fact("study.keys_changed", keys=changed)] * bool(changed)
        changes += [fact("study.table_changed")] * (session is not self._session)
        return publishing.links(recorder, session.context, changes)

    def __repr__(self) -> str:
        data = self._context.data
        return (
            f"Study({self.params.name!r}: {data.target.task} target {data.target.name!r}, {len(data):,} rows, "
            f"{len(data.features):,} features)"
        )

    def _repr_html_(self) -> str:
        from featrank.report.html import paragraphs

        hint = wording(self.params.language)("study.next_steps", calls=[f".{name}()" for name in self._session.methods])
        return (self._data_view().answer() + paragraphs(hint))._repr_html_()
