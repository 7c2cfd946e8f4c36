"""The frame that every page shares."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources

from markupsafe import Markup

from featrank.params.model import Params
from featrank.report.html import templates
from featrank.store.manifest import Manifest


def page(
    name: str,
    title: str,
    articles: Mapping[str, Markup],
    *,
    links: Mapping[str, str] | None = None,
    downloads: Mapping[str, str] | None = None,
    provenance: Sequence[str] = (),
) -> bytes:
    """A whole page. Its policy lets the browser run our one script, and fetch nothing."""
    script = (resources.files("featrank.report") / "templates" / "page.js").read_text(encoding="utf-8")
    script_hash = "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    content = {"name": name, "title": title, "articles": articles, "links": links, "downloads": downloads}
    template = templates().get_template("page.html")
    return template.render(**content, provenance=provenance, script=Markup(script), script_hash=script_hash).encode()


def provenance(manifest: Manifest) -> list[str]:
    """What a run was made from."""
    parameters, defaults = manifest["parameters"], Params().model_dump()
    given = {key: value for key, value in parameters.items() if value != defaults.get(key) or key in ("target", "seed")}
    return [
        f"Made from {parameters['data']} (SHA-256 {manifest['data_hash']}) on {manifest['started'][:10]}.",
        "Parameters, besides the defaults: "
        + "; ".join(f"{key}: {value!s:.600}" for key, value in given.items() if key not in ("data", "name"))
        + ".",
        ", ".join(f"{library} {version}" for library, version in manifest["versions"].items()) + ".",
    ]
