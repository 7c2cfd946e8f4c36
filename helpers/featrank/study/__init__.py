"""Study: the front that notebooks and Python users share."""

import sys
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.files import resolve
from featrank.params.model import Params
from featrank.params.notebook import notebook_values, under_runner
from featrank.params.signature import takes_keys
from featrank.params.workspace import workspace_of
from featrank.preparation import on_disk, split_frame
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

    @takes_keys
    def __init__(self, data: pd.DataFrame | str | PathLike[str] | None = None, **keys: Any) -> None:
        """The keys are those of a params file, and None means “not given”. A mistake raises InputError."""
        values, frame = split_frame({"data": data, **keys})
        self._session = Session(resolve(values, Path.cwd()), frame)

    @classmethod
    def _of(cls, session: Session, *, in_notebook: bool) -> Self:
        study = cls.__new__(cls)
        study._session, study._in_notebook = session, in_notebook
        return study

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> Self:
        """The study that a notebook's parameters describe. Its results go to `<out>/<name>/`, for the other notebooks.

        Parameters
        ----------
        namespace
            The notebook's `globals()`, or any mapping of keys to values.
        """
        values, frame = split_frame(notebook_values(namespace))
        params = on_disk(resolve(values, workspace_of(Path.cwd())), frame)
        return cls._of(Session(params, in_folder=True), in_notebook=True)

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
        current = {key: getattr(self.params, key) for key in Params.model_fields}
        values, frame = split_frame(current | keys)
        params, frame = resolve(values, Path.cwd()), frame if "data" in keys else session.frame
        return self._of(Session(params, frame, parent=session, choices=session.choices), in_notebook=self._in_notebook)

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
        within = Session(self.params, session.frame, parent=session, choices=choices)
        if within.fingerprints.table_hash != session.fingerprints.table_hash and not isinstance(rows, str | pd.Series):
            raise InputError(fact("study.mask_outdated"))
        return self._of(within, in_notebook=self._in_notebook)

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
        params = self._session.store(Path(out or self.params.out).expanduser().resolve())
        publishing.write_pages(params)
        return params.folder

    def write_report(self) -> "Html":
        """In a notebook: write the pages of the methods that have been run, and link to them."""
        if (recorder := self._session.recorder) is None:
            raise InputError(fact("study.no_notebook"))
        if not under_runner():
            publishing.write_pages(self.params)
        return publishing.links(recorder)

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
