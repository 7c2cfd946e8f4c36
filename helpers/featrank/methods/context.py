"""What a method may ask for: the data, the parameters, and the shared models, each fitted once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from featrank.data.dataset import Dataset
from featrank.data.roles import matching
from featrank.design import PANEL_ROWS, Design
from featrank.params.model import Params
from featrank.partitioned import Partitions, Whole
from featrank.stages import FOREST_KEYS, LEAK_KEYS

# Each model's library is imported when it is first asked for, so that a notebook loads only what it uses.
if TYPE_CHECKING:
    from featrank.data.binned import Binned
    from featrank.data.pair import Pair
    from featrank.leaks import Leaks
    from featrank.models.boosting import Boosted
    from featrank.models.forest import Forest
    from featrank.models.own import OwnModel
    from featrank.partitioned.spread import Spread

# (name, the parameters that it depends on, how to make it) → the thing, made now or earlier
Remember = Callable[[str, Iterable[str], Callable[[], Any]], Any]


@dataclass(frozen=True)
class Context:
    data: Dataset
    params: Params
    remember: Remember
    model: Any = None  # the user's own
    spread: "Spread | None" = None  # the table on a cluster, of which `data` is then the sample
    pair: "Callable[[], Pair] | None" = None  # gives the baseline's rows with the new ones
    frame: Any = None  # the user's DataFrame, if the table is one

    @property
    def partitions(self) -> Partitions[Dataset]:
        """All rows, for figures that are sums over them."""
        return self.spread or Whole(self.data)

    @property
    def tested(self) -> Partitions[Dataset]:
        """The rows for tests. A cluster's partitions lack the order and the groups that were found in its sample."""
        return Whole(self.data) if self.data.found else self.partitions

    @cached_property
    def sample(self) -> Dataset:
        """The rows for the forest and for refitted models."""
        return self.data.sample(self.params.sample_rows, self.params.seed)

    @cached_property
    def binned_sample(self) -> "Binned":
        from featrank.data.binned import Binned

        return Binned.of(self.sample)

    @cached_property
    def design(self) -> Design:
        """The design of all rows."""
        return Design(self.data, self.params.seed)

    @property
    def is_panel(self) -> bool:
        """Of all rows. A thin sample of a panel may be none."""
        data, spread = self.data, self.spread
        if self.design.is_panel or data.time is None or "time" in data.found or spread is None:
            return self.design.is_panel
        return bool(spread.rows >= PANEL_ROWS * self.remember("periods", [], spread.count_periods))

    @cached_property
    def controls(self) -> list[str]:
        """The features that are always held equal, and never judged."""
        return matching(self.params.controls, self.data.names, "controls")

    @property
    def boosted(self) -> "Boosted":
        from featrank.models.boosting import fit_boosted

        return self.remember("boosted", ["xgboost_params"], lambda: fit_boosted(self.data, self.params, self.spread))

    @cached_property
    def own(self) -> "OwnModel | None":
        if self.model is None:
            return None
        from featrank.models.own import OwnModel

        return OwnModel(self.model, self.data)

    @property
    def forest(self) -> "Forest":
        from featrank.models.forest import fit_forest

        return self.remember("forest", FOREST_KEYS, lambda: fit_forest(self.sample, self.params))

    @property
    def leaks(self) -> "Leaks":
        """The suspected leaks. A control is held equal on purpose, so it is none."""
        from featrank.leaks import Leaks, find_leaks

        reasons = self.remember("leaks", LEAK_KEYS, lambda: find_leaks(self.binned_sample, self.params)).reasons
        return Leaks({name: reason for name, reason in reasons.items() if name not in self.controls})
