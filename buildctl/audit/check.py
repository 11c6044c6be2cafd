"""The audit of a bundle's files, or of any folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from buildctl.audit import ascend, declared, packages, paths, rules
from buildctl.audit.findings import Finding, ordered
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree
from buildctl.core import files
from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform

RECORDS = ("licenses", "manifest.json", "recipe", "sbom.cdx.json")
"""What a bundle says about itself. The device loads none of it."""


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
    target = Target.of(platform, recipe)
    target = replace(target, build_paths=build_paths, system_libraries=system_libraries)
    return ordered(check(payload(tree), target, recipe))


def payload(folder: Path) -> Tree:
    return Tree(
        folder, [name for name in files.names(folder) if name.partition("/")[0] not in RECORDS]
    )


def check(tree: Tree, target: Target, recipe: Recipe | None = None) -> Iterator[Finding]:
    nested = [name for name in tree.regular if packages.is_package(name)]
    # The kernels that are asked for are in the tree's own libraries or else in its packages, not in both.
    without_kernels = replace(target, kernels=())
    packaged = bool(nested) and not ascend.is_used(tree)
    yield from rules.check(tree, without_kernels if packaged else target)
    for name in nested:
        yield from packages.check_nested(tree.root, name, target if packaged else without_kernels)
    yield from paths.check_links(tree, "error" if recipe else "warning")
    if recipe:
        yield from declared.check(rules.loader_for(tree, target), recipe)
