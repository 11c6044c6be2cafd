"""A request says what to build."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from buildctl.inputs.sdks import Sdk

HOST = os.uname().machine


class Request(Struct, frozen=True):
    """These are the arguments that `build`, `lock`, `fetch`, `explain` and `shell` share."""

    recipes: Sequence[str | Path]
    arch: str | None = None
    os: str | None = None
    platforms: Sequence[str] = ()
    options: Mapping[str, str | Sequence[str]] = {}
    """An option with several values asks for a bundle with each."""
    sources: Mapping[str, Path] = {}
    sdks: Mapping[str, Path] = {}
    accepted_licenses: Sequence[str] = ()
    locate_sdks: Callable[..., dict[str, "Sdk"]] | None = None
    """This replaces `sdks.locate` where a worker or an image may have an SDK that we lack."""
