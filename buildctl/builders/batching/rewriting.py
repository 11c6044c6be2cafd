"""This module turns the chosen batches and precompiled headers into statements for Ninja."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from buildctl.builders.batching.ninja_file import Edge, escape, statement, unescape
from buildctl.builders.batching.precompiled import PrecompiledHeader
from buildctl.builders.batching.runs import COMPILER, FOLDER, ConfiguredBuild, Run

_SCRIPTS = ("recover.sh", "rejected.sh")
# A run that succeeds in silence starts no script, which counts when all come from the cache.
_RULE = f"""rule buildctl
  command = BUILDCTL_OBJECT=$out BUILDCTL_ON_FAILURE={FOLDER}/rejected.sh $
    {COMPILER} -MD -MT $out -MF $out.d -o $out -c $FAST >$out.messages 2>&1; $
    status=$$?; test $$status = 0 && test -s $out && test ! -s $out.messages || $
    bash {FOLDER}/recover.sh $$status $out $HEADER $in -- {COMPILER}
  depfile = $out.d
  deps = gcc
  description = Building $WHAT $out
"""


def write_scripts(build: ConfiguredBuild) -> None:
    """Write the scripts that deal with a failed run."""
    for name in _SCRIPTS:
        script = Path(__file__).with_name(name).read_text()
        build.workspace.write(build.folder / FOLDER / name, script, executable=True)


def rewrite(
    build: ConfiguredBuild, runs: Sequence[Run], headers: Sequence[PrecompiledHeader]
) -> tuple[str, dict[Edge, str]]:
    """Return the text that goes before that of CMake's file, and the new texts of its edges."""
    added = _RULE
    header_of = {}
    for header in headers:
        path, text = _header_statement(build, header)
        added += text
        header_of.update(dict.fromkeys(header.users, path))
    changed = _dropped(build, [edge for run in runs for edge in run.edges[1:]])
    for run in runs:
        if run.batch or run in header_of:
            changed[run.edges[0]] = _run_statement(build, run, header_of.get(run, ""))
    return added, changed


def _header_statement(build: ConfiguredBuild, header: PrecompiledHeader) -> tuple[str, str]:
    command = header.users[0].command
    suffix, kind = (".hpp", "c++-header") if command.language == "CXX" else (".h", "c-header")
    path = build.write([header.text, *command], suffix, header.text)
    if build.answers.compiler(command.language)["id"] == "Clang":
        # The header would otherwise hold the times of its files, and could not be cached.
        command = command._replace(flags=f"{command.flags} -Xclang -fno-pch-timestamp")
    own = {"WHAT": "precompiled header", "FAST": f"-x {kind} {path}", "HEADER": kind}
    return path, statement([f"{path}.gch"], "buildctl", [path], command.variables | own)


def _run_statement(build: ConfiguredBuild, run: Run, header: str) -> str:
    first = run.edges[0]
    what = "object"
    inputs = [*(edge.inputs[0] for edge in run.edges), "|"]
    # Ninja quotes only $in and $out for the shell.
    fast = escape(shlex.quote(unescape(first.inputs[0])))
    if run.batch:
        what = f"{len(run.edges)} files as"
        fast = build.write([first.outputs[0]], ".c", run.batch)
        inputs.append(fast)
    if header:
        fast = f"-include {header} {fast}"
        inputs.append(f"{header}.gch")
    inputs += ["||", *first.order_only]
    own = {"WHAT": what, "FAST": fast, "HEADER": "-"}
    variables = first.variables | run.command.variables | own
    return statement(first.outputs, "buildctl", inputs, variables)


def _dropped(build: ConfiguredBuild, edges: list[Edge]) -> dict[Edge, str]:
    """Return the texts that take the edges out, and their objects from whatever links them."""
    changed = dict.fromkeys(edges, "")
    objects = {edge.outputs[0] for edge in edges}
    for taker in {taker for name in objects for taker in build.graph.takers[name]}:
        inputs = [name for name in taker.inputs if name not in objects]
        changed[taker] = statement(taker.outputs, taker.rule, inputs, taker.variables)
    return changed
