"""What a recipe declares about its bundle."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterator

from buildctl.audit import ar, symbols
from buildctl.audit.binary import mapped
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, some
from buildctl.audit.loader import Loader
from buildctl.audit.tree import Tree
from buildctl.core.files import names as names_in
from buildctl.core.units import format_size, parse_size
from buildctl.recipe.model import Recipe

_DROPPED = (
    "turn its feature on; code that only registers itself must be linked with --whole-archive"
)


def check(loader: Loader, recipe: Recipe) -> Iterator[Finding]:
    tree, checks = loader.tree, recipe.checks
    # Files that are not audited, such as licences, may be asked for too.
    everything = names_in(tree.root)
    for pattern in checks.files:
        if not _has(everything, pattern) and not _has(everything, f"{pattern.rstrip('/')}/*"):
            yield _absent(pattern, "files")
    for key, declared, rule in (
        ("symbols", checks.symbols, _symbols),
        ("loads", checks.loads, _loads),
        ("strings", checks.strings, _strings),
    ):
        for pattern, wanted in declared.items():
            names = [pattern] if pattern in tree.names else fnmatch.filter(tree.names, pattern)
            files = sorted(set(filter(None, map(tree.follow, names))))
            yield from rule(loader, pattern, files, wanted) if files else [_absent(pattern, key)]
    for name in tree.names:
        if posixpath.basename(name) in recipe.device.libraries:
            cause = "would hide the device's own copy, which `device.libraries` promises"
            yield Finding("error", "device-library", name, cause, "leave it out of the bundle")
    if checks.max_size:
        yield from _size(tree, parse_size(checks.max_size, "checks.max-size"))


def _has(names: Collection[str], pattern: str) -> bool:
    return pattern in names or (
        bool(set(pattern) & set("*?[")) and bool(fnmatch.filter(names, pattern))
    )


def _absent(pattern: str, key: str) -> Finding:
    cause = f"is not in the bundle, and `checks.{key}` asks for it"
    return Finding("error", "missing-file", pattern, cause, "install it, or add it under `bundle`")


def _symbols(
    loader: Loader, pattern: str, files: list[str], wanted: list[str]
) -> Iterator[Finding]:
    defined: set[str] = set()
    stripped = False
    for file in map(loader.tree.binary, files):
        if isinstance(file, Elf):
            defined |= symbols.defined(file)
            stripped |= not any(section.kind == "SHT_SYMTAB" for section in file.sections)
        elif isinstance(file, ar.StaticArchive):
            defined |= ar.defined_symbols(file)
    if missing := [symbol for symbol in wanted if not _has(defined, symbol)]:
        cause = f"does not define {some(missing, 12)}, which `checks.symbols` asks for"
        hint = "; it is stripped, so only what it exports can be seen" if stripped else ""
        yield Finding("error", "missing-symbol", pattern, cause, _DROPPED + hint)


def _loads(loader: Loader, pattern: str, files: list[str], wanted: list[str]) -> Iterator[Finding]:
    loaded = {link.library for name in files if name in loader.files for link in loader.load(name)}
    if missing := [library for library in wanted if not _has(loaded, library)]:
        cause = f"does not load {some(missing, 12)}, which `checks.loads` asks for"
        remedy = "link it after -Wl,--no-as-needed: the linker drops a library that nothing calls"
        yield Finding("error", "not-loaded", pattern, cause, remedy)


def _strings(
    loader: Loader, pattern: str, files: list[str], wanted: list[str]
) -> Iterator[Finding]:
    missing = wanted
    for name in files:
        with mapped(loader.tree.root / name) as data:
            missing = [text for text in missing if data.find(text.encode()) < 0]
    if missing:
        cause = f"does not hold the text {some((f'`{text}`' for text in missing), 12)}, which `checks.strings` asks for"
        yield Finding("error", "missing-text", pattern, cause, _DROPPED)


def _size(tree: Tree, budget: int) -> Iterator[Finding]:
    sizes = {name: (tree.root / name).stat().st_size for name in tree.regular}
    if (total := sum(sizes.values())) > budget:
        largest = max(sizes, key=sizes.__getitem__)
        cause = (
            f"is the largest file ({format_size(sizes[largest])}) of a bundle that takes {format_size(total)}; "
            f"`checks.max-size` allows {format_size(budget)}"
        )
        yield Finding(
            "error", "too-large", largest, cause, "strip or leave out files, or raise the budget"
        )
