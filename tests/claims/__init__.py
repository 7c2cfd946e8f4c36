"""The checker: each kind of fact in the catalogue has a check, which recomputes its claim from the raw table.

A topic's module holds the checks of its kinds, and the scenes in which they get said.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from unittest import mock

import pandas as pd

from featrank import Study
from featrank.wording import Wording, topic
from tests.support import ROOT

TOPICS = sorted({path.stem for path in ROOT.glob("helpers/featrank/wording/en/*.toml")} - {"language"})
CHECKS, SCENES = {}, {}
# Several checks of one case ask for the same columns and reference models.
shared = lru_cache(maxsize=32)


@dataclass(frozen=True, eq=False)
class Case:
    """What a check gets: the rows in use as pandas holds them, and the study of them."""

    table: pd.DataFrame
    study: Study
    # Of a file whose cells had to be converted: all its rows as text, those in use, and its lines with the header.
    whole: pd.DataFrame | None = None
    text: pd.DataFrame | None = None
    lines: list[list[str]] | None = None

    @classmethod
    def of(cls, table, **keys):
        return cls(table, Study(table, **keys))

    @property
    def params(self):
        return self.study.params

    @property
    def written(self):
        """The rows in use as they were written, with the columns that were left out."""
        return self.table if self.text is None else self.text

    @property
    def y(self):
        return self.table[self.params.target]


def amounts(case, name):
    """A column without the codes that the report names."""
    notes = case.study._context.data.reading.column_notes[name]
    codes = [code for note in notes if note.kind in ("columns.codes", "columns.special") for code in note["codes"]]
    column = case.table[name]
    return column.mask(column.isin([*map(pd.Timestamp if column.dtype.kind == "M" else float, codes)]))


def checks(*kinds):
    """Mark `check(case, **values)` as the test of what facts of these kinds claim."""

    def register(check):
        CHECKS.update(dict.fromkeys(kinds, check))
        return check

    return register


def scene(tell):
    """Mark `tell(seed)`, which makes a Case, has views say things of it, and returns it."""
    SCENES.setdefault(tell.__module__.rpartition(".")[2], []).append(tell)
    return tell


def claims_of(subject):
    return {f"{subject}.{name}" for name in topic(subject).get("facts", {})}


def load_checks():
    for path in Path(__file__).parent.glob("*.py"):
        if path.stem in TOPICS:
            import_module(f"{__name__}.{path.stem}")


@contextmanager
def listening():
    """Give a list that fills with every claim that is put into words."""
    heard, sentence = [], Wording.sentence

    def noted(wording, fact):
        if fact.kind in claims_of(fact.kind.partition(".")[0]) and fact not in heard:
            heard.append(fact)
        return sentence(wording, fact)

    with mock.patch.object(Wording, "sentence", noted):
        yield heard


def verify(case, facts):
    for fact in facts:
        try:
            CHECKS[fact.kind](case, **fact.values)
        except AssertionError as error:
            raise AssertionError(f"The table refutes {fact}") from error
