"""Reports symbols that nothing in the process defines.

A linker for Linux lets a shared library get away with them, so they first show when it is loaded.
"""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from buildctl.audit.binding import Binder
from buildctl.audit.findings import Finding, Severity, listing
from buildctl.audit.loader import LinkMap
from buildctl.audit.target import AuditTarget

_DECLARE = "list what the program that loads it has under `device.symbols`"


@dataclass(frozen=True)
class _Interpreter:
    """The prefixes of the symbols that an interpreter offers its modules, and what it links."""

    prefixes: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


_PYTHON = _Interpreter(("Py", "_Py"), ("libm.so.6", "libpthread.so.0", "libutil.so.1"))
_NODE = _Interpreter(
    ("napi_", "node_", "uv_", "_ZN4node", "_ZN2v8", "_ZNK2v8"),
    ("libm.so.6", "libpthread.so.0", "libstdc++.so.6"),
)


def check(binder: Binder, link_map: LinkMap, target: AuditTarget) -> Iterator[Finding]:
    """Check that the loader could bind every symbol of the files in a link map."""
    interpreter = _interpreter(binder, link_map, target)
    provided = [*target.host_symbols, *(f"{prefix}*" for prefix in interpreter.prefixes)]
    for name, unbound in binder.unbound(link_map, interpreter.libraries).items():
        by_library: dict[str | None, list[str]] = {}
        for symbol in unbound:
            if not _matches(symbol, provided):
                by_library.setdefault(binder.library_defining(symbol), []).append(symbol)
        for library, missing in by_library.items():
            severity = _severity(binder, link_map, target, is_underlinked=bool(library))
            if library and library not in link_map.all_files:
                cause = f"needs {listing(missing)} from {library}, which is not loaded with it"
                remedy = f"link it with {_link_flag(library)}"
            else:
                platform = target.platform.name
                cause = f"needs {listing(missing)}, which neither {platform} nor these files define"
                remedy = "link it with what is missing"
            yield Finding(severity, "undefined-symbol", name, cause, f"{remedy}, or {_DECLARE}")


def _interpreter(binder: Binder, link_map: LinkMap, target: AuditTarget) -> _Interpreter:
    """Return the interpreter that a library is a module of, or one that offers nothing."""
    if binder.loader.elf(link_map.start).kind == "program":
        return _Interpreter()
    if target.in_wheel:
        return _PYTHON
    if link_map.start.endswith(".node"):
        return _NODE
    if not link_map.named_by_host:
        for name in link_map.files:
            for symbol, _ in binder.linkage(name).imports:
                if symbol.startswith(_PYTHON.prefixes):
                    return _PYTHON
                if symbol.startswith("napi_"):
                    return _NODE
    return _Interpreter()


def _severity(
    binder: Binder, link_map: LinkMap, target: AuditTarget, *, is_underlinked: bool
) -> Severity:
    """Return a warning where a host that is not among the files may well define the symbol."""
    start = binder.loader.elf(link_map.start)
    if start.kind == "program":
        return "error"
    if target.in_wheel:
        return "warning"
    if link_map.named_by_host:
        return "error"
    if not target.has_recipe:
        return "warning"
    if is_underlinked or link_map.host or start.is_linkable:
        return "error"
    return "warning"


def _link_flag(library: str) -> str:
    """Return `-lm` for libm.so.6, and the file's name for a library that has no such flag."""
    name = posixpath.basename(library)
    if name.startswith("lib"):
        return "-l" + name.removeprefix("lib").partition(".so")[0]
    return name


def _matches(symbol: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(symbol, pattern) for pattern in patterns)
