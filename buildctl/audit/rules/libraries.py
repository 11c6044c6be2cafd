"""Checks that every needed library will be found, and is new enough."""

from collections.abc import Iterator

from buildctl.audit import symbols
from buildctl.audit.elf import Elf, VersionNeed
from buildctl.audit.findings import Finding, Severity, listing
from buildctl.audit.loader import LinkMap, Loader, NeededLibrary, route, too_new
from buildctl.audit.target import AuditTarget

_PLATFORM_FIELDS = {"GLIBC": "glibc", "GLIBCXX": "glibcxx", "CXXABI": "cxxabi", "GCC": "libgcc"}


def check(loader: Loader, link_map: LinkMap, target: AuditTarget) -> Iterator[Finding]:
    """Check each library that the files of a link map need."""
    missing: dict[str, list[str]] = {}
    for need in link_map.needs:
        # A file for another system is reported as such, and its libraries would only add noise.
        if loader.elf(need.file).system not in ("", loader.platform.os):
            continue
        if need.provider:
            yield from _check_bundled_versions(loader, need, need.provider)
            continue
        if loader.platform.has(need.library):
            yield from _check_device_versions(loader, need)
            continue
        place = loader.anywhere(need.library)
        if place:
            yield _unreachable(need, place, target)
        else:
            missing.setdefault(need.file, []).append(need.library)
    for name, libraries in missing.items():
        yield from _missing(name, libraries, target)


def _unreachable(need: NeededLibrary, place: str, target: AuditTarget) -> Finding:
    severity: Severity = "warning" if target.in_wheel else "error"
    cause = f"needs {need.library}, and will not find it at {place} unless that is loaded first"
    remedy = f"add {route(need.file, place)} to its RUNPATH"
    return Finding(severity, "unreachable-library", need.file, cause, remedy)


def _missing(name: str, libraries: list[str], target: AuditTarget) -> Iterator[Finding]:
    platform = target.platform
    unknown = []
    for library in libraries:
        level = platform.libraries_since.get(library)
        if "/" in library:
            cause = f"needs {library} by that very path, which is the build machine's"
            remedy = "give that library a SONAME, and link again"
            yield Finding("error", "missing-library", name, cause, remedy)
        elif level:
            cause = (
                f"needs {library}, which came with API level {level}; "
                f"{platform.name} has {platform.api}"
            )
            remedy = f"set `device.api: {level}`, or load it with dlopen"
            yield Finding("error", "android-api", name, cause, remedy)
        else:
            unknown.append(library)
    if not unknown:
        return
    cause = f"needs {listing(unknown, 12)}, which neither {platform.name} nor these files provide"
    if target.missing_library == "error":
        remedy = (
            "ship what is missing with it, "
            "or list what the device does have under `device.libraries`"
        )
    else:
        remedy = "see that another package or the device provides what is missing"
    yield Finding(target.missing_library, "missing-library", name, cause, remedy)


def _check_bundled_versions(
    loader: Loader, need: NeededLibrary, provider: str
) -> Iterator[Finding]:
    file = loader.elf(need.file)
    offered = loader.elf(provider).defined_versions.values()
    # Loaders let a library that has no versions at all stand for any.
    if not offered:
        return
    lacking = []
    for wanted in file.needed_versions:
        if wanted.library == need.library and wanted.version not in offered:
            lacking.append(wanted)
    if lacking:
        versions = listing(wanted.version for wanted in lacking)
        cause = f"needs {versions}{_blame(file, lacking, 3)}, which {provider} does not have"
        remedy = f"ship the {need.library} that it was linked with"
        yield Finding("error", "symbol-version", need.file, cause, remedy)


def _check_device_versions(loader: Loader, need: NeededLibrary) -> Iterator[Finding]:
    file = loader.elf(need.file)
    platform = loader.platform
    by_prefix: dict[str, list[VersionNeed]] = {}
    for wanted in too_new(file, need.library, platform):
        by_prefix.setdefault(wanted.version.partition("_")[0], []).append(wanted)
    for prefix, late in by_prefix.items():
        demand = f"needs {late[0].version}{_blame(file, late, 2)} of {need.library}"
        if prefix not in _PLATFORM_FIELDS:
            cause = f"{demand}; {platform.name} has API level {platform.api}"
            remedy = f"build it for API level {platform.api}, or raise `device.api`"
            yield Finding("error", "android-api", need.file, cause, remedy)
            continue
        cause = f"{demand}; {platform.name} has {platform.ceilings[prefix]}"
        if prefix == "GLIBC":
            remedy = "build it from source"
        else:
            remedy = f"put a newer {need.library} on its RUNPATH"
        remedy += f", or raise `{_PLATFORM_FIELDS[prefix]}` in a platform of your own"
        yield Finding("error", "symbol-version", need.file, cause, remedy)


def _blame(file: Elf, versions: list[VersionNeed], limit: int) -> str:
    """Name, in brackets, the symbols for which a file needs some versions."""
    names = symbols.needing(file, versions)
    if not names:
        return ""
    return f" ({listing(names, limit)})"
