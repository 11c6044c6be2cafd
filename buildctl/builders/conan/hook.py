"""A hook that conan loads while it builds. It runs in conan's process, and imports nothing of buildctl's."""

import contextlib
import hashlib
import shlex
import tempfile
from pathlib import Path
from typing import Any

from conan.tools.cmake import CMakeConfigDeps
from conan.tools.gnu import PkgConfigDeps

# conan's toolchain lets find_path and find_library see the build machine's own files again.
_FIND_IN_PACKAGES_ONLY = """
list(APPEND CMAKE_FIND_ROOT_PATH {roots})
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
"""
_PROBE = """
cmake_minimum_required(VERSION 3.28)
project(probe C CXX)
foreach(name C_COMPILER CXX_COMPILER C_COMPILER_TARGET SYSROOT C_FLAGS CXX_FLAGS EXE_LINKER_FLAGS SHARED_LINKER_FLAGS
        AR NM RANLIB STRIP OBJCOPY OBJDUMP)
  file(APPEND "${PROJECT_BINARY_DIR}/answers" "${name}=${CMAKE_${name}}\\n")
endforeach()
"""


def pre_generate(conanfile: Any) -> None:
    if _is_project(conanfile):
        return
    recipe = Path(conanfile.recipe_folder, "conanfile.py").read_bytes()
    if (
        conanfile.context == "host"
        and conanfile.settings.get_safe("compiler")
        and b"CMakeToolchain" not in recipe
    ):
        _spell_out_toolchain(conanfile)
    # A package's folder has another name where there is no sandbox, and __FILE__ would record it.
    maps = [
        shlex.quote(f"-ffile-prefix-map={folder}=/{name}")
        for folder, name in _folders(conanfile).items()
    ]
    for language in ("c", "cxx", "asm"):
        conanfile.conf.append(f"tools.build:{language}flags", maps)


def post_generate(conanfile: Any) -> None:
    generated = Path(conanfile.generators_folder)
    toolchain = generated / "conan_toolchain.cmake"
    if _is_project(conanfile):
        generated.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(generated):
            if not any(generated.glob("*[cC]onfig.cmake")):
                # The targets that the older CMakeDeps writes cannot be used in try_compile.
                CMakeConfigDeps(conanfile).generate()
            if not any(generated.glob("*.pc")):
                PkgConfigDeps(conanfile).generate()
    elif toolchain.exists() and conanfile.context == "host":
        roots = " ".join(f"[==[{folder}]==]" for folder in _folders(conanfile))
        toolchain.write_text(toolchain.read_text() + _FIND_IN_PACKAGES_ONLY.format(roots=roots))


def pre_package_info(conanfile: Any) -> None:
    """conan trusts its cache. This runs for each package before anything is built against it."""
    folder = Path(conanfile.immutable_package_folder)
    manifest = folder / "conanmanifest.txt"
    for line in (
        manifest.read_text().splitlines()[1:] if manifest.is_file() else [f"{manifest.name}: "]
    ):
        name, _, md5 = line.rpartition(": ")
        if not (folder / name).is_symlink() and _md5(folder / name) != md5:
            raise ValueError(f"{name} differs from its manifest")


def _md5(path: Path) -> str | None:
    return (
        hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
        if path.is_file()
        else None
    )


def _spell_out_toolchain(conanfile: Any) -> None:
    """Autotools and Meson read no CMake toolchain file, so ask CMake what it says."""
    conf = conanfile.conf
    (toolchain,) = conf.get("tools.cmake.cmaketoolchain:user_toolchain")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "CMakeLists.txt").write_text(_PROBE)
        conanfile.run(
            shlex.join(["cmake", "-GNinja", "-S", folder, "-B", folder, "--toolchain", toolchain]),
            env=None,
        )
        found = dict(
            line.split("=", 1) for line in Path(folder, "answers").read_text().splitlines()
        )
    conf.define(
        "tools.build:compiler_executables", {"c": found["C_COMPILER"], "cpp": found["CXX_COMPILER"]}
    )
    system = {"--target": found["C_COMPILER_TARGET"], "--sysroot": found["SYSROOT"]}
    for kind, name in {
        "c": "C",
        "cxx": "CXX",
        "exelink": "EXE_LINKER",
        "sharedlink": "SHARED_LINKER",
    }.items():
        flags = [f"{option}={value}" for option, value in system.items() if value] + shlex.split(
            found[f"{name}_FLAGS"]
        )
        conf.append(f"tools.build:{kind}flags", flags)
    for tool in ("AR", "NM", "RANLIB", "STRIP", "OBJCOPY", "OBJDUMP"):
        conanfile.buildenv.define(tool, found[tool])


def _is_project(conanfile: Any) -> bool:
    return conanfile.package_folder is None


def _folders(conanfile: Any) -> dict[str, str]:
    folders = {
        conanfile.folders.base_source: f"conan/{conanfile.name}/source",
        conanfile.folders.base_build: f"conan/{conanfile.name}/build",
    }
    for dependency in conanfile.dependencies.values():
        if dependency.package_folder:
            folders[dependency.package_folder] = f"conan/{dependency.ref.name}"
    return folders
