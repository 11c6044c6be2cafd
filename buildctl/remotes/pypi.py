"""Uploading wheels to a PyPI-style index: the upload form that twine sends, and the simple page to check it by."""

import hashlib
import os
import zipfile
import zlib
from email.parser import BytesHeaderParser
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from buildctl.core import digests, http
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Task
from buildctl.remotes.address import Address
from buildctl.remotes.login import basic
from buildctl.remotes.remote import CHUNK, Body, Patience, gather

_MAX_PAGE = 256 << 20
_MAX_METADATA = 16 << 20
_PLURALS = {"classifier": "classifiers", "project_url": "project_urls"}


class Wheel:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UsageError(
                f"there is no wheel at {path}", remedy="`buildctl build` puts wheels in dist/"
            )
        try:
            self.project, version, _, _ = parse_wheel_filename(path.name)
            with zipfile.ZipFile(path) as wheel:
                [name] = [
                    name
                    for name in wheel.namelist()
                    if Path(name).match("*.dist-info/METADATA") and name.count("/") == 1
                ]
                metadata = wheel.open(name).read(_MAX_METADATA)
        except (InvalidWheelFilename, zipfile.BadZipFile, zlib.error, ValueError) as cause:
            raise BuildctlError(
                f"{path} is not a sound wheel: {cause}", remedy="build it again"
            ) from cause
        self.path, self.version, self.sha256 = path, str(version), digests.of_file(path)
        self.python, _, self.platform = path.stem.split("-")[-3:]
        self.metadata = BytesHeaderParser().parsebytes(metadata)

    def form(self, boundary: str, task: Task) -> Body:
        described = [
            (name.lower().replace("-", "_"), value) for name, value in self.metadata.raw_items()
        ]
        fields = [
            (":action", "file_upload"),
            ("protocol_version", "1"),
            ("filetype", "bdist_wheel"),
            ("pyversion", self.python),
            ("sha256_digest", self.sha256),
            *((_PLURALS.get(name, name), value) for name, value in described),
        ]
        if description := self.metadata.get_payload(decode=True):
            fields.append(("description", os.fsdecode(description)))  # type: ignore[arg-type]
        start = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields)
        head += f'{start}"content"; filename="{self.path.name}"\r\nContent-Type: application/octet-stream\r\n\r\n'
        return Body([os.fsencode(head), self.path, f"\r\n--{boundary}--\r\n".encode()], task)


class PackageIndex:
    def __init__(self, address: Address) -> None:
        self.url = f"{address.url}/"
        self.origin = f"{address.scheme}://{address.host}/"
        password = os.environ.get("TWINE_PASSWORD")
        self.auth = basic(
            address.login
            or ((os.environ.get("TWINE_USERNAME", "__token__"), password) if password else None)
        )

    def publish(self, wheel: Wheel, task: Task) -> bool:
        """Say whether the wheel had to be sent."""

        def attempt() -> bool:
            # Looking first also tells whether an attempt that seemed to fail got through.
            if self._holds(wheel):
                return False
            boundary = os.urandom(16).hex()
            response = requests.post(
                self.url,
                data=wheel.form(boundary, task),
                headers={"Content-Type": f"multipart/form-data; boundary={boundary}"},
                auth=self.auth,
                timeout=(Patience.silence, Patience.upload_silence),
                allow_redirects=False,
            )
            if response.is_redirect:
                raise UsageError(
                    f"{self.url} takes no uploads",
                    remedy=f"it refers to {response.headers['Location']}",
                )
            if not response.ok and self._holds(wheel):
                return False
            if response.status_code == 409:
                raise self._conflict(wheel)
            self._check(response)
            self._holds(wheel)
            return True

        return http.retrying(attempt, what=f"upload {wheel.path.name} to {self.url}")

    def _holds(self, wheel: Wheel) -> bool:
        """Whether the index lists the wheel. Other bytes under its name are an error."""
        with self._get(f"{self.url.removesuffix('legacy/')}simple/{wheel.project}/") as page:
            if page.status_code != 200:
                return False
            links = _Links(gather(page.iter_content(CHUNK), _MAX_PAGE, self.url)).links
        for link in links:
            place, _, fragment = urljoin(page.url, link).partition("#")
            if unquote(urlsplit(place).path.rpartition("/")[2]) == wheel.path.name:
                listed = (
                    fragment.removeprefix("sha256=")
                    if fragment.startswith("sha256=")
                    else self._digest(place)
                )
                if listed != wheel.sha256:
                    raise self._conflict(wheel)
                return True
        return False

    def _digest(self, url: str) -> str:
        digest = hashlib.sha256()
        auth = self.auth if url.startswith(self.origin) else None
        with requests.get(url, auth=auth, timeout=http.TIMEOUT, stream=True) as response:
            response.raise_for_status()
            for chunk in response.iter_content(CHUNK):
                digest.update(chunk)
        return digest.hexdigest()

    def _get(self, url: str) -> requests.Response:
        # An index may refer to a public one for a project that it lacks, and what that one has is beside the point.
        for _ in range(5):
            response = requests.get(
                url, auth=self.auth, timeout=http.TIMEOUT, stream=True, allow_redirects=False
            )
            url = urljoin(url, response.headers.get("Location", ""))
            if not (response.is_redirect and url.startswith(self.origin)):
                break
        if response.status_code not in (403, 404, 405):
            self._check(response)
        return response

    def _check(self, response: requests.Response) -> None:
        if response.status_code in (401, 403):
            reason = "refused the credentials" if self.auth else "wants credentials"
            raise MissingError(
                f"{self.url} {reason} ({response.status_code})",
                remedy="set TWINE_USERNAME and TWINE_PASSWORD, for an account that may upload",
            )
        response.raise_for_status()

    def _conflict(self, wheel: Wheel) -> BuildctlError:
        return BuildctlError(
            f"{self.url} has other bytes under the name {wheel.path.name}",
            remedy="what is published never changes: raise the wheel's version, and build again",
        )


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.links: list[str] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [value for name, value in attrs if (tag, name) == ("a", "href") and value]
