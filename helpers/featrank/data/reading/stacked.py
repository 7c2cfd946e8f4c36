"""Naming columns from two header rows: groups above, and their members below."""

from collections import Counter
from itertools import zip_longest


def stacked(upper: list[str], lower: list[str], targets: frozenset[str]) -> list[str] | None:
    """The names that two rows give together; None if one of them names every column by itself."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    used = [pair for pair in pairs if any(pair)]
    # One cell at the left is a title.
    if not any(upper[1:]) or any(all(row) and len(set(row)) == len(row) for row in zip(*used, strict=True)):
        return None
    # A group's name is written once, in a merged cell or above its first member. Without a member it ends.
    groups, group = [], ""
    for above, below in pairs:
        groups.append(above or (group if below else ""))
        group = groups[-1] if below else ""
    sizes, members = Counter(groups), Counter(lower)
    names = []
    for group, (_, below) in zip(groups, pairs, strict=True):
        if not group or (below in targets and members[below] == 1):
            names.append(below)
        else:
            names.append(group if sizes[group] == 1 else f"{group} {below}".strip())
    return names if len(set(filter(None, names))) == len(used) else None
