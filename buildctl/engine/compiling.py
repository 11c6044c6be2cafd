"""Laying out a work folder, or bringing a kept one up to date, and running the builders in it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from buildctl.builders import cmake, conan, incremental, programs
from buildctl.builders.workspace import Workspace
from buildctl.bundle.manifest import Component
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError
from buildctl.engine import fetching
from buildctl.engine.dependencies import Dependencies
from buildctl.inputs import conda, sources


@dataclass(frozen=True)
class Built:
    """What conan added to the build."""

    components: list[Component] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)
    licenses: dict[str, Path] = field(default_factory=dict)


def compile_step(workspace: Workspace, dependencies: Dependencies, inputs: dict[str, Any]) -> Built:
    edited = {f"sources.{name}" for name in incremental.folders(workspace)}
    shape = digests.of_data(
        [
            inputs
            | {
                "local": {
                    role: local for role, local in inputs["local"].items() if role not in edited
                }
            },
            workspace.root,
            workspace.visible,
            programs.locations(),
        ]
    )
    while True:
        files.write(workspace.log, b"")
        try:
            built = _attempt(workspace, dependencies, shape)
        except BuildctlError:
            if not programs.demanded(workspace):
                raise
        else:
            if not programs.demanded(workspace):
                workspace.check_unchanged()
                return built
        # Even a build that went on without the program must not differ from one on a machine that has it.
        for role in programs.demanded(workspace):
            fetching.install(workspace.context, workspace.step, role)
        workspace.context.store.discard(workspace.root)


def _attempt(workspace: Workspace, dependencies: Dependencies, shape: str) -> Built:
    step = workspace.step
    for role in programs.ON_DEMAND:
        # Installing what is installed checks that it is still whole.
        if role in step.conda and conda.is_installed(workspace.context, step.conda[role]):
            fetching.install(workspace.context, step, role)
    state = incremental.resume(workspace, shape)
    if state and step.recipe.conan and not conan.is_installed(workspace):
        state = None
    built, defines = Built(), {}
    # conan has no use for the sources, so they are unpacked meanwhile.
    with ThreadPoolExecutor(1) as background:
        if state is None:
            _lay_out(workspace, dependencies)
        placed = background.map(
            partial(_place, workspace), step.recipe.sources if state is None else ()
        )
        files.remove(workspace.root / "install")
        if step.recipe.conan:
            installed = conan.install(workspace)
            built, defines = (
                Built(installed.components, installed.libraries, installed.licenses),
                installed.defines,
            )
        list(placed)
    if step.recipe.wheel:
        from buildctl.builders import wheel

        wheel.build(workspace, defines)
        return built
    stages = cmake.stages(step)
    never_used = set(step.recipe.cmake.defines)
    for number, (name, stage) in enumerate(stages.items(), 1):
        if state is None:
            unused = cmake.configure(workspace, name, stage, defines)
            # A define that the stages share need only be used by one of them.
            never_used &= unused
            own = {key for key in unused if key not in step.recipe.cmake.defines}
            cmake.reject_unused(
                workspace, name, own | (never_used if number == len(stages) else set())
            )
            state = incremental.snapshot(workspace, shape)
        try:
            cmake.build(workspace, name, stage, state.edited if state else ())
        except BuildctlError:
            _keep(workspace, state)
            raise
        cmake.install(workspace, name, stage)
    _keep(workspace, state)
    return built


def _keep(workspace: Workspace, state: incremental.State | None) -> None:
    if state and not programs.demanded(workspace):
        # A full disk must not hide the compiler's error; without a state, the next build is simply a clean one.
        with suppress(OSError):
            incremental.save(workspace, state)


def _lay_out(workspace: Workspace, dependencies: Dependencies) -> None:
    context, root = workspace.context, workspace.root
    context.store.discard(root)
    for folder in (root / "home", root / "tmp", root / "tools", workspace.needs):
        folder.mkdir(parents=True)
    programs.install(workspace)
    programs.install_python(workspace)
    dependencies.unpack(workspace)


def _place(workspace: Workspace, name: str) -> None:
    sources.place(
        workspace.context, workspace.step, name, workspace.supplies, workspace.source(name)
    )
