"""What is said only of counts and durations, as facts for the catalogue's topic `events`."""

import json
import re
import shlex
from pathlib import Path

from featrank.data.dataset import Dataset
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.params.model import is_kept_input


def measure(data: Dataset, name: str = "measure") -> Fact:
    """What is seen of a count or a duration, and what an effect moves. `name` is the phrase: `measure` or `axis`."""
    target = data.target
    values = {key: getattr(target, key) for key in ("exposure", "event", "ending", "horizon")}
    return fact(f"events.{name}", target=target.name, **values, of_class=target.ending if target.event else None)


def other_question(context: Context) -> Fact | None:
    """That the table looks like one of counts or durations, with the command that would ask it so."""
    if (found := context.data.reading.other_question) is None:
        return None
    keys, data = found["keys"], context.params.data
    if data is None or is_kept_input(data):
        return fact(found.kind, keys=keys, command=", ".join(f"{key}={value!r}" for key, value in keys.items()))
    # `--set` reads its value as YAML.
    plain = {key: value if re.fullmatch(r"\w+", value) else json.dumps(value) for key, value in keys.items()}
    settings = (part for key in keys if key != "target" for part in ("--set", f"{key}={plain[key]}"))
    command = ["featrank", "run", Path(data).name, "--target", keys["target"], *settings]
    return fact(found.kind, keys=keys, command=shlex.join(command))
