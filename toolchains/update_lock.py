"""Pin what the built-in platforms, recipes and commands download.

python toolchains/update_lock.py [--add] [HOST_ARCH]
python toolchains/update_lock.py --gdb-multiarch
"""

import argparse
import re
from email import message_from_string
from email.message import Message

from buildctl.core import documents, files, process
from buildctl.core.files import BUILT_IN
from buildctl.devices import qemu
from buildctl.devices.debugging import backtrace, gdb_install
from buildctl.inputs import conda, lock, pypi
from buildctl.recipe import catalog, resolving
from buildctl.store.context import Context

# Of what gdb-multiarch depends on, only libraries are needed to run it, and gdb for its data.
_NEEDED_PACKAGE = re.compile(r"lib.*|zlib1g|gdb")


def pin_tools(pins: lock.Lock, host: str) -> None:
    """Pin the programs that buildctl itself runs."""
    conda.pin(pins, conda.TOOLS, host)
    conda.pin(pins, gdb_install.NATIVE_SPECS, host)


def pin_platforms(pins: lock.Lock, host: str) -> None:
    """Pin each platform's compiler, and what runs and symbolizes its programs."""
    for name in catalog.platforms(BUILT_IN):
        platform = catalog.load_platform(name, BUILT_IN)
        if not platform.toolchain.conda:
            continue
        conda.pin(pins, platform.toolchain.conda, host)
        conda.pin(pins, platform.toolchain.clang.conda, host)
        conda.pin(pins, backtrace.binutils_specs(platform.arch), host)
        if platform.arch != host:
            conda.pin(pins, conda.emulator_specs(platform.arch), host)
            conda.pin(pins, conda.DEVICE_LIBRARIES, platform.arch)
    for version in qemu.NEWER_GLIBCS:
        conda.pin(pins, qemu.glibc_specs(version), host)


def pin_recipes(pins: lock.Lock, host: str) -> None:
    """Pin the Python packages that recipes need for their builds."""
    for file in catalog.recipes(BUILT_IN).values():
        packages = resolving.load(file).recipe.packages
        if not packages.pypi:
            continue
        conda.pin(pins, packages.conda_specs, host)
        for wanted in packages.pypi:
            pypi.pin_wheel(pins, wanted, "3.11", host)


def pin_gdb_multiarch() -> None:
    """Pin gdb-multiarch and its libraries as apt knows them. This needs Debian on x86-64."""
    pins = {}
    names = ["gdb-multiarch"]
    for name in names:
        package = debian_package(name)
        pins[package["Filename"]] = package["SHA256"]
        # apt-cache names the real package after each virtual one, which it writes as <name>.
        for needed in process.run(["apt-cache", "depends", "--important", name]).stdout.split():
            if _NEEDED_PACKAGE.fullmatch(needed) and needed not in names:
                names.append(needed)
    files.write(gdb_install.MULTIARCH_PINS, documents.pretty(pins))


def debian_package(name: str) -> Message:
    """Return a package's record in the main archive. Security updates are in another one."""
    for record in process.run(["apt-cache", "show", name]).stdout.split("\n\n"):
        package = message_from_string(record)
        if package.get("Filename", "").startswith("pool/main/"):
            return package
    raise SystemExit(f"Debian's main archive has no {name}; run apt-get update")


def main() -> None:
    """Update the pins that the command line asks for."""
    parser = argparse.ArgumentParser(description="Pin what buildctl downloads.")
    parser.add_argument("host", nargs="?", default=conda.HOST, help="the build machine's arch")
    parser.add_argument("--add", action="store_true", help="add missing pins, and move none")
    parser.add_argument("--gdb-multiarch", action="store_true", help="pin Debian's gdb instead")
    arguments = parser.parse_args()
    if arguments.gdb_multiarch:
        pin_gdb_multiarch()
        return
    pins = lock.Lock(Context(), lock.BUILT_IN, update=not arguments.add)
    pin_tools(pins, arguments.host)
    pin_platforms(pins, arguments.host)
    pin_recipes(pins, arguments.host)
    pins.save()


if __name__ == "__main__":
    main()
