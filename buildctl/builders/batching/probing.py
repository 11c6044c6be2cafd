"""This module runs the preprocessor on openings, unless the last build has already done so."""

import os
from collections.abc import Collection
from typing import NamedTuple

from buildctl.builders.batching import preprocessed
from buildctl.builders.batching.kept import KeptAnswers
from buildctl.builders.batching.ninja_file import statement
from buildctl.builders.batching.preprocessed import Effect, OutputReader
from buildctl.builders.batching.runs import COMPILER, FOLDER, Command, ConfiguredBuild

# Only a fault of the code may end a probe early. Otherwise the bundle would depend on the machine.
_RULE = f"""builddir = {FOLDER}
rule probe
  command = {COMPILER} -w -v -E -dD $in >$out 2>$out.messages $
    || BUILDCTL_OBJECT=/dev/null {FOLDER}/rejected.sh $out || {{ cat $out.messages; false; }}
  description = Looking at the headers of $in
"""
_SEARCH_LIST = '#include "..." search starts here:\n#include <...> search starts here:\n'


class Probe(NamedTuple):
    """This is a question about the lines that some sources begin with."""

    command: Command
    folders: tuple[str, ...]
    """Headers were taken to be looked for in these first, which the compiler has to confirm."""
    lines: tuple[str, ...]
    guards: tuple[str, ...]


def ask(
    build: ConfiguredBuild, kept: KeptAnswers, probes: Collection[Probe]
) -> dict[Probe, list[Effect]]:
    """Return, for each probe, the effects of those of its lines that can be precompiled."""
    answers = {}
    for probe in probes:
        effects = kept.get(probe, list[Effect])
        if effects is not None:
            answers[probe] = effects
    unanswered = [probe for probe in probes if probe not in answers]
    if not unanswered:
        return answers
    reader = OutputReader(build.files, {guard for probe in unanswered for guard in probe.guards})
    for probe, path in zip(unanswered, _preprocess(build, unanswered), strict=True):
        output = build.files.read(path)
        messages = os.fsdecode(build.files.read(f"{path}.messages"))
        answers[probe] = reader.effects(output) if _searches(messages, probe.folders) else []
        kept.put(probe, answers[probe], preprocessed.files_read(output))
    return answers


def _preprocess(build: ConfiguredBuild, probes: list[Probe]) -> list[str]:
    """Run the probes side by side, and return the paths of their outputs."""
    text = _RULE
    outputs = []
    for number, probe in enumerate(probes):
        suffix = ".cpp" if probe.command.language == "CXX" else ".c"
        source = build.write([f"probe {number}"], suffix, preprocessed.probe(probe.lines))
        text += statement([f"{source}.i"], "probe", [source], probe.command.variables)
        outputs.append(f"{build.folder}/{source}.i")
    command = ["ninja", "-f", build.write(["probes"], ".ninja", text)]
    build.workspace.run(command, title="building", cwd=build.folder, may_compile=False)
    return outputs


def _searches(messages: str, folders: tuple[str, ...]) -> bool:
    """Tell whether the compiler says that it looks for every header in these folders first."""
    listed = "".join(f" {folder}\n" for folder in folders)
    return _SEARCH_LIST + listed in messages
