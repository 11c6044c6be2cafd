"""This module joins the runs that the recipe's `batch` names, where they can share one."""

import os
import re
from collections.abc import Hashable, Sequence
from fnmatch import translate
from functools import cache
from glob import escape as literal

from buildctl.builders.batching import batches
from buildctl.builders.batching.includes import CompiledSource, SearchPath
from buildctl.builders.batching.kept import KeptAnswers
from buildctl.builders.batching.ninja_file import unescape
from buildctl.builders.batching.runs import ConfiguredBuild, Run, grouped
from buildctl.builders.batching.survey import Survey
from buildctl.core.errors import UsageError
from buildctl.recipe import lookups
from buildctl.recipe.text import place_of

_STATIC = re.compile(r"\bstatic\b")
_OBJECT_NAME = re.compile(r"""[^\s/"';]+\.o\b""")


def join(build: ConfiguredBuild, kept: KeptAnswers, globs: list[str], runs: list[Run]) -> list[Run]:
    """Return the runs, with batches in the place of some."""
    workspace = build.workspace
    folders = tuple(f"{workspace.source(name)}/" for name in workspace.step.folders)
    system_folders = build.answers.implicit("includeDirectories")
    survey = Survey(build.files, system_folders, _generated_names(build))
    search_path = cache(lambda flags: SearchPath(survey, build.folder, unescape(flags)))
    joined = []
    for group in _groups(build, globs, runs):
        command = group[0].command
        # A macro on the command line could make names static unnoticed.
        if len(group) == 1 or _STATIC.search(" ".join(command)):
            joined += group
            continue
        flags = f"{command.includes} {command.flags}"
        owners = {}
        for run in group:
            owners[CompiledSource(os.path.normpath(run.source), search_path(flags))] = run
        most_bytes = batches.MOST_BYTES_IF_PINNED
        if any(source.path.startswith(folders) for source in owners):
            most_bytes = batches.MOST_BYTES_IN_FOLDER
        for sources in batches.neighbourhoods(list(owners)):
            for places, text in _batches(kept, sources, flags, most_bytes):
                members = [owners[sources[place]] for place in places]
                edges = tuple(member.edges[0] for member in members)
                joined.append(members[0]._replace(edges=edges, batch=os.fsdecode(text)))
    return joined


def _batches(
    kept: KeptAnswers, sources: Sequence[CompiledSource], flags: str, most_bytes: int
) -> list[tuple[list[int], bytes]]:
    """Return each batch as the places of its sources, and as its text unless it has only one."""
    paths = [source.path for source in sources]
    generated = sorted(sources[0].search.survey.generated_names)
    question = (*paths, flags, most_bytes, *generated)
    answer = kept.get(question, list[tuple[list[int], bytes]])
    if answer is None:
        answer = []
        for batch in batches.choose(sources, most_bytes):
            text = batches.text(batch) if len(batch) > 1 else ""
            answer.append(([sources.index(each) for each in batch], os.fsencode(text)))
        kept.put(question, answer, set(paths).union(*(each.reading.paths for each in sources)))
    return answer


def _groups(build: ConfiguredBuild, globs: list[str], runs: list[Run]) -> list[list[Run]]:
    """Group the runs that may be batched by their command and by what takes their objects."""
    patterns = [_pattern(build, glob) for glob in globs]
    named_objects = _named_objects(build)

    def kind(run: Run) -> Hashable:
        edge = run.edges[0]
        takers = build.graph.takers[edge.outputs[0]]
        may_batch = (
            run.command.language == "C"
            and any(pattern.match(os.path.normpath(run.source)) for pattern in patterns)
            and unescape(edge.outputs[0]).rpartition("/")[2] not in named_objects
            and all(taker.rule == "phony" or "_LINKER__" in taker.rule for taker in takers)
        )
        return (edge.rule, run.command, *takers) if may_batch else edge

    return grouped(runs, kind)


def _pattern(build: ConfiguredBuild, glob: str) -> re.Pattern[str]:
    """Return what one of the recipe's globs matches, which must be at least one file."""
    paths = {name: literal(path) for name, path in build.workspace.paths.items()}
    first_source = next(iter(build.workspace.step.recipe.sources))
    whole = f"{paths[f'sources.{first_source}']}/{glob}"
    if glob.startswith("$("):
        whole = lookups.finish(glob, paths)
    pattern = re.compile(translate(whole.replace("**/", "*")))
    if not any(map(pattern.match, build.files.paths)):
        raise UsageError(
            f"no file matches {glob}",
            place=place_of(glob),
            remedy="write a glob within the first source, such as src/*.c,"
            " or begin it with $(sources.NAME)",
        )
    return pattern


def _generated_names(build: ConfiguredBuild) -> set[str]:
    names: set[str] = set()
    for edge in build.graph.edges:
        if edge.rule == "CUSTOM_COMMAND":
            names.update(unescape(name).rpartition("/")[2] for name in edge.outputs)
    return names


def _named_objects(build: ConfiguredBuild) -> set[str]:
    """Return the objects that a command or an install rule asks for by name."""
    texts = []
    for edge in set(build.graph.edges).difference(build.compiles):
        for name in ("COMMAND", "LINK_LIBRARIES", "POST_BUILD"):
            texts.append(edge.variables.get(name, ""))
    for path in build.files.paths:
        if path.endswith("/cmake_install.cmake"):
            texts.append(os.fsdecode(build.files.read(path)))
    words = [word for word in " ".join(texts).split() if ".o" in word]
    return set(_OBJECT_NAME.findall(" ".join(words)))
