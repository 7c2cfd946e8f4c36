"""The frame that every page shares."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources

from markupsafe import Markup

from featrank.params.model import Params
from featrank.report.html import templates
from featrank.store.manifest import Manifest
from featrank.wording import Language, Sentence, Wording, wording


def page(
    name: str,
    title: str,
    articles: Mapping[str, Markup],
    *,
    language: Language = "en",
    links: Mapping[str, str] | None = None,
    downloads: Sequence[Markup] = (),
    provenance: Sequence[str] = (),
) -> bytes:
    """A whole page. Its policy lets the browser run our one script, and fetch nothing."""
    script = (resources.files("featrank.report") / "templates" / "page.js").read_text(encoding="utf-8")
    script_hash = "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    content = {"name": name, "title": title, "articles": articles, "links": links, "downloads": downloads}
    template = templates().get_template("page.html")
    return template.render(
        **content, say=wording(language), provenance=provenance, script=Markup(script), script_hash=script_hash
    ).encode()


def provenance(manifest: Manifest, say: Wording) -> list[Sentence]:
    """What a run was made from."""
    parameters, defaults = manifest["parameters"], Params().model_dump()
    given = [
        f"{key}: {value!s:.600}"
        for key, value in parameters.items()
        if key in ("target", "seed") or (value != defaults.get(key) and key not in ("data", "name"))
    ]
    return [
        say("page.made_from", data=parameters["data"], digest=manifest["data_hash"], day=manifest["started"][:10]),
        say("page.parameters", given=given),
        say("page.versions", versions=[f"{library} {version}" for library, version in manifest["versions"].items()]),
    ]
