from dataclasses import replace

from featrank import Study
from featrank.runner.ahead import working_ahead
from tests.support import numbers_table, wait_until


def test_the_runner_leaves_the_verdicts_to_the_kernel_and_then_does_what_needs_them():
    """A kernel can be killed at once, and the runner's thread cannot."""
    study, made = Study(numbers_table(), methods=["evidence", "effects", "roc_auc"]), []

    def remember(name, keys, make):
        value = study._context.remember(name, keys, make)
        made.append(name)
        return value

    with working_ahead(replace(study._context, remember=remember), ["effects", "roc_auc"], 1) as tell_of_verdicts:
        wait_until(lambda: "roc_auc" in made)
        assert not {"verdicts", "effects"} & set(made)
        study.evidence()
        tell_of_verdicts()
        wait_until(lambda: "effects" in made)
