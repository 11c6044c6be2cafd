"""Makes qemu count instructions. The plug-in that does it is counting.c, beside this file."""

import os
from collections.abc import Mapping
from pathlib import Path

from buildctl.core import digests, files, process
from buildctl.inputs import conda
from buildctl.recipe import catalog
from buildctl.store.context import Context

_PEAK_FILE = "peak-memory.txt"
_SOURCE = Path(__file__).with_name("counting.c")
# The program gets a range of addresses to itself, so the plug-in can tell its memory from qemu's.
# It ends below 39 bits, which is all that some kernels have.
_GUEST_BASE = 1 << 37
_GUEST_SIZE = 1 << 37
_MAX_PATH = 4096
# The device and the shell that starts qemu add these variables to buildctl's own.
_ADDED_ON_THE_WAY = (
    "ASAN_OPTIONS",
    "LSAN_OPTIONS",
    "QEMU_CPU",
    "QEMU_LD_PREFIX",
    "PWD",
    "SHLVL",
    "_",
)


def emulator_options(context: Context, root: str, variables: Mapping[str, str]) -> list[str]:
    """Return the options that make qemu count, and count the same wherever it runs.

    What a program is given at its start moves its stack and heap, and copying memory takes other
    paths at other addresses. So it gets a fixed name and only the recipe's `variables`, and the
    length of `root`, the bundle's folder, is made up for.
    """
    # qemu reads a doubled comma as a comma.
    library = str(plugin(context)).replace(",", ",,")
    options = ["-plugin", f"file={library},peak={_PEAK_FILE}"]
    options += ["-B", hex(_GUEST_BASE), "-R", hex(_GUEST_SIZE), "-seed", "0", "-0", "runner"]
    for name in sorted({*os.environ, *_ADDED_ON_THE_WAY} - variables.keys()):
        options += ["-U", name]
    # The stack holds the folder once in the program's path, and once for each use in a variable.
    copies = 1 + sum(value.count("$(bundle)") for value in variables.values())
    padding = "x" * (copies * (_MAX_PATH - len(os.fsencode(root))))
    return [*options, "-E", f"PADDING={padding},TVM_NUM_THREADS=1,OMP_NUM_THREADS=1"]


def read_peak(folder: Path) -> int | None:
    """Return the peak memory, in bytes, of the program that ran in the folder and has exited."""
    path = folder / _PEAK_FILE
    if not path.is_file():
        return None
    return int(path.read_text()) or None


def plugin(context: Context) -> Path:
    """Return the plug-in, which is compiled once for the store with the pinned compiler."""

    def compile_to(library: Path) -> None:
        """Compile the plug-in for this machine."""
        platform = catalog.load_platform(f"linux-{conda.HOST}", files.BUILT_IN)
        title = "the compiler for qemu's counting plug-in"
        prefix = conda.environment(context, platform.toolchain.conda, title)
        compiler = prefix / "bin" / f"{conda.HOST}-conda-linux-gnu-gcc"
        defines = [f"-DGUEST_BASE={_GUEST_BASE}ull", f"-DGUEST_SIZE={_GUEST_SIZE}ull"]
        process.run(
            [compiler, "-O2", "-shared", "-fPIC", *defines, _SOURCE, "-o", library],
            env={"PATH": os.defpath},
        )

    key = digests.of_data([digests.of_file(_SOURCE), _GUEST_BASE, _GUEST_SIZE, conda.HOST])
    return context.store.ensure("qemu-plugin", f"{key[:16]}.so", compile_to)
