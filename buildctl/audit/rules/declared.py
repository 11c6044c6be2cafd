"""Checks what a recipe declares about its bundle, under `checks` and `device`."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterator

from buildctl.audit import ar, symbols
from buildctl.audit.binary import mapped
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, listing
from buildctl.audit.loader import Loader
from buildctl.audit.tree import FileTree
from buildctl.core import files
from buildctl.core.units import format_size, parse_size
from buildctl.recipe.checks import Checks
from buildctl.recipe.model import Recipe

_FEATURE_DROPPED = (
    "turn its feature on; code that only registers itself must be linked with --whole-archive"
)


def check(loader: Loader, recipe: Recipe) -> Iterator[Finding]:
    """Check each of the recipe's declarations."""
    tree = loader.tree
    checks = recipe.checks
    yield from _check_files(tree, checks)
    yield from _check_contents(loader, checks)
    for name in tree.names:
        if posixpath.basename(name) in recipe.device.libraries:
            cause = "would hide the device's own copy, which `device.libraries` promises"
            yield Finding("error", "device-library", name, cause, "leave it out of the bundle")
    if checks.max_size:
        yield from _check_size(tree, parse_size(checks.max_size, "checks.max-size"))


def matching(names: Collection[str], pattern: str) -> list[str]:
    """Return the names that match a glob. A name that is the very pattern is the only match."""
    if pattern in names:
        return [pattern]
    if set(pattern).isdisjoint("*?["):
        return []
    return fnmatch.filter(names, pattern)


def matching_paths(names: Collection[str], pattern: str) -> list[str]:
    """Return the files that match a glob, and those in the folders that match it."""
    return matching(names, pattern) + matching(names, f"{pattern.rstrip('/')}/*")


def _check_files(tree: FileTree, checks: Checks) -> Iterator[Finding]:
    # Files that are not audited, such as licences, may be asked for too.
    everything = files.names(tree.root)
    for key, patterns in (("files", checks.files), ("firmware", checks.firmware)):
        for pattern in patterns:
            if not matching_paths(everything, pattern):
                yield _missing_file(pattern, key)


def _check_contents(loader: Loader, checks: Checks) -> Iterator[Finding]:
    tree = loader.tree
    for key, demands, rule in (
        ("symbols", checks.symbols, _check_symbols),
        ("loads", checks.loads, _check_loads),
        ("strings", checks.strings, _check_strings),
    ):
        for pattern, wanted in demands.items():
            real_names = map(tree.follow, matching(tree.names, pattern))
            names = sorted({name for name in real_names if name})
            if names:
                yield from rule(loader, pattern, names, wanted)
            else:
                yield _missing_file(pattern, key)


def _missing_file(pattern: str, key: str) -> Finding:
    cause = f"is not in the bundle, and `checks.{key}` asks for it"
    return Finding("error", "missing-file", pattern, cause, "install it, or add it under `bundle`")


def _check_symbols(
    loader: Loader, pattern: str, names: list[str], wanted: list[str]
) -> Iterator[Finding]:
    defined: set[str] = set()
    is_stripped = False
    for name in names:
        file = loader.tree.binary(name)
        if isinstance(file, Elf):
            defined |= symbols.defined(file)
            is_stripped |= not any(section.kind == "SHT_SYMTAB" for section in file.sections)
        elif isinstance(file, ar.StaticArchive):
            defined |= ar.defined_symbols(file)
    missing = [symbol for symbol in wanted if not matching(defined, symbol)]
    if missing:
        cause = f"does not define {listing(missing, 12)}, which `checks.symbols` asks for"
        remedy = _FEATURE_DROPPED
        if is_stripped:
            remedy += "; it is stripped, so only what it exports can be seen"
        yield Finding("error", "missing-symbol", pattern, cause, remedy)


def _check_loads(
    loader: Loader, pattern: str, names: list[str], wanted: list[str]
) -> Iterator[Finding]:
    loaded: set[str] = set()
    for name in names:
        if name in loader.files:
            loaded.update(need.library for need in loader.load(name).needs)
    missing = [library for library in wanted if not matching(loaded, library)]
    if missing:
        cause = f"does not load {listing(missing, 12)}, which `checks.loads` asks for"
        remedy = "link it after -Wl,--no-as-needed: the linker drops a library that nothing calls"
        yield Finding("error", "not-loaded", pattern, cause, remedy)


def _check_strings(
    loader: Loader, pattern: str, names: list[str], wanted: list[str]
) -> Iterator[Finding]:
    missing = wanted
    for name in names:
        with mapped(loader.tree.root / name) as data:
            missing = [text for text in missing if data.find(text.encode()) < 0]
    if missing:
        texts = listing((f"`{text}`" for text in missing), 12)
        cause = f"does not hold the text {texts}, which `checks.strings` asks for"
        yield Finding("error", "missing-text", pattern, cause, _FEATURE_DROPPED)


def _check_size(tree: FileTree, budget: int) -> Iterator[Finding]:
    sizes = {name: (tree.root / name).stat().st_size for name in tree.regular}
    total = sum(sizes.values())
    if total > budget:
        largest = max(sizes, key=sizes.__getitem__)
        cause = (
            f"is the largest file ({format_size(sizes[largest])}) of a bundle that takes "
            f"{format_size(total)}; `checks.max-size` allows {format_size(budget)}"
        )
        remedy = "strip or leave out files, or raise the budget"
        yield Finding("error", "too-large", largest, cause, remedy)
