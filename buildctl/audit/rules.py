"""The rules that hold for native files wherever they are: in a bundle, a folder or a package."""

from collections.abc import Iterator

from buildctl.audit import ascend, chips, fitness, hexagon, libraries, paths, unresolved
from buildctl.audit.findings import Finding, Severity
from buildctl.audit.loader import Loader
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree


def check(
    tree: Tree, target: Target, *, absent: Severity = "error", astray: Severity = "error"
) -> Iterator[Finding]:
    """See `libraries.check` for the two severities."""
    for vendor, rules in (("hexagon", hexagon), ("ascend", ascend)):
        if rules.is_used(tree):
            target = target.having(chips.load(vendor).libraries)
    yield from fitness.check(tree, target.platform)
    loader = loader_for(tree, target)
    yield from libraries.check(loader, absent=absent, astray=astray)
    yield from unresolved.check(
        loader, target.symbols or (), "warning" if target.symbols is None else astray
    )
    yield from paths.check_search_paths(tree, target.platform.arch, target.build_paths)
    yield from (
        paths.check_contents(tree, target.build_paths)
        if target.build_paths
        else paths.guess_contents(tree)
    )
    yield from hexagon.check(tree, target)
    yield from ascend.check(tree, target)


def loader_for(tree: Tree, target: Target) -> Loader:
    return Loader(tree, target.platform, target.folders("LD_LIBRARY_PATH", ":"))
