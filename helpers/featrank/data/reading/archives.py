"""Opening .gz and .zip files, within a limit on what they unpack to."""

import gzip
import zipfile
from pathlib import Path
from typing import IO

from featrank.errors import InputError
from featrank.words import listed

MAX_UNPACKED_BYTES = 50_000_000_000
# Real tables pack 3 to 30 to one, and the most repetitive about 150. A file made to exhaust memory nears 1,000.
MAX_PACKING = 300
# Up to this size any packing is harmless.
ALWAYS_ALLOWED_BYTES = 50_000_000


def check_unpacked(unpacked: int, packed: int, name: str, most: int = MAX_UNPACKED_BYTES) -> None:
    if unpacked > min(most, max(ALWAYS_ALLOWED_BYTES, MAX_PACKING * packed)):
        raise InputError(
            f"{name} unpacks to more than the limit of {most / 1e9:g} GB, or of {MAX_PACKING} times its size. "
            "If it is a real table, save it as plain CSV or as Parquet."
        )


def zipped_table(path: Path) -> zipfile.ZipInfo:
    """The one file in a zip archive, leaving aside what macOS adds."""
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir()
            and not any(part.startswith((".", "__MACOSX")) for part in Path(member.filename).parts)
        ]
    if len(members) != 1:
        names = listed(member.filename for member in members) or "no file"
        raise InputError(f"{path.name} must hold one table, and holds {names}. Unpack the one that you mean.")
    if members[0].flag_bits & 1:
        raise InputError(f"{path.name} has a password. Unpack it first.")
    check_unpacked(members[0].file_size, path.stat().st_size, path.name)
    return members[0]


def open_zipped(path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def gzip_size(path: Path) -> int:
    """Unpack without keeping anything, since gzip's own note of the size wraps at 4 GB."""
    size = 0
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while block := stream.read(1 << 22):
            size += len(block)
            check_unpacked(size, packed.tell(), path.name)
    return size
