import numpy as np
import pandas as pd
import pytest

from featrank import Study
from tests.support import small_table


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        random.normal(size=(2500, 6)), columns=["plain", "bowl", "left", "right", "fine_noise", "falling"]
    )
    table["copy"] = table.plain + 0.3 * random.normal(size=2500)
    table["coarse_noise"] = random.integers(0, 2, 2500)
    label = (
        table.plain + 0.6 * table.bowl**2 + table.left * table.right - 0.4 * table.falling + random.normal(size=2500)
    )
    return Study(table.assign(label=label), fdr=0.01, methods=["evidence"]).merge()


def test_signals_come_first_in_the_order_of_their_shares(planted):
    table = planted.table
    assert table["rank"].tolist() == list(range(1, 9))
    assert table["share"].iloc[:5].is_monotonic_decreasing
    assert table["verdict"].iloc[:6].tolist() == ["signal"] * 5 + ["redundant"] and table.index[5] == "copy"
    assert set(table.index[6:]) == {"fine_noise", "coarse_noise"}


def test_without_the_evidence_the_rank_is_the_mean_rank():
    table = Study(small_table(), methods=["roc_auc", "impurity"]).importances()
    assert list(table) == ["feature", "rank", "roc_auc", "mdi", "mdi_oob", "flags"]
    assert table[["roc_auc", "mdi"]].rank(ascending=False).mean(axis=1).is_monotonic_increasing
