"""SDKs that their vendor lets anyone download, once the user has accepted the licence."""

import os
from pathlib import Path

from buildctl.inputs import downloads, sdks_search, terms
from buildctl.recipe.sdk import Download, SdkDescription
from buildctl.store.context import Context


def offered(description: SdkDescription) -> Download | None:
    return description.downloads.get(os.uname().machine)


def location(context: Context, download: Download) -> Path:
    return context.store.use("sdks", download.sha256.lower()[:16])


def install(context: Context, name: str, description: SdkDescription, download: Download) -> Path:
    def make(folder: Path) -> None:
        from buildctl.core import archives

        archive = downloads.fetch(context, [download.url], download.sha256)
        with context.reporter.task(f"unpack {description.title} {download.version}"):
            archives.unpack_top(archive, folder)
        context.store.discard(archive)

    def sound(folder: Path) -> bool:
        return not sdks_search.examine(description, [], folder, "").fault

    terms.remember(context, name, download.terms)
    return context.store.ensure("sdks", location(context, download).name, make, sound)
