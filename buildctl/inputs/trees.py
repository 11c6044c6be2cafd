"""A local file or folder, known by its content: scanned with a cache of file times, and copied as it was scanned."""

import hashlib
import marshal
import os
import stat
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.files import MAX_DEPTH, MAX_FILES
from buildctl.store.context import Context

Omit = Callable[[str, list[str]], Iterable[str]]
"""Given a folder's path and the names in it, the names to leave out."""

# A file may change again within one tick of its file system's clock, so the newest ones are not remembered.
_SETTLED_NS = 2_000_000_000
_VIRTUAL = ("/proc/", "/sys/", "/dev/", "/run/")


class Tree(Struct, frozen=True, dict=True):
    root: Path
    entries: dict[str, str]
    """By relative path: `f:SHA256`, `x:SHA256` if executable, `l:TARGET`, or `d:` for an empty folder.
    A tree that is one file has one entry, with the path ""."""
    size: int
    outside: tuple[Path, ...] = ()
    """Where the links that leave it lead. What is there counts as part of the tree."""
    ignored: tuple[str, ...] = ()
    """These files and folders were left out because git ignores them."""

    @property
    def is_file(self) -> bool:
        return "" in self.entries

    @cached_property
    def digest(self) -> str:
        if self.is_file:
            return self.entries[""][2:]
        return digests.of_bytes(
            os.fsencode("".join(f"{name}\0{self.entries[name]}\0" for name in sorted(self.entries)))
        )


def scan(context: Context, path: Path, omit: Omit | None = None, *, follow: bool = True) -> Tree:
    """`follow` takes in what links lead to outside the folder, which is right only for the user's own files."""
    root = path.resolve()
    cache = _cache_of(context, root)
    try:
        known = marshal.loads(cache.read_bytes())
    except (FileNotFoundError, EOFError, ValueError, TypeError):
        known = {}
    walk = _Walk(str(root), omit, follow)
    settled = time.time_ns() - _SETTLED_NS
    if root.is_dir():
        walk.folder(str(root), "", ())
    else:
        walk.found[""] = root.stat()
    stamps = {
        name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for name, s in walk.found.items()
    }
    sums = {
        name: hit[1]
        for name, stamp in stamps.items()
        if (hit := known.get(name)) and hit[0] == stamp
    }
    if unknown := [name for name in stamps if name not in sums]:
        sums |= _hash(str(root), {name: stamps[name][0] for name in unknown})
        if any(stamps[name][2] < settled for name in unknown):
            files.write(
                cache, marshal.dumps({n: (s, sums[n]) for n, s in stamps.items() if s[2] < settled})
            )
    entries = {
        name: ("x:" if s.st_mode & 0o100 else "f:") + sums[name] for name, s in walk.found.items()
    }
    return Tree(
        root, entries | walk.others, sum(stamp[0] for stamp in stamps.values()), tuple(walk.outside)
    )


def copy(
    context: Context, tree: Tree, destination: Path, names: Iterable[str] | None = None
) -> None:
    """Copy the tree, or some of its files, and make sure that the copy is what was scanned."""
    made: set[str] = set()
    for name in tree.entries if names is None else names:
        kind, content = tree.entries[name][0], tree.entries[name][2:]
        origin, target = (
            f"{base}/{name}" if name else str(base) for base in (tree.root, destination)
        )
        if (folder := target if kind == "d" else target.rpartition("/")[0]) not in made:
            Path(folder).mkdir(parents=True, exist_ok=True)
            made.add(folder)
        if kind == "l":
            Path(target).symlink_to(content)
        elif kind != "d" and _copy_file(origin, target, 0o755 if kind == "x" else 0o644) != content:
            _cache_of(context, tree.root).unlink(missing_ok=True)
            raise BuildctlError(f"{origin} changed while it was being read", remedy="run again")


def _copy_file(origin: str, target: str, mode: int) -> str:
    digest = hashlib.sha256()
    with open(origin, "rb", buffering=0) as source, open(target, "wb") as file:  # noqa: PTH123
        while chunk := source.read(1 << 18):
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.utime(file.fileno(), (files.EPOCH, files.EPOCH))
    return digest.hexdigest()


def _cache_of(context: Context, root: Path) -> Path:
    return context.store.use("scans", digests.of_bytes(os.fsencode(root)))


def _hash(root: str, sizes: dict[str, int]) -> dict[str, str]:
    def of(name: str) -> str:
        return digests.of_file(f"{root}/{name}" if name else root)

    # Threads pay only for large files; for small ones they fight over the interpreter.
    large = [name for name, size in sizes.items() if size > 1 << 18]
    if len(large) < 2:
        return {name: of(name) for name in sizes}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pending = pool.map(of, large)
        small = {name: of(name) for name, size in sizes.items() if size <= 1 << 18}
        return small | dict(zip(large, pending, strict=True))


class _Walk:
    def __init__(self, root: str, omit: Omit | None, follow: bool) -> None:
        self.root, self.omit, self.follow = root, omit, follow
        self.found: dict[str, os.stat_result] = {}
        self.others: dict[str, str] = {}
        self.outside: list[Path] = []

    def folder(self, path: str, prefix: str, entered: tuple[str, ...]) -> None:
        if prefix.count("/") > MAX_DEPTH or len(self.found) > MAX_FILES:
            raise UsageError(
                f"{self.root} has more than {MAX_FILES:,} files, or folders nested more than {MAX_DEPTH} deep",
                remedy="name the folder of the project itself",
            )
        with os.scandir(path) as listing:
            entries = {entry.name: entry for entry in listing}
        omitted = set(self.omit(path, list(entries))) if self.omit else ()
        if not entries and prefix and "." not in omitted:
            self.others[prefix[:-1]] = "d:"
        for name, entry in entries.items():
            if name in omitted:
                continue
            if entry.is_symlink():
                self.link(entry.path, prefix + name, entered)
            elif entry.is_dir():
                self.folder(entry.path, f"{prefix}{name}/", entered)
            elif stat.S_ISREG((status := entry.stat()).st_mode):
                self.found[prefix + name] = status

    def link(self, path: str, name: str, entered: tuple[str, ...]) -> None:
        target, real = str(Path(path).readlink()), Path(os.path.realpath(path))
        direct = os.path.normpath(Path(name).parent / target)
        if not self.follow:
            self.others[name] = f"l:{target}"
        elif real.is_relative_to(self.root):
            stays = not entered and not direct.startswith(("/", ".."))
            self.others[name] = "l:" + (
                target if stays else os.path.relpath(real, Path(self.root, name).parent)
            )
        elif f"{real}/".startswith(_VIRTUAL) or any(
            Path(top).is_relative_to(real) for top in (self.root, *entered)
        ):
            self.others[name] = f"l:{target}"
        elif real.is_file():
            self.outside.append(real)
            self.found[name] = real.stat()
        # In a sysroot an absolute link to a folder, such as /var/run, means the device's folder and not ours.
        elif real.is_dir() and (self.omit or not target.startswith("/")):
            self.outside.append(real)
            self.folder(path, f"{name}/", (*entered, str(real)))
        else:
            self.others[name] = f"l:{target}"
