"""Parses a remote's URL. The credentials are taken out first, so that no message can hold them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from buildctl.core.errors import UsageError

URL_FORMS = (
    "a remote is a folder, file:///FOLDER, s3://BUCKET[/PREFIX], oci://HOST/REPOSITORY "
    "or, for reading, https://HOST/PATH"
)

_URL = re.compile(r"\s*(?P<scheme>[A-Za-z][\w+.-]*)://(?P<rest>.*?)\s*", re.DOTALL)
# People paste passwords with `/`, `#` and `@` in them, which urlsplit would take for the path.
_LOGIN = re.compile(r"(?P<user>[^/:]*)(?::(?P<password>.*))?@(?P<rest>[^@]*)", re.DOTALL)
_HOST = re.compile(r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?", re.ASCII)
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
_SCHEME_WITHOUT_SLASHES = re.compile(r"(s3|oci|https?):/?(?!/)", re.IGNORECASE)
_SERVER_WITHOUT_SCHEME = re.compile(r"[^/:]+:.*@|\w[\w.-]*(:\d+|\.(com|dev|io|net|org))/")
_MAX_PORT = 65535


class Login(NamedTuple):
    """A login is a user name with its password."""

    user: str
    password: str


@dataclass(frozen=True)
class Address:
    """An address is a parsed URL. That of a folder has no scheme and no host."""

    scheme: str
    host: str
    path: str
    login: Login | None = field(default=None, repr=False)

    @property
    def url(self) -> str:
        """Return the URL without its credentials."""
        if not self.scheme:
            return self.path
        return f"{self.scheme}://{self.host}/{self.path}".rstrip("/")

    @property
    def is_loopback(self) -> bool:
        """Tell whether the host is this machine."""
        return bool(_LOOPBACK.fullmatch(self.host))


def parse(url: str | Path) -> Address:
    """Return the address that a URL or a folder's path stands for."""
    text = str(url)
    if not text or _SCHEME_WITHOUT_SLASHES.match(text):
        raise UsageError("the remote's URL is empty, or lacks its `://`", remedy=URL_FORMS)
    match = _URL.fullmatch(text)
    if not match:
        return _parse_folder(text)
    scheme = match["scheme"].lower()
    if scheme == "file":
        return Address("", "", unquote(match["rest"].removeprefix("localhost")))
    return _parse_server(scheme, match["rest"])


def _parse_folder(path: str) -> Address:
    # Path.exists raises for a name that is too long, and its error would show the password.
    if _SERVER_WITHOUT_SCHEME.match(path) and not os.path.exists(path):  # noqa: PTH110
        raise UsageError(
            "the remote looks like a server's address, but has no scheme",
            remedy="put oci:// before a registry, or ./ before a folder",
        )
    return Address("", "", path)


def _parse_server(scheme: str, rest: str) -> Address:
    login = None
    credentials = _LOGIN.fullmatch(rest)
    if credentials:
        login = Login(unquote(credentials["user"]), unquote(credentials["password"] or ""))
        rest = credentials["rest"]

    host, _, path = rest.partition("/")
    host_match = _HOST.fullmatch(host)
    if not host_match or int(host_match["port"] or 0) > _MAX_PORT:
        raise UsageError(f"the {scheme}:// URL has no valid host or bucket", remedy=URL_FORMS)

    parts = [part for part in path.split("/") if part]
    if "?" in path or not path.isprintable() or "." in parts or ".." in parts:
        raise UsageError(f"the path in the {scheme}:// URL is not a plain one", remedy=URL_FORMS)
    return Address(scheme, host, "/".join(parts), login)
