"""Uploads wheels to a PyPI-style index with twine's form, and checks them on its simple page."""

import hashlib
import os
import re
import zipfile
import zlib
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from buildctl.core import digests, http
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Task
from buildctl.remotes import transfer
from buildctl.remotes.address import Address, Login
from buildctl.remotes.transfer import CHUNK_BYTES, UploadStream

_MAX_PAGE_BYTES = 256 << 20
_MAX_METADATA_BYTES = 16 << 20
_MAX_REDIRECTS = 5
_METADATA_PATH = re.compile(r"[^/]*\.dist-info/METADATA")
_PLURAL_FIELDS = {"classifier": "classifiers", "project_url": "project_urls"}


class WheelUpload:
    """A wheel upload is a wheel's file with what an index must be told about it."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UsageError(
                f"there is no wheel at {path}", remedy="`buildctl build` puts wheels in dist/"
            )
        try:
            project, version, _, _ = parse_wheel_filename(path.name)
            metadata = _read_metadata(path)
        except (InvalidWheelFilename, zipfile.BadZipFile, zlib.error, ValueError) as cause:
            raise BuildctlError(
                f"{path} is not a sound wheel: {cause}", remedy="build it again"
            ) from cause
        self.path = path
        self.project = project
        self.version = str(version)
        self.python, _, self.platform = path.stem.split("-")[-3:]
        self.sha256 = digests.of_file(path)
        self.metadata = BytesHeaderParser().parsebytes(metadata)

    def form(self, boundary: str, task: Task) -> UploadStream:
        """Return the multipart form, which streams the wheel where requests' own would load it."""
        part = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = ""
        for name, value in self._fields():
            head += f'{part}"{name}"\r\n\r\n{value}\r\n'
        head += f'{part}"content"; filename="{self.path.name}"\r\n'
        head += "Content-Type: application/octet-stream\r\n\r\n"
        tail = f"\r\n--{boundary}--\r\n"
        return UploadStream([os.fsencode(head), self.path, tail.encode()], task)

    def _fields(self) -> list[tuple[str, str]]:
        fields = [
            (":action", "file_upload"),
            ("protocol_version", "1"),
            ("filetype", "bdist_wheel"),
            ("pyversion", self.python),
            ("sha256_digest", self.sha256),
        ]
        for header, value in self.metadata.raw_items():
            name = header.lower().replace("-", "_")
            fields.append((_PLURAL_FIELDS.get(name, name), value))
        description = self.metadata.get_payload(decode=True)
        if description and isinstance(description, bytes):
            fields.append(("description", os.fsdecode(description)))
        return fields


class PackageIndex:
    """A package index takes wheels, and never gives a wheel's name to other bytes."""

    def __init__(self, address: Address) -> None:
        self.url = f"{address.url}/"
        self.origin = f"{address.scheme}://{address.host}/"
        self.auth = http.basic_auth(address.login or _twine_login())
        self.session = http.HttpSession()

    def publish(self, wheel: WheelUpload, task: Task) -> bool:
        """See that the index has the wheel, and tell whether it had to be sent."""
        what = f"upload {wheel.path.name} to {self.url}"
        return http.retrying(lambda: self._try_to_publish(wheel, task), what=what)

    def _try_to_publish(self, wheel: WheelUpload, task: Task) -> bool:
        # Looking first also tells whether an attempt that seemed to fail got through.
        if self._check_listed(wheel):
            return False
        boundary = os.urandom(16).hex()
        response = self.session.post(
            self.url,
            data=wheel.form(boundary, task),
            headers={"Content-Type": f"multipart/form-data; boundary={boundary}"},
            auth=self.auth,
            timeout=transfer.DEFAULT_POLICY.for_uploading,
            allow_redirects=False,
        )
        if response.is_redirect:
            raise UsageError(
                f"{self.url} takes no uploads",
                remedy=f"it refers to {response.headers['Location']}",
            )
        if not response.ok and self._check_listed(wheel):
            return False
        if response.status_code == 409:
            raise self._conflict(wheel)
        self._check_status(response)
        self._check_listed(wheel)
        return True

    def _check_listed(self, wheel: WheelUpload) -> bool:
        """Tell whether the index lists the wheel. Other bytes under its name are an error."""
        for link in self._project_links(wheel.project):
            url, _, fragment = link.partition("#")
            file_name = unquote(urlsplit(url).path.rpartition("/")[2])
            if file_name != wheel.path.name:
                continue
            algorithm, _, listed_digest = fragment.partition("=")
            if algorithm != "sha256":
                listed_digest = self._digest_of(url)
            if listed_digest != wheel.sha256:
                raise self._conflict(wheel)
            return True
        return False

    def _project_links(self, project: str) -> list[str]:
        with self._get_page(f"{self.url.removesuffix('legacy/')}simple/{project}/") as page:
            if page.status_code != 200:
                return []
            chunks = page.iter_content(CHUNK_BYTES)
            content = transfer.join_chunks(chunks, limit=_MAX_PAGE_BYTES, place=self.url)
        return http.links_in(content, page.url)

    def _get_page(self, url: str) -> requests.Response:
        """Get a page without leaving the index, which may refer to an unrelated public one."""
        for _ in range(_MAX_REDIRECTS):
            response = self.session.get(
                url, auth=self.auth, timeout=http.TIMEOUT, stream=True, allow_redirects=False
            )
            url = urljoin(url, response.headers.get("Location", ""))
            if not (response.is_redirect and url.startswith(self.origin)):
                break
        if response.status_code not in (403, 404, 405):
            self._check_status(response)
        return response

    def _digest_of(self, url: str) -> str:
        digest = hashlib.sha256()
        auth = self.auth if url.startswith(self.origin) else None
        with self.session.get(url, auth=auth, timeout=http.TIMEOUT, stream=True) as response:
            response.raise_for_status()
            for chunk in response.iter_content(CHUNK_BYTES):
                digest.update(chunk)
        return digest.hexdigest()

    def _check_status(self, response: requests.Response) -> None:
        if response.status_code in (401, 403):
            reason = "refused the credentials" if self.auth else "wants credentials"
            raise MissingError(
                f"{self.url} {reason} ({response.status_code})",
                remedy="set TWINE_USERNAME and TWINE_PASSWORD, for an account that may upload",
            )
        response.raise_for_status()

    def _conflict(self, wheel: WheelUpload) -> BuildctlError:
        return BuildctlError(
            f"{self.url} has other bytes under the name {wheel.path.name}",
            remedy="what is published never changes: raise the wheel's version, and build again",
        )


def _read_metadata(path: Path) -> bytes:
    with zipfile.ZipFile(path) as wheel:
        [name] = filter(_METADATA_PATH.fullmatch, wheel.namelist())
        return wheel.open(name).read(_MAX_METADATA_BYTES)


def _twine_login() -> Login | None:
    password = os.environ.get("TWINE_PASSWORD")
    if not password:
        return None
    return Login(os.environ.get("TWINE_USERNAME", "__token__"), password)
