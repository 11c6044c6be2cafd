"""Gathers the certificate authorities that the user trusts into one file, for every HTTPS client.

Each client reads its own variable, so a company's authority that is named in one would otherwise
work for some downloads and not for others.
"""

import atexit
import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from buildctl.core import files

VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CONDA_SSL_VERIFY",
)
_CLIENT_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
# CONDA_SSL_VERIFY may hold one of these in place of a path.
_NOT_PATHS = ("", "true", "false", "truststore")


def bundle(extra: str | None = None) -> str:
    """Return the path of a PEM file with every trusted authority, which lasts as long as we run.

    It has the public and the system's authorities, those that the variables name, and any in the
    file `extra`.
    """
    places = [place for _, place in _named_places()]
    if extra:
        places.append(extra)
    return _write_bundle(tuple(places))


def environment() -> dict[str, str]:
    """Return the variables that make git, pip, conan and the like trust the same authorities."""
    return dict.fromkeys(_CLIENT_VARIABLES, bundle())


def problems() -> list[str]:
    """Return a line for each variable that names a place with no certificate in it."""
    lines = []
    for variable, place in _named_places():
        if not _certificates_in(place):
            lines.append(f"{variable} names {place}, which has no readable certificate in PEM form")
    return lines


def _named_places() -> Iterator[tuple[str, str]]:
    for variable in VARIABLES:
        for place in os.environ.get(variable, "").split(os.pathsep):
            if place.lower() not in _NOT_PATHS:
                yield variable, place


@cache
def _write_bundle(named_places: tuple[str, ...]) -> str:
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    system = ssl.get_default_verify_paths()
    places = {DEFAULT_CA_BUNDLE_PATH, system.openssl_cafile, system.openssl_capath, *named_places}
    found: set[bytes] = set()
    for place in places:
        found.update(_certificates_in(place))
    with tempfile.NamedTemporaryFile(prefix="buildctl-", suffix=".pem", delete=False) as file:
        atexit.register(files.remove, Path(file.name))
        file.write(b"\n".join(sorted(found)) + b"\n")
    return file.name


def _certificates_in(place: str) -> list[bytes]:
    """Return the certificates in a file, or in the files of a folder."""
    path = files.expand_home(place)
    found = []
    with suppress(OSError):
        for file in path.iterdir() if path.is_dir() else [path]:
            with suppress(OSError):
                found += _CERTIFICATE.findall(file.read_bytes().replace(b"\r", b""))
    return found
