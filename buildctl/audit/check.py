"""Audits a bundle's files, or those of any folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from buildctl.audit import packages, rules
from buildctl.audit.findings import Finding, ordered
from buildctl.audit.rules import ascend, declared, paths
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree
from buildctl.core import files
from buildctl.recipe.layout import LICENSES, is_payload
from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform


def check_tree(
    tree: Path,
    platform: Platform,
    recipe: Recipe | None = None,
    *,
    build_paths: Sequence[str] = (),
    system_libraries: Sequence[Path] = (),
) -> list[Finding]:
    """Audit a staged bundle, and return the findings with the errors first.

    `build_paths` are folders of this machine, which no file should name. `system_libraries` are
    the folders that hold the platform's own libraries: the sysroot's and the toolchain's.
    """
    target = AuditTarget.of(platform, recipe)
    target = replace(target, build_paths=build_paths, system_libraries=system_libraries)
    return ordered(check(payload(tree, recipe), target, recipe))


def payload(folder: Path, recipe: Recipe | None) -> FileTree:
    """Return the files of a bundle that are meant for the device."""
    names = [name for name in files.names(folder) if is_payload(name)]
    names = [name for name in names if name.partition("/")[0] != LICENSES]
    firmware = []
    if recipe:
        for pattern in recipe.checks.firmware:
            firmware += declared.matching_paths(names, pattern)
    return FileTree(folder, names, firmware=firmware)


def check(tree: FileTree, target: AuditTarget, recipe: Recipe | None = None) -> Iterator[Finding]:
    """Apply every rule to a folder's files, and to the packages among them."""
    nested = packages.names_in(tree)
    # The kernels that are asked for are in the tree's own libraries, or else in its packages.
    own_target = target
    nested_target = replace(target, kernels=())
    if nested and not ascend.is_used(tree):
        own_target, nested_target = nested_target, own_target

    yield from rules.check(tree, own_target)
    for name in nested:
        yield from packages.check_nested(tree.root, name, nested_target)
    yield from paths.check_links(tree, "error" if recipe else "warning")
    yield from paths.check_install_prefix(tree, target.platform.arch)
    if recipe:
        yield from declared.check(rules.loader_for(tree, target), recipe)
