"""This module makes a faster Ninja file from CMake's, which it leaves as it is.

The longest compiles come first. If the recipe asks, there are also batches and precompiled headers.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from buildctl.builders.batching.ninja_file import Edge, NinjaFile, unescape
from buildctl.builders.workspace import Workspace
from buildctl.recipe.model import Stage

FILE = "buildctl.ninja"
_COMPILING_RULE = re.compile(r"(C|CXX)_COMPILER__")
_SECONDS_OF_CPP_HEADERS = 0.9
_BYTES_OF_C_A_SECOND = 32_000
_BYTES_OF_CPP_A_SECOND = 12_000


def prepare(workspace: Workspace, build: Path, stage: Stage) -> None:
    """Write FILE into a build folder that CMake has just configured."""
    graph = NinjaFile(workspace.real(build), build)
    compiles = [edge for edge in graph.edges if _COMPILING_RULE.match(edge.rule)]
    times = {edge: _seconds(workspace, build, edge) for edge in compiles}
    changed: dict[Edge, str] = {}
    added = ""
    if stage.batch or stage.precompile:
        from buildctl.builders.batching.rewriting import Rewrite

        rewrite = Rewrite(workspace, build, stage, graph)
        for run in rewrite.apply(compiles):
            times[run[0]] = sum(times[edge] for edge in run)
        changed, added = rewrite.changed, rewrite.added

    # Of the edges that are equally far from the end of the build, Ninja starts the first.
    longest_first = sorted(compiles, key=lambda edge: -times[edge])
    texts = [changed.get(edge, edge.text) for edge in longest_first]
    replacements = changed | dict(zip(compiles, texts, strict=True))
    workspace.write(build / FILE, added + graph.text(replacements))


def _seconds(workspace: Workspace, build: Path, edge: Edge) -> float:
    """Return a guess at the time that a source takes, which only decides when it starts."""
    path = os.path.join(build, unescape(edge.inputs[0]))  # noqa: PTH118
    # `Workspace.real` is too slow for thousands of paths, and a wrong size only changes the order.
    real = path.replace(str(workspace.root), str(workspace.world.folder), 1)
    size = 0
    with suppress(OSError):
        size = os.stat(real).st_size  # noqa: PTH116
    if edge.rule.startswith("CXX"):
        return _SECONDS_OF_CPP_HEADERS + size / _BYTES_OF_CPP_A_SECOND
    return size / _BYTES_OF_C_A_SECOND
