"""The proxy answers one request of a build from the store. It never passes a request on.

For https it poses as the server, with a certificate that only this one command trusts.
"""

import base64
import datetime
import hmac
import http.client
import ipaddress
import os
import socket
import ssl
from contextlib import ExitStack, suppress
from email.message import Message
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from buildctl.builders.downloads import git_wrapper
from buildctl.builders.downloads.pins import PinnedDownloads
from buildctl.core.errors import BuildctlError
from buildctl.recipe.step import Download

_SECONDS_OF_SILENCE = 60
_LONGEST_LINE = 65536
_ONLY_THROUGH_CMAKE = (
    "buildctl pins whole files that CMake downloads, and `git clone`:"
    " make anything else one of the recipe's `sources`"
)


class _Request(NamedTuple):
    method: str
    target: str
    headers: Message


def answer(
    pins: PinnedDownloads, connection: socket.socket, password: str, trust_file: int
) -> None:
    """Send what a client asks for, or raise the reason why the build cannot go on."""
    connection.settimeout(_SECONDS_OF_SILENCE)
    request = _read_request(connection)
    if request is None or not _has_password(request, password):
        return
    url = request.target
    with ExitStack() as stack:
        scratch = stack.enter_context(pins.context.store.scratch())
        if request.method == "CONNECT":
            origin = f"https://{request.target.removesuffix(':443')}"
            tls = _pose_as(urlsplit(origin).hostname or "", scratch, trust_file)
            request = None
            with suppress(OSError):
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                connection = stack.enter_context(tls.wrap_socket(connection, server_side=True))
                request = _read_request(connection)
            if request is None:
                raise _unsupported(origin)
            url = origin + request.target
        pinned, file = pins.find(_download_of(request, url), scratch)
        _send(connection, pinned, file)


def _download_of(request: _Request, url: str) -> Download:
    if request.method == git_wrapper.METHOD:
        return Download(unquote(url), unquote(request.headers.get(git_wrapper.REVISION, "")))
    is_git = url.endswith("service=git-upload-pack")
    if request.method != "GET" or "Range" in request.headers or is_git:
        raise _unsupported(url)
    return Download(url)


def _send(connection: socket.socket, pinned: Download, file: Path) -> None:
    lines = ["HTTP/1.1 200 OK", "Connection: close", f"Content-Length: {file.stat().st_size}"]
    if pinned.commit:
        lines += [
            f"{git_wrapper.COMMIT}: {pinned.commit}",
            f"{git_wrapper.IS_TAG}: {pinned.is_tag}",
        ]
    with file.open("rb") as content:
        try:
            connection.sendall("\r\n".join([*lines, "", ""]).encode())
            connection.sendfile(content)
        except OSError as cause:
            raise BuildctlError(f"the build took only a part of {pinned.title}") from cause


def _read_request(connection: socket.socket) -> _Request | None:
    """Return the next request, or None if the client does not speak HTTP."""
    unreadable = suppress(OSError, ValueError, http.client.HTTPException)
    with unreadable, connection.makefile("rb") as stream:
        method, target, _ = stream.readline(_LONGEST_LINE).decode().split()
        return _Request(method, target, http.client.parse_headers(stream))
    return None


def _has_password(request: _Request, password: str) -> bool:
    expected = b"Basic " + base64.b64encode(f"build:{password}".encode())
    return hmac.compare_digest(request.headers.get("Proxy-Authorization", "").encode(), expected)


def _unsupported(url: str) -> BuildctlError:
    return BuildctlError(
        f"the project reaches for {url} in a way that cannot be pinned", remedy=_ONLY_THROUGH_CMAKE
    )


def _pose_as(host: str, scratch: Path, trust_file: int) -> ssl.SSLContext:
    """Make a certificate for a host, and add it to those that the command trusts."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    alias: x509.GeneralName = x509.DNSName(host)
    with suppress(ValueError):
        alias = x509.IPAddress(ipaddress.ip_address(host))
    key = ec.generate_private_key(ec.SECP256R1())
    # A client looks a certificate up by its name, so no two may share one.
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, os.urandom(8).hex())])
    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([alias]), critical=False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    os.write(trust_file, certificate)

    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (scratch / "server.pem").write_bytes(secret + certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(scratch / "server.pem")
    return tls
