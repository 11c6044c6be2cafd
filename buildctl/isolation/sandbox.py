"""bubblewrap: a build sees the system's programs and its declared inputs, has no network, and writes only its own."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from buildctl.core import process

SWITCH = "BUILDCTL_SANDBOX"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix")
_SETTINGS = (
    "alternatives",
    "group",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "os-release",
    "passwd",
    "perl",
)
_HOST_EXTRAS = ("/usr/include", "/usr/local")


@cache
def works(bwrap: Path) -> bool:
    """It needs user namespaces, which containers and some distributions turn off."""
    if os.environ.get(SWITCH, "").lower() in ("0", "off", "no", "false"):
        return False
    return (
        process.run(
            [*wrap(bwrap, (), (), Path("/")), "true"], env={"PATH": os.defpath}, check=False
        ).status
        == 0
    )


def wrap(bwrap: Path, readable: Iterable[Path], writable: Iterable[Path], cwd: Path) -> list[str]:
    """What goes in front of a command. Everything keeps its path, so the bytes are the same with and without."""
    words = [
        str(bwrap),
        "--unshare-all",
        "--die-with-parent",
        "--cap-drop",
        "ALL",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]
    for path in map(Path, _SYSTEM):
        words += (
            ["--symlink", str(path.readlink()), str(path)]
            if path.is_symlink()
            else _bind("--ro-bind-try", path)
        )
    for name in _SETTINGS:
        words += _bind("--ro-bind-try", Path("/etc", name))
    for folder in ("/tmp", *(folder for folder in _HOST_EXTRAS if Path(folder).is_dir())):
        words += ["--tmpfs", folder]
    modes = dict.fromkeys([*_python(), *readable], "--ro-bind") | dict.fromkeys(writable, "--bind")
    for path in sorted(modes):
        if modes[path] == "--bind" or not _is_shown(path):
            words += _bind(modes[path], path)
    return [*words, "--remount-ro", "/", "--chdir", str(cwd), "--"]


def is_hidden(path: Path, shown: Iterable[Path]) -> bool:
    return not (
        _is_shown(path)
        or any(
            path.is_relative_to(folder)
            for folder in (*shown, *_python(), Path("/dev"), Path("/proc"))
        )
    )


def _is_shown(path: Path) -> bool:
    inside = any(path.is_relative_to(folder) for folder in _SYSTEM)
    return inside and not any(path.is_relative_to(folder) for folder in _HOST_EXTRAS)


def _bind(mode: str, path: Path) -> list[str]:
    return [mode, str(path), str(path)]


@cache
def _python() -> list[Path]:
    """buildctl's own Python and its libraries, among which are CMake, Ninja and conan."""
    found = [Path(sys.prefix), Path(sys.base_prefix)]
    found += [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    program = Path(sys.executable)
    while program.is_symlink():
        program = Path(os.path.normpath(program.parent / program.readlink()))
        found.append(program.parent.parent)
    folders = {each for path in found if path.is_dir() for each in (path, path.resolve())}
    return [
        folder
        for folder in folders
        if folders.isdisjoint(folder.parents) and folder not in Path.home().parents
    ]
