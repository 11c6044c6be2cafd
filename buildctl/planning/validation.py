"""A manifest is anyone's file. Its steps are held to a recipe's rules, and to the form that planning gives them."""

import re
from collections.abc import Iterable, Iterator
from graphlib import TopologicalSorter

from msgspec.structs import replace

from buildctl.bundle.manifest import Manifest
from buildctl.core import documents
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.recipe import rules
from buildctl.recipe.model import Source
from buildctl.recipe.step import Step

_NAME = r"[A-Za-z0-9][\w.+-]{0,63}"
_FORMS = {
    "name": _NAME,
    "digest": r"[0-9a-fA-F]{64}",
    "commit": r"[0-9a-f]{40}|[0-9a-f]{64}",
    "file name": r"(?!\.\.?$)[^/\0]{1,255}",
    "role": rf"toolchain|conan\.(index|conanfile)|(files|folders)\.\d+|sources\.{_NAME}|patches\.{_NAME}\.\d+",
    "conda package": r"[\w-]+/\w[\w.+!=-]*-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2)",
    "git address": r"(?!-|\w+::)[^\0\n]+",
    "look-up": r"\$\([^\0]*",
    "toolchain file": r"\$\([^\0]*|(?!\.\.?$)[^/\0]{1,255}",
}


def steps_of(manifest: Manifest, name: str) -> dict[str, Step]:
    """By id, each after all that it depends on; the bundle's own is the last."""
    steps = manifest.dependencies | {manifest.build.id: manifest.build}
    try:
        for step_id, step in steps.items():
            _check(step)
            # An id covers those of the dependencies, so this rules out cycles too.
            if step.id != step_id or not steps.keys() >= set(step.dependencies):
                raise UsageError(
                    f"the dependencies of {manifest.build.title} are not those that it lists"
                )
    except UsageError as error:
        raise BuildctlError(
            f"the manifest of {name} is not one that this buildctl would write: {error.brief}",
            remedy="get the bundle again, or use the buildctl that built it",
        ) from error
    order = TopologicalSorter({step_id: step.dependencies for step_id, step in steps.items()})
    own = manifest.build.id
    return {step_id: steps[step_id] for step_id in order.static_order() if step_id != own} | {
        own: manifest.build
    }


def _check(step: Step) -> None:
    # Decoding the manifest has checked the types and patterns of the recipe's model.
    if b"\\u0000" in documents.compact(step).replace(b"\\\\", b""):
        raise UsageError("it has text with a NUL character")
    for form, values in _texts(step):
        for value in values:
            if not re.fullmatch(_FORMS[form], value, re.ASCII):
                raise UsageError(f"{value[:200]!r} is no {form}")
    recipe = step.recipe
    if (
        stray := [source.path for source in recipe.sources.values() if source.path]
        + step.platform.toolchain.folders
    ):
        raise UsageError(f"it names the path {stray[0]!r}")
    local = {
        name: replace(s, path=".")
        for name, s in recipe.sources.items()
        if f"sources.{name}" in step.local
    }
    rules.check(replace(recipe, sources=recipe.sources | local), "")
    for name in _roles(step):
        if name not in step.local:
            raise UsageError(f"it lacks {name}")
    if not step.conda.keys() >= {"host", "tools"} or sorted(step.stages) != sorted(
        recipe.cmake.stages
    ):
        raise UsageError("its tools or its stages are incomplete")


def _texts(step: Step) -> Iterator[tuple[str, Iterable[str]]]:
    """Whatever becomes a path or a program's argument, and is plain text in the model."""
    remote: list[Source] = [
        s for name, s in step.recipe.sources.items() if f"sources.{name}" not in step.local
    ]
    packages = [package for group in step.conda.values() for package in group]
    yield (
        "name",
        [
            step.host,
            *step.recipe.sources,
            *step.stages,
            *step.tools,
            *step.sdks,
            *step.conda,
            *step.versions,
        ],
    )
    yield "role", step.local
    yield (
        "digest",
        [each.digest for each in step.local.values()] + [pin.digest for pin in step.sdks.values()],
    )
    yield "digest", [each.sha256 for each in packages] + [each.sha256 for each in step.pypi]
    yield "digest", [source.sha256 for source in remote if not source.git]
    yield "commit", [source.commit for source in remote if source.git]
    yield "git address", [source.git for source in remote if source.git]
    yield (
        "file name",
        [
            step.title,
            *(each.name for each in step.local.values() if each.name or each.kind == "file"),
        ],
    )
    yield (
        "file name",
        [each.file for each in step.pypi] + [source.file for source in remote if source.pypi],
    )
    yield "conda package", [each.file for each in packages]
    yield "look-up", step.recipe.bundle.values()
    yield "toolchain file", [step.platform.toolchain.file]


def _roles(step: Step) -> Iterator[str]:
    """The local inputs that the rest of the step counts on."""
    for name, source in step.recipe.sources.items():
        yield from (f"patches.{name}.{number}" for number in range(len(source.patches)))
    if conan := step.recipe.conan:
        yield from ["conan.index"] if conan.index or not step.conan_lock else []
        yield from ["conan.conanfile"] if conan.conanfile else []
    if not step.platform.toolchain.file.startswith("$("):
        yield "toolchain"
