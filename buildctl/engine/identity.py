"""This module tells one state of buildctl from another, which its version alone cannot."""

import re
from importlib import metadata

from buildctl.bundle.provenance import Builder
from buildctl.core import files
from buildctl.engine import results
from buildctl.inputs import checkouts

# `git archive` and hatch_build.py write the commit into this file.
_STAMP = files.PACKAGE / "commit.txt"
_STAMPED = re.compile(r"([0-9a-f]{40,64})( modified)?\n")


def of_this_buildctl() -> Builder:
    """Return what a provenance says of the buildctl that is running."""
    commit, is_modified = _commit()
    return Builder(metadata.version("buildctl"), results.fingerprint(), commit, is_modified)


def _commit() -> tuple[str, bool]:
    stamp = _STAMP.exists() and _STAMPED.fullmatch(_STAMP.read_text())
    if stamp:
        return stamp[1], bool(stamp[2])
    top = files.PACKAGE.parent
    if not (top / ".git").exists():
        return "", False
    is_modified = checkouts.has_changes(top, "buildctl", "recipes", "toolchains", "pyproject.toml")
    return checkouts.commit_at(top), is_modified
