"""The tests of the toolchain share these ways to write a project and to look at its bundle."""

import subprocess

from buildctl.bundle import archive
from tests import support


def write_project(folder, rules, sources, *, recipe="", languages="C"):
    """Write a project with these CMake rules, and the sources beside them."""
    files = {f"src/{name}": text for name, text in sources.items()}
    files["src/CMakeLists.txt"] = support.cmake_lists(rules, languages)
    files["recipe.yaml"] = support.recipe(folder.name, recipe)
    return support.write(folder, files)


def build(cli, *arguments, arch="aarch64", **options):
    """Build the project, and return its bundle."""
    return cli.build("--arch", arch, *arguments, **options)["path"]


def refusal(cli, *arguments, arch="aarch64", status=1):
    """Return the error of a build that must fail."""
    return cli("build", "--arch", arch, *arguments, status=status).stderr


def output_of(cli, bundle, *command):
    """Run a program of the bundle on the platform's oldest CPU, and return what it prints."""
    return cli("run", bundle, "--", *command).stdout.strip()


def unpacked(bundle, folder):
    """Unpack a bundle into a folder, and return that."""
    archive.unpack(bundle, folder)
    return folder


def tool(name, *arguments, **options):
    """Run one of the programs of the toolchain for aarch64, and return what it prints."""
    program = support.toolchain() / f"bin/aarch64-conda-linux-gnu-{name}"
    done = subprocess.run(
        [program, *arguments], check=True, capture_output=True, text=True, **options
    )
    return done.stdout


def prebuild(path, source, *flags):
    """Make a file as a vendor would, without buildctl. One named lib* is a shared library."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name.startswith("lib"):
        flags = ("-shared", "-fPIC", f"-Wl,-soname,{path.name}", *flags)
    tool("gcc", "-x", "c", "-", "-x", "none", *flags, "-o", path, input=source)
    return path
