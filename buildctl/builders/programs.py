"""This module fills the folders on a build's PATH, which hold only the programs named here."""

import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

import ninja

from buildctl.builders import clang, mounts, records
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
_HOST_COMPILERS = {"cc": "gcc", "gcc": "gcc", "c++": "g++", "g++": "g++"}
# What this compiler builds runs here, where the system's libstdc++ may be older than its own. The
# static one needs libdl. With these flags, even `g++ -v` would link, so only a link gets them.
_WITH_STATIC_LIBSTDCXX = """\
links=
for word; do
  case $word in -c | -S | -E | -M | -MM | -fsyntax-only) links=; break ;; [!-]*) links=true ;; esac
done
[ "$links" ] && set -- -static-libstdc++ "$@" -Wl,--push-state,--no-as-needed,-ldl,--pop-state
"""
# Only with gcc's plug-in can these index objects that hold intermediate code.
_ARCHIVER = re.compile(r"(.*-gnu-)(ar|nm|ranlib)")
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
    platform = workspace.step.platform
    is_pinned = CondaRole.TOOLCHAIN in workspace.step.conda
    folder = workspace.root / records.FOLDER
    workspace.real(folder).mkdir()
    cpu_flags = [flag for flag in platform.flags if flag.startswith("-m")]
    for_compiling = {
        "programs": workspace.programs,
        "records": folder,
        "prefix_maps": maps,
        "cpu_flags": cpu_flags,
        "is_x86": platform.arch == "x86_64",
        "clang_lacks": workspace.root / clang.LACKING,
    }
    _copy_script(workspace, "buildctl-cc", for_compiling)
    for_linking = {
        "has_old_glibc": is_pinned,
        "is_arm_linux": platform.family == "linux-aarch64",
        "strip": _strip(workspace),
    }
    _copy_script(workspace, "buildctl-link", for_linking)
    _copy_script(workspace, "buildctl-cache", {})
    _copy_script(workspace, "check-probe", {"cpu_flags": cpu_flags})
    shutil.copy(SCRIPTS / "probe-cpu.s", workspace.real(workspace.programs))
    if is_pinned:
        _write_stand_ins(workspace)
    if CondaRole.CLANG in workspace.step.conda:
        _write_clang_stand_ins(workspace)


def _write_stand_ins(workspace: Workspace) -> None:
    originals = workspace.prefix(CondaRole.TOOLCHAIN) / "bin"
    names = {path.name for path in workspace.real(originals).glob("*")}
    workspace.real(workspace.compilers).mkdir()
    for name in names:
        stand_in = workspace.compilers / name
        with_plug_in = _ARCHIVER.sub(r"\1gcc-\2", name)
        if _COMPILER.fullmatch(name):
            _write_script(workspace, stand_in, _through_wrapper(workspace, [str(originals / name)]))
        elif with_plug_in != name and with_plug_in in names:
            _write_script(workspace, stand_in, f'exec {originals / with_plug_in} "$@"\n')
        else:
            workspace.real(stand_in).symlink_to(originals / name)


def _write_clang_stand_ins(workspace: Workspace) -> None:
    folder = workspace.prefix(CondaRole.CLANG)
    gcc = workspace.prefix(CondaRole.TOOLCHAIN)
    commands = clang.commands(workspace.step, folder, workspace.real(folder), gcc)
    for name, command in commands.items():
        text = "is_pinned_clang=true\n" + _through_wrapper(workspace, command)
        _write_script(workspace, workspace.compilers / name, text)


def _through_wrapper(workspace: Workspace, compiler: list[str]) -> str:
    return f'set -- {shlex.join(compiler)} "$@"\n. {workspace.programs}/buildctl-cc\n'


def _strip(workspace: Workspace) -> Path | str:
    """Return the pinned toolchain's `strip`, or nothing if there is none."""
    if CondaRole.TOOLCHAIN not in workspace.step.conda:
        return ""
    name = f"{workspace.step.platform.arch}-conda-linux-gnu-strip"
    program = workspace.prefix(CondaRole.TOOLCHAIN) / "bin" / name
    return program if workspace.real(program).exists() else ""


def _prefix_maps(workspace: Workspace) -> list[tuple[Path, Path]]:
    """Return the real paths that the compiler may come across, each with the fixed one to write."""
    world = workspace.world
    maps = {}
    if world.isolation == NO_ISOLATION:
        maps[world.root] = maps[world.folder] = ROOT
        for name, mount in world.mounts.items():
            if name != mounts.JOBS:
                maps[mount.folder] = ROOT / INPUTS / name
        # The build machine's compiler may be the same folder as the platform's.
        toolchain = world.mounts.get(CondaRole.TOOLCHAIN)
        if toolchain:
            maps[toolchain.folder] = ROOT / INPUTS / CondaRole.TOOLCHAIN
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
        before = wait + _WITH_STATIC_LIBSTDCXX if "++" in name else wait
        _write_script(workspace, name, f'{before}exec {cache} {start}{command} "$@"\n')


def _write_emulator(workspace: Workspace) -> None:
    """Write the script with which a build runs a program that it has compiled for the platform."""
    platform = workspace.step.platform
    known = ":".join(map(str, [*workspace.runtime_folders, workspace.needs / "lib"]))
    built = f"{workspace.root / 'build'} {workspace.destdir}"
    lines = [
        # rules.cmake passes this argument, since only CMake knows a toolchain file's sysroot.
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
            f'{qemu} -L "$sysroot" -E "LD_LIBRARY_PATH=$libraries" "$@"',
        ]
    else:
        # This machine's CPU may have instructions that the platform's lacks. A probe that uses
        # one must fail as it would on the device.
        lines.append(f'{workspace.programs}/check-probe "$1" || exit {128 + signal.SIGILL}')
        lines.append('LD_LIBRARY_PATH=$libraries "$@"')
    # A crash must become an exit status. CMake takes a probe for passed if its emulator dies.
    lines.append("exit $?")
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


def _copy_script(workspace: Workspace, name: str, variables: Mapping[str, object]) -> None:
    """Write one of buildctl's scripts, with the variables that it expects set at its top."""
    text = ""
    for variable, value in variables.items():
        if isinstance(value, list):
            text += f"{variable}=({shlex.join(value)})\n"
        else:
            text += f"{variable}={shlex.quote(str(value or ''))}\n"
    _write_script(workspace, name, text + (SCRIPTS / name).read_text())


def _write_script(workspace: Workspace, name: Path | str, text: str) -> None:
    # With -p, bash reads no start-up file that the build's environment may name.
    first_line = f"#!{_system_program('bash')} -p\n"
    workspace.write(workspace.programs / name, first_line + text, executable=True)
