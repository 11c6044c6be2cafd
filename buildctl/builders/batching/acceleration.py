"""This module makes a faster Ninja file from CMake's, which it leaves as it is.

It has the batches that the recipe asks for and the precompiled headers that pay. The longest
compiles come first.
"""

from pathlib import Path

from buildctl.builders.batching import precompiled, rewriting
from buildctl.builders.batching.kept import KeptAnswers
from buildctl.builders.batching.ninja_file import Edge
from buildctl.builders.batching.runs import ConfiguredBuild
from buildctl.builders.workspace import Workspace
from buildctl.recipe.model import Stage

FILE = "buildctl.ninja"
_SECONDS_OF_CPP_HEADERS = 0.9
_BYTES_OF_C_A_SECOND = 32_000
_BYTES_OF_CPP_A_SECOND = 12_000


def prepare(workspace: Workspace, folder: Path, stage: Stage) -> None:
    """Write FILE into a build folder that CMake has just configured."""
    build = ConfiguredBuild(workspace, folder)
    kept = KeptAnswers(build)
    rewriting.write_scripts(build)
    runs = build.plain_runs(stage.targets)
    if stage.batch:
        from buildctl.builders.batching import grouping

        runs = grouping.join(build, kept, stage.batch, runs)
    headers = [] if stage.precompile is False else precompiled.choose(build, kept, runs)
    kept.save()
    added, changed = rewriting.rewrite(build, runs, headers)

    times = {edge: _seconds(build, edge) for edge in build.compiles}
    for run in runs:
        times[run.edges[0]] = sum(times[edge] for edge in run.edges)
    # Of the edges that are equally far from the end of the build, Ninja starts the first.
    longest_first = sorted(build.compiles, key=lambda edge: -times[edge])
    texts = [changed.get(edge, edge.text) for edge in longest_first]
    replacements = changed | dict(zip(build.compiles, texts, strict=True))
    workspace.write(folder / FILE, added + build.graph.text(replacements))


def _seconds(build: ConfiguredBuild, edge: Edge) -> float:
    """Return a guess at the time that a source takes, which only decides when it starts."""
    size = build.files.size(build.source(edge))
    if edge.rule.startswith("CXX"):
        return _SECONDS_OF_CPP_HEADERS + size / _BYTES_OF_CPP_A_SECOND
    return size / _BYTES_OF_C_A_SECOND
