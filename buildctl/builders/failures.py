"""From the output of a failed command to an error that shows the cause, and says what to do about it."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.core.errors import BuildctlError
from buildctl.isolation import sandbox
from buildctl.recipe.reading import shown

if TYPE_CHECKING:
    from buildctl.builders.workspace import Workspace

_MAX_LINES = 30
_FIRST_SIGN = re.compile(
    r"CMake Error|\berror\b[: ]|\bError:|undefined reference|^Traceback|^ERROR|^Killed"
)
_NINJA = re.compile(r"\[\d+/\d+\] |ninja: build stopped")
_PATH = re.compile(r"""(?<![\w.:/])/[\w.+-]+(?:/[\w.+@-]+)+|(?<=["'])/[^"'\n]+(?=["'])""")
_REMEDIES = {
    r"No space left on device|Disk quota exceeded": "the disk is full: free some space, or run `buildctl gc`",
    r"Killed signal terminated|\[code=137\]|^Killed|virtual memory exhausted|out of memory": (
        "a compiler was killed, most likely for lack of memory: run again with fewer --jobs"
    ),
    r"(?i)a build has no network|resolve (host|proxy)|Network is unreachable|name resolution|download failed": (
        "a build has no network, so that it is the same every time: make the download one of the recipe's `sources`,"
        " or name the CMake file that pins it under the source's `prefetch`"
    ),
    r"Read-only file system": "a build may write only in its own folders: point that output at $(build) or $(install)",
    r"is not a full path": "list the compiler and its sysroot under the platform's `toolchain.folders`",
    r"command not found|: not found$|Could not find \w+ using the following|Could NOT find (BISON|FLEX|Doxygen)": (
        "a build has only a short list of this machine's programs: name others under `packages: {conda: [...]}`"
    ),
    r"Could NOT find|Could not find a package configuration file|fatal error: \S+: No such file": (
        "a build sees none of this machine's libraries: add what is missing under `needs` or `conan`"
    ),
}
_TELLING_ANYWHERE = 3
"""The first signs count wherever they are printed; the others also come from probes that may well fail."""


def explain(workspace: "Workspace", title: str, status: int, output: str) -> BuildctlError:
    excerpt = _excerpt(output.splitlines())
    remedy = _remedy(workspace, excerpt, output)
    for name in workspace.step.recipe.sources:
        if (local := workspace.step.local.get(f"sources.{name}")) and local.kind == "folder":
            original = shown(workspace.supplies.trees[local.digest].root)
            excerpt = excerpt.replace(f"{workspace.source(name)}/", f"{original}/")
    return BuildctlError(
        f"{title} failed for {workspace.step.title}",
        detail=excerpt or f"it printed nothing, and ended with status {status}",
        remedy="\n".join(
            filter(
                None,
                [remedy, f"the whole log is {workspace.log}; `buildctl shell` opens the build"],
            )
        ),
    )


def _excerpt(lines: list[str]) -> str:
    if failed := [number for number, line in enumerate(lines) if line.startswith("FAILED: ")]:
        # The line after it is the command, which is long, and is in the log.
        rest = lines[failed[0] + 2 :]
        lines = [
            lines[failed[0]],
            *rest[: next((n for n, line in enumerate(rest) if _NINJA.match(line)), None)],
        ]
        if len(lines) <= _MAX_LINES:
            return "\n".join(line[:500] for line in lines)
    first = next(
        (number for number, line in enumerate(lines) if _FIRST_SIGN.search(line)),
        len(lines) - _MAX_LINES,
    )
    start = max(first - (0 if lines[first:] and "CMake Error" in lines[max(first, 0)] else 3), 0)
    return "\n".join([line[:500] for line in lines[start:] if line.strip()][:_MAX_LINES])


def _remedy(workspace: "Workspace", excerpt: str, output: str) -> str:
    for path in map(Path, _PATH.findall(excerpt)) if workspace.is_sandboxed else ():
        if os.path.isfile(path) and sandbox.is_hidden(path, [workspace.root, *workspace.visible]):  # noqa: PTH113
            return (
                f"the sandbox hides {path}, which is not declared: make it one of the recipe's `sources`"
                " or, for a compiler or a sysroot, list it under the platform's `toolchain.folders`"
            )
    if f"{workspace.root}/home/" in excerpt:
        return "a build has an empty home folder of its own: make the file that it wants one of the recipe's `sources`"
    for number, (sign, remedy) in enumerate(_REMEDIES.items()):
        if re.search(
            sign, excerpt + (output[-4000:] if number < _TELLING_ANYWHERE else ""), re.MULTILINE
        ):
            return remedy
    return ""
