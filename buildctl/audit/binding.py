"""Binds symbols as glibc's loader would, against the tree's files and the platform's libraries."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from buildctl.audit import symbols, tree
from buildctl.audit.elf import Elf
from buildctl.audit.loader import LinkMap, Loader, is_too_new
from buildctl.audit.symbols import ANY_VERSION, Linkage, VersionedName
from buildctl.core.units import version_key

_IN_EVERY_HOST = ("libc.so.6", "libdl.so.2")
"""Any program that can open a library has loaded these."""
_MERGED_INTO_LIBC = ("libanl.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")
_MERGING_GLIBC = (2, 34)


@dataclass(frozen=True)
class _SystemLibrary:
    """A copy of one of the device's libraries."""

    file: Elf
    exports: set[VersionedName]


class Binder:
    """Looks up the symbols of loaded files. `folders` hold copies of the platform's libraries."""

    def __init__(self, loader: Loader, folders: Sequence[Path]) -> None:
        self.loader = loader
        self._folders = folders
        self._linkages: dict[str, Linkage] = {}
        self._system_libraries: dict[str, _SystemLibrary | None] = {}

    def linkage(self, name: str) -> Linkage:
        """Return what a file of the tree exports and imports."""
        if name not in self._linkages:
            self._linkages[name] = symbols.linkage(self.loader.elf(name))
        return self._linkages[name]

    def can_bind(self, link_map: LinkMap) -> bool:
        """Tell whether the symbols of every library in a process can be read."""
        return self._scope(link_map, ()) is not None

    def unbound(self, link_map: LinkMap, host_libraries: Sequence[str]) -> dict[str, list[str]]:
        """Return the symbols that nothing in the process defines, for each file that has any.

        `host_libraries` are libraries of the device that the process has loaded beforehand. If
        any library cannot be read, it might define anything, and so nothing is returned.
        """
        scope = self._scope(link_map, host_libraries)
        if scope is None:
            return {}
        unbound = {}
        for name in link_map.files:
            missing = self.linkage(name).imports
            for exports in scope:
                missing = missing - exports
            absent_versions = self._absent_versions(name, link_map)
            names = set()
            for symbol, version in missing:
                if version in absent_versions:
                    continue
                if not any((symbol, ANY_VERSION) in exports for exports in scope):
                    names.add(symbol)
            if names:
                unbound[name] = sorted(names)
        return unbound

    def library_defining(self, symbol: str) -> str | None:
        """Return a library of the tree or of the platform that exports a symbol."""
        reference = (symbol, "")
        for name, file in self.loader.files.items():
            if file.kind == "library" and reference in self.linkage(name).exports:
                return name
        for name in self.loader.platform.libraries:
            library = self._system_library(name)
            if library and reference in library.exports:
                return name
        return None

    def _scope(
        self, link_map: LinkMap, host_libraries: Sequence[str]
    ) -> list[set[VersionedName]] | None:
        """Return the exports of all that is in the process, or None if some cannot be read."""
        files = link_map.all_files
        if not all(self.loader.elf(name).sections for name in files):
            return None
        needed = [name for name, provider in link_map.providers.items() if provider is None]
        if not all(map(self.loader.platform.has, needed)):
            return None
        if self.loader.elf(link_map.start).kind == "library":
            needed.append("libc.so.6")
        libraries = self._with_dependencies(needed, link_map)
        if None in libraries:
            return None
        # A sysroot need not have these, so one that cannot be read hides nothing.
        libraries += self._with_dependencies(self._implied(link_map, host_libraries), link_map)
        scope = [self.linkage(name).exports for name in files]
        return scope + [library.exports for library in libraries if library]

    def _implied(self, link_map: LinkMap, host_libraries: Sequence[str]) -> list[str]:
        """Return the libraries whose symbols are in the process though no file asks for them."""
        implied = list(host_libraries)
        if self.loader.elf(link_map.start).kind == "library":
            implied += _IN_EVERY_HOST
        # The device's glibc may be newer than the sysroot's, which still has these apart.
        glibc = self.loader.platform.glibc
        if not glibc or version_key(glibc) >= _MERGING_GLIBC:
            implied += _MERGED_INTO_LIBC
        return implied

    def _with_dependencies(
        self, names: Iterable[str], link_map: LinkMap
    ) -> list[_SystemLibrary | None]:
        """Return libraries of the device with all that they need, and None for each unknown."""
        libraries: dict[str, _SystemLibrary | None] = {}
        queue = deque(names)
        while queue:
            name = queue.popleft()
            if name in libraries or link_map.providers.get(name):
                continue
            library = self._system_library(name)
            libraries[name] = library
            if library:
                queue += library.file.needed
        return list(libraries.values())

    def _absent_versions(self, name: str, link_map: LinkMap) -> set[str]:
        """Return the versions that a file needs, and that their library or its copy here lacks.

        The rule for versions judges these, since the device may be newer than the sysroot.
        """
        absent = set()
        for need in self.loader.elf(name).needed_versions:
            library = self._loaded_file(need.library, link_map)
            versions = library.defined_versions.values() if library else ()
            if versions and need.version not in versions:
                absent.add(need.version)
            is_bundled = link_map.providers.get(need.library)
            if not is_bundled and is_too_new(need.version, self.loader.platform):
                absent.add(need.version)
        return absent

    def _loaded_file(self, library: str, link_map: LinkMap) -> Elf | None:
        provider = link_map.providers.get(library)
        if provider:
            return self.loader.elf(provider)
        system_library = self._system_library(library)
        return system_library.file if system_library else None

    def _system_library(self, name: str) -> _SystemLibrary | None:
        if name not in self._system_libraries:
            self._system_libraries[name] = self._find_system_library(name)
        return self._system_libraries[name]

    def _find_system_library(self, name: str) -> _SystemLibrary | None:
        platform = self.loader.platform
        if "/" in name:
            return None
        for folder in self._folders:
            path = folder / name
            if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file fails on a long name)
                continue
            library = _read_system_library(path.resolve(), path.stat().st_mtime_ns, platform.arch)
            if library:
                return self._as_on_device(library)
        return None

    def _as_on_device(self, library: _SystemLibrary) -> _SystemLibrary:
        """Hide the symbols that came after the device's release, as in a toolchain's libstdc++."""
        versions = library.file.defined_versions.values()
        late = {version for version in versions if is_too_new(version, self.loader.platform)}
        if not late:
            return library
        late_names = {name for name, version in library.exports if version in late}
        late.add("")
        early_names = {name for name, version in library.exports if version not in late}
        hidden = {(name, "") for name in late_names - early_names}
        return _SystemLibrary(library.file, library.exports - hidden)


@lru_cache(maxsize=32)
def _read_system_library(path: Path, modified: int, machine: str) -> _SystemLibrary | None:
    """Read a library once for all audits. Its time is in the key, so that a change is noticed."""
    file = tree.read(path)
    if isinstance(file, Elf) and file.is_loadable_on(machine) and file.sections:
        return _SystemLibrary(file, symbols.linkage(file).exports)
    return None
