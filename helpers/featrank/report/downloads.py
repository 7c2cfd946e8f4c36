"""Links to a run's files: beside their tables, and either to the folder or with the file inside."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from featrank.wording import Wording

# What `html.download` leaves. Users' text is escaped, so it cannot look like this.
_PLACE = '<span data-download="{}"></span>'
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".yaml": "application/yaml",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Downloads:
    def __init__(self, folder: Path, names: Iterable[str], say: Wording) -> None:
        self._folder, self._say = folder, say
        self.names = [name for name in names if (folder / name).is_file()]

    def link(self, name: str, text: str | None = None, *, inline: bool = False) -> Markup:
        target, path = name, self._folder / name
        if inline:
            target = f"data:{_MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"
        return Markup('<a class="download" href="{}" download="{}">{}</a>').format(target, name, text or name)

    def is_placed(self, name: str, body: Markup) -> bool:
        return _PLACE.format(name) in body

    def placed(self, body: Markup, *, inline: bool = False) -> Markup:
        """`body` with a link in each place whose file exists."""

        def filled(place: re.Match[str]) -> str:
            text = self._say("page.download", file=place[1])
            return self.link(place[1], text, inline=inline) if place[1] in self.names else ""

        return Markup(re.sub(_PLACE.format('([^"]*)'), filled, str(body)))
