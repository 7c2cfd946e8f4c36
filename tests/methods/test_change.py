import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import featrank
from featrank import InputError, Study
from tests.faults import halves, loans, planted
from tests.support import ROOT

FEW = {"fdr": 0.01}


def changed(before, after, **keys):
    return Study(after, baseline=before, **FEW | keys).change()


def linear(seed, mean=0.0, slope=1.0, rows=3000):
    a, b, c, noise = np.random.default_rng(seed).normal(size=(4, rows))
    return pd.DataFrame({"a": a + mean, "b": b, "c": c, "label": slope * (a + mean) + b + noise})


@pytest.mark.parametrize(
    ("fault", "name", "looks"),
    [
        ("unit", "income", "factor"),
        ("blank", "debt", "missing"),
        ("swapped", "grade", "swapped"),
        ("reversed", "income", ""),
    ],
)
def test_a_planted_fault_is_blamed_and_a_larger_harmless_shift_is_not(fault, name, looks):
    result = changed(loans(2500, 0), planted(loans(2500, 1), **{fault: name}, harmless="visits")).result
    parts = result.table["loss_change"]
    assert result.harmful == [name] and parts[name] > 0.8 * parts.abs().sum()
    assert parts[name] == pytest.approx(result.loss.change, rel=0.25)
    assert {move["name"]: move.kind for move in result.moves}.get(name, "change.") == f"change.{looks}"
    assert "visits" in result.moved and set(result.related) <= {name}


def test_a_shift_that_only_sways_the_models_own_doubt_is_not_blamed_beside_a_fault():
    before, after = halves(loans(8000, 2), 2)
    result = changed(before, planted(after, unit="income", harmless="visits"), seed=2).result
    assert result.harmful == ["income"] and result.table.at["visits", "loss_change_low"] < 0


@pytest.mark.parametrize(
    ("after", "loss", "mean"),
    [
        (linear(1, mean=1), 0, 1),
        (linear(1).eval("a = a + 1"), 1, 1),
        (linear(1, slope=2), 1, 0),
        (linear(1, slope=-1), 4, 0),
        (linear(1).eval("a = 2 * a"), 1, 0),
    ],
    ids=["a real move", "the same in the record alone", "a steeper relation", "a reversed one", "a unit"],
)
def test_the_parts_are_those_of_the_algebra_for_the_users_own_linear_model(after, loss, mean):
    known = linear(2)
    model = LinearRegression().fit(known[["a", "b", "c"]], known.a + known.b)
    result = changed(before := linear(0), after, model=model).result
    squares = [((table.label - model.predict(table[["a", "b", "c"]])) ** 2).mean() for table in (before, after)]
    assert result.model == "own" and [result.loss.before, result.loss.after] == pytest.approx(squares)
    assert result.table["loss_change"].to_dict() == pytest.approx({"a": loss, "b": 0, "c": 0}, abs=0.1 + 0.05 * loss)
    assert result.table["mean_change"].to_dict() == pytest.approx({"a": mean, "b": 0, "c": 0}, abs=0.07)
    assert result.drivers == ["a"] * (loss == 0)


def test_drifting_series_are_no_change_and_a_step_in_one_is():
    series = lfilter([1], [1, -0.99], np.random.default_rng(0).normal(size=(2000, 9)), axis=0) / 7
    table = pd.DataFrame(series[:, :8], columns=list("abcdefgh")).assign(
        day=range(2000), label=series[:, [0, 8]].sum(1)
    )
    table.loc[1000:, "h"] += 3
    result = Study(table, time="day", baseline=1000, **FEW).change().result
    assert result.moved == ["h"] and not result.related and (result.table["psi"] > 0.1).all()


