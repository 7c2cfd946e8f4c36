import numpy as np
import pytest

from featrank.data.load import load
from featrank.design import Design
from featrank.design.partitions import donors
from featrank.params.model import checked
from tests.support import small_table, with_task


def panel(**keys):
    table = small_table(1200).assign(day=np.repeat(np.arange(60), 20) * 7, firm=np.tile(np.arange(20), 60))
    return load(
        checked(keys), table.assign(split=np.where(table.day > 300, "test", "train")).sample(frac=1, random_state=0)
    )


@pytest.mark.parametrize(
    "keys", [{}, {"time": "day", "gap": 3}, {"group": "firm"}, {"time": "day", "group": "firm", "gap": 2}]
)
def test_each_row_is_held_out_once_and_apart_from_its_training_rows(keys):
    data = panel(**keys)
    splits = Design(data, 0).folds
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(data)))
    for split in splits:
        assert not set(split.train) & set(split.test)
        if "group" in keys:
            assert not set(data.group[split.train]) & set(data.group[split.test])
        if "time" in keys:
            assert np.abs(data.time[split.train, None] - data.time[split.test]).min() == 7 * (keys["gap"] + 1)


def test_the_headline_split_trains_on_the_past():
    data = panel(time="day", group="firm", gap=2)
    (split,) = Design(data, 0).headline_folds
    assert data.time[split.test].min() - data.time[split.train].max() == 21
    assert data.time[split.test].max() == data.time.max()


def test_the_rarer_value_of_fold_marks_the_one_hold_out():
    data = panel(fold="split", time="day")
    (split,) = Design(data, 0).folds
    assert set(split.test) == set(np.flatnonzero(data.time > 300))


def test_a_shuffle_keeps_to_its_blocks():
    blocks = np.random.default_rng(0).integers(0, 5, 200)
    donor = donors(blocks, np.random.default_rng(1))
    assert sorted(donor) == list(range(200))
    assert (blocks[donor] == blocks).all() and (donor != np.arange(200)).mean() > 0.9


def test_a_sample_keeps_a_rare_class_and_its_true_share():
    table = with_task(small_table(20_000), "binary")
    table.loc[:29, "label"] = "rare"
    data = load(checked({}), table)
    sample = data.sample(1000, seed=0)
    is_rare = sample.y == data.target.classes.index("rare")
    assert len(sample) <= 1000 and is_rare.sum() == 30
    assert np.average(is_rare, weights=sample.weight) == pytest.approx(30 / 20_000)
