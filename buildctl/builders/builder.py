"""This is what the engine asks of a builder."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from buildctl.builders.workspace import Workspace


class Builder(Protocol):
    """A builder compiles a step's sources, one stage after another."""

    @property
    def stages(self) -> Sequence[str]:
        """Return the names of the stages in order. A recipe with a single one calls it ""."""

    def configure(self, stage: str) -> None:
        """Prepare a stage's unused build folder, and refuse whatever cannot work."""

    def build(self, stage: str) -> None:
        """Compile a stage."""

    def install(self, stage: str) -> None:
        """Put a stage's results under the workspace's `installed` folder."""


def choose(workspace: Workspace, defines: Mapping[str, str]) -> Builder:
    """Return the builder for the workspace's recipe. `defines` lead CMake to conan's packages."""
    if workspace.step.recipe.wheel:
        from buildctl.builders.wheel import WheelBuilder

        return WheelBuilder(workspace, workspace.step.recipe.wheel, defines)
    from buildctl.builders.cmake import CMakeBuilder

    return CMakeBuilder(workspace, defines)
