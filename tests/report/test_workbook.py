import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

from featrank import Study
from featrank.report.workbook import workbook
from featrank.store import workbook as stored
from featrank.store.workbook import as_xlsx
from tests.support import AWKWARD_NAMES


def opened(content):
    return openpyxl.load_workbook(io.BytesIO(content))


def test_users_text_stays_text():
    texts = [*AWKWARD_NAMES, "{=A1}", "007", "1e5", "https://example.com", "mailto:a@b", "<r>a & b</r>", " x ", "a\nb"]
    sheet = opened(as_xlsx({"one": pd.DataFrame({"=title": texts})}))["one"]
    assert [cell.value for cell in sheet["A"]] == ["=title", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}


def test_control_characters_are_escaped_and_long_cells_cut():
    sheet = opened(as_xlsx({"one": pd.DataFrame({"text": ["a\x00b\x1b\uffff", "x" * 40_000, "😀" * 20_000]})}))["one"]
    assert unescape(sheet["A2"].value) == "a\x00b\x1b\uffff"
    assert sheet["A3"].value == "x" * 32_766 + "…"
    assert sheet["A4"].value == "😀" * 16_383 + "…"


def test_a_sheet_is_formatted_to_read():
    table = pd.DataFrame(
        {
            "name": ["近十二个月平均月收入", "b", None],
            "rows": pd.array([1, 2000, None], "Int64"),
            "q": [1e-30, 0.25, np.nan],
            "odd": [np.inf, 1.5, 0],
            "kept": [True, False, True],
        }
    )
    sheet = opened(as_xlsx({"one": table, "empty": table[:0]}))["one"]
    assert list(sheet.values)[1:] == [
        ("近十二个月平均月收入", 1, 1e-30, "inf", True),
        ("b", 2000, 0.25, 1.5, False),
        (None, None, None, 0, True),
    ]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", "A1:E4")
    assert [sheet[cell].number_format for cell in ("B3", "C2", "C3")] == ["0", "0.00E+00", "0.0000"]
    assert sheet.column_dimensions["A"].width == pytest.approx(21, abs=1)


def test_a_table_too_long_for_a_sheet_goes_on_in_the_next(monkeypatch):
    monkeypatch.setattr(stored, "MOST_ROWS", 2)
    book = opened(as_xlsx({"bins": pd.DataFrame({"n": range(5)})}))
    assert {sheet.title: [row[0] for row in sheet.values] for sheet in book} == {
        "bins": ["n", 0, 1],
        "bins 2": ["n", 2, 3],
        "bins 3": ["n", 4],
    }


@pytest.fixture(scope="module")
def study():
    random, rows = np.random.default_rng(0), 800
    table = pd.DataFrame(random.normal(size=(rows, 4)), columns=["=strong", "weak", "noise", "held equal"])
    table["copy"] = table["=strong"] + 0.4 * random.normal(size=rows)
    table["label"] = (random.logistic(size=rows) < 2.5 * table["=strong"] + table["weak"]).astype(int)
    table = table.assign(leak=table["label"], same=1, unwanted=table["noise"])
    methods = ["information", "evidence", "selection"]
    return Study(table, target="label", drop=["unwanted"], controls=["held equal"], methods=methods)


def sheets_of(study):
    content = workbook(study.merge().result, study._context)
    return pd.read_excel(io.BytesIO(content), None, engine="openpyxl")


def test_the_audit_trail_has_each_column_with_its_step_and_figure(study):
    audit, ranking = sheets_of(study)["Audit trail"].set_index("Column"), study.importances().set_index("feature")
    assert list(audit[["Kept", "Step"]].itertuples(name=None)) == [
        ("=strong", "yes", "selection"),
        ("weak", "yes", "selection"),
        ("noise", "no", "evidence"),
        ("held equal", "yes", "reading"),
        ("copy", "no", "own contribution"),
        ("label", "not a feature", "reading"),
        ("leak", "no", "leak check"),
        ("same", "no", "reading"),
        ("unwanted", "no", "reading"),
    ]
    assert audit.loc[["noise", "copy", "weak"], "Figure"].tolist() == ["q_value", "q_own", "order"]
    assert audit.loc["weak", "Value"] <= audit.loc["weak", "Limit"]
    for name, figure in audit["Figure"][audit["Figure"].isin(ranking.columns)].items():
        assert audit.loc[name, "Value"] == pytest.approx(ranking.loc[name, figure])
        assert audit.loc[name, "Value"] > audit.loc[name, "Limit"] == study.params.fdr
    assert "“=strong”" in audit.loc["copy", "Reason"] and "`drop`" in audit.loc["unwanted", "Reason"]


def test_the_audit_trail_tells_of_a_factor_that_faded_and_of_a_column_that_only_tells_the_period():
    random, day = np.random.default_rng(0), np.arange(1800) // 30
    table = pd.DataFrame(random.normal(size=(1800, 2)), columns=["steady", "stops"]).assign(day=day, rain=np.sin(day))
    table["label"] = table["steady"] + table["stops"] * (day < 30) + random.normal(size=1800)
    panel = Study(table, target="label", time="day", relative="demean", methods=["factors", "roc_auc"])
    audit = sheets_of(panel)["Audit trail"].set_index("Column")
    assert "all rows of a period" in audit.at["rain", "Reason"]
    assert list(audit["Caution"].dropna().index) == ["stops"] and "faded" in audit.at["stops", "Caution"]


def test_each_table_has_a_sheet_that_is_named_in_the_language(study):
    english, chinese = sheets_of(study), sheets_of(study.with_params(language="zh"))
    assert list(english) == ["Ranking", "Audit trail", "Columns", "Information", "Bins", "Model", "Scorecard"]
    assert list(chinese) == ["特征排名", "筛选记录", "字段", "信息价值", "分箱", "小模型", "评分卡"]
    bins = study.information().bins()
    assert chinese["分箱"][["feature", "bin", "rows"]].equals(english["Bins"][["feature", "bin", "rows"]])
    assert english["Bins"]["woe"].tolist() == pytest.approx(bins["woe"].tolist())
    assert english["Information"].set_index("feature")["flags"].dropna().to_dict() == {
        "leak": "leak",
        "held equal": "control",
    }
    words = " ".join(chinese["筛选记录"][["是否保留", "决定环节", "原因"]].to_numpy().ravel())
    assert not re.search("[a-z]", re.sub("“.*?”|`.*?`", "", words))
