"""Finds where conda-forge is to be had, and makes rattler's HTTP client for it.

rattler supplies the channel's own address, and reads the user's mirrors, proxies and logins.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import rattler
from rattler import exceptions

from buildctl.core import certificates, http
from buildctl.core.errors import MissingError, UsageError

T = TypeVar("T")

CHANNEL = "conda-forge"
_ENVIRONMENT_LOCK = threading.Lock()


@dataclass(frozen=True)
class ChannelSite:
    """A channel site is the channel's own server or one of its mirrors.

    It is asked at its own address, since rattler's way of applying a mirror would look up the
    login of the channel's server. The password stays out of the URL, which rattler stores.
    """

    url: str
    settings: rattler.Config = field(repr=False)
    authorization: str = field(default="", repr=False)

    def client(self, timeout: int | None = None) -> rattler.Client:
        """Return a client that signs in to this site, and trusts the user's authorities."""
        headers = {"Authorization": self.authorization} if self.authorization else None
        with _trusting_all_authorities():
            return rattler.Client.from_config(
                self.settings, http.ATTEMPTS - 1, headers=headers, timeout=timeout
            )

    def failure(self, action: str, cause: Exception) -> MissingError:
        """Return the error for one of rattler's, with a remedy that fits its cause."""
        what = f"{action} {self.url}"
        message = str(cause)
        certificate = re.search(r"invalid peer certificate: (.*)", message)
        if certificate:
            return http.untrusted_certificate(what, certificate[1])
        refusal = re.search(r"401 Unauthorized|403 Forbidden", message)
        if refusal:
            return MissingError(
                f"cannot {what}: the server answered {refusal[0]}",
                remedy="check the login for that host in ~/.netrc, or in the mirror's address",
            )
        remedy = "check the network and your proxy settings, then run again"
        if "404 Not Found" in message:
            remedy = f"check that the address is that of a whole mirror of {CHANNEL}"
        return MissingError(f"cannot {what}", detail=message, remedy=remedy)


def from_first_that_answers(attempt: Callable[[ChannelSite], T]) -> T:
    """Try each of the user's mirrors in order, or the channel's own server if there are none."""
    failures = []
    for site in _sites():
        try:
            return attempt(site)
        except MissingError as failure:
            failures.append(failure)
    first, *others = failures
    lines = [first.detail, *(f"also: {failure.brief}" for failure in others)]
    first.detail = "\n".join(filter(None, lines))
    raise first


def _sites() -> list[ChannelSite]:
    settings = _read_settings()
    channel = rattler.Channel(CHANNEL).base_url
    # A mirror may stand for the channel or for its whole server, and the closer match counts.
    for original in sorted(settings.mirrors, key=len, reverse=True):
        prefix = original.rstrip("/") + "/"
        mirrors = settings.mirrors[original]
        if mirrors and channel.startswith(prefix):
            rest = channel.removeprefix(prefix)
            return [_site(f"{mirror.rstrip('/')}/{rest}", settings) for mirror in mirrors]
    return [ChannelSite(channel, settings)]


def _site(url: str, settings: rattler.Config) -> ChannelSite:
    parts = urlsplit(url)
    if parts.username is None:
        return ChannelSite(url, settings)
    login = http.basic_authorization(unquote(parts.username), unquote(parts.password or ""))
    host = parts.netloc.rpartition("@")[2]
    return ChannelSite(parts._replace(netloc=host).geturl(), settings, login)


def _read_settings() -> rattler.Config:
    try:
        return rattler.Config.load_from_default_locations("buildctl")
    except exceptions.ConfigError as cause:
        places = rattler.Config.config_search_paths("buildctl")
        existing = [str(path) for path, _ in places if path.exists()]
        # rattler's message quotes the line, which may hold a password.
        line = re.search(r" at line \d+", str(cause))
        raise UsageError(
            f"the settings in {' or '.join(existing)} are not valid{line[0] if line else ''}",
            remedy="mend them; in an address, write a password's `/`, `#` and `?` as %2F, %23, %3F",
        ) from None


@contextmanager
def _trusting_all_authorities() -> Iterator[None]:
    """Set SSL_CERT_FILE for a moment, since rattler takes authorities in no other way."""
    # putenv leaves os.environ as it is, which other threads may be copying.
    with _ENVIRONMENT_LOCK:
        os.putenv("SSL_CERT_FILE", certificates.bundle())
        try:
            yield
        finally:
            if "SSL_CERT_FILE" in os.environ:
                os.putenv("SSL_CERT_FILE", os.environ["SSL_CERT_FILE"])
            else:
                os.unsetenv("SSL_CERT_FILE")
