"""Starts each program and opens each plug-in, on paper, and applies the rules for what is loaded.

A plug-in is any library that is not loaded along with another file. Whether it loads depends on
the process that opens it, so it is tried in the programs that may be its host.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from buildctl.audit import symbols
from buildctl.audit.binary import mapped
from buildctl.audit.binding import Binder
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding
from buildctl.audit.loader import LinkMap, Loader
from buildctl.audit.rules import libraries, runtimes, undefined
from buildctl.audit.target import AuditTarget

_DLOPEN = {"android_dlopen_ext", "dlmopen", "dlopen"}
_LIBRARY_SUFFIX = re.compile(rb"\.so(\.\d+)*\0")
_NOT_IN_A_NAME = re.compile(rb"[^\w.+-]")
_LONGEST_NAME = 255


@dataclass(frozen=True)
class _Attempt:
    """One way to load a file, and what is wrong with it."""

    link_map: LinkMap
    findings: list[Finding]


def check(loader: Loader, target: AuditTarget) -> Iterator[Finding]:
    """Report what would keep a program from starting, or a library from being opened."""
    binder = Binder(loader, target.system_libraries)
    attempts = _Simulation(binder, target).load_everything()
    for attempt in attempts:
        yield from attempt.findings
    if loader.platform.os == "linux":
        link_maps = [attempt.link_map for attempt in attempts]
        yield from runtimes.check_host_runtime(loader, link_maps)
        yield from runtimes.check_cxx_copies(binder, link_maps)


class _Simulation:
    """Loads the files of one tree."""

    def __init__(self, binder: Binder, target: AuditTarget) -> None:
        self.binder = binder
        self.loader = binder.loader
        self.target = target
        self.programs = []
        for name, file in self.loader.files.items():
            if file.kind == "program":
                self.programs.append(self.loader.load(name))
        self.hosts: list[LinkMap] = []
        """These programs can open a library, by themselves or through one that they load."""
        self.hosts_naming: dict[str, list[LinkMap]] = {}
        """For a library, these hosts hold its name and do not load it at their start."""
        self._find_hosts()

    def load_everything(self) -> list[_Attempt]:
        """Load each program and each plug-in, so that every file is loaded at least once."""
        attempts = [self._attempt(program) for program in self.programs]
        loaded = set()
        for program in self.programs:
            loaded.update(program.files)
        for name in self._libraries_top_down():
            if name in self.hosts_naming or name not in loaded:
                attempt = self._open(name)
                attempts.append(attempt)
                loaded.update(attempt.link_map.files)
        return attempts

    def _find_hosts(self) -> None:
        files = {name for program in self.programs for name in program.files}
        openers = {name for name in files if _DLOPEN & symbols.undefined(self.loader.elf(name))}
        self.hosts = [program for program in self.programs if openers.intersection(program.files)]
        starts = {host.start for host in self.hosts}
        named_in = {name: self._libraries_named_in(name) for name in openers | starts}
        for host in self.hosts:
            named: set[str] = set()
            for name in host.files:
                named.update(named_in.get(name, ()))
            for library in named.difference(host.files):
                self.hosts_naming.setdefault(library, []).append(host)

    def _libraries_named_in(self, name: str) -> set[str]:
        """Return the libraries of the tree whose file names are among a file's strings."""
        file = self.loader.elf(name)
        found = set()
        for library in _library_names(file).difference(file.needed):
            path = self.loader.anywhere(library)
            real_name = path and self.loader.file_at(path)
            if real_name:
                found.add(real_name)
        return found

    def _libraries_top_down(self) -> list[str]:
        """Return the libraries, beginning with those that no other file needs."""
        needed = set()
        for file in self.loader.files.values():
            needed.update(file.needed)

        def is_needed(name: str) -> bool:
            return (self.loader.files[name].soname or posixpath.basename(name)) in needed

        names = [name for name, file in self.loader.files.items() if file.kind == "library"]
        return sorted(names, key=is_needed)

    def _open(self, name: str) -> _Attempt:
        """Open a library in the hosts that name it, or else in any host or in a bare program."""
        if name in self.hosts_naming:
            link_maps = (self.loader.load(name, host) for host in self.hosts_naming[name])
            return self._best(replace(link_map, named_by_host=True) for link_map in link_maps)
        best = self._best(self.loader.load(name, host) for host in [*self.hosts, None])
        if self.hosts:
            return best
        return self._open_by_preloading(name, best) or best

    def _open_by_preloading(self, name: str, alone: _Attempt) -> _Attempt | None:
        """Try the programs that cannot open a library, since LD_PRELOAD could still add it."""
        codes = {finding.code for finding in alone.findings}
        if codes.isdisjoint(("undefined-symbol", "unreachable-library")):
            return None
        for program in self.programs:
            # A library that cannot be read is no reason to think that the symbols are there.
            if "undefined-symbol" in codes and not self.binder.can_bind(program):
                continue
            link_map = self.loader.load(name, program)
            if not self._attempt(link_map).findings:
                cause = f"loads only inside {program.start}, which never calls dlopen"
                remedy = "link it with every library that it uses, so that any program can load it"
                return _Attempt(link_map, [Finding("warning", "no-host", name, cause, remedy)])
        return None

    def _best(self, link_maps: Iterator[LinkMap]) -> _Attempt:
        """Return the first attempt that succeeds, or else the one with the fewest findings."""
        failures = []
        for link_map in link_maps:
            attempt = self._attempt(link_map)
            if not attempt.findings:
                return attempt
            failures.append(attempt)
        return min(failures, key=lambda attempt: len(attempt.findings))

    def _attempt(self, link_map: LinkMap) -> _Attempt:
        findings = list(libraries.check(self.loader, link_map, self.target))
        if self.loader.platform.os == "linux":
            findings += undefined.check(self.binder, link_map, self.target)
            findings += runtimes.check_static_tls(self.binder, link_map)
        return _Attempt(link_map, findings)


def _library_names(file: Elf) -> set[str]:
    """Return the strings in a file that end like the name of a shared library."""
    names = set()
    with mapped(file.path) as data:
        # Looking for the suffix first is many times faster than matching whole names.
        ends = [match.end() - 1 for match in _LIBRARY_SUFFIX.finditer(data)]
        for end in ends:
            text = data[max(0, end - _LONGEST_NAME) : end]
            names.add(_NOT_IN_A_NAME.split(text)[-1].decode())
    return names
