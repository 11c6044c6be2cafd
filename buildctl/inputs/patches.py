"""Applying a recipe's patches. `git apply` does it, which never guesses and never writes outside the folder."""

import os
from pathlib import Path

from buildctl.core import process
from buildctl.core.errors import BuildctlError
from buildctl.inputs import git
from buildctl.recipe.text import place_of


def apply(content: bytes, name: str, folder: Path) -> None:
    """A source that has the change already, as a newer one may, is left as it is."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    # A patch's own headers end in CR LF only if an editor or a checkout converted the whole file.
    if (
        any(line.startswith(b"@@ ") and line.endswith(b"@@\r") for line in content.split(b"\n"))
        or b"\r\n+++ " in content
    ):
        content = content.replace(b"\r\n", b"\n")
    content += b"" if content.endswith(b"\n") else b"\n"
    environment = git.environment(folder) | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }

    def attempt(*words: str) -> process.Finished:
        command = ["git", "apply", "--whitespace=nowarn", "--ignore-whitespace", *words, "-"]
        return process.run(command, env=environment, cwd=folder, feed=content, check=False)

    # The reverse is tried first, because a patch that only adds lines may well apply a second time.
    if attempt("--reverse", "--check").status and (applied := attempt()).status:
        raise BuildctlError(
            f"the patch {name} does not apply to {folder.name}",
            place=place_of(name),
            detail=applied.stderr.strip()[-2000:],
            remedy="make the patch anew against this version of the source, with `git diff` or `diff -ru a b`",
        )
