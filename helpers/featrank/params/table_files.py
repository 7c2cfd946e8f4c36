"""The files that make up one table: a file, or those of a folder or a pattern."""

import glob
import re
from pathlib import Path

from featrank.errors import InputError
from featrank.facts import fact

# In a folder, the first kind that is there is the table, and the rest (a README, a schema) is not.
_PARTS = (r"\.(parquet|pq)$", r"\.(csv|tsv)(\.gz)?$", r"\.(jsonl|ndjson)(\.gz)?$", r"\.(feather|arrow|ipc)$")


def is_pattern(data: str) -> bool:
    """A name that exists is never a pattern."""
    return bool(re.search(r"[*?]", data)) and not Path(data).exists()


def table_root(data: str) -> Path:
    """The folder, or a pattern's part before its first wildcard. Folders below it may be partitions."""
    path = Path(data)
    return next(folder for folder in (path, *path.parents) if not is_pattern(str(folder)))


def table_files(data: str) -> list[Path]:
    """The table's files in the order in which they are read, part-2 before part-10."""
    if not (is_pattern(data) or Path(data).is_dir()):
        return [Path(data)]
    root = table_root(data)
    pattern = Path(glob.escape(str(root)), Path(data).relative_to(root))
    matches = [Path(match) for match in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207
    files = [path for path in matches if path.is_file()] or _parts_in(matches)
    files = [path for path in files if not _is_bookkeeping(path.relative_to(root))]
    if not files:
        raise InputError(fact("reading.no_files", data=data))
    return sorted(set(files), key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))


def _parts_in(folders: list[Path]) -> list[Path]:
    inside = [
        path
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file() and not _is_bookkeeping(path.relative_to(folder))
    ]
    kinds = ([path for path in inside if re.search(kind, path.name, re.IGNORECASE)] for kind in _PARTS)
    return next(filter(None, kinds), [])


def _is_bookkeeping(path: Path) -> bool:
    """Spark leaves _SUCCESS and .crc files beside the parts."""
    return any(part.startswith((".", "_")) and "=" not in part for part in path.parts)
