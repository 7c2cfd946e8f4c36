"""What figures draw, and how they write names."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from featrank import Study
from featrank.report.canvas import label, plain_numbers
from tests.support import small_table


@pytest.mark.parametrize(("step", "count"), [(1, 24), (1, 72), (0.02, 50), (500, 90)])
def test_values_that_are_equally_common_get_bars_of_one_height(step, count):
    values = np.tile(step * np.arange(count), 20)
    (ax,) = Study(pd.DataFrame({"a": np.sin(np.arange(len(values))), "label": values})).data().plot().axes
    heights = np.unique(ax.patches[0].get_path().vertices[:, 1].round(6))
    assert len(heights) == 2 and heights[0] == 0


def test_a_name_is_wrapped_at_a_hyphen():
    assert label("Month-to-month", 15) == "Month-to-\nmonth"


def test_a_word_stays_whole():
    assert label("Clutch Completion", 15) == "Clutch\nCompletion"
    assert label("PaperlessBilling", 15) == "PaperlessBilling"
    assert label("Delta 13 C (o/oo)", 16) == "Delta 13 C\n(o/oo)"
    assert label("每月的平均收入", 8) == "每月的平\n均收入"


@pytest.mark.parametrize("inches", [0.4, 0.9, 1.4, 3])
def test_the_ticks_of_a_short_axis_stay_apart(inches):
    ax = Figure(figsize=(inches, 1)).add_axes((0, 0.3, 1, 0.7), xlim=(0, 6500))
    ax.tick_params(labelsize=9)
    plain_numbers(ax.xaxis, 4)
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    assert len(boxes) > 1 and all(left.x1 + 2 < right.x0 for left, right in pairwise(boxes))


def texts_in(figure):
    return [" ".join(text.get_text().split()) for text in figure.findobj(Text)]


def test_every_colour_of_a_bar_is_in_the_key():
    table = small_table()
    study = Study(table.assign(copy=table["label"]), xgboost_params={"n_estimators": 5})
    for figure in (study.roc_auc().plot(), study.explain(0)):
        keyed = {patch.get_facecolor() for patch in figure.legends[0].get_patches()}
        assert len(keyed) > 1 and {bar.get_facecolor() for bar in figure.axes[0].patches if bar.get_width()} <= keyed
    gain = study.xgboost().plot()
    assert gain.legends[0].get_patches()[0].get_facecolor() == gain.axes[0].patches[0].get_facecolor()


def test_a_figure_counts_all_levels_of_a_column():
    states = np.repeat(np.arange(51), [*[30] * 20, *[2] * 31])
    table = pd.DataFrame({"state": [f"state {code}" for code in states], "label": np.sin(np.arange(len(states)))})
    figure = Study(table, methods="roc_auc").feature("state").plot_distribution()
    shown = sum(text.startswith("state ") for text in set(texts_in(figure)))
    assert f"rows {shown} commonest of 51 levels" in texts_in(figure)


def test_a_category_of_rare_levels_gets_no_chart_of_one_band():
    table = small_table().assign(ticket=[f"no. {row // 4}" for row in range(300)])
    study = Study(table, keep=["ticket"], methods="roc_auc")
    assert len(study.feature("ticket").table) == 1
    assert [study.feature(name).card().markup.count("<svg") for name in ("ticket", "a")] == [0, 2]


def test_the_summary_s_cards_neither_repeat_its_lines_nor_draw_on_a_leak():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (600, 2)), columns=["slope", "bowl"])
    table["label"] = 2 * table["slope"] + 3 * table["bowl"] ** 2 + random.normal(size=600)
    for rows, figures in (table, 4), (table.assign(copy=table["label"]), 2):
        study = Study(rows, methods="shap,evidence,effects")
        study.shap(), study.evidence(), study.effects()
        cards = study.merge().cards()
        assert cards.markup.count("<svg") == figures
        assert "goes up" not in cards.text and "falls and then rises" in cards.text


def test_a_constant_is_called_so_in_every_table_and_card():
    study = Study(small_table().assign(region="north"), methods="evidence")
    for shown in (study.merge().listing(), study.evidence().listing()):
        assert "constant" in re.search(r">region</th>.*?</tr>", shown.markup)[0]
    card = study.feature("region").card().markup
    assert "constant" in card and "no evidence" not in card and "q-value" not in card


def test_a_grid_says_what_its_shades_mean():
    table = small_table().assign(day=np.arange(300))
    assert any("darker is higher" in text for text in texts_in(Study(table, time="day").evidence().plot_over_time()))
