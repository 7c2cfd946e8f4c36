"""The notebooks' Markdown cells in another language.

`<language>/notebooks/` has a file for each notebook. In it, each translation follows a comment that holds the digest
of its cell's English text. A cell that a user has edited has another digest, and so stays as they wrote it.
"""

import re
from functools import cache
from hashlib import sha256
from importlib import resources

from featrank.wording import Language


def digest(source: str) -> str:
    """Spaces and line ends do not count, since editors change them."""
    return sha256("".join(source.split()).encode()).hexdigest()[:10]


@cache
def translations(language: Language) -> dict[str, str]:
    """Digest → Markdown."""
    found: dict[str, str] = {}
    for file in sorted((resources.files("featrank.wording") / language / "notebooks").iterdir(), key=str):
        _, *parts = re.split(r"^<!-- (\w{10}) .*-->$", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
        found |= zip(parts[::2], map(str.strip, parts[1::2]), strict=True)
    return found


def translated(source: str, language: Language) -> str:
    return source if language == "en" else translations(language).get(digest(source), source)
