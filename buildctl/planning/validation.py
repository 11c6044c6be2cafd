"""This module checks the steps in a manifest, which anyone may have written.

They must follow a recipe's rules, and have the form that planning gives them.
"""

import re
from collections.abc import Iterable
from graphlib import TopologicalSorter

from msgspec.structs import replace

from buildctl.bundle.manifest import Manifest
from buildctl.core import documents
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.recipe import constraints, roles
from buildctl.recipe.roles import CondaRole, Role
from buildctl.recipe.step import Step

_NAME = r"[A-Za-z0-9][\w.+-]{0,63}"
_FILE_NAME = r"(?!\.\.?$)[^/\0]{1,255}"
_LOOKUP = r"\$\([^\0]*"
_FORMS = {
    "name": _NAME,
    "digest": r"[0-9a-fA-F]{64}",
    "commit": r"[0-9a-f]{40}|[0-9a-f]{64}",
    "file name": _FILE_NAME,
    "role": roles.pattern(_NAME),
    "conda package": r"[\w-]+/\w[\w.+!=-]*-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2)",
    "git address": r"(?!-|\w+::)[^\0\n]+",
    "look-up": _LOOKUP,
    "toolchain file": f"{_LOOKUP}|{_FILE_NAME}",
}


def steps_of(manifest: Manifest, name: str) -> dict[str, Step]:
    """Return the checked steps by id, each after its dependencies. The bundle's own is last."""
    own_id = manifest.build.id
    steps = manifest.dependencies | {own_id: manifest.build}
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
    sorter = TopologicalSorter({step_id: step.dependencies for step_id, step in steps.items()})
    order = [step_id for step_id in sorter.static_order() if step_id != own_id]
    return {step_id: steps[step_id] for step_id in [*order, own_id]}


def _check(step: Step) -> None:
    """Decoding the manifest has already checked the types and patterns of the recipe's model."""
    if b"\\u0000" in documents.compact(step).replace(b"\\\\", b""):
        raise UsageError("it has text with a NUL character")
    _check_forms(step)
    _check_recipe(step)
    for role in _required_roles(step):
        if role not in step.local:
            raise UsageError(f"it lacks {role}")
    has_tools = CondaRole.HOST in step.conda and CondaRole.TOOLS in step.conda
    has_stages = sorted(step.stages) == sorted(step.recipe.cmake.stages)
    if not (has_tools and has_stages):
        raise UsageError("its tools or its stages are incomplete")


def _check_forms(step: Step) -> None:
    """Check whatever becomes a path or a program's argument, and is plain text in the model."""
    _require("name", [step.host, *step.recipe.sources, *step.stages, *step.tools])
    _require("name", [*step.sdks, *step.conda, *step.versions])
    _require("file name", [step.title])
    _require("look-up", step.recipe.bundle.values())
    _require("toolchain file", [step.platform.toolchain.file])
    _require("role", step.local)
    for local in step.local.values():
        _require("digest", [local.digest])
        if local.name or local.kind == "file":
            _require("file name", [local.name])
    for sdk in step.sdks.values():
        _require("digest", [sdk.digest])
    for packages in step.conda.values():
        for package in packages:
            _require("digest", [package.sha256])
            _require("conda package", [package.file])
    for wheel in step.pypi:
        _require("digest", [wheel.sha256])
        _require("file name", [wheel.file])
    for source in step.remote_sources.values():
        if source.git:
            _require("commit", [source.commit])
            _require("git address", [source.git])
        else:
            _require("digest", [source.sha256])
        if source.pypi:
            _require("file name", [source.file])


def _require(form: str, values: Iterable[str]) -> None:
    for value in values:
        if not re.fullmatch(_FORMS[form], value, re.ASCII):
            raise UsageError(f"{value[:200]!r} is no {form}")


def _check_recipe(step: Step) -> None:
    paths = [source.path for source in step.recipe.sources.values() if source.path]
    paths += step.platform.toolchain.folders
    if paths:
        raise UsageError(f"it names the path {paths[0]!r}")
    # The rules are for a recipe whose local sources still have their paths.
    sources = dict(step.recipe.sources)
    for name, source in sources.items():
        if step.local_source(name):
            sources[name] = replace(source, path=".")
    constraints.check(replace(step.recipe, sources=sources), place="")


def _required_roles(step: Step) -> list[Role]:
    """Return the local inputs that the rest of the step counts on."""
    required = []
    for name, source in step.recipe.sources.items():
        for number in range(len(source.patches)):
            required.append(roles.patch(name, number))
    conan = step.recipe.conan
    if conan and (conan.index or not step.conan_lock):
        required.append(roles.CONAN_INDEX)
    if conan and conan.conanfile:
        required.append(roles.CONANFILE)
    if not step.platform.toolchain.file.startswith("$("):
        required.append(roles.TOOLCHAIN)
    return required
