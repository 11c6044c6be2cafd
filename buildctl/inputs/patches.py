"""This module applies a recipe's patches.

`git apply` does the work, because it never guesses and never writes outside the folder.
"""

import os
from pathlib import Path

from buildctl.core import process
from buildctl.core.errors import BuildctlError
from buildctl.inputs import git
from buildctl.recipe.text import place_of


def apply(content: bytes, name: str, folder: Path) -> None:
    """Apply a patch, unless the source has the change already, as a newer one may."""
    content = _as_git_wrote_it(content)
    # An archive of a submodule may still have a .git file, which leads nowhere.
    environment = git.plain_environment(folder) | {"GIT_DIR": os.devnull}

    def git_apply(*flags: str) -> process.Finished:
        command = ["git", "apply", "--whitespace=nowarn", "--ignore-whitespace", *flags, "-"]
        return process.run(command, env=environment, cwd=folder, feed=content, check=False)

    # The reverse is tried first, because a patch that only adds lines may well apply a second time.
    is_applied_already = git_apply("--reverse", "--check").status == 0
    if is_applied_already:
        return
    applied = git_apply()
    if applied.status:
        raise BuildctlError(
            f"the patch {name} does not apply to {folder.name}",
            place=place_of(name),
            detail=applied.stderr.strip()[-2000:],
            remedy="make the patch anew against this version of the source, "
            "with `git diff` or `diff -ru a b`",
        )


def _as_git_wrote_it(content: bytes) -> bytes:
    """Undo what an editor or a checkout on Windows does to a patch."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    hunk_headers = [line for line in content.split(b"\n") if line.startswith(b"@@ ")]
    # A patch's own headers end in CR LF only if the whole file was converted.
    if b"\r\n+++ " in content or any(header.endswith(b"@@\r") for header in hunk_headers):
        content = content.replace(b"\r\n", b"\n")
    return content.removesuffix(b"\n") + b"\n"
