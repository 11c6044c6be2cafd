"""The programs on a build's PATH: a short list of the system's, buildctl's own, and two that are fetched on demand."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import cmake
import ninja

from buildctl.builders.toolchain import SCRIPTS
from buildctl.core import files
from buildctl.inputs import conda, pypi

if TYPE_CHECKING:
    from buildctl.builders.workspace import Workspace

ON_DEMAND = {"host": "the build machine's compiler", "emulator": "qemu"}
"""Roles in `Step.conda` that are installed only once a build has tried to use them."""

_SYSTEM = """
    [ arch awk base64 basename bash bzip2 cat chmod cmp comm cp cut date dd diff dirname du echo egrep env expr false
    fgrep find flock getconf git grep gzip head id install join ln ls md5sum mkdir mktemp mv nproc od paste patch perl
    printenv printf pwd readlink realpath rm rmdir sed seq sh sha1sum sha256sum sleep sort split stat tac tail tar tee
    test timeout touch tr true uname uniq unzip wc which xargs xz yes
"""
_BINUTILS = ("ar", "as", "cpp", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip")
# Programs built with this compiler run here, where the system's libstdc++ may be older than the compiler's.
_COMPILERS = {
    "cc": "gcc",
    "gcc": "gcc",
    "c++": "g++ -static-libstdc++",
    "g++": "g++ -static-libstdc++",
}


def locations() -> list[str]:
    """Where buildctl's own Python and CMake are, which a configured build folder remembers."""
    return [os.path.realpath(sys.executable), cmake.CMAKE_BIN_DIR]


def install(workspace: "Workspace") -> None:
    folder = workspace.programs
    files.remove(folder)
    folder.mkdir()
    links = {
        name: shutil.which(name, path=os.defpath) or shutil.which(name) for name in _SYSTEM.split()
    }
    links |= {name: f"{cmake.CMAKE_BIN_DIR}/{name}" for name in ("cmake", "ctest", "cpack")}
    links |= {
        name: f"{workspace.prefix('tools')}/bin/{name}" for name in ("make", "patchelf", "pkgconf")
    }
    links |= {"gmake": links["make"], "pkg-config": links["pkgconf"]}
    links |= {
        workspace.step.local[role].name: str(tree.root)
        for role, tree in workspace.folders.items()
        if tree.is_file
    }
    for name, target in links.items():
        if target:
            (folder / name).symlink_to(target)
    # A copy, because with `pip install --user` it lies among the user's own programs, which the sandbox hides.
    shutil.copy(Path(ninja.BIN_DIR, "ninja"), folder)
    _script(folder / "buildctl-link", (SCRIPTS / "link").read_text())
    _script(folder / "emulate", _emulator(workspace))
    compiler = shlex.quote(f"{workspace.prefix('host')}/bin/{workspace.step.host}-conda-linux-gnu-")
    for name, command in (_COMPILERS | {name: name for name in _BINUTILS}).items():
        _script(
            folder / name, f'#!/bin/sh\n{_demand(workspace, "host")}exec {compiler}{command} "$@"\n'
        )


def install_python(workspace: "Workspace") -> None:
    """An environment with the recipe's wheels and nothing else, on a pinned Python if there are any."""
    folder, wheels = workspace.python.parent.parent, workspace.step.pypi
    pinned = (
        workspace.prefix("packages") / "bin/python3" if "packages" in workspace.step.conda else None
    )
    base = (pinned if pinned and pinned.exists() else Path(sys.executable)).resolve()
    workspace.python.parent.mkdir(parents=True)
    (folder / "pyvenv.cfg").write_text(
        f"home = {base.parent}\ninclude-system-site-packages = false\n"
    )
    for name in {"python", "python3", base.name}:
        (folder / "bin" / name).symlink_to(base)
    if wheels:
        copies = [
            shutil.copy(pypi.fetch(workspace.context, wheel), folder / wheel.file)
            for wheel in wheels
        ]
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--isolated",
            "--disable-pip-version-check",
            "--python",
            str(workspace.python),
        ]
        workspace.run(
            [*pip, "install", "--no-index", "--no-deps", "--no-compile", *copies],
            title="pip install",
        )
        for copy in copies:
            Path(copy).unlink()


def demanded(workspace: "Workspace") -> list[str]:
    """The roles that the build tried to use before they were installed."""
    return [role for role in ON_DEMAND if _marker(workspace, role).exists()]


def _emulator(workspace: "Workspace") -> str:
    platform = workspace.step.platform
    folders = shlex.quote(":".join(map(str, [*workspace.runtime_folders, workspace.needs / "lib"])))
    searched = shlex.join(
        str(folder) for folder in (workspace.root / "build", workspace.root / "install")
    )
    head = (
        "#!/bin/sh\n"
        "case $1 in --sysroot=*) sysroot=${1#*=}; shift ;; esac\n"
        f"libraries=$(find {searched} -name '*.so*' -printf '%h:' 2>/dev/null){folders}\n"
    )
    if "emulator" not in workspace.step.conda:
        return head + 'LD_LIBRARY_PATH=$libraries exec "$@"\n'
    prefix = workspace.prefix("emulator")
    own = shlex.quote(f"{prefix}/{platform.arch}-conda-linux-gnu/sysroot")
    qemu = shlex.join([f"{prefix}/bin/qemu-execve-{platform.arch}", "-cpu", platform.cpu or "max"])
    return (
        f'{head}{_demand(workspace, "emulator")}[ "$sysroot" ] || sysroot={own}\n'
        f'exec {qemu} -L "$sysroot" -E "LD_LIBRARY_PATH=$libraries" "$@"\n'
    )


def _demand(workspace: "Workspace", role: str) -> str:
    if conda.is_installed(workspace.context, workspace.step.conda[role]):
        return ""
    return f'echo "$0 $*" >> {shlex.quote(str(_marker(workspace, role)))}; exit 127\n'


def _marker(workspace: "Workspace", role: str) -> Path:
    return workspace.programs / f".wants-{role}"


def _script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)
