"""What people run without buildctl, with the same compiler, sources, options and job count."""

import shutil
import subprocess
import sys

import yaml

from tests import support

RECIPES = support.ROOT / "recipes"


def cmake(bench, source, folder, defines=None, targets=(), toolchain=None):
    """The commands that configure and build; and install, unless only some targets are built."""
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
    configure = [
        "cmake",
        "-S",
        source,
        "-B",
        folder,
        "-GNinja",
        "--toolchain",
        support.ROOT / "toolchains/linux-aarch64.cmake",
    ]
    configure += [f"-D{name}={value}" for name, value in settings.items()]
    return [
        configure,
        ninja(bench, folder, targets),
        *([] if targets else [["cmake", "--install", folder]]),
    ]


def ninja(bench, folder, targets=()):
    return ["ninja", "-C", folder, f"-j{bench.jobs}", *targets]


def like_recipe(bench, name, sources):
    """Copy and patch the sources as a built-in recipe does. Return them, and the defines and targets of its build."""
    recipe = _recipe(name)
    copies = {
        source: shutil.copytree(path, bench.folder / "peer" / source, symlinks=True)
        for source, path in sources.items()
    }
    for source, copy in copies.items():
        for patch in recipe["sources"][source].get("patches", []):
            subprocess.run(["patch", "-sp1", "-i", RECIPES / name / patch], cwd=copy, check=True)
    lookups = {f"$(sources.{source})": copy for source, copy in copies.items()}
    lookups |= {
        f"$(options.{option})": about["default"] for option, about in recipe["options"].items()
    }
    values = {
        key: value["value"] if isinstance(value, dict) else value
        for key, value in recipe["cmake"]["defines"].items()
    }
    return (
        copies,
        {key: lookups.get(value, value) for key, value in values.items()},
        recipe["cmake"].get("targets", ()),
    )


def conan(bench, source):
    support.write(
        source,
        {
            "conanfile.py": f"""
                from conan import ConanFile

                class Hello(ConanFile):
                    name, version, exports_sources = "hello", "1.0", "src/*"

                    def build(self):
                        self.run({" && ".join(" ".join(map(str, each)) for each in cmake(bench, "src", "build"))!r})
            """,
            "profile": "[settings]\nos=Linux\n",
        },
    )
    home = f"CONAN_HOME={source}-conan"
    return [
        "env",
        home,
        "conan",
        "create",
        source,
        "--build=missing",
        "--no-remote",
        f"-pr:a={source}/profile",
    ]


def executorch(bench):
    """From nothing to an archive. gflags is built from the same short CMakeLists.txt as in the recipe."""
    here, gflags = bench.folder, RECIPES / "executorch/conan/recipes/gflags/all"
    shutil.copytree(gflags, here / "gflags")
    config = f"""
        add_library(gflags::gflags STATIC IMPORTED)
        set_target_properties(gflags::gflags PROPERTIES IMPORTED_LOCATION {here}/flags-installed/lib/libgflags.a
          INTERFACE_INCLUDE_DIRECTORIES {here}/flags-installed/include INTERFACE_LINK_LIBRARIES pthread)
    """
    support.write(here, {"gflags/gflags-config.cmake": config, "gflags/gflags/.keep": ""})
    (pin,) = yaml.safe_load((gflags / "conandata.yml").read_text())["sources"].values()
    # It is 100 kB, and the peer gets it for free.
    tarball = support.debian_file(pin["url"][0].partition("/pool/")[2], pin["sha256"])
    packages = yaml.safe_load((support.ROOT / "toolchains/linux-aarch64.yaml").read_text())[
        "toolchain"
    ]["conda"]
    micromamba = support.conda_programs(__file__, "micromamba") / "micromamba"
    places, channel = (
        ("-r", here / "mamba", "-p", here / "gcc"),
        ("--override-channels", "-c", "conda-forge"),
    )
    version = _recipe("executorch")["version"]
    wheel = [
        "--platform=manylinux_2_28_aarch64",
        "--python-version=3.11",
        "--no-deps",
        f"executorch=={version}",
    ]
    found = {
        "executorch_DIR": here / "wheel/executorch/lib/cmake/executorch",
        "gflags_DIR": here / "gflags",
    }
    return [
        [
            "env",
            f"CONDA_PKGS_DIRS={here}/packages",
            micromamba,
            "create",
            "-qy",
            *places,
            *channel,
            *packages,
        ],
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-cache-dir",
            "--no-compile",
            "--target=wheel",
            *wheel,
        ],
        ["tar", "-xf", tarball, "-C", "gflags/gflags", "--strip-components=1"],
        *cmake(bench, "gflags", "flags", toolchain=here / "gcc"),
        *cmake(bench, RECIPES / "executorch/runner", "runner", found, toolchain=here / "gcc"),
        ["sh", "-c", "tar -cf runner.tar runner-installed wheel/executorch/lib/libexecutorch*.so"],
    ]


def _recipe(name):
    return yaml.load((RECIPES / name / "recipe.yaml").read_text(), yaml.BaseLoader)
