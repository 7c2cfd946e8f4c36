"""What is predicted, and how well: the loss, the link from margin to prediction, the score, and the scale's name.

Margins have rows on their first axis and outputs on their last. The names are terms of the catalogue.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

Task = Literal["regression", "binary", "multiclass"]
# From a model's raw output to its prediction.
Link = Callable[[np.ndarray], np.ndarray]
# A score that people know: its name, its value, and what a guess that ignores the features gets.
Metric = tuple[str, float, float]

# A sure and wrong prediction costs this much at most, so that one row cannot decide a mean log loss.
MIN_PROBABILITY = 1e-6
# The scale of a model's raw output when no link is known from it to a prediction, as with a custom objective.
UNKNOWN_SCALE = "unknown"
# Libraries apply their links in float32.
_LINK_ROUNDING = 1e-4


@dataclass(frozen=True)
class Family:
    """How one output varies about its mean, for the additive model. The link is the canonical one."""

    link: Link
    mean: Link
    variance: Polynomial  # in the mean, of which it is also the slope in the margin
    deviances: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of each row, from the outcome and its mean
    limits: tuple[float, float]  # of the mean
    ratio: str | None = None  # the name of a difference of margins, once it is exponentiated

    @property
    def is_linear(self) -> bool:
        return self.ratio is None


def _squares(y: np.ndarray, means: np.ndarray) -> np.ndarray:
    return (y - means) ** 2


def _surprises(y: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return -2 * np.log(np.maximum(1 - np.abs(y - chances), MIN_PROBABILITY))


GAUSSIAN = Family(np.asarray, np.asarray, Polynomial([1]), _squares, (-np.inf, np.inf))
BINOMIAL = Family(special.logit, special.expit, Polynomial([0, 1, -1]), _surprises, (0, 1), "odds ratio")


class Objective(ABC):
    task: ClassVar[Task]
    family: ClassVar[Family]  # of each of the `outcomes`
    loss_name: ClassVar[str]
    scale: ClassVar[str]  # of the margins

    @property
    def outputs(self) -> int:
        """How many margins a row has."""
        return self.outcomes(np.zeros(1)).shape[1]

    @property
    @abstractmethod
    def links(self) -> dict[str, Link]:
        """The links that a model of this target may have, by the name of the scale that each starts from."""

    def scale_of(self, raw: np.ndarray, predictions: np.ndarray | None) -> str:
        """The name of the scale of a model's `raw` outputs: that whose link gives the model's own `predictions`."""
        for scale, link in self.links.items() if predictions is not None else ():
            with np.errstate(over="ignore"):
                linked = link(raw)
            # Of two classes' probabilities, a single output stands for the second.
            wanted = predictions[:, -linked.shape[1] :]  # type: ignore[index]
            if np.allclose(linked, wanted, _LINK_ROUNDING, _LINK_ROUNDING * np.abs(wanted).mean()):
                return scale
        return UNKNOWN_SCALE

    @abstractmethod
    def outcomes(self, y: np.ndarray) -> np.ndarray:
        """The target with a column for each output: its value, the positive class, or each class."""

    @abstractmethod
    def predictions(self, margins: np.ndarray) -> np.ndarray:
        """The expected `outcomes`."""

    @abstractmethod
    def margins(self, predictions: np.ndarray) -> np.ndarray:
        """The margins of means, or of probabilities with a column for each class."""

    @abstractmethod
    def losses(self, margins: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's loss."""

    @abstractmethod
    def baseline(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The best margins without features, as one row."""

    @abstractmethod
    def metric(self, margins: np.ndarray, guessed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Metric:
        """The familiar score of `margins`, beside that of the baseline's `guessed` ones."""


@dataclass(frozen=True)
class Regression(Objective):
    task = "regression"
    family = GAUSSIAN
    loss_name = "squared error"
    scale = "target"

    @property
    def links(self) -> dict[str, Link]:
        return {"target": np.asarray, "log": np.exp, "logit": special.expit}

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        return margins

    def margins(self, predictions: np.ndarray) -> np.ndarray:
        return predictions.reshape(len(predictions), 1)

    def losses(self, margins: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ((self.predictions(margins) - _beside(y, margins)) ** 2)[..., 0]

    def baseline(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.margins(np.array([np.average(y, weights=weights)]))

    def metric(self, margins: np.ndarray, guessed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Metric:
        left, whole = (float(weights @ self.losses(each, y)) for each in (margins, guessed))
        return "R²", 1 - left / whole if whole else 0.0, 0.0


@dataclass(frozen=True)
class Multiclass(Objective):
    classes: int
    task: ClassVar[Task] = "multiclass"
    family = BINOMIAL
    metric_name: ClassVar[str] = "mean ROC AUC"
    loss_name = "log loss"
    scale = "log-odds"

    @property
    def links(self) -> dict[str, Link]:
        def from_log_odds(raw: np.ndarray) -> np.ndarray:
            return special.softmax(raw, axis=1) if raw.shape[1] > 1 else special.expit(raw)

        return {"log-odds": from_log_odds, "probability": np.asarray}

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(self.classes)).astype(np.float32)

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        return special.softmax(margins, axis=-1)

    def margins(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(predictions, MIN_PROBABILITY))

    def losses(self, margins: np.ndarray, y: np.ndarray) -> np.ndarray:
        of_actual = np.take_along_axis(margins, _beside(y, margins).astype(int), axis=-1)[..., 0]
        return np.minimum(special.logsumexp(margins, axis=-1) - of_actual, -np.log(MIN_PROBABILITY))

    def baseline(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(y.astype(int), weights, self.classes) + 0.5
        return self.margins(counts[None] / counts.sum())

    def metric(self, margins: np.ndarray, guessed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Metric:
        """Each class is told from the rest, and counts by its share. Accuracy shows no gain beside a common class."""
        from sklearn.metrics import roc_auc_score  # slow to import, and reports that only read a score need none

        outcomes, scores = self.outcomes(y), self._scores(margins)
        present = np.flatnonzero(np.ptp(outcomes, axis=0))
        aucs = [roc_auc_score(outcomes[:, k], scores[:, k], sample_weight=weights) for k in present]
        return self.metric_name, float(np.average(aucs, weights=weights @ outcomes[:, present])) if aucs else 0.5, 0.5

    def _scores(self, margins: np.ndarray) -> np.ndarray:
        return self.predictions(margins)


@dataclass(frozen=True)
class Binary(Multiclass):
    """Two classes have one margin: the log-odds of the second."""

    classes: int = 2
    task = "binary"
    metric_name = "ROC AUC"

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        return special.expit(margins)

    def margins(self, predictions: np.ndarray) -> np.ndarray:
        return np.diff(super().margins(predictions), axis=-1)

    def losses(self, margins: np.ndarray, y: np.ndarray) -> np.ndarray:
        against = (1 - 2 * _beside(y, margins)).astype(margins.dtype) * margins
        return np.minimum(np.logaddexp(0, against)[..., 0], -np.log(MIN_PROBABILITY))

    def _scores(self, margins: np.ndarray) -> np.ndarray:
        return margins


def objective_for(classes: int) -> Objective:
    """The objective of a target with this many classes; a number has none."""
    return Binary() if classes == 2 else Multiclass(classes) if classes else Regression()


def _beside(y: np.ndarray, margins: np.ndarray) -> np.ndarray:
    return y.reshape(-1, *[1] * (margins.ndim - 1))
