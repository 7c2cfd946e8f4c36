"""Opening .gz and .zip files, within a limit on what they unpack to."""

import gzip
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, cast

from featrank.errors import InputError
from featrank.facts import fact

MAX_UNPACKED_BYTES = 50_000_000_000
# Real tables pack 3 to 30 to one, and the most repetitive about 150. A file made to exhaust memory nears 1,000.
MAX_PACKING = 300
# Up to this size any packing is harmless.
ALWAYS_ALLOWED_BYTES = 50_000_000

Opener = Callable[[], IO[bytes]]


def unpacked(path: Path) -> tuple[str, int, Opener]:
    """The name and the size of what a file holds, packed or not, and a way to open it."""
    if path.suffix.lower() == ".gz":
        return path.stem, _gzip_size(path), lambda: cast(IO[bytes], gzip.open(path))
    if path.suffix.lower() == ".zip":
        member = _zipped_table(path)
        return member.filename, member.file_size, lambda: _open_zipped(path, member)
    return path.name, path.stat().st_size, lambda: path.open("rb")


def check_unpacked(size: int, packed: int, name: str, most: int = MAX_UNPACKED_BYTES) -> None:
    if size > min(most, max(ALWAYS_ALLOWED_BYTES, MAX_PACKING * packed)):
        raise InputError(fact("reading.unpacks_too_far", file=name, gigabytes=most / 1e9, packing=MAX_PACKING))


def _zipped_table(path: Path) -> zipfile.ZipInfo:
    """The one file in a zip archive, leaving aside what macOS adds."""
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir()
            and not any(part.startswith((".", "__MACOSX")) for part in Path(member.filename).parts)
        ]
    if len(members) != 1:
        raise InputError(fact("reading.not_one_member", file=path.name, members=[each.filename for each in members]))
    if members[0].flag_bits & 1:
        raise InputError(fact("reading.password", file=path.name))
    check_unpacked(members[0].file_size, path.stat().st_size, path.name)
    return members[0]


def _open_zipped(path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _gzip_size(path: Path) -> int:
    """Unpack without keeping anything, since gzip's own note of the size wraps at 4 GB."""
    size = 0
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while block := stream.read(1 << 22):
            size += len(block)
            check_unpacked(size, packed.tell(), path.name)
    return size
