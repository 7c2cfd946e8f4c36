"""What is tested as one: a feature, or one of `feature_groups`."""

from dataclasses import dataclass
from itertools import count

from featrank.data.roles import units
from featrank.methods.context import Context


@dataclass(frozen=True)
class Units:
    """Numbered in this order: the judged, the controls, the leaks, the keys. Constant features are in none."""

    names: list[str]
    members: list[list[int]]  # each unit's columns
    judged: list[int]
    controls: list[int]
    leaks: list[int]
    keys: dict[int, str]  # a feature that was found to be the `time` or the `group` → which

    @classmethod
    def of(cls, context: Context) -> "Units":
        data = context.data
        place = {name: j for j, name in enumerate(data.names) if not data.features[j].constant}
        controls, leaks, keys = (
            [(name, [place.pop(name)]) for name in names if name in place]
            for names in (context.controls, context.leaks.reasons, data.key_features)
        )
        free = set(place.values())
        groups = units(context.params, data.names).items()
        judged = [(name, inside) for name, columns in groups if (inside := [j for j in columns if j in free])]
        everything, numbers = [*judged, *controls, *leaks, *keys], count()
        return cls(
            [name for name, _ in everything],
            [columns for _, columns in everything],
            [next(numbers) for _ in judged],
            [next(numbers) for _ in controls],
            [next(numbers) for _ in leaks],
            {next(numbers): data.key_features[name] for name, _ in keys},
        )

    @property
    def usable(self) -> list[list[int]]:
        """The members of all but the leaks and the keys."""
        return self.members[: len(self.judged) + len(self.controls)]

    def columns(self, *lists: list[int]) -> list[int]:
        return sorted({j for numbers in lists for unit in numbers for j in self.members[unit]})
