"""This module names software by package URLs, which scanners look up in their databases."""

import re
from urllib.parse import quote, unquote, urlsplit

from buildctl.recipe.model import Source

_TYPES_BY_HOST = {"github.com": "github", "bitbucket.org": "bitbucket"}
_SCP_ADDRESS = re.compile(r"(?:[^/@:]+@)?([^/:]+):(?!//)(.+)")
_ARCHIVE_SUFFIX = r"(?:\.tar\.\w+|\.tgz|\.zip)"
_GITHUB_DOWNLOADS = (
    rf"github\.com/([^/]+/[^/]+)/archive/(?:refs/(?:tags|heads)/)?([^/]+){_ARCHIVE_SUFFIX}",
    r"github\.com/([^/]+/[^/]+)/releases/download/([^/]+)/[^/]+",
    r"codeload\.github\.com/([^/]+/[^/]+)/(?:tar\.gz|zip)/(?:refs/(?:tags|heads)/)?([^/]+)",
)
_DEBIAN_SOURCE = rf"(?:.*/)?debian/pool/.*/([^/_]+)_([^/_]+)\.orig{_ARCHIVE_SUFFIX}"


def make(kind: str, path: str, version: str = "", **qualifiers: str) -> str:
    """Return a package URL in its canonical form. `path` is the name after any namespace."""
    return with_version(f"pkg:{kind}/{quote(path)}", version) + _query(qualifiers)


def with_version(purl: str, version: str) -> str:
    """Add a version to a package URL, unless it has one."""
    head = re.split(r"[?#]", purl)[0]
    if not version or "@" in head:
        return purl
    return f"{head}@{quote(version, safe=':')}{purl.removeprefix(head)}"


def version_in(purl: str) -> str:
    """Return the version that a package URL names, if any."""
    head = re.split(r"[?#]", purl)[0]
    return unquote(head.partition("@")[2])


def of_source(name: str, source: Source) -> str:
    """Return a pinned source's package URL. A local one has none unless the recipe gives it."""
    if source.purl:
        return with_version(source.purl, source.version or source.commit)
    if source.pypi:
        return _of_pypi(source)
    if source.git:
        return _of_repository(name, source)
    if source.url:
        return _of_download(name, source)
    return ""


def _of_pypi(source: Source) -> str:
    """The version is the file's. The source's own may be that of a library inside it."""
    project = re.sub(r"[-_.]+", "-", source.pypi).lower()
    # A file's name spells the project's with other separators, but at the same length.
    after_name = source.file[len(source.pypi) + 1 :]
    version = re.sub(rf"{_ARCHIVE_SUFFIX}$", "", after_name).partition("-")[0]
    return make("pypi", project, version, file_name=source.file)


def _of_repository(name: str, source: Source) -> str:
    scp_address = _SCP_ADDRESS.fullmatch(source.git)
    if scp_address:
        host, path = scp_address.groups()
    else:
        parts = urlsplit(source.git)
        host, path = parts.hostname or "", unquote(parts.path)
    path = path.strip("/").removesuffix(".git")
    if not host:
        return make("generic", name, source.commit)
    if host.lower() in _TYPES_BY_HOST:
        return make(_TYPES_BY_HOST[host.lower()], path.lower(), source.commit)
    return make("git", f"{host}/{path}", source.commit)


def _of_download(name: str, source: Source) -> str:
    parts = urlsplit(source.url)
    place = f"{parts.hostname}{unquote(parts.path)}"
    checksum = source.sha256 and f"sha256:{source.sha256.lower()}"
    for pattern in _GITHUB_DOWNLOADS:
        release = re.fullmatch(pattern, place)
        if release:
            repository, revision = release.groups()
            return make("github", repository.lower(), revision, download_url=source.url)
    package = re.fullmatch(_DEBIAN_SOURCE, place)
    if package:
        return make("deb", f"debian/{package[1]}", package[2], arch="source")
    return make("generic", name, source.version, checksum=checksum, download_url=source.url)


def _query(qualifiers: dict[str, str]) -> str:
    given = sorted(name for name in qualifiers if qualifiers[name])
    pairs = [f"{name}={quote(qualifiers[name], safe=':')}" for name in given]
    return f"?{'&'.join(pairs)}" if pairs else ""
