"""This command writes a recipe for an existing CMake project."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.inputs import origins
from buildctl.inputs.project_downloads import addresses
from buildctl.recipe import catalog, compilers
from buildctl.store.context import Context, opened
from buildctl.workflows.new import drafting


class NewRecipe(Record, frozen=True):
    """This is the recipe that has been written."""

    path: Path
    name: str
    version: str
    notes: list[str] = []
    """Each note names a guess or a choice that deserves a look."""


def new(
    folder: Path | str = ".",
    *,
    origin: Path | str | None = None,
    tag: str | None = None,
    preset: str | None = None,
    compiler: str | None = None,
    downloads: Sequence[str] = (),
    may_fetch: Callable[[str], bool] | None = None,
    wheel: bool = True,
    configure: bool = True,
    context: Context | None = None,
) -> NewRecipe:
    """Write FOLDER/recipe.yaml for the project there, or for the one that `origin` names.

    `origin` is an archive's path or address, or a git repository. With `configure`, CMake is run
    in a build's sandbox to learn more. The project may then fetch what matches `downloads`, and
    `may_fetch` is asked about any other address. With `wheel`, a scikit-build-core project gets a
    recipe for its wheel. No recipe is ever replaced.
    """
    folder = expand_home(folder)
    if context:
        folder = context.project / folder
    for suffix in catalog.SUFFIXES:
        existing = folder / f"recipe{suffix}"
        if os.path.lexists(existing):
            raise UsageError(f"{existing} exists already", remedy="edit it, or move it away")
    if tag and not origin:
        raise UsageError("--tag needs a repository", remedy="name one with --from")
    compiler = compilers.normalise(compiler)
    addresses.check_patterns(downloads)

    with opened(context) as context, ExitStack() as stack:
        source, files = {"path": "."}, folder
        if origin:
            scratch = stack.enter_context(context.store.scratch())
            source, files = origins.obtain(context, str(origin), tag, folder, scratch)
        draft = drafting.from_files(
            folder / "recipe.yaml", files, source, preset, may_be_wheel=wheel
        )
        draft.compiler = compiler
        draft.downloads = list(downloads)
        folder.mkdir(parents=True, exist_ok=True)
        draft.path.touch(exist_ok=False)
        try:
            # These two kinds would have much more to fetch and build before CMake could run.
            if configure and not (draft.conanfile or draft.is_wheel):
                from buildctl.workflows.new import completing

                completing.complete(context, draft, may_fetch)
            draft.finish()
        except BaseException:
            # Half a recipe would only stand in the way of the next try.
            draft.path.unlink()
            raise
    return NewRecipe(draft.path, draft.name, draft.version, draft.notes)
