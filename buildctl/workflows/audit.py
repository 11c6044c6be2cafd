"""Tells whether a bundle, a folder or a file from anyone would load on a device."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from buildctl.audit import check, packages, rules
from buildctl.audit.ar import StaticArchive
from buildctl.audit.findings import Finding, ordered, printable
from buildctl.audit.packages import wheels
from buildctl.audit.rules import ascend, hexagon
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree
from buildctl.bundle import archive
from buildctl.core import archives
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.inputs import sysroots
from buildctl.recipe import catalog
from buildctl.recipe.layout import MANIFEST
from buildctl.recipe.platform import Platform
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import CondaPackage, Step
from buildctl.store.context import Context, opened


class Audit(Record, frozen=True):
    """The result of an audit."""

    path: str
    platform: str
    """This is what the files were audited against."""
    files: int
    """This many native files and packages were examined."""
    ok: bool
    """This is true if there is no error among the findings."""
    findings: list[Finding]


def audit(
    path: Path | str,
    *,
    platform: str | None = None,
    soc: str | None = None,
    kernels: Sequence[str] = (),
    context: Context | None = None,
) -> Audit:
    """Check that the native files at a path would load on a device.

    With no platform, a bundle is held to its own, a wheel to its tag, and anything else to the
    platform that fits it best.
    """
    path = Path(path)
    if not path.is_dir() and not path.is_file():
        raise UsageError(
            f"there is no file or folder at {path}",
            remedy="give a bundle, a folder, a library or a package",
        )
    with opened(context) as context:
        asked = catalog.load_platform(platform, context.project) if platform else None
        auditor = _Auditor(context, asked, soc or "", kernels)
        found = auditor.audit_path(path)
    findings = ordered(_naming_the_whole(finding, path) for finding in found)
    return Audit(
        path=printable(str(path)),
        platform=", ".join(sorted(auditor.platforms_used)),
        files=auditor.file_count,
        ok=all(finding.severity != "error" for finding in findings),
        findings=findings,
    )


@dataclass
class _Auditor:
    """Picks the rules and the platform for each kind of path, and counts what it has examined."""

    context: Context
    platform: Platform | None
    soc: str
    kernels: Sequence[str]
    platforms_used: set[str] = field(default_factory=set)
    file_count: int = 0
    unfetched: MissingError | None = None
    """This is why the system's libraries could not be fetched. It is not tried a second time."""

    def audit_path(self, path: Path) -> list[Finding]:
        """Audit a folder, a native file, a package or an archive."""
        if path.is_dir():
            return self._audit_folder(path)
        real = path.resolve()
        alone = FileTree(real.parent, [real.name], alone=True)
        if alone.binary(real.name):
            target = self._target(alone, self._best_fit(alone))
            return self._record(alone, target, rules.check(alone, target))
        with self.context.store.scratch() as scratch:
            folder = scratch / "unpacked"
            try:
                _unpack(path, folder)
            except BuildctlError as error:
                self.platforms_used.add(self._best_fit(alone, path).name)
                self.file_count += 1
                return [packages.unreadable(".", path, error)]
            if packages.is_package(path.name):
                return self._audit_package(FileTree(folder), path)
            return self._audit_folder(folder)

    def _audit_folder(self, folder: Path) -> list[Finding]:
        if _is_bundle(folder):
            step = archive.read_manifest(folder).build
            tree = check.payload(folder, step.recipe)
            target = self._target(tree, self.platform or step.platform, step)
            return self._record(tree, target, check.check(tree, target, step.recipe))
        tree = FileTree(folder)
        if packages.names_in(tree) and not self.platform and not self.kernels:
            return self._audit_mixed_folder(tree)
        target = self._target(tree, self._best_fit(tree))
        return self._record(tree, target, check.check(tree, target))

    def _audit_mixed_folder(self, tree: FileTree) -> list[Finding]:
        """Each package says for itself what it is for, whatever lies beside it."""
        nested = packages.names_in(tree)
        rest = FileTree(tree.root, [name for name in tree.names if name not in nested])
        target = self._target(rest, self._best_fit(rest))
        findings = list(check.check(rest, target))
        if _count_native(rest):
            self._count(rest, target)
            findings += self._check_symbols_were_bound(rest, target)
        for name in nested:
            findings += packages.inside(name, self.audit_path(tree.root / name))
        return findings

    def _audit_package(self, tree: FileTree, package: Path) -> list[Finding]:
        target = self._target(tree, self._best_fit(tree, package))
        if not self.platform and packages.is_wheel(package.name):
            target = wheels.promised_target(target, package.name)
        elif not self.platform:
            # An app chooses its own oldest Android.
            levels = [file.android_api for file in tree.elves.values()]
            target = target.with_platform(api=max([target.platform.api, *levels]))
        findings = packages.check(tree, target, package, every_abi=not self.platform)
        return self._record(tree, target, findings)

    def _best_fit(self, tree: FileTree, package: Path | None = None) -> Platform:
        """Return the platform that was asked for, or else the one that the files are for."""
        if self.platform:
            return self.platform
        system, arch = _guess_system_and_arch(tree, package.name if package else "")
        if system == "android":
            android = catalog.load_platform("android-aarch64", self.context.project)
            return msgspec.structs.replace(android, name=f"android-{arch}", arch=arch)
        return catalog.load_platform(f"linux-{arch}", self.context.project)

    def _target(self, tree: FileTree, platform: Platform, step: Step | None = None) -> AuditTarget:
        target = AuditTarget.of(platform, step.recipe if step else None)
        pinned: list[CondaPackage] = []
        if step and not self.platform:
            pinned = step.conda.get(CondaRole.TOOLCHAIN, [])
        if _needs_system_libraries(tree, platform) and not self.unfetched:
            try:
                folders = sysroots.library_folders(self.context, platform, pinned)
                target = replace(target, system_libraries=folders)
            except MissingError as error:
                self.unfetched = error
        return replace(target, soc=self.soc or target.soc, kernels=[*target.kernels, *self.kernels])

    def _record(
        self, tree: FileTree, target: AuditTarget, found: Iterable[Finding]
    ) -> list[Finding]:
        """Count a tree's files, and add to its findings what could not be checked."""
        self._count(tree, target)
        findings = [*found, *self._check_symbols_were_bound(tree, target)]
        has_device_code = ascend.is_used(tree) or hexagon.is_used(tree)
        if self.soc and not has_device_code and not packages.names_in(tree):
            cause = f"has no Hexagon or AscendC code to check against {self.soc}"
            remedy = "give the files that hold it"
            findings.append(Finding("warning", "no-device-code", ".", cause, remedy))
        return findings

    def _count(self, tree: FileTree, target: AuditTarget) -> None:
        self.platforms_used.add(target.platform.name)
        self.file_count += _count_native(tree)

    def _check_symbols_were_bound(self, tree: FileTree, target: AuditTarget) -> list[Finding]:
        if not self.unfetched or not _needs_system_libraries(tree, target.platform):
            return []
        cause = f"was not checked for undefined symbols: {self.unfetched.brief}"
        remedy = "audit it once with a network, which puts the system's libraries into the store"
        return [Finding("warning", "unchecked-symbols", ".", cause, remedy)]


