"""This module fills the folders on a build's PATH, which hold only the programs named here."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import ninja

from buildctl.builders import mounts
from buildctl.builders.workspace import Workspace
from buildctl.inputs import pypi
from buildctl.isolation import NO_ISOLATION
from buildctl.isolation.world import INPUTS, ROOT
from buildctl.recipe.roles import CondaRole

SCRIPTS = Path(__file__).parent / "scripts"

_SYSTEM = """
    [ arch awk base64 basename bash bzip2 cat chmod cmp comm cp cut date dd diff dirname du echo
    egrep env expr false fgrep find flock getconf git grep head id install join ln ls md5sum mkdir
    mktemp mv nproc od paste patch perl printenv printf pwd readlink realpath rm rmdir sed seq sh
    sha1sum sha256sum sleep sort split stat tac tail tar tee test timeout touch tr true uname uniq
    unzip wc which xargs xz yes
"""
_HOST_BINUTILS = ("ar", "as", "cpp", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip")
# What this compiler builds runs here, where the system's libstdc++ may be older than its own.
_HOST_COMPILERS = {
    "cc": "gcc",
    "gcc": "gcc",
    "c++": "g++ -static-libstdc++",
    "g++": "g++ -static-libstdc++",
}
_COMPILER = re.compile(r"(.*-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")


def install(workspace: Workspace) -> None:
    """Make the programs of a new workspace."""
    _link_programs(workspace)
    _write_compiler_scripts(workspace)
    _write_host_compiler(workspace)
    _write_emulator(workspace)
    _make_python(workspace)


def _link_programs(workspace: Workspace) -> None:
    folder = workspace.real(workspace.programs)
    folder.mkdir()
    tools = workspace.prefix(CondaRole.TOOLS) / "bin"
    links: dict[str, Path | str | None] = {name: _system_program(name) for name in _SYSTEM.split()}
    for name in ("cmake", "ctest", "cpack"):
        links[name] = workspace.world.input(mounts.CMAKE) / "bin" / name
    for name in ("make", "patchelf", "pkgconf"):
        links[name] = tools / name
    links["gmake"] = tools / "make"
    links["pkg-config"] = tools / "pkgconf"
    for role, tree in workspace.compiler_folders.items():
        if tree.is_file:
            links[workspace.step.local[role].name] = tree.root
    for name, target in links.items():
        if target:
            (folder / name).symlink_to(target)
    # With `pip install --user`, ninja lies among the user's programs, which the sandbox hides.
    shutil.copy(Path(ninja.BIN_DIR, "ninja"), folder)
    gzip = _system_program("gzip")
    if gzip:
        # gzip would write the time of its input into its output.
        _write_script(workspace, "gzip", f'exec {shlex.quote(gzip)} -n "$@"\n')


def _write_compiler_scripts(workspace: Workspace) -> None:
    """Put buildctl-cc in front of the platform's compilers.

    A pinned toolchain gets a folder of stand-ins. Those also serve a makefile that is handed
    CMAKE_C_COMPILER, which a launcher would not reach.
    """
    maps = [f"-ffile-prefix-map={real}={fixed}" for real, fixed in _prefix_maps(workspace)]
    settings = f"programs={workspace.programs}\nprefix_maps=({shlex.join(maps)})\n"
    _write_script(workspace, "buildctl-cc", settings + (SCRIPTS / "buildctl-cc").read_text())
    _write_script(workspace, "buildctl-cache", (SCRIPTS / "buildctl-cache").read_text())
    if CondaRole.TOOLCHAIN not in workspace.step.conda:
        return
    originals = workspace.prefix(CondaRole.TOOLCHAIN) / "bin"
    workspace.real(workspace.compilers).mkdir()
    for name in (path.name for path in workspace.real(originals).glob("*")):
        if _COMPILER.fullmatch(name):
            text = f'set -- {originals / name} "$@"\n. {workspace.programs}/buildctl-cc\n'
            _write_script(workspace, workspace.compilers / name, text)
        else:
            workspace.real(workspace.compilers / name).symlink_to(originals / name)


def _prefix_maps(workspace: Workspace) -> list[tuple[Path, Path]]:
    """Return the real paths that the compiler may come across, each with the fixed one to write."""
    world = workspace.world
    maps = {}
    if world.isolation == NO_ISOLATION:
        maps[world.root] = maps[world.folder] = ROOT
        for name, mount in world.mounts.items():
            if name != mounts.JOBS:
                maps[mount.folder] = ROOT / INPUTS / name
    for name, sdk in workspace.sdks.items():
        for path in (sdk.path, *sdk.beside):
            maps[path] = ROOT / INPUTS / mounts.of_sdk(name)
    for role, tree in workspace.compiler_folders.items():
        maps[tree.root] = ROOT / INPUTS / role
    # Of two maps that fit, the compiler takes the later one.
    return sorted(maps.items())


def _write_host_compiler(workspace: Workspace) -> None:
    start = f"{workspace.prefix(CondaRole.HOST)}/bin/{workspace.step.host}-conda-linux-gnu-"
    wait = workspace.on_demand.shell_guard(CondaRole.HOST)
    for name in _HOST_BINUTILS:
        _write_script(workspace, name, f'{wait}exec {start}{name} "$@"\n')
    for name, command in _HOST_COMPILERS.items():
        cache = workspace.programs / "buildctl-cache"
        _write_script(workspace, name, f'{wait}exec {cache} {start}{command} "$@"\n')


def _write_emulator(workspace: Workspace) -> None:
    """Write the script with which a build runs a program that it has compiled for the platform."""
    platform = workspace.step.platform
    known = ":".join(map(str, [*workspace.runtime_folders, workspace.needs / "lib"]))
    built = f"{workspace.root / 'build'} {workspace.destdir}"
    lines = [
        "case $1 in --sysroot=*) sysroot=${1#*=}; shift ;; esac",
        f"libraries=$(find {built} -name '*.so*' -printf '%h:' 2>/dev/null){shlex.quote(known)}",
    ]
    if CondaRole.EMULATOR in workspace.step.conda:
        prefix = workspace.prefix(CondaRole.EMULATOR)
        qemu = shlex.join(
            [f"{prefix}/bin/qemu-execve-{platform.arch}", "-cpu", platform.cpu or "max"]
        )
        lines += [
            workspace.on_demand.shell_guard(CondaRole.EMULATOR),
            f'[ "$sysroot" ] || sysroot={prefix}/{platform.arch}-conda-linux-gnu/sysroot',
            f'exec {qemu} -L "$sysroot" -E "LD_LIBRARY_PATH=$libraries" "$@"',
        ]
    else:
        lines.append('LD_LIBRARY_PATH=$libraries exec "$@"')
    _write_script(workspace, "emulate", "\n".join([*lines, ""]))


def _make_python(workspace: Workspace) -> None:
    """Make an environment with the recipe's wheels and nothing else."""
    base = Path(sys.executable).resolve()
    pinned = workspace.prefix(CondaRole.PACKAGES) / "bin/python3"
    if CondaRole.PACKAGES in workspace.step.conda and workspace.real(pinned).exists():
        base = pinned.with_name(workspace.real(pinned).resolve().name)
    folder = workspace.python.parent.parent
    settings = f"home = {base.parent}\ninclude-system-site-packages = false\n"
    workspace.write(folder / "pyvenv.cfg", settings)
    workspace.real(folder / "bin").mkdir()
    for name in {"python", "python3", base.name}:
        workspace.real(folder / "bin" / name).symlink_to(base)

    wheels = {folder / wheel.file: wheel for wheel in workspace.step.pypi}
    if not wheels:
        return
    for path, wheel in wheels.items():
        shutil.copyfile(pypi.fetch(workspace.context, wheel), workspace.real(path))
    command = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check"]
    command += ["--python", str(workspace.python), "install", "--no-index", "--no-deps"]
    workspace.run([*command, "--no-compile", *wheels], title="pip install", may_compile=False)
    for path in wheels:
        workspace.real(path).unlink()


def _system_program(name: str) -> str | None:
    return shutil.which(name, path=os.defpath) or shutil.which(name)


def _write_script(workspace: Workspace, name: Path | str, text: str) -> None:
    # With -p, bash reads no start-up file that the build's environment may name.
    first_line = f"#!{_system_program('bash')} -p\n"
    workspace.write(workspace.programs / name, first_line + text, executable=True)