def test_other_patients_are_no_change():
    def visits(seed):
        traits = np.random.default_rng(seed).normal(size=(40, 7)).repeat(30, axis=0)
        values = traits + 0.3 * np.random.default_rng(seed + 9).normal(size=traits.shape)
        table = pd.DataFrame(values[:, :6], columns=list("abcdef"))
        return table.assign(patient=np.arange(1200) // 30 + 100 * seed, label=values[:, 0] + values[:, 6])

    for keys in ({"group": "patient"}, {}):
        result = changed(visits(0), visits(1), **keys).result
        assert not result.moved and not result.related and (result.table["psi"] > 0.1).sum() >= 5


def test_the_example_finds_its_truths_with_the_information_pages_psi():
    study = Study(params=ROOT / "params/change.yaml", **FEW)
    result, information = study.change().result, study.information().table
    assert (result.moved, result.related, result.drivers) == (["enquiries"], ["channel"], ["enquiries"])
    curves = result.curves.query("label == 'partner'").set_index("is_new")["mean"].to_dict()
    assert curves[True] > 3 * curves[False]
    latest = [name for name in information if name.startswith("psi ")][-1]
    assert result.table["psi"].to_dict() == pytest.approx(information[latest].to_dict())


def test_a_run_opens_with_the_change_and_holds_neither_rows_nor_idle_levels(tmp_path, warm):
    before, after = loans(1500, 0), planted(loans(1500, 1), unit="income")
    before["browser"] = before.browser.replace({"edge": "ann@example.org"})
    keys = {"methods": ["evidence", "change"], "language": "zh", "out": tmp_path}
    folder = featrank.run(after, baseline=before, **keys, **FEW)
    assert pd.read_csv(folder / "change.csv").feature[0] == "income"
    for page in ("change.html", "index.html", "brief.html"):
        assert "income</b>”使损失增加" in (folder / page).read_text()
    assert "有一个类别像是改了名" in (folder / "change.html").read_text()
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not any(b"ann@" in path.read_bytes() for path in files)
    assert all(len(pd.read_parquet(path)) < 100 for path in files if path.suffix == ".parquet")
    assert str(tmp_path) not in json.dumps(json.loads((folder / "run.json").read_text())["parameters"])


def test_a_baseline_file_that_changes_is_read_again_and_new_rows_need_no_target(tmp_path):
    linear(0, rows=500).to_csv(file := tmp_path / "2024-06.csv", index=False)
    study = Study(linear(1, rows=500).assign(label=np.nan), baseline=file, **FEW)
    assert not study.change().result.moved and study.change().table["loss_change"].isna().all()
    linear(0, mean=-1, rows=500).to_csv(file, index=False)
    assert study.with_params().change().table.at["a", "prediction_change"] == pytest.approx(1, abs=0.3)


def test_compare_sees_a_shift_while_both_tables_are_there(tmp_path):
    for name, table in {"june": linear(0, rows=500), "july": linear(1, rows=500).eval("a = a / 12")}.items():
        Study.from_notebook({"data": table, "name": name, "out": str(tmp_path), "methods": ["roc_auc"]}).merge()
    assert featrank.compare(tmp_path / "june", tmp_path / "july").change.result.harmful == ["a"]
    next(tmp_path.glob(".cache/.inputs/*/*")).unlink()
    assert "`baseline`" in featrank.compare(tmp_path / "june", tmp_path / "july").answer().text


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({}, "study.needs_baseline"),
        ({"baseline": "2024-07-01"}, "change.needs_time"),
        ({"baseline": "2024-07-01", "time": "day"}, "change.no_moment"),
        ({"baseline": 290, "time": "day"}, "change.too_few_rows"),
        ({"baseline": linear(1).drop(columns="label")}, "change.in_baseline"),
        ({"baseline": [1, 2]}, "reading.not_a_table"),
    ],
)
def test_a_baseline_that_cannot_serve_is_refused(keys, kind):
    with pytest.raises(InputError) as refusal:
        Study(linear(0, rows=300).assign(day=range(300)), **keys).change()
    assert refusal.value.kind == kind
