"""Symbols that a file needs and nothing defines. A linker for Linux lets a shared library get away with them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from buildctl.audit import symbols
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, Severity, some
from buildctl.audit.loader import Loader

_SYSTEM_LIBRARY = re.compile(
    r"ld-linux-.*|lib(anl|c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|util)\.so\.\d"
)
# A symbol has a version if its library was named to the linker. Many leave out -lm or -lpthread, and still load.
SYSTEM_SYMBOL = re.compile(
    r"""
    # Reserved names, and C++: std, gcc's own namespaces, new and delete, the type information of built-in types.
    _[^Z].* | _Z(GTt|T[hv][\dn_]+|[A-Z]*?)N?K?(S[abdiost]|\d+__(gnu|cxx)).* | _Z(n[aw]|d[al]|T[IS][PK]*[a-zD]).*
    # libpthread, librt, libdl and the smaller ones.
    | (aio|atomic_flag|cnd|gai|inet|lio|mq|mtx|ns|pthread|res|sem|shm|thrd|timer|tss)_\w+ | call_once
    | dl(addr1?|close|error|info|m?open|v?sym) | (fork|open)pty | log(in|in_tty|out|wtmp) | getaddrinfo_a
    # libm.
    | fe[a-z]*(env|except|flag|mode|round) | matherr | signgam
    | (c?(a?(cos|sin|tan)h?|exp|log|log10|pow|sqrt) | [fc]abs | c(anonicalize|arg|brt|eil|imag|onj|proj|real) | atan2
      | (d|f|f\d+x?)(add|div|mul|sub) | drem | erfc? | exp(10|2|m1) | f(dim|loor|ma|mod) | fm(ax|in)(mag)? | u?fromfpx?
      | [lt]?gamma | [gs]etpayload(sig)? | hypot | [il]?logb | [jy][01n] | l{0,2}(rint|round) | log(1p|2) | nan
      | nearbyint | next(after|down|toward|up) | pow10 | rem(ainder|quo) | roundeven | scalb(l?n)? | significand
      | copysign | (fr|ld)exp | modf | sincos | totalorder(mag)? | trunc)(f|l|f\d+x?)?(_r)?
    """,
    re.VERBOSE,
)
_OF_INTERPRETERS = ("Py*", "napi_*", "node_api_*")


def check(loader: Loader, provided: Sequence[str], of_library: Severity) -> Iterator[Finding]:
    """`provided` are globs of what the process will have. `of_library` is for one that no program here loads."""
    loads = loader.load_all()
    links = [link for found in loads.values() for link in found]
    files = {
        name: loader.elf(name)
        for name in (*loads, *(link.provider for link in links if link.provider))
    }
    # What any other library of the device defines cannot be known here.
    if not all(link.provider or _SYSTEM_LIBRARY.fullmatch(link.library) for link in links):
        return
    if loader.platform.os != "linux" or not all(file.sections for file in files.values()):
        return
    programs = [start for start in loads if files[start].kind == "program"]
    started = {*programs, *(link.provider for start in programs for link in loads[start])}
    wanted = {
        name: _wanted(file)
        for name, file in files.items()
        if name in started or _is_linkable(name, file)
    }
    offered = set[str]().union(
        *map(symbols.exported, files.values() if any(wanted.values()) else ())
    )
    for name, needed in wanted.items():
        lacking = [
            each for each in needed - offered if not _matches(each, [*provided, *_OF_INTERPRETERS])
        ]
        if lacking:
            cause = f"needs {some(sorted(lacking))}, which neither {loader.platform.name} nor these files define"
            remedy = "link it with what is missing, or list what the program that loads it has under `device.symbols`"
            yield Finding(
                "error" if name in started else of_library, "undefined-symbol", name, cause, remedy
            )


def _is_linkable(name: str, file: Elf) -> bool:
    """Anything else is a plug-in, which may use the symbols of a program that is not here."""
    return bool(file.soname) and posixpath.basename(name).startswith("lib")


def _wanted(file: Elf) -> set[str]:
    required, optional = symbols.unversioned(file)
    # The start-up files bring this one. In a file that was linked without them, libc's symbols may have no version.
    is_usual = "__gmon_start__" in optional and file.system in ("", "linux")
    return {name for name in required if is_usual and not SYSTEM_SYMBOL.fullmatch(name)}


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
