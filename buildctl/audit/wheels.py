"""Python wheels. A wheel's tag is a promise, so its files are held to the oldest system that the tag names."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from buildctl.audit import rules
from buildctl.audit.findings import Finding
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree
from buildctl.core.units import version_key

_LEGACY = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}
_TAG = re.compile(r"(?P<kind>[a-z]+)(_(?P<version>\d+(_\d+)?))?_(?P<arch>\w+)")
_SYSTEMS = {"linux": "linux", "manylinux": "linux", "android": "android"}
_EXTENSION = re.compile(r"\.(cpython|pypy)[\w-]*-(?P<arch>\w+)-linux-\w+\.so$")


def check(tree: Tree, target: Target, name: str) -> Iterator[Finding]:
    platform = target.platform
    tags = PurePosixPath(name).stem.rpartition("-")[2].split(".")
    if tags == ["any"]:
        # Such a wheel may carry files for several systems, and choose among them as it runs.
        if own := tree.loadable(platform.arch):
            cause = f"is tagged for any platform, yet holds native code such as {min(own)}"
            yield Finding("warning", "wheel-tag", ".", cause, "tag it for its platform")
        return
    versions = sorted(_versions(tags, target), key=version_key)
    oldest = versions[0] if versions else ""
    ceiling = str(platform.api) if platform.os == "android" else platform.glibc
    if not versions or (ceiling and version_key(oldest) > version_key(ceiling)):
        cause = f"is tagged {'.'.join(tags)}, which pip will not install on {platform.name}"
        yield Finding("error", "wheel-tag", ".", cause, "build and tag it for that platform")
    elif oldest:
        target = promised(target, oldest)
    for file in tree.loadable(platform.arch):
        if (match := _EXTENSION.search(file)) and match["arch"] != platform.arch:
            cause = f"is named for {match['arch']}, so Python on {platform.arch} will not import it"
            yield Finding(
                "error",
                "wheel-tag",
                file,
                cause,
                "build it with the extension suffix of the device's Python",
            )
    needed = {library for file in tree.elves.values() for library in file.needed}
    if platform.os == "android":
        target = target.having([library for library in needed if library.startswith("libpython3")])
    # Python code often loads a library by its path first, be it the wheel's own or a dependency's.
    yield from rules.check(
        tree, target, absent="warning" if _has_dependencies(tree) else "error", astray="warning"
    )


def own_target(target: Target, name: str) -> Target:
    """The system that a wheel's tag names, for when no platform was asked for."""
    versions = _versions(PurePosixPath(name).stem.rpartition("-")[2].split("."), target)
    return (
        promised(target, oldest)
        if (oldest := min(versions, key=version_key, default=""))
        else target
    )


def promised(target: Target, version: str) -> Target:
    arch = target.platform.arch
    if target.platform.os == "android":
        return target.having(name=f"android_{version}_{arch}", api=int(version_key(version)[0]))
    from auditwheel.architecture import Architecture
    from auditwheel.libc import Libc
    from auditwheel.policy import WheelPolicies

    known = WheelPolicies(libc=Libc.GLIBC, arch=Architecture(arch))
    policies = {version_key(policy.name)[:2]: policy for policy in known if policy.symbol_versions}
    policy = policies[
        max((glibc for glibc in policies if glibc <= version_key(version)), default=min(policies))
    ]

    def newest(prefix: str) -> str:
        return str(
            max(
                (v for v in policy.symbol_versions[prefix] if v[0].isdigit()),
                key=version_key,
                default="",
            )
        )

    return target.having(
        sorted(policy.whitelist),
        name=f"manylinux_{version.replace('.', '_')}_{arch}",
        # manylinux2014 is CentOS 7, whose glibc 2.17 has symbols of 2.18 on aarch64.
        glibc=max(version, newest("GLIBC"), key=version_key),
        glibcxx=newest("GLIBCXX"),
        cxxabi=newest("CXXABI"),
        libgcc=newest("GCC"),
    )


def _versions(tags: list[str], target: Target) -> Iterator[str]:
    """The glibc version or API level of each tag for the target's system; empty for a tag that names none."""
    for tag in tags:
        kind, _, rest = tag.partition("_")
        match = _TAG.fullmatch(f"{_LEGACY.get(kind, kind)}_{rest}".replace("arm64_v8a", "aarch64"))
        if match and (_SYSTEMS.get(match["kind"]), match["arch"]) == (
            target.platform.os,
            target.platform.arch,
        ):
            yield (match["version"] or "").replace("_", ".")


def _has_dependencies(tree: Tree) -> bool:
    lines = (
        line
        for name in tree.regular
        if name.endswith(".dist-info/METADATA")
        for line in (tree.root / name).read_bytes().splitlines()
    )
    return any(line.startswith(b"Requires-Dist:") for line in lines)
