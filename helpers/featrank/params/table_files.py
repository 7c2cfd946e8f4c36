"""The files that make up one table: a file, or those of a folder or a pattern."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from featrank.errors import InputError
from featrank.facts import fact

PARQUET_START = b"PAR1\x15"
_PACKED = r"(\.(gz|zip|bz2|xz|zst))?$"
# The kinds of file that hold a folder's rows. The rest, such as a README or a schema.json, is no part of its table.
_PARTS = (
    r"\.(parquet|pq)$",
    rf"\.(csv|tsv){_PACKED}",
    rf"(\.jsonl|\.ndjson|^part.*\.json){_PACKED}",
    r"\.(feather|arrow|ipc)$",
    r"\.(xls[xmb]?|ods)$",
    r"\.(dta|z?sav|por|sas7bdat|xpt|orc|avro)$",
)
# These formats keep files that are no longer part of the table, and only their own log tells which.
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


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
    files = [path for path in matches if path.is_file()]
    if not files or Path(data).suffix:  # Spark names a folder sales.parquet
        files += _parts_in([path for path in matches if path.is_dir()], data)
    files = [path for path in files if not any(map(_is_bookkeeping, path.relative_to(root).parts))]
    if not files:
        raise InputError(fact("reading.no_files", data=data))
    _refuse_logged(files, root)
    return sorted(set(files), key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))


def passed_over(data: str, files: list[Path]) -> list[str]:
    """The names of a folder's other files, in case one was meant to be a part."""
    others = set(_files_below(Path(data))) - set(files) if Path(data).is_dir() else set()
    return sorted({path.name for path in others})


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def sas_catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file beside the table."""
    if path.suffix.lower() != ".sas7bdat":
        return None
    return next(filter(Path.exists, [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]), None)


def _parts_in(folders: list[Path], data: str) -> list[Path]:
    kinds: dict[str | None, list[Path]] = {}
    try:
        for path in (path for folder in folders for path in _files_below(folder)):
            kind = next((kind for kind in _PARTS if re.search(kind, path.name, re.IGNORECASE)), None)
            if kind is None and first_bytes(path).startswith(PARQUET_START):
                kind = _PARTS[0]
            kinds.setdefault(kind, []).append(path)
    except OSError as error:
        raise InputError(fact("reading.unreadable", file=error.filename, cause=error.strerror)) from None
    rest = kinds.pop(None, [])
    if len(kinds) > 1:
        _refuse_logged(examples := [paths[0] for paths in kinds.values()], table_root(data))
        pattern = str(Path(data, "**", f"*{examples[0].suffix}"))
        raise InputError(fact("reading.several_kinds", data=data, files=[p.name for p in examples], pattern=pattern))
    return next(iter(kinds.values()), [path for path in rest if re.search(rf"\.json{_PACKED}", path.name.lower())])


def _files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, unless they lead back up. One that leads nowhere is given, so that its rows are missed."""
    if (real := folder.resolve()) not in above:
        for path in sorted(path for path in folder.iterdir() if not _is_bookkeeping(path.name)):
            if path.is_dir():
                yield from _files_below(path, (*above, real))
            elif path.is_file() or not path.exists():
                yield path


def _refuse_logged(files: list[Path], root: Path) -> None:
    folders = {folder for path in files for folder in path.parents if folder.is_relative_to(root)}
    while "=" in root.name or root.name == "data":  # a partition of a table, or where Iceberg keeps its files
        folders.add(root := root.parent)
    for folder in folders:
        for name, log in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(fact("reading.logged_table", folder=str(folder), format=name))


def _is_bookkeeping(name: str) -> bool:
    """Spark leaves _SUCCESS and .crc files beside the parts, and Excel a lock."""
    return name.startswith((".", "_", "~$")) and "=" not in name
