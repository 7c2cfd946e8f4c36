"""Links to a run's files: beside their tables, and either to the folder or with the file inside."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from featrank.wording import Wording

# What `html.download` leaves. Users' text is escaped, so it cannot look like this.
_PLACE = re.compile('<span data-download="([^"]*)"></span>')
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".yaml": "application/yaml",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Downloads:
    def __init__(self, folder: Path, names: Iterable[str], say: Wording) -> None:
        self._folder, self._say = folder, say
        self.names = [name for name in names if (folder / name).is_file()]
        self.held: set[str] = set()  # those that a link has inside it

    def link(self, name: str, text: str | None = None, *, inline: bool = False) -> Markup:
        target, path = name, self._folder / name
        if inline:
            self.held.add(name)
            target = f"data:{_MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"
        return Markup('<a class="download" href="{}" download="{}">{}</a>').format(target, name, text or name)

    def placed(self, body: Markup, *, inline: bool = False) -> Markup:
        """`body` with a link in each place whose file exists. Inline, a file is held once, in its first place."""

        def filled(place: re.Match[str]) -> str:
            if (name := place[1]) not in self.names or (inline and name in self.held):
                return ""
            return self.link(name, self._say("page.download", file=name), inline=inline)

        return Markup(_PLACE.sub(filled, str(body)))
