"""Moving objects from an earlier work folder into a newly configured one, after an edit that CMake had to see.

Nothing else is taken over. Each file gets the earlier one's time if it has the same content, and the present one if
not, and then Ninja itself tells which of the objects are still good, by their commands and their headers.
"""

import os
from pathlib import Path

from buildctl.builders import acceleration
from buildctl.builders.includes import read_unnoticed
from buildctl.builders.ninja_file import NinjaFile, unescape
from buildctl.core import files

# Any other file that comes or goes might be a header that hides another, or that `__has_include` asks about.
_NO_HEADERS = (".c", ".cc", ".cpp", ".cxx", ".S", ".s", ".cmake", ".md", "/CMakeLists.txt")
_BOOKKEEPING = (".ninja", ".cmake", "/CMakeCache.txt")


def listing(root: Path) -> set[str]:
    found = (f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names)
    return {path.removeprefix(f"{root}/") for path in found if not path.startswith(f"{root}/tmp/")}


def was_read(path: str) -> bool:
    try:
        return int(os.lstat(path).st_atime) != files.EPOCH
    except FileNotFoundError:
        return True


def take_objects(earlier: Path, before: set[str], root: Path, now: set[str]) -> None:
    """`before` and `now` are the listings of the two folders, each from just after configuring."""
    tracked = read_unnoticed(f"{earlier}/build/.ninja_deps")
    for name in before ^ now:
        may_hide = not name.endswith(_NO_HEADERS) or (
            name in now and os.fsencode(f"/{Path(name).name}") in tracked
        )
        if may_hide and "/CMakeFiles/" not in name:
            return
    common = [name for name in before & now if os.path.lexists(f"{earlier}/{name}")]
    changed = {
        name for name in common if _content(f"{earlier}/{name}") != _content(f"{root}/{name}")
    }
    if not tracked or len(common) < len(before & now):
        return
    if not all(_is_noticed(f"{earlier}/{name}", f"{root}/{name}", tracked) for name in changed):
        return
    (root / "tmp/probe").touch()
    present = (root / "tmp/probe").stat().st_mtime_ns
    for name in common:
        # The access time goes along: it is all that shows what the objects were made from besides their headers.
        old, path = os.lstat(f"{earlier}/{name}"), f"{root}/{name}"
        time = present if name in changed else old.st_mtime_ns
        os.utime(path, ns=(old.st_atime_ns, time), follow_symlinks=False)
    _move(earlier / "build", root / "build")


def _content(path: str) -> bytes:
    return os.fsencode(os.readlink(path)) if os.path.islink(path) else read_unnoticed(path)  # noqa: PTH114, PTH115


def _is_noticed(old: str, new: str, tracked: bytes) -> bool:
    """Whether Ninja will compile again all that this changed file went into."""
    if Path(old).is_symlink() or Path(new).is_symlink() or b"__TIMESTAMP__" in read_unnoticed(new):
        return False
    return (
        not was_read(old)
        or os.fsencode(new) in tracked
        or new.endswith(_BOOKKEEPING)
        or "/CMakeFiles/" in new
    )


def _move(old: Path, new: Path) -> None:
    graph = NinjaFile(new)
    # What a generator makes may go into an object in ways that Ninja does not see.
    compiles = (
        edge
        for edge in graph.edges
        if "_COMPILER__" in edge.rule and not graph.generators(*edge.order_only)
    )
    objects = {name for edge in compiles if (old / (name := unescape(edge.outputs[0]))).is_file()}
    for name in objects:
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        (old / name).rename(new / name)
    if (old / acceleration.FOLDER).is_dir():
        files.remove(old / acceleration.SURVEY)
        (old / acceleration.FOLDER).rename(new / acceleration.FOLDER)
    (old / ".ninja_deps").rename(new / ".ninja_deps")
    head, *lines = os.fsdecode((old / ".ninja_log").read_bytes()).split("\n")
    kept = (line for line in lines if line and (line.split("\t")[3] in objects or ".gch\t" in line))
    (new / ".ninja_log").write_bytes(os.fsencode("\n".join([head, *kept, ""])))
