"""Where the notebooks are, and where relative paths start."""

import shutil
from pathlib import Path

from featrank.errors import InputError
from featrank.facts import fact

EXAMPLES = ("demo.yaml", "iris.yaml", "breast_cancer.yaml", "diabetes.yaml", "panel.yaml", "credit.yaml")


def workspace_of(folder: Path) -> Path:
    """The nearest folder at or above `folder` that holds params/, else `folder` itself."""
    folder = folder.resolve()
    return next((above for above in (folder, *folder.parents) if (above / "params").is_dir()), folder)


def bundled() -> Path:
    """The folder with featrank's own notebooks/ and params/: in the wheel, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / "_bundled" if (package / "_bundled").is_dir() else package.parents[1]


def notebook_path(name: str, workspace: Path) -> Path:
    """A workspace's own copy of a notebook goes before featrank's."""
    own = workspace / "notebooks" / name
    return own if own.is_file() else bundled() / "notebooks" / name


def create_workspace(folder: Path) -> list[Path]:
    """Copy the notebooks and the examples into `folder`. Return the files that were there and were kept."""
    source = bundled()
    notebooks = [*source.glob("notebooks/*.ipynb"), *source.glob("notebooks/extras/*.ipynb")]
    kept = []
    try:
        (folder / "reports").mkdir(parents=True, exist_ok=True)
        for original in [*notebooks, *(path for path in source.glob("params/*") if path.name in EXAMPLES)]:
            copy = folder / original.relative_to(source)
            if copy.exists():
                kept.append(copy)
            else:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, copy)
    except OSError as error:
        raise InputError(fact("params.no_workspace", folder=str(folder), cause=error.strerror)) from None
    return kept
