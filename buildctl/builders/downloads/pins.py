"""This module finds the file with which a build's download is answered."""

from pathlib import Path

from buildctl.core.errors import BuildctlError
from buildctl.inputs.supplies import Supplies
from buildctl.recipe.step import Download, Step
from buildctl.store.context import Context


class UnpinnedDownload(BuildctlError):
    """A build has asked for a download that its step does not pin."""

    download: Download
    step_id = ""
    """The scheduler fills this in."""

    @staticmethod
    def of(download: Download) -> "UnpinnedDownload":
        """Return the error for a download."""
        error = UnpinnedDownload(f"the project downloads {download.title}, which is not pinned")
        error.download = download
        return error


class PinnedDownloads:
    """This has what one build may download, and remembers which pins the build has used."""

    def __init__(self, context: Context, step: Step, supplies: Supplies) -> None:
        self.context = context
        self.used: set[Download] = set()
        self._step = step
        self._supplies = supplies

    def find(self, wanted: Download, scratch: Path) -> tuple[Download, Path]:
        """Return a download's pin and its file, which may be made in the scratch folder."""
        from buildctl.builders.downloads import replacements
        from buildctl.inputs.project_downloads import fetching

        replaced = replacements.make(self.context, self._step, self._supplies, wanted, scratch)
        if replaced:
            return replaced
        for pinned in self._step.downloads:
            if pinned.title == wanted.title:
                self.used.add(pinned)
                return pinned, fetching.fetch(self.context, self._step.recipe, pinned)
        raise UnpinnedDownload.of(wanted)