def _guess_system_and_arch(tree: FileTree, file_name: str) -> tuple[str, str]:
    """Go by the kind and the tag of a package, or else by what most of the files are for."""
    tag = ""
    if packages.is_wheel(file_name):
        tag = ".".join(wheels.platform_tags(file_name))
    elif packages.is_package(file_name):
        return "android", "aarch64"

    systems = Counter(file.system for file in tree.elves.values())
    machines = Counter(file.machine for file in tree.elves.values())
    for name in tree.regular:
        file = tree.binary(name)
        if isinstance(file, StaticArchive):
            machines.update(file.members_by_machine.keys())

    is_android = systems["android"] > systems["linux"]
    if "android" in tag or "linux" in tag:
        is_android = "android" in tag
    is_x86 = machines["x86_64"] > machines["aarch64"]
    if tag not in ("", "any"):
        is_x86 = "x86_64" in tag
    system = "android" if is_android else "linux"
    arch = "x86_64" if is_x86 else "aarch64"
    return system, arch


def _needs_system_libraries(tree: FileTree, platform: Platform) -> bool:
    if platform.os != "linux":
        return False
    return bool(tree.loadable(platform.arch)) or any(map(packages.is_wheel, tree.regular))


def _count_native(tree: FileTree) -> int:
    native = {name for name in tree.regular if tree.binary(name)}
    return len(native.union(packages.names_in(tree)))


def _naming_the_whole(finding: Finding, path: Path) -> Finding:
    """Put the path's own name in the place of `.`."""
    if finding.file != ".":
        return finding
    return msgspec.structs.replace(finding, file=path.resolve().name)


def _unpack(path: Path, folder: Path) -> None:
    if packages.is_package(path.name):
        archives.unpack(path, folder)
    elif _is_packed_bundle(path):
        # Its manifest says how large it is, so it may expand more than other archives may.
        archive.unpack_unchecked(path, folder)
    else:
        archives.unpack_top(path, folder)


def _is_packed_bundle(path: Path) -> bool:
    if not path.name.endswith(archive.SUFFIX):
        return False
    try:
        archive.read_manifest(path)
    except BuildctlError:
        return False
    return True


def _is_bundle(folder: Path) -> bool:
    """Look inside the manifest, because web apps and others have a manifest.json too."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(manifest, dict) and manifest.keys() >= {"format", "build", "files"}
