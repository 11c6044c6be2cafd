"""The crash handler is a small library that is preloaded into a program to record its call stack.

It is compiled from crash_handler.c once for each kind of device, but only with a compiler that is
in the store already: running a program never downloads one.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import digests, files, process
from buildctl.core.errors import MissingError
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.program import read_header
from buildctl.inputs import conda
from buildctl.inputs.lock import BUILT_IN, Lock
from buildctl.recipe.roles import CondaRole
from buildctl.store.context import Context

_SOURCE = Path(__file__).with_name("crash_handler.c")
_FLAGS = ("-O2", "-shared", "-fPIC", "-static-libgcc", "-Wl,--exclude-libs,ALL,-z,now")


def library_for(context: Context, bundle: UnpackedBundle, program: str) -> Path | None:
    """Return the handler to preload into one of a bundle's programs, or None if there is none."""
    platform = bundle.platform
    if platform.os != "linux" or not platform.glibc:
        return None
    # A script or a static program would not take the handler out of its children's environment.
    header = read_header(bundle.folder / program)
    if not header or not header.is_dynamic:
        return None
    inputs = [digests.of_file(_SOURCE), _FLAGS, platform.arch, platform.glibc]
    name = f"crash-handler-{digests.of_data(inputs)[:16]}.so"
    library = context.store.use("debugging", name)
    if library.exists():
        return library
    compiler = installed_tool(context, bundle, "gcc")
    if compiler is None:
        return None

    def compile_to(path: Path) -> None:
        process.run([compiler, *_FLAGS, _SOURCE, "-o", path], env={"LC_ALL": "C"})

    return context.store.ensure("debugging", name, compile_to)


def preloading(environment: Mapping[str, str], library: str, report: str) -> dict[str, str]:
    """Return the environment in which a program loads the handler and reports to that file.

    The loader splits LD_PRELOAD at spaces and colons, so the library's path must have neither.
    """
    variables = dict(environment)
    variables["BUILDCTL_CRASH_REPORT"] = report
    if "LD_PRELOAD" in variables:
        variables["LD_PRELOAD"] += f":{library}"
    else:
        variables["LD_PRELOAD"] = library
    # AddressSanitizer refuses to start after another library, in case that one defines malloc.
    own_options = variables.get("ASAN_OPTIONS", "")
    variables["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{own_options}"
    return variables


def installed_tool(context: Context, bundle: UnpackedBundle, name: str) -> Path | None:
    """Find a GNU tool for the bundle's architecture, in its own toolchain or the built-in one."""
    from buildctl.recipe import catalog

    arch = bundle.platform.arch
    build = bundle.manifest.build
    toolchains = []
    if build.host == conda.HOST:
        toolchains.append(build.conda.get(CondaRole.TOOLCHAIN, []))
    # A look-up that the built-in lock cannot answer must not go to the network.
    lock = Lock(replace(context, offline=True), BUILT_IN)
    with suppress(MissingError):
        specs = catalog.load_platform(f"linux-{arch}", files.BUILT_IN).toolchain.conda
        toolchains.append(conda.pin(lock, specs))
    for packages in toolchains:
        tool = conda.location(context, packages) / "bin" / f"{arch}-conda-linux-gnu-{name}"
        if conda.is_installed(context, packages) and tool.exists():
            return tool
    return None
