"""This module checks what a recipe must satisfy beyond the types of its fields."""

import re
from pathlib import PurePosixPath

from buildctl.core.errors import UsageError, suggest
from buildctl.core.units import parse_size
from buildctl.recipe.layout import LICENSES, RECORDS
from buildctl.recipe.model import CMake, Recipe, Source
from buildctl.recipe.text import place_of

_KINDS_OF_SOURCE = ("path", "url", "pypi", "git")
_KINDS_WITH_FIELD = {
    "sha256": ("url", "pypi"),
    "mirrors": ("url",),
    "file": ("pypi",),
    "tag": ("git",),
    "commit": ("git",),
    "submodules": ("git",),
}
_ADDRESS = re.compile(
    r"(https?|file|mirror)://([^/\[\]]*@)?([\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?([/?].*)?", re.ASCII
)


def check(recipe: Recipe, place: str) -> None:
    """Refuse a resolved recipe that cannot be built. `place` stands for the recipe as a whole."""
    if not (recipe.sources or recipe.bundle):
        raise UsageError(
            "the recipe has no `sources`", place=place, remedy="add one, such as `main: {path: .}`"
        )
    source_by_folder: dict[str, str] = {}
    for name, source in recipe.sources.items():
        _check_source(name, source)
        other = source_by_folder.setdefault(source.folder or name, name)
        if other != name:
            raise UsageError(
                f"sources `{other}` and `{name}` want the same folder", place=place_of(name)
            )
    _check_license_texts(recipe)
    for destination in recipe.bundle:
        check_destination(destination, place_of(destination))
    _check_cmake(recipe.cmake)
    if recipe.revision < 0:
        raise UsageError("`revision` cannot be negative", place=place, remedy="count it up from 1")
    for name, test in recipe.tests.items():
        if not test.run:
            raise UsageError(
                f"test `{name}` runs nothing",
                place=place_of(name),
                remedy="name a program under `run`",
            )
    if recipe.checks.max_size:
        parse_size(recipe.checks.max_size, place_of(recipe.checks.max_size))


def check_destination(path: str, place: str) -> None:
    """Refuse a path that leads out of the bundle, or onto one of buildctl's own files."""
    if _leads_outside(path):
        raise UsageError(
            f"`{path}` lies outside the bundle", place=place, remedy="write it like bin/runner"
        )
    parts = PurePosixPath(path).parts
    if path == LICENSES or (parts and parts[0] in RECORDS):
        raise UsageError(
            f"`{parts[0]}` in a bundle is buildctl's own",
            place=place,
            remedy="put the file elsewhere",
        )


def _check_license_texts(recipe: Recipe) -> None:
    projects = set(recipe.sources)
    for source in recipe.sources.values():
        projects.update(source.contains)
    for source in recipe.sources.values():
        for name in source.license_of:
            if name not in projects:
                raise UsageError(
                    f"`license-of` names `{name}`, which is no source and is contained in none",
                    place=place_of(name),
                    remedy=suggest(name, projects),
                )


def _check_cmake(cmake: CMake) -> None:
    for stage in (cmake, *cmake.stages.values()):
        for flag in [*stage.flags, *stage.accepts]:
            if not flag.isprintable() or set(flag) & set(";[]"):
                raise UsageError(
                    f"CMake cannot pass on a flag with `;`, a bracket or a line break: {flag!r}",
                    place=place_of(flag),
                    remedy="put it into a header, and name that with -include",
                )
    for_one_stage = [*cmake.targets, *cmake.components, *cmake.accepts]
    if cmake.stages and for_one_stage:
        misplaced = for_one_stage[0]
        raise UsageError(f"`{misplaced}` belongs to one of the stages", place=place_of(misplaced))


def _check_source(name: str, source: Source) -> None:
    def wrong(brief: str, remedy: str) -> UsageError:
        return UsageError(f"source `{name}` {brief}", place=place_of(name), remedy=remedy)

    kinds = [kind for kind in _KINDS_OF_SOURCE if getattr(source, kind)]
    if len(kinds) != 1:
        raise wrong(
            "needs exactly one of `path`, `url`, `pypi` and `git`", "give one, and only one"
        )
    (kind,) = kinds
    for field, fitting_kinds in _KINDS_WITH_FIELD.items():
        if getattr(source, field) and kind not in fitting_kinds:
            raise wrong(f"has `{field}`, which means nothing beside `{kind}`", f"remove `{field}`")
    if source.url and not source.sha256:
        raise wrong("has no `sha256`", "add the digest that `sha256sum FILE` prints")
    for url in [source.url, *source.mirrors]:
        if url and not _ADDRESS.fullmatch(url):
            raise wrong(
                f"has `{url}`, which is no address", "write it like https://example.com/name.tar.gz"
            )
    if source.git and not (source.tag or source.commit):
        raise wrong("has no `tag` or `commit`", "add one of them")
    for path in [*source.prefetch, *source.license_files, *(source.submodules or [])]:
        if _leads_outside(path):
            raise wrong(
                f"names `{path}`, which lies outside it", "give a path from the source's top folder"
            )


def _leads_outside(path: str) -> bool:
    return path.startswith("/") or ".." in PurePosixPath(path).parts
