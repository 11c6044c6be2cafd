"""This hook of the build back end writes the commit into a wheel or an sdist of buildctl.

A bundle's provenance names that commit, so that the same buildctl can be installed again.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STAMP = "buildctl/commit.txt"
INSTALLED = ("buildctl", "recipes", "toolchains", "pyproject.toml")


class CommitHook(BuildHookInterface):
    """This stamps what is built from a checkout. An archive or an sdist is stamped already."""

    scratch = None

    def initialize(self, version, build_data):
        """Put a file with the commit in the place of the checkout's own."""
        if version == "editable" or not (Path(self.root, ".git").exists() and shutil.which("git")):
            return
        commit = self._git("rev-parse", "--verify", "HEAD")
        if not commit:
            return
        if self._git("status", "--porcelain", "--", *INSTALLED):
            commit += " modified"
        self.scratch = tempfile.TemporaryDirectory()
        stamp = Path(self.scratch.name, "commit.txt")
        stamp.write_text(f"{commit}\n")
        build_data["force_include"][str(stamp)] = STAMP

    def finalize(self, version, build_data, artifact_path):
        """Remove that file."""
        if self.scratch:
            self.scratch.cleanup()

    def _git(self, *words):
        done = subprocess.run(["git", "-C", self.root, *words], capture_output=True, text=True)
        return done.stdout.strip()
