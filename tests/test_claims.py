import os
import re

import pytest

from featrank import Study
from tests.claims import CHECKS, SCENES, TOPICS, claims_of, listening, load_checks, verify
from tests.claims.audit import audit, case_of, refuted
from tests.support import small_table

load_checks()
SEEDS = range(int(os.environ.get("FEATRANK_CLAIM_SEEDS", 2)))


@pytest.mark.parametrize("subject", [subject for subject in TOPICS if claims_of(subject)])
def test_every_kind_of_fact_is_said_and_holds_of_the_raw_table(subject):
    assert claims_of(subject) <= CHECKS.keys(), "a kind has no check"
    said = set()
    for tell in SCENES[subject]:
        for seed in SEEDS:
            with listening() as facts:
                case = tell(seed)
            verify(case, facts)
            said |= {fact.kind for fact in facts}
    assert claims_of(subject) <= said, "a check never ran"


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
