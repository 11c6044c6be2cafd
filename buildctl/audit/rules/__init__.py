"""The rules that hold for native files wherever they are: in a bundle, a folder or a package."""

from collections.abc import Iterator

from buildctl.audit import chips
from buildctl.audit.findings import Finding
from buildctl.audit.loader import Loader
from buildctl.audit.rules import ascend, fitness, hexagon, loading, paths
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree


def check(tree: FileTree, target: AuditTarget) -> Iterator[Finding]:
    """Apply the rules to the files of a tree."""
    if hexagon.is_used(tree):
        target = target.with_libraries(chips.load("hexagon").libraries)
    if ascend.is_used(tree):
        target = target.with_libraries(chips.load("ascend").libraries)
    yield from fitness.check(tree, target.platform)
    yield from loading.check(loader_for(tree, target), target)
    yield from paths.check_search_paths(tree, target)
    yield from paths.check_build_paths(tree, target.build_paths)
    yield from hexagon.check(tree, target)
    yield from ascend.check(tree, target)


def loader_for(tree: FileTree, target: AuditTarget) -> Loader:
    """Return a loader that has the environment which the recipe gives its programs."""
    library_path = target.bundle_paths("LD_LIBRARY_PATH", ":")
    preload = target.bundle_paths("LD_PRELOAD", ": ")
    return Loader(tree, target.platform, library_path, preload)
