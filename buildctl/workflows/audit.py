"""Whether a bundle, a folder or a file from anyone would load on a device."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from buildctl.audit import ascend, check, hexagon, packages, rules, wheels
from buildctl.audit.ar import StaticArchive
from buildctl.audit.findings import Finding, ordered, printable
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree
from buildctl.bundle import archive
from buildctl.bundle.manifest import MANIFEST
from buildctl.core import archives
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.recipe import catalog
from buildctl.recipe.platform import Platform
from buildctl.recipe.step import Step
from buildctl.store.context import Context, opened


class Audit(Record, frozen=True):
    path: str
    platform: str
    """What it was audited against."""
    files: int
    """How many native files and packages were examined."""
    ok: bool
    """Whether there is no error among the findings."""
    findings: list[Finding]


def audit(
    path: Path | str,
    *,
    platform: str | None = None,
    soc: str | None = None,
    kernels: Sequence[str] = (),
    context: Context | None = None,
) -> Audit:
    """With no platform, a bundle is held to its own, a wheel to its tag, and the rest to the one that fits best."""
    path = Path(path)
    if not path.is_dir() and not path.is_file():
        raise UsageError(
            f"there is no file or folder at {path}",
            remedy="give a bundle, a folder, a library or a package",
        )
    with opened(context) as context:
        asked = catalog.load_platform(platform, context.project) if platform else None
        result = _Request(path, asked, soc or "", kernels, context).anything()
    named = (
        msgspec.structs.replace(f, file=path.resolve().name) if f.file == "." else f
        for f in result.findings
    )
    findings = ordered(named)
    ok = all(finding.severity != "error" for finding in findings)
    return Audit(
        printable(str(path)), ", ".join(sorted(result.platforms)), result.files, ok, findings
    )


@dataclass
class _Result:
    platforms: set[str]
    files: int
    findings: list[Finding]


@dataclass(frozen=True)
class _Request:
    path: Path
    platform: Platform | None
    soc: str
    kernels: Sequence[str]
    context: Context

    def anything(self) -> _Result:
        if self.path.is_dir():
            return self.folder(self.path)
        real = self.path.resolve()
        alone = Tree(real.parent, [real.name], alone=True)
        if alone.binary(real.name):
            target = self.target(alone)
            return self.result(alone, target, rules.check(alone, target))
        is_package = packages.is_package(self.path.name)
        with self.context.store.scratch() as scratch:
            try:
                (archives.unpack if is_package else archives.unpack_top)(self.path, scratch / "top")
            except BuildctlError as error:
                return _Result(
                    {self.target(alone).platform.name},
                    1,
                    [packages.unreadable(".", self.path, error)],
                )
            return (
                self.package(Tree(scratch / "top")) if is_package else self.folder(scratch / "top")
            )

    def folder(self, folder: Path) -> _Result:
        step = archive.read_manifest(folder).build if _is_bundle(folder) else None
        tree = check.payload(folder) if step else Tree(folder)
        if not (step or self.platform or self.kernels) and any(
            map(packages.is_package, tree.regular)
        ):
            return self.mixed(tree)
        target = self.target(tree, step)
        return self.result(tree, target, check.check(tree, target, step.recipe if step else None))

    def mixed(self, tree: Tree) -> _Result:
        """Each package says for itself what it is for, whatever lies beside it."""
        own = set(filter(packages.is_package, tree.regular))
        rest = Tree(tree.root, [name for name in tree.names if name not in own])
        target = self.target(rest)
        count = _count(rest)
        total = _Result(
            {target.platform.name} if count else set(), count, list(check.check(rest, target))
        )
        for name in sorted(own):
            part = replace(self, path=tree.root / name).anything()
            total.platforms |= part.platforms
            total.files += part.files
            total.findings += packages.inside(name, part.findings)
        return total

    def package(self, tree: Tree) -> _Result:
        is_wheel = packages.is_wheel(self.path.name)
        target = self.target(tree, is_app=not is_wheel)
        if self.platform is None and is_wheel:
            target = wheels.own_target(target, self.path.name)
        elif self.platform is None:
            # An app chooses its own oldest Android.
            target = target.having(
                api=max([target.platform.api, *(file.android_api for file in tree.elves.values())])
            )
        return self.result(
            tree, target, packages.check(tree, target, self.path, every_abi=self.platform is None)
        )

    def target(self, tree: Tree, step: Step | None = None, *, is_app: bool = False) -> Target:
        platform = self.platform or (step.platform if step else self.best_fit(tree, is_app))
        own = Target.of(platform, step.recipe if step else None)
        return replace(own, soc=self.soc or own.soc, kernels=[*own.kernels, *self.kernels])

    def best_fit(self, tree: Tree, is_app: bool) -> Platform:
        """The platform that a wheel is tagged for, or else that most of the files are for."""
        tag = self.path.stem.rpartition("-")[2] if packages.is_wheel(self.path.name) else ""
        machines = Counter(file.machine for file in tree.elves.values())
        for name in tree.regular:
            if isinstance(file := tree.binary(name), StaticArchive):
                machines.update(file.members_by_machine.keys())
        is_x86 = (
            "x86_64" in tag if tag not in ("", "any") else machines["x86_64"] > machines["aarch64"]
        )
        arch = "x86_64" if is_x86 and not is_app else "aarch64"
        systems = Counter(file.system for file in tree.elves.values())
        if (
            is_app
            or tag.startswith("android")
            or ("linux" not in tag and systems["android"] > systems["linux"])
        ):
            android = catalog.load_platform("android-aarch64", self.context.project)
            return msgspec.structs.replace(android, name=f"android-{arch}", arch=arch)
        return catalog.load_platform(f"linux-{arch}", self.context.project)

    def result(self, tree: Tree, target: Target, found: Iterable[Finding]) -> _Result:
        findings = list(found)
        nested = any(map(packages.is_package, tree.regular))
        if self.soc and not (nested or ascend.is_used(tree) or hexagon.is_used(tree)):
            cause = f"has no Hexagon or AscendC code to check against {self.soc}"
            findings.append(
                Finding("warning", "no-device-code", ".", cause, "give the files that hold it")
            )
        return _Result({target.platform.name}, _count(tree), findings)


def _count(tree: Tree) -> int:
    return sum(bool(tree.binary(name)) or packages.is_package(name) for name in tree.regular)


def _is_bundle(folder: Path) -> bool:
    """Web apps and others have a manifest.json too."""
    with suppress(OSError, ValueError, RecursionError, AttributeError):
        return bool(
            json.loads((folder / MANIFEST).read_bytes()).keys() >= {"format", "build", "files"}
        )
    return False
