"""A tree is a local file or folder, known by its content.

It is scanned with a cache of file times, and a copy of it is checked against the scan.
"""

import hashlib
import marshal
import os
import stat
import time
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.files import MAX_DEPTH, MAX_FILES
from buildctl.store.context import Context

Omit = Callable[[str, list[str]], Iterable[str]]
"""Given a folder's path and the names in it, this returns the names to leave out."""

# A file may change again within one tick of the clock, so the newest ones are not remembered.
_SETTLED_NS = 2_000_000_000
_VIRTUAL = ("/proc/", "/sys/", "/dev/", "/run/")
_CHUNK = 1 << 18


class EntryKind(StrEnum):
    """A tree's digest is made from these letters, so they never change."""

    FILE = "f"
    EXECUTABLE = "x"
    LINK = "l"
    EMPTY_FOLDER = "d"


class TreeEntry(Struct, frozen=True, array_like=True, gc=False):
    """This is what a tree has at one path."""

    kind: EntryKind
    content: str = ""
    """This is a file's sha256, or a link's target."""

    @property
    def is_file(self) -> bool:
        """Tell whether this is a regular file, executable or not."""
        return self.kind in (EntryKind.FILE, EntryKind.EXECUTABLE)


EMPTY_FOLDER = TreeEntry(EntryKind.EMPTY_FOLDER)


class Tree(Struct, frozen=True, dict=True):
    """This is the result of a scan."""

    root: Path
    entries: dict[str, TreeEntry]
    """The keys are relative paths. A tree that is one file has one entry, with the path ""."""
    size: int
    outside: tuple[Path, ...] = ()
    """The links that leave the tree lead here. What is there counts as part of the tree."""
    ignored: tuple[str, ...] = ()
    """These files and folders were left out because git ignores them."""

    @property
    def is_file(self) -> bool:
        """Tell whether the tree is a single file."""
        return "" in self.entries

    @cached_property
    def digest(self) -> str:
        """Return the digest of all paths and contents, which for a single file is its sha256."""
        if self.is_file:
            return self.entries[""].content
        parts = []
        for name in sorted(self.entries):
            entry = self.entries[name]
            parts += [name, "\0", entry.kind, ":", entry.content, "\0"]
        return digests.of_bytes(os.fsencode("".join(parts)))


def scan(context: Context, path: Path, omit: Omit | None = None, *, follow: bool = True) -> Tree:
    """Scan a file or folder.

    `follow` takes in what links lead to outside the folder, which is right only for the user's
    own files.
    """
    root = path.resolve()
    walk = _Walk(str(root), omit, follow)
    settled = time.time_ns() - _SETTLED_NS
    if root.is_dir():
        walk.folder(str(root), "", ())
    else:
        walk.files[""] = root.stat()
    sums = _digests(context, root, walk.files, settled)
    entries = walk.others
    plain, executable = EntryKind.FILE, EntryKind.EXECUTABLE
    for name, status in walk.files.items():
        entries[name] = TreeEntry(executable if status.st_mode & 0o100 else plain, sums[name])
    size = sum(status.st_size for status in walk.files.values())
    return Tree(root, entries, size, tuple(walk.outside))


def stored(context: Context, kind: str, name: str, make: Callable[[Path], object]) -> Tree:
    """Return a folder in the store, which `make` creates anew if it is missing or was changed."""

    def scan_entry(entry: Path) -> Tree:
        return scan(context, entry / "files", follow=False)

    def make_entry(entry: Path) -> None:
        entry.mkdir()
        make(entry / "files")
        (entry / "digest").write_text(scan_entry(entry).digest)

    def is_sound(entry: Path) -> bool:
        if not ((entry / "digest").is_file() and (entry / "files").is_dir()):
            return False
        return (entry / "digest").read_bytes() == scan_entry(entry).digest.encode()

    return scan_entry(context.store.ensure(kind, name, make_entry, is_sound))


def copy(
    context: Context, tree: Tree, destination: Path, names: Iterable[str] | None = None
) -> None:
    """Copy the tree, or some of its entries, and make sure that the copy is what was scanned."""
    made: set[str] = set()
    for name in tree.entries if names is None else names:
        entry = tree.entries[name]
        origin = f"{tree.root}/{name}".rstrip("/")
        target = f"{destination}/{name}".rstrip("/")
        folder = target.rpartition("/")[0]
        if folder not in made:
            Path(folder).mkdir(parents=True, exist_ok=True)
            made.add(folder)
        if entry.kind is EntryKind.EMPTY_FOLDER:
            Path(target).mkdir(exist_ok=True)
        elif entry.kind is EntryKind.LINK:
            Path(target).symlink_to(entry.content)
        elif _copy_file(origin, target, entry) != entry.content:
            _cache_of(context, tree.root).unlink(missing_ok=True)
            raise BuildctlError(
                f"{origin} changed while it was being read",
                remedy="run again; if it is a log, write it elsewhere or have git ignore it",
            )


