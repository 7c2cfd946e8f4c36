import re
from pathlib import Path

import nbformat
import pytest

from featrank import InputError
from featrank.params.files import MAX_FILE_BYTES, as_yaml, resolve
from featrank.params.model import KEYS, Params, checked
from featrank.stages import STAGES
from tests.support import ROOT


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"traget": "y"}, "Did you mean “target”"),
        ({"methods": "shap,roc"}, "Did you mean “roc_auc”"),
        ({"name": "../up"}, "cannot be a folder inside `out`"),
        ({"name": "/abs"}, "cannot be a folder inside `out`"),
        ({"name": ".cache"}, "cannot be a folder inside `out`"),
        ({"name": ""}, "cannot be a folder inside `out`"),
        ({"fdr": 2}, "`fdr` cannot be 2"),
        ({"task": "ranking"}, "`task` cannot be"),
        ({"header": 0}, "counted from 1"),
        ({"encoding": "utf-9"}, "Did you mean “utf-8”"),
        ({"separator": ";;"}, "one character"),
    ],
)
def test_a_wrong_value_names_its_cause(values, message):
    with pytest.raises(InputError, match=message):
        checked(values)


def test_values_as_papermill_passes_them():
    params = checked({"target": 2020, "header": "false", "drop": "id", "day_first": "true", "seed": None})
    assert (params.target, params.header, params.drop, params.day_first, params.seed) == (
        "2020",
        False,
        ["id"],
        True,
        0,
    )


def test_model_settings_are_merged_over_the_defaults():
    assert checked({"xgboost_params": {"eta": 0.1}}).xgboost_params == {
        "max_depth": 5,
        "learning_rate": 0.1,
        "n_estimators": 300,
    }


@pytest.mark.parametrize(
    ("data", "name"), [("a/sales.csv.gz", "sales"), ("v1.2.csv", "v1.2"), ("sklearn:iris", "iris")]
)
def test_the_name_defaults_to_the_stem(data, name):
    assert checked({"data": data}).name == name


def test_paths_in_a_file_start_at_its_workspace_and_others_at_the_current_folder(tmp_path):
    file = tmp_path / "space" / "params" / "deep" / "a.yaml"
    file.parent.mkdir(parents=True)
    file.write_text("data: tables/a.csv\nseed: 1\nfdr: 0.2")
    params = resolve({"params": file, "seed": 2}, tmp_path)
    assert (params.data, params.out) == (str(tmp_path / "space/tables/a.csv"), str(tmp_path / "space/reports"))
    assert (params.seed, params.fdr) == (2, 0.2)
    assert resolve({"params": file, "out": "here"}, tmp_path).out == str(tmp_path / "here")


def test_written_parameters_read_back_the_same_with_no_absolute_path(tmp_path):
    values = {
        "data": "a.csv",
        "target": "no",
        "features": ["*", "1e3"],
        "header": False,
        "xgboost_params": {"gamma": 1e-7},
    }
    params = resolve(values, tmp_path)
    params.folder.mkdir(parents=True)
    (params.folder / "p.yaml").write_text(text := as_yaml(params, params.folder))
    assert resolve({"params": params.folder / "p.yaml"}, Path("/")) == params
    assert str(tmp_path) not in text


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{k}: &a{k} [*a{k - 1}, *a{k - 1}, *a{k - 1}]\n" for k in range(1, 30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: a.csv\ndrop: [a\nseed: 1", "not valid YAML at line 3"),
        ("- a\n- b", "key: value"),
        ("seed: 1\nseed: 2", "`seed` twice"),
        ("drop: " + "[" * 5000 + "]" * 5000, "past the limit"),
        (LAUGHS, "past the limit"),
        ("drop: &a [*a]", "past the limit"),
        ("#" * (MAX_FILE_BYTES + 1), "over the limit"),
        ("params: p.yaml", "start from each other"),
        ("data: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
    ids=range(9),
)
def test_a_broken_or_oversized_file_is_refused(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve({"params": "p.yaml"}, tmp_path)


def test_codes_and_clocks_in_a_file_stay_as_written(tmp_path):
    (tmp_path / "p.yaml").write_text("where: {code: 000651, opens: 13:30, year: 2024}\nseed: 010\ngap: 0")
    params = resolve({"params": "p.yaml"}, tmp_path)
    assert (params.where, params.seed) == ({"code": "000651", "opens": "13:30", "year": "2024"}, 10)


def test_the_demo_file_explains_every_key_and_shows_the_true_defaults():
    file = ROOT / "params" / "demo.yaml"
    assert set(re.findall(r"^(?:# )?(\w+):.*#", file.read_text(), re.MULTILINE)) == set(KEYS)
    params = resolve({"params": file}, ROOT)
    assert params == Params(data="demo", name="demo", out=params.out)


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("stage", STAGES.values(), ids=list(STAGES))
def test_a_parameters_cell_lists_a_few_keys_as_not_given(stage):
    cells = nbformat.read(ROOT / "notebooks" / stage.notebook, 4).cells
    (cell,) = (cell for cell in cells if "parameters" in cell.metadata.get("tags", []))
    exec(cell.source, {}, values := {})
    assert {"params", "data", "target"} <= values.keys() <= set(KEYS) and len(values) <= 9
    assert set(values.values()) == {None}
    assert "clear_keys()" in cells[cells.index(cell) - 1].source
