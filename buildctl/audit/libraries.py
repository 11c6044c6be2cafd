"""Whether every library that is needed will be found, and is new enough."""

from collections.abc import Iterator

from buildctl.audit import symbols
from buildctl.audit.findings import Finding, Severity, some
from buildctl.audit.loader import Link, Loader, route, too_new

_FIELDS = {"GLIBC": "glibc", "GLIBCXX": "glibcxx", "CXXABI": "cxxabi", "GCC": "libgcc"}


def check(
    loader: Loader, *, absent: Severity = "error", astray: Severity = "error"
) -> Iterator[Finding]:
    """A package is loaded into a process that may hold other libraries, so it may call a lack a warning:
    `absent` is for a library that is not in the tree, `astray` for one that is there but on no search path.
    """
    loads = loader.load_all()
    programs = {start for start in loads if loader.elf(start).kind == "program"}
    # A plug-in finds what its program has loaded.
    preloaded = {
        link.library: link.provider for start in programs for link in loads[start] if link.provider
    }
    links = {
        link
        if link.provider or start in programs
        else Link(link.file, link.library, preloaded.get(link.library)): None
        for start, found in loads.items()
        for link in found
    }
    lacking: dict[str, list[str]] = {}
    for link in links:
        if loader.elf(link.file).system not in ("", loader.platform.os):
            continue
        if link.provider:
            yield from _against_bundled(loader, link, link.provider)
        elif loader.platform.has(link.library):
            yield from _against_device(loader, link)
        elif place := loader.anywhere(link.library):
            cause = (
                f"needs {link.library}, and will not find it at {place} unless that is loaded first"
            )
            remedy = f"add {route(link.file, place)} to its RUNPATH"
            yield Finding(astray, "unreachable-library", link.file, cause, remedy)
        else:
            lacking.setdefault(link.file, []).append(link.library)
    for file, libraries in lacking.items():
        yield from _missing(loader, file, libraries, absent)


def _missing(
    loader: Loader, file: str, libraries: list[str], severity: Severity
) -> Iterator[Finding]:
    platform = loader.platform
    unknown = []
    for library in libraries:
        if "/" in library:
            cause = f"needs {library} by that very path, which is the build machine's"
            yield Finding(
                "error",
                "missing-library",
                file,
                cause,
                "give that library a SONAME, and link again",
            )
        elif since := platform.libraries_since.get(library):
            cause = f"needs {library}, which came with API level {since}; {platform.name} has {platform.api}"
            yield Finding(
                "error",
                "android-api",
                file,
                cause,
                f"set `device.api: {since}`, or load it with dlopen",
            )
        else:
            unknown.append(library)
    if unknown:
        cause = f"needs {some(unknown, 12)}, which neither {platform.name} nor these files provide"
        remedy = "ship what is missing with it, or list what the device does have under `device.libraries`"
        if severity == "warning":
            remedy = "see that another package or the device provides what is missing"
        yield Finding(severity, "missing-library", file, cause, remedy)


def _against_bundled(loader: Loader, link: Link, provider: str) -> Iterator[Finding]:
    file, offered = loader.elf(link.file), loader.elf(provider).versions
    # Loaders let a library that has no versions at all stand for any.
    if offered and (
        needs := [n for n in file.needs if n.library == link.library and n.version not in offered]
    ):
        versions, blamed = some(need.version for need in needs), some(symbols.to_blame(file, needs))
        cause = f"needs {versions}{blamed and f' ({blamed})'}, which {provider} does not have"
        yield Finding(
            "error",
            "symbol-version",
            link.file,
            cause,
            f"ship the {link.library} that it was linked with",
        )


def _against_device(loader: Loader, link: Link) -> Iterator[Finding]:
    file, platform = loader.elf(link.file), loader.platform
    late = too_new(file, link.library, platform)
    for prefix in dict.fromkeys(need.version.partition("_")[0] for need in late):
        needs = [need for need in late if need.version.startswith(f"{prefix}_")]
        blamed = some(symbols.to_blame(file, needs), 2)
        cause = f"needs {needs[0].version}{blamed and f' ({blamed})'} of {link.library}; {platform.name} has"
        if prefix not in _FIELDS:
            remedy = f"build it for API level {platform.api}, or raise `device.api`"
            yield Finding(
                "error", "android-api", link.file, f"{cause} API level {platform.api}", remedy
            )
            continue
        first = (
            "build it from source"
            if prefix == "GLIBC"
            else f"put a newer {link.library} on its RUNPATH"
        )
        remedy = f"{first}, or raise `{_FIELDS[prefix]}` in a platform of your own"
        yield Finding(
            "error", "symbol-version", link.file, f"{cause} {platform.ceilings[prefix]}", remedy
        )
