"""This module lists what a step takes from the network, as downloads that can run side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from buildctl.core import digests
from buildctl.inputs import conda, pypi, sources
from buildctl.inputs.supplies import Supplies
from buildctl.recipe import roles
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import Download, Step
from buildctl.store.context import Context

PARALLEL = 6

Downloads = dict[str, Callable[[], object]]
"""Each download has a name that is the same wherever the same thing is wanted."""


def downloads_of(
    context: Context, step: Step, supplies: Supplies, *, everything: bool = False
) -> Downloads:
    """Return a step's downloads. `everything` adds what a build fetches only on demand."""
    found: Downloads = {}
    for role, packages in step.conda.items():
        if everything or not role.is_on_demand:
            found[digests.of_data(packages)] = partial(install, context, step, role)
    for name, source in step.recipe.sources.items():
        if not step.local_source(name):
            found[digests.of_data(source)] = partial(sources.obtain, context, step, name, supplies)
    for download in step.downloads:
        found[digests.of_data(download)] = partial(_fetch_pinned, context, step, download)
    for wheel in step.pypi:
        found[wheel.sha256] = partial(pypi.fetch, context, wheel)
    if step.recipe.conan:
        found[f"conan {step.id}"] = partial(_fetch_conan, context, step, supplies)
    return found


def run_all(downloads: Downloads) -> None:
    """Run downloads side by side. The first failure ends the rest."""
    threads = ThreadPoolExecutor(PARALLEL)
    try:
        for future in as_completed([threads.submit(each) for each in downloads.values()]):
            future.result()
    except BaseException as failure:
        threads.shutdown(wait=isinstance(failure, Exception), cancel_futures=True)
        raise


def install(context: Context, step: Step, role: CondaRole) -> None:
    """Install the step's conda packages with this role."""
    titles = {
        CondaRole.TOOLCHAIN: f"the compiler for {step.platform.name}",
        CondaRole.CLANG: "clang",
        CondaRole.TOOLS: "make, patchelf and bubblewrap",
        CondaRole.HOST: "the build machine's compiler",
        CondaRole.EMULATOR: "qemu",
    }
    conda.install(context, step.conda[role], titles.get(role, f"the {role} of {step.recipe.name}"))


def _fetch_pinned(context: Context, step: Step, download: Download) -> None:
    from buildctl.inputs.project_downloads import fetching

    fetching.fetch(context, step.recipe, download)


def _fetch_conan(context: Context, step: Step, supplies: Supplies) -> None:
    from buildctl.inputs.conan import fetching

    assert step.recipe.conan
    paths = {role: supplies.trees[local.digest].root for role, local in step.local.items()}
    remotes = {name: supplies.address(url) for name, url in step.recipe.conan.remotes.items()}
    fetching.fetch(context, step, paths.get(roles.CONAN_INDEX), paths.get(roles.CONANFILE), remotes)
