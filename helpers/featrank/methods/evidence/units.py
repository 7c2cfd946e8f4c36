"""What is tested as one: a feature, or one of `feature_groups`."""

from dataclasses import dataclass

from featrank.data.roles import units
from featrank.methods.context import Context


@dataclass(frozen=True)
class Units:
    """Numbered in this order: those that are judged, the controls, the leaks. Constant features are in none."""

    names: list[str]
    members: list[list[int]]  # each unit's columns
    judged: list[int]
    controls: list[int]
    leaks: list[int]

    @classmethod
    def of(cls, context: Context) -> "Units":
        data = context.data
        place = {name: j for j, name in enumerate(data.names) if not data.features[j].constant}
        controls = [(name, [place.pop(name)]) for name in context.controls if name in place]
        leaks = [(name, [place.pop(name)]) for name in context.leaks.reasons if name in place]
        free = set(place.values())
        groups = units(context.params, data.names).items()
        judged = [(name, inside) for name, columns in groups if (inside := [j for j in columns if j in free])]
        everything = [*judged, *controls, *leaks]
        numbers, usable = list(range(len(everything))), len(judged) + len(controls)
        return cls(
            [name for name, _ in everything],
            [columns for _, columns in everything],
            numbers[: len(judged)],
            numbers[len(judged) : usable],
            numbers[usable:],
        )

    @property
    def usable(self) -> list[list[int]]:
        """The members of all but the leaks."""
        return self.members[: len(self.judged) + len(self.controls)]

    def columns(self, *lists: list[int]) -> list[int]:
        return sorted({j for numbers in lists for unit in numbers for j in self.members[unit]})
