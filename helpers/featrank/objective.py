"""What is predicted, and how well: the loss, the link from margin to prediction, the score, and the scale's name.

Margins have rows on their first axis and outputs on their last. The names are terms of the catalogue.
`y` is what `Dataset.observed` gives: the target, which for events is a record with its exposure or duration.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from featrank.hazards import RiskSets

Task = Literal["regression", "binary", "multiclass", "count", "survival"]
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


def _misses(y: np.ndarray, means: np.ndarray) -> np.ndarray:
    return 2 * special.kl_div(y, means)


def _exp(margins: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(margins, -100, 100, dtype=float))


GAUSSIAN = Family(np.asarray, np.asarray, Polynomial([1]), _squares, (-np.inf, np.inf))
BINOMIAL = Family(special.logit, special.expit, Polynomial([0, 1, -1]), _surprises, (0, 1), "odds ratio")
POISSON = Family(np.log, _exp, Polynomial([0, 1]), _misses, (0, np.inf), "rate ratio")


class Objective(ABC):
    task: ClassVar[Task]
    family: ClassVar[Family]  # of each of the `outcomes`
    loss_name: ClassVar[str]
    scale: ClassVar[str]  # of the margins
    is_share: ClassVar[bool] = False  # whether what is seen, and what an effect moves, is a chance
    compares_pairs: ClassVar[bool] = False  # whether its metric is a share of pairs of rows

    @property
    def outputs(self) -> int:
        """How many margins a row has."""
        return self.outcomes(np.zeros(1)).shape[1]

    @property
    @abstractmethod
    def links(self) -> dict[str, Link]:
        """The links that a model of this target may have, by the name of the scale that each starts from."""

    @property
    def limits(self) -> tuple[float, float]:
        """Of what is seen."""
        return (0, 1) if self.is_share else self.family.limits

    def rare_rows(self, y: np.ndarray) -> float:
        """How many rows lie outside the commonest class, or have an event."""
        return np.inf

    def seen(self, y: np.ndarray, weights: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Rows × outputs. Their weighted mean in a band is what is seen there, and their spread gives its error."""
        return self.outcomes(y)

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
        return "R²", _explained(self, margins, guessed, y, weights), 0.0


@dataclass(frozen=True)
class Multiclass(Objective):
    classes: int
    task: ClassVar[Task] = "multiclass"
    family = BINOMIAL
    metric_name: ClassVar[str] = "mean ROC AUC"
    loss_name = "log loss"
    scale = "log-odds"
    is_share = compares_pairs = True

    def rare_rows(self, y: np.ndarray) -> float:
        return float(len(y) - np.bincount(y.astype(int)).max())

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
        outcomes, scores = self.outcomes(y), self._scores(margins)
        present = np.flatnonzero(np.ptp(outcomes, axis=0))
        aucs = [_auc(outcomes[:, k], scores[:, k], weights) for k in present]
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


@dataclass(frozen=True)
class Count(Objective):
    """A margin is the logarithm of the count for one unit of exposure."""

    task: ClassVar[Task] = "count"
    family: ClassVar[Family] = POISSON
    loss_name = "Poisson deviance"
    scale = "log"

    @property
    def links(self) -> dict[str, Link]:
        return {"target": np.asarray, self.scale: np.exp}

    def rare_rows(self, y: np.ndarray) -> float:
        return float(np.count_nonzero(y))

    def exposure(self, y: np.ndarray) -> np.ndarray:
        """What each row's expected events are in proportion to, before any feature is known."""
        return y["exposure"]

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def seen(self, y: np.ndarray, weights: np.ndarray, bands: np.ndarray) -> np.ndarray:
        events, exposure, rows = (np.bincount(bands, weights * each)[bands] for each in (y["events"], y["exposure"], 1))
        return (events / exposure + (y["events"] - events / exposure * y["exposure"]) * rows / exposure)[:, None]

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        return _exp(margins)

    def margins(self, predictions: np.ndarray) -> np.ndarray:
        least = MIN_PROBABILITY * np.abs(predictions).mean() + 1e-300
        return np.log(np.maximum(predictions, least)).reshape(len(predictions), 1)

    def losses(self, margins: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _misses(_beside(y["events"], margins), _exp(margins) * _beside(y["exposure"], margins))[..., 0]

    def baseline(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.log([[(weights @ y["events"] or 0.5) / (weights @ self.exposure(y))]])

    def metric(self, margins: np.ndarray, guessed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Metric:
        return "D²", _explained(self, margins, guessed, y, weights), 0.0


@dataclass(frozen=True)
class Survival(Count):
    """Proportional hazards: a count of 0 or 1, whose exposure is the baseline hazard. Margins have no level."""

    horizon: float
    task = "survival"
    family = replace(POISSON, ratio="hazard ratio")
    loss_name = "partial log loss"
    scale = "log hazard"
    is_share = compares_pairs = True

    def exposure(self, y: np.ndarray) -> np.ndarray:
        return risk_sets(y).exposure(np.ones(len(y)))

    def seen(self, y: np.ndarray, weights: np.ndarray, bands: np.ndarray) -> np.ndarray:
        values = np.empty(len(y))
        for rows in (bands == band for band in np.unique(bands)):
            values[rows] = risk_sets(y[rows]).pseudo_values(self.horizon)
        return values[:, None]

    def losses(self, margins: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The rows are compared with each other, so one model must have predicted them all."""
        return risk_sets(y).losses(margins[..., 0])

    def metric(self, margins: np.ndarray, guessed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Metric:
        return "C-index", risk_sets(y).concordance(margins[:, 0]), 0.5


def risk_sets(y: np.ndarray) -> RiskSets:
    return RiskSets(y["duration"], y["events"], y["weight"])


def _auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """As scikit-learn's `roc_auc_score`, whose checks take longer than the sum on a fold's rows."""
    places = np.unique(scores, return_inverse=True)[1]
    up, down = (np.bincount(places, weights * side) for side in (positive, 1.0 - positive))
    return float(up @ (np.cumsum(down) - down / 2) / (up.sum() * down.sum()))


def _explained(of: Objective, margins: np.ndarray, guessed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    left, whole = (float(weights @ of.losses(each, y)) for each in (margins, guessed))
    return 1 - left / whole if whole else 0.0


def objective_for(task: Task, classes: int, horizon: float) -> Objective:
    if task in ("count", "survival"):
        return Count() if task == "count" else Survival(horizon)
    return Binary() if classes == 2 else Multiclass(classes) if classes else Regression()


def _beside(y: np.ndarray, margins: np.ndarray) -> np.ndarray:
    return y.reshape(-1, *[1] * (margins.ndim - 1))
