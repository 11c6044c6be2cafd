"""clang compiles in gcc's place, and keeps gcc's sysroot, libraries, linker and archiver."""

from pathlib import Path

from buildctl.core.errors import BuildctlError
from buildctl.recipe.step import Step
from buildctl.recipe.text import place_of

LACKING = "clang-lacks"
"""buildctl-cc notes in this file of the workspace what the build has asked of clang in vain."""


def commands(step: Step, clang: Path, real_clang: Path, gcc: Path) -> dict[str, list[str]]:
    """Return the commands for C and C++, by the names that they have beside gcc's programs.

    `clang` and `gcc` are the folders of their packages, as the build sees them.
    """
    triple = f"{step.platform.arch}-conda-linux-gnu"
    flags = ["--no-default-config", f"--target={triple}", f"--gcc-toolchain={gcc}"]
    flags.append(f"--sysroot={gcc}/{triple}/sysroot")
    found = {}
    for name in ("clang", "clang++"):
        programs = sorted(real_clang.glob(f"bin/{name}-[0-9]*"))
        if not programs:
            raise BuildctlError(
                f"the packages under `toolchain.clang` of {step.platform.name} have no {name}",
                place=place_of(step.platform.name),
                remedy="name one such as `clang-23`",
            )
        found[f"{triple}-{name}"] = [str(clang / "bin" / programs[0].name), *flags]
    return found


def check_nothing_lacked(step: Step, real_root: Path) -> None:
    """Refuse a build that has asked for what only gcc has here.

    A project that probes for such a feature would otherwise go on without it, and say nothing.
    """
    notes = real_root / LACKING
    if notes.is_symlink() or not notes.is_file():
        return
    feature = notes.read_text(errors="replace").partition("\n")[0]
    raise BuildctlError(
        f"{step.recipe.name} asks for {feature}, which clang lacks for {step.platform.name}",
        place=place_of(step.recipe.compiler),
        remedy="build with `compiler: gcc` in the recipe, or with --compiler gcc",
    )
