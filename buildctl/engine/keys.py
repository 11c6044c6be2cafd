"""This module tells the inputs that are compiled from those that only decide what is packed.

It names what to leave out, so a field that is added later counts as compiled until it is named.
"""

from typing import Any

from buildctl.core import digests, documents
from buildctl.engine import results
from buildctl.engine.job import Job
from buildctl.recipe import roles

_ONLY_PACKED_IN_RECIPE = (
    *("bundle", "checks", "description", "device", "license"),
    *("private", "profile", "revision", "tests", "version"),
)
_ONLY_PACKED_IN_SOURCE = (
    *("contains", "license", "license-files", "license-of", "private", "purl"),
    *("restricted", "terms", "version"),
)
_ONLY_PACKED_IN_PLATFORM = ("description", "glibc", "libraries")
_CODE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".S")


def compile_inputs(job: Job) -> dict[str, Any]:
    """Return everything that decides what a job's build leaves in its work folder."""
    step = job.step
    inputs: dict[str, Any] = documents.plain(step)
    recipe = inputs["recipe"] = _without(inputs["recipe"], _ONLY_PACKED_IN_RECIPE)
    for name, source in recipe.get("sources", {}).items():
        recipe["sources"][name] = _without(source, _ONLY_PACKED_IN_SOURCE)
    inputs["platform"] = _without(inputs["platform"], _ONLY_PACKED_IN_PLATFORM)
    inputs["local"] = {}
    for role, local in step.local.items():
        if not roles.is_bundled_file(role):
            inputs["local"][role] = [local.digest, local.name, local.executable]
    inputs["stages"] = list(step.cmake_stages)
    if step.recipe.wheel:
        inputs["device"] = step.recipe.device.libraries
    # Dependencies count by what they made, so one that was rebuilt to the same files stops here.
    inputs["needs"] = [result.outcome.payload for result in job.needs.values()]
    inputs["tools"] = {name: result.outcome.payload for name, result in job.tools.items()}
    inputs["buildctl"] = results.fingerprint()
    return inputs


def checkout_key(job: Job) -> str:
    """Return a key that two builds share if they differ only in C, C++ and assembly files."""
    inputs = compile_inputs(job)
    for name in job.step.folders:
        role = roles.source(name)
        entries = job.supplies.trees[job.step.local[role].digest].entries
        others = sorted(path for path in entries if not path.endswith(_CODE))
        inputs["local"][role] = ascii([(path, entries[path]) for path in others])
    return digests.of_data(inputs)


def _without(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
