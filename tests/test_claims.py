import os

import pytest

from tests.claims import CHECKS, SCENES, TOPICS, claims_of, listening, load_checks, verify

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
