"""conan loads this hook while it builds, so it imports nothing of buildctl's."""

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
foreach(name C_COMPILER CXX_COMPILER C_COMPILER_TARGET SYSROOT
        C_FLAGS CXX_FLAGS EXE_LINKER_FLAGS SHARED_LINKER_FLAGS AR NM RANLIB STRIP OBJCOPY OBJDUMP)
  file(APPEND "${PROJECT_BINARY_DIR}/answers" "${name}=${CMAKE_${name}}\\n")
endforeach()
"""
_FLAG_KINDS = {"c": "C", "cxx": "CXX", "exelink": "EXE_LINKER", "sharedlink": "SHARED_LINKER"}
_BINUTILS = ("AR", "NM", "RANLIB", "STRIP", "OBJCOPY", "OBJDUMP")

_toolchain_variables: dict[str, str] = {}
"""CMake is asked for these once, for all packages."""


def pre_generate(conanfile: Any) -> None:
    """Give a package the platform's compiler, whatever its build system."""
    if _is_project(conanfile):
        return
    if conanfile.context == "host" and conanfile.settings.get_safe("compiler"):
        _spell_out_toolchain(conanfile)
    # A package's folder has another name where there is no sandbox, and __FILE__ would record it.
    folders = _folders(conanfile)
    maps = [shlex.quote(f"-ffile-prefix-map={real}=/{name}") for real, name in folders.items()]
    for language in ("c", "cxx", "asm"):
        conanfile.conf.append(f"tools.build:{language}flags", maps)


def post_generate(conanfile: Any) -> None:
    """Write the files that lead the project to the packages, or a package to its own."""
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
    """Check a package against its manifest before it is used, since conan trusts its cache."""
    folder = Path(conanfile.immutable_package_folder)
    manifest = folder / "conanmanifest.txt"
    if not manifest.is_file():
        raise ValueError(f"{folder} differs from its manifest, which is missing")
    for line in manifest.read_text().splitlines()[1:]:
        name, _, md5 = line.rpartition(": ")
        if not (folder / name).is_symlink() and _md5(folder / name) != md5:
            raise ValueError(f"{name} differs from its manifest")


def _md5(path: Path) -> str | None:
    if not path.is_file():
        return None
    return hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()


def _spell_out_toolchain(conanfile: Any) -> None:
    """Pass on what the CMake toolchain file says, since Autotools and Meson cannot read it."""
    if not _toolchain_variables:
        _toolchain_variables.update(_ask_cmake(conanfile))
    found = _toolchain_variables
    compilers = {"c": found["C_COMPILER"], "cpp": found["CXX_COMPILER"]}
    conanfile.conf.define("tools.build:compiler_executables", compilers)
    system = {"--target": found["C_COMPILER_TARGET"], "--sysroot": found["SYSROOT"]}
    system_flags = [f"{option}={value}" for option, value in system.items() if value]
    for kind, name in _FLAG_KINDS.items():
        flags = system_flags + shlex.split(found[f"{name}_FLAGS"])
        conanfile.conf.append(f"tools.build:{kind}flags", flags)
    for tool in _BINUTILS:
        conanfile.buildenv.define(tool, found[tool])


def _ask_cmake(conanfile: Any) -> dict[str, str]:
    (toolchain,) = conanfile.conf.get("tools.cmake.cmaketoolchain:user_toolchain")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "CMakeLists.txt").write_text(_PROBE)
        command = ["cmake", "-GNinja", "-S", folder, "-B", folder, "--toolchain", toolchain]
        # The package's own build tests the compilers.
        command += ["-DCMAKE_C_COMPILER_FORCED=ON", "-DCMAKE_CXX_COMPILER_FORCED=ON"]
        conanfile.run(shlex.join(command), env=None)
        lines = Path(folder, "answers").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def _is_project(conanfile: Any) -> bool:
    return conanfile.package_folder is None


def _folders(conanfile: Any) -> dict[str, str]:
    """Return the folders that a package is built from, each with a name that never changes."""
    folders = {
        conanfile.folders.base_source: f"conan/{conanfile.name}/source",
        conanfile.folders.base_build: f"conan/{conanfile.name}/build",
    }
    for dependency in conanfile.dependencies.values():
        if dependency.package_folder:
            folders[dependency.package_folder] = f"conan/{dependency.ref.name}"
    return folders
