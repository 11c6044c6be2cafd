"""Audits Python wheels.

A wheel's tags are a promise, so its files are held to the oldest system that the tags name, and
its modules to every Python that they name.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from buildctl.audit import rules
from buildctl.audit.findings import Finding
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree
from buildctl.core.units import version_key
from buildctl.recipe.platform import Platform

_LEGACY_TAGS = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}
_PLATFORM_TAG = re.compile(r"(?P<kind>[a-z]+)(_(?P<version>\d+(_\d+)?))?_(?P<arch>\w+)")
_SYSTEMS = {"linux": "linux", "manylinux": "linux", "android": "android"}
_MODULE_ARCH = re.compile(r"\.(cpython|pypy)[\w-]*-(?P<arch>\w+)-linux-\w+\.so$")
_MODULE_PYTHON = re.compile(r"(?P<module>.+)\.cpython-(?P<python>\d+[a-z]*)(-[\w-]+)?\.so")


def check(tree: FileTree, target: AuditTarget, name: str) -> Iterator[Finding]:
    """Audit the unpacked files of the wheel that has this file name."""
    platform = target.platform
    tags = platform_tags(name)
    native = list(tree.loadable(platform.arch))
    if tags == ["any"]:
        # Such a wheel may carry files for several systems, and choose among them as it runs.
        if native:
            cause = f"is tagged for any platform, yet holds native code such as {min(native)}"
            yield Finding("warning", "wheel-tag", ".", cause, "tag it for its platform")
        return

    if _pip_accepts(name, platform):
        target = promised_target(target, name)
    else:
        cause = f"is tagged {'.'.join(tags)}, which pip will not install on {platform.name}"
        yield Finding("error", "wheel-tag", ".", cause, "build and tag it for that platform")
    yield from _check_module_machines(native, platform.arch)
    yield from _check_module_pythons(native, name)

    if platform.os == "android":
        target = target.with_libraries(_python_libraries(tree))
    if _has_dependencies(tree):
        target = replace(target, missing_library="warning")
    yield from rules.check(tree, replace(target, in_wheel=True))


def platform_tags(name: str) -> list[str]:
    """Return the platform tags in a wheel's file name."""
    return PurePosixPath(name).stem.rpartition("-")[2].split(".")


def promised_target(target: AuditTarget, name: str) -> AuditTarget:
    """Return the oldest system that a wheel's tags name, or the target if they name none."""
    version = min(_system_versions(name, target.platform), key=version_key, default="")
    if not version:
        return target
    if target.platform.os == "android":
        platform_name = f"android_{version}_{target.platform.arch}"
        return target.with_platform(name=platform_name, api=version_key(version)[0])
    return _manylinux_target(target, version)


def _manylinux_target(target: AuditTarget, glibc: str) -> AuditTarget:
    """Return the target with the libraries and versions of auditwheel's policy for a glibc."""
    from auditwheel.architecture import Architecture
    from auditwheel.libc import Libc
    from auditwheel.policy import WheelPolicies

    arch = target.platform.arch
    policies = {}
    for policy in WheelPolicies(libc=Libc.GLIBC, arch=Architecture(arch)):
        if policy.symbol_versions:
            policies[version_key(policy.name)[:2]] = policy
    old_enough = [release for release in policies if release <= version_key(glibc)]
    policy = policies[max(old_enough, default=min(policies))]

    def newest(prefix: str) -> str:
        numbered = [each for each in policy.symbol_versions[prefix] if each[0].isdigit()]
        return str(max(numbered, key=version_key, default=""))

    return target.with_libraries(sorted(policy.whitelist)).with_platform(
        name=f"manylinux_{glibc.replace('.', '_')}_{arch}",
        # manylinux2014 is CentOS 7, whose glibc 2.17 has symbols of 2.18 on aarch64.
        glibc=max(glibc, newest("GLIBC"), key=version_key),
        glibcxx=newest("GLIBCXX"),
        cxxabi=newest("CXXABI"),
        libgcc=newest("GCC"),
    )


def _system_versions(name: str, platform: Platform) -> list[str]:
    """Return the glibc version or API level of each tag that is for the platform's system.

    A tag such as `linux_aarch64` names no version, and gives an empty one.
    """
    versions = []
    for tag in platform_tags(name):
        kind, _, rest = tag.replace("arm64_v8a", "aarch64").partition("_")
        match = _PLATFORM_TAG.fullmatch(f"{_LEGACY_TAGS.get(kind, kind)}_{rest}")
        if match and _SYSTEMS.get(match["kind"]) == platform.os and match["arch"] == platform.arch:
            versions.append((match["version"] or "").replace("_", "."))
    return versions


def _pip_accepts(name: str, platform: Platform) -> bool:
    ceiling = str(platform.api) if platform.os == "android" else platform.glibc
    for version in _system_versions(name, platform):
        if not ceiling or version_key(version) <= version_key(ceiling):
            return True
    return False


def _check_module_machines(native: list[str], arch: str) -> Iterator[Finding]:
    for name in native:
        match = _MODULE_ARCH.search(name)
        if match and match["arch"] != arch:
            cause = f"is named for {match['arch']}, so Python on {arch} will not import it"
            remedy = "build it with the extension suffix of the device's Python"
            yield Finding("error", "wheel-tag", name, cause, remedy)


def _check_module_pythons(native: list[str], wheel: str) -> Iterator[Finding]:
    """Check that each module has a file which the Pythons of the wheel's ABI tag will import."""
    fields = PurePosixPath(wheel).stem.split("-")
    abi = fields[-2] if len(fields) > 2 else ""
    if abi != "abi3" and not re.fullmatch(r"cp\d+[a-z]*", abi):
        return
    matches = list(filter(None, map(_MODULE_PYTHON.fullmatch, native)))
    importable = {match["module"] for match in matches if f"cp{match['python']}" == abi}
    importable.update(name.removesuffix(".so").removesuffix(".abi3") for name in native)
    for match in matches:
        if match["module"] in importable:
            continue
        python = match["python"]
        cause = (
            f"is named for Python {python[0]}.{python[1:]} alone, but its wheel is tagged {abi}, "
            "so pip installs it where it cannot be imported"
        )
        if abi == "abi3":
            remedy = (
                "build it for the stable ABI, with USE_SABI in python_add_library, "
                "or take `wheel.py-api` out of pyproject.toml"
            )
        else:
            remedy = "build it for the Python that the wheel is for"
        yield Finding("error", "wheel-tag", match[0], cause, remedy)


def _python_libraries(tree: FileTree) -> list[str]:
    """On Android a module links with libpython, which the app has."""
    libraries = []
    for file in tree.elves.values():
        libraries += [library for library in file.needed if library.startswith("libpython3")]
    return libraries


def _has_dependencies(tree: FileTree) -> bool:
    for name in tree.regular:
        if name.endswith(".dist-info/METADATA"):
            lines = (tree.root / name).read_bytes().splitlines()
            if any(line.startswith(b"Requires-Dist:") for line in lines):
                return True
    return False
