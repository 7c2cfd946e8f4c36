"""How the target is read for a test: as its values, its normal scores, or one class against the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.additive.fit import Response
from featrank.data.dataset import Dataset
from featrank.objective import GAUSSIAN

# A normal target has a kurtosis of 3, and an exponential one of 9.
_HEAVY_KURTOSIS = 10
# A variance's standard error is about √(kurtosis / rows) of it. Past this, it swamps what a feature adds.
_MOST_RELATIVE_ERROR = 0.1
# Each class costs a fit, so rarer ones than the commonest this many count only as “the rest”.
_MOST_CLASSES = 10
# Of the error budget, what goes to reading a few whole numbers as classes and not as an amount.
_AS_CLASSES = 0.3
_KNOTS = 2000


@dataclass(frozen=True)
class Target:
    """It holds no rows, so it can travel to any partition."""

    output: int = 0
    budget: float = 1.0
    scale: tuple[np.ndarray, np.ndarray] | None = None  # values of the target, and what each stands for
    as_number: bool = False  # a class, as 0 or 1 and without its link

    def of(self, data: Dataset) -> Response:
        response = Response.of(data, self.output)
        if self.as_number:
            return Response(response.y, GAUSSIAN)
        return response if self.scale is None else Response(np.interp(data.y, *self.scale), response.family)


def outputs(data: Dataset) -> list[Target]:
    """The target as it is, with the commonest classes first."""
    commonest = np.argsort(-np.count_nonzero(data.outcomes, axis=0), kind="stable")
    return [Target(int(output)) for output in commonest[:_MOST_CLASSES]]


def tested(data: Dataset) -> list[Target]:
    """Normal scores tame a number's heavy tails. Codes such as 0, 1, 2 may be classes, so both readings are tested."""
    if not data.objective.family.is_linear:
        return outputs(data)
    values = np.unique(data.y)
    are_codes = len(values) <= _MOST_CLASSES and values[0] in (0, 1) and (np.diff(values) == 1).all()
    inner = values[1:-1] if are_codes else values[:0]
    classes = [Target(budget=_AS_CLASSES / len(inner), scale=(values, 1.0 * (values == each))) for each in inner]
    return [normal_scores(data), *classes]


def normal_scores(data: Dataset) -> Target:
    values, counts = np.unique(data.y, return_counts=True)
    scores = special.ndtri((np.cumsum(counts) - counts / 2) / len(data))
    knots = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)).clip(0, len(scores) - 1))
    return Target(scale=(values[knots], scores[knots]))


def has_heavy_tails(data: Dataset) -> bool:
    """Whether a few extreme values of the target would decide any sum of squares."""
    if not data.objective.family.is_linear or not np.ptp(data.y):
        return False
    squares = (data.y - data.y.mean(dtype=float)) ** 2
    kurtosis = np.mean((squares / squares.mean()) ** 2)
    return bool(kurtosis > max(_HEAVY_KURTOSIS, _MOST_RELATIVE_ERROR**2 * len(data)))
