"""What a recipe must satisfy beyond the types of its fields."""

import re
from pathlib import PurePosixPath

from buildctl.core.errors import UsageError
from buildctl.core.units import parse_size
from buildctl.recipe.layout import LICENSES, RECORDS
from buildctl.recipe.model import Recipe, Source
from buildctl.recipe.text import place_of

_FIELDS_OF = {
    "path": (),
    "url": ("sha256", "mirrors"),
    "pypi": ("sha256", "file"),
    "git": ("tag", "commit", "submodules"),
}
_ADDRESS = re.compile(
    r"(https?|file|mirror)://([^/\[\]]*@)?([\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?([/?].*)?", re.ASCII
)


def check(recipe: Recipe, place: str) -> None:
    if not (recipe.sources or recipe.bundle):
        raise UsageError(
            "the recipe has no `sources`", place=place, remedy="add one, such as `main: {path: .}`"
        )
    folders: dict[str, str] = {}
    for name, source in recipe.sources.items():
        _check_source(name, source)
        if (other := folders.setdefault(source.folder or name, name)) != name:
            raise UsageError(
                f"sources `{other}` and `{name}` want the same folder", place=place_of(name)
            )
    for destination in recipe.bundle:
        check_destination(destination, place_of(destination))
    for stage in (recipe.cmake, *recipe.cmake.stages.values()):
        for flag in [*stage.flags, *stage.accepts]:
            if not flag.isprintable() or set(flag) & set(";[]"):
                raise UsageError(
                    f"CMake cannot pass on a flag with `;`, a bracket or a line break: {flag!r}",
                    place=place_of(flag),
                    remedy="put it into a header, and name that with -include",
                )
    if recipe.cmake.stages and (
        misplaced := [*recipe.cmake.targets, *recipe.cmake.components, *recipe.cmake.accepts]
    ):
        raise UsageError(
            f"`{misplaced[0]}` belongs to one of the stages", place=place_of(misplaced[0])
        )
    if recipe.revision < 0:
        raise UsageError("`revision` cannot be negative", place=place, remedy="count it up from 1")
    for name in (name for name, test in recipe.tests.items() if not test.run):
        raise UsageError(
            f"test `{name}` runs nothing", place=place_of(name), remedy="name a program under `run`"
        )
    if recipe.checks.max_size:
        parse_size(recipe.checks.max_size, place_of(recipe.checks.max_size))


def check_destination(path: str, place: str) -> None:
    parts = PurePosixPath(path).parts
    if path.startswith("/") or ".." in parts:
        raise UsageError(
            f"`{path}` lies outside the bundle", place=place, remedy="write it like bin/runner"
        )
    if path == LICENSES or (parts and parts[0] in RECORDS):
        raise UsageError(
            f"`{parts[0]}` in a bundle is buildctl's own",
            place=place,
            remedy="put the file elsewhere",
        )


def _check_source(name: str, source: Source) -> None:
    def wrong(brief: str, remedy: str) -> UsageError:
        return UsageError(f"source `{name}` {brief}", place=place_of(name), remedy=remedy)

    kinds = [kind for kind in _FIELDS_OF if getattr(source, kind)]
    if len(kinds) != 1:
        raise wrong(
            "needs exactly one of `path`, `url`, `pypi` and `git`", "give one, and only one"
        )
    for field in {field for fields in _FIELDS_OF.values() for field in fields} - set(
        _FIELDS_OF[kinds[0]]
    ):
        if getattr(source, field):
            raise wrong(
                f"has `{field}`, which means nothing beside `{kinds[0]}`", f"remove `{field}`"
            )
    if source.url and not source.sha256:
        raise wrong("has no `sha256`", "add the digest that `sha256sum FILE` prints")
    for url in filter(None, [source.url, *source.mirrors]):
        if not _ADDRESS.fullmatch(url):
            raise wrong(
                f"has `{url}`, which is no address", "write it like https://example.com/name.tar.gz"
            )
    if source.git and not (source.tag or source.commit):
        raise wrong("has no `tag` or `commit`", "add one of them")
    for path in [*source.prefetch, *source.license_files, *(source.submodules or [])]:
        if path.startswith("/") or ".." in PurePosixPath(path).parts:
            raise wrong(
                f"names `{path}`, which lies outside it", "give a path from the source's top folder"
            )
