"""These are the commands that people run without buildctl.

They have the same sources, options and job count, and the same pinned compilers.
"""

import shutil
import subprocess
import sys

import yaml

from benchmarks import projects
from buildctl.inputs import conda
from buildctl.recipe import catalog
from tests import support

RECIPES = support.ROOT / "recipes"
_WITH_GCC = support.ROOT / "toolchains/linux-aarch64.cmake"
_TRIPLE = "aarch64-conda-linux-gnu"


def cmake(bench, source, folder, defines=None, targets=(), toolchain=None, compiler="gcc"):
    """Give the commands that configure, build and, if all targets are built, install."""
    settings = {
        "CONDA_TOOLCHAIN": toolchain or support.toolchain(),
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": bench.folder / f"{folder}-installed",
        "CMAKE_INSTALL_LIBDIR": "lib",
        # Or a project would pick up a ccache that happens to be installed.
        "CCACHE_BINARY": "",
        "USE_CCACHE": "OFF",
        **{f"CMAKE_{language}_FLAGS": "-march=armv8-a" for language in ("C", "CXX", "ASM")},
    } | (defines or {})
    toolchain_file = _WITH_GCC if compiler == "gcc" else _with_clang(bench)
    configure = ["cmake", "-S", source, "-B", folder, "-GNinja", "--toolchain", toolchain_file]
    configure += [f"-D{name}={value}" for name, value in settings.items()]
    commands = [configure, ["ninja", "-C", folder, f"-j{bench.jobs}", *targets]]
    if not targets:
        commands.append(["cmake", "--install", folder])
    return commands


def _with_clang(bench):
    """Write a toolchain file that puts the pinned clang in gcc's place, and give its path."""
    specs = catalog.load_platform("linux-aarch64", support.ROOT).toolchain.clang.conda
    clang = conda.environment(support.shared_context(), specs, "clang")
    gcc = support.toolchain()
    lines = [f'include("{_WITH_GCC}")']
    for language, name in {"C": "clang", "CXX": "clang++", "ASM": "clang"}.items():
        (program,) = clang.glob(f"bin/{name}-[0-9]*")
        lines.append(f'set(CMAKE_{language}_COMPILER "{program}")')
        lines.append(f"set(CMAKE_{language}_COMPILER_TARGET {_TRIPLE})")
        # For assembly, CMake would spell this in a way that clang no longer takes.
        if language != "ASM":
            lines.append(f'set(CMAKE_{language}_COMPILER_EXTERNAL_TOOLCHAIN "{gcc}")')
    for tool in ("ar", "ranlib"):
        lines.append(f'set(CMAKE_{tool.upper()} "{gcc}/bin/{_TRIPLE}-{tool}" CACHE FILEPATH "")')
    return support.write(bench.folder, {"clang.cmake": "\n".join(lines)}) / "clang.cmake"


class PeerRecipe:
    """This reads a recipe, so that the peer can build the same thing by hand."""

    def __init__(self, folder):
        self.folder = folder
        self.fields = projects.read_recipe(folder)
        self.compiler = self.fields.get("compiler", "gcc")

    def copy_sources(self, sources, checkout):
        """Copy and patch the sources, each into a folder of the checkout."""
        for name, source in self.fields["sources"].items():
            origin = sources.get(name) or self.folder / source["path"]
            copy = shutil.copytree(origin, checkout / name, symlinks=True)
            for patch in source.get("patches", []):
                subprocess.run(["patch", "-sp1", "-i", self.folder / patch], cwd=copy, check=True)

    def commands(self, bench, checkout, build, more_defines=None, compiler="gcc"):
        """Give the commands that build the checkout as the recipe would."""
        lookups = {f"$(sources.{name})": checkout / name for name in self.fields["sources"]}
        for name, option in self.fields.get("options", {}).items():
            lookups[f"$(options.{name})"] = option["default"]
        settings = self.fields.get("cmake", {})
        defines = {}
        for name, define in settings.get("defines", {}).items():
            value = define["value"] if isinstance(define, dict) else define
            defines[name] = lookups.get(value, value)
        source = lookups[settings.get("source", next(iter(lookups)))]
        defines |= more_defines or {}
        return cmake(bench, source, build, defines, settings.get("targets", ()), compiler=compiler)


def conan(bench, source):
    """Give the command with which conan builds a project that lies in SOURCE/src."""
    commands = [" ".join(map(str, words)) for words in cmake(bench, "src", "build")]
    conanfile = f"""
        from conan import ConanFile

        class Hello(ConanFile):
            name, version, exports_sources = "hello", "1.0", "src/*"

            def build(self):
                self.run({" && ".join(commands)!r})
    """
    support.write(source, {"conanfile.py": conanfile, "profile": "[settings]\nos=Linux\n"})
    home = f"CONAN_HOME={source}-conan"
    options = ["--build=missing", "--no-remote", f"-pr:a={source}/profile"]
    return ["env", home, "conan", "create", source, *options]


def executorch(bench):
    """Give the commands that lead from nothing to an archive with the runner."""
    here = bench.folder
    gflags = RECIPES / "executorch/conan/recipes/gflags/all"
    shutil.copytree(gflags, here / "gflags")
    config = f"""
        add_library(gflags::gflags STATIC IMPORTED)
        set_target_properties(gflags::gflags PROPERTIES
          IMPORTED_LOCATION {here}/flags-installed/lib/libgflags.a
          INTERFACE_INCLUDE_DIRECTORIES {here}/flags-installed/include
          INTERFACE_LINK_LIBRARIES pthread)
    """
    support.write(here, {"gflags/gflags-config.cmake": config, "gflags/gflags/.keep": ""})
    (pin,) = yaml.safe_load((gflags / "conandata.yml").read_text())["sources"].values()
    # It is 100 kB, and the peer gets it for free.
    tarball = support.debian_file(pin["url"][0].partition("/pool/")[2], pin["sha256"])

    platform = yaml.safe_load((support.ROOT / "toolchains/linux-aarch64.yaml").read_text())
    micromamba = support.conda_programs(__file__, "micromamba") / "micromamba"
    install_gcc = ["env", f"CONDA_PKGS_DIRS={here}/packages", micromamba, "create", "-qy"]
    install_gcc += ["-r", here / "mamba", "-p", here / "gcc"]
    install_gcc += ["--override-channels", "-c", "conda-forge", *platform["toolchain"]["conda"]]

    version = PeerRecipe(RECIPES / "executorch").fields["version"]
    install_wheel = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-compile"]
    install_wheel += ["--target=wheel", "--platform=manylinux_2_28_aarch64"]
    install_wheel += ["--python-version=3.11", "--no-deps", f"executorch=={version}"]

    packages = {
        "executorch_DIR": here / "wheel/executorch/lib/cmake/executorch",
        "gflags_DIR": here / "gflags",
    }
    return [
        install_gcc,
        install_wheel,
        ["tar", "-xf", tarball, "-C", "gflags/gflags", "--strip-components=1"],
        *cmake(bench, "gflags", "flags", toolchain=here / "gcc"),
        *cmake(bench, RECIPES / "executorch/runner", "runner", packages, toolchain=here / "gcc"),
        ["sh", "-c", "tar -cf runner.tar runner-installed wheel/executorch/lib/libexecutorch*.so"],
    ]
