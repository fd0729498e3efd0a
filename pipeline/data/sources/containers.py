"""Lists the files in a folder, a zip or a tar. Archives are read in place, never extracted."""

import gzip
import lzma
import os
import tarfile
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from fitgap.data.naming import stem_and_suffix
from fitgap.data.source import Raw, file_stamp
from fitgap.errors import FitgapError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_ENTRIES = 1_000_000
MAX_ARCHIVE_BYTES = 500 * 10**9
MAX_MEMBER_BYTES = 10**9

_JUNK = {
    "__macosx",
    "__pycache__",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
    "thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "icon\r",
}
_ZIP_NAME_IS_UTF8 = 0x800

Folder = tuple[str, ...]  # the names on the way to it


class File(NamedTuple):
    """A file in a folder or an archive. `parts` lead to it from the top."""

    parts: tuple[str, ...]
    stamp: str
    read: Callable[[], Raw]

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def folder(self) -> Folder:
        return self.parts[:-1]

    @property
    def stem(self) -> str:
        return stem_and_suffix(self.parts[-1])[0]

    @property
    def suffix(self) -> str:
        return stem_and_suffix(self.parts[-1])[1]

    @property
    def size(self) -> str:
        """Return the file's length in bytes, with which every stamp begins."""
        return self.stamp.partition("-")[0]

    def fetch(self) -> Raw:
        """Read the file, or return the reason why that failed."""
        try:
            return self.read()
        except Exception as error:  # a bad checksum, a password, an unknown compression
            return error

    def content(self) -> bytes:
        """Return the file's bytes, or none if it cannot be read."""
        raw = self.fetch()
        with suppress(OSError):
            raw = raw.read_bytes() if isinstance(raw, Path) else raw
        return raw if isinstance(raw, bytes) else b""

    def is_copy_of(self, other: "File") -> bool:
        """Say whether both files can be read, and hold the same bytes."""
        return self.size == other.size and b"" != self.content() == other.content()


def reader(files: Sequence[File]) -> Callable[[Sequence[int]], list[Raw]]:
    """Make the `read` of a source whose entries are these files."""
    return lambda positions: [files[position].fetch() for position in positions]


def by_folder(files: Iterable[File]) -> dict[Folder, list[File]]:
    """Group files by the folder that directly holds them."""
    groups = defaultdict(list)
    for file in files:
        groups[file.folder].append(file)
    return groups


def spread(files: Sequence[File], count: int) -> Sequence[File]:
    """Pick up to `count` of the files, evenly spaced."""
    return files[:: max(1, len(files) // count)][:count]


def is_junk(name: str) -> bool:
    """Say whether a name is that of a hidden or system file or folder."""
    return name.startswith(".") or name.lower() in _JUNK


def split_path(name: str) -> tuple[str, ...]:
    """Split a path into its parts, spelt the same whichever system wrote it."""
    printable = name.encode("utf-8", "backslashreplace").decode()
    parts = unicodedata.normalize("NFC", printable).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def list_folder(root: Path) -> list[File]:
    """List every file below `root`. A hidden folder is not entered, and counts as one file."""
    return [
        File(split_path(name), file_stamp(root / name), partial(root.joinpath, name))
        for name in _walk(root, "", frozenset())
    ]


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in ancestors:  # a link back up the tree
        return
    with os.scandir(folder) as found:
        children = sorted(found, key=lambda child: child.name)
    for child in children:
        if is_junk(child.name):
            yield prefix + child.name
        elif child.is_dir():
            yield from _walk(folder / child.name, f"{prefix}{child.name}/", ancestors | {real})
        elif child.is_file() or child.is_symlink():
            yield prefix + child.name


def list_archive(path: Path, resources: ExitStack) -> list[File]:
    """List the files in their stored order, which a compressed tar must be read in."""
    lister = _list_zip if path.suffix.lower() == ".zip" else _list_tar
    try:
        return [file for file in lister(path, resources) if file.parts]
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        gzip.BadGzipFile,
        EOFError,
    ) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise FitgapError(f"{path} is damaged or incomplete: {cause}.") from error


def check_limits(path: Path, entries: int, total_bytes: int, member_bytes: int = 0) -> None:
    """Refuse an archive that has too many entries, or unpacks to too many bytes."""
    for found, limit, what in (
        (entries, MAX_ENTRIES, "entries"),
        (total_bytes, MAX_ARCHIVE_BYTES, "bytes once unpacked"),
        (member_bytes, MAX_MEMBER_BYTES, "bytes in one file"),
    ):
        if found > limit:
            raise FitgapError(f"{path} is past the limit for an archive: {limit:,} {what}.")


def _list_zip(path: Path, resources: ExitStack) -> Iterator[File]:
    archive = resources.enter_context(zipfile.ZipFile(path))
    members = [member for member in archive.infolist() if not member.is_dir()]
    sizes = [member.file_size for member in members]
    check_limits(path, len(members), sum(sizes), max(sizes, default=0))
    # macOS writes UTF-8 names without saying so, and zipfile then reads them as cp437.
    unmarked = [m for m in members if _is_read_as_cp437(m)]
    names = "\n".join(m.filename for m in unmarked if not m.filename.isascii()).encode("cp437")
    guess = charset_normalizer.from_bytes(names, cp_isolation=["utf_8", "cp437"], threshold=1)
    encoding = getattr(guess.best(), "encoding", "cp437")
    for member in unmarked:
        member.filename = member.filename.encode("cp437").decode(encoding)
    for member in members:
        stamp = f"{member.file_size}-{member.CRC}"
        yield File(split_path(member.filename), stamp, partial(archive.read, member))


def _is_read_as_cp437(member: zipfile.ZipInfo) -> bool:
    """zipfile prefers any Unicode name in the member's extra field."""
    is_replaced = split_path(member.filename) != split_path(member.orig_filename)
    return not (member.flag_bits & _ZIP_NAME_IS_UTF8 or is_replaced)


def _list_tar(path: Path, resources: ExitStack) -> Iterator[File]:
    archive = resources.enter_context(tarfile.open(path))  # noqa: SIM115

    def read(member: tarfile.TarInfo) -> bytes:
        return archive.extractfile(member).read()  # type: ignore[union-attr]

    total_bytes, stamps = 0, {}
    for count, member in enumerate(archive, start=1):
        total_bytes += member.size
        check_limits(path, count, total_bytes, member.size)
        if member.isfile():
            stamps[member.name] = f"{member.size}-{zlib.crc32(read(member))}"
        if member.isfile() or member.islnk():
            stamp = stamps.get(member.linkname if member.islnk() else member.name, "dangling")
            yield File(split_path(member.name), stamp, partial(read, member))
    # tarfile takes a damaged header for the end. The true end is zeros, then the checksum, if any.
    stream: Any = archive.fileobj
    stream.seek(archive.offset)
    if not (end := stream.read(2**20)) or any(end[: tarfile.BLOCKSIZE]):
        raise tarfile.ReadError(f"it breaks off after {len(archive.getmembers()):,} entries")
