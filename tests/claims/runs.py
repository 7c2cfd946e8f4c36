"""Runs in folders, for the checks of the pages that read several."""

from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from featrank import Study
from featrank.wording import Wording
from tests.claims import Case

_UNHEARD = Wording.sentence


@dataclass(frozen=True, eq=False)
class Runs:
    tables: dict  # a run's name → its table
    studies: dict

    @classmethod
    def of(cls, out, methods, **tables):
        studies = {}
        # What a run says of its own table is checked with that table alone, elsewhere.
        with mock.patch.object(Wording, "sentence", _UNHEARD):
            for name, table in tables.items():
                keys = {"data": table, "target": table.columns[-1], "name": name, "out": str(out), "methods": methods}
                studies[name] = Study.from_notebook(
                    keys | {"xgboost_params": {"n_estimators": 30, "learning_rate": 0.2}}
                )
                for method in methods:
                    studies[name].method(method)
                studies[name].merge()
        return cls(tables, studies)

    def last(self):
        """The last run, for the checks of the warnings that a page repeats from it."""
        name = list(self.tables)[-1]
        return Case(self.tables[name], self.studies[name])

    def __getattr__(self, name):
        return getattr(self.last(), name)

    def folder(self, name):
        return Path(self.studies[name].params.folder)
