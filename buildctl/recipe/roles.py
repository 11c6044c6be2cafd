"""A role says what a pinned input is for. Manifests store roles, so their spelling is fixed."""

from enum import StrEnum
from typing import NewType


class CondaRole(StrEnum):
    """Each set of conda packages in a step has one of these roles."""

    TOOLCHAIN = "toolchain"
    """The compiler for the platform."""
    CLANG = "clang"
    """clang, which takes the place of only the compiler itself."""
    TOOLS = "tools"
    """The programs that every build may use, such as make."""
    PACKAGES = "packages"
    """The programs that the recipe names under `packages`."""
    PYTHON = "python"
    """The device's Python, for a wheel."""
    HOST = "host"
    """The compiler for the build machine."""
    EMULATOR = "emulator"
    """qemu, for a build that runs what it has compiled."""

    @property
    def is_on_demand(self) -> bool:
        """Tell whether these packages are installed only once a build tries to use them."""
        return self in (CondaRole.HOST, CondaRole.EMULATOR)


Role = NewType("Role", str)
"""This is the role of a local file or folder. The functions below make every one."""

TOOLCHAIN = Role("toolchain")
CONAN_INDEX = Role("conan.index")
CONANFILE = Role("conan.conanfile")


def source(name: str) -> Role:
    """Return the role of a local source."""
    return Role(f"sources.{name}")


def patch(source_name: str, number: int) -> Role:
    """Return the role of one of a source's patches."""
    return Role(f"patches.{source_name}.{number}")


def bundled_file(number: int) -> Role:
    """Return the role of a file or folder that `bundle` copies from beside the recipe."""
    return Role(f"files.{number}")


def compiler_folder(number: int) -> Role:
    """Return the role of one of the platform's `toolchain.folders`."""
    return Role(f"folders.{number}")


def pattern(source_name: str) -> str:
    """Return a regular expression for every role, given one for the name of a source."""
    forms = (
        r"toolchain",
        r"conan\.(index|conanfile)",
        r"(files|folders)\.\d+",
        rf"sources\.{source_name}",
        rf"patches\.{source_name}\.\d+",
    )
    return "|".join(forms)


def is_bundled_file(role: Role) -> bool:
    """Tell whether `bundled_file` made the role."""
    return role.startswith("files.")


def is_compiler_folder(role: Role) -> bool:
    """Tell whether `compiler_folder` made the role."""
    return role.startswith("folders.")


def flag_name(role: Role) -> str:
    """Return the NAME under which `--source NAME=PATH` supplies an input."""
    return role.removeprefix("sources.")
