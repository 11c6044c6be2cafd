"""ccache, for those who name a remote storage for it. It slows a cold build, so it is off otherwise."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.inputs import conda
from buildctl.isolation import sandbox

SWITCH = "BUILDCTL_CCACHE"
SPECS = ("ccache 4.*",)


@dataclass(frozen=True)
class CompilerCache:
    launcher: str = ""
    """What goes in front of the compiler, as shell text."""
    environment: dict[str, str] = field(default_factory=dict)
    writable: list[Path] = field(default_factory=list)


def prepare(workspace: Workspace) -> CompilerCache:
    if not (storage := os.environ.get(SWITCH)):
        return CompilerCache()
    folder = (
        None
        if "://" in storage and not storage.startswith("file:")
        else Path(storage.removeprefix("file:"))
    )
    if not folder and workspace.is_sandboxed:
        raise UsageError(
            f"{SWITCH} names a server, which a build cannot reach from its sandbox",
            remedy=f"name a folder, use --cache to share whole results, or set {sandbox.SWITCH}=off",
        )
    try:
        prefix = conda.environment(workspace.context, SPECS, "ccache")
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except (BuildctlError, OSError) as error:
        workspace.context.reporter.warn(
            f"building without ccache: {getattr(error, 'brief', error)}"
        )
        return CompilerCache()
    workspace.visible.append(prefix)
    folders = [folder.resolve()] if folder else []
    # No base_dir: it would rewrite the paths that the compiler is given, and so change the objects.
    environment = {
        "CCACHE_REMOTE_STORAGE": folders[0].as_uri() if folders else storage,
        "CCACHE_REMOTE_ONLY": "1",
        "CCACHE_DIR": str(workspace.root / "tmp/ccache"),
        "CCACHE_COMPILERCHECK": f"string:{workspace.toolchain_digest}",
    }
    return CompilerCache(f"{shlex.quote(str(prefix / 'bin/ccache'))} ", environment, folders)
