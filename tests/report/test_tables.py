"""Tables: how their numbers are written, and how they sort, filter, scroll and print in each browser."""

import io

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup
from pypdf import PdfReader

from featrank.report import html
from featrank.report.downloads import Downloads
from featrank.report.formats import number_format, percent_format
from featrank.report.page import page
from featrank.wording import wording

SHOWN = "() => [...document.querySelectorAll('tbody tr:not([hidden]) th')].map((head) => head.textContent)"
TYPE = """(text) => {
  const [input, status] = [document.querySelector("input"), document.querySelector("[role=status]")];
  input.value = text;
  input.dispatchEvent(new Event("input"));
  return status.checkVisibility() ? status.textContent : "";
}"""


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([3, 12000, 0], ["3", "12,000", "0"]),
        ([0.25, 0.1, 0, 1], ["0.25", "0.10", "0.00", "1.00"]),
        ([0.5, 0.2, 0.3, 1e-30], ["0.500", "0.200", "0.300", "<0.001"]),
        ([0.5, 0.2, -0.3, -1e-30], ["0.500", "0.200", "−0.300", "0.000"]),
        ([0.3, 0.0012, 0.0011], ["0.3000", "0.0012", "0.0011"]),
        ([180921.2, 0.5, 0.25], ["180,921.20", "0.50", "0.25"]),
        ([3e-7, -1.5e-9], ["3.00e−07", "−1.50e−09"]),
    ],
)
def test_a_column_has_one_number_format(values, texts):
    assert list(map(number_format(np.array(values, float)), values)) == texts


def test_a_small_share_is_not_written_as_none():
    shares = np.array([0.5, 0.0001, 0])
    assert list(map(percent_format(shares), shares)) == ["50.0%", "<0.1%", "0.0%"]


def test_a_download_is_linked_only_if_its_file_exists_and_a_name_cannot_pose_as_one(tmp_path):
    (tmp_path / "there.csv").write_text("a,b")
    frame = pd.DataFrame({"a": [1]}, ['<span data-download="there.csv"></span>'])
    files = Downloads(tmp_path, ["there.csv", "gone.csv"], wording())
    assert "<a " not in files.placed(html.table(frame, download="gone.csv").markup)
    body = html.table(frame, download="there.csv").markup
    assert files.placed(body).count('href="there.csv"') == 1
    assert 'href="data:text/csv;base64,YSxi"' in files.placed(body, inline=True)
    assert "<a " not in files.placed(body, inline=True), "a page holds a file once"


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    # Most of the first column's values are written alike, so their text cannot sort them.
    columns = {"chance": 10.0 ** -random.permutation(120)} | {f"wide_{k}": random.normal(size=120) for k in range(8)}
    return pd.DataFrame(columns, [f"row {k:03d}" for k in range(120)]).rename(index={"row 007": "Pair A"})


def show(tab, tmp_path, frame, language="en"):
    body = Markup(html.table(frame, say=wording(language)))
    (tmp_path / "page.html").write_bytes(page("run", "Table", {"table": body}, language=language))
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto((tmp_path / "page.html").as_uri())


def test_a_column_sorts_by_its_values_with_gaps_last(tab, tmp_path, frame):
    frame.iloc[3, 0] = np.nan
    show(tab, tmp_path, frame)
    for ascending in (True, False):
        tab.evaluate("() => document.querySelectorAll('th button')[1].click()")
        assert tab.evaluate(SHOWN) == frame.sort_values("chance", ascending=ascending).index.tolist()


def test_the_filter_trims_and_says_what_it_hides(tab, tmp_path, frame):
    show(tab, tmp_path, frame)
    assert tab.evaluate(TYPE, "  PAIR a ") == "The filter “PAIR a” shows 1 of the 120 rows."
    assert tab.evaluate(SHOWN) == ["Pair A"]
    assert tab.evaluate(TYPE, "$& [shown]") == "No row matches “$& [shown]”."
    assert tab.evaluate(TYPE, " ") == "" and len(tab.evaluate(SHOWN)) == 120
    show(tab, tmp_path, frame, "zh")
    assert tab.evaluate(TYPE, "\u3000ｐａｉｒ") == "已按“ｐａｉｒ”筛选，仅显示 120 行中的 1 行。"


def test_the_first_column_stays_in_view(tab, tmp_path, frame):
    show(tab, tmp_path, frame)
    scrolled, seen = tab.evaluate("""() => {
      const box = document.querySelector(".scroll");
      box.scrollLeft = 1000;
      const row = box.querySelector("tbody tr").getBoundingClientRect();
      return [box.scrollLeft, document.elementFromPoint(30, row.top + 10).textContent];
    }""")
    assert scrolled > 200 and seen == "row 000"


def test_only_a_long_table_scrolls_inside_its_frame(tab, tmp_path, frame):
    hides_rows = "() => [...document.querySelectorAll('.scroll')].some((box) => box.scrollHeight > box.clientHeight)"
    for rows in (20, 120):
        show(tab, tmp_path, frame[:rows])
        assert tab.evaluate(hides_rows) == (rows == 120)


def test_a_chinese_line_breaks_between_names_and_not_inside_one(tab, tmp_path):
    names = ["weathersit", "windspeed", "workingday", "temperature", "humidity"]
    body = html.paragraphs(wording("zh")("summary.leaks", names=names)).markup
    (tmp_path / "page.html").write_bytes(page("run", "Names", {"names": body}, language="zh"))
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto((tmp_path / "page.html").as_uri())
    lines = tab.evaluate("() => [...document.querySelectorAll('b')].map((name) => name.getClientRects().length)")
    assert lines == [1] * len(names)


def test_print_repeats_the_headings_and_owns_up_to_a_filter(tab, tmp_path, frame):
    show(tab, tmp_path, frame)
    tab.evaluate(TYPE, "row")
    sheets = [" ".join(sheet.extract_text().split()) for sheet in PdfReader(io.BytesIO(tab.pdf())).pages]
    with_rows = [sheet for sheet in sheets if "row 0" in sheet or "row 1" in sheet]
    assert len(with_rows) > 1 and all("wide_7" in sheet for sheet in with_rows)
    assert "shows 119 of the 120 rows" in sheets[0]


def test_print_keeps_every_column_of_a_wide_table(tab, tmp_path):
    show(tab, tmp_path, pd.DataFrame({f"a_rather_long_heading_{k}": [-0.101 - k / 1000] for k in range(24)}, ["row"]))
    text = " ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(tab.pdf())).pages)
    assert [k for k in range(24) if f"0.{101 + k}" not in text] == []
