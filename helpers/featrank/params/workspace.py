"""Where the notebooks are, and where relative paths start."""

import json
import shutil
from itertools import count
from pathlib import Path

from featrank.errors import InputError
from featrank.facts import fact

_NAMES = ("demo", "iris", "breast_cancer", "diabetes", "panel", "credit", "churn", "claims", "change")
EXAMPLES = tuple(f"{name}.yaml" for name in _NAMES)


def workspace_of(folder: Path) -> Path:
    """The nearest folder at or above `folder` that holds params/, else `folder` itself."""
    folder = folder.resolve()
    return next((above for above in (folder, *folder.parents) if (above / "params").is_dir()), folder)


def bundled() -> Path:
    """The folder with featrank's own notebooks/ and params/: in the wheel, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / "_bundled" if (package / "_bundled").is_dir() else package.parents[1]


def _edition(notebook: Path) -> object:
    """Raise it in a notebook's metadata whenever a workspace's older copy would no longer make the right page."""
    try:
        return json.loads(notebook.read_bytes())["metadata"]["featrank"]["edition"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _notebooks() -> list[str]:
    folder = bundled() / "notebooks"
    paths = [*folder.glob("*.ipynb"), *folder.glob("extras/*.ipynb")]
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def notebook_path(name: str, workspace: Path) -> Path:
    """A workspace's own copy of a notebook goes before featrank's, if it is of the same edition."""
    own, shipped = (home / "notebooks" / name for home in (workspace, bundled()))
    return own if own.is_file() and _edition(own) == _edition(shipped) else shipped


def outdated(workspace: Path) -> list[Path]:
    """The workspace's notebooks that a run passes over."""
    copies = {name: workspace / "notebooks" / name for name in _notebooks()}
    return [copy for name, copy in copies.items() if copy.is_file() and notebook_path(name, workspace) != copy]


def create_workspace(folder: Path, *, update: bool = False) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and the examples into `folder`. With `update`, outdated notebooks are set aside first.

    Return the files that were there and were kept, and the new names of those that were set aside.
    """
    kept, aside = [], []
    try:
        (folder / "reports").mkdir(parents=True, exist_ok=True)
        for old in outdated(folder) if update else ():
            names = (old.with_suffix(f".old{number if number > 1 else ''}.ipynb") for number in count(1))
            aside.append(old.rename(next(name for name in names if not name.exists())))
        for name in [*(f"notebooks/{name}" for name in _notebooks()), *(f"params/{name}" for name in EXAMPLES)]:
            if (copy := folder / name).exists():
                kept.append(copy)
            else:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(bundled() / name, copy)
    except OSError as error:
        raise InputError(fact("params.no_workspace", folder=str(folder), cause=error.strerror)) from None
    return kept, aside
