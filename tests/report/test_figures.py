"""What figures draw, and how they write names."""

import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.report.canvas import label


@pytest.mark.parametrize(("step", "count"), [(1, 24), (1, 72), (0.02, 50), (500, 90)])
def test_values_that_are_equally_common_get_bars_of_one_height(step, count):
    values = np.tile(step * np.arange(count), 20)
    (ax,) = Study(pd.DataFrame({"a": np.sin(np.arange(len(values))), "label": values})).data().plot().axes
    heights = np.unique(ax.collections[0].get_paths()[0].vertices[:, 1].round(6))
    assert len(heights) == 2 and heights[0] == 0


def test_a_name_is_wrapped_at_a_hyphen():
    assert label("Month-to-month", 15) == "Month-to-\nmonth"
