"""This module runs the preprocessor on openings, unless the last build has already done so."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from buildctl.builders.batching import preprocessed
from buildctl.builders.batching.kept import Kept
from buildctl.builders.batching.ninja_file import statement
from buildctl.builders.batching.preprocessed import Effect, OutputReader
from buildctl.builders.batching.runs import COMPILER, FOLDER, Command, ConfiguredBuild
from buildctl.core import digests

# Only a fault of the code may end a probe early. Otherwise the bundle would depend on the machine.
_RULE = f"""builddir = {FOLDER}
rule probe
  command = {COMPILER} -w -v -E -dD $in >$out 2>$out.messages $
    || BUILDCTL_OBJECT=/dev/null {FOLDER}/rejected.sh $out || {{ cat $out.messages; false; }}
  description = Looking at the headers of $in
"""
_SEARCH_LIST = re.compile(
    r'(?s)#include "..." search starts here:\n#include <...> search starts here:\n(.*?)End of'
)
# CMake's own files and temporary ones get new names in every build.
_PASSING_FILE = re.compile(rf"/(?:CMakeFiles|\.cmake|{re.escape(FOLDER)})/")


class Probe(NamedTuple):
    """This is a question about the lines that some sources begin with."""

    command: Command
    folders: tuple[str, ...]
    """Headers were taken to be looked for in these first, which the compiler has to confirm."""
    lines: tuple[str, ...]
    guards: tuple[str, ...]


class _Answer(Struct):
    effects: list[Effect]
    files: list[tuple[bytes, str]]
    """Each file that was read, and is not part of the toolchain, stands here with its digest."""


class Prober:
    """This answers the probes of one build."""

    def __init__(self, build: ConfiguredBuild) -> None:
        self._build = build
        self._kept = Kept(build.kept_file(".probes"), _Answer)

    def effects(self, probes: Sequence[Probe]) -> dict[Probe, list[Effect]]:
        """Return, for each probe, the effects of those of its lines that can be precompiled."""
        found = {}
        for probe in probes:
            answer = self._kept.get(self._key(probe))
            if answer and self._still_holds(answer):
                found[probe] = answer.effects
        unanswered = [probe for probe in probes if probe not in found]
        guards = {guard for probe in unanswered for guard in probe.guards}
        reader = OutputReader(self._build.files, guards)
        for probe, output in zip(unanswered, self._preprocess(unanswered), strict=True):
            answer = self._answer(probe, output, reader)
            self._kept.put(self._key(probe), answer)
            found[probe] = answer.effects
        self._kept.save()
        return found

    def _preprocess(self, probes: list[Probe]) -> list[str]:
        """Run the probes side by side, and return the paths of their outputs."""
        if not probes:
            return []
        build = self._build
        text = _RULE
        outputs = []
        for probe in probes:
            suffix = ".cpp" if probe.command.language == "CXX" else ".c"
            source = build.write([self._key(probe)], suffix, preprocessed.probe(probe.lines))
            text += statement([f"{source}.i"], "probe", [source], probe.command.variables)
            outputs.append(f"{build.folder}/{source}.i")
        command = ["ninja", "-f", build.write(["probes"], ".ninja", text)]
        build.workspace.run(command, title="building", cwd=build.folder, may_compile=False)
        return outputs

    def _answer(self, probe: Probe, path: str, reader: OutputReader) -> _Answer:
        files = self._build.files
        output = files.read(path)
        search_list = _SEARCH_LIST.search(os.fsdecode(files.read(f"{path}.messages")))
        searched = [line[1:] for line in search_list[1].splitlines()] if search_list else []
        if not search_list or tuple(searched[: len(probe.folders)]) != probe.folders:
            return _Answer([], [])
        pinned = tuple(f"{folder}/" for folder in self._build.workspace.pinned_folders)
        own = []
        for read in preprocessed.files_read(output):
            if not os.path.normpath(read).startswith(pinned):
                own.append((os.fsencode(read), files.digest(read)))
        return _Answer(reader.effects(output), own)

    def _still_holds(self, answer: _Answer) -> bool:
        digest_of = self._build.files.digest
        return all(digest_of(os.fsdecode(path)) == digest for path, digest in answer.files)

    def _key(self, probe: Probe) -> str:
        return digests.of_bytes(f"{self._surroundings} {probe!a}".encode())

    @cached_property
    def _surroundings(self) -> str:
        """Return a digest that covers the names of all files, since a new one may hide a header."""
        workspace = self._build.workspace
        temporary = f"{workspace.root}/tmp/"
        names = []
        for path in self._build.files.paths:
            if not (path.startswith(temporary) or _PASSING_FILE.search(path)):
                names.append(path)
        environment = [workspace.step.recipe.environment, workspace.step.private_environment]
        return digests.of_data([workspace.toolchain_digest, environment, names])
