"""What a view says does not depend on how the user's columns and levels are spelt, and spells them as given."""

import inspect
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.report.canvas import Figure
from featrank.report.html import Html
from featrank.stages import METHODS

# Each pair sorts alike and is equally long.
PLAIN_TO_TRICKY = {
    "Nxxxxxxxxxxxxx": "No. of refunds",
    "ixxxxxxxxxxxxxxxxx": "identifier quality",
    "Txxxxxxxxxxxxxxxxxx": "Trinidad and Tobago",
}


def study_with(refunds, quality, country):
    """A panel with two classes, so that every stage speaks, in which all three texts matter."""
    random, rows = np.random.default_rng(0), 600
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=[refunds, quality, "noise"])
    table["copy"] = (table[refunds] + 0.2 * random.normal(size=rows)).round(3)
    table["country"] = random.choice(["Chile", "Peru", country], rows)
    risk = 1.5 * table[refunds] - table[quality] + 2.5 * (table["country"] == country) + random.normal(size=rows)
    table[quality] = table[quality].mask(random.random(rows) < 0.1)
    table.loc[360:, quality] /= 12
    table["month"] = pd.date_range("2022-01-01", periods=20, freq="MS").repeat(30)
    table = table.assign(shop=[f"shop {row % 30}" for row in range(rows)], closed=np.where(risk > 1.5, "yes", "no"))
    trees = {"xgboost_params": {"n_estimators": 10, "learning_rate": 0.4}, "forest_params": {"n_estimators": 10}}
    return Study(table, target="closed", time="month", group="shop", baseline="2023-01-01", **trees)


def pieces_of(study):
    """All the HTML that the views give without arguments. A figure stands in by its description."""
    views = [study.data(), *map(study.method, METHODS), study.merge()]
    with mock.patch.object(Figure, "svg", lambda figure: figure.description):
        return {
            f"{type(view).__name__}.{name}": str(call(view).markup)
            for view in views
            for name, call in inspect.getmembers(type(view), inspect.isfunction)
            if not name.startswith("_") and _gives_html_unasked(inspect.signature(call))
        }


def _gives_html_unasked(signature):
    _, *arguments = signature.parameters.values()
    return signature.return_annotation in (Html, "Html") and all(each.default is not each.empty for each in arguments)


@pytest.fixture(scope="module")
def studies():
    return study_with(*PLAIN_TO_TRICKY), study_with(*PLAIN_TO_TRICKY.values())


@pytest.mark.parametrize("language", ["en", "zh"])
def test_names_that_look_like_prose_come_through_every_sentence_unchanged(studies, language):
    expected, said = (pieces_of(study.with_params(language=language)) for study in studies)
    for plain, tricky in PLAIN_TO_TRICKY.items():
        assert any(f"“<b>{plain}</b>”" in piece for piece in expected.values()), f"no sentence would name {tricky}"
        expected = {name: piece.replace(plain, tricky) for name, piece in expected.items()}
    assert said == expected
