"""In bubblewrap's sandbox a build sees the system's programs and what it is shown, and no more."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from buildctl.core import process
from buildctl.core.errors import MissingError, UsageError

SWITCH = "BUILDCTL_SANDBOX"
USER_ID = 1000
HOST_NAME = "buildctl"
FIXED_SETTINGS = Path(__file__).with_name("etc")
"""These files take the place of the machine's own in /etc."""

FIXED_CPUINFO = Path(__file__).with_name("cpuinfo")
"""Projects read /proc/cpuinfo to choose their flags, so they are shown a CPU with no extras."""

_OFF = ("0", "off", "no", "false")
_AUTOMATIC = ("", "auto", "1", "on", "yes", "true")
_REQUIRED = ("require", "required")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix")
_SYSTEM_SETTINGS = ("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "perl")
_HIDDEN = ("/usr/include", "/usr/local")


@dataclass(frozen=True)
class SandboxStatus:
    """This says whether a sandbox can start on this machine."""

    program: Path | None
    """This is the bubblewrap that works, if one does."""
    reason: str = ""
    remedy: str = ""

    def __str__(self) -> str:
        if self.program:
            return f"works, with {self.program}"
        return f"none, since {self.reason}; {self.remedy}"


def probe(own: Path) -> SandboxStatus:
    """Try buildctl's own bubblewrap, and then the system's, unless the user's setting says not."""
    setting = os.environ.get(SWITCH, "").lower()
    if setting not in (*_OFF, *_AUTOMATIC, *_REQUIRED):
        raise UsageError(f"{SWITCH} cannot be `{setting}`", remedy="set it to off, auto or require")
    if setting in _OFF:
        return SandboxStatus(None, f"{SWITCH} is {setting}", f"unset {SWITCH}")
    # Ubuntu's AppArmor lets only /usr/bin/bwrap make a user namespace.
    system = shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap")
    complaint = "bubblewrap is not installed"
    for program in (own, system):
        if program and Path(program).is_file():
            complaint = _complaint(Path(program))
            if not complaint:
                return SandboxStatus(Path(program))
    return SandboxStatus(
        None,
        f"it cannot start ({complaint})",
        "install the system's bubblewrap and allow it user namespaces, or build with --docker",
    )


def is_required() -> bool:
    """Tell whether the user's setting forbids a build with no sandbox."""
    return os.environ.get(SWITCH, "").lower() in _REQUIRED


def find(own: Path) -> Path | None:
    """Return the bubblewrap that works. Having none is an error if the user requires one."""
    status = probe(own)
    if status.program is None and is_required():
        raise MissingError(
            f"{SWITCH} requires a sandbox, and {status.reason}", remedy=status.remedy
        )
    return status.program


def base_options() -> list[str]:
    """Return the options for an empty world: the system's programs, one user, and no network."""
    options = ["--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"]
    options += ["--uid", str(USER_ID), "--gid", str(USER_ID), "--hostname", HOST_NAME]
    options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    options += ["--ro-bind", str(FIXED_CPUINFO), "/proc/cpuinfo"]
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            options += ["--symlink", str(path.readlink()), str(path)]
        else:
            options += ["--ro-bind-try", str(path), str(path)]
    for name in _SYSTEM_SETTINGS:
        options += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    for file in sorted(FIXED_SETTINGS.iterdir()):
        options += ["--ro-bind", str(file), f"/etc/{file.name}"]
    for folder in _HIDDEN:
        if Path(folder).is_dir():
            options += ["--tmpfs", folder]
    return options


def show_options(paths: Iterable[Path]) -> list[str]:
    """Return the options that show files and folders where they are, and buildctl's Python."""
    options = []
    for path in sorted({*python_folders(), *paths}):
        if not _is_in_system(path):
            options += ["--ro-bind-try", str(path), str(path)]
    return options


def is_hidden(path: Path, shown: Iterable[Path]) -> bool:
    """Tell whether a sandbox that is shown these folders hides the path."""
    visible = [*shown, *python_folders(), Path("/dev"), Path("/proc")]
    return not (_is_in_system(path) or any(path.is_relative_to(folder) for folder in visible))


@cache
def python_folders() -> list[Path]:
    """Return the folders of buildctl's own Python and its libraries, such as conan."""
    found = [Path(sys.prefix), Path(sys.base_prefix)]
    found += [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    program = Path(sys.executable)
    while program.is_symlink():
        program = Path(os.path.normpath(program.parent / program.readlink()))
        found.append(program.parent.parent)
    folders = {path for path in found if path.is_dir()}
    folders |= {path.resolve() for path in folders}
    outermost = [folder for folder in folders if folders.isdisjoint(folder.parents)]
    return [folder for folder in outermost if folder not in Path.home().parents]


@cache
def _complaint(program: Path) -> str:
    """Return why a bubblewrap cannot start a sandbox, or nothing if it can."""
    command = [str(program), *base_options(), *show_options([]), "--", "true"]
    finished = process.run(command, env={"PATH": os.defpath}, check=False)
    if finished.status == 0:
        return ""
    return finished.stderr.strip().partition("\n")[0] or f"status {finished.status}"


def _is_in_system(path: Path) -> bool:
    is_inside = any(path.is_relative_to(folder) for folder in _SYSTEM)
    return is_inside and not any(path.is_relative_to(folder) for folder in _HIDDEN)
