"""Checks what the files of a Linux process must share: static TLS, and the C++ runtime."""

import posixpath
from collections.abc import Iterator

from buildctl.audit.binding import Binder
from buildctl.audit.findings import Finding, Severity, listing
from buildctl.audit.loader import REPLACEABLE, LinkMap, Loader, too_new

_STATIC_TLS_SURPLUS = 1664
"""glibc sets this many bytes aside for the static TLS of all libraries that dlopen loads."""

_CXX_RUNTIMES = ("libstdc++", "libc++")
_CXX_RUNTIME_SYMBOL = ("__gxx_personality_v0", "")
"""Every copy of the C++ runtime defines this, and nothing else does."""


def check_static_tls(binder: Binder, link_map: LinkMap) -> Iterator[Finding]:
    """Check that dlopen has room for the thread-local variables of the initial-exec model."""
    loader = binder.loader
    start = loader.elf(link_map.start)
    if start.kind == "program" or link_map.start in loader.preloaded:
        return
    reached = set()
    for name in link_map.files:
        reached |= binder.linkage(name).static_tls
    sizes = {}
    for name in link_map.files:
        linkage = binder.linkage(name)
        # One such variable takes all the thread-local storage of its file along.
        if linkage.has_static_tls or not reached.isdisjoint(linkage.exports):
            sizes[name] = loader.elf(name).tls_size
    total = sum(sizes.values())
    if total <= _STATIC_TLS_SURPLUS:
        return
    # A library that is linked with a program gets all the room that it asks for.
    severity: Severity = "error"
    if start.is_linkable and not link_map.named_by_host:
        severity = "warning"
    largest = max(sizes, key=sizes.__getitem__)
    cause = (
        f"needs {total:,} bytes of static TLS, "
        f"and dlopen has room for {_STATIC_TLS_SURPLUS:,} at most"
    )
    remedy = (
        f"compile {largest} without the initial-exec TLS model (-ftls-model, or the tls_model "
        "attribute), or link the program with it"
    )
    yield Finding(severity, "static-tls", link_map.start, cause, remedy)


def check_host_runtime(loader: Loader, link_maps: list[LinkMap]) -> Iterator[Finding]:
    """Warn of a library for outside programs that needs the bundle's newer libstdc++.

    A process has one library of each name, and its program has loaded the device's by then.
    """
    for link_map in link_maps:
        if link_map.host or loader.elf(link_map.start).kind == "program":
            continue
        for need in link_map.needs:
            file = loader.elf(need.file)
            if not need.provider or need.library not in REPLACEABLE or file.soname in REPLACEABLE:
                continue
            folder = posixpath.dirname(need.provider) or "."
            if folder in loader.library_path or need.provider in loader.preloaded:
                continue
            late = too_new(file, need.library, loader.platform)
            if not late:
                continue
            cause = (
                f"needs {late[0].version} from {need.provider}, so it will not load in a program "
                f"that has loaded the older {need.library} of {loader.platform.name}"
            )
            remedy = (
                f"start that program with LD_LIBRARY_PATH=$(bundle)/{folder}, "
                "and say so under `device.environment`"
            )
            # -static-libgcc is no remedy: an exception could then not pass between libraries.
            if need.library.startswith(_CXX_RUNTIMES):
                remedy += ", or link it with -static-libstdc++ -Wl,--exclude-libs,ALL"
            yield Finding("warning", "host-runtime", need.file, cause, remedy)


def check_cxx_copies(binder: Binder, link_maps: list[LinkMap]) -> Iterator[Finding]:
    """Warn of a file that exports its static C++ runtime where there is another copy.

    The loader then takes some symbols from one copy and some from the other.
    """
    files = binder.loader.files
    exporters = set()
    users = set()
    for name, file in files.items():
        if file.soname.startswith(_CXX_RUNTIMES):
            continue
        if _CXX_RUNTIME_SYMBOL in binder.linkage(name).exports:
            exporters.add(name)
        elif any(library.startswith(_CXX_RUNTIMES) for library in file.needed):
            users.add(name)

    # An outside program may load any of the libraries together.
    groups = [{name for name, file in files.items() if file.kind == "library"}]
    groups += [set(link_map.all_files) for link_map in link_maps]
    for name in exporters:
        neighbours = set[str]().union(*(group for group in groups if name in group))
        others = (neighbours & (exporters | users)) - {name}
        if others:
            cause = (
                "exports a copy of the C++ runtime, which the loader will mix with that of "
                f"{listing(sorted(others))}"
            )
            remedy = (
                "link it without -static-libstdc++, or hide its copy with -Wl,--exclude-libs,ALL"
            )
            yield Finding("warning", "duplicate-runtime", name, cause, remedy)
