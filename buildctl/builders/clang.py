"""clang compiles in gcc's place, and keeps gcc's sysroot, libraries, linker and archiver."""

from pathlib import Path

from buildctl.core.errors import BuildctlError
from buildctl.recipe.step import Step
from buildctl.recipe.text import place_of

LACKING = "clang-lacks"
"""buildctl-cc notes in this file of the workspace what the build has asked of clang in vain."""
USE_GCC = "build with `compiler: gcc` in the recipe, or with --compiler gcc"
_OPTIMISATION = "link-time optimisation"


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
    """Refuse a build that has asked for a feature that only gcc has here.

    A project that probes for such a feature would otherwise go on without it, and say nothing.
    """
    features = _asked_in_vain(real_root) - {_OPTIMISATION}
    if features:
        raise BuildctlError(
            f"{step.recipe.name} asks for {min(features)},"
            f" which clang lacks for {step.platform.name}",
            place=place_of(step.recipe.compiler),
            remedy=USE_GCC,
        )


def warnings(step: Step, real_root: Path) -> list[str]:
    """Tell if a finished build has gone without an optimisation, which changes no behaviour."""
    if _OPTIMISATION not in _asked_in_vain(real_root):
        return []
    return [f"{step.recipe.name} is built without {_OPTIMISATION}, which only gcc has here"]


def _asked_in_vain(real_root: Path) -> set[str]:
    notes = real_root / LACKING
    if notes.is_symlink() or not notes.is_file():
        return set()
    return set(notes.read_text(errors="replace").splitlines())
