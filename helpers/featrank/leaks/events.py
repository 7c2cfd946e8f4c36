"""A count or a duration can be given away in two ways: whether there was an event, and how many or when."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import stats

from featrank.data.dataset import Dataset
from featrank.data.target import Target

# Where the exposure by itself follows the counts this closely, so does any honest measure of a row's size.
_FOLLOWS_EXPOSURE = 0.9


def readings(data: Dataset) -> Iterator[tuple[str, Dataset]]:
    """The table with each plain target that a leak could tell, and that target's name in the catalogue."""
    plain, number = replace(data, exposure=None, duration=None), Target(data.target.name, "regression")
    whether = replace(plain, y=1.0 * (data.y > 0), target=Target(data.target.name, "binary", ["0", "1"]))
    if data.duration is not None:
        yield "event", whether
        # A censored row's duration is often known from the start, as the time left until the study ends.
        yield "time", replace(plain, y=data.duration, target=number).take(np.flatnonzero(data.y))
        return
    yield "any", whether
    if data.exposure is not None:
        yield "rate", replace(plain, y=data.y / data.exposure, target=number)
        if np.ptp(data.y) and np.ptp(data.exposure) and stats.spearmanr(data.y, data.exposure)[0] > _FOLLOWS_EXPOSURE:
            return
    yield "count", replace(plain, target=number)
