"""A request says what to build."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from msgspec import Struct
from msgspec.structs import replace

if TYPE_CHECKING:
    from buildctl.inputs.sdks import Sdk


class Selection(TypedDict, total=False):
    """These are the keywords that `build`, `lock`, `fetch`, `explain` and `shell` share."""

    arch: str | None
    os: str | None
    platforms: Sequence[str]
    options: Mapping[str, str | Sequence[str]] | None
    sources: Mapping[str, Path | str] | None
    sdks: Mapping[str, Path | str] | None
    accepted_licenses: Sequence[str]
    build_type: str | None
    compiler: str | None


class Request(Struct, frozen=True):
    """This holds the recipes of a call together with its selection."""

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
    build_type: str | None = None
    """This replaces the CMake build type of the recipes and their `needs`, but not of tools."""
    compiler: str | None = None
    """This likewise replaces their compiler."""

    @staticmethod
    def of(recipes: Sequence["str | Path | Request"], selection: Selection) -> "Request":
        """Return the request for an API call, which has either recipes or one whole request."""
        names = [recipe for recipe in recipes if not isinstance(recipe, Request)]
        if len(names) == len(recipes):
            request = Request(names)
        elif len(recipes) == 1 and isinstance(recipes[0], Request):
            request = recipes[0]
        else:
            raise TypeError("give either recipes or one Request")
        given: dict[str, Any] = {}
        for keyword, value in selection.items():
            if keyword not in Selection.__annotations__:
                raise TypeError(f"unexpected keyword argument {keyword!r}")
            if value is not None:
                given[keyword] = value
        request = replace(request, **given)
        return replace(request, sources=as_paths(request.sources), sdks=as_paths(request.sdks))


def as_paths(given: Mapping[str, Path | str] | None) -> dict[str, Path]:
    """Return the paths of sources or SDKs, which a caller may give as text."""
    return {name: Path(path) for name, path in (given or {}).items()}
