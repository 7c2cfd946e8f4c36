import itertools
import os
import re

import numpy as np
import pytest

from featrank import Study
from tests.claims import CHECKS, SCENES, TOPICS, claims_of, listening, load_checks, verify
from tests.claims.audit import audit, case_of, refuted
from tests.claims.places import differences, quantities
from tests.support import small_table, with_task

load_checks()
pytestmark = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")  # dummies of every level
# Every scene is told with this many seeds, and with one more while some kind of fact has not been said.
SEEDS = int(os.environ.get("FEATRANK_CLAIM_SEEDS", 1))


@pytest.mark.parametrize("subject", [subject for subject in TOPICS if claims_of(subject)])
def test_every_kind_of_fact_is_said_and_holds_of_the_raw_table(subject):
    assert claims_of(subject) <= CHECKS.keys(), "a kind has no check"
    said = set()
    for seed, tell in itertools.product(range(SEEDS + 1), SCENES[subject]):
        if seed == SEEDS and claims_of(subject) <= said:
            break
        with listening() as facts:
            case = tell(seed)
        verify(case, facts)
        said |= {fact.kind for fact in facts}
    assert claims_of(subject) <= said, "a check never ran"


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_sentences_tables_and_figures_show_one_value_of_each_quantity(task):
    table = small_table(600).eval("label = label - 2 * c * c").assign(same=1, fare=lambda table: np.exp(table.pop("d")))
    study = Study(with_task(table, task), methods=["evidence", "effects"])
    found = quantities(study)
    assert len(found["effect", "a"]) == 8 and len(found["share", "a"]) == 5 and len(found["verdict", "same"]) == 3
    assert not differences(study)
    study.effects().result.table.loc["a", "effect"] *= 1.1
    assert list(differences(study)) == [("effect", "a")]


def test_an_audit_passes_a_report_on_a_file_and_refutes_another_tables_claims(tmp_path, capsys):
    table = small_table(120).assign(b=lambda table: (table.b.abs() * 4000).map("${:,.0f}".format))
    table.to_csv(tmp_path / "prices.csv", index=False)
    (tmp_path / "prices.yaml").write_text("data: prices.csv\nmethods: [roc_auc]")
    assert audit(tmp_path / "prices.yaml") == 0
    held, total = re.search(r"(\d+) of (\d+) claims hold", capsys.readouterr().out).groups()
    assert int(held) == int(total) > 8

    with listening() as facts:
        Study(small_table(120, seed=1)).roc_auc().answer()
    assert "roc_auc.leaders" in {fact.kind for fact, _ in refuted(case_of(Study(tmp_path / "prices.csv")), facts)}
