"""This format describes a vendor's SDK.

It says how the SDK is found, how its version is read, and which of its files may be passed on.
"""

import re
from pathlib import Path
from typing import Annotated, Literal

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError, suggest
from buildctl.recipe import catalog, decoding
from buildctl.recipe.fields import Sha256, Variable, doc
from buildctl.recipe.text import place_of


class VersionFile(Record, frozen=True):
    """This says where an SDK states its version."""

    files: Annotated[
        list[str], doc("Globs in the SDK; the first file in which `pattern` matches counts.")
    ]
    pattern: Annotated[
        str, doc("A regular expression whose groups, joined by dots, are the version.")
    ]


class SdkArchive(Record, frozen=True):
    """This is an archive of an SDK that anyone may download."""

    version: Annotated[str, doc("The version in the archive.")]
    url: Annotated[str, doc("The archive's address.")]
    sha256: Annotated[Sha256, doc("The archive's digest.")]
    terms: Annotated[str, doc("The address of a licence that the user must accept first.")] = ""


class SdkDescription(Record, frozen=True, kw_only=True):
    """This is the content of one file in toolchains/sdks/."""

    schema: Annotated[Literal[1], doc("The version of this format.")]
    title: Annotated[str, doc("The vendor's name for it.")]
    get: Annotated[str, doc("Where to get it.")] = ""
    variables: Annotated[
        list[Variable], doc("Environment variables that may name its folder.")
    ] = []
    folders: Annotated[list[str], doc("Globs of its usual folders, with `~` and `$VARIABLE`.")] = []
    version: Annotated[VersionFile | None, doc("Where its version is written.")] = None
    files: Annotated[list[str], doc("Globs that must each match a file in it.")] = []
    license: Annotated[str, doc("Its SPDX licence expression, for the SBOM.")] = ""
    redistributable: Annotated[
        list[str], doc("Files that anyone may pass on; here `*` also matches `/`.")
    ] = []
    link_only: Annotated[
        list[str], doc("Files that must never be bundled; here `*` also matches `/`.")
    ] = []
    image: Annotated[str, doc("A container image that has it.")] = ""
    downloads: Annotated[
        dict[str, SdkArchive], doc("An archive of it, by the build machine's architecture.")
    ] = {}


def described(project: Path) -> dict[str, Path]:
    """Return the file of every SDK that is described, by name."""
    return catalog.descriptions(project, "toolchains/sdks")


def load(name: str, project: Path) -> SdkDescription:
    """Read and check the description of an SDK."""
    known = described(project)
    if name not in known:
        remedy = f"{suggest(name, known)}\nor describe it in toolchains/sdks/{name}.yaml"
        raise UsageError(f"unknown SDK `{name}`", place=place_of(name), remedy=remedy)
    data = decoding.read_versioned(known[name])
    description = decoding.decode(data, SdkDescription, "the SDK's description")
    globs = list(description.files)
    if description.version:
        _check_pattern(description.version.pattern)
        globs += description.version.files
    for glob in globs:
        if not Path(glob).parts or glob.startswith("/"):
            raise UsageError(
                f"`{glob}` is not a path within the SDK",
                place=place_of(glob),
                remedy="make it relative",
            )
    return description


def _check_pattern(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except re.error as cause:
        raise UsageError(
            f"`pattern` is no regular expression: {cause}", place=place_of(pattern)
        ) from cause
    if not groups:
        raise UsageError(
            "`pattern` has no group",
            place=place_of(pattern),
            remedy="put the version's part in ( )",
        )
