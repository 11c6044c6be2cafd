"""Everything that a step takes from the network, as separate jobs that can run side by side."""

from collections.abc import Callable
from functools import partial

from buildctl.builders.programs import ON_DEMAND
from buildctl.core import digests
from buildctl.inputs import conda, pypi, sources
from buildctl.inputs.supplies import Supplies
from buildctl.recipe.step import Step
from buildctl.store.context import Context

PARALLEL = 6


def jobs(
    context: Context, step: Step, supplies: Supplies, *, everything: bool = False
) -> dict[str, Callable[[], object]]:
    """By a name that is the same for the same work. `everything` adds what a build fetches only on demand."""
    found: dict[str, Callable[[], object]] = {}
    for role, packages in step.conda.items():
        if everything or role not in ON_DEMAND:
            found[digests.of_data(packages)] = partial(install, context, step, role)
    for name, source in step.recipe.sources.items():
        if (local := step.local.get(f"sources.{name}")) is None or (everything and source.prefetch):
            found[digests.of_data([source, local])] = partial(
                sources.fetch, context, step, name, supplies
            )
    for wheel in step.pypi:
        found[wheel.sha256] = partial(pypi.fetch, context, wheel)
    if step.recipe.conan:
        found[f"conan {step.id}"] = partial(_fetch_conan, context, step, supplies)
    return found


def install(context: Context, step: Step, role: str) -> None:
    titles = {
        "toolchain": f"the compiler for {step.platform.name}",
        "tools": "make, patchelf and bubblewrap",
    }
    conda.install(
        context,
        step.conda[role],
        (titles | ON_DEMAND).get(role, f"the {role} of {step.recipe.name}"),
    )


def _fetch_conan(context: Context, step: Step, supplies: Supplies) -> None:
    from buildctl.builders import conan

    paths = {role: supplies.trees[local.digest].root for role, local in step.local.items()}
    assert step.recipe.conan
    remotes = {name: supplies.address(url) for name, url in step.recipe.conan.remotes.items()}
    conan.fetch(context, step, paths.get("conan.index"), paths.get("conan.conanfile"), remotes)