def _copy_file(origin: str, target: str, entry: TreeEntry) -> str:
    """Copy a file, and return the sha256 of what was written."""
    digest = hashlib.sha256()
    with open(origin, "rb", buffering=0) as source, open(target, "wb") as file:  # noqa: PTH123
        while chunk := source.read(_CHUNK):
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fchmod(file.fileno(), 0o755 if entry.kind is EntryKind.EXECUTABLE else 0o644)
        os.utime(file.fileno(), (files.EPOCH, files.EPOCH))
    return digest.hexdigest()


def _cache_of(context: Context, root: Path) -> Path:
    return context.store.use("scans", digests.of_bytes(os.fsencode(root)))


def _digests(
    context: Context, root: Path, found: dict[str, os.stat_result], settled: int
) -> dict[str, str]:
    """Return each file's sha256, reading only the files that have changed since the last scan."""
    cache = _cache_of(context, root)
    try:
        known = marshal.loads(cache.read_bytes())
    except (FileNotFoundError, EOFError, ValueError, TypeError):
        known = {}
    sums = {}
    unknown_sizes = {}
    for name, status in found.items():
        remembered = known.get(name)
        if remembered and remembered[0] == files.stamp(status):
            sums[name] = remembered[1]
        else:
            unknown_sizes[name] = status.st_size
    sums |= _hash(root, unknown_sizes)
    if any(found[name].st_ctime_ns < settled for name in unknown_sizes):
        old_enough = (name for name in found if found[name].st_ctime_ns < settled)
        known = {name: (files.stamp(found[name]), sums[name]) for name in old_enough}
        files.write(cache, marshal.dumps(known))
    return sums


def _hash(root: Path, sizes: dict[str, int]) -> dict[str, str]:
    def digest_of(name: str) -> str:
        return digests.of_file(f"{root}/{name}".rstrip("/"))

    # Threads pay only for large files; for small ones they fight over the interpreter.
    large = [name for name, size in sizes.items() if size > _CHUNK]
    if len(large) < 2:
        return {name: digest_of(name) for name in sizes}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pending = pool.map(digest_of, large)
        small = {name: digest_of(name) for name, size in sizes.items() if size <= _CHUNK}
        return small | dict(zip(large, pending, strict=True))


class _Walk:
    """This lists a folder: regular files with their status, and links and empty folders."""

    def __init__(self, root: str, omit: Omit | None, follow: bool) -> None:
        self.root = root
        self.omit = omit
        self.follow = follow
        self.files: dict[str, os.stat_result] = {}
        self.others: dict[str, TreeEntry] = {}
        self.outside: list[Path] = []

    def folder(self, path: str, prefix: str, entered: tuple[str, ...]) -> None:
        """List one folder. `entered` holds the outside folders whose links led here."""
        if prefix.count("/") > MAX_DEPTH or len(self.files) > MAX_FILES:
            raise UsageError(
                f"{self.root} has more than {MAX_FILES:,} files,"
                f" or folders nested more than {MAX_DEPTH} deep",
                remedy="name the folder of the project itself",
            )
        with os.scandir(path) as listing:
            entries = {entry.name: entry for entry in listing}
        omitted: set[str] = set()
        if self.omit:
            omitted = set(self.omit(path, list(entries)))
        if not entries and prefix and "." not in omitted:
            self.others[prefix[:-1]] = EMPTY_FOLDER
        for name, entry in entries.items():
            if name in omitted:
                continue
            if entry.is_symlink():
                self.link(entry.path, prefix + name, entered)
            elif entry.is_dir():
                self.folder(entry.path, f"{prefix}{name}/", entered)
            elif stat.S_ISREG(entry.stat().st_mode):
                self.files[prefix + name] = entry.stat()

    def link(self, path: str, name: str, entered: tuple[str, ...]) -> None:
        """Keep a link as it is, or take in what it leads to outside the tree."""
        target = str(Path(path).readlink())
        real = Path(os.path.realpath(path))
        is_virtual = f"{real}/".startswith(_VIRTUAL)
        is_loop = any(Path(top).is_relative_to(real) for top in (self.root, *entered))
        if self.follow and real.is_relative_to(self.root):
            direct = os.path.normpath(Path(name).parent / target)
            if entered or direct.startswith(("/", "..")):
                target = os.path.relpath(real, Path(self.root, name).parent)
        elif self.follow and not (is_virtual or is_loop):
            if real.is_file():
                self.outside.append(real)
                self.files[name] = real.stat()
                return
            # In a sysroot, an absolute link to a folder such as /var/run means the device's own.
            if real.is_dir() and (self.omit or not target.startswith("/")):
                self.outside.append(real)
                self.folder(path, f"{name}/", (*entered, str(real)))
                return
        self.others[name] = TreeEntry(EntryKind.LINK, target)
